// A repository's linked worktrees, as its registrations give them.
import { basename, dirname } from "node:path";
import { linksTo, ownerOf, registrationsOf } from "./capture/obstacles.js";
import { findRepository, readGitFile } from "./files/disk.js";
import { follow } from "./places.js";

export interface LinkedWorktree {
  path: string;
  privateDir: string;
  commonDir: string;
}

export interface Registered {
  worktrees: LinkedWorktree[];
  /** Where git believes a worktree to be, and none is: it was moved or deleted, or its disk is not mounted. */
  missing: string[];
}

/** A registration counts only if its folder points back at it, so that an edited one cannot lead to another folder. */
export function registeredWorktrees(commonDir: string): Registered {
  const found: Registered = { worktrees: [], missing: [] };
  for (const privateDir of registrationsOf([], commonDir)) {
    const owner = ownerOf([], privateDir);
    if (owner === undefined) continue;
    const path = dirname(owner);
    if (linksTo(path, privateDir)) found.worktrees.push({ path, privateDir, commonDir });
    else found.missing.push(path);
  }
  return found;
}

/** The linked worktree whose top folder is `path`. Undefined for a main checkout, a submodule and any other folder. */
export function linkedWorktreeAt(path: string): LinkedWorktree | undefined {
  const link = readGitFile(`${path}/.git`);
  const commonDir = link === undefined ? undefined : findRepository(path);
  if (link === undefined || commonDir === undefined) return undefined;
  const privateDir = follow([], path, link);
  return dirname(privateDir) === `${commonDir}/worktrees` ? { path, privateDir, commonDir } : undefined;
}

/** How people know a repository: by its main checkout, or by its git directory if it is bare. */
export function repositoryName(commonDir: string): string {
  return basename(commonDir) === ".git" ? dirname(commonDir) : commonDir;
}
