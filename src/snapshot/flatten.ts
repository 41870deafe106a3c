// Copies a snapshot into one that needs no layer: the same members in the same order, all in its own tar.
import { damaged } from "../report/errors.js";
import { eachPaced } from "../system/threads/pace.js";
import { type ArchiveFile, readRange } from "./archive-file.js";
import type { Entry } from "./entry.js";
import { compressJob, overlap } from "./frames.js";
import { FRAME_BYTES } from "./limits.js";
import type { Frame } from "./seek-table.js";
import { headerBound, memberHeader, padded } from "./tar.js";
import type { FrameTask, SnapshotWriter } from "./writer.js";

/** Fills a buffer with an entry's content from `position` on. */
type Read = (entry: Entry, position: number, into: Buffer) => Promise<void>;

/** A layer holds equal files once, so reading in a snapshot's order keeps coming back to frames. */
const CACHED_BYTES = 48 << 20;

/**
 * Writes the members, and returns the entries as the copy lists them. They keep their hashes, so reading the copy back
 * checks the original too.
 */
export async function copyMembers(
  writer: SnapshotWriter,
  entries: Entry[],
  sourceOf: (entry: Entry) => Promise<ArchiveFile>,
): Promise<Entry[]> {
  const offsets = new Map<string, number>();
  await writer.addFrames(frameTasks(writer, entries, createRead(writer, sourceOf), offsets));
  const copies: Entry[] = [];
  await eachPaced(entries, (entry) => {
    const offset = entry.offset === undefined ? undefined : offsets.get(entry.link ?? entry.path);
    copies.push({ ...entry, layer: undefined, offset });
  });
  return copies;
}

async function* frameTasks(
  writer: SnapshotWriter,
  entries: Entry[],
  read: Read,
  offsets: Map<string, number>,
): AsyncGenerator<FrameTask> {
  let batch: Entry[] = [];
  let bound = 0;
  for (const entry of entries) {
    if (entry.dropped || entry.type === "socket" || entry.type === "deleted") continue;
    const most = headerBound(entry) + padded(storedSize(entry));
    if (batch.length > 0 && bound + most > FRAME_BYTES) {
      yield await batchTask(writer, batch, read, offsets);
      [batch, bound] = [[], 0];
    }
    if (most <= FRAME_BYTES) {
      batch.push(entry);
      bound += most;
    } else {
      yield* largeFileTasks(writer, entry, read, offsets);
    }
  }
  if (batch.length > 0) yield await batchTask(writer, batch, read, offsets);
}

async function batchTask(
  writer: SnapshotWriter,
  batch: Entry[],
  read: Read,
  offsets: Map<string, number>,
): Promise<FrameTask> {
  const slot = writer.nextSlot();
  const bytes = Buffer.from(slot).fill(0);
  const starts = new Map<string, number>();
  let size = 0;
  for (const entry of batch) {
    size += memberHeader(entry).copy(bytes, size);
    if (storedSize(entry) > 0) {
      starts.set(entry.path, size);
      await read(entry, 0, bytes.subarray(size, size + entry.size));
      size += padded(entry.size);
    }
  }
  function placed(offset: number): void {
    for (const [path, start] of starts) offsets.set(path, offset + start);
  }
  return async () => ({
    slot,
    size,
    placed,
    length: await writer.work.pool.run(compressJob, { slot, size }, { bytes: size }),
  });
}

async function* largeFileTasks(
  writer: SnapshotWriter,
  entry: Entry,
  read: Read,
  offsets: Map<string, number>,
): AsyncGenerator<FrameTask> {
  const copy = { ...entry };
  let position = 0;
  async function fill(into: Buffer): Promise<void> {
    await read(entry, position, into);
    position += into.length;
  }
  for await (const task of writer.memberFrames(copy, fill)) {
    yield async () => {
      const frame = await task();
      function placed(offset: number): void {
        frame.placed?.(offset);
        offsets.set(entry.path, copy.offset as number);
      }
      return { ...frame, placed };
    };
  }
}

function createRead({ work }: SnapshotWriter, sourceOf: (entry: Entry) => Promise<ArchiveFile>): Read {
  /** The least recently used first. */
  const cache = new Map<string, Uint8Array>();
  let cached = 0;

  async function load(source: ArchiveFile, frame: Frame): Promise<Uint8Array> {
    for (const [key, content] of cache) {
      if (cached <= CACHED_BYTES) break;
      cache.delete(key);
      cached -= content.length;
    }
    cached += frame.size;
    // Nothing further is asked of this reader, so its buffer stays as it is.
    for await (const content of readRange(source, frame.offset, frame.size, work)) return content;
    throw damaged("a frame is empty");
  }

  return async (entry, position, into) => {
    const source = await sourceOf(entry);
    const offset = (entry.offset as number) + position;
    for (const frame of source.frames.covering(offset, into.length)) {
      const key = `${entry.layer} ${frame.offset}`;
      const content = cache.get(key) ?? (await load(source, frame));
      cache.delete(key);
      cache.set(key, content);
      into.set(overlap(content, frame, offset, into.length), Math.max(0, frame.offset - offset));
    }
    work.advance?.(position + into.length === entry.size ? 1 : 0, into.length);
  };
}

function storedSize(entry: Entry): number {
  return entry.link === undefined ? entry.size : 0;
}
