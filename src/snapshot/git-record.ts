// What a manifest says about git, under `repositories`. docs/format.md describes each field.

import { isPlainAbsolute, isPlainRelative, isWithin } from "../system/names.js";
import { type Check, isCount, isFlag, isText, listOf, oneOf, optional, shape, textWhere } from "../system/shape.js";
import type { Area } from "./entry.js";

export type ObjectFormat = "sha1" | "sha256";
export type RefFormat = "files" | "reftable";
export type Operation = "merge" | "rebase" | "am" | "cherry-pick" | "revert" | "bisect";

/** One item for each checkout, outer ones first, then one for each other git directory that holds links. */
export type GitRecord = CheckoutRecord[];

export interface CheckoutRecord {
  /** The entry of its top folder, such as `files` or `files/lib`. */
  prefix: string;
  /**
   * `linked`: a linked worktree. `standalone`: its `.git` is the repository. `separate`: its `.git` names a
   * repository elsewhere, as a submodule's does. `bare`: a git directory with no checkout in the workspace.
   */
  kind: "linked" | "standalone" | "separate" | "bare";
  /** Its own git directory: an entry, or an absolute path if the snapshot does not hold it. */
  gitDir: string;
  objectFormat: ObjectFormat;
  refFormat: RefFormat;
  /** The commit at HEAD; absent on a branch that has none yet. */
  head?: string | undefined;
  /** The short name of the branch in use, also while a rebase or a bisection has detached HEAD. */
  branch?: string | undefined;
  /** Whether HEAD names a commit and not a branch. */
  detached?: boolean | undefined;
  operation?: Operation | undefined;
  /** The merge base of HEAD with the remote's default branch. */
  base?: string | undefined;
  /** The tip of the branch's upstream. */
  upstream?: string | undefined;
  /** In an undo snapshot, the other branches that going back was about to move or make. */
  idle?: string[] | undefined;
  links: GitLink[];
  /** Present for a linked worktree whose repository lies outside the workspace. */
  shared?: SharedRecord | undefined;
}

/** A path that git keeps in a file, and that must follow the workspace to a new place. */
export interface GitLink {
  /** The entry that holds the path. */
  file: string;
  /** A `.git` file or link; a worktree's `gitdir` or `commondir`; `core.worktree`; a line of `objects/info/alternates`. */
  kind: "gitfile" | "gitdir" | "commondir" | "worktree" | "alternate";
  /** The path as it is written there. */
  text: string;
  /** What it names: an entry, or an absolute path outside the snapshot. */
  target: string;
}

/** What a linked worktree needs from a repository that stays behind. */
export interface SharedRecord {
  /** The prefix of its members, `git/N`. */
  members: string;
  /** The repository's common directory. */
  repository: string;
  /** Where the private directory was. */
  privateDir: string;
  /** Tells the repository from a later one at the same path. */
  identity: string;
  /** Whether the pack holds all history. If not, it leaves out what `base` reaches. */
  complete: boolean;
  /** No remote had a default branch, so `base` is from the repository's own, and nothing says that it was pushed. */
  localBase?: true | undefined;
  /** Whether the repository was a partial clone, so that the pack may lack objects that a remote promised. */
  partial: boolean;
  branches: BranchRecord[];
  /** The commits at which a shallow repository's history was cut. */
  shallow: string[];
  /** Which of the repository's extensions that concern worktrees were on. */
  extensions: WorktreeExtension[];
  /** The patterns of `info/exclude`. */
  exclude: string[];
  /** The files of `rr-cache` that `MERGE_RR` names, as `ID/NAME`. */
  rerere: string[];
  /** The remote that gave the base, with no credentials in its URL. */
  remote?: { name: string; url: string } | undefined;
  /** The stash entries that were made on its branch, newest first. Their commits are in the pack. */
  stash?: StashEntry[] | undefined;
  /** The repository had objects that git could not read, so the pack has gaps. Only a checkpoint is saved like this. */
  damaged?: true | undefined;
  /** The repository kept HEAD and its reflog outside the private directory. Only a checkpoint is saved like this. */
  refsOutside?: true | undefined;
}

export interface StashEntry {
  oid: string;
  /** As `git stash list` shows it. */
  message: string;
  /** Seconds since 1970. */
  time: number;
}

export type WorktreeExtension = "worktreeconfig" | "relativeworktrees";

export interface BranchRecord {
  /** The name below `refs/heads/`. */
  name: string;
  /** Absent for a branch with no commit yet. */
  tip?: string | undefined;
  /** The repository's `branch.NAME.KEY` settings, in order. */
  settings: { key: string; value: string }[];
  /** The newest lines of its reflog, as git writes them, oldest first. The pack has the commits of all its lines. */
  reflog?: string[] | undefined;
  /** The worktree did not use it: its tip was saved because a restore in place was about to move it. */
  idle?: true | undefined;
}

/** A checkout whose repository stays behind. */
export type SharedCheckout = CheckoutRecord & { shared: SharedRecord };

