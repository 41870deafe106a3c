// The one seam to the file system. It takes and gives names as names.ts spells them, and looks each call up
// when it is made, so that a test can fail them in turn. Calls that can take long are asynchronous.
import nodeFs, { type BigIntStats, type StatsFs } from "node:fs";
import { createRequire } from "node:module";
import { basename, dirname, join, resolve } from "node:path";
import { codeOf } from "../report/errors.js";
import { MISSING, OCCUPIED, succeeds, UNSEEN, UNWRITABLE, unless } from "../report/expected.js";
import { decodeName, encodeName, foldName, isWithin, otherSpellings } from "./names.js";
import { platform } from "./platform/current.js";

// Electron's `fs` takes *.asar files for folders.
const native: typeof nodeFs = process.versions.electron ? createRequire(process.execPath)("original-fs") : nodeFs;

export const { constants } = nodeFs;
export type Stats = BigIntStats;

const BIGINT = { bigint: true } as const;
const BYTES = { encoding: "buffer" } as const;

function os(path: string): string | Buffer {
  return path.isWellFormed() ? path : encodeName(path);
}

function settle<T = void>(call: (done: (error: Error | null, value?: T) => void) => void): Promise<T> {
  return new Promise((resolve, reject) => call((error, value) => (error ? reject(error) : resolve(value as T))));
}

/** By descriptor, the path that was last opened. Node's error for a write names none, and so no disk. */
const opened: string[] = [];

function rethrowWithPath(fd: number, error: unknown): never {
  throw Object.assign(error as Error, { path: opened[fd] });
}

function writingTo<T>(fd: number, call: () => T): T {
  try {
    return call();
  } catch (error) {
    rethrowWithPath(fd, error);
  }
}

export const lstat = (path: string): Stats => native.lstatSync(os(path), BIGINT);
/** As `lstat`, in plain numbers, which is quicker. */
export const lstatQuickly = (path: string): nodeFs.Stats => native.lstatSync(os(path));
export const stat = (path: string): Stats => native.statSync(os(path), BIGINT);
export const fstat = (fd: number): Stats => native.fstatSync(fd, BIGINT);
export const statfs = (path: string): StatsFs => native.statfsSync(os(path));
export const access = (path: string, mode: number): void => native.accessSync(os(path), mode);
export const realpath = (path: string): string => decodeName(native.realpathSync.native(os(path), BYTES));
export const readlink = (path: string): string => decodeName(native.readlinkSync(os(path), BYTES));
export const readFile = (path: string): Buffer => native.readFileSync(os(path));
export const close = (fd: number): void => writingTo(fd, () => native.closeSync(fd));
export const rmdir = (path: string): void => native.rmdirSync(os(path));
export const unlink = (path: string): void => native.unlinkSync(os(path));
export const link = (existing: string, path: string): void => native.linkSync(os(existing), os(path));
export const symlink = (target: string, path: string): void => native.symlinkSync(os(target), os(path));
export const chmod = (path: string, mode: number): void => native.chmodSync(os(path), mode);
export const fchmod = (fd: number, mode: number): void => native.fchmodSync(fd, mode);
export const lchown = (path: string, uid: number, gid: number): void => native.lchownSync(os(path), uid, gid);
export const ftruncate = (fd: number, size: number): void => writingTo(fd, () => native.ftruncateSync(fd, size));
export const fsync = (fd: number): Promise<void> =>
  settle((done) => native.fsync(fd, done)).catch((error) => rethrowWithPath(fd, error));
/** For a file that may be large, whose blocks take long to free. */
export const unlinkLarge = (path: string): Promise<void> => settle((done) => native.unlink(os(path), done));

/** With a `mode`, the file's owner gets its share of that even under a umask such as 277. */
export function open(path: string, flags: string | number, mode?: number): number {
  const fd = native.openSync(os(path), flags, mode);
  opened[fd] = path;
  const mayCreate = typeof flags === "string" ? flags[0] !== "r" : (flags & constants.O_CREAT) !== 0;
  if (mode === undefined || !mayCreate) return fd;
  try {
    unmask(mode, native.fstatSync(fd).mode, (unmasked) => fchmod(fd, unmasked));
    return fd;
  } catch (error) {
    close(fd);
    throw error;
  }
}

