// Pieces of work as a person knows them.
import { isGitInternal } from "../git/saved/checkouts.js";
import { displayPath } from "../snapshot/entry.js";
import { areasOf } from "../snapshot/manifest.js";
import type { Inventory, Pieces } from "./inventory.js";

/** Some of a snapshot's work. */
export interface WorkNames {
  /** How many files, staged versions among them. */
  files: number;
  /** The first 20 of them: relative in the first root, absolute in the others. */
  paths: string[];
  /** How many commits that HEAD, a branch, a tag or a reflog named. Their ancestors are not counted. */
  commits: number;
  /** How many stash entries. */
  stash: number;
  /** How many other pieces of git's state: of an operation in progress, tags, notes, hooks, settings, LFS objects. */
  other: number;
}

const MOST_PATHS = 20;

export function nameWork({ manifest, gitDirs }: Inventory, { files, staged, marks, commits }: Pieces): WorkNames {
  const areas = areasOf(manifest);
  const all = [...new Set([...files, ...staged].map(({ path }) => path))];
  const own = all.filter((path) => !isGitInternal(path));
  const stash = commits.filter(({ gitDir, oid }) =>
    gitDirs.get(gitDir)?.stash.some((entry) => entry.oid === oid),
  ).length;
  return {
    files: own.length,
    paths: own.slice(0, MOST_PATHS).map((path) => displayPath(areas, path)),
    commits: commits.length - stash,
    stash,
    other: all.length - own.length + marks.length,
  };
}
