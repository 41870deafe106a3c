import { damaged, WsArchiveError } from "../report/errors.js";
import { isAmong, MISSING } from "../report/expected.js";
import { quote } from "../report/text.js";
import * as fs from "../system/fs.js";
import type { Work } from "../system/threads/work.js";
import {
  type ArchiveFile,
  closeArchiveFile,
  openArchiveFile,
  type PartReader,
  partReader,
  readEntries,
  type Unwrap,
} from "./archive-file.js";
import type { Entry } from "./entry.js";
import type { Manifest } from "./manifest.js";
import { type ContentVisitor, compareHashes, contentBySource, readContent, visitSpans } from "./span.js";

export interface ReaderOptions {
  unwrap: Unwrap;
  /** Where a layer's file is. */
  layerFile(id: string): string;
  work: Work;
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

/** An error in reading the layer at `path`, as a `LayerError` if the layer is at fault. */
export function blameLayer(id: string, path: string, needed: Entry, error: unknown): unknown {
  const isBad = error instanceof WsArchiveError && (error.kind === "damaged" || error.code === "KEY_MISMATCH");
  return isBad || (isAmong(error, MISSING) && !fs.exists(path)) ? new LayerError(id, needed, error) : error;
}

/** A layer holds equal files once, so reads keep coming back to earlier frames. */
const FRAMES_KEPT = 16;

export class SnapshotReader {
  readonly manifest: Manifest;
  readonly file: ArchiveFile;
  readonly #options: ReaderOptions;
  readonly #parts: PartReader;
  readonly #layers = new Map<number, Promise<ArchiveFile>>();

  private constructor(file: ArchiveFile, manifest: Manifest, options: ReaderOptions) {
    this.file = file;
    this.manifest = manifest;
    this.#options = options;
    this.#parts = partReader(options.work, FRAMES_KEPT);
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
    try {
      yield* this.#parts(await this.source(entry), (entry.offset as number) + position, size);
    } catch (error) {
      throw this.#blame(entry, error);
    }
  }

  /** A file's content. Each chunk is valid only until the next is asked for. Throws at the end if the hash differs. */
  async *read(entry: Entry): AsyncGenerator<Uint8Array> {
    try {
      const source = entry.size > 0 ? await this.source(entry) : this.file;
      yield* readContent(source, entry, { ...this.#options.work, advance: undefined });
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
  visitContent(entries: Iterable<Entry>, work: Work, visitor: ContentVisitor): Promise<void> {
    return this.#bySource(entries, (source, group) => visitSpans(source, group, work, visitor));
  }

  /** Reads the content of `entries` and compares every hash. */
  verify(entries: Iterable<Entry>, work: Work): Promise<void> {
    return this.#bySource(entries, (source, group) => compareHashes(source, group, work));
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

  async #bySource(
    entries: Iterable<Entry>,
    use: (source: ArchiveFile, group: Entry[]) => Promise<void>,
  ): Promise<void> {
    for (const group of (await contentBySource(entries)).values()) {
      const first = group[0] as Entry;
      try {
        await use(await this.source(first), group);
      } catch (error) {
        throw this.#blame(first, error);
      }
    }
  }

  #blame(entry: Entry, error: unknown): unknown {
    const id = entry.layer === undefined ? undefined : this.manifest.layers[entry.layer];
    return id === undefined ? error : blameLayer(id, this.#options.layerFile(id), entry, error);
  }
}
