// Writes to files of a repository that others use too.
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { WsArchiveError } from "../../report/errors.js";
import { quote } from "../../report/text.js";
import { syncPath } from "../../system/durable.js";
import * as fs from "../../system/fs.js";
import { decodeName } from "../../system/names.js";
import { type Repository, readRepository } from "../files/disk.js";
import { adopt, makeFolders, writeAdopted } from "../files/ownership.js";
import { linkUnlessTaken } from "../worktree-lock.js";
import { temporaryName } from "./job.js";

/** The files that a restore may lock. */
const SHARED_FILES = ["config", "config.worktree", "shallow", "info/exclude", "refs/stash"] as const;

const TRIES = 60;
const PAUSE_MS = 50;

/** Edits a file under git's own lock. */
export async function editShared(
  commonDir: string,
  name: (typeof SHARED_FILES)[number],
  token: string,
  edit: (text: string) => string,
): Promise<void> {
  const file = fs.canonical(`${commonDir}/${name}`);
  const read = (): string => decodeName(fs.ifPresent(() => fs.readFile(file)) ?? Buffer.alloc(0));
  const before = read();
  if (edit(before) === before) return;
  await withGitLock(commonDir, name, token, async (lock) => {
    const { mode, uid, gid } = fs.ifPresent(() => fs.stat(file)) ?? fs.stat(`${commonDir}/HEAD`);
    fs.chmod(lock, Number(mode & 0o777n) | 0o600);
    if (process.geteuid?.() === 0) fs.lchown(lock, Number(uid), Number(gid));
    if (!fs.exists(file)) adopt(readRepository(commonDir), lock);
    fs.writeFile(lock, edit(read()));
    await syncPath(lock);
    fs.rename(lock, file);
  });
}

/**
 * Holds git's own lock, `FILE.lock`. The lock is a second name of a file with our token in its name, which is how one
 * that a kill left is known to be ours.
 */
export async function withGitLock<T>(
  commonDir: string,
  name: (typeof SHARED_FILES)[number],
  token: string,
  action: (lock: string) => Promise<T>,
): Promise<T> {
  const file = fs.canonical(`${commonDir}/${name}`);
  const lock = `${file}.lock`;
  const ours = witnessOf(file, token);
  try {
    makeFolders(readRepository(commonDir), dirname(file));
    fs.writeFile(ours, "", "w", 0o600);
    for (let tries = 1; !linkUnlessTaken(ours, lock); tries++) {
      if (tries === TRIES) throw lockHeld(lock);
      await sleep(PAUSE_MS);
    }
    return await action(lock);
  } finally {
    release(file, token);
  }
}

/** Removes what a killed `editShared` left. */
export function releaseShared(commonDir: string, token: string): void {
  for (const name of SHARED_FILES) release(fs.canonical(`${commonDir}/${name}`), token);
}

function release(file: string, token: string): void {
  const ours = fs.ifPresent(() => fs.lstat(witnessOf(file, token)));
  if (!ours) return;
  if (fs.ifPresent(() => fs.lstat(`${file}.lock`))?.ino === ours.ino) fs.unlink(`${file}.lock`);
  fs.unlink(witnessOf(file, token));
}

/** Among refs it must end in `.lock`, or git would take it for a broken one. */
function witnessOf(file: string, token: string): string {
  return `${file}.${temporaryName(token, file.endsWith("/stash") ? "ours.lock" : "lock")}`;
}

function lockHeld(lock: string): WsArchiveError {
  const hint = "wait for that git command to end, or remove the file if none is running";
  return new WsArchiveError("IN_USE", `a git command holds ${quote(lock)}`, hint, { paths: [lock] });
}

/** Replaces one of a repository's files in one step. */
export function replaceShared(repository: Repository, file: string, token: string, text: string): void {
  const temporary = `${repository.commonDir}/${temporaryName(token, "file")}`;
  writeAdopted(repository, temporary, text);
  fs.rename(temporary, file);
}

/** Adds a file beneath `top`, whole or not at all, unless it is there. It is dropped if `isSound` then says no. */
export async function addShared(
  repository: Repository,
  top: string,
  path: string,
  token: string,
  chunks: AsyncIterable<Uint8Array>,
  isSound: () => boolean = () => true,
): Promise<void> {
  if (fs.exists(path)) return;
  const temporary = `${top}/${temporaryName(token, "file")}`;
  makeFolders(repository, dirname(path));
  const fd = fs.open(temporary, "w");
  try {
    for await (const chunk of chunks) await fs.writeAllAsync(fd, chunk);
    await fs.fsync(fd);
  } finally {
    fs.close(fd);
  }
  adopt(repository, temporary);
  if (isSound()) fs.rename(temporary, path);
  else fs.unlink(temporary);
}
