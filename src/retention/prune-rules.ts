// Which snapshots `prune` takes: those that every rule given lets go, and that nothing protects.

import type { Context } from "../call/context.js";
import { WsArchiveError } from "../report/errors.js";
import { formatBytes } from "../report/text.js";
import { snapshotFile } from "../store/layout.js";
import { localSnapshotsOf, type SnapshotRecord, snapshotIdsOf, type Workspace } from "../store/records.js";
import { layerSizes, sizeOf, sum } from "../store/sizes.js";
import { isCount, optional } from "../system/shape.js";
import { eachPaced } from "../system/threads/pace.js";
import { type Doomed, journalFinder } from "./deletion.js";
import { findOnlyCopies, type OnlyCopy } from "./only-copies.js";

/** The rules of {@link Archiver.prune}. A snapshot goes only if every rule that is given lets it. */
export interface PruneRules {
  /** Take only snapshots that are at least this many milliseconds old. */
  olderThanMs?: number | undefined;
  /** Leave each workspace this many of its newest snapshots. */
  keepLast?: number | undefined;
  /** Take the oldest first, and stop once snapshots and layers together fit in this many bytes. */
  maxBytes?: number | undefined;
}

/** A snapshot that `prune` leaves although its rules pick it. */
export interface SparedSnapshot {
  /** Its workspace's id. */
  workspaceId: string;
  /** Its own id. */
  snapshotId: string;
  /**
   * `pinned`: its workspace is. `busy`: an operation on its workspace was interrupted. `successor-unreadable`: a later
   * snapshot that would take its place does not read back. The others say why it may be the only copy.
   */
  reason: "pinned" | "busy" | "successor-unreadable" | OnlyCopy;
}

interface Candidate extends Doomed {
  record: SnapshotRecord | undefined;
  reason: SparedSnapshot["reason"] | undefined;
}

export function requireRules(rules: PruneRules): void {
  for (const name of ["olderThanMs", "keepLast", "maxBytes"] as const) {
    if (optional(isCount)(rules[name])) continue;
    throw new WsArchiveError("USAGE", `${name} is not a whole number, 0 or more`, "give one, or leave the rule out");
  }
}

export async function applyRules(
  context: Context,
  workspaces: Workspace[],
  rules: PruneRules,
): Promise<{ picked: Doomed[]; spared: SparedSnapshot[] }> {
  const { olderThanMs, keepLast, maxBytes } = rules;
  if ((olderThanMs ?? keepLast ?? maxBytes) === undefined) {
    const message =
      "No rule was given, so no snapshot is picked. The rules are --older-than, --keep-last and --max-size.";
    context.notices.push({ code: "no-rule", message });
    return { picked: [], spared: [] };
  }
  let candidates = await findCandidates(context, workspaces, rules);
  if (maxBytes !== undefined) candidates = await untilItFits(context, workspaces, candidates, maxBytes);
  return {
    picked: candidates.filter(({ reason }) => reason === undefined),
    spared: candidates.flatMap(({ workspace, snapshotId, reason }) =>
      reason === undefined ? [] : { workspaceId: workspace.id, snapshotId, reason },
    ),
  };
}

async function findCandidates(
  { store, signal }: Context,
  workspaces: Workspace[],
  { olderThanMs, keepLast = 0 }: PruneRules,
): Promise<Candidate[]> {
  const latest = olderThanMs === undefined ? Number.POSITIVE_INFINITY : Date.now() - olderThanMs;
  const hasJournal = journalFinder(store);
  const candidates: Candidate[] = [];
  function visit(workspace: Workspace): void {
    const ids = snapshotIdsOf(workspace);
    const forAll = workspace.pinned ? "pinned" : hasJournal(workspace) ? "busy" : undefined;
    const onlyCopies = findOnlyCopies(workspace);
    for (const snapshotId of ids.slice(0, Math.max(0, ids.length - keepLast))) {
      // It takes no space, and its ref keeps the commits that the remote copy builds on.
      if (workspace.offloaded.includes(snapshotId)) continue;
      const record = workspace.snapshots.find(({ id }) => id === snapshotId);
      const candidate: Candidate = { workspace, snapshotId, record, reason: forAll ?? onlyCopies.get(snapshotId) };
      if (timeOf(candidate) <= latest) candidates.push(candidate);
    }
  }
  await eachPaced(workspaces, visit, signal);
  return candidates;
}

/** The oldest candidates, as many as it takes. A layer counts until the last snapshot that needs it has gone. */
async function untilItFits(
  { store, notices }: Context,
  workspaces: Workspace[],
  candidates: Candidate[],
  maxBytes: number,
): Promise<Candidate[]> {
  const layers = await layerSizes(store);
  const users = new Map<string, number>();
  let total = 0;
  await eachPaced(workspaces, (workspace) => {
    total += sum(snapshotIdsOf(workspace).map((id) => sizeOf(snapshotFile(store, workspace.id, id))));
    for (const layer of localSnapshotsOf(workspace).flatMap((snapshot) => snapshot.layers))
      users.set(layer, (users.get(layer) ?? 0) + 1);
  });
  total += sum([...users.keys()].map((layer) => layers.get(layer) ?? 0));

  const reached = new Set<Candidate>();
  await eachPaced(
    candidates.toSorted((a, b) => timeOf(a) - timeOf(b)),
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
  if (total > maxBytes) {
    const message = `What must stay takes ${formatBytes(total)}, more than ${formatBytes(maxBytes)}. ws-archive forget deletes what prune will not.`;
    notices.push({ code: "over-max-size", message });
  }
  return candidates.filter((candidate) => reached.has(candidate));
}

function timeOf({ record }: Candidate): number {
  return record ? Date.parse(record.createdAt) : 0;
}
