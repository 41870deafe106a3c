// Which snapshots `prune` takes: those that every rule given lets go, and that nothing protects.

import type { LayerChecks } from "../browse/check.js";
import type { Context } from "../call/context.js";
import { quote } from "../report/text.js";
import { snapshotFile } from "../store/layout.js";
import { isOlderThan, orderOf } from "../store/order.js";
import { localSnapshotsOf, type SnapshotRecord, snapshotIdsOf, type Workspace } from "../store/records.js";
import { layerSizes, sizeOf, sum } from "../store/sizes.js";
import { eachPaced } from "../system/threads/pace.js";
import { type Doomed, journalFinder } from "./deletion.js";
import { findWithoutWork } from "./no-work.js";
import { findOnlyCopies, type OnlyCopy } from "./only-copies.js";
import { estimateShrinking } from "./repack/shrink.js";

/** The rules of {@link Archiver.prune}. A snapshot goes only if every rule that is given lets it. */
export interface PruneRules {
  /** Take only snapshots that are at least this many milliseconds old. */
  olderThanMs?: number | undefined;
  /** Leave each workspace this many of its newest snapshots. */
  keepLast?: number | undefined;
  /** Take the oldest first, and stop once snapshots and layers together fit in this many bytes. */
  maxBytes?: number | undefined;
  /** Let a workspace's last snapshot go too, if it holds no work. With no other rule, take just those that hold none. */
  noWork?: boolean | undefined;
}

/** A snapshot that `prune` leaves although its rules pick it. */
export interface SparedSnapshot {
  /** Its workspace's id. */
  workspaceId: string;
  /** Its own id. */
  snapshotId: string;
  /**
   * `pinned`: its workspace is. `busy`: an operation on its workspace is unfinished. `successor`: an older snapshot
   * goes because this one stays. The others say why it may be the only copy.
   */
  reason: "pinned" | "busy" | "successor" | OnlyCopy;
}

interface Candidate extends Doomed {
  record: SnapshotRecord | undefined;
  reason?: SparedSnapshot["reason"] | undefined;
}

/** Chooses among the snapshots of `named`, which are some or all of the store's `workspaces`. */
export async function applyRules(
  context: Context,
  { workspaces, named, layers }: { workspaces: Workspace[]; named: Workspace[]; layers: LayerChecks },
  rules: PruneRules,
): Promise<{ picked: Doomed[]; spared: SparedSnapshot[] }> {
  const { olderThanMs, keepLast, maxBytes, noWork } = rules;
  const hasRule = (olderThanMs ?? keepLast ?? maxBytes) !== undefined;
  if (!hasRule && !noWork) {
    const message =
      "No rule was given, so no snapshot is picked. The rules are --older-than, --keep-last, --max-size and --no-work.";
    context.notices.push({ code: "no-rule", message });
    return { picked: [], spared: [] };
  }
  const withoutWork = hasRule ? undefined : await findWithoutWork(context, named);
  const hasJournal = journalFinder(context.store);
  let candidates: Candidate[] = [];
  for (const workspace of named) {
    const own = candidatesOf(workspace, rules).filter(
      ({ record }) => !withoutWork || (record && withoutWork.has(record)),
    );
    const forAll = workspace.pinned ? "pinned" : hasJournal(workspace) ? "busy" : undefined;
    if (forAll !== undefined) for (const candidate of own) candidate.reason = forAll;
    else if (!withoutWork && own.length > 0) await spareOnlyCopies(context, workspace, own, { noWork, layers });
    candidates.push(...own);
  }
  if (maxBytes !== undefined) candidates = await untilItFits(context, workspaces, candidates, maxBytes);
  return {
    picked: candidates.filter(({ reason }) => reason === undefined),
    spared: candidates.flatMap(({ workspace, snapshotId, reason }) =>
      reason === undefined ? [] : { workspaceId: workspace.id, snapshotId, reason },
    ),
  };
}

function candidatesOf(workspace: Workspace, { olderThanMs, keepLast = 0 }: PruneRules): Candidate[] {
  const ids = snapshotIdsOf(workspace);
  return ids.slice(0, Math.max(0, ids.length - keepLast)).flatMap((snapshotId) => {
    const record = workspace.snapshots.find(({ id }) => id === snapshotId);
    const isOld = !record || isOlderThan(workspace, record, olderThanMs);
    // An offloaded one takes no space, and its ref keeps the commits that the remote copy builds on.
    return isOld && !workspace.offloaded.includes(snapshotId) ? { workspace, snapshotId, record } : [];
  });
}

async function spareOnlyCopies(
  context: Context,
  workspace: Workspace,
  candidates: Candidate[],
  options: { noWork: boolean | undefined; layers: LayerChecks },
): Promise<void> {
  const going = candidates.map(({ snapshotId }) => snapshotId);
  const { onlyCopies, successors } = await findOnlyCopies(context, workspace, { going, ...options });
  for (const one of candidates)
    one.reason = successors.has(one.snapshotId) ? "successor" : onlyCopies.get(one.snapshotId);
  if (![...onlyCopies.values()].includes("successor-unreadable")) return;
  const message = `Older snapshots of ${quote(workspace.id)} stay, because a later one does not read back here. Pull it if it is offloaded; otherwise ws-archive verify says what is wrong.`;
  context.notices.push({ code: "successor-unreadable", message });
}

/** The oldest candidates, as many as it takes. A layer counts until the last snapshot that needs it has gone. */
async function untilItFits(
  context: Context,
  workspaces: Workspace[],
  candidates: Candidate[],
  maxBytes: number,
): Promise<Candidate[]> {
  const { store } = context;
  const layers = await layerSizes(store);
  const users = new Map<string, number>();
  // What a repack frees in any case need not be freed by deleting. Its notices come when it runs.
  let total = -(await estimateShrinking({ ...context, notices: [] }, workspaces, new Set())).freedBytes;
  await eachPaced(workspaces, (workspace) => {
    total += sum(snapshotIdsOf(workspace).map((id) => sizeOf(snapshotFile(store, workspace.id, id))));
    for (const layer of localSnapshotsOf(workspace).flatMap((snapshot) => snapshot.layers))
      users.set(layer, (users.get(layer) ?? 0) + 1);
  });
  total += sum([...users.keys()].map((layer) => layers.get(layer) ?? 0));

  const reached = new Set<Candidate>();
  await eachPaced(
    candidates.toSorted((a, b) => orderOf(a.record) - orderOf(b.record)),
    (candidate) => {
      if (total <= maxBytes) return;
      reached.add(candidate);
      if (candidate.reason !== undefined) return;
      total -= sizeOf(snapshotFile(store, candidate.workspace.id, candidate.snapshotId));
      for (const layer of candidate.record?.layers ?? []) {
        users.set(layer, (users.get(layer) as number) - 1);
        if (users.get(layer) === 0) total -= layers.get(layer) ?? 0;
      }
    },
  );
  return candidates.filter((candidate) => reached.has(candidate));
}
