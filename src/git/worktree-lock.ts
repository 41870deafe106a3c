// Git's `locked` file keeps `git worktree prune` away from a private directory whose checkout is not in its place.
import { hostname } from "node:os";
import { codeOf, WsArchiveError } from "../report/errors.js";
import { isAmong, UNSUPPORTED } from "../report/expected.js";
import { quote, shellWord } from "../report/text.js";
import { syncPath } from "../system/durable.js";
import * as fs from "../system/fs.js";
import { readText } from "./files/disk.js";

const OUR_LOCK = /^ws-archive is moving this worktree \([0-9a-f]+\); if it was interrupted, run ws-archive doctor\n$/;

/** Which of other people's locks may be lifted: all, or those whose reason begins with this text. */
export type Unlock = boolean | string;

export function lockText(token: string): string {
  return `ws-archive is moving this worktree (${token}); if it was interrupted, run ws-archive doctor\n`;
}

/** The content of `locked`, if there is one. */
export function readLock(privateDir: string): string | undefined {
  return fs.exists(`${privateDir}/locked`) ? (readText(`${privateDir}/locked`) ?? "") : undefined;
}

export function isOurLock(privateDir: string): boolean {
  return OUR_LOCK.test(readLock(privateDir) ?? "");
}

export function mayLiftLock(privateDir: string, unlock: Unlock = false): boolean {
  if (isOurLock(privateDir)) return true;
  return typeof unlock === "string" ? (readLock(privateDir) ?? unlock).startsWith(unlock) : unlock;
}

/**
 * For a worktree that somebody else has locked. Their lock stays as it is, and keeps `git worktree prune` away as ours
 * would; a file beside it says that the directory is this operation's.
 */
export async function markPrivate(privateDir: string, token: string): Promise<void> {
  fs.writeFile(temporaryOf(privateDir, token), "");
  await syncPath(privateDir);
}

/** Whether this operation has locked or marked the directory. */
export function isHeldBy(privateDir: string, token: string): boolean {
  return readLock(privateDir) === lockText(token) || fs.exists(temporaryOf(privateDir, token));
}

/** Locks a worktree durably. The file appears whole or not at all. */
export async function lockPrivate(privateDir: string, token: string): Promise<void> {
  const temporary = temporaryOf(privateDir, token);
  try {
    fs.writeFile(temporary, lockText(token));
    await syncPath(temporary);
    if (isOurLock(privateDir)) fs.rename(temporary, `${privateDir}/locked`);
    else if (!linkUnlessTaken(temporary, `${privateDir}/locked`)) throw lockedError(privateDir, privateDir);
  } finally {
    fs.ifPresent(() => fs.unlink(temporary));
  }
  await syncPath(privateDir);
}

/** Removes our lock or mark, and nobody else's. */
export async function unlockPrivate(privateDir: string, token: string): Promise<void> {
  fs.ifPresent(() => fs.unlink(temporaryOf(privateDir, token)));
  if (isOurLock(privateDir)) fs.ifPresent(() => fs.unlink(`${privateDir}/locked`));
}

export function temporaryOf(privateDir: string, token: string): string {
  return `${privateDir}/ws-archive-${token}`;
}

/** Gives a finished file the name `path` too, unless that is taken. */
export function linkUnlessTaken(finished: string, path: string): boolean {
  try {
    fs.link(finished, path);
    return true;
  } catch (error) {
    if (codeOf(error) === "EEXIST") return false;
    if (!isAmong(error, UNSUPPORTED)) throw error;
    // A disk without hard links.
    if (fs.exists(path)) return false;
    fs.writeFile(path, fs.readFile(finished), "wx");
    return true;
  }
}

export function lockedError(privateDir: string, checkout: string): WsArchiveError {
  const reason = readLock(privateDir)?.trim() ?? "";
  const name = checkout === privateDir ? "PATH" : shellWord(checkout);
  const [pid] = goneHolders(privateDir);
  const stale = pid === undefined ? "" : `; process ${pid} is not running on this machine`;
  return new WsArchiveError(
    "WORKTREE_LOCKED",
    `the worktree ${quote(checkout)} is locked${reason ? `: ${quote(reason)}` : ""}${stale}`,
    `add --unlock, which saves the lock too; or run git worktree unlock ${name}; or keep the checkout with --keep`,
    { paths: [checkout] },
  );
}

/** The processes that a lock's reason names, if none of them runs. One on another host cannot be looked for. */
export function goneHolders(privateDir: string): number[] {
  const reason = readLock(privateDir) ?? "";
  const pids = [...reason.matchAll(/\b(?:pid|process)\b[\s:=#"']*([1-9]\d{0,8})\b/gi)].map(([, pid]) => Number(pid));
  const host = /(?:\bhost(?:name)?[\s:=]+|\d,? on |\d@)([\w-]+)/i.exec(reason)?.[1];
  return (host !== undefined && host !== hostname().split(".")[0]) || pids.some(isRunning) ? [] : pids;
}

function isRunning(pid: number): boolean {
  try {
    // Signal 0 is never delivered.
    return process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) !== "ESRCH";
  }
}
