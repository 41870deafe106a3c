// Restores one workspace by name: finds the snapshot, takes the locks, and decides what there is to do.
import type { Context } from "../../call/context.js";
import { givenPath } from "../../call/given.js";
import { withSnapshot } from "../../call/open.js";
import { requireUnpinned } from "../../call/origin.js";
import { locateSnapshot, noteOthers, type Selection } from "../../catalog/resolve.js";
import { fetchIfOffloaded } from "../../mirror/offloaded.js";
import { damaged, WsArchiveError } from "../../report/errors.js";
import { quote, shellWord } from "../../report/text.js";
import { ownersOf } from "../../store/checkouts.js";
import { withSharedStore } from "../../store/locks.js";
import { orderOf } from "../../store/order.js";
import { readWorkspace, snapshotIdsOf } from "../../store/records.js";
import * as fs from "../../system/fs.js";
import { journalsAbout, recover, withWorkspace } from "../recover.js";
import { type Asked, isAlreadyRestored } from "./already.js";
import { mapRepositories, type PathMap } from "./map.js";
import { requireGoodPlaces, targetsOf } from "./places.js";
import type { UnarchiveResult } from "./result.js";
import { noteLeftOut, noteOldPaths, readWanted, snapshotSource } from "./snapshot.js";
import { runRestoreSteps } from "./steps.js";

/** The options of `unarchive`, once they are checked. */
export interface Choices extends Asked {
  snapshot?: string | undefined;
  to?: string | undefined;
  repo?: string | undefined;
  expectedPath?: string | undefined;
  dryRun?: boolean | undefined;
  map: PathMap;
}

export async function restoreWorkspace(context: Context, name: string, choices: Choices): Promise<UnarchiveResult> {
  const { store } = context;
  // Bad input should not make a store.
  if (!fs.exists(store)) await locateSnapshot(context, name, choices.snapshot);
  return withSharedStore(context, async () => {
    for (;;) {
      for (const journal of journalsAbout(context, [givenPath(name)], name)) await recover(context, journal);
      const selection = await locateSnapshot(context, name, choices.snapshot);
      const { workspaceId: id } = selection;
      const known = snapshotIdsOf(readWorkspace(store, id)).join();
      const paths = targetsOf(selection.paths.map(choices.map), choices.to);
      context.pool.expect({ bytes: Number(fs.ifPresent(() => fs.lstat(selection.file).size) ?? 0) });
      const result = await withWorkspace(context, { paths, identify: async () => ({ id }) }, async () => {
        // An archive that we waited for may have added a newer snapshot, or taken back the one that we chose.
        const now = readWorkspace(store, id);
        const isThere = fs.exists(selection.file) || now.offloaded.includes(selection.snapshotId);
        const isCurrent = snapshotIdsOf(now).join() === known && isThere;
        return isCurrent ? restore(context, selection, paths, choices) : undefined;
      });
      if (result) return result;
    }
  });
}

async function restore(
  context: Context,
  selection: Selection,
  paths: string[],
  choices: Choices,
): Promise<UnarchiveResult> {
  const { workspaceId, snapshotId } = selection;
  const { notices } = context;
  const common = { workspaceId, snapshotId, path: paths[0] as string, paths, checkouts: [], notices };
  context.subject.path = common.path;
  await requireUnpinned(context, workspaceId, []);
  noteOthers(context, selection);
  if (choices.snapshot === undefined) noteLaterWork(context, selection);
  const expected = choices.expectedPath === undefined ? common.path : givenPath(choices.expectedPath);
  if (expected !== common.path) {
    requireMovedTo(context, selection, expected);
    return { status: "already-restored", ...common, path: expected, paths: paths.with(0, expected) };
  }
  if (await isAlreadyRestored(context, selection, paths, choices)) return { status: "already-restored", ...common };
  await requireGoodPlaces(context, workspaceId, paths);
  if (choices.dryRun) return { status: "dry-run", ...common };
  if (!fs.exists(selection.file)) await fetchIfOffloaded(context, workspaceId, snapshotId);

  return withSnapshot(context, selection.file, async (reader) => {
    const { roots, counts, bytes, dropped } = reader.manifest;
    if (roots.length !== paths.length) throw damaged("it is not the snapshot that its record describes");
    // The entry list is read while git is asked about the repository. A refusal from there may leave it unused.
    const reading = readWanted(reader);
    const settled = reading.catch(() => undefined);
    const source = snapshotSource(context, reader, workspaceId, reading, {
      repositories: mapRepositories(reader.manifest.repositories, choices.map),
      repo: choices.repo === undefined ? undefined : givenPath(choices.repo),
      filesOnly: choices.filesOnly,
    });
    const checkouts = await runRestoreSteps(context, { workspaceId, snapshotId, paths }, source).finally(() => settled);
    noteLeftOut(context, reader.manifest);
    if (roots.some((root, index) => root !== paths[index]))
      await noteOldPaths(context, roots, paths, (await reading).entries);
    return { status: "restored", ...common, checkouts, counts, bytes, dropped };
  });
}

/** Numbers start again once a store has lost a workspace's snapshots, so one that comes back can outrank later work. */
function noteLaterWork({ store, notices }: Context, { workspaceId, snapshotId }: Selection): void {
  const { snapshots } = readWorkspace(store, workspaceId);
  const last = snapshots.at(-1);
  if (last?.id !== snapshotId) return;
  const latest = snapshots.reduce((a, b) => (orderOf(b) >= orderOf(a) ? b : a));
  if (latest === last) return;
  const message = `Snapshot ${snapshotId} has the highest number, but ${latest.id} was taken later. Reach that one with --snapshot.`;
  notices.push({ code: "diverged", message });
}
/** Restoring at the old path of a workspace that was renamed would make a second, outdated checkout. */
function requireMovedTo({ store }: Context, { workspaceId, paths }: Selection, expected: string): void {
  if (ownersOf([readWorkspace(store, workspaceId)], expected).length > 0) return;
  const message = `${quote(workspaceId)} was archived from ${quote(paths[0] as string)}, and is expected at ${quote(expected)}`;
  const hint = `restore it there with ws-unarchive ${shellWord(workspaceId)} --to ${shellWord(expected)}`;
  throw new WsArchiveError("PATH_CHANGED", message, hint, { paths: [expected] });
}
