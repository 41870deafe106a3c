// Reading the workspace's files, which others may be changing.
import { createHash, hash } from "node:crypto";
import { WsArchiveError } from "../report/errors.js";
import { isAmong, REPLACED, unless } from "../report/expected.js";
import { quote } from "../report/text.js";
import { type Area, displayPath, type Entry, homeOf, locate } from "../snapshot/entry.js";
import * as fs from "../system/fs.js";
import type { Job } from "../system/threads/job.js";
import { batches, forEachAtOnce, type Work } from "../system/threads/work.js";

/** Neither follows a link nor waits on a pipe that has taken the file's place. */
const FLAGS = fs.constants.O_RDONLY | fs.constants.O_NOFOLLOW | fs.constants.O_NONBLOCK;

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

/** Fills `into` from the file's start. False if the file has gone, or is now too short. */
export function fillFromFile(areas: Area[], entry: Entry, into: Uint8Array): boolean {
  const read = () => fs.withFile(locate(areas, entry.path), FLAGS, (fd) => fs.readAt(fd, into, 0));
  return unless(REPLACED, read) === into.length;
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
    throw isAmong(error, REPLACED) ? keepsChanging(areas, entry.path) : error;
  }
}

/** The hash of the entry's first `size` bytes on disk, in hex. */
export function hashEntry(areas: Area[], entry: Entry, kind: HashKind = "content"): string {
  scratch ??= Buffer.allocUnsafeSlow(256 << 10);
  // Most files are small, and a hash object costs more than hashing one of those.
  if (kind === "content" && entry.size <= scratch.length) {
    const content = scratch.subarray(0, entry.size);
    if (!fillFromFile(areas, entry, content)) throw keepsChanging(areas, entry.path);
    return hash("sha256", content);
  }
  const running = kind === "content" ? createHash("sha256") : createHash(kind).update(`blob ${entry.size}\0`);
  const fd = openEntry(areas, entry);
  try {
    for (let position = 0; position < entry.size; position += scratch.length) {
      const piece = scratch.subarray(0, entry.size - position);
      readEntryAt(areas, entry, fd, piece, position);
      running.update(piece);
    }
  } finally {
    fs.close(fd);
  }
  return running.digest("hex");
}

/** `content` is the snapshot's own hash. The others give the id that git would give the file as a blob. */
type HashKind = "content" | "sha1" | "sha256";

export const hashJob: Job<{ areas: Area[]; entries: Entry[]; kind: HashKind }, string[]> = {
  name: "hash",
  isLean: true,
  run: ({ areas, entries, kind }) => entries.map((entry) => hashEntry(areas, entry, kind)),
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
