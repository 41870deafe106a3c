// Git's links name the places where things belong. While a tree is fenced or staged, they are somewhere else.
import { resolve } from "node:path";
import type { Area } from "../snapshot/entry.js";
import * as fs from "../system/fs.js";
import { isWithin } from "../system/names.js";
import { ifReachable } from "./files/disk.js";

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
  const real = ifReachable(() => fs.canonical(now(areas, named))) ?? named;
  const area = areas.find((candidate) => isWithin(real, candidate.location));
  return area ? area.path + real.slice(area.location.length) : real;
}
