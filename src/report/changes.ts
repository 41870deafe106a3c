// What a snapshot changed from its parent, and that in words.
import { formatCount, quote } from "./text.js";

/**
 * What a snapshot changed from its parent. Each list has up to 20 topmost paths, relative to the checkout, and a
 * folder's ends in a slash. What either snapshot left out does not count.
 */
export interface Changes {
  /** What is gone. */
  deleted: string[];
  /** What has another content, type or mode. */
  changed: string[];
  /** What is new. */
  added: string[];
  /** How long each list would be with no limit. */
  counts: { deleted: number; changed: number; added: number };
  /** Whether HEAD, the branch, the index, the stash or an operation in progress differs. */
  git?: true | undefined;
}

/** Such as `deleted .env, data/run1/; changed 3`. Deletions come first, and are always named. */
export function describeChanges(changes: Changes): string {
  const parts = (["deleted", "changed", "added"] as const).flatMap((kind) => {
    const count = changes.counts[kind];
    const names = changes[kind].slice(0, kind === "deleted" ? 3 : count > 2 ? 0 : 2).map(quote);
    if (names.length === 0) return count === 0 ? [] : `${kind} ${formatCount(count)}`;
    return `${kind} ${names.join(", ")}${count > names.length ? ` and ${formatCount(count - names.length)} more` : ""}`;
  });
  return [...parts, ...(changes.git ? ["git state"] : [])].join("; ") || "no content changed";
}
