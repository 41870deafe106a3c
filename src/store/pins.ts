// Keeps a pin on a checkout whose workspace changes its id.
import { folderIdOf, ownersOf, setCheckout } from "./checkouts.js";
import { readWorkspace, readWorkspaces, setPinned, snapshotIdsOf, tidyWorkspace, updateWorkspace } from "./records.js";

/**
 * A checkout that was pinned by its path got an id of ours. When a host archives it under its own, the pin goes
 * along. The caller holds the locks of the paths and of `id`.
 */
export async function carryPin({ store }: { store: string }, id: string, paths: string[]): Promise<void> {
  const pinned = (await readWorkspaces(store)).filter((workspace) => workspace.pinned && workspace.id !== id);
  const earlier = pinned.filter((workspace) => paths.some((path) => ownersOf([workspace], path).length > 0));
  const path = paths[0] as string;
  const identity = folderIdOf(path);
  if (earlier.length === 0 || identity === undefined) return;
  if (ownersOf([readWorkspace(store, id)], path).length === 0) {
    await updateWorkspace(store, id, (record) => setCheckout(record, { path, identity }));
  }
  await setPinned(store, id, true);
  for (const bare of earlier.filter((workspace) => snapshotIdsOf(workspace).length === 0)) {
    await setPinned(store, bare.id, false);
    tidyWorkspace(store, bare.id);
  }
}
