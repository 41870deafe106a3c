// The refusals that concern where a workspace is, and need no walk.
import { homedir, userInfo } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import type { Context } from "../call/context.js";
import { noSuchPath } from "../call/given.js";
import { readGitFile } from "../git/files/disk.js";
import { enclosingCheckout } from "../git/index.js";
import { backupNotice } from "../keys/index.js";
import { codeOf, WsArchiveError } from "../report/errors.js";
import { quote, shellWord } from "../report/text.js";
import { type Area, areaOf, type Entry } from "../snapshot/entry.js";
import { checkoutAt, ownersOf } from "../store/checkouts.js";
import { sharedFolder, workspacesFolder } from "../store/layout.js";
import { lastSnapshot, orderOf } from "../store/order.js";
import type { Workspace } from "../store/records.js";
import * as fs from "../system/fs.js";
import { isInMemory } from "../system/platform/disks.js";
import { isSamePlace, liesWithin } from "../system/same-place.js";
import { filterPaced } from "../system/threads/pace.js";
import { enclosingJjWorkspace, isJjWorkspace } from "../tree/jj.js";

/** As many as the system follows in one path. */
const MOST_LINKS = 40;

/** Refuses a folder that cannot be made, because a file is in its place or in that of a parent. */
export function requireFolderPossible(folder: string, what: string, hint: string): void {
  const existing = fs.nearestExisting(fs.canonical(folder));
  if (fs.lstat(existing).isDirectory()) return;
  const message = `${what} cannot be made: ${quote(existing)} is not a folder`;
  throw new WsArchiveError("NOT_A_FOLDER", message, hint, { paths: [existing] });
}

/** Refuses roots that no option makes safe. It needs neither them nor the store to exist. */
export function requireSafeRoots(context: Context, paths: string[]): void {
  for (const path of paths) {
    const details = { paths: [path] };
    const isTop = isSamePlace(path, "/");
    if (isTop || homeFolders().some((home) => liesWithin(home, path))) {
      const what = isTop ? "is the root of the file system" : "is or holds the home folder";
      throw new WsArchiveError(
        "PROTECTED_FOLDER",
        `${quote(path)} ${what}`,
        "name the workspace's own folder",
        details,
      );
    }
    requireEnterable(path);
    requireApart(context, path, "the workspace");
  }
  requireFolderPossible(context.store, "the store", "choose another with --store");
  for (const [index, path] of paths.entries()) {
    const outer = paths.find((other, at) => at !== index && liesWithin(path, other));
    if (outer === undefined) continue;
    const message = `${quote(path)} is the same folder as ${quote(outer)}, or lies inside it`;
    throw new WsArchiveError("USAGE", message, "give each checkout once, and none inside another", { paths: [path] });
  }
}

/** Refuses a folder whose removal would take the store or the key with it. */
export function requireApart({ store, keys }: Context, path: string, what: string): void {
  const storeParts = [workspacesFolder(store), sharedFolder(store)];
  if (passesThrough(storeParts, path) || liesWithin(path, store)) throw storeInside(store, path, what);
  if (passesThrough([keys.identity], path)) throw keyInside(keys.identity, path, what);
}

/** The same from a walk, which finds their inodes also where a mount hides the way from one to the other. */
export async function requireNotAmong({ store, keys }: Context, roots: Area[], entries: Entry[]): Promise<void> {
  for (const [place, refusal] of [
    [store, storeInside],
    [keys.identity, keyInside],
  ] as const) {
    const stats = fs.ifPresent(() => fs.stat(place));
    // A key that has a further name keeps the one by which it was given.
    if (!stats || (stats.isFile() && stats.nlink > 1n)) continue;
    const ino = Number(stats.ino);
    for (const { path } of await filterPaced(entries, (entry) => entry.ino === ino)) {
      const root = areaOf(roots, path) as Area;
      if (fs.lstat(root.location).dev === stats.dev) throw refusal(place, root.path, "the workspace");
    }
  }
}

function storeInside(store: string, path: string, what: string): WsArchiveError {
  const message = `the store ${quote(store)} and ${what} ${quote(path)} lie one inside the other`;
  return new WsArchiveError("STORE_INSIDE", message, "choose a store elsewhere with --store", { paths: [path] });
}

function keyInside(key: string, path: string, what: string): WsArchiveError {
  const message = `the key ${quote(key)} lies inside ${what} ${quote(path)}, and would be locked in with it`;
  const hint = "move the key elsewhere, and name it with --identity";
  return new WsArchiveError("KEY_INSIDE", message, hint, { paths: [path] });
}

/**
 * The refusal for a store, or a key with no backup, that the next restart will take while it would have spared one of
 * the roots.
 */
export function onlyInMemory({ store, keys }: Context, roots: Area[]): WsArchiveError | undefined {
  const isKeyLost = isInMemory(keys.identity) && (!fs.exists(keys.identity) || backupNotice(keys) !== undefined);
  if (!(isInMemory(store) || isKeyLost) || roots.every(({ location }) => isInMemory(location))) return undefined;
  const [what, place, hint] = isInMemory(store)
    ? ["store", store, "choose a store on a disk with --store"]
    : ["key", keys.identity, "choose a key on a disk with --identity, or back this one up with ws-archive key export"];
  const message = `the ${what} ${quote(place)} is on a file system in memory, so a restart would lose every snapshot`;
  return new WsArchiveError("IN_MEMORY", message, hint, { paths: [place] });
}

