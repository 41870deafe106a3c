// The refusals that concern where a workspace is, and need no walk.
import { homedir, userInfo } from "node:os";
import { basename, dirname, join } from "node:path";
import type { Context } from "../call/context.js";
import { noSuchPath } from "../call/given.js";
import { enclosingCheckout } from "../git/index.js";
import { codeOf, WsArchiveError } from "../report/errors.js";
import { quote, shellWord } from "../report/text.js";
import { isRoots, MOST_ROOTS } from "../snapshot/manifest.js";
import * as fs from "../system/fs.js";
import { isWithin } from "../system/names.js";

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
    if (path === "/" || homeFolders().some((home) => isWithin(home, path))) {
      const what = path === "/" ? "is the root of the file system" : "is or holds the home folder";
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
  if (isRoots(paths)) return;
  const message = `a workspace has at most ${MOST_ROOTS} paths, and none inside another`;
  throw new WsArchiveError("USAGE", message, "give each checkout once");
}

/** Refuses a folder whose removal would take the store or the key with it. */
export function requireApart({ store, keys }: Context, path: string, what: string): void {
  const details = { paths: [path] };
  if (passesThrough(store, path) || isWithin(path, fs.canonical(store))) {
    const message = `the store ${quote(store)} and ${what} ${quote(path)} lie one inside the other`;
    throw new WsArchiveError("STORE_INSIDE", message, "choose a store elsewhere with --store", details);
  }
  if (passesThrough(keys.identity, path)) {
    const message = `the key ${quote(keys.identity)} lies inside ${what} ${quote(path)}, and would be locked in with it`;
    throw new WsArchiveError("KEY_INSIDE", message, "move the key elsewhere, and name it with --identity", details);
  }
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
    if (fs.exists(join(path, ".git"))) continue;
    const top = enclosingCheckout(path);
    if (top !== undefined) {
      const message = `${quote(path)} is inside the checkout ${quote(top)}`;
      throw new WsArchiveError("INSIDE_CHECKOUT", message, "archive the top folder of the checkout instead", details);
    }
    if (!plain && !linksToOthers(path, paths)) throw notACheckout(path);
  }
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
  const holdsCheckouts = fs.readdir(path).some((name) => fs.exists(join(path, name, ".git")));
  const hint = holdsCheckouts
    ? `archive the checkouts in it with ws-archive ${shellWord(path)}/*, or all of it as one folder with --plain`
    : "to archive a folder that is no checkout, add --plain";
  return new WsArchiveError("NOT_A_CHECKOUT", `${quote(path)} is not a git checkout`, hint, { paths: [path] });
}

/** A workspace of several checkouts may have a plain folder of links to them as a root. */
function linksToOthers(path: string, paths: string[]): boolean {
  const others = paths.filter((other) => other !== path);
  return others.length > 0 && fs.readdir(path).some((name) => others.includes(fs.canonical(join(path, name))));
}

/** Whether reaching `file` needs anything in `root`: the file itself, or a link on the way to it. */
function passesThrough(file: string, root: string): boolean {
  if (isWithin(fs.canonical(file), root)) return true;
  for (let step = file; step !== dirname(step); step = dirname(step)) {
    if (isWithin(join(fs.canonical(dirname(step)), basename(step)), root)) return true;
  }
  return false;
}

function homeFolders(): string[] {
  const homes = [homedir()];
  try {
    homes.push(userInfo().homedir);
  } catch {
    // A container may run as a user that has no account.
  }
  return homes.filter((home) => home.startsWith("/")).map(canonicalIfVisible);
}

function canonicalIfVisible(path: string): string {
  try {
    return fs.canonical(path);
  } catch (error) {
    if (codeOf(error) === "EACCES") return path;
    throw error;
  }
}
