import type { CallOptions, Context } from "../call/context.js";
import { givenPath } from "../call/given.js";
import { withSnapshot } from "../call/open.js";
import { requireUnpinned, requireUser } from "../call/origin.js";
import { pullOne } from "../catalog/pull.js";
import { locateSnapshot, noteOthers, type Selection } from "../catalog/resolve.js";
import { findStateDir } from "../git/patches/read.js";
import { fetchIfOffloaded } from "../mirror/offloaded.js";
import type { RemoteChoice } from "../mirror/remote.js";
import { damaged, WsArchiveError } from "../report/errors.js";
import { quote, shellWord } from "../report/text.js";
import { isLive, ownersOf } from "../store/checkouts.js";
import { isWorkspaceId } from "../store/layout.js";
import { withSharedStore } from "../store/locks.js";
import { readWorkspace, snapshotIdsOf } from "../store/records.js";
import * as fs from "../system/fs.js";
import { journalsAbout, recover, withWorkspace } from "../transaction/recover.js";
import { restorePatchFolder } from "../transaction/restore/patches.js";
import { requireGoodPlaces, targetsOf } from "../transaction/restore/places.js";
import type { UnarchiveResult } from "../transaction/restore/result.js";
import { noteOldPaths, snapshotSource } from "../transaction/restore/snapshot.js";
import { PATCH_SNAPSHOT, runRestoreSteps } from "../transaction/restore/steps.js";
import { droppedNotice } from "../tree/exclude.js";

export type { UnarchiveResult };
export { targetsOf };

/** Options of {@link Archiver.unarchive}. An agent may give only `expectedPath` and `workspace`, and that only as an id. */
export interface UnarchiveOptions extends CallOptions {
  /** An id, the path that it was archived from, a snapshot file, or xum's `archive-state` folder. */
  workspace: string;
  /** A snapshot's id or a prefix of it. The default is the newest. */
  snapshot?: string | undefined;
  /** Restore here instead. Each checkout of a workspace of several becomes a folder in it. */
  to?: string | undefined;
  /** The repository to attach to, if it has moved. */
  repo?: string | undefined;
  /** Restore the files and leave git alone. */
  filesOnly?: boolean | undefined;
  /** Look the workspace up in this remote, and fetch the snapshot. `true` means the config file's remote. */
  remote?: RemoteChoice | undefined;
  /**
   * Where a host believes the checkout to be. It redirects nothing: if the checkout has been moved there the result is
   * `already-restored`, and a restore that would land elsewhere is refused.
   */
  expectedPath?: string | undefined;
}

export async function unarchive(context: Context, options: UnarchiveOptions): Promise<UnarchiveResult> {
  const { workspace: name, snapshot, to, repo, filesOnly } = options;
  const asPath = givenPath(name);
  // An id comes before a folder of the same name, and an agent names only ids.
  const isId =
    context.origin === "agent" || (isWorkspaceId(name) && snapshotIdsOf(readWorkspace(context.store, name)).length > 0);
  const stateDir = isId || options.remote !== undefined ? undefined : findStateDir(asPath);
  if (stateDir !== undefined) return restorePatchFolder(context, stateDir, options);
  context.subject.workspaceId = context.origin === "agent" ? name : undefined;
  if (filesOnly || (snapshot ?? to ?? repo) !== undefined) requireUser(context, "choose what is restored, or where");
  if (filesOnly && repo !== undefined)
    throw new WsArchiveError("USAGE", "--files-only uses no repository", "leave out --repo");
  if (options.remote !== undefined) {
    const pulled = await pullOne(context, options.remote, name, snapshot);
    return unarchive(context, { ...options, ...pulled, remote: undefined });
  }
  // Bad input should not make a store.
  if (!fs.exists(context.store)) await locateSnapshot(context, name, snapshot);

  return withSharedStore(context, async () => {
    for (;;) {
      for (const journal of journalsAbout(context, [asPath], name)) await recover(context, journal);
      const selection = await locateSnapshot(context, name, snapshot);
      const { workspaceId: id } = selection;
      const known = snapshotIdsOf(readWorkspace(context.store, id)).join();
      const paths = targetsOf(selection.paths, to);
      context.pool.expect({ bytes: Number(fs.ifPresent(() => fs.lstat(selection.file).size) ?? 0) });
      const result = await withWorkspace(context, { paths, identify: async () => ({ id }) }, async () => {
        // An archive that we waited for may have added a newer snapshot, or taken back the one that we chose.
        const now = readWorkspace(context.store, id);
        const isThere = fs.exists(selection.file) || now.offloaded.includes(selection.snapshotId);
        const isCurrent = snapshotIdsOf(now).join() === known && isThere;
        return isCurrent ? restore(context, selection, paths, options) : undefined;
      });
      if (result) return result;
    }
  });
}

