// Writes a snapshot or a layer: frames are made on all cores, then encrypted and appended in order.

import { createHash } from "node:crypto";
import type { Seal } from "../keys/age.js";
import { WsArchiveError } from "../report/errors.js";
import { ChunkReader } from "../system/chunks.js";
import * as fs from "../system/fs.js";
import { freeNow } from "../system/threads/garbage.js";
import type { Pool } from "../system/threads/pool.js";
import { bufferRing, inOrder, type Work } from "../system/threads/work.js";
import { blankEntry, type Entry } from "./entry.js";
import { encodeRunJob } from "./entry-list.js";
import { compressJob, SLOT_BYTES } from "./frames.js";
import { FRAME_BYTES, LIMITS } from "./limits.js";
import { type LayerManifest, MANIFEST_NAME, type Manifest } from "./manifest.js";
import { createEncryptor } from "./payload.js";
import { encodeEnding, FrameTable } from "./seek-table.js";
import { BLOCK, headerBound, memberHeader, padded, partName, storedSize } from "./tar.js";

export interface MadeFrame {
  slot: SharedArrayBuffer;
  /** Of the frame, at the start of the slot. Nothing is written for 0. */
  length: number;
  /** Of its content. */
  size: number;
  /** Told where in the tar the content landed. */
  placed?: (offset: number) => void;
}

export type FrameTask = () => Promise<MadeFrame>;

/** Fills a buffer with a member's next bytes. */
export type Fill = (into: Buffer) => void | Promise<void>;

export interface Output {
  seal: Seal;
  manifest: Manifest | LayerManifest;
  work: Work;
  /** Called before each write, with its length. What it throws ends the writing. */
  beforeWrite?: ((bytes: number) => void) | undefined;
}

const LIST_PART_BYTES = 256 << 10;
/** About what a line of the list takes beside its names. */
const LINE_BYTES = 230;
const MOST_IN_FRAME = 1500;
const OUTPUT_BYTES = 1 << 20;

type Ring = ReturnType<typeof bufferRing>;

/** Each writer leaves its buffers to the next, because the runtime is slow to free shared memory. */
const spareRings = new WeakMap<Pool, Ring>();

export class SnapshotWriter {
  readonly work: Work;
  readonly #ring: Ring;
  readonly #fd: number;
  readonly #beforeWrite: Output["beforeWrite"];
  readonly #encryptor: ReturnType<typeof createEncryptor>;
  readonly #frames = new FrameTable();
  readonly #output = Buffer.allocUnsafeSlow(OUTPUT_BYTES);
  #buffered = 0;
  #time = 0;

  private constructor(fd: number, { seal, work, beforeWrite }: Output) {
    this.#beforeWrite = beforeWrite;
    this.#fd = fd;
    this.#encryptor = createEncryptor(seal.fileKey);
    this.work = work;
    this.#ring = spareRings.get(work.pool) ?? bufferRing(work.pool.window);
    spareRings.delete(work.pool);
  }

  /** The buffer for the next frame task. Take exactly one for each task. */
  nextSlot(): SharedArrayBuffer {
    return this.#ring(SLOT_BYTES);
  }

