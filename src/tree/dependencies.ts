// Which entries belong to dependency and build folders, such as `node_modules`: what a package manager can give back.
import type { Entry } from "../snapshot/entry.js";
import { isWithin } from "../system/names.js";

/**
 * Makes a test to call on every entry of a list, in the list's order. It holds for a folder that git ignores as a
 * whole and that has one of `names` or lies in a folder that has, and for all in it that git ignores. So a
 * `node_modules` with a tracked file or a repository in it does not count itself, but the packages beside those do.
 */
export function dependencyTest(names: readonly string[]): (entry: Entry) => boolean {
  const wanted = new Set(names);
  let named: string | undefined;
  let ignored: string | undefined;
  return ({ path, type, git }) => {
    if (ignored !== undefined && !isWithin(path, ignored)) ignored = undefined;
    if (named !== undefined && !isWithin(path, named)) named = undefined;
    if (type === "folder" && wanted.has(path.slice(path.lastIndexOf("/") + 1))) named ??= path;
    if (type === "folder" && named !== undefined && git === "ignored") ignored ??= path;
    return ignored !== undefined && git === "ignored";
  };
}
