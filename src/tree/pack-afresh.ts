// Saves one file that others are writing, as it is now and not as the walk saw it.
import { createHash } from "node:crypto";
import { codeOf } from "../report/errors.js";
import { type Area, type Entry, locate } from "../snapshot/entry.js";
import type { SnapshotWriter } from "../snapshot/writer.js";
import * as fs from "../system/fs.js";
import { readXattrs } from "../system/platform/xattrs.js";
import { openEntry } from "./read-file.js";
import { entryOf } from "./scan.js";

/**
 * `same`: it is as the walk saw it. `changed`: it differs, and held still while it was read. `torn`: it did not.
 * `gone`: no file is there any more, and nothing was written.
 */
type Outcome = "same" | "changed" | "torn" | "gone";

/** A file up to this size is read whole, and again if need be, before any of it is written. */
const SMALL_BYTES = 4 << 20;
const TRIES = 5;

/** Writes a member, which supersedes any earlier one of its name, and brings the entry up to date. */
export async function packAfresh(writer: SnapshotWriter, areas: Area[], entry: Entry): Promise<Outcome> {
  let fd: number;
  try {
    fd = openEntry(areas, entry);
  } catch (error) {
    if (codeOf(error) === "ACTIVE") return "gone";
    throw error;
  }
  try {
    const look = (): Entry => entryOf(entry.path, fs.fstat(fd)) as Entry;
    if (!fs.fstat(fd).isFile()) return "gone";
    const walked = { ...entry };
    const { now, content } = readIfSmall(fd, look);
    const xattrs = readXattrs(locate(areas, entry.path));
    Object.assign(entry, now, { layer: undefined, offset: undefined, xattrs: xattrs?.length ? xattrs : undefined });
    if (entry.size !== walked.size) entry.sparse = undefined;
    const isWhole = await pack(writer, entry, (into, at) => content?.copy(into, 0, at) ?? fs.readAt(fd, into, at));
    if (!isWhole || (!content && !isSameVersion(now, look()))) return "torn";
    return isSameVersion(walked, now) ? "same" : "changed";
  } finally {
    fs.close(fd);
  }
}

/** Two reads are compared as well as the times, because a write through a mapping need not move those. */
function readIfSmall(fd: number, look: () => Entry): { now: Entry; content?: Buffer } {
  for (let tries = 0; tries < TRIES; tries++) {
    const now = look();
    if (now.size > SMALL_BYTES) break;
    const [content, again] = [Buffer.alloc(now.size), Buffer.alloc(now.size)];
    const isWhole = fs.readAt(fd, content, 0) === now.size && fs.readAt(fd, again, 0) === now.size;
    if (isWhole && content.equals(again) && isSameVersion(now, look())) return { now, content };
  }
  return { now: look() };
}

/** A file that shrinks meanwhile leaves a member that is padded with zeros; the entry then covers only what was read. */
async function pack(
  writer: SnapshotWriter,
  entry: Entry,
  read: (into: Buffer, at: number) => number,
): Promise<boolean> {
  const hash = createHash("sha256");
  let size = 0;
  let isShort = false;
  await writer.addFrames(
    writer.memberFrames(entry, (into) => {
      const count = isShort ? 0 : read(into, size);
      hash.update(into.subarray(0, count));
      into.fill(0, count);
      size += count;
      isShort ||= count < into.length;
    }),
  );
  Object.assign(entry, { size, sha256: hash.digest("hex"), offset: size === 0 ? undefined : entry.offset });
  return !isShort;
}

function isSameVersion(a: Entry, b: Entry): boolean {
  return a.ino === b.ino && a.size === b.size && a.mtime === b.mtime && a.ctime === b.ctime;
}
