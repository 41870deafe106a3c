// Repository state: what a snapshot needs from git, and how it goes back. docs/git.md says what is kept.

export {
  type CheckoutRecord,
  type GitRecord,
  isGitRecord,
  privateAreasOf,
  repositoriesOf,
} from "../snapshot/git-record.js";
export { attach, finishRestore, type GitOutcome, type RestoredCheckout, undoRestore } from "./attach.js";
export { type BaseCheck, checkBases, dropBases, holdBases } from "./bases.js";
export { classifyEntries } from "./classify.js";
export { enclosingCheckout, findRepository } from "./disk.js";
export { findCheckouts, type GitLayout } from "./layout.js";
export { type GitMember, gitMembers } from "./members.js";
export { hasCheckout, removalObstacles } from "./obstacles.js";
export { planRestore, type RestorePlan } from "./plan.js";
export { complaintOf, type GitCall, git, gitLines, gitStream, gitText, requireGit } from "./run.js";
export { type GitState, readGitState, sharedStateUnchanged } from "./state.js";
export { isOurLock, lockPrivate, unlockPrivate } from "./worktree-lock.js";
