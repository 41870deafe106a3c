// Reading the workspace's files, which others may be changing.
import { createHash, type Hash } from "node:crypto";
import { codeOf, WsArchiveError } from "../report/errors.js";
import { quote } from "../report/text.js";
import { type Area, displayPath, type Entry, homeOf, locate } from "../snapshot/entry.js";
import * as fs from "../system/fs.js";
import type { Job } from "../system/threads/job.js";
import { batches, forEachAtOnce, type Work } from "../system/threads/work.js";

/** Neither follows a link nor waits on a pipe that has taken the file's place. */
const FLAGS = fs.constants.O_RDONLY | fs.constants.O_NOFOLLOW | fs.constants.O_NONBLOCK;
const REPLACED = ["ENOENT", "ENOTDIR", "ELOOP", "EISDIR", "ESPIPE", "ENXIO"];

let scratch: Buffer | undefined;

export function keepsChanging(areas: Area[], path: string): WsArchiveError {
  return new WsArchiveError(
    "ACTIVE",
    `the workspace is active: ${quote(displayPath(areas, path))} keeps changing`,
    "stop what is writing there, and run it again",
    { paths: [homeOf(areas, path)] },
  );
}

export function openEntry(areas: Area[], entry: Entry): number {
  return whileUnchanged(areas, entry, () => fs.open(locate(areas, entry.path), FLAGS));
}

function withEntry<T>(areas: Area[], entry: Entry, use: (fd: number) => T): T {
  return whileUnchanged(areas, entry, () => fs.withFile(locate(areas, entry.path), FLAGS, use));
}

/** Fills `into` from the file's start. False if the file has gone, or is now too short. */
export function readWhole(areas: Area[], entry: Entry, into: Uint8Array): boolean {
  try {
    return fs.withFile(locate(areas, entry.path), FLAGS, (fd) => fs.readAt(fd, into, 0)) === into.length;
  } catch (error) {
    if (REPLACED.includes(codeOf(error) ?? "")) return false;
    throw error;
  }
}

/** Fills `into`. A file that is too short for that has changed since the walk. */
export function readEntryAt(areas: Area[], entry: Entry, fd: number, into: Uint8Array, position: number): void {
  const count = whileUnchanged(areas, entry, () => fs.readAt(fd, into, position));
  if (count < into.length) throw keepsChanging(areas, entry.path);
}

function whileUnchanged<T>(areas: Area[], entry: Entry, call: () => T): T {
  try {
    return call();
  } catch (error) {
    throw REPLACED.includes(codeOf(error) ?? "") ? keepsChanging(areas, entry.path) : error;
  }
}

/** Feeds the entry's first `size` bytes on disk to a hash, and gives the digest in hex. */
export function hashEntry(areas: Area[], entry: Entry, hash: Hash = createHash("sha256")): string {
  withEntry(areas, entry, (fd) => {
    scratch ??= Buffer.allocUnsafeSlow(256 << 10);
    for (let position = 0; position < entry.size; position += scratch.length) {
      const piece = scratch.subarray(0, entry.size - position);
      readEntryAt(areas, entry, fd, piece, position);
      hash.update(piece);
    }
  });
  return hash.digest("hex");
}

/** `content` is the snapshot's own hash. The others give the id that git would give the file as a blob. */
type HashKind = "content" | "sha1" | "sha256";

export const hashJob: Job<{ areas: Area[]; entries: Entry[]; kind: HashKind }, string[]> = {
  name: "hash",
  run: ({ areas, entries, kind }) =>
    entries.map((entry) =>
      hashEntry(areas, entry, kind === "content" ? undefined : createHash(kind).update(`blob ${entry.size}\0`)),
    ),
};

export async function hashEntries(work: Work, areas: Area[], files: Entry[], kind: HashKind): Promise<string[]> {
  const results: string[][] = [];
  let next = 0;
  await forEachAtOnce(work, batches(files), async (batch) => {
    const index = next++;
    results[index] = await work.pool.run(hashJob, { areas, entries: batch.items, kind }, batch);
  });
  return ([] as string[]).concat(...results);
}
