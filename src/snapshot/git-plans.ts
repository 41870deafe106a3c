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
  /** The checkout was not archived, or has been restored before, so a moved one may still use the registration's name. */
  mayBeInUse?: boolean | undefined;
  /** Whether git is new enough for reflog migration and relative worktree paths. */
  hasNewGit: boolean;
  /** Branches that were missing when `attach` set out to create them. */
  created: { name: string; tip: string | undefined; withSettings: boolean }[];
}

/** Where a killed going back may have left something in repositories. */
export interface InPlaceTraces {
  token: string;
  worktrees: { repository: string }[];
  /** Release 0.2.0 replaced a clone's refs as files, and then put back these, which other snapshots rely on. */
  held: { gitDir: string; refs: [name: string, oid: string][] }[];
}
