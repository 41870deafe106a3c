// What a store knows of removals that nobody watches: whether one still runs, and what one had to leave.
import { join } from "node:path";
import type { Notice } from "../report/errors.js";
import { quote, quoteSome } from "../report/text.js";
import * as fs from "../system/fs.js";
import { isLocked } from "../system/platform/lock.js";
import { isText, listOf, shape } from "../system/shape.js";
import { fileOfJournal, isRemoval, isRestore, type Journal, listJournals, type RemovalJournal } from "./journal.js";
import { journalsFolder, readJson, storeNamesIn } from "./layout.js";
import { isPathLocked, type LockHolder } from "./locks.js";

/** Like a record, it holds no name from inside the workspace. */
interface Report {
  path: string;
  /** The hidden siblings that are still there. */
  folders: string[];
}

const REPORT = ".left";
const isReport = shape<Report>({ path: isText, folders: listOf(isText) });

/** An archive or a restore holds the lock of its first path. A detached removal holds that of its journal's file. */
export async function isRunning(holder: LockHolder, journal: Journal): Promise<boolean> {
  if (await isPathLocked(holder, journal.paths[0])) return true;
  return isRemoval(journal) && isLocked(fileOfJournal(holder.store, journal), holder.signal);
}

/** For a detached process, which has nobody to tell. */
export function leaveReport(store: string, { token, paths }: RemovalJournal, folders: string[]): void {
  const report: Report = { path: paths[0], folders };
  fs.writeFile(join(journalsFolder(store), token + REPORT), JSON.stringify(report), "w", 0o600);
}

/**
 * What a person should hear of earlier removals, beyond what they have been `told`. What one left is said until a call
 * that `mayChange` the store has said it; that one stopped, until it is finished.
 */
export async function removalNotices(holder: LockHolder, told: Notice[], mayChange: boolean): Promise<Notice[]> {
  const folder = journalsFolder(holder.store);
  const notices: Notice[] = [];
  for (const file of storeNamesIn(folder).flatMap((name) => (name.endsWith(REPORT) ? join(folder, name) : []))) {
    const report = readJson(file, isReport);
    const paths = report?.folders.filter(fs.exists) ?? [];
    const isTold = told.some((notice) => notice.paths?.some((path) => paths.includes(path)));
    if (report && paths.length > 0 && !isTold) {
      const message = `The removal of ${quote(report.path)} in the background left what changed or appeared meanwhile, or could not be deleted, in ${quoteSome(paths)}. No snapshot may have it: look through it, then rename or delete it.`;
      notices.push({ code: "leftovers", message, paths });
    }
    if (report && mayChange) fs.ifPresent(() => fs.unlink(file));
  }
  for (const journal of listJournals(holder.store).filter(isRemoval)) {
    if ((await isRunning(holder, journal)) || !fs.exists(fileOfJournal(holder.store, journal))) continue;
    const message = `${quote(journal.paths[0])} is archived, but deleting its files was interrupted. ws-archive doctor --fix frees the rest.`;
    notices.push({ code: "removal-unfinished", message, paths: journal.paths });
  }
  return notices;
}

/** Of each archive or restore that was stopped while its checkout was hidden, where no search for worktrees sees it. */
export async function interruptionNotices(holder: LockHolder): Promise<Notice[]> {
  const notices: Notice[] = [];
  for (const journal of listJournals(holder.store)) {
    if (isRemoval(journal) || journal.phase === "capturing") continue;
    if ((await isRunning(holder, journal)) || !fs.exists(fileOfJournal(holder.store, journal))) continue;
    const message = `The ${isRestore(journal) ? "restore" : "archive"} of ${quote(journal.paths[0])} was interrupted. ws-archive doctor --fix finishes or undoes it.`;
    notices.push({ code: "interrupted", message, paths: journal.paths });
  }
  return notices;
}