/** The rules of `git check-ref-format`, for what follows `refs/heads/`. */
export function isBranchName(name: string): boolean {
  return !/[\0- \x7f~^:?*[\\]|\.\.|@\{|(^|\/)(\.|\/|$)|\.lock(\/|$)|\.$/.test(name);
}

function isEntryPath(path: string): boolean {
  return /^(files|roots\/[1-9]\d*|git\/\d+\/private)(\/|$)/.test(path) && isPlainRelative(path);
}

const isOid = textWhere(/^([0-9a-f]{40}|[0-9a-f]{64})$/);
const isEntry = textWhere(isEntryPath);
const isAbsolute = textWhere(isPlainAbsolute);
const isPlace = textWhere((path) => isEntryPath(path) || isPlainAbsolute(path));
const isLine = textWhere(/^[^\0\n]+$/);

const LINK_FILES: Record<GitLink["kind"], RegExp> = {
  gitfile: /\/\.git$/,
  gitdir: /\/gitdir$/,
  commondir: /\/commondir$/,
  worktree: /\/config(\.worktree)?$/,
  alternate: /\/objects\/info\/alternates$/,
};

const isLink = shape<GitLink>({
  file: isEntry,
  kind: oneOf("gitfile", "gitdir", "commondir", "worktree", "alternate"),
  text: textWhere(/^[^\0]+$/),
  target: isPlace,
});

const isBranch = shape<BranchRecord>({
  name: textWhere(isBranchName),
  tip: optional(isOid),
  settings: listOf(shape({ key: textWhere(/^[a-z][a-z0-9-]*$/), value: textWhere(/^[^\0]*$/) })),
  reflog: optional(listOf(isLine)),
  idle: optional(oneOf(true)),
});

const isShared = shape<SharedRecord>({
  members: textWhere(/^git\/\d+$/),
  repository: isAbsolute,
  privateDir: isAbsolute,
  identity: isText,
  complete: isFlag,
  localBase: optional(oneOf(true)),
  partial: isFlag,
  branches: listOf(isBranch),
  shallow: listOf(isOid),
  extensions: listOf(oneOf("worktreeconfig", "relativeworktrees")),
  exclude: listOf(isLine),
  rerere: listOf(textWhere(/^[0-9a-f]{40,64}\/(pre|post|this)image(\.\d+)?$/)),
  remote: optional(shape({ name: textWhere(isBranchName), url: isLine })),
  stash: optional(listOf(shape<StashEntry>({ oid: isOid, message: isLine, time: isCount }))),
  damaged: optional(oneOf(true)),
  refsOutside: optional(oneOf(true)),
});

const isCheckout = shape<CheckoutRecord>({
  prefix: isEntry,
  kind: oneOf("linked", "standalone", "separate", "bare"),
  gitDir: isPlace,
  objectFormat: oneOf("sha1", "sha256"),
  refFormat: oneOf("files", "reftable"),
  head: optional(isOid),
  branch: optional(textWhere(isBranchName)),
  detached: optional(isFlag),
  operation: optional(oneOf("merge", "rebase", "am", "cherry-pick", "revert", "bisect")),
  base: optional(isOid),
  upstream: optional(isOid),
  idle: optional(listOf(textWhere(isBranchName))),
  links: listOf(isLink),
  shared: optional(isShared),
});

/** Checks a record that came from a snapshot, which anyone may have written. */
export const isGitRecord: Check<GitRecord> = (value): value is GitRecord => {
  if (!listOf(isCheckout)(value) || !value.every(isConsistent)) return false;
  const shared = sharedCheckouts(value);
  const isUnique = (names: string[]): boolean => new Set(names).size === names.length;
  return isUnique(shared.map((item) => item.gitDir)) && isUnique(shared.map((item) => item.prefix));
};

function isConsistent({ prefix, kind, gitDir, objectFormat, head, base, links, shared }: CheckoutRecord): boolean {
  if (!links.every((link) => LINK_FILES[link.kind].test(link.file))) return false;
  if (!shared) return true;
  const oids = [head, base, ...shared.shallow, ...shared.branches.map((branch) => branch.tip)];
  return (
    kind === "linked" &&
    !isWithin(prefix, "git") &&
    gitDir === `${shared.members}/private` &&
    shared.privateDir.slice(0, shared.privateDir.lastIndexOf("/")) === `${shared.repository}/worktrees` &&
    (shared.complete || base !== undefined) &&
    oids.every((oid) => oid === undefined || oid.length === oidLength(objectFormat))
  );
}

/** How many hex digits an object id has. */
export function oidLength(format: ObjectFormat): number {
  return format === "sha1" ? 40 : 64;
}

export function sharedCheckouts(record: GitRecord): SharedCheckout[] {
  return record.filter((checkout): checkout is SharedCheckout => checkout.shared !== undefined);
}

/** Whether git state is missing from the snapshot, because it was damaged or out of reach. */
export function isDamaged(record: GitRecord): boolean {
  return record.some(({ shared }) => shared?.damaged || shared?.refsOutside);
}

/** The commit that a repository must have for the checkout to be restored, if there is one. */
export function neededBase({ base, shared }: SharedCheckout): string | undefined {
  return shared.complete ? undefined : base;
}

/** The commits that refs must hold for it. */
export function basesOf(record: GitRecord): string[] {
  return [...new Set(sharedCheckouts(record).flatMap((checkout) => neededBase(checkout) ?? []))];
}

/** The common directories, outside the workspace, that its worktrees belong to. */
export function repositoriesOf(record: GitRecord): string[] {
  return [...new Set(sharedCheckouts(record).map(({ shared }) => shared.repository))];
}

/** The private git directories that the snapshot holds, at the places where they were captured. */
export function privateAreasOf(record: GitRecord): Area[] {
  return sharedCheckouts(record).map(({ gitDir, shared }) => ({
    name: gitDir,
    path: shared.privateDir,
    location: shared.privateDir,
  }));
}

/** The record as if all that lies outside the workspace had been at its new place. The links' texts stay the old ones. */
export function mapRepositories(record: GitRecord, map: (path: string) => string): GitRecord {
  return record.map(({ shared, ...checkout }) => ({
    ...checkout,
    gitDir: map(checkout.gitDir),
    links: checkout.links.map((link) => ({ ...link, target: map(link.target) })),
    shared: shared && { ...shared, repository: map(shared.repository), privateDir: map(shared.privateDir) },
  }));
}
