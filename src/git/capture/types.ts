// What the steps of a capture learn about a workspace's checkouts, and hand to one another.
import type { Notice, WsArchiveError } from "../../report/errors.js";
import type { Area, GitVersion } from "../../snapshot/entry.js";
import type { CheckoutRecord, GitRecord } from "../../snapshot/git-record.js";
import type { Repository } from "../files/disk.js";
import type { Index, IndexEntry } from "../files/index-file.js";

/** A checkout. Its paths are where things belong, which `now` turns into where they are. */
export interface GitCheckout {
  prefix: string;
  path: string;
  kind: Exclude<CheckoutRecord["kind"], "bare">;
  gitDir: string;
  commonDir: string;
  /** `git/N`, for a linked worktree whose repository is outside the workspace. */
  members?: string | undefined;
}

export interface GitLayout {
  /** Outer ones first. */
  checkouts: GitCheckout[];
  /** Every repository that the snapshot will hold as files. */
  repositories: string[];
  /** The entries of folders whose `.git` is saved as a plain file or folder. */
  unknown: string[];
  /** The private directories of linked worktrees whose repository is outside the workspace. */
  privateAreas: Area[];
  notices: Notice[];
  /** Refusals that concern only removal. */
  obstacles: WsArchiveError[];
  /** A stable key of the first root's project. */
  project: string | undefined;
}

export interface GitState {
  record: GitRecord;
  /** The short name of the first checkout's branch. */
  branch: string | undefined;
  /** How many commits the first checkout's HEAD has beyond the base. */
  commits: number;
  /** No removal follows, so a damaged repository is saved as far as it can be read. */
  keep: boolean;
  /** Later steps add to these. */
  notices: Notice[];
  layout: GitLayout;
  checkouts: CheckoutState[];
}

export interface CheckoutState {
  record: CheckoutRecord;
  /** Where the checkout belongs. */
  path: string;
  /** Where its folders are now. */
  gitDir: string;
  workTree: string;
  repository: Repository;
  /** Whether git could read it. */
  readable: boolean;
  /** HEAD's tree. */
  tree?: string | undefined;
  /** The reflog of each of the record's branches, in git's text form. */
  reflogs: string[];
  /** Its index and HEAD's tree, once they have been read. */
  tracked?: Tracked;
  /** The HEAD and index blobs of changed paths. */
  changedBlobs: Set<string>;
}

export interface Tracked {
  /** Undefined if it is corrupt. */
  index: Index | undefined;
  /** Every path in HEAD, folders too. Empty if git cannot list it. */
  head: Map<string, GitVersion>;
  /** What kept either from being read. */
  problem: string | undefined;
}

/** What git knows of one path. */
export interface Known {
  index?: IndexEntry | undefined;
  head?: GitVersion | undefined;
  conflict?: boolean | undefined;
}

export interface GitMember {
  name: string;
  /** Absent for the pack, whose size is not known before its end. All else can be read more than once. */
  size?: number;
  chunks: AsyncIterable<Uint8Array>;
}
