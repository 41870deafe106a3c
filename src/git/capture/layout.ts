// Finds the checkouts and git directories of a workspace, from the walk and the files that link them.

import { basename, dirname } from "node:path";
import { type Notice, WsArchiveError } from "../../report/errors.js";
import { quote } from "../../report/text.js";
import { type Area, type Entry, homeOf } from "../../snapshot/entry.js";
import { isWithin, parentOf } from "../../system/names.js";
import { eachPaced } from "../../system/threads/pace.js";
import { settingOf } from "../files/config.js";
import { hasValidHead, isRepository, readGitFile, readSettings, readValue } from "../files/disk.js";
import { remotesOf } from "../files/remotes.js";
import { entryAt, follow, now } from "../places.js";
import { isOurLock } from "../worktree-lock.js";
import { dependentObstacles, isPresent, ownerOf, withSubmodules, worktreeObstacles } from "./obstacles.js";
import type { Checkout, GitLayout } from "./types.js";

export async function findCheckouts(roots: Area[], entries: Entry[], signal?: AbortSignal): Promise<GitLayout> {
  const checkouts: Checkout[] = [];
  const found: string[] = [];
  const unknown: string[] = [];
  const notices: Notice[] = [];
  await eachPaced(
    entries,
    (entry) => {
      if (entry.path.endsWith("/HEAD")) {
        const folder = homeOf(roots, parentOf(entry.path));
        if (isRepository(now(roots, folder))) found.push(folder);
      } else if (entry.path.endsWith("/.git")) {
        const checkout = examine(roots, entry);
        if (typeof checkout !== "string") checkouts.push(checkout);
        else {
          const path = homeOf(roots, entry.path);
          unknown.push(parentOf(entry.path));
          const message = `${quote(path)} ${checkout}, so it is saved as it is, with no git state.`;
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
function requireOutsideGitDir(roots: Area[], { kind, path, gitDir, commonDir }: Checkout): void {
  if (kind !== "linked" || !isWithin(path, gitDir) || entryAt(roots, commonDir) !== undefined) return;
  throw new WsArchiveError(
    "INSIDE_CHECKOUT",
    `the worktree ${quote(path)} shares its folder with git's own record of it, so its git state cannot be saved`,
    `archive all of ${quote(commonDir)} with --plain, or move the work to a worktree made elsewhere with git worktree add`,
    { paths: [path] },
  );
}

function rootOrder(roots: Area[], { prefix }: Checkout): number {
  return roots.findIndex((root) => isWithin(prefix, root.name));
}

/** The checkout that a `.git` entry makes of its folder, or why it makes none. */
function examine(roots: Area[], entry: Entry): Checkout | string {
  const dotGit = homeOf(roots, entry.path);
  const place = { prefix: parentOf(entry.path), path: dirname(dotGit) };
  const text = entry.type === "file" ? readGitFile(now(roots, dotGit)) : ".git";
  if (text === undefined) return "is not a link to a git directory";
  const gitDir = follow(roots, place.path, text);
  const common = readValue(`${now(roots, gitDir)}/commondir`);
  const commonDir = common === undefined ? gitDir : follow(roots, gitDir, common);
  if (!hasValidHead(now(roots, gitDir)) || !isRepository(now(roots, commonDir))) {
    return gitDir === dotGit ? "is not a whole repository" : `points at ${quote(gitDir)}, which is no git directory`;
  }
  if (gitDir === dotGit) return { ...place, kind: "standalone", gitDir, commonDir };

  const isLinked = commonDir !== gitDir;
  if (isLinked && (entry.type !== "file" || dirname(gitDir) !== `${commonDir}/worktrees`)) {
    return "is not linked to its repository the way git links a worktree";
  }
  const owner = isLinked ? ownerOf(roots, gitDir) : separateOwner(roots, gitDir);
  // An owner that is absent under our own lock is only hidden, while it is archived or restored.
  if (owner !== undefined && owner !== dotGit && (isPresent(roots, owner) || isOurLock(now(roots, gitDir)))) {
    return `belongs to the checkout at ${quote(dirname(owner))}`;
  }
  return { ...place, kind: isLinked ? "linked" : "separate", gitDir, commonDir };
}

function separateOwner(roots: Area[], gitDir: string): string | undefined {
  const workTree = settingOf(readSettings(`${now(roots, gitDir)}/config`), "core.worktree");
  if (workTree && !workTree.includes("\0")) return `${follow(roots, gitDir, workTree)}/.git`;
  return basename(gitDir) === ".git" ? gitDir : undefined;
}
