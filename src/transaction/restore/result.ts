import type { WithNotices } from "../../call/context.js";
import type { RestoredCheckout } from "../../git/index.js";
import type { Counts, Dropped } from "../../snapshot/manifest.js";

/** The result of {@link Archiver.unarchive}. */
export interface UnarchiveResult extends WithNotices {
  /** `already-restored` means that the checkout there came from this snapshot, or equals it. */
  status: "restored" | "already-restored" | "dry-run";
  /** The workspace's id. */
  workspaceId: string;
  /** The snapshot's id. */
  snapshotId: string;
  /** Where the checkout is. */
  path: string;
  /** `path`, then the further checkouts. */
  paths: string[];
  /** How each git checkout came back. Empty if it was already restored. */
  checkouts: RestoredCheckout[];
  /** What the snapshot holds. Absent if it was already restored. */
  counts?: Counts | undefined;
  /** The length of its files. Absent if it was already restored. */
  bytes?: number | undefined;
  /** What a person's patterns left out of the snapshot. */
  dropped?: Dropped | undefined;
  /** What changed in the checkout, if it was restored in place. */
  inPlace?: InPlaceChanges | undefined;
}

/** What a restore in place changed, or would change. A folder's name ends in a slash, and stands for all in it. */
export interface InPlaceChanges {
  /** The snapshot of the state before, to which going back in place undoes this. Absent in a dry run. */
  undoSnapshotId?: string | undefined;
  /** What the snapshot has and the checkout lacked. */
  added: string[];
  /** What differed. */
  replaced: string[];
  /** What the checkout had and the snapshot lacks. */
  removed: string[];
  /** The branches that move, and how many commits each loses. A commit is absent where the branch is missing. */
  branches: { name: string; from?: string | undefined; to?: string | undefined; commitsLost: number }[];
  /** The other branches, the tags and the stash entries that the repository had lost. */
  putBack: { kind: "branch" | "tag" | "stash"; name: string }[];
  /** Whether anything of git's changes: an index, HEAD, a rebase in progress, a branch or the stash. */
  gitState: boolean;
}