/** The folder's owner gets its share of `mode`, whatever the umask. */
export function mkdir(path: string, mode = 0o777): void {
  native.mkdirSync(os(path), mode);
  unmask(mode, lstatQuickly(path).mode, (unmasked) => chmod(path, unmasked));
}

function unmask(asked: number, given: number, change: (mode: number) => void): void {
  // Some disks have no execute bit to give to a file.
  if ((asked & (given & constants.S_IFDIR ? 0o700 : 0o600) & ~given) !== 0) change((given & 0o7777) | (asked & 0o700));
}

/** macOS renames a folder only if the folder itself is writable, so one that is not is made so for that moment. */
export function rename(from: string, to: string): void {
  try {
    native.renameSync(os(from), os(to));
  } catch (error) {
    const stats = codeOf(error) === "EACCES" ? lstat(from) : undefined;
    if (!stats?.isDirectory() || stats.mode & 0o200n || Number(stats.uid) !== process.geteuid?.()) throw error;
    const mode = Number(stats.mode & 0o7777n);
    withFile(from, constants.O_RDONLY | constants.O_NOFOLLOW, (fd) => {
      fchmod(fd, mode | 0o200);
      try {
        native.renameSync(os(from), os(to));
      } finally {
        fchmod(fd, mode);
      }
    });
  }
}

/**
 * Makes a folder and its missing parents. Returns the first that it made. Node's own recursive mkdir reports ENOENT
 * whatever the cause, such as a read-only disk.
 */
export function mkdirs(path: string, mode = 0o777): string | undefined {
  const isFolder = (): boolean => ifPresent(() => stat(path))?.isDirectory() === true;
  if (isFolder()) return undefined;
  const first = exists(dirname(path)) ? undefined : mkdirs(dirname(path), mode);
  try {
    mkdir(path, mode);
  } catch (error) {
    if (codeOf(error) === "EEXIST" && isFolder()) return first;
    throw error;
  }
  return first ?? path;
}

export function readdir(path: string): string[] {
  const names = native.readdirSync(os(path));
  if (!names.some((name) => name.includes("\ufffd"))) return names;
  return native.readdirSync(os(path), BYTES).map((name) => decodeName(Buffer.from(name)));
}

/** Sets the modification time, in microseconds, of the entry itself and never of a link's target. */
export function setMtime(path: string, microseconds: number): void {
  // No disk holds a time beyond these bounds, and the system call would reject it.
  const time = Math.max(-1e24, Math.min(microseconds, 1e24));
  // Node takes a negative number, though not a string, for "now".
  const set = (seconds: number): void => native.lutimesSync(os(path), Date.now() / 1000, String(seconds));
  // Node 20 cuts the time to microseconds and Node 24 does not, so both get the least double that is not too early.
  const [near, whole] = [time / 1e6, Math.floor(time / 1e6)];
  const isEarly = (near - whole) * 1e9 < (time - whole * 1e6) * 1000;
  set(isEarly ? near + Math.abs(near) * 2 ** -53 * 1.0000001 : near);
  // Before 1970, Node 20's cut rounds up.
  if (time < 0 && lstat(path).mtimeNs >= BigInt(Math.round(time) + 1) * 1000n) set((time - 0.5) / 1e6);
}

/** Fills `buffer` from `position`. Returns the count of bytes read, which is short only at the end of the file. */
export function readAt(fd: number, buffer: Uint8Array, position: number): number {
  let done = 0;
  while (done < buffer.length) {
    const count = native.readSync(fd, buffer, done, buffer.length - done, position + done);
    if (count === 0) break;
    done += count;
  }
  return done;
}

/** Writes all of `bytes`, at `position` or else at the file's own offset. */
export function writeAll(fd: number, bytes: Uint8Array, position?: number): void {
  for (let done = 0; done < bytes.length; ) {
    const at = position === undefined ? null : position + done;
    done += writingTo(fd, () => native.writeSync(fd, bytes, done, bytes.length - done, at));
  }
}

/** As `writeAll` at the file's own offset, off the event loop: a busy disk can stall a write for seconds. */
export async function writeAllAsync(fd: number, bytes: Uint8Array): Promise<void> {
  for (let at = 0; at < bytes.length; ) {
    const writing = settle<number>((done) => native.write(fd, bytes, at, bytes.length - at, null, done));
    at += await writing.catch((error) => rethrowWithPath(fd, error));
  }
}

