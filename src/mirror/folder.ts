// A remote that is a folder, such as a USB disk or a synced folder. It is laid out as a bucket is.

import { randomBytes } from "node:crypto";
import { basename, dirname, join } from "node:path";
import type { Context } from "../call/context.js";
import { damaged, throwIfAborted, WsArchiveError } from "../report/errors.js";
import { ignoring, isAmong, MISSING } from "../report/expected.js";
import { quote, shellWord } from "../report/text.js";
import { PARTIAL, storeNamesIn } from "../store/layout.js";
import { placeholdersAmong } from "../store/placeholders.js";
import { mkdirDurably, renameDurably, syncPath } from "../system/durable.js";
import * as fs from "../system/fs.js";
import { isInMemory } from "../system/platform/disks.js";
import { liesWithin } from "../system/same-place.js";
import { eachPaced } from "../system/threads/pace.js";
import type { Work } from "../system/threads/work.js";
import { wasUsed } from "./copies.js";
import { type LocalFile, parseName } from "./names.js";
import { PART_BYTES, type Remote, type RemoteFile } from "./remote.js";
import { readLocal } from "./transfer.js";

/** Where systems mount other disks. */
const MOUNT_POINTS = /^\/(mnt|media|Volumes)\//;

/** With `mayBeNew` the folder need not exist, and the first `put` makes it. Its parent must. */
export async function openFolder(context: Context, url: string, mayBeNew: boolean): Promise<Remote> {
  const folder = url.slice(0, -1) || "/";
  requireOutside(folder, context.store);
  let isUnused = !["workspaces", "shared"].some((name) => fs.exists(join(folder, name)));
  if (isUnused && (await wasUsed(context.store, url))) throw emptied(folder);
  requireFolder(mayBeNew && !fs.exists(folder) ? dirname(folder) : folder);
  return {
    url,
    list: (start) => listFiles(folder, start, context.signal),
    get: async (name, offset, length) => readBytes(folder, name, offset, length),
    put: async (file, work) => {
      if (isUnused) beginFolder(context, folder);
      isUnused = false;
      await copyIn(folder, file, work);
    },
    settle: (name) => syncObject(folder, name),
  };
}

/**
 * Before local copies are deleted. A folder that is still to be made on the store's disk or the system's is most likely
 * meant for a disk that is not mounted, and would be hidden once that is.
 */
export function requireLastingFolder(url: string, store: string): void {
  requireOutside(url, store);
  const nearest = fs.nearestExisting(url);
  const details = { paths: [url] };
  if (isInMemory(nearest) && !isInMemory(store)) {
    const message = `${quote(url)} is on a file system in memory, so what is offloaded there is lost at the next restart`;
    throw new WsArchiveError("NOT_ALLOWED", message, "name a folder on a disk, or push without --offload", details);
  }
  const isOn = (path: string): boolean => fs.stat(path).dev === fs.stat(nearest).dev;
  if (MOUNT_POINTS.test(url) && isOn("/")) {
    const hint = "mount it, or name a folder elsewhere";
    throw new WsArchiveError("NO_SUCH_PATH", `no disk is mounted for ${quote(url)}`, hint, details);
  }
  if (!fs.exists(url) && [store, "/"].some(isOn)) {
    const message = `there is no folder ${quote(url)}, and --offload makes none on the store's disk or the system's`;
    const hint = "mount the disk that you meant; for a synced folder on this one, make the folder first";
    throw new WsArchiveError("NO_SUCH_PATH", message, hint, details);
  }
}

function requireOutside(folder: string, store: string): void {
  if (!liesWithin(folder, store)) return;
  const message = `the remote ${quote(folder)} is inside the store, and would be lost with it`;
  throw new WsArchiveError("STORE_INSIDE", message, "name a folder on another disk", { paths: [folder] });
}

function emptied(folder: string): WsArchiveError {
  const message = `this store has used the remote ${quote(folder)} before, and nothing of it is there now`;
  const hint = `check that its disk is mounted; to start it afresh, run mkdir -p ${shellWord(join(folder, "workspaces"))}`;
  return new WsArchiveError("NO_SUCH_PATH", message, hint, { paths: [folder] });
}

