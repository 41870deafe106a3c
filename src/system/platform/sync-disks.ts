// Writes out everything that is cached for a disk. Node has no syncfs(2).
import * as fs from "../fs.js";
import { runProgram } from "../programs.js";
import { platform } from "./current.js";

/** Syncs the disk of each folder that exists. Returns what went wrong, if anything did. */
export async function syncDisks(folders: Iterable<string>, signal?: AbortSignal): Promise<string | undefined> {
  const byDevice = new Map([...folders].map((folder) => [fs.ifPresent(() => fs.stat(folder).dev), folder]));
  byDevice.delete(undefined);
  if (byDevice.size === 0) return undefined;
  const paths = [...byDevice.values()];
  // A program cannot be given a name that is not UTF-8.
  const canChoose = platform.canSyncOneDisk && paths.every((path) => path.isWellFormed());
  const { status, stderr } = await runProgram("sync", canChoose ? ["-f", ...paths] : [], { signal });
  return status === 0 ? undefined : stderr;
}
