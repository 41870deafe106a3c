// `show`: what `git status` and `git log` would have said of a snapshot.

import { browse, isoTime, type SnapshotOptions, type SnapshotResult } from "../../browse/view.js";
import type { Context } from "../../call/context.js";
import type { View } from "../../call/view.js";
import { GITLINK } from "../../git/files/index-file.js";
import { checkoutsOf, isGitInternal } from "../../git/saved/checkouts.js";
import { type Commit, readCommit, walkCommits } from "../../git/saved/history.js";
import { GitObjects } from "../../git/saved/objects.js";
import { areaOf, type Entry, type EntryType, type GitClass } from "../../snapshot/entry.js";
import type { CheckoutRecord, Operation } from "../../snapshot/git-record.js";
import type { Counts, Dropped, Origin } from "../../snapshot/manifest.js";
import { isWithin, parentOf } from "../../system/names.js";
import { eachPaced } from "../../system/threads/pace.js";
import { findUnpushed } from "../../work/commits.js";
import { type Inventory, inventoryOf } from "../../work/inventory.js";
import { summarise, tallySnapshot, type WorkSummary } from "../../work/summary.js";

/** Options of {@link Archiver.show}. */
export interface ShowOptions extends SnapshotOptions {
  /** Also list every entry. */
  all?: boolean | undefined;
}

/** A commit in a snapshot. */
export interface ShownCommit {
  /** Its id. */
  oid: string;
  /** The first line of its message. */
  subject: string;
  /** Its author's name. */
  author: string;
  /** When it was committed, in ISO 8601. */
  time: string;
}

/** An entry of git's stash. */
export interface ShownStashEntry {
  /** Its commit. */
  oid: string;
  /** As `git stash list` gives it. */
  message: string;
  /** When it was made, in ISO 8601. */
  time?: string | undefined;
}

/** A git checkout in a snapshot: a root, a submodule or a nested repository. */
export interface ShownCheckout {
  /** Its top folder; `.` for the first root. */
  path: string;
  /** The branch in use, also while a rebase or a bisection has detached HEAD. */
  branch?: string | undefined;
  /** The commit at HEAD; absent if there is none yet. */
  head?: string | undefined;
  /** That commit's subject, if it can be read. */
  subject?: string | undefined;
  /** Whether HEAD names a commit and not a branch. */
  detached: boolean;
  /** What was in progress. */
  operation?: Operation | undefined;
  /** The commits on its branches and tags that are work, newest first; at most 100. */
  unpushed: ShownCommit[];
  /** Whether there are more of them, or may be because the history cannot be read. */
  moreUnpushed: boolean;
  /** The stash entries that the snapshot holds, newest first. */
  stash: ShownStashEntry[];
}

/** A path that differs between HEAD and the index, or between the index and the disk. */
export interface ShownChange {
  /** Relative in the first root, absolute in the others. */
  path: string;
  /** How it differs. */
  status: "added" | "modified" | "deleted" | "conflict";
}

/** A file, or a folder summed up. */
export interface ShownGroup {
  /** A folder's ends in a slash. */
  path: string;
  /** How many files are saved there. */
  files: number;
  /** Their length. */
  bytes: number;
  /** How many of them a tool is known to make again, so that they are no work. */
  disposable: number;
}

/** One entry of a snapshot. */
export interface ShownEntry {
  /** Relative in the first root, absolute in the others. */
  path: string;
  /** `deleted` is a tracked path that the disk lacked. */
  type: EntryType;
  /** Permission bits. */
  mode: number;
  /** A file's length. */
  size: number;
  /** When it was last written, in ISO 8601. */
  mtime?: string | undefined;
  /** A file's hash. */
  sha256?: string | undefined;
  /** A symbolic link's target. */
  target?: string | undefined;
  /** How git saw it. */
  git?: GitClass | undefined;
  /** Whether a person excluded it, so that its content is not saved. */
  excluded?: true | undefined;
}

/** The result of {@link Archiver.show}. */
export interface ShowResult extends SnapshotResult {
  /** When the snapshot was taken, in ISO 8601. */
  createdAt: string;
  /** Who asked for it. */
  origin: Origin;
  /** The note that it was given. */
  message?: string | undefined;
  /** Where its roots were. */
  paths: string[];
  /** What it holds. */
  counts: Counts;
  /** The part of that which neither a tool nor the repository can give back. */
  work: WorkSummary;
  /** The length of its files. */
  bytes: number;
  /** What a person's patterns left out. */
  dropped?: Dropped | undefined;
  /** Outer ones first. Empty for a plain folder. */
  checkouts: ShownCheckout[];
  /** Where the index differs from HEAD, in any checkout. */
  staged: ShownChange[];
  /** Where the disk differs from the index. */
  changed: ShownChange[];
  /** The files that git neither tracked nor ignored. */
  untracked: string[];
  /** The topmost ignored paths. */
  ignored: ShownGroup[];
  /** What git had no view of, such as the files of a plain folder, by topmost name. */
  other: ShownGroup[];
  /** Every entry in the roots, if `all` was given. */
  entries?: ShownEntry[] | undefined;
}

type Status = Pick<ShowResult, "staged" | "changed" | "untracked" | "ignored" | "other" | "entries">;

