// A worktree is registered by having its private directory under the repository's `worktrees`.
import { basename, dirname } from "node:path";
import { codeOf, type Notice, WsArchiveError } from "../../report/errors.js";
import { FORBIDDEN, unless } from "../../report/expected.js";
import { quote, shellWord } from "../../report/text.js";
import type { ObjectFormat } from "../../snapshot/git-record.js";
import * as fs from "../../system/fs.js";
import { isSamePlace } from "../../system/same-place.js";
import { filterPaced } from "../../system/threads/pace.js";
import { linksTo, ownerOf, registrationsOf } from "../capture/obstacles.js";
import { Malformed } from "../files/bytes.js";
import { filesIn, namesIn, type Repository, readBytes, removeOurs } from "../files/disk.js";
import { readIndex } from "../files/index-file.js";
import { makeFolders, writeAdopted } from "../files/ownership.js";
import { isOurLock, lockText, readLock, unlockPrivate } from "../worktree-lock.js";
import { type AttachJob, temporaryName } from "./job.js";
import { replaceStaged } from "./staged.js";

const TRIES = 20;
const REPLACED = ".ws-archive-replaced";

/**
 * Deals with registrations that still name the restore's path, though their checkout is gone: git allows one for a
 * path. One that holds nothing but what the snapshot does is replaced. Any other keeps its state and gives up the path.
 * Returns the latter, which hold no branch against the restore.
 */
export async function vacatePath({ repository, path, staged, token, notices }: AttachJob): Promise<string[]> {
  const { commonDir, objectFormat } = repository;
  const kept = registeredAt(commonDir, path + REPLACED);
  for (const privateDir of registeredAt(commonDir, path)) {
    if ((await holdsTheSame(privateDir, staged, objectFormat)) && !(await wasRenamed(path, privateDir, token))) {
      await unregister(privateDir, token);
      continue;
    }
    if (readLock(privateDir) !== undefined) {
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
  const temporary = `${repository.commonDir}/${temporaryName(token, "file")}`;
  writeAdopted(repository, temporary, `${path}${REPLACED}/.git\n`);
  fs.rename(temporary, `${privateDir}/gitdir`);
  const message = `Git still had another state of a worktree at this path; it stays in ${quote(privateDir)} until you run git worktree prune.`;
  return { code: "registration-set-aside", message, paths: [privateDir] };
}

/** Whether a folder beside `path` still uses the registration. A checkout that was moved further leaves no trace. */
async function wasRenamed(path: string, privateDir: string, token: string): Promise<boolean> {
  const parent = dirname(path);
  const others = unless(FORBIDDEN, () => namesIn(parent))?.filter((name) => !name.endsWith(`-${token}`)) ?? [];
  const isUser = (name: string): boolean => unless(FORBIDDEN, () => linksTo(`${parent}/${name}`, privateDir)) ?? false;
  return (await filterPaced(others, isUser)).length > 0;
}

/** Whether `staged` has every file of `old`. An index counts by its entries: `git status` rewrites the rest. */
async function holdsTheSame(old: string, staged: string, format: ObjectFormat): Promise<boolean> {
  for (const file of filesIn(old)) {
    const [theirs, ours] = [old, staged].map((folder) => readBytes(`${folder}/${file}`, 2 ** 30));
    if (theirs && ours?.equals(theirs)) continue;
    const [target, restored] = [old, staged].map((folder) => targetOf(`${folder}/${file}`));
    if (target !== undefined && target === restored) continue;
    if (basename(file) !== "index") return false;
    const listing = await listIndex(dirname(`${old}/${file}`), format);
    if (listing === undefined || listing !== (await listIndex(dirname(`${staged}/${file}`), format))) return false;
  }
  return true;
}

function targetOf(path: string): string | undefined {
  return fs.ifPresent(() => fs.lstat(path))?.isSymbolicLink() ? fs.readlink(path) : undefined;
}

async function listIndex(gitDir: string, format: ObjectFormat): Promise<string | undefined> {
  try {
    const { entries } = await readIndex(gitDir, format);
    return entries.map(({ path, mode, oid, stage }) => `${mode} ${oid} ${stage} ${path}`).join("\0");
  } catch (error) {
    if (error instanceof Malformed) return undefined;
    throw error;
  }
}

/** The archived name, or like git the first that is free with a number after it. */
export function freeRegistration(commonDir: string, wanted: string, reserved: string[] = []): string {
  for (let count = 0; ; count++) {
    const path = `${commonDir}/worktrees/${wanted}${count || ""}`;
    if (!fs.exists(path) && !reserved.includes(path)) return path;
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
