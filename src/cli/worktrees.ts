// The table of worktrees that status and sweep print.
import { homedir } from "node:os";
import { basename, dirname, relative } from "node:path";
import type { WorktreeStatus } from "../index.js";
import { formatBytes, formatCount, quote } from "../report/text.js";
import { say, sayTable } from "./output.js";
import { formatAgo } from "./units.js";
import { describeWork } from "./work.js";

export const DIRS_HELP = "repositories, worktrees, or folders that hold some (default: this repository)";

/** A linked worktree that is named stands for itself alone, but `.` means the same as no folder at all. */
export function chosenDirs(dirs: string[]): string[] | undefined {
  return dirs.every((dir) => dir === "." || dir === "./") ? undefined : dirs;
}

/** Worktrees that all lie in one folder are given by name, and others by path. */
export function printWorktrees(worktrees: WorktreeStatus[], print = say, showsStored = false): void {
  const folders = new Set(worktrees.map(({ path }) => dirname(path)));
  const rows = worktrees.map((worktree) => [
    folders.size === 1 ? quote(basename(worktree.path)) : shortPath(worktree.path),
    worktree.branch ?? "-",
    formatBytes(worktree.bytes),
    ...(showsStored ? [formatBytes(worktree.storedBytes ?? 0)] : []),
    formatAgo(worktree.lastActive),
    describeHeld(worktree),
    describeState(worktree),
  ]);
  const sizes = showsStored ? ["FREES", "STORES"] : ["FREES"];
  sayTable(["WORKTREE", "BRANCH", ...sizes, "LAST ACTIVE", "WORK", "STATE"], rows, sizes, print);
}

/** Says where the worktrees are, if the table gives only their names. */
export function describePlace(worktrees: WorktreeStatus[]): string {
  const [folder, ...more] = new Set(worktrees.map(({ path }) => dirname(path)));
  return folder === undefined || more.length > 0 ? "" : ` in ${shortPath(folder)}`;
}

/** The shortest way to write a path in this shell. */
export function shortPath(path: string): string {
  const home = homedir();
  const fromHome = path.startsWith(`${home}/`) ? `~${path.slice(home.length)}` : path;
  const fromHere = relative(process.cwd(), path);
  // Dots alone name no folder to a reader.
  const spellings = [path, fromHome, /^[./]*$/.test(fromHere) ? path : fromHere];
  const shortest = spellings.reduce((best, next) => (next.length < best.length ? next : best));
  return shortest.startsWith("~/") && quote(shortest.slice(1)) === shortest.slice(1) ? shortest : quote(shortest);
}

function describeHeld({ work, unreadable, partial }: WorktreeStatus): string {
  return unreadable ? "unknown" : [...(partial ? ["salvaged"] : []), ...describeWork(work)].join(", ") || "clean";
}

/** Commits that are pushed are no work, so those that no trunk has are counted here, unless the work says it already. */
function describeState({ mergedInto, counts, work, trunk, inUse, locked, pinned }: WorktreeStatus): string {
  const ahead = counts.commits > 0 && counts.commits !== work.commits && `${formatCount(counts.commits)} ahead`;
  const states = [trunk && "trunk", inUse && "in use", locked && "locked", pinned && "pinned"];
  return [mergedInto ? `merged (${quote(mergedInto)})` : ahead, ...states].filter(Boolean).join(", ");
}

/** What a sweep of these would do to the disk. */
export function describeCost(worktrees: WorktreeStatus[]): string {
  const total = (key: "bytes" | "storedBytes"): string =>
    formatBytes(worktrees.reduce((sum, worktree) => sum + (worktree[key] ?? 0), 0));
  return `free ${total("bytes")} and store up to ${total("storedBytes")}`;
}
