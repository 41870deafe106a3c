// Which of two snapshots of different workspaces is the later. Times cannot say, since a clock may once have been
// wrong. So each snapshot has a number above all that its store held. The time is only that number's floor, which
// keeps snapshots from other stores, and those from before there were numbers, in a sensible order among them.
import { eachPaced } from "../system/threads/pace.js";
import { listWorkspaceIds } from "./layout.js";
import { readRecord, type SnapshotRecord, type Workspace } from "./records.js";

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
