// Names the remote copies that an operation on the store does not reach. It goes by what the store remembers.

import type { Context } from "../call/context.js";
import { plural, quoteSome } from "../report/text.js";
import { listWorkspaceIds } from "../store/layout.js";
import { readCopies } from "../store/markers.js";
import { readWorkspace, snapshotIdsOf } from "../store/records.js";
import { eachPaced } from "../system/threads/pace.js";

interface SnapshotName {
  workspaceId: string;
  snapshotId: string;
}

/** For snapshots that are about to be deleted. */
export async function noteCopiesThatStay({ store, notices }: Context, snapshots: SnapshotName[]): Promise<void> {
  const paths = await copiesOf(store, snapshots);
  if (paths.length === 0) return;
  const message = `Remote copies remain, and a pull brings them back: ${quoteSome(paths, 10)}. ws-archive never deletes remote objects; other snapshots may need those under shared/.`;
  notices.push({ code: "remote-copies", message, paths });
}

/** For a change of keys. */
export async function noteCopiesWithOldKeys({ store, notices }: Context): Promise<void> {
  const snapshots: SnapshotName[] = [];
  let offloaded = 0;
  await eachPaced(listWorkspaceIds(store), (workspaceId) => {
    const workspace = readWorkspace(store, workspaceId);
    for (const snapshotId of snapshotIdsOf(workspace)) snapshots.push({ workspaceId, snapshotId });
    offloaded += workspace.offloaded.length;
  });
  const paths = await copiesOf(store, snapshots);
  if (paths.length > 0) {
    const message = `Remote copies keep their old keys: ${quoteSome(paths, 10)}. The next push puts new ones beside them; ws-archive never deletes remote objects.`;
    notices.push({ code: "remote-copies", message, paths });
  }
  if (offloaded > 0) {
    const message = `The change does not reach ${plural(offloaded, "offloaded snapshot")}. Keep the remote objects and the retired keys, or pull and run it again.`;
    notices.push({ code: "offloaded-unchanged", message });
  }
}

async function copiesOf(store: string, snapshots: SnapshotName[]): Promise<string[]> {
  const urls = new Set<string>();
  await eachPaced(snapshots, ({ workspaceId, snapshotId }) => {
    for (const url of readCopies(store, workspaceId, snapshotId)) urls.add(url);
  });
  return [...urls];
}
