// Takes a workspace's locks, after finishing or undoing whatever a journal shows was interrupted.

import type { Context } from "../call/context.js";
import { withSnapshot } from "../call/open.js";
import { WsArchiveError } from "../report/errors.js";
import { quote, quoteSome } from "../report/text.js";
import {
  type ArchiveJournal,
  isArchive,
  isRestore,
  type Journal,
  listJournals,
  type RestoreJournal,
  readJournal,
} from "../store/journal.js";
import { snapshotFile } from "../store/layout.js";
import { withPathLocks, withWorkspaceLock } from "../store/locks.js";
import * as fs from "../system/fs.js";
import { findHiddenSiblings } from "../tree/hidden.js";
import { type Captured, reloadCapture } from "./archive/capture.js";
import { fencedRoots } from "./archive/fence.js";
import { recordRemoval, remove } from "./archive/remove.js";
import { runArchiveSteps, undoArchive } from "./archive/steps.js";
import { settleRestore } from "./restore/steps.js";

export interface Claim {
  paths: string[];
  /** Called with the paths locked. Nobody else can know an id that `isNew`, so it needs no lock. */
  identify(): Promise<{ id: string; isNew?: boolean }>;
}

/** Runs `action` with the workspace to itself and nothing half done. The caller holds the store's shared lock. */
export async function withWorkspace<T>(
  context: Context,
  { paths, identify }: Claim,
  action: (id: string) => Promise<T>,
): Promise<T> {
  for (;;) {
    const outcome = await withPathLocks(context, paths, async () => {
      const { id, isNew } = await identify();
      async function run(): Promise<{ value: T } | { pending: Journal[] }> {
        const pending = journalsAbout(context, paths, id);
        if (pending.length > 0) return { pending };
        for (const path of paths) noteStrays(context, path);
        return { value: await action(id) };
      }
      return isNew ? run() : withWorkspaceLock(context, id, run);
    });
    if ("value" in outcome) return outcome.value;
    for (const journal of outcome.pending) await recover(context, journal);
  }
}

export function journalsAbout({ store }: Context, paths: string[], id: string | undefined): Journal[] {
  // A journal that cannot be read is an error for its own path.
  for (const path of paths) readJournal(store, path);
  return listJournals(store).filter(
    (journal) => journal.workspaceId === id || journal.paths.some((path) => paths.includes(path)),
  );
}

/**
 * Waits for the operation if it is still running, and otherwise settles it: true if that finished it, false if it
 * undid it. The caller holds only the store's lock.
 */
export function recover(context: Context, { paths, workspaceId, token }: Journal): Promise<boolean | undefined> {
  return withPathLocks(context, paths, () =>
    withWorkspaceLock(context, workspaceId, async () => {
      const journal = readJournal(context.store, paths[0] as string);
      if (journal?.token !== token) return undefined;
      const finished = await (isArchive(journal)
        ? settleArchive(context, journal)
        : settleRestore(context, journal as Journal & RestoreJournal));
      const what = `an interrupted ${isRestore(journal) ? "restore" : "archive"} of ${quote(paths[0] as string)}`;
      context.notices.push({ code: "recovered", message: `${finished ? "Finished" : "Undid"} ${what}.`, paths });
      return finished;
    }),
  );
}

/** Returns whether the archive went through. */
async function settleArchive(context: Context, journal: ArchiveJournal): Promise<boolean> {
  if (journal.phase === "releasing") {
    const captured = await readBackAgain(context, journal);
    if (captured) await remove(context, journal, captured);
    else await giveUpRemoval(context, journal);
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
  { workspaceId, snapshotId }: ArchiveJournal,
): Promise<Captured | undefined> {
  const file = snapshotFile(context.store, workspaceId, snapshotId);
  try {
    return fs.exists(file) ? await withSnapshot(context, file, (reader) => reloadCapture(context, reader)) : undefined;
  } catch (error) {
    if (error instanceof WsArchiveError && error.code === "DAMAGED") return undefined;
    throw error;
  }
}

/** What is left may now be the only copy. It stays, and so does the lock that keeps its git directory. */
async function giveUpRemoval(context: Context, journal: ArchiveJournal): Promise<void> {
  const paths = fencedRoots(journal)
    .map(({ location }) => location)
    .filter(fs.exists);
  await recordRemoval(context.store, journal);
  if (paths.length === 0) return;
  const message = `Snapshot ${journal.snapshotId} is now missing or damaged, so what was not yet deleted stays at ${quoteSome(paths)}.`;
  context.notices.push({ code: "leftovers", message, paths });
}

/** Says what a hidden sibling is that no journal speaks of. It is never touched. */
export function noteStrays({ notices }: Context, path: string): void {
  for (const stray of findHiddenSiblings(path)) {
    if (notices.some(({ paths }) => paths?.some((known) => known.startsWith(stray.path)))) continue;
    const what =
      stray.purpose === "archive"
        ? "is what an earlier archive left of this workspace, and may hold work that no snapshot has; look through it, then rename or delete it"
        : "is an unfinished restore of this workspace, which this store has no journal for; it can be deleted";
    notices.push({ code: "stray-folder", message: `${quote(stray.path)} ${what}.`, paths: [stray.path] });
  }
}
