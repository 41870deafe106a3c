// What a restore is going to tell git. The journal keeps it, so that a later run can finish or undo the restore.
import type { Area } from "./entry.js";

export interface RestorePlan {
  /** In the name of each temporary file, so that what is ours can be told after a kill. */
  token: string;
  filesOnly: boolean;
  originalPaths: string[];
  /** Each is unpacked at its `location`, and moved by `attach`. */
  privateAreas: Area[];
  /** One for each private area. */
  worktrees: WorktreePlan[];
}

export interface WorktreePlan {
  /** The common directory to attach to. Absent if the worktree becomes a repository of its own. */
  repository?: string | undefined;
  /** Whether that is the repository it was archived from, wherever it is now. */
  isOriginal: boolean;
  /** Whether git is new enough for reflog migration and relative worktree paths. */
  hasNewGit: boolean;
  /** Branches that were missing when `attach` set out to create them. */
  created: { name: string; tip: string | undefined; withSettings: boolean }[];
}

/** What a restore in place will do to the repositories. It is plain JSON, kept in the journal. */
export interface InPlacePlan {
  token: string;
  /** One for each linked worktree of the wanted snapshot whose repository lies outside the workspace. */
  worktrees: {
    prefix: string;
    repository: string;
    /** Where the snapshot's private directory goes. It does not exist yet if the worktree is not there now. */
    privateDir: string;
    /** Whether the repository is the one that the snapshot was taken in. */
    isOriginal: boolean;
    /** The registrations of the workspace's own worktrees. They hold no branch against the restore. */
    ours: string[];
    /** A side is absent where the branch has no commit. */
    moves: { name: string; from?: string | undefined; to?: string | undefined }[];
  }[];
  /** The refs under `refs/ws-archive/` of each repository inside the workspace, which other snapshots rely on. */
  held: { gitDir: string; refs: [name: string, oid: string][] }[];
}
