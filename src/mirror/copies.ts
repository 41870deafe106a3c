// Names the remote copies that an operation on the store does not reach. It goes by what the store remembers.

import type { Context } from "../call/context.js";
import { quoteSome } from "../report/text.js";
import { readCopies } from "../store/markers.js";
import { readWorkspaces, snapshotIdsOf } from "../store/records.js";
import { eachPaced } from "../system/threads/pace.js";
import { parseName } from "./names.js";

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
  const paths = await allCopies(store);
  if (paths.length === 0) return;
  const message = `Remote copies keep their old keys: ${quoteSome(paths, 10)}. The next push puts new ones beside them; ws-archive never deletes remote objects.`;
  notices.push({ code: "remote-copies", message, paths });
}

/** Whether the store has pushed to a remote, or pulled from it, a snapshot that it still has. */
export async function wasUsed(store: string, url: string): Promise<boolean> {
  return (await allCopies(store)).some((copy) => copy.startsWith(url) && parseName(copy.slice(url.length)));
}

export async function allCopies(store: string): Promise<string[]> {
  const snapshots = (await readWorkspaces(store)).flatMap((workspace) =>
    snapshotIdsOf(workspace).map((snapshotId) => ({ workspaceId: workspace.id, snapshotId })),
  );
  return copiesOf(store, snapshots);
}

async function copiesOf(store: string, snapshots: SnapshotName[]): Promise<string[]> {
  const urls = new Set<string>();
  await eachPaced(snapshots, ({ workspaceId, snapshotId }) => {
    for (const url of readCopies(store, workspaceId, snapshotId)) urls.add(url);
  });
  return [...urls];
}
