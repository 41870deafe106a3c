// Restores one workspace by name: finds the snapshot, takes the locks, and decides what there is to do.
import type { Context } from "../../call/context.js";
import { givenPath } from "../../call/given.js";
import { requireUnpinned } from "../../call/origin.js";
import { locateSnapshot, noteOthers, type Selection } from "../../catalog/resolve.js";
import { WsArchiveError } from "../../report/errors.js";
import { quote, quoteSome, shellWord } from "../../report/text.js";
import { checkoutAt, ownersOf } from "../../store/checkouts.js";
import { isWorkspaceId } from "../../store/layout.js";
import { withSharedStore } from "../../store/locks.js";
import { isUndoSnapshot, orderOf } from "../../store/order.js";
import { readWorkspace, snapshotIdsOf } from "../../store/records.js";
import * as fs from "../../system/fs.js";
import { mapRoots, type Roots } from "../../system/lists.js";
import { journalsAbout, noteUnsettled, recover, withWorkspace } from "../recover.js";
import { type Asked, isAlreadyRestored } from "./already.js";
import { lookAt, planFor, restoreInPlace } from "./in-place.js";
import { checkoutToGoBackIn, requireOwnCheckout } from "./own-checkout.js";
import { isVacant, type PathMap, requireGoodPlaces, targetsOf } from "./places.js";
import type { UnarchiveResult } from "./result.js";
import { noteLeftOut, noteOldPaths, snapshotSource } from "./snapshot.js";
import { runRestoreSteps } from "./steps.js";
import { readWanted, withDestination, withSource } from "./wanted.js";

/** The options of `unarchive`, once they are checked. */
export interface Choices extends Asked {
  snapshot?: string | undefined;
  to?: string | undefined;
  repo?: string | undefined;
  expectedPath?: string | undefined;
  dryRun?: boolean | undefined;
  inPlace?: boolean | undefined;
  map: PathMap;
}

