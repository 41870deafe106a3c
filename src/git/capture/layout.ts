// Finds the checkouts and git directories of a workspace, from the walk and the files that link them.

import { basename, dirname } from "node:path";
import { type Notice, WsArchiveError } from "../../report/errors.js";
import { quote, shellWord } from "../../report/text.js";
import { type Area, type Entry, homeOf, rootName } from "../../snapshot/entry.js";
import * as fs from "../../system/fs.js";
import { isWithin, parentOf } from "../../system/names.js";
import { eachPaced } from "../../system/threads/pace.js";
import { settingOf } from "../files/config.js";
import {
  hasValidHead,
  isFolder,
  isRepository,
  readGitFile,
  readRepository,
  readSettings,
  readValue,
} from "../files/disk.js";
import { remotesOf } from "../files/remotes.js";
import { entryAt, follow, now } from "../places.js";
import { isOurLock } from "../worktree-lock.js";
import { dependentObstacles, isPresent, ownerOf, withSubmodules, worktreeObstacles } from "./obstacles.js";
import type { GitCheckout, GitLayout } from "./types.js";

export async function findCheckouts(roots: Area[], entries: Entry[], signal?: AbortSignal): Promise<GitLayout> {
  const checkouts: GitCheckout[] = [];
  const found: string[] = [];
  const unknown: string[] = [];
  const notices: Notice[] = [];
  await eachPaced(
    entries,
    (entry) => {
      // Some disks list every name in lower case.
      if (entry.path.endsWith("/HEAD") || entry.path.endsWith("/head")) {
        const folder = homeOf(roots, parentOf(entry.path));
        if (isRepository(now(roots, folder))) found.push(folder);
      } else if (entry.path.endsWith("/.git")) {
        const checkout = examine(roots, entry.path);
        if (!("problem" in checkout)) checkouts.push(checkout);
        else {
          const path = homeOf(roots, entry.path);
          unknown.push(parentOf(entry.path));
          const message = `${quote(path)} ${checkout.problem}, so it is saved as it is, with no git state.`;
          notices.push({ code: "git-link-not-followed", message, paths: [path] });
        }
      }
    },
    signal,
  );
  checkouts.sort((a, b) => rootOrder(roots, a) - rootOrder(roots, b) || a.prefix.length - b.prefix.length);

  for (const checkout of checkouts) requireOutsideGitDir(roots, checkout);
  const external = checkouts.filter(({ kind, gitDir }) => kind === "linked" && entryAt(roots, gitDir) === undefined);
  // A worktree of a submodule may have its repository inside another's private directory.
  const shared = external.filter((one) => !external.some((other) => isWithin(one.commonDir, other.gitDir)));
  const privateAreas = shared.map((checkout, index) => {
    checkout.members = `git/${index}`;
    return { name: `git/${index}/private`, path: checkout.gitDir, location: checkout.gitDir };
  });
  const areas = [...roots, ...privateAreas];
  const privateDirs = privateAreas.map((area) => area.path);
  const repositories = withSubmodules(areas, [...found, ...privateDirs]).filter((path) => !privateDirs.includes(path));
  for (const { path, gitDir } of checkouts.filter((checkout) => entryAt(areas, checkout.gitDir) === undefined)) {
    const message = `The git directory of ${quote(path)} is ${quote(gitDir)}, outside the workspace: it stays there and is not in the snapshot.`;
    notices.push({ code: "git-directory-outside", message, paths: [gitDir] });
  }
  for (const { path, commonDir } of checkouts) {
    const { refStore } = readRepository(now(areas, commonDir));
    if (refStore === undefined || entryAt(areas, follow(areas, refStore, ".")) !== undefined) continue;
    const message = `The refs and reflogs of ${quote(path)} are in ${quote(refStore)} (extensions.refStorage): they stay there and are not in the snapshot.`;
    notices.push({ code: "refs-outside", message, paths: [refStore] });
  }
  const obstacles = [
    ...shared.flatMap(({ path, gitDir }) => worktreeObstacles(areas, path, gitDir)),
    ...dependentObstacles(areas, repositories),
  ];
  const first = checkouts.find(({ prefix }) => prefix === roots[0]?.name);
  const project =
    first && (remotesOf(readSettings(`${now(areas, first.commonDir)}/config`))[0]?.url ?? first.commonDir);
  return { checkouts, repositories, unknown, privateAreas, notices, obstacles, project };
}

