// What a restore's journal keeps, so that a later run can finish or undo it.
import type { Area } from "../snapshot/entry.js";
import type { InPlaceTraces, RestorePlan } from "../snapshot/git-plans.js";

export interface JournalPlan extends RestorePlan {
  /** The boot in which the files were written. */
  boot?: string | undefined;
  /** Whether a person named the repository. */
  hasChosen?: boolean | undefined;
  /** Present for a restore in place. */
  inPlace?: GoingBack | undefined;
}

/** What it takes to clear up after going back. One that is finished later is planned again from the disk. */
export interface GoingBack {
  /** The undo snapshot's id. There is none if nothing is replaced or removed. */
  checkpoint?: string | undefined;
  /** The file of the snapshot to go back to. */
  file: string;
  /** The roots and the private git directories, each with the `location` where what it gets is unpacked. */
  staging: Area[];
  git: InPlaceTraces;
  /** `undo` goes back one step, and `paths` changes only some files. */
  kind?: "undo" | "paths" | undefined;
  /** Until this is set, nothing in the checkout has been replaced. */
  hasBegun?: boolean | undefined;
  /** The same in release 0.2.0, which would finish our journal by its own rules if we set it. */
  isReplacing?: boolean | undefined;
}
