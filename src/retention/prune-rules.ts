// Which snapshots `prune` takes: those that every rule given lets go, and that nothing protects.

import type { Context } from "../call/context.js";
import { quote } from "../report/text.js";
import type { LayerChecks } from "../snapshot/verify.js";
import { snapshotFile } from "../store/layout.js";
import { isOlderThan, isUndoSnapshot, lastSnapshot, orderOf } from "../store/order.js";
import { knownIdsOf, localSnapshotsOf, type SnapshotRecord, snapshotIdsOf, type Workspace } from "../store/records.js";
import { layerSizes, sizeOf, sum } from "../store/sizes.js";
import { eachPaced } from "../system/threads/pace.js";
import type { WorkNames } from "../work/names.js";
import { hasWork } from "../work/summary.js";
import { type Doomed, obstacleFinder } from "./deletion.js";
import { Judge, type OnlyCopy, type Verdict } from "./only-copies.js";
import { estimateShrinking } from "./repack/shrink.js";
import { countUsers } from "./savings.js";
import { mayLackWork, readSummaries } from "./summaries.js";

/** The rules of {@link Archiver.prune}. A snapshot goes only if every rule that is given lets it. */
export interface PruneRules {
  /** Take only snapshots that are at least this many milliseconds old. */
  olderThanMs?: number | undefined;
  /** Leave each workspace this many of its newest snapshots. */
  keepLast?: number | undefined;
  /** Thin out checkpoints: leave all of the last day, one an hour for a week, and one a day before that. */
  thin?: boolean | undefined;
  /** Take the oldest first, and stop once snapshots and layers together fit in this many bytes. */
  maxBytes?: number | undefined;
  /**
   * Let a workspace's last snapshot go too, if it holds no work and all its others go. With no other rule, take just
   * those that hold none.
   */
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
   * goes because this one stays. `others-stay`: it is the last and holds no work, but an older one would otherwise pass
   * for the workspace. The rest say why it may be the only copy.
   */
  reason: "pinned" | "busy" | "successor" | "others-stay" | OnlyCopy;
  /** The work of which it is the last holder. */
  holds?: WorkNames | undefined;
}

interface Candidate extends Doomed {
  record: SnapshotRecord | undefined;
  reason?: SparedSnapshot["reason"] | undefined;
}

const HOUR = 3_600_000;
const DAY = 24 * HOUR;

/** Chooses among the snapshots of `named`, which are some or all of the store's `workspaces`. */
export async function applyRules(
  context: Context,
  { workspaces, named, layers }: { workspaces: Workspace[]; named: Workspace[]; layers: LayerChecks },
  rules: PruneRules,
): Promise<{ picked: Doomed[]; spared: SparedSnapshot[] }> {
  const { olderThanMs, keepLast, maxBytes, noWork, thin } = rules;
  const hasRule = thin || (olderThanMs ?? keepLast ?? maxBytes) !== undefined;
  if (!hasRule && !noWork) {
    const message =
      "No rule was given, so no snapshot is picked. The rules are --thin, --older-than, --keep-last, --max-size and --no-work.";
    context.notices.push({ code: "no-rule", message });
    return { picked: [], spared: [] };
  }
  const withoutWork = noWork ? await findWithoutWork(context, named, hasRule) : new Set();
  const obstacleOf = obstacleFinder(context.store);
  let candidates: Candidate[] = [];
  for (const workspace of named) {
    const own = candidatesOf(workspace, rules).filter(({ record }) => hasRule || withoutWork.has(record));
    const forAll = obstacleOf(workspace);
    if (forAll !== undefined) for (const candidate of own) candidate.reason = forAll;
    else if (hasRule) await spareOnlyCopies(context, new Judge(context, workspace, layers), own, withoutWork);
    else for (const one of own) if (!mayGoWithoutWork(one, own)) one.reason = "others-stay";
    candidates = candidates.concat(own);
  }
  if (maxBytes !== undefined) candidates = await untilItFits(context, workspaces, candidates, maxBytes);
  return {
    picked: candidates.filter(({ reason }) => reason === undefined),
    spared: candidates.flatMap(({ workspace, snapshotId, reason, holds }) =>
      reason === undefined ? [] : { workspaceId: workspace.id, snapshotId, reason, holds },
    ),
  };
}

