// One file in the snapshot format, a snapshot or a layer, open for reading at any place.
import { createHash } from "node:crypto";
import { damaged } from "../report/errors.js";
import { DAMAGE, isAmong } from "../report/expected.js";
import { ChunkReader } from "../system/chunks.js";
import * as fs from "../system/fs.js";
import { freeNow } from "../system/threads/garbage.js";
import { bufferRing, inOrder, type Work } from "../system/threads/work.js";
import type { Entry } from "./entry.js";
import { decodeEntry, decodeRunJob, entryChecker, linesOf } from "./entry-list.js";
import { decompressJob, overlap, type Piece } from "./frames.js";
import { LIMITS } from "./limits.js";
import { type LayerManifest, MANIFEST_NAME, type Manifest, parseManifest } from "./manifest.js";
import { openPayload, type Payload, readHeader } from "./payload.js";
import { type Frame, type FrameTable, readFrameTable, readLocator } from "./seek-table.js";
import { BLOCK, padded, partName, sizeOfMember } from "./tar.js";

/** Gives the file key that an age header wraps. */
export type Unwrap = (header: Uint8Array) => Promise<Uint8Array>;

export interface ArchiveFile {
  payload: Payload;
  frames: FrameTable;
  manifest: Manifest | LayerManifest;
}

type Tar = Pick<ArchiveFile, "payload" | "frames">;
type Instead = (frame: Frame, error: unknown) => Uint8Array | Promise<Uint8Array>;

export async function openArchiveFile(path: string, unwrap: Unwrap, work: Work): Promise<ArchiveFile> {
  const fd = fs.open(path, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK);
  try {
    const header = readHeader(fd);
    const payload = openPayload(fd, header.length, await unwrap(header));
    const tar = { payload, frames: readFrameTable(payload) };
    return { ...tar, manifest: await readManifest(tar, work) };
  } catch (error) {
    fs.close(fd);
    throw error;
  }
}

export async function withArchiveFile<T>(
  path: string,
  unwrap: Unwrap,
  work: Work,
  use: (file: ArchiveFile) => Promise<T>,
): Promise<T> {
  const file = await openArchiveFile(path, unwrap, work);
  return use(file).finally(() => closeArchiveFile(file));
}

export function closeArchiveFile(file: ArchiveFile): void {
  try {
    fs.close(file.payload.fd);
  } catch {
    // It was only read, and its descriptor is free even so. Throwing would keep the next file open.
  }
}

/** The content of frames, decoded on all cores. A damaged frame throws, unless `instead` gives something for it. */
export function readFrames(
  { payload }: Tar,
  frames: Iterable<Frame>,
  work: Work,
  instead?: Instead,
): AsyncGenerator<Piece> {
  const nextSlot = bufferRing(work.pool.window);
  function* tasks(): Generator<() => Promise<Piece>> {
    for (const frame of frames) {
      const slot = nextSlot(frame.size);
      yield async () => {
        try {
          // The pool weighs a job by its bytes, and decompressing is about four times as fast as other work.
          await work.pool.run(decompressJob, { payload, frame, slot }, { bytes: frame.size / 4 });
          return { offset: frame.offset, content: new Uint8Array(slot, 0, frame.size) };
        } catch (error) {
          if (!instead || !isAmong(error, DAMAGE)) throw error;
          return { offset: frame.offset, content: await instead(frame, error) };
        }
      };
    }
  }
  return inOrder(work, tasks());
}

/** A range of the tar. Each chunk is valid only until the next is asked for. */
export async function* readRange(tar: Tar, offset: number, size: number, work: Work): AsyncGenerator<Uint8Array> {
  for await (const piece of readFrames(tar, tar.frames.covering(offset, size), work))
    yield overlap(piece, offset, size);
}

/** Gives ranges of tars in any order. Only age vouches for them: no hash is compared. */
export type PartReader = (tar: Tar, offset: number, size: number) => AsyncGenerator<Uint8Array>;

