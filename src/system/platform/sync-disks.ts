// Makes sure that whole folders have reached their disks. Node has no syncfs(2).
import { codeOf } from "../../report/errors.js";
import { isAmong, MISSING } from "../../report/expected.js";
import { syncPath } from "../durable.js";
import * as fs from "../fs.js";
import { runProgram } from "../programs.js";
import { platform } from "./current.js";

const FILES_AT_ONCE = 16;

/** Syncs all that is beneath each folder that exists. Returns what went wrong, if anything did. */
export async function syncDisks(folders: Iterable<string>, signal?: AbortSignal): Promise<string | undefined> {
  const present = [...new Set(folders)].filter((folder) => fs.ifPresent(() => fs.stat(folder)));
  if (present.length === 0) return undefined;
  const oneEach = [...new Map(present.map((folder) => [fs.stat(folder).dev, folder])).values()];
  // A program cannot be given a name that is not UTF-8.
  const canChoose = platform.canSyncOneDisk && oneEach.every((path) => path.isWellFormed());
  const { status, stderr } = await runProgram("sync", canChoose ? ["-f", ...oneEach] : [], { signal });
  if (status !== 0) return stderr;
  return platform.canSyncOneDisk ? undefined : syncEachFile(present, signal);
}

/** The `sync` of macOS only starts the writing. Node's fsync waits for it, and has the drive empty its cache. */
async function syncEachFile(folders: string[], signal: AbortSignal | undefined): Promise<string | undefined> {
  const pending = folders.map((folder) => fs.canonical(folder));
  const parents = new Set(pending.map((folder) => fs.canonical(`${folder}/..`)));
  async function sync(path: string): Promise<void> {
    try {
      const stats = fs.lstat(path);
      if (stats.isDirectory()) for (const name of fs.readdir(path)) pending.push(`${path}/${name}`);
      if (stats.isDirectory() || stats.isFile()) await syncPath(path);
    } catch (error) {
      if (!isAmong(error, MISSING)) throw error;
    }
  }
  try {
    while (pending.length > 0) {
      signal?.throwIfAborted();
      await Promise.all(pending.splice(-FILES_AT_ONCE).map(sync));
    }
    for (const parent of parents) await syncPath(parent);
    return undefined;
  } catch (error) {
    if (signal?.aborted || codeOf(error) === undefined) throw error;
    return (error as Error).message;
  }
}