/** `git worktree add worktrees/NAME` in a bare repository makes one folder both the checkout and its registration. */
function requireOutsideGitDir(roots: Area[], { kind, path, gitDir, commonDir }: GitCheckout): void {
  if (kind !== "linked" || !isWithin(path, gitDir) || entryAt(roots, commonDir) !== undefined) return;
  throw new WsArchiveError(
    "INSIDE_CHECKOUT",
    `the worktree ${quote(path)} shares its folder with git's own record of it, so its git state cannot be saved`,
    `archive all of ${quote(commonDir)} with --plain, or move the work to a worktree made elsewhere with git worktree add`,
    { paths: [path] },
  );
}

function rootOrder(roots: Area[], { prefix }: GitCheckout): number {
  return roots.findIndex((root) => isWithin(prefix, root.name));
}

/** The refusal for a root whose `.git` may stand for git state that cannot be found or saved. */
export function unsavedGitState(root: string): WsArchiveError | undefined {
  if (!fs.exists(`${root}/.git`)) return undefined;
  const found = examine([{ name: rootName(0), path: root, location: root }], `${rootName(0)}/.git`);
  if (!("problem" in found) || !found.mayHideState) return undefined;
  return new WsArchiveError(
    "GIT_STATE_UNSAVED",
    `${quote(`${root}/.git`)} ${found.problem}, so its commits and staged changes cannot be saved`,
    `if the repository was moved, run git worktree repair ${shellWord(root)} in it; or archive the files alone with --plain`,
    { paths: [root] },
  );
}

interface NoCheckout {
  problem: string;
  /** False where there is nothing to lose: all is in the workspace, is another checkout's, or has been pruned. */
  mayHideState: boolean;
}

/** The checkout that a `.git` entry makes of its folder, or why it makes none. */
function examine(roots: Area[], entry: string): GitCheckout | NoCheckout {
  const dotGit = homeOf(roots, entry);
  const place = { prefix: parentOf(entry), path: dirname(dotGit) };
  const text = readGitFile(now(roots, dotGit)) ?? (isFolder(now(roots, dotGit)) ? ".git" : undefined);
  if (text === undefined) return { problem: "is not a link to a git directory", mayHideState: true };
  const gitDir = follow(roots, place.path, text);
  const common = readValue(`${now(roots, gitDir)}/commondir`);
  const commonDir = common === undefined ? gitDir : follow(roots, gitDir, common);
  if (!hasValidHead(now(roots, gitDir)) || !isRepository(now(roots, commonDir))) {
    const isPruned =
      !isPresent(roots, gitDir) && basename(dirname(gitDir)) === "worktrees" && isRepository(dirname(dirname(gitDir)));
    return {
      problem:
        gitDir === dotGit ? "is not a whole repository" : `points at ${quote(gitDir)}, which is no git directory`,
      mayHideState: !isPruned && entryAt(roots, gitDir) === undefined,
    };
  }
  if (gitDir === dotGit) return { ...place, kind: "standalone", gitDir, commonDir };

  const isLinked = commonDir !== gitDir;
  // A symbolic link to a `.git` file: the path in that file could not follow the workspace to a new place.
  const isIndirect = fs.lstat(now(roots, dotGit)).isSymbolicLink() && !isFolder(now(roots, follow(roots, dotGit, ".")));
  if (isLinked && (isIndirect || dirname(gitDir) !== `${commonDir}/worktrees`)) {
    return { problem: "is not linked to its repository the way git links a worktree", mayHideState: true };
  }
  const owner = isLinked ? ownerOf(roots, gitDir) : separateOwner(roots, gitDir);
  // An owner that is absent under our own lock is only hidden, while it is archived or restored.
  if (owner !== undefined && owner !== dotGit && (isPresent(roots, owner) || isOurLock(now(roots, gitDir)))) {
    return { problem: `belongs to the checkout at ${quote(dirname(owner))}`, mayHideState: false };
  }
  return { ...place, kind: isLinked ? "linked" : "separate", gitDir, commonDir };
}

function separateOwner(roots: Area[], gitDir: string): string | undefined {
  const workTree = settingOf(readSettings(`${now(roots, gitDir)}/config`), "core.worktree");
  if (workTree && !workTree.includes("\0")) return `${follow(roots, gitDir, workTree)}/.git`;
  return basename(gitDir) === ".git" ? gitDir : undefined;
}
