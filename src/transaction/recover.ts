// Takes a workspace's locks, after finishing or undoing whatever a journal shows was interrupted.

import { dirname } from "node:path";
import { beginPhase, type Context, unstoppable } from "../call/context.js";
import { withSnapshot } from "../call/open.js";
import { throwIfAborted, WsArchiveError } from "../report/errors.js";
import { ignoring } from "../report/expected.js";
import { quote, quoteSome } from "../report/text.js";
import { folderIdOf } from "../store/checkouts.js";
import { deviceAt } from "../store/ground.js";
import {
  type ArchiveJournal,
  clearRemoval,
  fileOfJournal,
  isArchive,
  isRemoval,
  isRestore,
  type Journal,
  type JournalHead,
  listJournals,
  type RemovalJournal,
  type RestoreJournal,
  readJournal,
} from "../store/journal.js";
import { snapshotFile } from "../store/layout.js";
import { withPathLocks, withWorkspaceLock } from "../store/locks.js";
import * as fs from "../system/fs.js";
import { isLocked, withFolderLock } from "../system/platform/lock.js";
import { isSamePlace, liesWithin } from "../system/same-place.js";
import { findHiddenSiblings, hiddenRoots } from "../tree/hidden.js";
import { removeAreas } from "../tree/remove.js";
import { type Captured, reloadCapture } from "./archive/capture.js";
import { fencedRoots } from "./archive/fence.js";
import { noteLeftovers, recordRemoval, remove } from "./archive/remove.js";
import { runArchiveSteps, undoArchive } from "./archive/steps.js";
import { type Interruption, settleInPlace } from "./restore/interrupted.js";
import { isInPlace } from "./restore/replace.js";
import { settleRestore } from "./restore/steps.js";

export interface Claim {
  paths: string[];
  /** The caller will do nothing at the paths, so it has no cause to give up on a folder that is away. */
  onlyAsks?: boolean | undefined;
  /** A person's command that changes the checkout anyway. Only that finishes a going back which was killed. */
  mayRewrite?: boolean | undefined;
  /** Called with the paths locked. Nobody else can know an id that `isNew`, so it needs no lock. */
  identify(): Promise<{ id: string; isNew?: boolean }>;
}

/** Runs `action` with the workspace to itself and nothing half done. The caller holds the store's shared lock. */
export async function withWorkspace<T>(
  context: Context,
  { paths, onlyAsks, mayRewrite, identify }: Claim,
  action: (id: string) => Promise<T>,
): Promise<T> {
  for (;;) {
    const outcome = await withPathLocks(context, paths, async () => {
      const { id, isNew } = await identify();
      async function run(): Promise<{ value: T } | { pending: Journal[] }> {
        const pending = journalsAbout(context, paths, id, true);
        if (pending.length > 0) return { pending };
        await finishStoppedRemovals(context, paths, id);
        for (const path of paths) noteStrays(context, path);
        return { value: await action(id) };
      }
      return isNew ? run() : withWorkspaceLock(context, id, run);
    });
    if ("value" in outcome) return outcome.value;
    for (const journal of outcome.pending) await recover(context, journal, { cautious: onlyAsks, mayRewrite });
  }
}

/**
 * Those that must be settled first. A removal in the background is in nobody's way. Nor is an operation whose disk is
 * away, except of a caller that `needsPaths` for itself.
 */
export function journalsAbout(
  { store }: Context,
  paths: string[],
  id: string | undefined,
  needsPaths = false,
): Journal[] {
  // A journal that cannot be read is an error for its own path.
  for (const path of paths) readJournal(store, path);
  return listJournals(store).filter((journal) => {
    if (isRemoval(journal)) return false;
    if (sharesPath(journal, paths)) return needsPaths || !absentGround(journal);
    return journal.workspaceId === id && !absentGround(journal);
  });
}

/** For a dry run, which settles nothing. */
export function noteUnsettled(context: Context, paths: string[], id: string): void {
  const message = "Another operation on this workspace is running or was interrupted. A real run settles that first.";
  if (journalsAbout(context, paths, id).length > 0) context.notices.push({ code: "interrupted", message });
}

function sharesPath(journal: Journal, paths: string[]): boolean {
  return journal.paths.some((own) => paths.some((path) => isSamePlace(own, path)));
}

/**
 * Waits for the operation if it is still running, and otherwise settles it and says how.
 * The caller holds only the store's lock. It throws, and the journal stays, if the operation's disk is not
 * mounted; when `cautious`, also if the folder around the workspace has been moved or deleted.
 */
export function recover(
  context: Context,
  found: Journal,
  { cautious = false, mayRewrite = false }: { cautious?: boolean | undefined } & Pick<Claim, "mayRewrite"> = {},
): Promise<Interruption | undefined> {
  const { paths, workspaceId, token } = found;
  if (isRemoval(found)) return finishRemoval(context, found, cautious);
  return withPathLocks(context, paths, () =>
    withWorkspaceLock(context, workspaceId, async () => {
      const journal = readJournal(context.store, paths[0]);
      if (journal?.token !== token) return undefined;
      requireGround(context, journal, cautious);
      if (isRestore(journal) && isInPlace(journal)) return settleInPlace(context, journal, mayRewrite);
      const finished = await (isArchive(journal)
        ? settleArchive(context, journal)
        : settleRestore(context, journal as RestoreJournal));
      const what = `an interrupted ${isRestore(journal) ? "restore" : "archive"} of ${quote(paths[0])}`;
      context.notices.push({ code: "recovered", message: `${finished ? "Finished" : "Undid"} ${what}.`, paths });
      return finished ? "finished" : "undid";
    }),
  );
}

