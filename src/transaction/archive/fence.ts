// The fence: a checkout is renamed to a hidden sibling, so that nothing new can open it by path, and compared
// with its snapshot once more. A process that has its working folder inside can still write; removal checks for that.
import { dirname } from "node:path";
import { beginPhase, type Context } from "../../call/context.js";
import { lockPrivate, privateAreasOf, removalObstacles, sharedStateUnchanged, unlockPrivate } from "../../git/index.js";
import { WsArchiveError } from "../../report/errors.js";
import type { Area } from "../../snapshot/entry.js";
import { rootAreas } from "../../snapshot/manifest.js";
import { type ArchiveJournal, writeJournal } from "../../store/journal.js";
import { renameDurably, syncPath } from "../../system/durable.js";
import * as fs from "../../system/fs.js";
import { listHolds } from "../../system/platform/processes.js";
import { type Baseline, findDifference } from "../../tree/compare.js";
import { hiddenSibling } from "../../tree/hidden.js";
import { keepsChanging } from "../../tree/read-file.js";
import type { Captured } from "./capture.js";
import { findHolder } from "./inspect.js";

export function fencedRoots({ paths, token }: ArchiveJournal): Area[] {
  return rootAreas(paths).map((root) => ({ ...root, location: hiddenSibling(root.path, "archive", token) }));
}

/** Each root where it is now: behind the fence, or at its path. */
export function currentRoots(journal: ArchiveJournal): Area[] {
  return fencedRoots(journal).map((root) => (fs.exists(root.location) ? root : { ...root, location: root.path }));
}

function baselineOf(journal: ArchiveJournal, { manifest, settledBefore }: Captured): Baseline {
  const privateAreas = privateAreasOf(manifest.repositories);
  return {
    areas: [...fencedRoots(journal), ...privateAreas],
    settledBefore,
    ours: privateAreas.map(({ name }) => `${name}/locked`),
  };
}

export async function fence(
  { store }: Context,
  before: ArchiveJournal,
  { manifest }: Captured,
): Promise<ArchiveJournal> {
  const privateDirs = privateAreasOf(manifest.repositories).map(({ path }) => path);
  const locked = [...new Set([...(before.privateDirs ?? []), ...privateDirs])];
  const journal: ArchiveJournal = { ...before, phase: "fencing", snapshotId: manifest.snapshot, privateDirs: locked };
  await writeJournal(store, journal);
  // Without the lock, anyone's `git worktree prune` would take the private directory of a renamed checkout.
  for (const folder of privateDirs) await lockPrivate(folder, journal.token);
  for (const { path, location } of fencedRoots(journal)) if (!fs.exists(location)) await renameDurably(path, location);
  return journal;
}

/** Why the fenced workspace may not be removed; undefined if it is what the snapshot holds and nobody is writing. */
export async function recheck(
  context: Context,
  journal: ArchiveJournal,
  captured: Captured,
): Promise<WsArchiveError | undefined> {
  const { signal } = context;
  const { manifest, entries } = captured;
  const baseline = baselineOf(journal, captured);
  // Writers first: once none is left behind the fence, the comparison is final.
  const holder = await findHolder(context, (await listHolds(signal)) ?? [], baseline.areas, entries);
  if (holder) return holder;
  const difference = await findDifference(beginPhase(context, "recheck", entries.length), baseline, entries);
  if (difference !== undefined) return keepsChanging(baseline.areas, difference);
  const [obstacle] = await removalObstacles(manifest.repositories, fencedRoots(journal), signal);
  if (obstacle || (await sharedStateUnchanged(manifest.repositories, signal))) return obstacle;
  return new WsArchiveError(
    "ACTIVE",
    "the workspace is active: its branch keeps moving",
    "let git finish, and run it again",
  );
}

/** Renames the roots back. Returns those that stay hidden, because something else has taken their path. */
export async function unfence(journal: ArchiveJournal): Promise<Area[]> {
  const hidden: Area[] = [];
  for (const root of fencedRoots(journal)) {
    if (!fs.exists(root.location)) continue;
    if (fs.exists(root.path) || !fs.renameUnlessTaken(root.location, root.path)) hidden.push(root);
    else await syncPath(dirname(root.path));
  }
  if (hidden.length === 0) for (const folder of journal.privateDirs ?? []) await unlockPrivate(folder, journal.token);
  return hidden;
}
