// A worktree is registered by having its private directory under the repository's `worktrees`.
import { randomBytes } from "node:crypto";
import { basename, dirname } from "node:path";
import { codeOf, type Notice, WsArchiveError } from "../../report/errors.js";
import { quote, shellWord } from "../../report/text.js";
import { removeOurs } from "../../system/discard.js";
import * as fs from "../../system/fs.js";
import { isSamePlace } from "../../system/same-place.js";
import { ownerOf, registrationsOf } from "../capture/obstacles.js";
import type { Repository } from "../files/disk.js";
import { makeFolders } from "../files/ownership.js";
import { isOurLock, lockText, readLock, unlockPrivate } from "../worktree-lock.js";
import { type AttachJob, temporaryName } from "./job.js";
import { replaceShared } from "./shared-file.js";
import { replaceStaged } from "./staged.js";

const TRIES = 20;
const REPLACED = ".ws-archive-replaced";

/**
 * Deals with registrations that still name the restore's path: git allows one for a path. Their checkouts may only have
 * been moved, so each keeps its state and gives up the path. Returns them.
 */
export function vacatePath({ repository, path, staged, token, notices }: AttachJob): string[] {
  const { commonDir } = repository;
  const kept = registeredAt(commonDir, path + REPLACED);
  for (const privateDir of registeredAt(commonDir, path)) {
    // A lock that the snapshot holds too is this workspace's own, and comes back with it.
    const lock = readLock(privateDir);
    if (lock !== undefined && lock !== readLock(staged)) {
      const hint = `run git -C ${shellWord(commonDir)} worktree unlock ${shellWord(path)}, or restore to another place with --to DIR`;
      throw new WsArchiveError("PATH_TAKEN", `git has a locked worktree registered at ${quote(path)}`, hint, {
        paths: [path],
      });
    }
    notices.push(setAside(repository, privateDir, path, token));
    kept.push(privateDir);
  }
  return kept;
}

/** The registrations that point back at the checkout `path`. */
export function registeredAt(commonDir: string, path: string): string[] {
  return registrationsOf([], commonDir).filter((privateDir) => {
    const owner = ownerOf([], privateDir);
    return owner !== undefined && basename(owner) === ".git" && isSamePlace(dirname(owner), path);
  });
}

/** Points a registration at a place that does not exist. It keeps its state, and `git worktree prune` may take it. */
export function setAside(repository: Repository, privateDir: string, path: string, token: string): Notice {
  replaceShared(repository, `${privateDir}/gitdir`, token, `${path}${REPLACED}/.git\n`);
  const first = readLock(privateDir) === undefined ? "" : ", once you have deleted the file named locked there";
  const message = `Git still had an earlier worktree registered at this path, in ${quote(privateDir)}. If you moved that one, run git worktree repair in it. Otherwise git worktree prune clears it away${first}.`;
  return { code: "registration-set-aside", message, paths: [privateDir] };
}

/**
 * The archived name, or like git the first that is free with a number after it. A checkout that was moved with `mv`
 * goes on using its name, even once git has pruned that. So unless an archive freed the name, it gets a random part.
 */
export function freeRegistration(commonDir: string, wanted: string, wasFreed: boolean): string {
  const name = wasFreed ? wanted : `${wanted.replace(/-[0-9a-f]{8}$/, "")}-${randomBytes(4).toString("hex")}`;
  for (let count = 0; ; count++) {
    const path = `${commonDir}/worktrees/${name}${count || ""}`;
    if (!fs.exists(path)) return path;
  }
}

/** Moves the staged directory into place, locked against `git worktree prune` and marked as ours. */
export async function register({ staged, token, repository }: AttachJob, privateDir: string): Promise<void> {
  replaceStaged(staged, markOf(token), "");
  // A lock that a person had set comes back, and serves as well.
  if (readLock(staged) === undefined || isOurLock(staged)) replaceStaged(staged, "locked", lockText(token));
  for (let tries = 1; ; tries++) {
    try {
      makeFolders(repository, dirname(privateDir));
      return fs.rename(staged, privateDir);
    } catch (error) {
      // `git worktree prune` removes the folder whenever it finds it empty.
      if (codeOf(error) !== "ENOENT" || tries === TRIES) throw error;
    }
  }
}

function markOf(token: string): string {
  return temporaryName(token, "mark");
}

function ourRegistrations(commonDir: string, token: string): string[] {
  return registrationsOf([], commonDir).filter((privateDir) => fs.exists(`${privateDir}/${markOf(token)}`));
}

export async function unlockRegistrations(commonDir: string, token: string): Promise<void> {
  for (const privateDir of ourRegistrations(commonDir, token)) {
    await unlockPrivate(privateDir, token);
    fs.unlink(`${privateDir}/${markOf(token)}`);
  }
}

/** The private directory leaves `worktrees` in one step, so that git never sees half of it. */
async function unregister(privateDir: string, token: string): Promise<void> {
  const old = `${dirname(dirname(privateDir))}/${temporaryName(token, "old")}`;
  fs.rename(privateDir, old);
  await removeOurs(old);
}

export async function undoRegistrations(commonDir: string, token: string): Promise<void> {
  await removeOurs(`${commonDir}/${temporaryName(token, "old")}`);
  for (const privateDir of ourRegistrations(commonDir, token)) await unregister(privateDir, token);
  if (fs.ifPresent(() => fs.lstat(`${commonDir}/worktrees`))?.isDirectory()) fs.rmdirIfEmpty(`${commonDir}/worktrees`);
}

/** Whether `setAside` wrote this as a registration's owner. */
export function isSetAside(owner: string): boolean {
  return owner.endsWith(`${REPLACED}/.git`);
}
