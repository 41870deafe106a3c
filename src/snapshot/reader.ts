// Reads a snapshot and the layers behind it. Restore, the read-back after a capture and `verify` all use this.
import { createHash } from "node:crypto";
import { damaged, WsArchiveError } from "../report/errors.js";
import { isAmong, MISSING } from "../report/expected.js";
import { quote } from "../report/text.js";
import * as fs from "../system/fs.js";
import { addTo } from "../system/lists.js";
import { eachPaced } from "../system/threads/pace.js";
import type { Load } from "../system/threads/pool.js";
import { forEachAtOnce, type Work } from "../system/threads/work.js";
import {
  type ArchiveFile,
  closeArchiveFile,
  openArchiveFile,
  readEntries,
  readFrames,
  readRange,
  type Unwrap,
} from "./archive-file.js";
import type { Entry } from "./entry.js";
import { overlap, type Piece } from "./frames.js";
import type { Manifest } from "./manifest.js";
import type { Frame } from "./seek-table.js";
import { type Span, verifySpanJob, wrongHash } from "./span.js";

export interface ReaderOptions {
  unwrap: Unwrap;
  /** Where a layer's file is. */
  layerFile(id: string): string;
  work: Work;
}

/** What to do with the content of entries: most come a span at a time, and very large ones as a stream. */
export interface ContentVisitor {
  span(span: Span, load: Load): Promise<void>;
  stream(entry: Entry, chunks: AsyncIterable<Uint8Array>): Promise<void>;
}

/** Content that is missing or damaged in a layer, and not in the snapshot's own file. */
export class LayerError extends WsArchiveError {
  readonly layer: string;

  constructor(layer: string, needed: Entry, cause: unknown) {
    super(
      "DAMAGED",
      `the shared layer ${layer}, which holds ${quote(needed.path)}, is ${isAmong(cause, MISSING) ? "missing" : "damaged or not for this key"}`,
      "put the layer back in the store's shared folder, or get everything else with ws-unarchive --partial",
      { cause },
    );
    this.layer = layer;
  }
}

/** A larger file is decoded by all threads together, which also keeps progress moving and Ctrl-C quick. */
const LARGEST_IN_SPAN = 32 << 20;
const MOST_IN_SPAN = 1000;
/** Hundreds of small files share a frame, and a layer holds equal files once, so reads keep coming back to frames. */
const FRAMES_KEPT = 16;

export class SnapshotReader {
  readonly manifest: Manifest;
  readonly file: ArchiveFile;
  readonly #options: ReaderOptions;
  /** The least recently used first. */
  readonly #frames = new Map<string, Piece>();
  readonly #layers = new Map<number, Promise<ArchiveFile>>();

  private constructor(file: ArchiveFile, manifest: Manifest, options: ReaderOptions) {
    this.file = file;
    this.manifest = manifest;
    this.#options = options;
  }

