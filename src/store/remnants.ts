// What remains to be cleared of a snapshot whose file has been deleted: its refs, and its line in the record.
// The record says beforehand that it goes on purpose. Otherwise a recorded snapshot with no file is only missing.
import { FULL, ignoring } from "../report/expected.js";
import { eachPaced } from "../system/threads/pace.js";
import { listWorkspaceIds } from "./layout.js";
import { type Deletion, readWorkspace, snapshotIdsOf, updateWorkspace } from "./records.js";

export interface Remnant extends Deletion {
  workspaceId: string;
}

/** One write for each workspace, and none on a full disk. A note means nothing while its snapshot is there. */
export async function noteDeletions(store: string, remnants: Remnant[]): Promise<void> {
  for (const id of new Set(remnants.map(({ workspaceId }) => workspaceId))) {
    const { deleting = [] } = readWorkspace(store, id);
    const noted = new Set(deleting.map(({ snapshotId }) => snapshotId));
    const more = remnants.flatMap(({ workspaceId, ...note }) =>
      workspaceId === id && !noted.has(note.snapshotId) ? note : [],
    );
    if (more.length > 0)
      await updateWorkspace(store, id, (record) => Object.assign(record, { deleting: [...deleting, ...more] })).catch(
        ignoring(FULL),
      );
  }
}

export async function listRemnants(store: string): Promise<Remnant[]> {
  const remnants: Remnant[] = [];
  await eachPaced(listWorkspaceIds(store), (workspaceId) => {
    const workspace = readWorkspace(store, workspaceId);
    const there = new Set(snapshotIdsOf(workspace));
    for (const note of workspace.deleting ?? [])
      if (!there.has(note.snapshotId)) remnants.push({ workspaceId, ...note });
  });
  return remnants;
}

/**
 * For an archive that is taken back after it wrote its record. Left there, the line would stand for a missing snapshot.
 * The caller holds the workspace's lock, or the store's exclusive one.
 */
export async function withdrawSnapshot(store: string, workspaceId: string, snapshotId: string): Promise<void> {
  const line = readWorkspace(store, workspaceId).missing.find(({ id }) => id === snapshotId);
  if (!line) return;
  await updateWorkspace(store, workspaceId, (record) => {
    record.snapshots = record.snapshots.filter(({ id }) => id !== snapshotId);
    for (const checkout of record.checkouts.filter((checkout) => checkout.snapshotId === snapshotId))
      Object.assign(checkout, { snapshotId: line.parent, parent: line.parent });
  });
}

/** The snapshots whose file something other than this program took away. */
export function vanishedSnapshots(store: string, workspaceId: string): string[] {
  const { missing, doubtful } = readWorkspace(store, workspaceId);
  return missing.flatMap(({ id }) => (doubtful.includes(id) ? [] : id));
}
