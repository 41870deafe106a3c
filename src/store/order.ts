// Which snapshot of a workspace is its last, and which of two workspaces' snapshots is the later. Times cannot say,
// since a clock may once have been wrong. So each snapshot has a number above all that its store held. The time is only
// that number's floor, which keeps those from other stores, and from before there were numbers, in a sensible order.
import { eachPaced } from "../system/threads/pace.js";
import { compareSnapshotIds, listWorkspaceIds } from "./layout.js";
import { readRecord, type SnapshotRecord, type Workspace } from "./records.js";

type Marked = Pick<SnapshotRecord, "purpose" | "message">;
type Ranked = Marked & Pick<SnapshotRecord, "id" | "goingBackTo" | "returnedAfter"> & { fate?: string | undefined };

/** Whether going back took this snapshot, so that it could be taken back. It takes a record or a manifest. */
export function isUndoSnapshot(snapshot: Marked): boolean {
  return snapshot.purpose === "undo" || targetInMessage(snapshot) !== undefined;
}

/**
 * The snapshot of the state that the checkout last had: the newest, or after going back the one gone back to. An undo
 * snapshot is the last only if it was itself gone back to, or if there is no other. `records` are oldest first.
 */
export function lastSnapshot<R extends Ranked>(records: readonly R[]): R | undefined {
  let last: { record: R; at: string } | undefined;
  function hadState(record: R | undefined, at: string | undefined): void {
    if (record && at !== undefined && (!last || compareSnapshotIds(at, last.at) >= 0)) last = { record, at };
  }
  for (const record of records) {
    hadState(record, record.returnedAfter);
    const wasArchived = record.fate === "removed" || record.fate === "restored";
    const id = isUndoSnapshot(record) && !wasArchived ? presumedTarget(record) : record.id;
    hadState(id === record.id ? record : records.find((other) => other.id === id), record.id);
  }
  return last?.record ?? records.at(-1);
}

/** Where no `returnedAfter` can have been kept, going back is taken to have gone through. */
function presumedTarget(undo: Ranked): string | undefined {
  return undo.fate === "kept" && undo.purpose ? undefined : (undo.goingBackTo ?? targetInMessage(undo));
}

/** Release 0.2.0 marked an undo snapshot by its message alone. */
function targetInMessage({ purpose, message = "" }: Marked): string | undefined {
  return purpose ? undefined : /^Before going back to snapshot (\d+-[0-9a-f]{8})$/.exec(message)?.[1];
}

/** The greater, the later. 0 for a snapshot that has no record. */
export function orderOf(record: Pick<SnapshotRecord, "order" | "createdAt"> | undefined): number {
  return record ? (record.order ?? Date.parse(record.createdAt)) : 0;
}

/** The `order` of a new snapshot. Two archives of one path never ask at once, because they hold its lock. */
export async function nextOrder(store: string): Promise<number> {
  let order = Date.now();
  await eachPaced(listWorkspaceIds(store), (id) => {
    for (const record of readRecord(store, id).snapshots) order = Math.max(order, orderOf(record) + 1);
  });
  return order;
}

/**
 * Whether a snapshot is at least `ms` old. One that claims to be later than the present, or than a snapshot that came
 * after it, was taken while the clock was ahead, and is no younger than those.
 */
export function isOlderThan({ snapshots }: Workspace, record: SnapshotRecord, ms = 0): boolean {
  const later = snapshots.slice(snapshots.indexOf(record));
  return ms === 0 || later.some(({ createdAt }) => Date.parse(createdAt) <= Date.now() - ms);
}