  /**
   * Creates `file` with the manifest, the members that `addMembers` writes and the entry list that it returns,
   * and syncs it. After a failure the caller removes the file.
   */
  static async write(
    file: string,
    output: Output,
    addMembers: (writer: SnapshotWriter) => Promise<Iterable<Entry>>,
  ): Promise<void> {
    const { seal, manifest, work } = output;
    const fd = fs.open(file, "wx", 0o600);
    try {
      const writer = new SnapshotWriter(fd, output);
      await writer.#begin(seal, manifest);
      await writer.#end(await addMembers(writer));
      spareRings.set(work.pool, writer.#ring);
      await fs.fsync(fd);
    } finally {
      fs.close(fd);
    }
  }

  async addFrames(tasks: Iterable<FrameTask> | AsyncIterable<FrameTask>): Promise<void> {
    for await (const { slot, length, size, placed } of inOrder(this.work, tasks)) {
      placed?.(this.#frames.tarSize);
      if (length === 0) continue;
      this.#frames.add(length, size);
      const sealed = this.#encryptor.push(new Uint8Array(slot, 0, length));
      await this.#append(sealed);
      freeNow(sealed);
    }
  }

  /** Writes a member for each entry: `small` makes one frame of a run that fits in it, `large` the frames of any other. */
  addEntries(
    entries: Iterable<Entry>,
    small: (run: Entry[]) => FrameTask | Promise<FrameTask>,
    large: (entry: Entry) => AsyncIterable<FrameTask>,
  ): Promise<void> {
    async function* tasks(): AsyncGenerator<FrameTask> {
      let run: Entry[] = [];
      let bound = 0;
      for (const entry of entries) {
        const most = headerBound(entry) + padded(storedSize(entry));
        if (run.length === MOST_IN_FRAME || (bound + most > FRAME_BYTES && run.length > 0)) {
          yield await small(run);
          [run, bound] = [[], 0];
        }
        if (most > FRAME_BYTES) {
          yield* large(entry);
        } else {
          run.push(entry);
          bound += most;
        }
      }
      if (run.length > 0) yield await small(run);
    }
    return this.addFrames(tasks());
  }

  /**
   * The frames of one member of any size. They set the entry's `offset` once written, and its `sha256` unless it
   * `isHashed` already.
   */
  async *memberFrames(
    entry: Entry,
    fill: Fill,
    header = memberHeader(entry),
    isHashed = false,
  ): AsyncGenerator<FrameTask> {
    const hash = isHashed ? undefined : createHash("sha256");
    let start = header.length;
    let left = entry.size;
    do {
      const slot = this.nextSlot();
      const bytes = Buffer.from(slot);
      const content = bytes.subarray(start, Math.min(FRAME_BYTES, start + left));
      const size = padded(start + content.length);
      header.copy(bytes, 0, 0, start);
      await fill(content);
      hash?.update(content);
      bytes.fill(0, start + content.length, size);
      const isFirst = start > 0;
      const placed = (offset: number): void => {
        if (isFirst && entry.size > 0) entry.offset = offset + header.length;
      };
      yield async () => ({ ...(await this.compress(slot, size)), placed });
      left -= content.length;
      start = 0;
    } while (left > 0);
    if (hash) entry.sha256 = hash.digest("hex");
  }

  /** Adds a member that is not on disk, in numbered parts if its size is not known. Returns the entries for it. */
  async addStream(name: string, size: number | undefined, chunks: AsyncIterable<Uint8Array>): Promise<Entry[]> {
    const entries: Entry[] = [];
    const source = new ChunkReader(chunks);
    try {
      await this.addFrames(this.#streamFrames(name, size, source, entries));
    } finally {
      await source.close();
    }
    return entries;
  }

  async *#streamFrames(
    name: string,
    size: number | undefined,
    source: ChunkReader,
    entries: Entry[],
  ): AsyncGenerator<FrameTask> {
    if (size !== undefined) {
      const changed = new WsArchiveError("ACTIVE", `${name} changed while it was read`, "run it again");
      entries.push(this.#ownEntry(name, size));
      yield* this.memberFrames(entries[0] as Entry, async (into) => {
        if ((await source.read(into)) < into.length) throw changed;
      });
      if ((await source.read(Buffer.alloc(1))) > 0) throw changed;
      return;
    }
    const part = Buffer.allocUnsafeSlow(FRAME_BYTES - BLOCK);
    for (let length = await source.read(part); length > 0; length = await source.read(part)) {
      const entry = this.#ownEntry(partName(name, entries.length), length);
      entries.push(entry);
      yield* this.memberFrames(entry, fillFrom(part));
    }
    freeNow([part]);
  }

  async #begin(seal: Seal, manifest: Manifest | LayerManifest): Promise<void> {
    const bytes = Buffer.from(`${JSON.stringify(manifest, null, 1)}\n`);
    if (bytes.length > LIMITS.partBytes) {
      throw new WsArchiveError("LIMIT", "the manifest would be larger than 16 MiB", "archive nested checkouts apart");
    }
    this.#time = Date.parse(manifest.createdAt) * 1000;
    await this.#append([seal.header, this.#encryptor.nonce]);
    await this.addFrames(this.memberFrames(this.#ownEntry(MANIFEST_NAME, bytes.length), fillFrom(bytes)));
  }

  async #end(entries: Iterable<Entry>): Promise<void> {
    const offset = this.#frames.tarSize;
    const list = { hash: createHash("sha256"), length: 0 };
    await this.addFrames(this.#listFrames(entries, list));
    const ending = encodeEnding(this.#frames, { offset, length: list.length, sha256: list.hash.digest("hex") });
    await this.#append([...this.#encryptor.push(ending), ...this.#encryptor.finish()]);
    await this.#flush();
  }

  async *#listFrames(
    entries: Iterable<Entry>,
    list: { hash: ReturnType<typeof createHash>; length: number },
  ): AsyncGenerator<FrameTask> {
    let index = 0;
    for await (const part of inOrder(this.work, listParts(this.work, entries))) {
      list.hash.update(part);
      list.length += part.length;
      const member = this.#ownEntry(partName("entries", index++, ".jsonl"), part.length);
      yield* this.memberFrames(member, fillFrom(part), undefined, true);
      freeNow([part]);
    }
    const slot = this.nextSlot();
    new Uint8Array(slot).fill(0, 0, 2 * BLOCK);
    yield () => this.compress(slot, 2 * BLOCK);
  }

  #ownEntry(name: string, size: number): Entry {
    return { ...blankEntry(name, "file"), size, mtime: this.#time };
  }

  /** Makes a frame of the first `size` bytes of a slot. */
  async compress(slot: SharedArrayBuffer, size: number): Promise<MadeFrame> {
    return { slot, size, length: await this.work.pool.run(compressJob, { slot, size }, { bytes: size }) };
  }

  async #append(pieces: Uint8Array[]): Promise<void> {
    for (let piece of pieces) {
      while (piece.length > 0) {
        const taken = piece.subarray(0, this.#output.length - this.#buffered);
        this.#output.set(taken, this.#buffered);
        this.#buffered += taken.length;
        piece = piece.subarray(taken.length);
        if (this.#buffered === this.#output.length) await this.#flush();
      }
    }
  }

  async #flush(): Promise<void> {
    this.#beforeWrite?.(this.#buffered);
    await fs.writeAllAsync(this.#fd, this.#output.subarray(0, this.#buffered));
    this.#buffered = 0;
  }
}

/** The list in at least one part. Each is a run of entries that one job writes out. */
function* listParts({ pool }: Work, entries: Iterable<Entry>): Generator<() => Promise<Uint8Array>> {
  const taskOf = (run: Entry[]) => () => pool.run(encodeRunJob, { entries: run }, { entries: run.length });
  let [run, length]: [Entry[], number] = [[], 0];
  for (const entry of entries) {
    if (length >= LIST_PART_BYTES) {
      yield taskOf(run);
      [run, length] = [[], 0];
    }
    run.push(entry);
    length += LINE_BYTES + entry.path.length + (entry.link ?? entry.target ?? "").length;
    if (entry.xattrs) length += JSON.stringify(entry.xattrs).length;
  }
  yield taskOf(run);
}

function fillFrom(bytes: Uint8Array): Fill {
  let at = 0;
  return (into) => {
    into.set(bytes.subarray(at, at + into.length));
    at += into.length;
  };
}
