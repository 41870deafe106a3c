// What `status` shows of a worktree, and what `sweep` decides by. It changes nothing, and needs no key.
import type { Context } from "../call/context.js";
import { reaches } from "../call/origin.js";
import { gitMembers } from "../git/capture/members.js";
import { readRepository } from "../git/files/disk.js";
import { readReflog } from "../git/files/ref-history.js";
import type { GitState } from "../git/index.js";
import { findStanding } from "../git/merged.js";
import { findTrunks, type Trunks } from "../git/trunks.js";
import { readLock } from "../git/worktree-lock.js";
import { type LinkedWorktree, repositoryName } from "../git/worktrees.js";
import { toWsArchiveError } from "../report/errors.js";
import { FATAL } from "../report/expected.js";
import { quote } from "../report/text.js";
import { sharedCheckouts } from "../snapshot/git-record.js";
import { type Counts, rootAreas } from "../snapshot/manifest.js";
import { checkoutAt, ownersOf } from "../store/checkouts.js";
import { readWorkspaces, type Workspace } from "../store/records.js";
import { sum } from "../store/sizes.js";
import * as fs from "../system/fs.js";
import { isWithin, parentOf } from "../system/names.js";
import { type Hold, listHolds } from "../system/platform/processes.js";
import { eachPaced } from "../system/threads/pace.js";
import type { Work } from "../system/threads/work.js";
import { forEachAtOnce } from "../system/threads/work.js";
import { markExcluded } from "../tree/exclude.js";
import { holdersIn } from "../tree/holders.js";
import { measure, Space } from "../tree/measure.js";
import { summariseCheckout } from "../work/checkout.js";
import type { WorkSummary } from "../work/summary.js";
import { type Contents, readContents } from "./contents.js";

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
  /** The most that its snapshot would add to the store. `status` gives it only for one that is merged. */
  storedBytes?: number | undefined;
  /** The newest of the mtimes of all that is not disposable, HEAD's last move and its restore, in ISO 8601. */
  lastActive: string;
  /** What it holds. Its `commits` are those that no trunk has. */
  counts: Counts;
  /** What of that is work. */
  work: WorkSummary;
  /** The same as `work.ignored`. */
  ownIgnored: number;
  /** Whether git could not be asked about it, so that `counts` may miss work. A notice says why. */
  unreadable: boolean;
  /** It came from a salvage, so its snapshot may hold work that it lacks. */
  partial?: true | undefined;
  /** A merge, rebase or the like that is in progress. */
  operation?: string | undefined;
  /** Whether its branch has had commits, and a trunk has them all, if only as a squash. */
  merged: boolean;
  /** That trunk, such as `origin/develop`. */
  mergedInto?: string | undefined;
  /** Whether it is on a trunk, or its folder is named after one. */
  trunk: boolean;
  /** Whether a process has its working folder there, or a file there open for writing. */
  inUse: boolean;
  /** Whether `git worktree lock` holds it. */
  locked: boolean;
  /** Whether it is pinned, or holds a workspace that is. */
  pinned: boolean;
}

export interface Examined {
  worktree: LinkedWorktree;
  status: WorktreeStatus;
  /** The worktrees that lie inside it. They are no part of its status. */
  inner: string[];
  /** Sets the status's `storedBytes`. */
  estimate(): Promise<void>;
}

/** What is read once for all worktrees. */
export interface Surroundings {
  all: LinkedWorktree[];
  workspaces: Workspace[];
  holds: Hold[] | undefined;
  trunks: Map<string, Promise<Trunks>>;
  /** The patterns that an archive would leave out. */
  exclude: string[];
}

/** Enough to keep the threads busy while git answers. Each holds its entries in memory. */
const AT_ONCE = 3;
/** What a snapshot takes beyond its files' content, with room to spare. */
const OVERHEAD = { fixed: 32 << 10, perFile: 300, ratio: 1.01 };

/** Call it before any git is started, since that works inside a worktree too. */
export async function readSurroundings(
  { store, signal }: Context,
  all: LinkedWorktree[],
  exclude: string[] = [],
): Promise<Surroundings> {
  return { all, holds: await listHolds(signal), workspaces: await readWorkspaces(store), trunks: new Map(), exclude };
}

