// Where a restore goes, and the refusals that concern that place.
import { basename, dirname, join, resolve } from "node:path";
import type { Context } from "../../call/context.js";
import { givenPath } from "../../call/given.js";
import { WsArchiveError } from "../../report/errors.js";
import { formatBytes, quote, shellWord } from "../../report/text.js";
import { type Area, areaOf, type Entry } from "../../snapshot/entry.js";
import { readWorkspaces } from "../../store/records.js";
import * as fs from "../../system/fs.js";
import { mapRoots, type Roots } from "../../system/lists.js";
import { foldName, isWithin } from "../../system/names.js";
import { isVacantFolder } from "../../system/platform/finder.js";
import { mountPoints } from "../../system/platform/mounts.js";
import { liesWithin } from "../../system/same-place.js";
import { eachPaced } from "../../system/threads/pace.js";
import { requireFolderPossible } from "../places.js";

/** Gives the new place of a path. An entry's name, which is not absolute, stays as it is. */
export type PathMap = (path: string) => string;

/** For `--map OLD=NEW`. Of several old folders that hold a path, the innermost decides. */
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

export function targetsOf(roots: Roots, to: string | undefined): Roots {
  if (to === undefined) return mapRoots(roots, (root) => fs.canonical(root));
  const folder = givenPath(to);
  if (roots.length === 1) return [folder];
  const names = roots.map((root) => foldName(basename(root)));
  const isUnique = (name: string): boolean => names.indexOf(name) === names.lastIndexOf(name);
  return mapRoots(roots, (root, index) =>
    join(folder, basename(root) + (isUnique(names[index] as string) ? "" : `-${index}`)),
  );
}

export async function requireGoodPlaces({ store }: Context, workspaceId: string, paths: string[]): Promise<void> {
  const workspaces = await readWorkspaces(store);
  for (const path of paths) {
    const details = { paths: [path] };
    requireVacant(path);
    requireReplaceable(path);
    requireFolderPossible(path, "the checkout", "restore to another place with --to DIR");
    if (liesWithin(path, store)) {
      throw new WsArchiveError(
        "STORE_INSIDE",
        `${quote(path)} is inside the store`,
        "restore elsewhere with --to DIR",
        details,
      );
    }
    const isAbove = (root: string): boolean =>
      isWithin(foldName(path), foldName(root)) && !fs.exists(root) && liesWithin(dirname(path), root);
    const above = workspaces.find(({ id, snapshots }) => id !== workspaceId && snapshots.at(-1)?.paths.some(isAbove));
    if (!above) continue;
    const message = `${quote(path)} is beneath the path of the archived workspace ${quote(above.id)}, and would block its restore`;
    throw new WsArchiveError(
      "PATH_TAKEN",
      message,
      `run ws-unarchive ${shellWord(above.id)} first, or use --to DIR`,
      details,
    );
  }
}

export function requireVacant(path: string): void {
  if (!isVacant(path)) throw pathTaken(path);
}

/** A folder that is empty but for the Finder's file counts as vacant: nothing is lost by replacing it. */
export function isVacant(path: string): boolean {
  // A new ext4 volume is empty but for `lost+found`.
  return !fs.exists(path) || isVacantFolder(path) || (isMountPoint(path) && fs.readdir(path).join() === "lost+found");
}

/** A restore appears in one step, by a rename, and no rename can replace a mount point. */
function requireReplaceable(path: string): void {
  if (!isMountPoint(path)) return;
  const message = `${quote(path)} is a mount point, which a restored folder cannot replace`;
  const hint = `restore to a folder inside it, with --to ${shellWord(join(path, basename(path)))}`;
  throw new WsArchiveError("MOUNT_POINT", message, hint, { paths: [path] });
}

export function isMountPoint(path: string): boolean {
  const stats = fs.ifPresent(() => fs.lstat(path));
  return !!stats?.isDirectory() && (stats.dev !== fs.lstat(dirname(path)).dev || mountPoints().includes(path));
}

export function pathTaken(path: string): WsArchiveError {
  const hint = "move it away, or restore to another place with --to DIR";
  return new WsArchiveError("PATH_TAKEN", `something else is at ${quote(path)}`, hint, { paths: [path] });
}

export async function requireRoom(areas: Area[], entries: Entry[]): Promise<void> {
  const disks = new Map<bigint, { folder: string; bytes: number }>();
  const diskOf = new Map(
    areas.map((area) => {
      const folder = fs.nearestExisting(dirname(area.location));
      const { dev } = fs.stat(folder);
      if (!disks.has(dev)) disks.set(dev, { folder, bytes: 0 });
      return [area, disks.get(dev)];
    }),
  );
  await eachPaced(entries, ({ path, size, sparse, link }) => {
    const disk = diskOf.get(areaOf(areas, path) as Area);
    if (disk && link === undefined) disk.bytes += sparse ?? Math.ceil(size / 4096) * 4096;
  });
  for (const { folder, bytes } of disks.values()) {
    const free = fs.freeSpace(folder);
    if (bytes <= free) continue;
    const message = `not enough space: the restore needs ${formatBytes(bytes)} in ${quote(folder)}, which has ${formatBytes(free)}`;
    throw new WsArchiveError("NO_ROOM", message, "free some space, or restore to another disk with --to DIR", {
      paths: [folder],
    });
  }
}
