// The fence: a checkout is renamed to a hidden sibling, so that nothing new can open it by path, and compared
// with its snapshot once more. A process that has its working folder inside can still write; removal checks for that.
import { dirname } from "node:path";
import { beginPhase, type Context } from "../../call/context.js";
import {
  branchMoved,
  isOurLock,
  lockPrivate,
  privateAreasOf,
  removalObstacles,
  unlockPrivate,
} from "../../git/index.js";
import { markPrivate, mayLiftLock, temporaryOf } from "../../git/worktree-lock.js";
import { codeOf, type WsArchiveError } from "../../report/errors.js";
import type { Area } from "../../snapshot/entry.js";
import { type ArchiveJournal, type JournalHead, writeJournal } from "../../store/journal.js";
import { renameDurably, syncPath } from "../../system/durable.js";
import * as fs from "../../system/fs.js";
import { filterPaced } from "../../system/threads/pace.js";
import { type Baseline, findDifference } from "../../tree/compare.js";
import { hiddenRoots } from "../../tree/hidden.js";
import { keepsChanging } from "../../tree/read-file.js";
import { mountPoint, undeletable } from "../../tree/scan.js";
import type { Captured } from "./capture.js";
import { findHolder, type HolderRules, jjObstacle, lowerLayer } from "./guards.js";

export function fencedRoots({ paths, token }: JournalHead): Area[] {
  return hiddenRoots(paths, "archive", token);
}

/** Each root where it is now: behind the fence, or at its path. */
export function currentRoots(journal: ArchiveJournal): Area[] {
  return fencedRoots(journal).map((root) => (fs.exists(root.location) ? root : { ...root, location: root.path }));
}

export async function fence({ store }: Context, before: ArchiveJournal, captured: Captured): Promise<ArchiveJournal> {
  const { manifest } = captured;
  const privateAreas = privateAreasOf(manifest.repositories);
  const privateDirs = [...new Set([...(before.privateDirs ?? []), ...privateAreas.map(({ path }) => path)])];
  const reused = manifest.snapshot !== before.snapshotId || undefined;
  const journal: ArchiveJournal = { ...before, phase: "fencing", snapshotId: manifest.snapshot, reused, privateDirs };
  await writeJournal(store, journal);
  // Without the lock, anyone's `git worktree prune` would take the private directory of a renamed checkout.
  const theirs = await savedLocks(captured);
  for (const { name, path } of privateAreas) {
    const isLifted = theirs.includes(`${name}/locked`) && mayLiftLock(path, journal.unlock);
    await (isLifted ? markPrivate : lockPrivate)(path, journal.token);
  }
  for (const root of fencedRoots(journal)) if (!fs.exists(root.location)) await hide(root);
  return journal;
}

/** Our own lock is never in a snapshot, so these are other people's. */
async function savedLocks({ entries }: Captured): Promise<string[]> {
  const locks = await filterPaced(entries, ({ path }) => path.startsWith("git/") && path.endsWith("/private/locked"));
  return locks.map(({ path }) => path);
}

/** Some obstacles show only now: inside a container, nothing else reveals an overlay's lower layer. */
async function hide(root: Area): Promise<void> {
  try {
    await renameDurably(root.path, root.location);
  } catch (error) {
    const code = codeOf(error);
    if (code === "EXDEV") throw lowerLayer(root.path);
    if (code === "EBUSY") throw mountPoint([root], root.name);
    if (code !== "EPERM" || fs.exists(root.location)) throw error;
    const wayOut = "clear an append-only flag on it or on the folder that holds it";
    throw undeletable([root], root.name, "the system forbids renaming it", wayOut);
  }
}

/** Why the fenced workspace may not be removed; undefined if it is what the snapshot holds and nobody is writing. */
export async function recheck(
  context: Context,
  journal: ArchiveJournal,
  captured: Captured,
  rules: HolderRules,
): Promise<WsArchiveError | undefined> {
  const { manifest, entries } = captured;
  const roots = fencedRoots(journal);
  const baseline = await baselineOf(journal, captured);
  // Writers first: once none is left behind the fence, the comparison is final.
  const holder = await findHolder(context, baseline.areas, entries, rules);
  if (holder) return holder;
  const difference = await findDifference(beginPhase(context, "recheck", entries.length), baseline, entries);
  if (difference !== undefined) return keepsChanging(baseline.areas, difference);
  // A lock that the snapshot lacks has just shown as a difference, or has stopped the fence.
  const obstacles = removalObstacles(manifest.repositories, roots);
  const obstacle = obstacles.find(({ code }) => code !== "WORKTREE_LOCKED") ?? (await jjObstacle(roots, entries));
  return obstacle ?? branchMoved(manifest.repositories, context.signal);
}

async function baselineOf(journal: ArchiveJournal, captured: Captured): Promise<Baseline> {
  const privateAreas = privateAreasOf(captured.manifest.repositories);
  const theirs = await savedLocks(captured);
  const ours = privateAreas.map(({ name, path }) => {
    const lock = `${name}/locked`;
    if (theirs.includes(lock)) return temporaryOf(name, journal.token);
    // If somebody has replaced our lock with theirs, that is a file which the snapshot lacks.
    return isOurLock(path) ? lock : "";
  });
  return { areas: [...fencedRoots(journal), ...privateAreas], settledBefore: captured.settledBefore, ours };
}

/** Renames the roots back. Returns those that stay hidden, because something else has taken their path. */
export async function unfence(journal: ArchiveJournal): Promise<Area[]> {
  const hidden: Area[] = [];
  for (const root of fencedRoots(journal)) {
    if (!fs.exists(root.location)) continue;
    if (fs.exists(root.path) || !fs.renameUnlessTaken(root.location, root.path)) hidden.push(root);
    else await syncPath(dirname(root.path));
  }
  for (const folder of journal.privateDirs ?? []) {
    // A hidden root still needs our lock. Our mark beside another's lock goes, or the next capture would save it.
    if (hidden.length === 0 || !isOurLock(folder)) await unlockPrivate(folder, journal.token);
  }
  return hidden;
}
