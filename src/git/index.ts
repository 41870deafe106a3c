// Repository state: what a snapshot needs from git, and how it goes back. docs/git.md says what is kept.

export { isDamaged, privateAreasOf, repositoriesOf } from "../snapshot/git-record.js";
export { checkBases, dropBases, holdBases, holdBasesOrPackAll } from "./bases.js";
export { classifyEntries } from "./capture/classify.js";
export type { BranchWish } from "./capture/history.js";
export { findCheckouts, unsavedGitState } from "./capture/layout.js";
export { gitMembers, PackAgain } from "./capture/members.js";
export { hasCheckout, removalObstacles } from "./capture/obstacles.js";
export { branchMoved, gitEssence, readGitState } from "./capture/state.js";
export type { GitState } from "./capture/types.js";
export { deleteBranches } from "./delete-branch.js";
export { fetchBranch } from "./fetch.js";
export { enclosingCheckout, findRepository } from "./files/disk.js";
export { attach, finishRestore, type GitOutcome, type RestoredCheckout, undoRestore } from "./restore/attach.js";
export { receivePacks } from "./restore/history.js";
export { planRestore } from "./restore/plan.js";
export { requireGit } from "./run.js";
export { staleLockNotice, staleLocks } from "./stale-locks.js";
export { isOurLock, lockPrivate, unlockPrivate } from "./worktree-lock.js";
