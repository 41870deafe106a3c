// The work of stored snapshots in numbers. Whether their commits have been pushed is asked anew each time.

import { beginPhase, type Context } from "../call/context.js";
import { ignoring, ignoringAll, UNOPENED } from "../report/expected.js";
import { readCache, writeCache } from "../store/cache.js";
import { digestName } from "../store/layout.js";
import type { SnapshotRecord, Workspace } from "../store/records.js";
import { isCount, isText, listOf, shape, textWhere } from "../system/shape.js";
import { readInventory } from "../work/inventory.js";
import { summarise, type Tally, tallySnapshot, type WorkSummary } from "../work/summary.js";

export interface SummaryRequest {
  workspace: Workspace;
  record: SnapshotRecord;
}

/** It holds no file names or contents, so it is kept in plain text. */
interface Cached extends Tally {
  key: string;
  /** The length of the snapshot's files, which `slim` changes. */
  bytes: number;
}

const isOids = listOf(textWhere(/^[0-9a-f]{40,64}$/));
const counts = ["commits", "reflog", "changed", "untracked", "ignored", "stash", "other"].map((name) => [
  name,
  isCount,
]);
const isCache = listOf(
  shape<Cached>({
    key: isText,
    bytes: isCount,
    work: shape<WorkSummary>(Object.fromEntries(counts)),
    open: listOf(shape({ repository: isText, heads: isOids, logged: isOids, recorded: isCount })),
  }),
);

const recall = ({ store }: Context): Cached[] => readCache(store, "work", isCache) ?? [];
const keyOf = (workspaceId: string, snapshotId: string): string => digestName(`${snapshotId} ${workspaceId}`);

/** A record that counts a changed or untracked file, or files with no repository, settles it without the snapshot. */
export function mayLackWork({ counts, repository, repositories, branch }: SnapshotRecord): boolean {
  const isCheckout = (repository ?? repositories[0] ?? branch) !== undefined;
  return counts.changed + counts.untracked === 0 && (isCheckout || counts.files === 0);
}

/** Reads each snapshot, so a deletion may rest on this. One that does not open has no summary. */
export async function readSummaries(
  context: Context,
  wanted: SummaryRequest[],
): Promise<Map<SnapshotRecord, WorkSummary>> {
  const known = new Map<string, Cached>();
  await addTallies(context, wanted, known);
  return complete(context, wanted, known);
}

/** For a listing. It remembers what it has read, and without the key it goes by that alone. */
export async function recallSummaries(
  context: Context,
  wanted: SummaryRequest[],
): Promise<Map<SnapshotRecord, WorkSummary>> {
  const known = new Map(wanted.length > 0 ? recall(context).map((cached) => [cached.key, cached]) : []);
  const unknown = wanted.filter((one) => !tallyOf(known, one));
  await addTallies(context, unknown, known).catch(ignoringAll);
  if (unknown.some((one) => tallyOf(known, one))) writeCache(context.store, "work", [...known.values()]);
  return complete(context, wanted, known);
}

/** So that nothing of a deleted snapshot stays. */
export function forgetSummaries(context: Context, gone: { workspaceId: string; snapshotId: string }[]): void {
  const keys = new Set(gone.map(({ workspaceId, snapshotId }) => keyOf(workspaceId, snapshotId)));
  const known = keys.size > 0 ? recall(context) : [];
  const kept = known.filter(({ key }) => !keys.has(key));
  if (kept.length < known.length) writeCache(context.store, "work", kept);
}

function tallyOf(known: Map<string, Cached>, { workspace, record }: SummaryRequest): Tally | undefined {
  const cached = known.get(keyOf(workspace.id, record.id));
  return cached?.bytes === record.bytes ? cached : undefined;
}

async function addTallies(context: Context, wanted: SummaryRequest[], known: Map<string, Cached>): Promise<void> {
  const work = wanted.length > 0 ? beginPhase(context, "scan", wanted.length) : undefined;
  for (const { workspace, record } of wanted) {
    const key = keyOf(workspace.id, record.id);
    const tally = await readInventory(context, workspace.id, record.id)
      .then((inventory) => tallySnapshot(context, inventory))
      .catch(ignoring(UNOPENED));
    if (tally) known.set(key, { key, bytes: record.bytes, ...tally });
    work?.advance?.(1, 0);
  }
}

async function complete(
  context: Context,
  wanted: SummaryRequest[],
  known: Map<string, Cached>,
): Promise<Map<SnapshotRecord, WorkSummary>> {
  const read = wanted.filter((one) => tallyOf(known, one));
  const tallies = read.map((one) => tallyOf(known, one) as Tally);
  const summaries = await summarise(context, tallies);
  return new Map(read.map(({ record }, at) => [record, summaries[at] as WorkSummary]));
}
