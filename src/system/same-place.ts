// Compares paths by where they lead. Links, bind mounts and disks that fold names all give one place several
// spellings. Neither path need exist: what is missing of it is compared by name, as its disk would compare it.
import { dirname, join, relative } from "node:path";
import { UNSEEN, unless } from "../report/expected.js";
import * as fs from "./fs.js";
import { foldName, isWithin, otherSpellings } from "./names.js";
import { listMounts, mountOf } from "./platform/mounts.js";

interface Place {
  /** The canonical path, or its closest ancestor that can be seen. */
  existing: string;
  inode: string | undefined;
  /** The rest of the path: empty, or names that each follow a slash. */
  missing: string;
}

export function isSamePlace(a: string, b: string): boolean {
  if (a === b) return true;
  const [first, second] = [placeOf(a), placeOf(b)];
  return isSameStart(first, second) && compareMissing(first, second, (one, other) => one === other);
}

/** Whether `path` is `folder` or lies beneath it, so that it would go if the folder were removed. */
export function liesWithin(path: string, folder: string): boolean {
  const [inner, outer] = [placeOf(path), placeOf(folder)];
  if (outer.missing !== "") return isSameStart(inner, outer) && compareMissing(inner, outer, isWithin);
  if (isWithin(inner.existing, outer.existing)) return true;
  return [inner.existing, ...throughOtherMounts(inner)].some((start) => {
    for (let step = start; ; step = dirname(step)) {
      if (outer.inode !== undefined && inodeOf(step) === outer.inode) return true;
      if (step === dirname(step)) return false;
    }
  });
}

/** Whether the disk at `path` takes names that differ only in case or Unicode form for one. It writes nothing. */
export function foldsNames(path: string): boolean {
  const device = (place: string): string | undefined => inodeOf(place)?.split(":")[0];
  for (let folder = placeOf(path).existing; ; folder = dirname(folder)) {
    const names = unless(UNSEEN, () => fs.readdir(folder)) ?? [];
    for (const name of names) {
      const [other] = otherSpellings(name);
      if (other !== undefined && !names.includes(other)) return inodeOf(join(folder, other)) !== undefined;
    }
    if (folder === dirname(folder) || device(folder) !== device(dirname(folder))) return false;
  }
}

function placeOf(path: string): Place {
  const canonical = unless(UNSEEN, () => fs.canonical(path));
  if (canonical === undefined) {
    const parent = placeOf(dirname(path));
    return { ...parent, missing: `${parent.missing}/${relative(dirname(path), path)}` };
  }
  let existing = canonical;
  let inode = inodeOf(existing);
  for (; inode === undefined && existing !== dirname(existing); inode = inodeOf(existing)) existing = dirname(existing);
  return { existing, inode, missing: existing === canonical ? "" : `/${relative(existing, canonical)}` };
}

/** Some FUSE disks number one file anew for each spelling, so equal canonical paths count too. */
function isSameStart(a: Place, b: Place): boolean {
  return a.existing === b.existing || (a.inode !== undefined && a.inode === b.inode);
}

function compareMissing(a: Place, b: Place, holds: (a: string, b: string) => boolean): boolean {
  if (holds(a.missing, b.missing)) return true;
  return holds(foldName(a.missing), foldName(b.missing)) && foldsNames(a.existing);
}

/** Above a bind mount, `..` does not lead to a folder's true parents. Another mount of its disk may show them. */
function throughOtherMounts({ existing, inode }: Place): string[] {
  const mounts = listMounts();
  const own = mountOf(existing, mounts);
  if (!own || own.root === "/") return [];
  const onDisk = join(own.root, relative(own.point, existing));
  return mounts
    .filter((mount) => mount !== own && mount.device === own.device && isWithin(onDisk, mount.root))
    .map(({ point, root }) => join(point, relative(root, onDisk)))
    .filter((alias) => inodeOf(alias) === inode);
}

function inodeOf(path: string): string | undefined {
  const stats = unless(UNSEEN, () => fs.lstat(path));
  return stats && `${stats.dev}:${stats.ino}`;
}
