// Git's links name the places where things belong. While a tree is fenced or staged, they are somewhere else.

import { basename, dirname, resolve } from "node:path";
import { FORBIDDEN, UNREACHABLE, unless } from "../report/expected.js";
import type { Area } from "../snapshot/entry.js";
import * as fs from "../system/fs.js";
import { isWithin } from "../system/names.js";

/** Where the thing that belongs at `path` is now. */
export function now(areas: readonly Area[], path: string): string {
  const area = areas.find((candidate) => isWithin(path, candidate.path));
  return area ? area.location + path.slice(area.path.length) : path;
}

/** The entry that belongs at `path`, if an area holds it. */
export function entryAt(areas: readonly Area[], path: string): string | undefined {
  const area = areas.find((candidate) => isWithin(path, candidate.path));
  return area && area.name + path.slice(area.path.length);
}

/** The place that a link's text names, seen from the folder `from`, with symbolic links resolved. */
export function follow(areas: readonly Area[], from: string, text: string): string {
  const named = resolve(from, text);
  const real = unless(UNREACHABLE, () => fs.canonical(now(areas, named))) ?? named;
  const area = areas.find((candidate) => isWithin(real, candidate.location));
  return area ? area.path + real.slice(area.location.length) : (throughBindMount(areas, real) ?? real);
}

/** As `follow`, but the last name stays as it is: a checkout's `.git` may itself be a link. */
export function followToEntry(areas: readonly Area[], from: string, text: string): string {
  const named = resolve(from, text);
  return resolve(follow(areas, dirname(named), "."), basename(named));
}

/** The place in an area that `path` is another name for. */
function throughBindMount(areas: readonly Area[], path: string): string | undefined {
  const inodeOf = (place: string): string | undefined => {
    const stats = unless([...UNREACHABLE, ...FORBIDDEN], () => fs.lstat(place));
    return stats && `${stats.dev}:${stats.ino}`;
  };
  // While an area is fenced or staged, it is its parent folder that can still be recognised.
  const parents = areas.map((area) => inodeOf(dirname(area.path)));
  const tops = areas.map((area) => inodeOf(area.location));
  for (let top = path; areas.length > 0 && top !== dirname(top); top = dirname(top)) {
    const [own, parent] = [inodeOf(top), inodeOf(dirname(top))];
    const area = areas.find(
      (one, at) =>
        (own && own === tops[at]) || (parent && parent === parents[at] && basename(top) === basename(one.path)),
    );
    if (area) return area.path + path.slice(top.length);
  }
  return undefined;
}
