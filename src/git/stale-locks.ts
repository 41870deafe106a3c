// Lock files that a killed git left. They are saved like any file, but a restore leaves them out: they would block git.
import type { Notice } from "../report/errors.js";
import { quoteSome } from "../report/text.js";
import { type Area, areaOf, type Entry, homeOf } from "../snapshot/entry.js";
import type { GitRecord } from "../snapshot/git-record.js";
import { isWithin } from "../system/names.js";
import { filterPaced } from "../system/threads/pace.js";

/** A younger lock may belong to a git that is still running. */
const STALE_AFTER_MS = 5 * 60_000;

/** Where git takes locks, in a git directory or in those of its submodules and worktrees. */
const GIT_LOCK =
  /^((modules|worktrees)\/.+\/)?([A-Z_]+|head|index|next-index-\d+|config(\.worktree)?|packed-refs|shallow|gc\.(pid|log)|(refs|logs|reftable|objects|info|rebase-merge|sequencer)\/.+)\.lock$/;

/** The locks that were already old at `capturedAt`, the time of the snapshot. */
export function staleLocks(record: GitRecord, entries: readonly Entry[], capturedAt: string): Promise<Entry[]> {
  const before = (Date.parse(capturedAt) - STALE_AFTER_MS) * 1000;
  const isGitLock = (path: string): boolean => {
    const gitDir = record.findLast((checkout) => isWithin(path, checkout.gitDir))?.gitDir;
    if (gitDir === undefined || !GIT_LOCK.test(path.slice(gitDir.length + 1))) return false;
    // A checkout can lie inside a git directory, and its Cargo.lock is not git's.
    return !record.some(({ prefix }) => prefix.length > gitDir.length && isWithin(path, prefix));
  };
  return filterPaced(entries, ({ path, type, mtime }) => {
    return path.endsWith(".lock") && type === "file" && mtime < before && isGitLock(path);
  });
}

export function staleLockNotice(areas: Area[], locks: Entry[], during: "archive" | "restore"): Notice[] {
  const paths = locks.filter(({ path }) => areaOf(areas, path)).map(({ path }) => homeOf(areas, path));
  const lead = during === "archive" ? "A restore will leave out" : "Left out";
  const message = `${lead} the stale lock of a git command that never finished: ${quoteSome(paths)}.`;
  return paths.length === 0 ? [] : [{ code: "stale-git-locks", message, paths: paths.slice(0, 100) }];
}
