// Why a workspace can be saved but not removed.
import { dirname } from "node:path";
import { WsArchiveError } from "../../report/errors.js";
import { succeeds, UNREACHABLE, UNWRITABLE, unless } from "../../report/expected.js";
import { quote, quoteSome, shellWord } from "../../report/text.js";
import { type Area, homeOf } from "../../snapshot/entry.js";
import { type GitRecord, privateAreasOf, sharedCheckouts } from "../../snapshot/git-record.js";
import * as fs from "../../system/fs.js";
import { isWithin } from "../../system/names.js";
import { isHeldInPlace } from "../../system/platform/flags.js";
import { isSamePlace } from "../../system/same-place.js";
import { isRepository, namesIn, readGitFile, readRepository, readValue } from "../files/disk.js";
import { entryAt, follow, followToEntry, now } from "../places.js";
import { isOurLock, lockedError, readLock } from "../worktree-lock.js";
import { lackingObjects } from "./damage.js";

const OR_KEEP = "or take a snapshot without removing the checkout with --keep";

/** The obstacles as they are now, from the record alone. */
export function removalObstacles(record: GitRecord, roots: Area[]): WsArchiveError[] {
  const areas = [...roots, ...privateAreasOf(record)];
  const held = record.filter(({ gitDir }) => !gitDir.startsWith("/")).map(({ gitDir }) => homeOf(areas, gitDir));
  return [
    ...lackingObjects(record),
    ...sharedCheckouts(record).flatMap(({ prefix, shared }) =>
      worktreeObstacles(areas, homeOf(areas, prefix), shared.privateDir),
    ),
    ...dependentObstacles(areas, withSubmodules(areas, held)),
  ];
}

/** The `.git` file that a private directory points back at. */
export function ownerOf(areas: readonly Area[], privateDir: string): string | undefined {
  const text = readValue(`${now(areas, privateDir)}/gitdir`);
  return text && followToEntry(areas, privateDir, text);
}

/** Whether the checkout that a private directory points back at is there, and points at it. */
export function hasCheckout(privateDir: string): boolean {
  const owner = ownerOf([], privateDir);
  return owner !== undefined && linksTo(dirname(owner), privateDir);
}

export function linksTo(checkout: string, privateDir: string): boolean {
  const text = readGitFile(`${checkout}/.git`);
  return text !== undefined && isSamePlace(follow([], checkout, text), privateDir);
}

export function isPresent(areas: readonly Area[], path: string): boolean {
  return unless(UNREACHABLE, () => fs.lstat(now(areas, path))) !== undefined;
}

export function worktreeObstacles(areas: readonly Area[], checkout: string, privateDir: string): WsArchiveError[] {
  if (!fs.exists(privateDir)) return [];
  const isLocked = readLock(privateDir) !== undefined && !isOurLock(privateDir);
  return [
    ...(isLocked ? [lockedError(privateDir, checkout)] : []),
    ...ifMoved(areas, checkout, privateDir),
    ...ifRefsOutside(checkout, dirname(dirname(privateDir))),
    ...ifImmovable(privateDir),
  ];
}

function ifRefsOutside(checkout: string, commonDir: string): WsArchiveError[] {
  const { refStore } = readRepository(commonDir);
  if (refStore === undefined) return [];
  const problem = `git keeps the HEAD and reflog of ${quote(checkout)} in ${quote(refStore)} (extensions.refStorage), from where they could not be put back`;
  const hint = "save its files and commits without removing it, with --keep";
  return [new WsArchiveError("GIT_STATE_UNSAVED", problem, hint, { paths: [refStore] })];
}

