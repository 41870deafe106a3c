// `list --remote`: what a remote holds. It changes nothing, and needs no store.

import type { CallOptions, Context, WithNotices } from "../../call/context.js";
import { findInRemote, noteUnreadable, type RemoteWorkspace, survey } from "../../catalog/survey.js";
import { chooseRemote, withRemote } from "../../mirror/connect.js";
import { snapshotsOf } from "../../mirror/names.js";
import { listSnapshots } from "../../mirror/objects.js";
import type { RemoteChoice } from "../../mirror/remote.js";
import type { Counts, Origin } from "../../snapshot/manifest.js";
import { snapshotFile } from "../../store/layout.js";
import { orderOf } from "../../store/order.js";
import * as fs from "../../system/fs.js";
import { eachPaced } from "../../system/threads/pace.js";

/** Options of {@link Archiver.listRemote}. */
export interface ListRemoteOptions extends CallOptions {
  /** An id, or the path that it was archived from: list only this workspace. */
  workspace?: string | undefined;
  /** `s3://BUCKET/PREFIX` or a folder. The default is the config file's. */
  remote?: RemoteChoice | undefined;
}

/** One snapshot in a remote. The optional fields are absent if the key does not open it. */
export interface ListedRemoteSnapshot {
  /** A sequence number and a random part. */
  id: string;
  /** Its objects, one for each encryption that has been pushed. */
  urls: string[];
  /** The size of one of them, without shared layers. */
  ownBytes: number;
  /** Whether the store has its file too. */
  local: boolean;
  /** When it was taken, in ISO 8601. */
  createdAt?: string | undefined;
  /** Who asked for it. */
  origin?: Origin | undefined;
  /** The note that it was given. */
  message?: string | undefined;
  /** The branch that was checked out. */
  branch?: string | undefined;
  /** Where its roots were. */
  paths?: string[] | undefined;
  /** What it holds. */
  counts?: Counts | undefined;
  /** The length of its files. */
  bytes?: number | undefined;
}

/** One workspace in a remote. */
export interface ListedRemoteWorkspace {
  /** The workspace's id. */
  id: string;
  /** Where it was, if the key opens its newest snapshot. */
  path?: string | undefined;
  /** Oldest first. */
  snapshots: ListedRemoteSnapshot[];
}

/** The result of {@link Archiver.listRemote}. */
export interface ListRemoteResult extends WithNotices {
  /** The remote's URL. */
  remote: string;
  /** The most recently archived first. */
  workspaces: ListedRemoteWorkspace[];
}

export async function listRemote(context: Context, options: ListRemoteOptions): Promise<ListRemoteResult> {
  const url = chooseRemote(context, options.remote);
  const found = await withRemote(context, url, async (remote) =>
    options.workspace === undefined
      ? survey(context, remote, await listSnapshots(remote, snapshotsOf()))
      : [(await findInRemote(context, remote, options.workspace)).workspace],
  );
  noteUnreadable(context, found);
  const workspaces: ListedRemoteWorkspace[] = [];
  found.sort((a, b) => orderOf(b.snapshots.at(-1)) - orderOf(a.snapshots.at(-1)));
  await eachPaced(found, (workspace) => workspaces.push(describe(context.store, url, workspace)));
  return { remote: url, workspaces, notices: context.notices };
}

function describe(store: string, url: string, workspace: RemoteWorkspace): ListedRemoteWorkspace {
  const snapshots = workspace.held.map(({ id, objects }): ListedRemoteSnapshot => {
    const { createdAt, origin, message, branch, paths, counts, bytes } =
      workspace.snapshots.find((record) => record.id === id) ?? {};
    const urls = objects.map(({ name }) => url + name);
    const local = fs.exists(snapshotFile(store, workspace.id, id));
    const ownBytes = objects[0]?.size ?? 0;
    return { id, urls, ownBytes, local, createdAt, origin, message, branch, paths, counts, bytes };
  });
  return { id: workspace.id, path: snapshots.at(-1)?.paths?.[0], snapshots };
}