/** Failing to free some disk is no reason to fail the caller: the journal stays, and a notice names it. */
async function finishStoppedRemovals(context: Context, paths: string[], id: string): Promise<void> {
  for (const journal of listJournals(context.store).filter(isRemoval)) {
    // One that runs inside the workspace is waited for: its files are no part of the work.
    const isInside = journal.paths.some((own) => paths.some((path) => liesWithin(dirname(own), path)));
    if (!isInside && journal.workspaceId !== id && !sharesPath(journal, paths)) continue;
    if (!isInside && (await isLocked(fileOfJournal(context.store, journal), context.signal))) continue;
    await finishRemoval(context, journal, true).catch(() => throwIfAborted(context.signal));
  }
}

async function finishRemoval(
  context: Context,
  journal: RemovalJournal,
  cautious: boolean,
): Promise<Interruption | undefined> {
  const file = fileOfJournal(context.store, journal);
  const roots = fencedRoots(journal);
  async function finish(): Promise<Interruption | undefined> {
    if (!fs.exists(file)) return undefined;
    requireGround(context, journal, cautious);
    if (roots.some(({ location }) => fs.exists(location))) {
      const captured = await readBackAgain(context, journal);
      const work = beginPhase(unstoppable(context), "remove");
      if (captured) noteLeftovers(context, await removeAreas(work, roots, captured.entries, captured.settledBefore));
      else noteUnproven(context, journal);
    }
    clearRemoval(context.store, journal);
    const message = `Finished an interrupted removal of the files of ${quote(journal.paths[0])}.`;
    context.notices.push({ code: "recovered", message, paths: journal.paths });
    return "finished";
  }
  return withFolderLock(file, { signal: context.signal }, finish).catch((error) => {
    // The detached process has just finished.
    if (fs.exists(file)) throw error;
    return undefined;
  });
}

/** The folder around a root, if that is not the one in which the operation worked and nothing of the root is in it. */
function absentGround(journal: Journal): { folder: string; isOtherDisk: boolean } | undefined {
  // Until the fence, an archive has changed nothing beside the checkout.
  if (journal.phase === "capturing") return undefined;
  const roots = hiddenRoots(journal.paths, isRestore(journal) ? "restore" : "archive", journal.token);
  for (const [index, { path, location }] of roots.entries()) {
    // Some disks number their folders anew at each mount.
    if (fs.exists(location)) continue;
    const ground = journal.grounds?.[index];
    if (ground && folderIdOf(ground.folder) !== ground.id)
      return { folder: ground.folder, isOtherDisk: deviceAt(ground.folder) !== ground.device };
    // The first release recorded no ground.
    if (!ground && isArchive(journal) && !fs.exists(dirname(path)))
      return { folder: dirname(path), isOtherDisk: false };
  }
  return undefined;
}

function requireGround({ store }: Context, journal: Journal, cautious: boolean): void {
  const absent = absentGround(journal);
  if (!absent || !(cautious || absent.isOtherDisk)) return;
  throw new WsArchiveError(
    "INTERRUPTED",
    `an operation on ${quote(journal.paths[0])} was interrupted, and the folder ${quote(absent.folder)} in which it worked is not there`,
    `mount its disk or move it back, and run it again; if it is gone for good, delete ${quote(fileOfJournal(store, journal))}`,
    { paths: [absent.folder] },
  );
}

/** Returns whether the archive went through. */
async function settleArchive(context: Context, journal: ArchiveJournal): Promise<boolean> {
  if (journal.phase === "releasing") {
    const captured = await readBackAgain(context, journal);
    if (captured) await remove(context, journal, captured);
    else {
      await recordRemoval(context.store, journal);
      noteUnproven(context, journal);
    }
    // What a kill left of the handing over to a detached process.
    clearRemoval(context.store, journal);
    return true;
  }
  if ((await undoArchive(context, journal)).length === 0) return false;
  // The path has been taken: touch nothing there, and archive what is behind the fence.
  const { message, exclude = [], fullHistory = false, plain, unlock } = journal;
  await runArchiveSteps(context, journal, { remove: true, keep: false, message, exclude, fullHistory, plain, unlock });
  return true;
}

async function readBackAgain(
  context: Context,
  { workspaceId, snapshotId }: JournalHead,
): Promise<Captured | undefined> {
  const file = snapshotFile(context.store, workspaceId, snapshotId);
  if (!fs.exists(file)) return undefined;
  return withSnapshot(context, file, (reader) => reloadCapture(context, reader)).catch(ignoring(["DAMAGED"]));
}

/** What is left may now be the only copy. It stays, and so does the lock that keeps its git directory. */
function noteUnproven(context: Context, journal: JournalHead): void {
  const paths = fencedRoots(journal)
    .map(({ location }) => location)
    .filter(fs.exists);
  if (paths.length === 0) return;
  const message = `Snapshot ${journal.snapshotId} is now missing or damaged, so what was not yet deleted stays at ${quoteSome(paths)}.`;
  context.notices.push({ code: "leftovers", message, paths });
}

/** Says what a hidden sibling is that no journal speaks of. It is never touched. */
export function noteStrays({ store, notices }: Context, path: string): void {
  for (const stray of findHiddenSiblings(path)) {
    // In this order: a detached process deletes its journal after the folder.
    if (listJournals(store).some(({ token }) => token === stray.token) || !fs.exists(stray.path)) continue;
    if (notices.some(({ paths }) => paths?.some((known) => known.startsWith(stray.path)))) continue;
    const what =
      stray.purpose === "archive"
        ? "is what an earlier archive left of this workspace, and may hold work that no snapshot has; look through it, then rename or delete it"
        : "is an unfinished restore of this workspace, which this store has no journal for; it can be deleted";
    notices.push({ code: "stray-folder", message: `${quote(stray.path)} ${what}.`, paths: [stray.path] });
  }
}