/** Oldest first, but for the workspace's last, which goes after all others. */
export function candidatesOf(workspace: Workspace, { olderThanMs, keepLast = 0, thin }: PruneRules): Candidate[] {
  const ids = snapshotIdsOf(workspace);
  const records = new Map(workspace.snapshots.map((record) => [record.id, record]));
  const last = lastSnapshot(workspace.snapshots);
  const surplus = thin ? surplusCheckpoints(workspace) : undefined;
  const candidates = ids.slice(0, Math.max(0, ids.length - keepLast)).flatMap((snapshotId) => {
    const record = records.get(snapshotId);
    if ((record && !isOlderThan(workspace, record, olderThanMs)) || surplus?.has(snapshotId) === false) return [];
    if (record && record === last && (keepLast > 0 || thin)) return [];
    // Never prune an offloaded snapshot: it frees no disk, and without its ref git gc could drop the base that the
    // remote copy needs.
    return workspace.offloaded.includes(snapshotId) ? [] : { workspace, snapshotId, record };
  });
  return candidates.sort((a, b) => Number(!!last && a.record === last) - Number(!!last && b.record === last));
}

/** Each hour and each day is a fixed span of UTC, and keeps its newest. So a second run takes no more than the first. */
function surplusCheckpoints(workspace: Workspace): Set<string> {
  const [spans, surplus] = [new Set<string>(), new Set<string>()];
  for (const record of workspace.snapshots.toReversed()) {
    if (!isOlderThan(workspace, record, DAY)) continue;
    const length = isOlderThan(workspace, record, 7 * DAY) ? DAY : HOUR;
    const span = `${length} ${Math.floor(Date.parse(record.createdAt) / length)}`;
    if (!spans.has(span) && !isUndoSnapshot(record)) spans.add(span);
    else if (record.fate === "kept") surplus.add(record.id);
  }
  return surplus;
}

async function findWithoutWork(context: Context, named: Workspace[], onlyLast: boolean): Promise<Set<unknown>> {
  const wanted = named.flatMap((workspace) => {
    const last = lastSnapshot(workspace.snapshots);
    const records = localSnapshotsOf(workspace).filter((record) => !onlyLast || record === last);
    return records.filter(mayLackWork).map((record) => ({ workspace, record }));
  });
  return new Set(
    [...(await readSummaries(context, wanted))].flatMap(([record, work]) => (hasWork(work) ? [] : record)),
  );
}

/** A workspace's last snapshot never goes before the others, or a restore would bring back a draft. */
export function mayGoWithoutWork({ workspace, record }: Candidate, going: Candidate[]): boolean {
  return record !== lastSnapshot(workspace.snapshots) || going.length === knownIdsOf(workspace).length;
}

async function spareOnlyCopies(
  { notices }: Context,
  judge: Judge,
  candidates: Candidate[],
  withoutWork: Set<unknown>,
): Promise<void> {
  const going = candidates.map(({ snapshotId }) => snapshotId);
  const last = candidates.find(({ record }) => record && record === judge.last && withoutWork.has(record));
  const isFree = ({ reason }: Verdict): boolean => reason === undefined;
  if (last && mayGoWithoutWork(last, candidates) && [...(await judge.together(going, true)).values()].every(isFree))
    return;
  const verdicts = await judge.together(going);
  for (const one of candidates) Object.assign(one, verdicts.get(one.snapshotId));
  if (last) last.reason = "others-stay";
  const waiting = candidates.find(({ reason }) => reason === "successor-unreadable");
  if (!waiting) return;
  const message = `Older snapshots of ${quote(waiting.workspace.id)} stay, because a later one does not read back here. Pull it if it is offloaded; otherwise ws-archive verify says what is wrong.`;
  notices.push({ code: "successor-unreadable", message });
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
  const users = countUsers(workspaces.flatMap(localSnapshotsOf));
  // What a repack frees in any case need not be freed by deleting. Its notices come when it runs.
  let total = -(await estimateShrinking({ ...context, notices: [] }, workspaces, new Set())).freedBytes;
  await eachPaced(workspaces, (workspace) => {
    total += sum(snapshotIdsOf(workspace).map((id) => sizeOf(snapshotFile(store, workspace.id, id))));
  });
  total += sum([...users.keys()].map((layer) => layers.get(layer) ?? 0));

  // After going back, a workspace's last snapshot is not its newest, and must still be the last to go.
  const turnOf = ({ workspace: { snapshots }, record }: Candidate): number =>
    orderOf(record === lastSnapshot(snapshots) ? snapshots.at(-1) : record);
  const turns = new Map(candidates.map((candidate) => [candidate, turnOf(candidate)]));
  const reached = new Set<Candidate>();
  await eachPaced(
    candidates.toSorted((a, b) => (turns.get(a) as number) - (turns.get(b) as number)),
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
