// Repository state: what a snapshot needs from git, and how it goes back. docs/git.md says what is kept.

export {
  type CheckoutRecord,
  type GitRecord,
  isGitRecord,
  privateAreasOf,
  repositoriesOf,
} from "../snapshot/git-record.js";
export { checkBases, dropBases, holdBases } from "./bases.js";
export { classifyEntries } from "./capture/classify.js";
export { findCheckouts } from "./capture/layout.js";
export { gitMembers } from "./capture/members.js";
export { hasCheckout, removalObstacles } from "./capture/obstacles.js";
export { readGitState, sharedStateUnchanged } from "./capture/state.js";
export type { GitState } from "./capture/types.js";
export { enclosingCheckout, findRepository } from "./files/disk.js";
export { attach, finishRestore, type GitOutcome, type RestoredCheckout, undoRestore } from "./restore/attach.js";
export { planRestore, type RestorePlan } from "./restore/plan.js";
export { requireGit } from "./run.js";
export { isOurLock, lockPrivate, unlockPrivate } from "./worktree-lock.js";