export async function restoreWorkspace(context: Context, name: string, choices: Choices): Promise<UnarchiveResult> {
  const { store } = context;
  // Bad input should not make a store.
  if (!fs.exists(store)) await locateSnapshot(context, name, choices.snapshot);
  if (choices.dryRun) {
    const { selection, paths } = await choose(context, name, choices);
    noteUnsettled(context, paths, selection.workspaceId);
    return restore(context, selection, paths, choices);
  }
  // A restore to another place is no request to change the checkout.
  const mayRewrite = choices.inPlace || choices.to === undefined;
  return withSharedStore(context, async () => {
    for (;;) {
      for (const journal of journalsAbout(context, asPath(context, name), name))
        await recover(context, journal, { mayRewrite });
      const { selection, paths } = await choose(context, name, choices);
      const { workspaceId: id } = selection;
      const known = snapshotIdsOf(readWorkspace(store, id)).join();
      context.pool.expect({ bytes: Number(fs.ifPresent(() => fs.lstat(selection.file).size) ?? 0) });
      const result = await withWorkspace(context, { paths, mayRewrite, identify: async () => ({ id }) }, async () => {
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

/** The path that a name may mean. An id is none, and must work in a process whose own folder has gone. */
export function asPath({ store }: Context, name: string): string[] {
  return isWorkspaceId(name) && snapshotIdsOf(readWorkspace(store, name)).length > 0 ? [] : [givenPath(name)];
}

async function choose(
  context: Context,
  name: string,
  { snapshot, to, map, inPlace }: Choices,
): Promise<{ selection: Selection; paths: Roots }> {
  const selection = await locateSnapshot(context, name, snapshot, inPlace ? "on-disk" : "not-on-disk");
  // A checkout that went back stayed where it was, wherever that snapshot had been taken.
  const { snapshots } = readWorkspace(context.store, selection.workspaceId);
  const undoId = snapshot === undefined && snapshots.find(({ id }) => id === selection.snapshotId)?.returnedAfter;
  const paths = targetsOf(mapRoots((snapshots.find(({ id }) => id === undoId) ?? selection).paths, map), to);
  if (!inPlace || to !== undefined) return { selection, paths };
  return { selection, paths: checkoutToGoBackIn(context, selection.workspaceId, paths, asPath(context, name)) };
}

async function restore(
  context: Context,
  selection: Selection,
  paths: Roots,
  choices: Choices,
): Promise<UnarchiveResult> {
  const { workspaceId, snapshotId } = selection;
  const { notices } = context;
  const common = { workspaceId, snapshotId, path: paths[0], paths, checkouts: [], notices };
  context.subject.path = common.path;
  await requireUnpinned(context, workspaceId, []);
  noteOthers(context, selection);
  if (choices.snapshot === undefined) noteLaterWork(context, selection);
  const expected = choices.expectedPath === undefined ? common.path : givenPath(choices.expectedPath);
  if (expected !== common.path) {
    requireMovedTo(context, selection, expected);
    return { status: "already-restored", ...common, path: expected, paths: paths.with(0, expected) };
  }
  // With no checkout there, nothing is to be saved or replaced, and a restore in place is an ordinary one.
  if (choices.inPlace && (!paths.every(isVacant) || checkoutAt(readWorkspace(context.store, workspaceId), common.path)))
    return { ...common, ...(await goBack(context, selection, paths, choices)) };
  if (await isAlreadyRestored(context, selection, paths, choices)) return { status: "already-restored", ...common };
  await requireGoodPlaces(context, workspaceId, paths);
  if (choices.dryRun) return { status: "dry-run", ...common };

  return withSource(context, { ...selection, map: choices.map }, async (reader, manifest) => {
    const { roots, counts, bytes, dropped, repositories } = manifest;
    // The entry list is read while git is asked about the repository. A refusal from there may leave it unused.
    const reading = readWanted(reader);
    const settled = reading.catch(() => undefined);
    const source = snapshotSource(context, reader, reading, {
      repositories,
      repo: choices.repo === undefined ? undefined : givenPath(choices.repo),
      filesOnly: choices.filesOnly,
      mayBeInUse:
        readWorkspace(context.store, workspaceId).snapshots.find(({ id }) => id === snapshotId)?.fate !== "removed",
    });
    const checkouts = await runRestoreSteps(context, { workspaceId, snapshotId, paths }, source).finally(() => settled);
    noteLeftOut(context, reader.manifest);
    if (roots.some((root, index) => root !== paths[index]))
      await noteOldPaths(context, roots, paths, (await reading).entries);
    return { status: "restored", ...common, checkouts, counts, bytes, dropped };
  });
}

async function goBack(
  context: Context,
  selection: Selection,
  paths: Roots,
  { dryRun = false, map }: Choices,
): Promise<Pick<UnarchiveResult, "status" | "inPlace" | "counts" | "bytes" | "dropped">> {
  await requireOwnCheckout(context, selection.workspaceId, paths);
  return withDestination(context, { ...selection, paths, map }, async (destination) => {
    const inspection = await lookAt(context, paths);
    const plan = await planFor(context, destination, inspection);
    const inPlace = await restoreInPlace(context, plan, inspection, { dryRun });
    if (!inPlace) {
      noteEarlier(context, selection);
      return { status: "already-restored" };
    }
    const { counts, bytes, dropped } = destination.wanted.manifest;
    if (dropped) {
      const message = `What the snapshot left out stays as it is: ${quoteSome(dropped.paths, 5)}.`;
      context.notices.push({ code: "excluded", message, paths: dropped.paths });
    }
    return { status: dryRun ? "dry-run" : "restored", inPlace, counts, bytes, dropped };
  });
}

/** Whoever finds the checkout equal to the snapshot wants either the one before it, or the state before going back. */
function noteEarlier({ store, notices }: Context, { workspaceId, snapshotId }: Selection): void {
  const { snapshots } = readWorkspace(store, workspaceId);
  const at = snapshots.findIndex(({ id }) => id === snapshotId);
  const before = snapshots.slice(0, Math.max(at, 0)).filter((one) => !isUndoSnapshot(one));
  const earlier = before.find(({ id }) => id === snapshots[at]?.parent) ?? before.at(-1);
  const undo = snapshots.find(({ id }) => id === snapshots[at]?.returnedAfter);
  const command = (id: string): string => `ws-unarchive ${shellWord(workspaceId)} --snapshot ${id} --in-place`;
  const ways = [
    earlier && `For the checkpoint before it: ${command(earlier.id)}`,
    undo && `For the state before going back: ${command(undo.id)}`,
  ];
  for (const way of ways.filter((one) => one !== undefined))
    notices.push({ code: "earlier-snapshot", message: `The checkout equals snapshot ${snapshotId}. ${way}` });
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
  const message = `${quote(workspaceId)} was archived from ${quote(paths[0])}, and is expected at ${quote(expected)}`;
  const hint = `restore it there with ws-unarchive ${shellWord(workspaceId)} --to ${shellWord(expected)}`;
  throw new WsArchiveError("PATH_CHANGED", message, hint, { paths: [expected] });
}
