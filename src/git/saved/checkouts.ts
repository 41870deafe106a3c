// Which checkout of a snapshot an entry belongs to.
import type { CheckoutRecord, GitRecord } from "../../snapshot/git-record.js";
import { isWithin } from "../../system/names.js";

export const GIT_PART = /(^|\/)\.git(\/|$)/;

export function isGitInternal(path: string): boolean {
  return path.startsWith("git/") || GIT_PART.test(path);
}

export function checkoutsOf({ repositories }: { repositories: GitRecord }): CheckoutRecord[] {
  return repositories.filter(({ kind, prefix }) => kind !== "bare" && !prefix.startsWith("git/"));
}

/** The innermost checkout around an entry. A submodule's own top folder belongs to the checkout above. */
export function savedCheckoutAround(checkouts: CheckoutRecord[], path: string): CheckoutRecord | undefined {
  return checkouts.findLast(({ prefix }) => path !== prefix && isWithin(path, prefix));
}

/** For a worktree of a repository that is in the workspace too. */
export function commonOf(gitDir: string): string {
  return gitDir.replace(/\/worktrees\/[^/]+$/, "");
}
