// Git's `locked` file keeps `git worktree prune` away from a private directory whose checkout is not in its place.
import { codeOf, WsArchiveError } from "../report/errors.js";
import { quote, shellWord } from "../report/text.js";
import { syncPath } from "../system/durable.js";
import * as fs from "../system/fs.js";
import { readText } from "./files/disk.js";

const OUR_LOCK = /^ws-archive is moving this worktree \([0-9a-f]+\); if it was interrupted, run ws-archive doctor\n$/;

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

/** Locks a worktree durably. The file appears whole or not at all. */
export async function lockPrivate(privateDir: string, token: string): Promise<void> {
  const temporary = temporaryOf(privateDir, token);
  try {
    fs.writeFile(temporary, lockText(token));
    await syncPath(temporary);
    if (isOurLock(privateDir)) fs.rename(temporary, `${privateDir}/locked`);
    else if (!claim(temporary, `${privateDir}/locked`)) throw lockedError(privateDir, privateDir);
  } finally {
    fs.ifPresent(() => fs.unlink(temporary));
  }
  await syncPath(privateDir);
}

/** Removes our lock, and nobody else's. */
export async function unlockPrivate(privateDir: string, token: string): Promise<void> {
  fs.ifPresent(() => fs.unlink(temporaryOf(privateDir, token)));
  if (isOurLock(privateDir)) fs.ifPresent(() => fs.unlink(`${privateDir}/locked`));
}

function temporaryOf(privateDir: string, token: string): string {
  return `${privateDir}/ws-archive-${token}`;
}

/** Gives a finished file the name `path` too, unless that is taken. */
export function claim(finished: string, path: string): boolean {
  try {
    fs.link(finished, path);
    return true;
  } catch (error) {
    if (codeOf(error) === "EEXIST") return false;
    if (!["EPERM", "ENOTSUP", "ENOSYS"].includes(codeOf(error) ?? "")) throw error;
    // A disk without hard links.
    if (fs.exists(path)) return false;
    fs.writeFile(path, fs.readFile(finished), "wx");
    return true;
  }
}

export function lockedError(privateDir: string, checkout: string): WsArchiveError {
  const reason = readLock(privateDir)?.trim();
  const name = checkout === privateDir ? "PATH" : shellWord(checkout);
  return new WsArchiveError(
    "WORKTREE_LOCKED",
    `the worktree ${quote(checkout)} is locked${reason ? `: ${quote(reason)}` : ""}`,
    `run git worktree unlock ${name}, or take a snapshot without removing the checkout with --keep`,
    { paths: [checkout] },
  );
}
