// What `status` shows of a worktree, and what `sweep` decides by. It changes nothing, and needs no key.
import type { Context } from "../call/context.js";
import { reaches } from "../call/origin.js";
import { readRepository } from "../git/files/disk.js";
import { readReflog } from "../git/files/reflog.js";
import { findTrunk, isMerged, type Trunk } from "../git/merged.js";
import { readLock } from "../git/worktree-lock.js";
import { type LinkedWorktree, repositoryName } from "../git/worktrees.js";
import { toWsArchiveError } from "../report/errors.js";
import { quote } from "../report/text.js";
import type { Entry } from "../snapshot/entry.js";
import type { Counts } from "../snapshot/manifest.js";
import { checkoutAt, ownersOf } from "../store/checkouts.js";
import { readWorkspaces, type Workspace } from "../store/records.js";
import * as fs from "../system/fs.js";
import { isWithin } from "../system/names.js";
import { type Hold, listHolds } from "../system/platform/processes.js";
import { eachPaced } from "../system/threads/pace.js";
import type { Work } from "../system/threads/work.js";
import { forEachAtOnce } from "../system/threads/work.js";
import { measure } from "../tree/measure.js";
import { findReinstallable } from "../tree/reinstallable.js";
import { readContents } from "./contents.js";

/** One linked worktree. */
export interface WorktreeStatus {
  /** Its top folder. */
  path: string;
  /** The main checkout of its repository, or the git directory if that is bare. */
  repository: string;
  /** Its workspace's id, if it was ever captured, restored or pinned. */
  workspaceId?: string | undefined;
  /** Its branch, also while a rebase or a bisection has detached HEAD. */
  branch?: string | undefined;
  /** The disk that removing it would free. A file with a hard link elsewhere frees none. */
  bytes: number;
  /** The newest of its files' mtimes outside dependency folders, HEAD's last move and its restore, in ISO 8601. */
  lastActive: string;
  /** What it holds. */
  counts: Counts;
  /** How many of its ignored files lie outside the dependency folders, as `.env` does. */
  ownIgnored: number;
  /** Whether git could not be asked about it, so that `counts` may miss work. A notice says why. */
  unreadable: boolean;
  /** It came from a salvage, so its snapshot may hold work that it lacks. */
  partial?: true | undefined;
  /** A merge, rebase or the like that is in progress. */
  operation?: string | undefined;
  /** Whether its branch has had commits, and the remote's default branch has them all, if only as a squash. */
  merged: boolean;
  /** Whether a process has its working folder there, or a file there open for writing. */
  inUse: boolean;
  /** Whether `git worktree lock` holds it. */
  locked: boolean;
  /** Whether it is pinned, or holds a workspace that is. */
  pinned: boolean;
}

export interface Examined {
  worktree: LinkedWorktree;
  /** Its `bytes` and its counts of files lack the dependency folders until `weigh` has added them. */
  status: WorktreeStatus;
  /** The worktrees that lie inside it. They are no part of its status. */
  inner: string[];
  /** Call it once. */
  weigh(work: Work): Promise<void>;
}

/** What is read once for all worktrees. */
export interface Surroundings {
  all: LinkedWorktree[];
  workspaces: Workspace[];
  holds: Hold[] | undefined;
  trunks: Map<string, Promise<Trunk | undefined>>;
}

/** Enough to keep the threads busy while git answers. Each holds its entries in memory. */
const AT_ONCE = 3;

/** Call it before any git is started, since that works inside a worktree too. */
export async function readSurroundings({ store, signal }: Context, all: LinkedWorktree[]): Promise<Surroundings> {
  return { all, holds: await listHolds(signal), workspaces: await readWorkspaces(store), trunks: new Map() };
}

/** Examines each, and then calls `next` with it. One that cannot be read is left out, and a notice names it. */
export async function examineAll(
  context: Context,
  work: Work,
  all: LinkedWorktree[],
  next: (examined: Examined) => Promise<void>,
): Promise<void> {
  if (all.length === 0) return;
  context.pool.expect({ entries: Number.POSITIVE_INFINITY });
  const surroundings = await readSurroundings(context, all);
  if (!surroundings.holds) {
    const message = "Which worktrees are in use cannot be told: this system has neither /proc nor lsof.";
    context.notices.push({ code: "writers-unchecked", message });
  }
  async function visit(worktree: LinkedWorktree): Promise<void> {
    try {
      await next(await examine(context, work, worktree, surroundings));
    } catch (cause) {
      const { kind, code, message } = toWsArchiveError(cause);
      if (kind === "aborted" || ["INTERNAL", "GIT_MISSING"].includes(code)) throw cause;
      const said = `${quote(worktree.path)} is left out: ${message}.`;
      context.notices.push({ code: "worktree-unreadable", message: said, paths: [worktree.path] });
    }
  }
  await forEachAtOnce(work, all, visit, AT_ONCE);
}

