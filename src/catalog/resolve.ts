// From what a person typed (an id, a path or a file) to a snapshot.
import { basename } from "node:path";
import type { Context } from "../call/context.js";
import { withSnapshot } from "../call/open.js";
import { fetchIfOffloaded } from "../mirror/offloaded.js";
import { damaged, WsArchiveError } from "../report/errors.js";
import { nearest } from "../report/near.js";
import { quote, quoteSome, shellWord } from "../report/text.js";
import { ownersOf } from "../store/checkouts.js";
import { isWorkspaceId, snapshotFile } from "../store/layout.js";
import { readWorkspace, type SnapshotRecord, snapshotIdsOf, type Workspace } from "../store/records.js";
import * as fs from "../system/fs.js";
import { givenPath } from "../transaction/places.js";
import { repairRecords } from "./repair.js";

export interface Selection {
  workspaceId: string;
  snapshotId: string;
  file: string;
  /** Where its roots were. */
  paths: string[];
  /** Other workspaces that were archived from the same path, newest first. */
  others: string[];
}

/** As `locateSnapshot`, and fetches an offloaded snapshot, so that its file is there. */
export async function selectSnapshot(context: Context, name: string, snapshot?: string): Promise<Selection> {
  const selection = await locateSnapshot(context, name, snapshot);
  if (!fs.exists(selection.file)) await fetchIfOffloaded(context, selection.workspaceId, selection.snapshotId);
  return selection;
}

/** An id comes before a file, and a file before a path. `snapshot` is an id or a prefix; the default is the newest. */
export async function locateSnapshot(context: Context, name: string, snapshot?: string): Promise<Selection> {
  const path = workspaceById(context, name) ? undefined : givenPath(name);
  const isFile = path !== undefined && context.origin === "user" && fs.ifPresent(() => fs.lstat(path))?.isFile();
  const selection = isFile ? await selectFile(context, path, snapshot) : await selectStored(context, name, snapshot);
  const { workspaceId, snapshotId, paths } = selection;
  Object.assign(context.subject, { workspaceId, snapshotId, path: paths[0] });
  return selection;
}

/** The workspace that an id or a path means, with the others that were archived from that path. An agent names only ids. */
export async function selectWorkspace(
  context: Context,
  name: string,
): Promise<{ workspace: Workspace; from?: SnapshotRecord; others: string[] }> {
  const byId = workspaceById(context, name);
  if (byId) return { workspace: byId, others: [] };
  if (context.origin === "agent") throw noSuchWorkspace(name, []);
  const path = givenPath(name);
  const workspaces = await repairRecords(context);
  const [newest, ...rest] = newestFrom(workspaces, path);
  const workspace = newest?.workspace ?? ownersOf(workspaces, path)[0];
  if (!workspace) throw withUnreadable(workspaces, noSuchWorkspace(name, workspaces));
  return { workspace, from: newest?.snapshot, others: rest.map((other) => other.workspace.id) };
}

/** For each workspace that was archived from a path, its newest snapshot from there; the newest of those first. */
export function newestFrom(
  workspaces: Workspace[],
  path: string,
): { workspace: Workspace; snapshot: SnapshotRecord }[] {
  return workspaces
    .flatMap((workspace) => {
      const snapshot = workspace.snapshots.findLast(({ paths }) => paths.includes(path));
      return snapshot ? { workspace, snapshot } : [];
    })
    .sort((a, b) => Date.parse(b.snapshot.createdAt) - Date.parse(a.snapshot.createdAt));
}

/** The one snapshot of a workspace that an id or a prefix means. A sequence number needs no leading zeros. */
export function matchSnapshot(workspace: Workspace, given: string): string {
  const ids = snapshotIdsOf(workspace);
  const numbered = ids.filter((id) => /^\d+$/.test(given) && Number.parseInt(id, 10) === Number(given));
  const matches = numbered.length > 0 ? numbered : ids.filter((id) => given !== "" && id.startsWith(given));
  if (matches.length === 1) return matches[0] as string;
  const hint = `ws-archive list ${shellWord(workspace.id)} shows its snapshots`;
  if (matches.length > 1)
    throw new WsArchiveError("AMBIGUOUS", `${quote(given)} could mean ${quoteSome(matches, 5)}`, hint);
  const message = `${quote(workspace.id)} has no snapshot ${quote(given)}; it has ${quoteSome(ids.toReversed(), 5)}`;
  throw new WsArchiveError("NO_SUCH_SNAPSHOT", message, hint);
}

export function noSuchWorkspace(name: string, workspaces: Workspace[]): WsArchiveError {
  const word = basename(name).toLowerCase();
  const namesOf = ({ id, snapshots }: Workspace): string[] => [
    id,
    id.replace(/-[0-9a-f]+$/, ""),
    basename(snapshots.at(-1)?.paths[0] ?? id),
  ];
  const near = workspaces.filter((workspace) => nearest(word, namesOf(workspace)).length > 0).map(({ id }) => id);
  const hint = near.length > 0 ? `did you mean ${quoteSome(near, 5)}?` : "ws-archive list shows what the store holds";
  return new WsArchiveError("NO_SUCH_WORKSPACE", `no workspace ${quote(name)} is in the store`, hint);
}

function workspaceById({ store }: Context, name: string): Workspace | undefined {
  const workspace = isWorkspaceId(name) ? readWorkspace(store, name) : undefined;
  return workspace && (workspace.pinned || snapshotIdsOf(workspace).length > 0) ? workspace : undefined;
}

async function selectStored(context: Context, name: string, given: string | undefined): Promise<Selection> {
  const { workspace, from, others } = await selectWorkspace(context, name);
  // A snapshot that cannot be read has no known path, and must not be passed over for an older one in silence.
  const newest = workspace.unrecorded.length === 0 && from ? from.id : snapshotIdsOf(workspace).at(-1);
  const snapshotId = given === undefined ? newest : matchSnapshot(workspace, given);
  if (snapshotId === undefined) {
    throw new WsArchiveError("NO_SUCH_SNAPSHOT", `${quote(workspace.id)} has no snapshot yet`, "archive it first");
  }
  const file = snapshotFile(context.store, workspace.id, snapshotId);
  const recorded = workspace.snapshots.find(({ id }) => id === snapshotId)?.paths;
  if (!recorded) await fetchIfOffloaded(context, workspace.id, snapshotId);
  const paths = recorded ?? (await withSnapshot(context, file, async ({ manifest }) => manifest.roots));
  return { workspaceId: workspace.id, snapshotId, file, paths, others };
}

async function selectFile(context: Context, file: string, snapshot: string | undefined): Promise<Selection> {
  if (snapshot !== undefined) throw new WsArchiveError("USAGE", "a file is one snapshot", "leave out --snapshot");
  const manifest = await withSnapshot(context, file, async (reader) => reader.manifest);
  if (!isWorkspaceId(manifest.workspace)) throw damaged("its workspace id is not valid");
  return { workspaceId: manifest.workspace, snapshotId: manifest.snapshot, file, paths: manifest.roots, others: [] };
}

/** A path cannot be looked up in snapshots that have lost both their record and their key. */
function withUnreadable(workspaces: Workspace[], error: WsArchiveError): WsArchiveError {
  const ids = workspaces.filter(({ unrecorded }) => unrecorded.length > 0).map(({ id }) => id);
  const message = `The paths of ${quoteSome(ids)} are unknown, because their snapshots do not open with this key; try them by id.`;
  if (ids.length > 0) error.notices.push({ code: "unreadable-snapshots", message });
  return error;
}
