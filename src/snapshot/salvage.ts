// Gets what can be had from a file that no longer reads as the format says: without a seek table, past chunks that
// fail their authentication, and from the first blocks of a frame whose rest is gone. Salvage and mending use this.

import { setImmediate as nextTurn } from "node:timers/promises";
import { chacha20 } from "@noble/ciphers/chacha.js";
import { TAG_SIZE } from "../keys/cipher.js";
import { throwIfAborted } from "../report/errors.js";
import { DAMAGE, unless } from "../report/expected.js";
import * as fs from "../system/fs.js";
import type { ArchiveFile, Unwrap } from "./archive-file.js";
import { LIMITS } from "./limits.js";
import { FORMAT } from "./manifest.js";
import {
  CHUNK_SIZE,
  chunkNonce,
  openCutPayload,
  openPayload,
  type Payload,
  readHeader,
  readPayload,
} from "./payload.js";
import { FrameTable, readFrameTable } from "./seek-table.js";
import { compressBound, decompressor } from "./zstd.js";

export interface SalvagedFrame {
  /** All of its content, or the start of it. */
  content: Buffer;
  /** How much of that comes from before any damage. The rest is good only if a hash says so. */
  sound: number;
  /**
   * How much of the sound part age has authenticated. The two differ in a file's last chunk: if its tag does not
   * match, a cut that spoiled nothing cannot be told from a wrong byte.
   */
  authentic: number;
  /** Where it ends in the payload, if it decoded in full. */
  end: number | undefined;
}

export interface WalkedFrame extends SalvagedFrame {
  /** Whether its content goes on where that of the one before ended; for the first, whether it starts the tar. */
  follows: boolean;
}

interface Trust {
  isSound: boolean;
  isAuthentic: boolean;
}

interface Chunk extends Trust {
  plain: Buffer;
}

const MAGIC = Buffer.of(0x28, 0xb5, 0x2f, 0xfd);
/** A frame header that states no content size, and a window as large as any frame. */
const OPEN_HEADER = Buffer.of(...MAGIC, 0, 14 << 3);
const LONGEST_FRAME_HEADER = 14;
const LARGEST_BLOCK = 128 << 10;
/** No writer makes blocks this small throughout, and a hostile file could make millions. */
const MOST_BLOCKS = 4096;
const CACHED_CHUNKS = 4;

/** A payload's plain text, whether or not it is authentic. */
export class Wreck {
  readonly #payload: Payload;
  readonly #chunks = new Map<number, Chunk>();
  readonly #sealedSize: number;

  /** Takes what `openCutPayload` gives. */
  constructor(payload: Payload) {
    this.#payload = payload;
    this.#sealedSize = Number(fs.fstat(payload.fd).size) - payload.start;
  }

  /** `bytes` is short only at the end of the file. */
  read(position: number, length: number): Trust & { bytes: Buffer } {
    const parts: Buffer[] = [];
    let isSound = true;
    let isAuthentic = true;
    for (let at = position; at < position + length; ) {
      const chunk = this.#chunk(Math.floor(at / CHUNK_SIZE));
      const part = chunk.plain.subarray(at % CHUNK_SIZE, (at % CHUNK_SIZE) + position + length - at);
      if (part.length === 0) break;
      parts.push(part);
      isSound &&= chunk.isSound;
      isAuthentic &&= chunk.isAuthentic;
      at += part.length;
    }
    return { bytes: Buffer.concat(parts), isSound, isAuthentic };
  }

  #chunk(index: number): Chunk {
    const chunk = this.#chunks.get(index) ?? this.#authentic(index) ?? this.#unauthenticated(index);
    this.#chunks.set(index, chunk);
    if (this.#chunks.size > CACHED_CHUNKS) this.#chunks.delete(this.#chunks.keys().next().value as number);
    return chunk;
  }

