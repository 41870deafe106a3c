// Work in words, the same in every command.
import type { WorkNames, WorkSummary } from "../index.js";
import { formatCount, plural, quote } from "../report/text.js";

/** Without the zeros. Only what holds no work at all gives none, and may be called clean. */
export function describeWork(work: Partial<WorkSummary>): string[] {
  const { operation, commits, unpushedHistory, reflog, stash } = work;
  const count = (kind: "changed" | "untracked" | "ignored" | "other") =>
    work[kind] && `${formatCount(work[kind])} ${kind}`;
  return [
    operation && `in ${operation}`,
    commits ? plural(commits, "commit") : unpushedHistory && "unpushed history",
    count("changed"),
    count("untracked"),
    count("ignored"),
    stash && `${formatCount(stash)} stashed`,
    reflog && `${formatCount(reflog)} in reflog`,
    count("other"),
  ].filter((part) => typeof part === "string");
}

/** The first `most` files by name, and the rest in numbers. */
export function listWork({ files, paths, commits, stash, other }: WorkNames, most = 3): string {
  const shown = paths.slice(0, most).map(quote);
  return [
    ...shown,
    files > shown.length && plural(files - shown.length, "more file"),
    commits > 0 && plural(commits, "commit"),
    stash > 0 && plural(stash, "stash entry", "stash entries"),
    other > 0 && "git's state",
  ]
    .filter(Boolean)
    .join(", ");
}