/** A folder that is missing must not pass for an empty remote: its disk may only be unplugged. */
function requireFolder(path: string): void {
  const stats = fs.ifPresent(() => fs.stat(path));
  if (stats?.isDirectory()) return;
  const details = { paths: [path] };
  if (stats) throw new WsArchiveError("NOT_A_FOLDER", `${quote(path)} is not a folder`, "name a folder", details);
  const hint = "check the path, and that its disk is mounted; a bucket is named s3://BUCKET/PREFIX";
  throw new WsArchiveError("NO_SUCH_PATH", `there is no folder ${quote(path)} for the remote`, hint, details);
}

/** The empty mount point of an unplugged disk looks like any other folder, but for the disk that it is on. */
function beginFolder({ store, notices }: Context, folder: string): void {
  requireFolder(dirname(folder));
  fs.mkdirs(folder);
  if (fs.stat(folder).dev !== fs.stat(store).dev) return;
  const message = `The new remote ${quote(folder)} is on the same disk as the store. If you meant another disk, that is not mounted.`;
  notices.push({ code: "remote-on-same-disk", message, paths: [folder] });
}

async function listFiles(folder: string, start: string, signal: AbortSignal | undefined): Promise<RemoteFile[]> {
  const top = start.slice(0, start.lastIndexOf("/") + 1);
  const holders = top === "workspaces/" ? storeNamesIn(join(folder, top)).map((name) => `${top}${name}/`) : [top];
  function* names(): Generator<{ name: string; placeholder?: string }> {
    for (const holder of holders.sort()) {
      const found = storeNamesIn(join(folder, holder)).sort();
      for (const name of found) yield { name: holder + name };
      for (const [name, other] of placeholdersAmong(found)) yield { name: holder + name, placeholder: holder + other };
    }
  }
  const files: RemoteFile[] = [];
  function add({ name, placeholder }: { name: string; placeholder?: string }): void {
    const file = name.startsWith(start) ? parseName(name) : undefined;
    const stats = file && fs.ifPresent(() => fs.stat(join(folder, placeholder ?? name)));
    if (file && stats?.isFile())
      files.push({ ...file, name, size: Number(stats.size), time: Number(stats.mtimeMs), placeholder });
  }
  await eachPaced(names(), add, signal);
  return files;
}

/** A file that has gone, has shrunk or has a bad sector is one damaged object, and the others can still be read. */
function readBytes(folder: string, name: string, offset: number, length: number): Buffer {
  try {
    return readLocal({ path: join(folder, name) }, offset, length);
  } catch (error) {
    if (!isAmong(error, MISSING, ["EIO"])) throw error;
    requireFolder(folder);
    throw damaged(isAmong(error, MISSING) ? "it went away while it was read" : "its disk cannot read it", error);
  }
}

/** The temporary name is new each time, because other machines may be pushing the same file with no lock. */
async function copyIn(folder: string, file: LocalFile, work: Work): Promise<void> {
  const path = join(folder, file.name);
  const partial = `${path}.${randomBytes(4).toString("hex")}${PARTIAL}`;
  // The umask decides who may read: these are encrypted, and the next machine's user may have another number.
  await mkdirDurably(dirname(path), 0o777);
  const fd = fs.open(partial, "wx", 0o666);
  try {
    try {
      for (let at = 0; at < file.size; at += PART_BYTES) {
        throwIfAborted(work.signal);
        const part = readLocal(file, at, Math.min(PART_BYTES, file.size - at));
        await fs.writeAllAsync(fd, part);
        work.advance?.(0, part.length);
      }
      await fs.fsync(fd);
    } finally {
      fs.close(fd);
    }
    await renameDurably(partial, path);
  } catch (error) {
    // Another push of this file has finished first, and has taken our copy for a leftover.
    if (!isAmong(error, MISSING) || fs.exists(partial) || !fs.exists(path)) throw error;
  } finally {
    fs.ifPresent(() => fs.unlink(partial));
  }
  clearLeftovers(path);
}

/** What killed pushes of a file have left, now that the file is there. */
function clearLeftovers(path: string): void {
  for (const name of storeNamesIn(dirname(path))) {
    if (name.startsWith(`${basename(path)}.`) && name.endsWith(PARTIAL))
      fs.ifPresent(() => fs.unlink(join(dirname(path), name)));
  }
}

async function syncObject(folder: string, name: string): Promise<void> {
  for (let step = name; step !== "."; step = dirname(step)) await syncPath(join(folder, step));
  // A parent that we may pass through but not read cannot be synced.
  for (const path of [folder, dirname(folder)]) await syncPath(path).catch(ignoring(["EACCES"]));
}