  #authentic(index: number): Chunk | undefined {
    const length = Math.min(CHUNK_SIZE, this.#payload.size - index * CHUNK_SIZE);
    if (length <= 0) return undefined;
    const plain = Buffer.allocUnsafe(length);
    return unless(DAMAGE, () => {
      readPayload(this.#payload, index * CHUNK_SIZE, plain);
      return { plain, isSound: true, isAuthentic: true };
    });
  }

  /** The cipher is a stream, so a wrong byte spoils only itself. A cut takes the last chunk's tag, and spoils nothing. */
  #unauthenticated(index: number): Chunk {
    const { fd, start, key } = this.#payload;
    const position = index * (CHUNK_SIZE + TAG_SIZE);
    const left = Math.max(0, this.#sealedSize - position);
    const sealed = Buffer.alloc(Math.min(CHUNK_SIZE, left));
    unless(DAMAGE, () => fs.readAt(fd, sealed, start + position));
    const decrypt = (final: boolean): Buffer =>
      Buffer.from(chacha20(key, chunkNonce(index, final), sealed, undefined, 1));
    if (left > CHUNK_SIZE + TAG_SIZE) return { plain: decrypt(false), isSound: false, isAuthentic: false };
    // The nonce says whether a chunk is the final one. If it is, the tar's last frame nearly always starts in it.
    const asFinal = decrypt(true);
    return { plain: asFinal.includes(MAGIC) ? asFinal : decrypt(false), isSound: true, isAuthentic: false };
  }
}

/**
 * Opens a damaged file for its content alone, whose offsets are known from elsewhere: its manifest, its list and its
 * seek table may be lost. What is read through it is still authenticated.
 */
export async function openRemains(path: string, unwrap: Unwrap, signal: AbortSignal | undefined): Promise<ArchiveFile> {
  const manifest = { format: FORMAT, kind: "layer", createdAt: "" } as const;
  const fd = fs.open(path, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK);
  try {
    const header = readHeader(fd);
    const fileKey = await unwrap(header);
    const whole = unless(DAMAGE, () => openPayload(fd, header.length, fileKey));
    const listed = whole && unless(DAMAGE, () => readFrameTable(whole));
    if (listed) return { payload: whole, frames: listed, manifest };
    const payload = openCutPayload(fd, header.length, fileKey);
    const frames = new FrameTable();
    for await (const { content, end, follows } of walkFrames(new Wreck(payload), signal)) {
      if (!follows) break;
      // The first frame that is not whole comes last. It never decodes, and `salvageFrame` needs only its start.
      frames.add(end === undefined ? 1 : end - frames.compressedSize, content.length);
    }
    return { payload, frames, manifest };
  } catch (error) {
    fs.close(fd);
    throw error;
  }
}

/** Every frame that gives something, found by its magic number where the one before does not lead to it. */
export async function* walkFrames(wreck: Wreck, signal: AbortSignal | undefined): AsyncGenerator<WalkedFrame> {
  let follows = true;
  for (let position: number | undefined = 0; position !== undefined; ) {
    throwIfAborted(signal);
    const frame = await salvageFrame(wreck, position);
    if (frame.content.length > 0) yield { ...frame, follows };
    follows = frame.end !== undefined;
    position = frame.end ?? (await findMagic(wreck, position + 1, signal));
  }
}

async function findMagic(wreck: Wreck, from: number, signal: AbortSignal | undefined): Promise<number | undefined> {
  for (let position = from; ; position += CHUNK_SIZE) {
    await nextTurn();
    throwIfAborted(signal);
    const { bytes } = wreck.read(position, CHUNK_SIZE + MAGIC.length - 1);
    if (bytes.includes(MAGIC)) return position + bytes.indexOf(MAGIC);
    if (bytes.length < CHUNK_SIZE) return undefined;
  }
}

/** The content of as many of a frame's blocks as decode (RFC 8878, 3.1.1). */
export async function salvageFrame(wreck: Wreck, position: number): Promise<SalvagedFrame> {
  await nextTurn();
  const codec = await decompressor();
  const header = parseFrameHeader(wreck.read(position, LONGEST_FRAME_HEADER).bytes);
  if (!header) return { content: Buffer.alloc(0), sound: 0, authentic: 0, end: undefined };
  const { blocks, soundBlocks, authenticBlocks, end } = readBlocks(wreck, position + header.length, header.size);

  function decode(count: number): Buffer | undefined {
    const frame = Buffer.concat([OPEN_HEADER, ...blocks.slice(0, count)]);
    const last = blocks[count - 1];
    if (!last) return Buffer.alloc(0);
    frame[frame.length - last.length] = (last[0] as number) | 1;
    return unless(DAMAGE, () => Buffer.from(codec.decompress(frame, header?.size ?? 0, true)));
  }

  let content = decode(blocks.length);
  const isWhole = end !== undefined && content?.length === header.size;
  let good = content ? blocks.length : 0;
  for (let bad = blocks.length; bad - good > 1; ) {
    const middle = (good + bad) >>> 1;
    if (decode(middle)) good = middle;
    else bad = middle;
  }
  content ??= decode(good) as Buffer;
  const { length } = content;
  const lengthOf = (count: number): number => (count >= good ? length : (decode(count)?.length ?? 0));
  const trust = { sound: lengthOf(soundBlocks), authentic: lengthOf(authenticBlocks) };
  return { content, ...trust, end: isWhole ? end + header.checksumLength : undefined };
}

function parseFrameHeader(bytes: Buffer): { length: number; size: number; checksumLength: number } | undefined {
  const descriptor = bytes[4];
  // The low bits name a dictionary, and one is reserved.
  if (descriptor === undefined || !bytes.subarray(0, 4).equals(MAGIC) || descriptor & 0x0b) return undefined;
  const hasWindow = (descriptor & 0x20) === 0;
  const width = descriptor >> 6 === 0 ? Number(!hasWindow) : 1 << (descriptor >> 6);
  const length = 5 + Number(hasWindow) + width;
  if (width === 0 || bytes.length < length) return undefined;
  const size = bytes.readUIntLE(length - width, Math.min(width, 6)) + (width === 2 ? 256 : 0);
  return size > 0 && size <= LIMITS.partBytes ? { length, size, checksumLength: descriptor & 4 } : undefined;
}

/** Each with its header. `end` is set if the last one says that it is. */
function readBlocks(
  wreck: Wreck,
  start: number,
  size: number,
): { blocks: Buffer[]; soundBlocks: number; authenticBlocks: number; end?: number } {
  const blocks: Buffer[] = [];
  let soundBlocks = 0;
  let authenticBlocks = 0;
  for (let at = start; at - start < compressBound(size) && blocks.length < MOST_BLOCKS; ) {
    const head = wreck.read(at, 3).bytes;
    if (head.length < 3) break;
    const bits = head.readUIntLE(0, 3);
    const type = (bits >> 1) & 3;
    if (type === 3 || bits >> 3 > LARGEST_BLOCK) break;
    const length = 3 + (type === 1 ? 1 : bits >> 3);
    const { bytes, isSound, isAuthentic } = wreck.read(at, length);
    const isCut = bytes.length < length;
    if (isCut && type !== 0) break;
    // A block that is stored as it is can be shortened to what is there.
    if (isCut) bytes.writeUIntLE((bytes.length - 3) << 3, 0, 3);
    if (isSound && soundBlocks === blocks.length) soundBlocks++;
    if (isAuthentic && authenticBlocks === blocks.length) authenticBlocks++;
    blocks.push(bytes);
    at += length;
    if (bits & 1 && !isCut) return { blocks, soundBlocks, authenticBlocks, end: at };
  }
  return { blocks, soundBlocks, authenticBlocks };
}
