import { refOf } from "../../src/git/bases.js";
import { listWorkspaceIds } from "../../src/store/layout.js";
import { readWorkspace, recordsOf } from "../../src/store/records.js";

/** For the name of a ref below refs/ws-archive/, the ids of the store's snapshots that need it. */
export function snapshotsHeldBy(store, name) {
  return listWorkspaceIds(store).flatMap((workspaceId) =>
    recordsOf(readWorkspace(store, workspaceId))
      .filter(({ id, bases = [] }) => id === name || bases.some((base) => refOf({ store, workspaceId }, base) === name))
      .map(({ id }) => id),
  );
}
