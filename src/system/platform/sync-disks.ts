// Makes sure that whole folders have reached their disks. Node has no syncfs(2).
import { codeOf } from "../../report/errors.js";
import { syncPath } from "../durable.js";
import * as fs from "../fs.js";
import { runProgram } from "../programs.js";
import { platform } from "./current.js";

/** Syncs all that is beneath each folder that exists. Returns what went wrong, if anything did. */
export async function syncDisks(folders: Iterable<string>, signal?: AbortSignal): Promise<string | undefined> {
  const present = [...new Set(folders)].filter((folder) => fs.ifPresent(() => fs.stat(folder)));
  if (present.length === 0) return undefined;
  const oneEach = [...new Map(present.map((folder) => [fs.stat(folder).dev, folder])).values()];
  // A program cannot be given a name that is not UTF-8.
  const canChoose = platform.canSyncOneDisk && oneEach.every((path) => path.isWellFormed());
  const { status, stderr } = await runProgram("sync", canChoose ? ["-f", ...oneEach] : [], { signal });
  if (status !== 0) return stderr;
  try {
    // The `sync` of macOS hands the writes to the drive, and does not wait. Node's fsync there drains the drive's whole
    // queue and empties its cache, which is slow, and needed once for each.
    for (const folder of platform.canSyncOneDisk ? [] : oneEach) await syncPath(folder);
    return undefined;
  } catch (error) {
    if (codeOf(error) === undefined) throw error;
    return (error as Error).message;
  }
}
