// What deleting or slimming snapshots would free, by the records. A layer counts only if all that need it are among them.
import { snapshotFile } from "../store/layout.js";
import { localSnapshotsOf, type SnapshotRecord, type Workspace } from "../store/records.js";
import { sizeOf, sum } from "../store/sizes.js";

/** Makes the function that gives the size of the layers that only some snapshots need. */
export function layerSavings(all: Workspace[], sizes: Map<string, number>): (records: SnapshotRecord[]) => number {
  const users = countUsers(all.flatMap((workspace) => [...localSnapshotsOf(workspace), ...workspace.missing]));
  return (records) =>
    sum([...countUsers(records)].map(([id, count]) => (users.get(id) === count && sizes.get(id)) || 0));
}

export function ownBytesOf(store: string, { id }: Workspace, records: SnapshotRecord[]): number {
  return sum(records.map((record) => sizeOf(snapshotFile(store, id, record.id))));
}

/** For each layer, how many of the snapshots need it. */
export function countUsers(records: SnapshotRecord[]): Map<string, number> {
  const users = new Map<string, number>();
  for (const id of records.flatMap(({ layers }) => layers)) users.set(id, (users.get(id) ?? 0) + 1);
  return users;
}