/** Removal renames the private directory to the top of the repository. A restore does the reverse, and adds a pack. */
function ifImmovable(privateDir: string): WsArchiveError[] {
  const [holder, commonDir] = [dirname(privateDir), dirname(dirname(privateDir))];
  const [own, outer] = [fs.stat(privateDir), fs.stat(holder)];
  const isSticky =
    (outer.mode & 0o1000n) !== 0n && ![0, Number(own.uid), Number(outer.uid)].includes(process.geteuid?.() ?? 0);
  const folders = [commonDir, holder, privateDir, `${commonDir}/objects`, `${commonDir}/objects/pack`];
  const closed = isSticky ? holder : folders.find((folder) => !isWritable(folder));
  function refusal(cause: string, wayOut: string, path: string): WsArchiveError[] {
    const problem = `git's registration ${quote(privateDir)} could not be removed and put back: ${cause}`;
    return [new WsArchiveError("UNDELETABLE", problem, `${wayOut}, ${OR_KEEP}`, { paths: [path] })];
  }
  if (closed !== undefined)
    return refusal(`${quote(closed)} cannot be written to`, "make that folder writable (chmod or chown)", closed);
  if (own.dev !== fs.stat(commonDir).dev)
    return refusal("it is on another disk than its repository", "move it to that disk", privateDir);
  const stuck = [holder, privateDir].find(isHeldInPlace);
  if (stuck === undefined) return [];
  return refusal(
    `${quote(stuck)} or the folder around it is append-only`,
    "clear that flag (chattr -a, or chflags nouappnd)",
    stuck,
  );
}

function isWritable(folder: string): boolean {
  return succeeds(UNWRITABLE, () => fs.ifPresent(() => fs.access(folder, fs.constants.W_OK | fs.constants.X_OK)));
}

function ifMoved(areas: readonly Area[], checkout: string, privateDir: string): WsArchiveError[] {
  const owner = ownerOf(areas, privateDir);
  if (owner === `${checkout}/.git`) return [];
  const problem =
    owner === undefined
      ? `git does not know where the worktree ${quote(checkout)} is`
      : `git has the worktree ${quote(checkout)} registered at ${quote(dirname(owner))}`;
  const hint = `if it was moved, run git -C ${shellWord(checkout)} worktree repair; ${OR_KEEP}`;
  return [new WsArchiveError("WORKTREE_MOVED", problem, hint, { paths: [checkout] })];
}

/** Refuses for each git directory that a worktree outside the workspace would break without. */
export function dependentObstacles(areas: readonly Area[], gitDirs: string[]): WsArchiveError[] {
  return gitDirs.flatMap((gitDir) => {
    const outside = registrationsOf(areas, gitDir).flatMap((privateDir) => {
      const owner = ownerOf(areas, privateDir);
      if (owner === undefined || entryAt(areas, owner) !== undefined) return [];
      const text = readGitFile(owner);
      const isLive = text !== undefined && isWithin(follow(areas, dirname(owner), text), gitDir);
      // A locked one may be on a disk that is not plugged in.
      return isLive || readLock(now(areas, privateDir)) !== undefined ? [dirname(owner)] : [];
    });
    if (outside.length === 0) return [];
    const problem = `worktrees outside the workspace depend on ${quote(gitDir)}: ${quoteSome(outside)}`;
    const hint = `archive or remove those worktrees first, ${OR_KEEP}`;
    return [new WsArchiveError("HAS_WORKTREES", problem, hint, { paths: outside })];
  });
}

export function registrationsOf(areas: readonly Area[], gitDir: string): string[] {
  return namesIn(`${now(areas, gitDir)}/worktrees`).map((name) => `${gitDir}/worktrees/${name}`);
}

/** The git directories, and the repositories of their submodules at any depth. */
export function withSubmodules(areas: readonly Area[], gitDirs: string[]): string[] {
  const found = new Set(gitDirs);
  const search = (folder: string): void => {
    if (!fs.ifPresent(() => fs.lstat(now(areas, folder)))?.isDirectory()) return;
    if (isRepository(now(areas, folder))) found.add(folder);
    else for (const name of namesIn(now(areas, folder))) search(`${folder}/${name}`);
  };
  for (const gitDir of found) {
    for (const holder of [gitDir, ...registrationsOf(areas, gitDir)]) search(`${holder}/modules`);
  }
  return [...found];
}
