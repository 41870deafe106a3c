// Fetching a snapshot back from where it was offloaded to. This is the one use of a remote that an agent can cause.

import type { Context } from "../call/context.js";
import { WsArchiveError } from "../report/errors.js";
import { formatBytes, plural, quote, quoteSome, shellWord } from "../report/text.js";
import { snapshotFile } from "../store/layout.js";
import { readOffload } from "../store/markers.js";
import { readWorkspace, readWorkspaces, type Workspace } from "../store/records.js";
import * as fs from "../system/fs.js";
import { isFolderUrl, withRemote } from "./connect.js";
import { fetchSnapshots } from "./fetch.js";
import { stemOf } from "./names.js";
import { lacking, listSnapshots, type RemoteSnapshot, snapshotsAmong } from "./objects.js";
import type { Remote, RemoteFile } from "./remote.js";

/** Does nothing for a snapshot that is not offloaded. The caller holds the store's lock. */
export async function fetchIfOffloaded(context: Context, workspaceId: string, id: string): Promise<void> {
  const { store, notices } = context;
  if (fs.exists(snapshotFile(store, workspaceId, id)) || !readWorkspace(store, workspaceId).offloaded.includes(id))
    return;
  await withOffloaded(context, workspaceId, id, async (remote, snapshot) => {
    const { faults, bytes } = await fetchSnapshots(context, remote, [snapshot]);
    const fault = faults.get(snapshot);
    if (fault?.code === "DAMAGED") {
      const hint = `${fault.hint}; or save what is intact with ws-unarchive ${shellWord(workspaceId)} --snapshot ${id} --partial`;
      throw new WsArchiveError(fault.code, fault.message, hint, { paths: fault.paths, cause: fault });
    }
    if (fault) throw fault;
    const message = `Fetched snapshot ${id} of ${quote(workspaceId)} from ${quote(remote.url)}: ${formatBytes(bytes)}.`;
    notices.push({ code: "fetched", message });
  });
}

/** Finds an offloaded snapshot in the remote that its marker names. */
export async function withOffloaded<T>(
  context: Context,
  workspaceId: string,
  id: string,
  use: (remote: Remote, snapshot: RemoteSnapshot) => Promise<T>,
): Promise<T> {
  const what = `snapshot ${id} of ${quote(workspaceId)}`;
  const hint = `name the remote that has it: ws-archive pull ${shellWord(workspaceId)} --remote REMOTE`;
  const url = readOffload(context.store, workspaceId, id)?.remote ?? context.settings.remote;
  if (url === undefined) throw new WsArchiveError("DAMAGED", `${what} is offloaded, and its marker is damaged`, hint);
  function notThere(): WsArchiveError {
    const message = `${what} was offloaded to ${quote(url as string)}, and is not there`;
    const check = isFolderUrl(url as string) ? "that its disk is mounted" : "AWS_ENDPOINT_URL";
    return new WsArchiveError("NO_SUCH_SNAPSHOT", message, `check ${check}, or ${hint}`);
  }
  if (isFolderUrl(url) && !fs.exists(url)) throw notThere();
  return withRemote(context, url, async (remote) => {
    const [snapshot] = await listSnapshots(remote, stemOf({ workspaceId, id }));
    if (!snapshot) throw notThere();
    return use(remote, snapshot);
  });
}

export async function fetchThoseOffloaded(
  context: Context,
  snapshots: { file: string; workspaceId?: string | undefined; snapshotId?: string | undefined }[],
): Promise<void> {
  for (const { file, workspaceId, snapshotId } of snapshots) {
    if (workspaceId !== undefined && snapshotId !== undefined && !fs.exists(file))
      await fetchIfOffloaded(context, workspaceId, snapshotId);
  }
}

/**
 * Looks for the workspaces' offloaded snapshots among those `listed` in a remote. With `reads`, it downloads and
 * verifies them with their layers. Returns how many it has verified, and adds to `faults`.
 */
export async function checkOffloaded(
  context: Context,
  remote: Remote,
  workspaces: Workspace[],
  { listed, reads, faults }: { listed: RemoteFile[]; reads: boolean; faults: WsArchiveError[] },
): Promise<number> {
  const { store, notices } = context;
  const held = new Map(snapshotsAmong(listed).map((snapshot) => [stemOf(snapshot), snapshot]));
  const found: RemoteSnapshot[] = [];
  const elsewhere: string[] = [];
  for (const { id: workspaceId, offloaded } of workspaces) {
    for (const id of offloaded) {
      const url = readOffload(store, workspaceId, id)?.remote ?? remote.url;
      const snapshot = held.get(stemOf({ workspaceId, id }));
      if (snapshot) found.push(snapshot);
      else if (url !== remote.url) elsewhere.push(url);
      else faults.push(lacking(remote, `the offloaded snapshot ${id} of ${quote(workspaceId)}`));
    }
  }
  if (elsewhere.length > 0) {
    const message = `Not pushed: ${plural(elsewhere.length, "snapshot")} offloaded to ${quoteSome([...new Set(elsewhere)])}. Pull from there first.`;
    notices.push({ code: "offloaded-elsewhere", message });
  }
  if (!reads) return 0;
  const fetched = await fetchSnapshots(context, remote, found, { keeps: false });
  faults.push(...fetched.faults.values());
  return found.length - fetched.faults.size;
}

/** For an operation on the whole store, which would otherwise undo every offload. */
export async function noteOffloadedLeftOut({ store, notices }: Context): Promise<void> {
  const workspaces = (await readWorkspaces(store)).filter(({ offloaded }) => offloaded.length > 0);
  if (workspaces.length === 0) return;
  const count = plural(workspaces.flatMap(({ offloaded }) => offloaded).length, "offloaded snapshot");
  const message = `Not read: ${count} of ${quoteSome(workspaces.map(({ id }) => id))}. Name a workspace to fetch and read its snapshots.`;
  notices.push({ code: "offloaded-not-read", message });
}