/** Hundreds of small files share a frame, so it keeps the `most` frames that were used last. See `readFrames`. */
export function partReader(work: Work, most: number, instead?: Instead): PartReader {
  const kept = new Map<string, Piece>();
  return async function* (tar, offset, size) {
    for (const frame of tar.frames.covering(offset, size)) {
      const key = `${tar.payload.fd} ${frame.offset}`;
      let piece = kept.get(key) as Piece;
      if (!kept.delete(key)) for await (piece of readFrames(tar, [frame], work, instead));
      kept.set(key, piece);
      if (kept.size > most) kept.delete(kept.keys().next().value as string);
      yield overlap(piece, offset, size);
    }
  };
}

/** The whole entry list; or, much faster, the entries whose line holds `mentioning` (see `readEntryRuns`). */
export async function readEntries(file: ArchiveFile, work: Work, mentioning?: string | string[]): Promise<Entry[]> {
  const entries: Entry[] = [];
  for await (const run of readEntryRuns(file, work, mentioning)) for (const entry of run) entries.push(entry);
  return entries;
}

/**
 * The entry list, checked, a run of entries at a time. Its hash is known to be right only once the last run has
 * been taken. With `mentioning`, only lines that hold one of those texts are parsed, and their places are not
 * checked: such entries are good for reading content, never for writing to their paths.
 */
export async function* readEntryRuns(
  file: ArchiveFile,
  work: Work,
  mentioning?: string | string[],
): AsyncGenerator<Entry[]> {
  const parts = readListParts(file, work);
  if (mentioning !== undefined) {
    const texts = [mentioning].flat();
    const mentions = (text: Buffer | string): boolean => texts.some((wanted) => text.includes(wanted));
    for await (const part of parts) if (mentions(part)) yield linesOf(part).filter(mentions).map(decodeEntry);
    return;
  }
  async function* tasks(): AsyncGenerator<() => Promise<{ entries: Entry[] }>> {
    let length = 0;
    for await (const part of parts) {
      length += part.length;
      // A short list is parsed sooner than a thread is started.
      const load = { bytes: length / 8 };
      yield () => work.pool.run(decodeRunJob, part, load).finally(() => freeNow([part]));
    }
  }
  const check = entryChecker(file.manifest);
  for await (const { entries } of inOrder(work, tasks())) {
    for (const entry of entries) check(entry);
    yield entries;
  }
  check();
}

async function* readListParts(file: ArchiveFile, work: Work): AsyncGenerator<Buffer> {
  const { offset, length, sha256 } = readLocator(file.payload, file.frames);
  const source = new ChunkReader(readRange(file, offset, file.frames.tarSize - offset, work));
  const hash = createHash("sha256");
  try {
    let left = length;
    for (let index = 0; left > 0; index++) {
      const part = await readMember(source, partName("entries", index, ".jsonl"));
      if (part.length === 0 || part.length > left) throw damaged("its entry list is not of its stated length");
      left -= part.length;
      hash.update(part);
      yield part;
    }
  } finally {
    await source.close();
  }
  if (hash.digest("hex") !== sha256) throw damaged("its entry list does not match its hash");
}

async function readManifest(tar: Tar, work: Work): Promise<Manifest | LayerManifest> {
  // A frame at a time: reading ahead would decode, and trip over, frames that the manifest does not need.
  async function* frameByFrame(): AsyncGenerator<Uint8Array> {
    for (const { offset, size } of tar.frames.covering(0, tar.frames.tarSize))
      yield* readRange(tar, offset, size, work);
  }
  const source = new ChunkReader(frameByFrame());
  try {
    return parseManifest(await readMember(source, MANIFEST_NAME));
  } finally {
    await source.close();
  }
}

async function readMember(source: ChunkReader, name: string): Promise<Buffer> {
  const header = Buffer.alloc(BLOCK);
  await source.read(header);
  const size = sizeOfMember(header, name);
  if (size > LIMITS.partBytes) throw damaged(`${name} is larger than the format allows`);
  const content = Buffer.allocUnsafeSlow(size);
  const count = (await source.read(content)) + (await source.read(header.subarray(0, padded(size) - size)));
  if (count < padded(size)) throw damaged(`${name} is cut short`);
  return content;
}
