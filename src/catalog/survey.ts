import { resolve } from "node:path";
import { beginPhase, type Context } from "../call/context.js";
import { givenPath } from "../call/given.js";
import { faultOfFile, requireManifestOf } from "../mirror/checks.js";
import { snapshotsOf } from "../mirror/names.js";
import { listSnapshots, peek, type RemoteSnapshot, withAnyObject } from "../mirror/objects.js";
import type { Remote } from "../mirror/remote.js";
import { WsArchiveError } from "../report/errors.js";
import { plural, quote, quoteSome, shellWord } from "../report/text.js";
import { isWorkspaceId } from "../store/layout.js";
import { readWorkspaces, recordOf, type SnapshotRecord, type Workspace } from "../store/records.js";
import { forEachAtOnce } from "../system/threads/work.js";
import { matchLoosely, matchWorkspace, noSuchWorkspace } from "./names.js";
import { noteOthers } from "./resolve.js";

/** A workspace in a remote. Its `unrecorded` snapshots are those that cannot be read. */
export interface RemoteWorkspace extends Workspace {
  /** Oldest first. */
  held: RemoteSnapshot[];
  /** Why each unrecorded one cannot be read. */
  faults: WsArchiveError[];
}

/** Reads the manifests of the snapshots that the store has no record of. */
export async function survey(
  context: Context,
  remote: Remote,
  snapshots: RemoteSnapshot[],
): Promise<RemoteWorkspace[]> {
  const local = new Map((await readWorkspaces(context.store)).map(({ id, snapshots }) => [id, snapshots]));
  const found = new Map<RemoteSnapshot, SnapshotRecord | WsArchiveError>();
  const work = beginPhase(context, "list", snapshots.length);
  await forEachAtOnce(work, snapshots, async (snapshot) => {
    const known = local.get(snapshot.workspaceId)?.find(({ id }) => id === snapshot.id);
    found.set(snapshot, known ?? (await peekRecord(context, remote, snapshot)));
    work.advance?.(1, 0);
  });
  const workspaces = new Map<string, RemoteWorkspace>();
  for (const snapshot of snapshots) {
    const workspace = workspaces.get(snapshot.workspaceId) ?? emptyWorkspace(snapshot.workspaceId);
    workspaces.set(workspace.id, workspace);
    workspace.held.push(snapshot);
    const record = found.get(snapshot) as SnapshotRecord | WsArchiveError;
    if (record instanceof WsArchiveError) {
      workspace.unrecorded.push(snapshot.id);
      workspace.faults.push(record);
    } else workspace.snapshots.push(record);
  }
  return [...workspaces.values()];
}

/** The workspace that an id means, or else the newest that was archived from a path. */
export async function findInRemote(
  context: Context,
  remote: Remote,
  name: string,
): Promise<{ workspace: RemoteWorkspace; path?: string | undefined }> {
  const path = givenPath(name);
  const ofId = isWorkspaceId(name) ? await listSnapshots(remote, snapshotsOf(name)) : [];
  const [byId] = ofId.length > 0 ? await survey(context, remote, ofId) : [];
  if (byId) return { workspace: byId };
  const workspaces = await survey(context, remote, await listSnapshots(remote, snapshotsOf()));
  // The path is another machine's, where a link of this machine's may have been a folder.
  const spellings = [resolve(name), path];
  const match = matchWorkspace(workspaces, name, spellings) ?? matchLoosely(workspaces, name);
  if (!match) throw notInRemote(context, remote, name, workspaces);
  noteOthers(context, match);
  noteUnreadable(context, workspaces);
  return { workspace: match.workspace, path: spellings.find((spelling) => match.from?.paths.includes(spelling)) };
}

export function noteUnreadable({ notices }: Context, workspaces: RemoteWorkspace[]): void {
  const faults = workspaces.flatMap((workspace) => workspace.faults);
  if (faults.length === 0 || notices.some(({ code }) => code === "unreadable-snapshots")) return;
  const ids = workspaces.filter((workspace) => workspace.faults.length > 0).map(({ id }) => id);
  const message = `Nothing but the id is known of ${plural(faults.length, "snapshot")} of ${quoteSome(ids)}: ${faults[0]?.message}.`;
  notices.push({ code: "unreadable-snapshots", message });
}

function peekRecord(
  context: Context,
  remote: Remote,
  { objects }: RemoteSnapshot,
): Promise<SnapshotRecord | WsArchiveError> {
  return withAnyObject(remote, objects, async (object) =>
    recordOf(requireManifestOf(await peek(context, remote, object), object), [], "unknown"),
  ).catch((error) => (error instanceof WsArchiveError && error.kind === "key" ? error : faultOfFile(error)));
}

function emptyWorkspace(id: string): RemoteWorkspace {
  const none = { checkouts: [], snapshots: [], unrecorded: [], offloaded: [], missing: [], doubtful: [] };
  return { id, pinned: false, ...none, held: [], faults: [] };
}

function notInRemote(context: Context, remote: Remote, name: string, workspaces: RemoteWorkspace[]): WsArchiveError {
  // With no key that fits, a path cannot be looked up at all.
  const fault = workspaces[0]?.faults[0];
  if (fault?.kind === "key" && name.includes("/") && workspaces.every(({ snapshots }) => snapshots.length === 0))
    return fault;
  noteUnreadable(context, workspaces);
  const listing = `ws-archive list --remote ${shellWord(remote.url)} shows what it holds`;
  const { hint } = noSuchWorkspace(name, workspaces, listing);
  return new WsArchiveError("NO_SUCH_WORKSPACE", `no workspace ${quote(name)} is in ${quote(remote.url)}`, hint);
}