export async function examine(
  context: Context,
  work: Work,
  worktree: LinkedWorktree,
  { all, workspaces, holds = [], trunks }: Surroundings,
): Promise<Examined> {
  const { path, privateDir, commonDir } = worktree;
  const { signal, settings } = context;
  const inner = all.map((other) => other.path).filter((other) => other !== path && isWithin(other, path));
  const { git, problem, entries, closed, space } = await readContents(context, work, path, inner);
  if (problem !== undefined) {
    const message = `The work in ${quote(path)} cannot be told: ${problem}.`;
    context.notices.push({ code: "git-unreadable", message, paths: [path] });
  }
  const { counts, ownIgnored, newest } = await tally(entries, settings.sharedFolders, git?.commits ?? 0);
  const record = git?.record.find(({ prefix }) => prefix === "files");
  if (!trunks.has(commonDir)) trunks.set(commonDir, findTrunk(commonDir, signal));
  const trunk = await trunks.get(commonDir);
  const moves = await readReflog(privateDir, readRepository(commonDir).refFormat, "HEAD", signal);
  const [owner] = ownersOf(workspaces, path);
  const status: WorktreeStatus = {
    path,
    repository: repositoryName(commonDir),
    workspaceId: owner?.id,
    branch: git?.branch,
    bytes: space.bytes,
    lastActive: isoTime(Math.max(newest, moves.at(-1)?.time ?? 0, owner ? restoreTime(owner, path) : 0)),
    counts,
    ownIgnored,
    unreadable: problem !== undefined,
    partial: owner && isSalvaged(owner, path),
    operation: record?.operation,
    merged: record !== undefined && (await isMerged(commonDir, record, trunk, moves, signal)),
    inUse: holds.some((hold) => isWithin(hold.path, path)),
    locked: readLock(privateDir) !== undefined,
    pinned: workspaces.some((workspace) => workspace.pinned && reaches(path, workspace)),
  };
  async function weigh(weighing: Work): Promise<void> {
    const packages = await measure(weighing, closed.dependencies, { skipped: inner }, space);
    const ofGit = await measure(weighing, [privateDir, ...closed.gitDirs], { skipped: [] }, space);
    counts.ignored += packages.files;
    counts.files += packages.files + ofGit.files;
    status.bytes = space.bytes;
  }
  return { worktree, status, inner, weigh };
}

async function tally(
  entries: Entry[],
  dependencyNames: string[],
  commits: number,
): Promise<{ counts: Counts; ownIgnored: number; newest: number }> {
  const counts: Counts = { commits, changed: 0, untracked: 0, ignored: 0, files: 0 };
  let [ownIgnored, newest] = [0, 0];
  const dependencies = (await findReinstallable(entries, dependencyNames)).entries;
  await eachPaced(entries, (entry) => {
    const { path, type, git, staged, mtime } = entry;
    if (git === "changed" || staged || type === "deleted") counts.changed++;
    if (type === "folder" || type === "deleted" || type === "socket") return;
    counts.files++;
    if (git === "untracked" || git === "ignored") counts[git]++;
    // The Finder writes its file into a folder that is only looked at, and `git worktree repair` rewrites every link.
    if (path.endsWith("/.DS_Store") || (path === "files/.git" && entries.length > 1)) return;
    if (dependencies.has(entry)) return;
    if (git === "ignored") ownIgnored++;
    newest = Math.max(newest, mtime / 1000);
  });
  return { counts, ownIgnored, newest };
}

/** A restore from xum's patches is not whole either, but it has no snapshot in the store. */
function isSalvaged(workspace: Workspace, path: string): true | undefined {
  const checkout = checkoutAt(workspace, path);
  return workspace.snapshots.some(({ id }) => id === checkout?.snapshotId) ? checkout?.partial : undefined;
}

/** Release 0.1.0 recorded no time, but the folder of a restore is born in it. */
function restoreTime(workspace: Workspace, path: string): number {
  const restoredAt = Date.parse(checkoutAt(workspace, path)?.restoredAt ?? "");
  if (!Number.isNaN(restoredAt)) return restoredAt;
  return workspace.snapshots.some(({ fate }) => fate === "restored") ? Number(fs.lstat(path).birthtimeMs) : 0;
}

/** A file's time can lie beyond the year 9999, which most readers of such a time reject. */
function isoTime(time: number): string {
  return new Date(Math.min(time, Date.UTC(9999, 0))).toISOString();
}
