// Repository state: what a snapshot needs from git, and how it goes back. docs/git.md says what is kept.

export {
  type CheckoutRecord,
  type GitRecord,
  isGitRecord,
  privateAreasOf,
  repositoriesOf,
} from "../snapshot/git-record.js";
export { type BaseCheck, checkBases, dropBases, holdBases } from "./bases.js";
export { classifyEntries } from "./capture/classify.js";
export { findCheckouts, type GitLayout } from "./capture/layout.js";
export { type GitMember, gitMembers } from "./capture/members.js";
export { hasCheckout, removalObstacles } from "./capture/obstacles.js";
export { type GitState, readGitState, sharedStateUnchanged } from "./capture/state.js";
export { enclosingCheckout, findRepository } from "./files/disk.js";
export { attach, finishRestore, type GitOutcome, type RestoredCheckout, undoRestore } from "./restore/attach.js";
export { planRestore, type RestorePlan } from "./restore/plan.js";
export { complaintOf, type GitCall, git, gitLines, gitStream, gitText, requireGit } from "./run.js";
export { isOurLock, lockPrivate, unlockPrivate } from "./worktree-lock.js";
