import type { WithNotices } from "../../call/context.js";
import type { RestoredCheckout } from "../../git/index.js";
import type { Counts, Dropped } from "../../snapshot/manifest.js";

/** The result of {@link Archiver.unarchive}. */
export interface UnarchiveResult extends WithNotices {
  /** `already-restored` means that this workspace's own checkout is there. */
  status: "restored" | "already-restored";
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
}
