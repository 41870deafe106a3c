// Puts entries on disk into a snapshot or a layer. One job reads, hashes and compresses a whole frame of small
// files; a large file is read here and only compressed there.
import { hash } from "node:crypto";
import type { Area, Entry } from "../snapshot/entry.js";
import { compressJob } from "../snapshot/frames.js";
import { FRAME_BYTES } from "../snapshot/limits.js";
import { BLOCK, headerBound, memberHeader, padded, storedSize } from "../snapshot/tar.js";
import type { FrameTask, MadeFrame, SnapshotWriter } from "../snapshot/writer.js";
import * as fs from "../system/fs.js";
import type { Job } from "../system/threads/job.js";
import { type Claims, claim } from "./claims.js";
import { fillFromFile, hashEntries, keepsChanging, openEntry, readEntryAt } from "./read-file.js";
import { entryOf } from "./scan.js";

interface Packing {
  writer: SnapshotWriter;
  areas: Area[];
  /** For a layer: store each content once, under its hash. */
  claims: Claims | undefined;
}

interface Packed {
  length: number;
  size: number;
  /** For each entry with content of its own: its hash, and where in the frame it is, unless it was claimed before. */
  hashes: (string | undefined)[];
  offsets: (number | undefined)[];
}

/** In microseconds: a file that was last changed this long ago is unlikely to change without moving its ctime. */
const QUIET = 60e6;

export const packJob: Job<Omit<Packing, "writer"> & { entries: Entry[]; slot: SharedArrayBuffer }, Packed> = {
  name: "pack",
  async run({ areas, entries, slot, claims }) {
    const bytes = Buffer.from(slot);
    const packed: Packed = { length: 0, size: 0, hashes: [], offsets: [] };
    for (const [index, entry] of entries.entries()) {
      let header = claims ? undefined : memberHeader(entry);
      const start = packed.size + (header?.length ?? BLOCK);
      const content = bytes.subarray(start, start + storedSize(entry));
      if (entry.type === "file" && entry.link === undefined) {
        if (entry.size > 0 && !fillFromFile(areas, entry, content)) continue;
        const sha256 = hash("sha256", content);
        packed.hashes[index] = sha256;
        if (claims && !claim(claims, sha256)) continue;
        header ??= memberHeader(blobEntry(sha256, entry.size));
        if (entry.size > 0) packed.offsets[index] = start;
      }
      header?.copy(bytes, packed.size);
      packed.size = start + padded(content.length);
      bytes.fill(0, start + content.length, packed.size);
    }
    packed.length = await compressJob.run({ slot, size: packed.size });
    return packed;
  },
};

export function blobEntry(sha256: string, size: number, offset?: number): Entry {
  return {
    path: `blobs/${sha256}`,
    type: "file",
    mode: 0o600,
    uid: 0,
    gid: 0,
    mtime: 0,
    ctime: 0,
    ino: 0,
    size,
    sha256,
    offset,
  };
}

/**
 * Writes a member for each entry, and sets `sha256` and `offset` on the files that are not hard links.
 * A small file that has gone or shrunk since the walk gets no member and no hash: the caller decides about it.
 * With `claims`, a file whose content has been claimed gets no member and no offset.
 */
export function packEntries(
  writer: SnapshotWriter,
  areas: Area[],
  entries: Iterable<Entry>,
  claims?: Claims,
): Promise<void> {
  const packing = { writer, areas, claims };
  return writer.addEntries(
    entries,
    (run) => batchTask(packing, run),
    (entry) => largeFileTasks(packing, entry),
  );
}

function batchTask({ writer, areas, claims }: Packing, entries: Entry[]): FrameTask {
  const { work } = writer;
  const slot = writer.nextSlot();
  const input = { areas, entries, slot, claims };
  return async (): Promise<MadeFrame> => {
    const bytes = entries.reduce((sum, entry) => sum + storedSize(entry), 0);
    const { length, size, hashes, offsets } = await work.pool.run(packJob, input, { entries: entries.length, bytes });
    work.advance?.(entries.filter(({ type }) => type !== "folder").length, bytes);
    function placed(frameOffset: number): void {
      for (const [index, entry] of entries.entries()) {
        const offset = offsets[index];
        entry.sha256 = hashes[index];
        if (offset !== undefined) entry.offset = frameOffset + offset;
      }
    }
    return { slot, length, size, placed };
  };
}

async function* largeFileTasks({ writer, areas, claims }: Packing, entry: Entry): AsyncGenerator<FrameTask> {
  const { work } = writer;
  // In a layer the hash is the member's name, so it was taken beforehand.
  const expected = claims && (entry.sha256 as string);
  if (claims && !claim(claims, expected as string)) return work.advance?.(1, entry.size);
  const header = memberHeader(expected === undefined ? entry : blobEntry(expected, entry.size));
  const fd = openEntry(areas, entry);
  const isQuiet = expected !== undefined && entry.ctime < Date.now() * 1000 - QUIET;
  let position = 0;
  function fill(into: Buffer): void {
    readEntryAt(areas, entry, fd, into, position);
    position += into.length;
    work.advance?.(position === entry.size ? 1 : 0, into.length);
  }
  try {
    // The read-back compares the hash in any case. Doing so here too only tells a change from damage.
    yield* writer.memberFrames(entry, fill, header, isQuiet);
    const hasMoved = isQuiet && entryOf(entry.path, fs.fstat(fd))?.ctime !== entry.ctime;
    if (hasMoved || (expected !== undefined && entry.sha256 !== expected)) throw keepsChanging(areas, entry.path);
  } finally {
    fs.close(fd);
  }
}

/** Sets `sha256` on the files that are too large to be hashed within one frame's job. A layer needs that first. */
export async function hashLargeFiles({ work }: SnapshotWriter, areas: Area[], entries: Entry[]): Promise<void> {
  const large = entries.filter(
    (entry) => entry.sha256 === undefined && headerBound(entry) + padded(entry.size) > FRAME_BYTES,
  );
  const hashes = await hashEntries(work, areas, large, "content");
  for (const [index, entry] of large.entries()) entry.sha256 = hashes[index];
}
