// From what a person typed to a workspace or snapshot of the store. names.ts has the rules.
import { join } from "node:path";
import type { Context } from "../call/context.js";
import { givenPath } from "../call/given.js";
import { withSnapshot } from "../call/open.js";
import type { Viewed } from "../call/view.js";
import { fetchIfOffloaded } from "../mirror/offloaded.js";
import { damaged, WsArchiveError } from "../report/errors.js";
import { DAMAGE, succeeds } from "../report/expected.js";
import { quoteSome } from "../report/text.js";
import { headerOfFile } from "../snapshot/payload.js";
import { isWorkspaceId, snapshotFile, storeNamesIn, workspaceFolder } from "../store/layout.js";
import { notSynced, placeholdersAmong } from "../store/placeholders.js";
import { readWorkspace, readWorkspaces, snapshotIdsOf, type Workspace } from "../store/records.js";
import * as fs from "../system/fs.js";
import type { Roots } from "../system/lists.js";
import {
  isNameable,
  type Match,
  matchEnclosing,
  matchLoosely,
  matchWorkspace,
  noSuchWorkspace,
  type Presence,
  snapshotMeant,
} from "./names.js";
import { repairRecords } from "./repair.js";

/** All but `file` are known only for a snapshot in the store, and `paths` only from its record. */
export interface SnapshotFile {
  file: string;
  workspaceId?: string | undefined;
  snapshotId?: string | undefined;
  paths?: Roots | undefined;
}

export interface Selection extends Viewed {
  /** Where its roots were. */
  paths: Roots;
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
export async function locateSnapshot(
  context: Context,
  name: string,
  snapshot?: string,
  wants?: Presence,
): Promise<Selection> {
  const file = await fileNamed(context, name, snapshot, wants);
  const selection = await (file ? selectFile(context, file) : selectStored(context, name, snapshot, wants));
  const { workspaceId, snapshotId, paths } = selection;
  Object.assign(context.subject, { workspaceId, snapshotId, path: paths[0] });
  return selection;
}

/**
 * An id or a path; failing those, a folder's name, a branch, the start of an id or a folder in a checkout. An agent
 * names only ids.
 */
export function selectWorkspace(context: Context, name: string): Promise<Match> {
  return select(context, name, true);
}

/** For commands that discard: an id or a path, and never a guess. */
export function selectExactly(context: Context, name: string): Promise<Match> {
  return select(context, name, false);
}

/**
 * Opens nothing, so it also serves for snapshots that are too damaged for `selectSnapshot`. It gives a file; or the
 * snapshot that is meant; or, with `all` and no `snapshot`, all of the workspace's, oldest first.
 */
export async function findSnapshotFiles(
  context: Context,
  name: string,
  snapshot?: string,
  which: "all" | "meant" = "all",
): Promise<SnapshotFile[]> {
  const file = await fileNamed(context, name, snapshot);
  if (file) return [{ file }];
  const match = await selectWorkspace(context, name);
  noteOthers(context, match);
  const isAll = which === "all" && snapshot === undefined;
  const ids = isAll ? snapshotIdsOf(match.workspace) : [newestOrNamed(context, match, snapshot)];
  return ids.map((id) => storedFile(context, match.workspace, id));
}

export function noteOthers({ notices }: Context, { others }: Pick<Match, "others">): void {
  const message = `Earlier workspaces were archived from the same path: ${quoteSome(others, 5)}. Name one by its id.`;
  if (others.length > 0) notices.push({ code: "other-workspaces", message });
}

async function select(context: Context, name: string, loosely: boolean, wants?: Presence): Promise<Match> {
  const byId = workspaceById(context, name);
  if (byId) return { workspace: byId, others: [] };
  if (context.origin === "agent") throw noSuchWorkspace(name, []);
  const path = givenPath(name);
  const workspaces = await repairRecords(context);
  const match =
    matchWorkspace(workspaces, name, [path]) ??
    (loosely ? (matchLoosely(workspaces, name, wants) ?? matchEnclosing(workspaces, path)) : undefined);
  if (!match) throw withUnreadable(workspaces, noSuchWorkspace(name, workspaces));
  return match;
}

function workspaceById({ store }: Context, name: string): Workspace | undefined {
  const workspace = isWorkspaceId(name) ? readWorkspace(store, name) : undefined;
  return workspace && isNameable(workspace) ? workspace : undefined;
}

async function fileNamed(
  context: Context,
  name: string,
  snapshot?: string,
  wants?: Presence,
): Promise<string | undefined> {
  if (workspaceById(context, name)) return undefined;
  const path = givenPath(name);
  if (context.origin === "agent" || !fs.ifPresent(() => fs.lstat(path))?.isFile()) return undefined;
  // A project may well have a script that is called what a worktree or a branch is.
  if (!hasAgeHeader(path) && matchLoosely(await readWorkspaces(context.store), name, wants)) return undefined;
  if (snapshot !== undefined) throw new WsArchiveError("USAGE", "a file is one snapshot", "leave out --snapshot");
  return path;
}

export function hasAgeHeader(path: string): boolean {
  return succeeds(DAMAGE, () => headerOfFile(path));
}

/** In a store that is synced, a snapshot that has not arrived yet must not be passed over for an older one. */
function newestOrNamed({ store }: Context, match: Match, given: string | undefined): string {
  const meant = snapshotMeant(match, given);
  const folder = workspaceFolder(store, match.workspace.id);
  for (const [name, placeholder] of given === undefined ? placeholdersAmong(storeNamesIn(folder)) : []) {
    if (Number.parseInt(name, 10) > Number.parseInt(meant, 10)) throw notSynced(join(folder, placeholder));
  }
  return meant;
}

function storedFile({ store }: Context, { id, snapshots }: Workspace, snapshotId: string): SnapshotFile {
  const paths = snapshots.find((record) => record.id === snapshotId)?.paths;
  return { file: snapshotFile(store, id, snapshotId), workspaceId: id, snapshotId, paths };
}

async function selectStored(context: Context, name: string, given?: string, wants?: Presence): Promise<Selection> {
  const match = await select(context, name, true, wants);
  const [workspaceId, snapshotId] = [match.workspace.id, newestOrNamed(context, match, given)];
  const { file, paths: recorded } = storedFile(context, match.workspace, snapshotId);
  if (!recorded) await fetchIfOffloaded(context, workspaceId, snapshotId);
  const paths = recorded ?? (await withSnapshot(context, file, async ({ manifest }) => manifest.roots));
  return { workspaceId, snapshotId, file, paths, others: match.others };
}

async function selectFile(context: Context, file: string): Promise<Selection> {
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