const MOST_COMMITS = 100;

export function show(context: Context, options: ShowOptions): Promise<ShowResult> {
  return browse(context, options, async (view) => {
    const { createdAt, origin, message, roots: paths, counts, bytes, dropped } = view.manifest;
    const inventory = await inventoryOf(view);
    const [work] = (await summarise(context, [await tallySnapshot(context, inventory)])) as [WorkSummary];
    const status = await readStatus(view, inventory, options.all);
    const checkouts: ShownCheckout[] = [];
    for (const checkout of checkoutsOf(view.manifest))
      checkouts.push(await describeCheckout(view, inventory, checkout));
    return { createdAt, origin, message, paths, counts, work, bytes, dropped, checkouts, ...status };
  });
}

async function readStatus(view: View, { entries }: Inventory, all: boolean | undefined): Promise<Status> {
  const status: Status = { staged: [], changed: [], untracked: [], ignored: [], other: [] };
  if (all) status.entries = [];
  const last = { ignored: "", other: "" };
  function sumUp(kind: "ignored" | "other", top: string, entry: Entry): void {
    if (last[kind] === "" || !isWithin(entry.path, last[kind])) {
      last[kind] = top;
      const isFolder = top !== entry.path || entry.type === "folder";
      status[kind].push({ path: view.display(top) + (isFolder ? "/" : ""), files: 0, bytes: 0, disposable: 0 });
    }
    const group = status[kind].at(-1) as ShownGroup;
    if (entry.type === "folder" || entry.type === "socket") return;
    group.files++;
    if (!entries.has(entry.path)) group.disposable++;
    group.bytes += entry.size;
  }
  function add(entry: Entry): void {
    const { git, staged, type } = entry;
    const root = areaOf(view.roots, entry.path);
    if (!root || root.name === entry.path) return;
    const path = view.display(entry.path);
    status.entries?.push(describeEntry(path, entry));
    if (staged) status.staged.push({ path, status: staged });
    if (git === "changed" && staged !== "conflict") status.changed.push({ path, status: changeOnDisk(entry) });
    else if (git === "untracked") status.untracked.push(path);
    else if (git === "ignored" && !entry.dropped) sumUp("ignored", entry.path, entry);
    else if (!git && type !== "folder" && !isGitInternal(entry.path))
      sumUp("other", topmost(root.name, entry.path), entry);
  }
  await eachPaced(await view.entries(), add, view.context.signal);
  for (const changes of [status.staged, status.changed]) changes.sort((a, b) => (a.path < b.path ? -1 : 1));
  return status;
}

function changeOnDisk({ type, head, index, staged }: Entry): ShownChange["status"] {
  if (type === "deleted" || (type === "folder" && index?.mode !== GITLINK)) return "deleted";
  return head || staged ? "modified" : "added";
}

function topmost(root: string, path: string): string {
  return parentOf(path) === root ? path : path.slice(0, path.indexOf("/", root.length + 1));
}

function describeEntry(path: string, { type, mode, size, mtime, sha256, target, git, dropped }: Entry): ShownEntry {
  const written = type === "deleted" ? undefined : isoTime(mtime);
  return { path, type, mode, size, mtime: written, sha256, target, git, excluded: dropped };
}

async function describeCheckout(view: View, inventory: Inventory, checkout: CheckoutRecord): Promise<ShownCheckout> {
  const { prefix, gitDir, branch, head, detached = false, operation, base, shared } = checkout;
  const path = view.display(prefix);
  const objects = new GitObjects(view, checkout);
  const commit = head === undefined ? undefined : await readCommit(objects, head);
  const facts = inventory.gitDirs.get(gitDir);
  const { tips, parents } = await findUnpushed(view.context, inventory, gitDir, [...(facts?.heads ?? [])]);
  const isWalked = [...tips].every((oid) => parents.has(oid));
  const pushed = isWalked ? [...parents.values()].flat().filter((oid) => !parents.has(oid)) : base ? [base] : [];
  const commits = await walkCommits(objects, [...tips], [...new Set(pushed)], MOST_COMMITS + 1);
  // Without the base's history, a commit of it that the pack holds for the reflog's sake would pass for unpushed.
  if (!isWalked && shared && checkout === view.manifest.repositories[0] && tips.size === 1)
    commits.splice(view.manifest.counts.commits);
  const isUnknown = head !== undefined && !commit && head !== base && (tips.has(head) || !facts);
  if (isUnknown) {
    const { message, hint } = objects.missing("The history");
    view.context.notices.push({ code: "history-unread", message: `${message}; ${hint}.`, paths: [path] });
  }
  const unpushed = commits.slice(0, MOST_COMMITS).map(describeCommit);
  const moreUnpushed = isUnknown || commits.length > MOST_COMMITS;
  const stash = (facts?.stash ?? []).map(({ oid, message, time }) => ({ oid, message, time: isoTime(time * 1e6) }));
  return { path, branch, head, subject: commit?.subject, detached, operation, unpushed, moreUnpushed, stash };
}

function describeCommit({ oid, subject, author, time }: Commit): ShownCommit {
  return { oid, subject, author, time: new Date(time * 1000).toISOString() };
}
