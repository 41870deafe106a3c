// `unarchive`: from a name to a snapshot and a vacant place whose locks are held. restore-steps.ts does the rest.
import { basename, join } from "node:path";
import type { CallOptions, Context, WithNotices } from "../call/context.js";
import { givenPath } from "../call/given.js";
import { withSnapshot } from "../call/open.js";
import { requireUnpinned, requireUser } from "../call/origin.js";
import { pullOne } from "../catalog/pull.js";
import { locateSnapshot, type Selection } from "../catalog/resolve.js";
import type { RestoredCheckout } from "../git/index.js";
import { fetchIfOffloaded } from "../mirror/offloaded.js";
import type { RemoteChoice } from "../mirror/remote.js";
import { damaged, WsArchiveError } from "../report/errors.js";
import { quote, quoteSome, shellWord } from "../report/text.js";
import { displayPath, type Entry } from "../snapshot/entry.js";
import { type Counts, type Dropped, rootAreas } from "../snapshot/manifest.js";
import { isLive, ownersOf } from "../store/checkouts.js";
import { type Journal, newToken } from "../store/journal.js";
import { withSharedStore } from "../store/locks.js";
import { readWorkspace, readWorkspaces, snapshotIdsOf } from "../store/records.js";
import * as fs from "../system/fs.js";
import { isWithin, parentOf } from "../system/names.js";
import { filterPaced } from "../system/threads/pace.js";
import { requireFolderPossible } from "../transaction/places.js";
import { journalsAbout, recover, withWorkspace } from "../transaction/recover.js";
import { requireVacant, runRestoreSteps } from "../transaction/restore/steps.js";
import { droppedNotice } from "../tree/exclude.js";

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

/** The result of {@link Archiver.unarchive}. */
export interface UnarchiveResult extends WithNotices {
  /** `already-restored` means that this workspace's own checkout is there. */
  status: "restored" | "already-restored";
  /** The workspace's id. */
  workspaceId: string;
  /** The snapshot's id. */
  snapshotId: string;
  /** Where the checkout is. */
  path: string;
  /** `path`, then the further checkouts. */
  paths: string[];
  /** How each git checkout came back. Empty if it was already restored. */
  checkouts: RestoredCheckout[];
  /** What the snapshot holds. Absent if it was already restored. */
  counts?: Counts | undefined;
  /** The length of its files. Absent if it was already restored. */
  bytes?: number | undefined;
  /** What a person's patterns left out of the snapshot. */
  dropped?: Dropped | undefined;
}

/** Begins the id that a patch snapshot of xum's is known by. Number 0 is no snapshot of the store's. */
export const PATCH_SNAPSHOT = "0000-";

export async function unarchive(context: Context, options: UnarchiveOptions): Promise<UnarchiveResult> {
  const { workspace: name, snapshot, to, repo, filesOnly } = options;
  const asPath = givenPath(name);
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

export function targetsOf(roots: string[], to: string | undefined): string[] {
  if (to === undefined) return roots.map((root) => fs.canonical(root));
  const folder = givenPath(to);
  if (roots.length === 1) return [folder];
  const names = roots.map((root) => basename(root));
  return names.map((name, index) =>
    join(folder, names.indexOf(name) === names.lastIndexOf(name) ? name : `${name}-${index}`),
  );
}

async function restore(
  context: Context,
  selection: Selection,
  paths: string[],
  options: UnarchiveOptions,
): Promise<UnarchiveResult> {
  const { workspaceId, snapshotId, others } = selection;
  const { notices, origin } = context;
  const common = { workspaceId, snapshotId, path: paths[0] as string, paths };
  context.subject.path = common.path;
  await requireUnpinned(context, workspaceId, []);
  if (others.length > 0) {
    const message = `Earlier workspaces were archived from the same path: ${quoteSome(others, 5)}. Restore one by its id.`;
    notices.push({ code: "other-workspaces", message });
  }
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
    const { filesOnly } = options;
    const repo = options.repo === undefined ? undefined : givenPath(options.repo);
    const journal: Journal = {
      phase: "unpacking",
      token: newToken(),
      workspaceId,
      snapshotId,
      origin,
      paths,
      whole: !filesOnly,
    };
    const outcome = await runRestoreSteps(context, journal, reader, entries, { repo, filesOnly });
    notices.push(...outcome.notices, ...(dropped ? [droppedNotice(dropped)] : []));
    if (roots.some((root, index) => root !== paths[index])) await noteOldPaths(context, roots, paths, entries);
    return { status: "restored", ...common, checkouts: outcome.checkouts, counts, bytes, dropped, notices };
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

export async function requireGoodPlaces({ store }: Context, workspaceId: string, paths: string[]): Promise<void> {
  const workspaces = await readWorkspaces(store);
  for (const path of paths) {
    const details = { paths: [path] };
    requireVacant(path);
    requireFolderPossible(path, "the checkout", "restore to another place with --to DIR");
    if (isWithin(path, fs.canonical(store))) {
      throw new WsArchiveError(
        "STORE_INSIDE",
        `${quote(path)} is inside the store`,
        "restore elsewhere with --to DIR",
        details,
      );
    }
    const isAbove = (root: string): boolean => root !== path && isWithin(path, root) && !fs.exists(root);
    const above = workspaces.find(({ id, snapshots }) => id !== workspaceId && snapshots.at(-1)?.paths.some(isAbove));
    if (!above) continue;
    const message = `${quote(path)} is beneath the path of the archived workspace ${quote(above.id)}, and would block its restore`;
    throw new WsArchiveError(
      "PATH_TAKEN",
      message,
      `run ws-unarchive ${shellWord(above.id)} first, or use --to DIR`,
      details,
    );
  }
}

/** Says what in a restore to another place still leads to the old one. */
async function noteOldPaths({ notices }: Context, roots: string[], paths: string[], entries: Entry[]): Promise<void> {
  const leadsBack = ({ target }: Entry): boolean =>
    target !== undefined && roots.some((root) => isWithin(target, root));
  const found = await filterPaced(
    entries,
    (entry) =>
      !entry.dropped && !entry.path.startsWith("git/") && (entry.path.endsWith("/pyvenv.cfg") || leadsBack(entry)),
  );
  const areas = rootAreas(paths);
  const environments = found.filter((entry) => !leadsBack(entry)).map(({ path }) => displayPath(areas, parentOf(path)));
  const links = found.filter(leadsBack).map(({ path }) => displayPath(areas, path));
  if (environments.length > 0) {
    const message = `The virtual environment ${quoteSome(environments)} holds the old path in its scripts; create it again before use.`;
    notices.push({ code: "virtual-environment", message, paths: environments.slice(0, 100) });
  }
  if (links.length > 0) {
    notices.push({
      code: "links-to-old-path",
      message: `These links still point into the old place: ${quoteSome(links)}.`,
      paths: links.slice(0, 100),
    });
  }
}
