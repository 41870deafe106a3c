// What a restore's journal keeps, so that a later run can finish or undo it.
import type { Area } from "../snapshot/entry.js";
import type { RestorePlan as GitPlan, InPlacePlan } from "../snapshot/git-plans.js";

export interface RestorePlan extends GitPlan {
  /** The boot in which the files were written. */
  boot?: string | undefined;
  /** Present for a restore in place. */
  inPlace?: GoingBack | undefined;
}

/** What a restore in place needs to be finished or given up. What differs is worked out again from the two snapshots. */
export interface GoingBack {
  /** The id of the snapshot of the state before. */
  checkpoint: string;
  /** The file of the snapshot to go back to. */
  file: string;
  /** The roots and the private git directories. */
  areas: Area[];
  /** The same, each with the `location` where what it gets is unpacked. */
  staging: Area[];
  git: InPlacePlan;
  /** Until this is set, nothing in the checkout has been replaced. */
  isReplacing: boolean;
}
