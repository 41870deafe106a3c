// --map OLD=NEW: where checkouts and repositories are on another machine.
import { resolve } from "node:path";
import { givenPath } from "../../call/given.js";
import { isWithin } from "../../system/names.js";

/** Gives the new place of a path. An entry's name, which is not absolute, stays as it is. */
export type PathMap = (path: string) => string;

/** Of several old folders that hold a path, the innermost decides. */
export function parsePathMap(map: Record<string, string> = {}): PathMap {
  // A snapshot has the path with its links resolved on the old machine, which may or may not be this one.
  const rules = Object.entries(map)
    .flatMap(([old, to]) => [givenPath(old), resolve(old)].map((from) => ({ from, to: givenPath(to) })))
    .sort((a, b) => b.from.length - a.from.length);
  return (path) => {
    const rule = path.startsWith("/") ? rules.find(({ from }) => isWithin(path, from)) : undefined;
    return rule ? resolve(rule.to, `./${path.slice(rule.from.length)}`) : path;
  };
}
