// From the names and patterns that a person types to entries.
import { posix } from "node:path";
import { GIT_PART, isGitInternal } from "../git/saved/checkouts.js";
import { WsArchiveError } from "../report/errors.js";
import { quote, quoteSome } from "../report/text.js";
import { type Area, areaOf, type Entry } from "../snapshot/entry.js";
import { isWithin } from "../system/names.js";

/** The entry that a path means: relative to the first root, or absolute as it was when archived. */
export function entryNameOf(roots: Area[], given: string): string {
  const path = posix.resolve((roots[0] as Area).path, given);
  const root = roots.find((area) => isWithin(path, area.path));
  if (root) return root.name + path.slice(root.path.length);
  const hint = `give a path from the workspace's top folder, or a whole path in ${quoteSome(roots.map((area) => area.path))}`;
  throw new WsArchiveError("NO_SUCH_FILE", `${quote(given)} lies outside the workspace`, hint, { paths: [given] });
}

/**
 * Tests entries against patterns in gitignore syntax, from the top of each root. A pattern also matches the very
 * name that it spells, so that `app/[id].tsx` needs no escapes. `.git` matches only a pattern that names it.
 */
export async function matcherOf(roots: Area[], patterns: string[]): Promise<(entry: Entry) => boolean> {
  const { default: ignore } = await import("ignore");
  const wantsGit = patterns.some((pattern) => GIT_PART.test(pattern));
  const matchers = new Map(
    roots.map((root) => {
      const own = patterns.map((pattern) => fromTop(root, pattern));
      const rules = ignore({ ignorecase: false, allowRelativePaths: true }).add(own.flatMap(spellings));
      return [root, { rules, clues: cluesOf([root], patterns) }];
    }),
  );
  return ({ path, type }) => {
    const root = areaOf(roots, path);
    const matcher = root && matchers.get(root);
    if (!matcher?.clues.some((clue) => path.includes(clue)) || path === root?.name) return false;
    if (!wantsGit && isGitInternal(path)) return false;
    return matcher.rules.ignores(path.slice((root as Area).name.length + 1) + (type === "folder" ? "/" : ""));
  };
}

function fromTop({ path }: Area, pattern: string): string {
  const anchored = isWithin(pattern, path) ? pattern.slice(path.length) : pattern.replace(/^\.(\/|$)/, "/");
  return anchored === "" || anchored === "/" ? "*" : anchored;
}

function spellings(pattern: string): string[] {
  return [pattern, pattern.replace(/[[\]\\]|^#| $/g, "\\$&")];
}

/** Plain words, one of which every matching path holds. Looking for them first spares most parsing and matching. */
export function cluesOf(roots: Area[], patterns: string[]): string[] {
  const wanted = patterns.filter((pattern) => !pattern.startsWith("!"));
  return [...new Set(roots.flatMap((root) => wanted.map((pattern) => longestWord(fromTop(root, pattern)))))];
}

function longestWord(pattern: string): string {
  const words = pattern.replace(/[[\\].*/s, "").split(/[^\w.-]/);
  return words.reduce((longest, word) => (word.length > longest.length ? word : longest));
}