/** The top of the innermost checkout that a folder is in; the folder itself if there is none. */
export function checkoutAround(path: string): string {
  if (!fs.ifPresent(() => fs.lstat(path))?.isDirectory()) return path;
  requireEnterable(path);
  let top: string | undefined = path;
  while (top !== undefined && !isCheckout(top)) top = enclosing(top);
  return top ?? path;
}

/** Refuses what is not the top of a checkout, or with `plain` a folder of its own. */
export function requireWorkspaceRoots(paths: string[], plain: boolean): void {
  for (const path of paths) {
    const details = { paths: [path] };
    const stats = fs.ifPresent(() => fs.lstat(path));
    if (!stats) throw noSuchPath(path);
    if (!stats.isDirectory()) {
      throw new WsArchiveError(
        "NOT_A_FOLDER",
        `${quote(path)} is not a folder`,
        "give the top folder of a checkout",
        details,
      );
    }
    if (isCheckout(path)) continue;
    const top = enclosing(path);
    if (top !== undefined) {
      const message = `${quote(path)} is inside the checkout ${quote(top)}`;
      throw new WsArchiveError("INSIDE_CHECKOUT", message, "archive the top folder of the checkout instead", details);
    }
    if (!plain && !linksToOthers(path, paths)) throw notACheckout(path);
  }
}

/** A submodule's git state lies in its superproject's, so only a snapshot of that holds all of it. */
export function isSubmodule(path: string): boolean {
  const link = readGitFile(join(path, ".git"));
  if (!link?.includes("/modules/") || enclosing(path) === undefined) return false;
  return !fs.exists(resolve(path, link, "commondir"));
}

/** The roots that a workspace had last. */
export function lastRootsOf({ snapshots }: Workspace): string[] {
  return lastSnapshot(snapshots)?.paths ?? [];
}

/** The workspace that has a folder as one of its roots. One that was captured under several ids goes by the last. */
export function workspaceAt(workspaces: Workspace[], top: string): Workspace | undefined {
  const isFurtherRoot = (one: Workspace): boolean =>
    lastRootsOf(one).includes(top, 1) && !!checkoutAt(one, lastRootsOf(one)[0] as string);
  return latestOf([...ownersOf(workspaces, top), ...workspaces.filter(isFurtherRoot)]);
}

export function latestOf(workspaces: Workspace[]): Workspace | undefined {
  return workspaces.toSorted((a, b) => orderOf(b.snapshots.at(-1)) - orderOf(a.snapshots.at(-1)))[0];
}

export function isCheckout(path: string): boolean {
  return fs.exists(join(path, ".git")) || isJjWorkspace(path);
}

function enclosing(path: string): string | undefined {
  const [git, jj] = [enclosingCheckout(path), enclosingJjWorkspace(path)];
  return (jj ?? "").length > (git ?? "").length ? jj : git;
}

function requireEnterable(path: string): void {
  try {
    fs.exists(join(path, ".git"));
  } catch (error) {
    if (codeOf(error) !== "EACCES") throw error;
    const hint = "make it readable (chmod or chown)";
    throw new WsArchiveError("UNREADABLE", `${quote(path)} cannot be read`, hint, { paths: [path] });
  }
}

function notACheckout(path: string): WsArchiveError {
  const holdsCheckouts = fs.readdir(path).some((name) => isCheckout(join(path, name)));
  const hint = holdsCheckouts
    ? `archive the checkouts in it with ws-archive ${shellWord(path)}/*, or all of it as one folder with --plain`
    : "to archive a folder that is no checkout, add --plain";
  return new WsArchiveError("NOT_A_CHECKOUT", `${quote(path)} is not a git checkout`, hint, { paths: [path] });
}

/** A workspace of several checkouts may have a plain folder of links to them as a root. */
function linksToOthers(path: string, paths: string[]): boolean {
  const others = paths.filter((other) => other !== path);
  return (
    others.length > 0 && fs.readdir(path).some((name) => others.some((other) => isSamePlace(join(path, name), other)))
  );
}

/** Whether reaching one of the files needs anything in `root`: the file itself, or a link on the way to it. */
function passesThrough(files: string[], root: string): boolean {
  const links = new Set<string>();
  function follow(path: string): void {
    for (let step = path; step !== dirname(step) && links.size < MOST_LINKS; step = dirname(step)) {
      if (!fs.ifPresent(() => fs.lstat(step))?.isSymbolicLink()) continue;
      const link = join(fs.canonical(dirname(step)), basename(step));
      if (links.has(link)) continue;
      links.add(link);
      follow(resolve(dirname(link), fs.readlink(link)));
    }
  }
  for (const file of files) follow(file);
  return [...files, ...[...links].map((link) => dirname(link))].some((place) => liesWithin(place, root));
}

function homeFolders(): string[] {
  const homes = [homedir()];
  try {
    homes.push(userInfo().homedir);
  } catch {
    // A container may run as a user that has no account.
  }
  return [...new Set(homes)].filter((home) => home.startsWith("/"));
}