export function writeFile(path: string, data: string | Uint8Array, flags = "w", mode = 0o666): void {
  withFile(path, flags, (fd) => writeAll(fd, typeof data === "string" ? encodeName(data) : data), mode);
}

export function withFile<T>(path: string, flags: string | number, use: (fd: number) => T, mode?: number): T {
  const fd = open(path, flags, mode);
  try {
    return use(fd);
  } finally {
    close(fd);
  }
}

/** The result of `call`, or undefined if its path does not exist. Any other failure is thrown: it proves nothing. */
export function ifPresent<T>(call: () => T): T | undefined {
  return unless(MISSING, call);
}

/** Whether anything is at `path`, a dangling link included. */
export function exists(path: string): boolean {
  return ifPresent(() => lstat(path)) !== undefined;
}

/** Whether `path` is a folder in which this user can make and delete entries. */
export function isWritableFolder(path: string): boolean {
  const mode = constants.W_OK | constants.X_OK;
  return succeeds([...MISSING, ...UNWRITABLE], () => access(path, mode)) && stat(path).isDirectory();
}

/** Removes a folder if it is empty. Returns whether it is gone. */
export function rmdirIfEmpty(path: string): boolean {
  return succeeds(OCCUPIED, () => ifPresent(() => rmdir(path)));
}

/**
 * The one spelling of a path that need not exist: absolute, with every link resolved, dangling ones too, and each
 * name as its folder lists it. Bind mounts still give a place two: compare paths with same-place.ts.
 */
export function canonical(path: string): string {
  const real = ifPresent(() => realpath(path));
  if (real !== undefined) return asListed(withoutDataVolume(real));
  const absolute = resolve(path);
  const place = join(canonical(dirname(absolute)), basename(absolute));
  const isLink = ifPresent(() => lstat(place))?.isSymbolicLink();
  return isLink ? canonical(resolve(dirname(place), readlink(place))) : place;
}

/** On macOS, /System/Volumes/Data/Users is /Users. */
function withoutDataVolume(path: string): string {
  const { dataVolume } = platform;
  if (dataVolume === undefined || !isWithin(dirname(path), dataVolume)) return path;
  const short = path.slice(dataVolume.length);
  return inodeAt(short) === inodeAt(path) ? short : path;
}

/** On a disk that folds names, realpath(3) may leave each as it was typed. Only such a disk's folders are listed. */
function asListed(path: string): string {
  if (path === dirname(path)) return path;
  const [folder, name] = [asListed(dirname(path)), basename(path)];
  const folds = otherSpellings(name).some((other) => inodeAt(join(folder, other)) !== undefined);
  if (!folds || !succeeds(UNSEEN, () => access(folder, constants.R_OK))) return join(folder, name);
  const names = readdir(folder);
  const alike = names.includes(name) ? [name] : names.filter((listed) => foldName(listed) === foldName(name));
  // The look-up also makes Linux forget the guess: it shows a folder to getcwd(2) as it was last looked up.
  const inode = inodeAt(path);
  return join(folder, alike.find((listed) => inodeAt(join(folder, listed)) === inode) ?? alike[0] ?? name);
}

/** For a spelling that is only a guess, and that the disk may reject in any way. */
function inodeAt(path: string): string | undefined {
  try {
    const stats = native.lstatSync(os(path), { bigint: true, throwIfNoEntry: false });
    return stats && `${stats.dev}:${stats.ino}`;
  } catch {
    return undefined;
  }
}

/** The path itself or its closest ancestor that exists. */
export function nearestExisting(path: string): string {
  return exists(path) ? path : nearestExisting(dirname(path));
}

/** The space that `df` calls available, on the disk where `path` is or would be. */
export function freeSpace(path: string): number {
  const { bavail, blocks, bsize } = statfs(nearestExisting(path));
  if (blocks === 0) return Number.POSITIVE_INFINITY;
  return bavail * bsize;
}

/** Renames a folder, unless a file or a folder with something in it is at `to`. Returns whether it did. */
export function renameUnlessTaken(from: string, to: string): boolean {
  return succeeds([...OCCUPIED, "ENOTDIR"], () => rename(from, to));
}
