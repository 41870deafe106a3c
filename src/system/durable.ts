// Writes that survive a power cut.
import { dirname } from "node:path";
import { ignoring } from "../report/expected.js";
import * as fs from "./fs.js";
import { encodeName } from "./names.js";

/** The suffix of a file that `writeDurably` has not finished. */
export const UNFINISHED = ".tmp";

/**
 * Replaces a small file so that a crash leaves the old content or the new. The caller holds a lock on it:
 * the temporary name is fixed, so that the next write clears what a killed one left.
 */
export async function writeDurably(path: string, data: string | Uint8Array, mode = 0o600): Promise<void> {
  const temporary = path + UNFINISHED;
  try {
    const fd = fs.open(temporary, "w", mode);
    try {
      fs.writeAll(fd, typeof data === "string" ? encodeName(data) : data);
      await fs.fsync(fd);
    } finally {
      fs.close(fd);
    }
    await renameDurably(temporary, path);
  } catch (error) {
    fs.ifPresent(() => fs.unlink(temporary));
    throw error;
  }
}

/** Renames, and syncs the new name. A file's content must have been synced before. */
export async function renameDurably(from: string, to: string): Promise<void> {
  fs.rename(from, to);
  await syncPath(dirname(to));
}

/** Makes a folder and its missing parents, and syncs their names. */
export async function mkdirDurably(path: string, mode = 0o700): Promise<void> {
  const first = fs.mkdirs(path, mode);
  if (first === undefined) return;
  for (let made = path; made.length >= first.length; made = dirname(made)) await syncPath(dirname(made));
}

/** Syncs a file's content, or a folder's names. */
export async function syncPath(path: string): Promise<void> {
  const fd = fs.open(path, "r");
  try {
    // Some network and FUSE file systems cannot sync a folder.
    await fs.fsync(fd).catch(ignoring(["EINVAL", "ENOTSUP"]));
  } finally {
    fs.close(fd);
  }
}