  static async with<T>(path: string, options: ReaderOptions, use: (reader: SnapshotReader) => Promise<T>): Promise<T> {
    const file = await openArchiveFile(path, options.unwrap, options.work);
    const reader = new SnapshotReader(file, file.manifest as Manifest, options);
    try {
      if (file.manifest.kind !== "snapshot") throw damaged("it is a shared layer, which has no names");
      return await use(reader);
    } finally {
      closeArchiveFile(file);
      for (const layer of await Promise.allSettled(reader.#layers.values())) {
        if (layer.status === "fulfilled") closeArchiveFile(layer.value);
      }
    }
  }

  entries(mentioning?: string | string[]): Promise<Entry[]> {
    return readEntries(this.file, this.#options.work, mentioning);
  }

  /** A part of a file's content, for reading in any order. Only age vouches for it: no hash is compared. */
  async *readPart(entry: Entry, position: number, size: number): AsyncGenerator<Uint8Array> {
    const offset = (entry.offset as number) + position;
    try {
      const source = await this.source(entry);
      for (const frame of source.frames.covering(offset, size)) {
        yield overlap(await this.#keptFrame(source, frame), offset, size);
      }
    } catch (error) {
      throw this.#blame(entry, error);
    }
  }

  /** A file's content. Each chunk is valid only until the next is asked for. Throws at the end if the hash differs. */
  async *read(entry: Entry): AsyncGenerator<Uint8Array> {
    const hash = createHash("sha256");
    try {
      if (entry.size > 0) {
        const source = await this.source(entry);
        for await (const chunk of readRange(source, entry.offset as number, entry.size, this.#options.work)) {
          hash.update(chunk);
          yield chunk;
        }
      }
      if (hash.digest("hex") !== entry.sha256) throw wrongHash(entry);
    } catch (error) {
      throw this.#blame(entry, error);
    }
  }

  /** The joined content of a member and its numbered parts, in chunks that the caller may keep. */
  async *readJoined(entries: readonly Entry[], name: string): AsyncGenerator<Uint8Array> {
    for (const entry of entries) {
      // Rerere's `preimage.1` is a file of its own, and no part of `preimage`.
      if (!entry.path.startsWith(name) || !/^(\.\d{6,})?$/.test(entry.path.slice(name.length))) continue;
      for await (const chunk of this.read(entry)) yield Buffer.from(chunk);
    }
  }

  /** Hands the content of every entry that has some to `visitor`, decoding each frame about once, on all cores. */
  async visitContent(entries: Iterable<Entry>, work: Work, visitor: ContentVisitor): Promise<void> {
    const bySource = new Map<number | undefined, Entry[]>();
    const large: Entry[] = [];
    await eachPaced(entries, (entry) => {
      if (entry.offset === undefined) return;
      if (entry.size > LARGEST_IN_SPAN) large.push(entry);
      else addTo(bySource, entry.layer, entry);
    });
    for (const group of bySource.values()) {
      const first = group[0] as Entry;
      const source = await this.source(first).catch((error) => Promise.reject(this.#blame(first, error)));
      await forEachAtOnce(work, spansOf(source, await inFrameOrder(source, group)), async (span) => {
        const load = { entries: span.entries.length, bytes: span.entries.reduce((sum, { size }) => sum + size, 0) };
        await visitor.span(span, load).catch((error) => Promise.reject(this.#blame(span.entries[0] as Entry, error)));
        work.advance?.(load.entries, load.bytes);
      });
    }
    for (const entry of large) {
      await visitor.stream(entry, counted(this.read(entry), work));
      work.advance?.(1, 0);
    }
  }

  /** Reads the content of `entries` and compares every hash. */
  verify(entries: Iterable<Entry>, work: Work): Promise<void> {
    return this.visitContent(entries, work, {
      span: (span, load) => work.pool.run(verifySpanJob, span, load),
      async stream(_, chunks) {
        for await (const _ of chunks);
      },
    });
  }

  /** The file that holds an entry's content. It stays open as long as this reader. */
  async source({ layer }: Entry): Promise<ArchiveFile> {
    if (layer === undefined) return this.file;
    const { layerFile, unwrap, work } = this.#options;
    const id = this.manifest.layers[layer];
    if (id === undefined) throw damaged("an entry names a layer that the manifest lacks");
    const opened = this.#layers.get(layer) ?? openArchiveFile(layerFile(id), unwrap, work);
    this.#layers.set(layer, opened);
    return opened;
  }

  async #keptFrame(source: ArchiveFile, frame: Frame): Promise<Piece> {
    const key = `${source.payload.fd} ${frame.offset}`;
    let piece = this.#frames.get(key);
    if (!this.#frames.delete(key)) for await (piece of readFrames(source, [frame], this.#options.work));
    this.#frames.set(key, piece as Piece);
    if (this.#frames.size > FRAMES_KEPT) this.#frames.delete(this.#frames.keys().next().value as string);
    return piece as Piece;
  }

  #blame(entry: Entry, error: unknown): unknown {
    const id = entry.layer === undefined ? undefined : this.manifest.layers[entry.layer];
    if (id === undefined) return error;
    const isBad = error instanceof WsArchiveError && (error.kind === "damaged" || error.code === "KEY_MISMATCH");
    const isGone = isAmong(error, MISSING) && !fs.exists(this.#options.layerFile(id));
    return isBad || isGone ? new LayerError(id, entry, error) : error;
  }
}

/** Entries by the frame that they start in. One sort of them all would block the event loop. */
async function inFrameOrder({ frames }: ArchiveFile, entries: Entry[]): Promise<Entry[][]> {
  const byFrame = new Map<number, Entry[]>();
  await eachPaced(entries, (entry) => {
    const index = frames.indexOf(entry.offset as number);
    addTo(byFrame, index, entry);
  });
  return [...byFrame].sort(([a], [b]) => a - b).map(([, group]) => group);
}

function* spansOf({ payload, frames }: ArchiveFile, groups: Entry[][]): Generator<Span> {
  for (const group of groups) {
    group.sort((a, b) => (a.offset as number) - (b.offset as number));
    for (let at = 0; at < group.length; at += MOST_IN_SPAN) {
      const entries = group.slice(at, at + MOST_IN_SPAN);
      const start = entries[0]?.offset as number;
      const end = entries.reduce((most, entry) => Math.max(most, (entry.offset as number) + entry.size), 0);
      yield { payload, entries, frames: [...frames.covering(start, end - start)] };
    }
  }
}

async function* counted(chunks: AsyncIterable<Uint8Array>, work: Work): AsyncGenerator<Uint8Array> {
  for await (const chunk of chunks) {
    yield chunk;
    work.advance?.(0, chunk.length);
  }
}