async function restore(
  context: Context,
  selection: Selection,
  paths: string[],
  options: UnarchiveOptions,
): Promise<UnarchiveResult> {
  const { workspaceId, snapshotId } = selection;
  const { notices } = context;
  const common = { workspaceId, snapshotId, path: paths[0] as string, paths };
  context.subject.path = common.path;
  await requireUnpinned(context, workspaceId, []);
  noteOthers(context, selection);
  if (options.snapshot === undefined) noteLaterWork(context, selection);
  const expected = options.expectedPath === undefined ? common.path : givenPath(options.expectedPath);
  if (expected !== common.path) {
    requireMovedTo(context, selection, expected);
    return {
      status: "already-restored",
      ...common,
      path: expected,
      paths: paths.with(0, expected),
      checkouts: [],
      notices,
    };
  }
  if (isAlreadyThere(context, selection, paths))
    return { status: "already-restored", ...common, checkouts: [], notices };
  await requireGoodPlaces(context, workspaceId, paths);
  if (!fs.exists(selection.file)) await fetchIfOffloaded(context, workspaceId, snapshotId);

  return withSnapshot(context, selection.file, async (reader) => {
    const { roots, counts, bytes, dropped } = reader.manifest;
    if (roots.length !== paths.length) throw damaged("it is not the snapshot that its record describes");
    const entries = await reader.entries();
    const repo = options.repo === undefined ? undefined : givenPath(options.repo);
    const source = snapshotSource(context, reader, entries, { repo, filesOnly: options.filesOnly });
    const checkouts = await runRestoreSteps(context, { workspaceId, snapshotId, paths }, source);
    if (dropped) notices.push(droppedNotice(dropped));
    if (roots.some((root, index) => root !== paths[index])) await noteOldPaths(context, roots, paths, entries);
    return { status: "restored", ...common, checkouts, counts, bytes, dropped, notices };
  });
}

/** Numbers start again once a store has lost a workspace's snapshots, so one that comes back can outrank later work. */
function noteLaterWork({ store, notices }: Context, { workspaceId, snapshotId }: Selection): void {
  const { snapshots } = readWorkspace(store, workspaceId);
  const last = snapshots.at(-1);
  if (last?.id !== snapshotId) return;
  const latest = snapshots.reduce((a, b) => (Date.parse(b.createdAt) >= Date.parse(a.createdAt) ? b : a));
  if (latest === last) return;
  const message = `Snapshot ${snapshotId} has the highest number, but ${latest.id} was taken later. Reach that one with --snapshot.`;
  notices.push({ code: "diverged", message });
}

/** Whether the record and the disk agree that this snapshot's checkout is at the path. */
function isAlreadyThere({ store }: Context, { workspaceId, snapshotId }: Selection, paths: string[]): boolean {
  const workspace = readWorkspace(store, workspaceId);
  const checkout = workspace.checkouts.find((known) => known.path === paths[0] && isLive(known));
  if (!checkout || !paths.every(fs.exists) || fs.readdir(checkout.path).length === 0) return false;
  const other = workspace.snapshots.find(({ id }) => id === checkout.snapshotId && id !== snapshotId);
  if (!other && !checkout.snapshotId?.startsWith(PATCH_SNAPSHOT)) return true;
  const source = other ? `snapshot ${other.id}` : "xum's patches";
  const message = `the checkout at ${quote(checkout.path)} is of ${source}, and may hold newer work`;
  throw new WsArchiveError("PATH_TAKEN", message, "archive it first, or restore beside it with --to DIR", { paths });
}

/** Restoring at the old path of a workspace that was renamed would make a second, outdated checkout. */
function requireMovedTo({ store }: Context, { workspaceId, paths }: Selection, expected: string): void {
  if (ownersOf([readWorkspace(store, workspaceId)], expected).length > 0) return;
  const message = `${quote(workspaceId)} was archived from ${quote(paths[0] as string)}, and is expected at ${quote(expected)}`;
  const hint = `restore it there with ws-unarchive ${shellWord(workspaceId)} --to ${shellWord(expected)}`;
  throw new WsArchiveError("PATH_CHANGED", message, hint, { paths: [expected] });
}
