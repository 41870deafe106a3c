// From a name to snapshot files, without opening them: these may be too damaged for `selectSnapshot`.

import type { Context } from "../call/context.js";
import { WsArchiveError } from "../report/errors.js";
import { quoteSome } from "../report/text.js";
import { isWorkspaceId, snapshotFile } from "../store/layout.js";
import { readWorkspace, snapshotIdsOf } from "../store/records.js";
import * as fs from "../system/fs.js";
import { givenPath } from "../transaction/places.js";
import { matchSnapshot, selectWorkspace } from "./resolve.js";

/** All but `file` are known only for a snapshot in the store, and `paths` only from its record. */
export interface SnapshotFile {
  file: string;
  workspaceId?: string | undefined;
  snapshotId?: string | undefined;
  paths?: string[] | undefined;
}

/** A file; or a workspace's snapshots, oldest first, and with `snapshot` only that one. */
export async function findSnapshotFiles(context: Context, name: string, snapshot?: string): Promise<SnapshotFile[]> {
  const { store, notices } = context;
  const path = givenPath(name);
  const isId = isWorkspaceId(name) && snapshotIdsOf(readWorkspace(store, name)).length > 0;
  if (!isId && fs.ifPresent(() => fs.lstat(path))?.isFile()) {
    if (snapshot !== undefined) throw new WsArchiveError("USAGE", "a file is one snapshot", "leave out --snapshot");
    return [{ file: path }];
  }
  const { workspace, others } = await selectWorkspace(context, name);
  if (others.length > 0) {
    const message = `Earlier workspaces were archived from the same path: ${quoteSome(others, 5)}. Name one by its id.`;
    notices.push({ code: "other-workspaces", message });
  }
  const ids = snapshot === undefined ? snapshotIdsOf(workspace) : [matchSnapshot(workspace, snapshot)];
  return ids.map((snapshotId) => ({
    file: snapshotFile(store, workspace.id, snapshotId),
    workspaceId: workspace.id,
    snapshotId,
    paths: workspace.snapshots.find(({ id }) => id === snapshotId)?.paths,
  }));
}