/** Examines each, and then calls `next` with it. One that cannot be read is left out, and a notice names it. */
export async function examineAll(
  context: Context,
  work: Work,
  all: LinkedWorktree[],
  next: (examined: Examined) => Promise<void>,
  exclude?: string[],
): Promise<void> {
  if (all.length === 0) return;
  context.pool.expect({ entries: Number.POSITIVE_INFINITY });
  const surroundings = await readSurroundings(context, all, exclude);
  if (!surroundings.holds) {
    const message = "Which worktrees are in use cannot be told: this system has neither /proc nor lsof.";
    context.notices.push({ code: "writers-unchecked", message });
  }
  async function visit(worktree: LinkedWorktree): Promise<void> {
    try {
      await next(await examine(context, work, worktree, surroundings));
    } catch (cause) {
      const { code, message } = toWsArchiveError(cause);
      if (FATAL.includes(code)) throw cause;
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
  { all, workspaces, holds = [], trunks, exclude }: Surroundings,
): Promise<Examined> {
  const { path, privateDir, commonDir } = worktree;
  const { signal } = context;
  const inner = all.map((other) => other.path).filter((other) => other !== path && isWithin(other, path));
  const held = exclude.length > 0 ? undefined : new Set(holds.flatMap(({ ino }) => ino ?? []));
  const contents = await readContents(context, work, worktree, inner, held);
  const { git, problem, entries, disposable, unlisted, space } = contents;
  if (problem !== undefined) {
    const message = `The work in ${quote(path)} cannot be told: ${problem}.`;
    context.notices.push({ code: "git-unreadable", message, paths: [path] });
  }
  const record = git?.record.find(({ prefix }) => prefix === "files");
  const repository = readRepository(commonDir);
  if (!trunks.has(commonDir)) trunks.set(commonDir, findTrunks(repository, context.settings.trunks, signal));
  const known = (await trunks.get(commonDir)) as Trunks;
  const moves = await readReflog(privateDir, repository.refFormat, "HEAD", signal);
  const { commits = 0, mergedInto } = record ? await findStanding(commonDir, record, known, moves, signal) : {};
  // Sweeping a worktree out of this one changes the folder that it was in.
  const vacated = inner.filter((one) => !fs.exists(one)).map((one) => parentOf(`files${one.slice(path.length)}`));
  const { counts, newest } = await tally(contents, commits, vacated);
  const source = { path, repositories: git?.record ?? [], entries, disposable: disposable.entries };
  const summary = await summariseCheckout(context, source);
  summary.ignored += unlisted.work;
  const names = [git?.branch ?? [], ...[-1, -2].map((from) => path.split("/").slice(from).join("/"))].flat();
  const [owner] = ownersOf(workspaces, path);
  const status: WorktreeStatus = {
    path,
    repository: repositoryName(commonDir),
    workspaceId: owner?.id,
    branch: git?.branch,
    bytes: space.bytes,
    lastActive: isoTime(Math.max(newest, moves.at(-1)?.time ?? 0, owner ? restoreTime(owner, path) : 0)),
    counts,
    work: summary,
    ownIgnored: summary.ignored,
    unreadable: problem !== undefined,
    partial: owner && isSalvaged(owner, path),
    operation: record?.operation,
    merged: mergedInto !== undefined,
    mergedInto,
    trunk: names.some(known.isTrunk),
    inUse: (await holdersIn(holds, rootAreas([path]), entries)).length > 0,
    locked: readLock(privateDir) !== undefined,
    pinned: workspaces.some((workspace) => workspace.pinned && reaches(path, workspace)),
  };
  async function estimate(): Promise<void> {
    const { dropped } = await markExcluded(rootAreas([path]), entries, exclude);
    // A file with several names is in the length once, so it is taken off only if all of them go.
    const kept = new Set(entries.flatMap((entry) => (dropped && !entry.dropped ? entry.ino : [])));
    const gone = new Map(entries.flatMap(({ ino, size, dropped }) => (dropped && !kept.has(ino) ? [[ino, size]] : [])));
    const length = space.length - sum([...gone.values()]) + (git ? await historyBytes(work, git) : 0);
    status.storedBytes = Math.ceil(OVERHEAD.fixed + OVERHEAD.perFile * counts.files + OVERHEAD.ratio * length);
  }
  return { worktree, status, inner, estimate };
}

/** A pack of a branch's own commits is quickly made. For all history, the repository's objects stand in. */
async function historyBytes(work: Work, git: GitState): Promise<number> {
  const shared = sharedCheckouts(git.record).map((checkout) => checkout.shared);
  if (shared.some(({ complete }) => complete)) {
    const space = new Space();
    const folders = shared.flatMap(({ repository }) => [`${repository}/objects`, `${repository}/lfs`]);
    for (const folder of new Set(folders)) await measure(work, [folder], { skipped: [] }, space);
    return space.length;
  }
  let bytes = 0;
  for await (const { size, chunks } of gitMembers(git, work.signal)) {
    if (size !== undefined) bytes += size;
    else for await (const chunk of chunks) bytes += chunk.length;
  }
  return bytes;
}

async function tally(
  { entries, disposable, unlisted }: Contents,
  commits: number,
  vacated: string[],
): Promise<{ counts: Counts; newest: number }> {
  const { ignored, inGitDirs } = unlisted;
  const counts: Counts = { commits, changed: 0, untracked: 0, ignored, files: ignored + inGitDirs };
  let newest = 0;
  await eachPaced(entries, (entry) => {
    const { path, type, git, staged, mtime } = entry;
    const isOwn = !disposable.entries.has(entry) && !disposable.folders.has(path);
    // The Finder writes its file into a folder that is only looked at, and `git worktree repair` rewrites every link.
    if (isOwn && !vacated.includes(path) && !/\/\.(DS_Store|git)$/.test(path)) newest = Math.max(newest, mtime / 1000);
    if (git === "changed" || staged || type === "deleted") counts.changed++;
    if (type === "folder" || type === "deleted" || type === "socket") return;
    counts.files++;
    if (git === "untracked" || git === "ignored") counts[git]++;
  });
  return { counts, newest };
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
