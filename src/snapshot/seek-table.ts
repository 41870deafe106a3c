// The end of the zstd layer: the locator of the entry list, then the table of frames.
import { damaged } from "../report/errors.js";
import { LIMITS } from "./limits.js";
import { type Payload, readPayload } from "./payload.js";
import { compressBound } from "./zstd.js";

export interface Frame {
  /** Where the compressed frame is in the payload. */
  position: number;
  length: number;
  /** Where its content is in the tar. */
  offset: number;
  size: number;
}

export interface Locator {
  offset: number;
  length: number;
  sha256: string;
}

const LOCATOR_MAGIC = 0x184d2a50;
const LOCATOR_TAG = "ws-index";
const LOCATOR_BYTES = 64;
const TABLE_MAGIC = 0x184d2a5e;
const FOOTER_MAGIC = 0x8f92eab1;
const FOOTER_BYTES = 9;

/** The data frames of a snapshot, as running totals: two numbers a frame, however many there are. */
export class FrameTable {
  readonly #positions = [0];
  readonly #offsets = [0];

  get count(): number {
    return this.#offsets.length - 1;
  }

  get tarSize(): number {
    return this.#offsets[this.count] as number;
  }

  get compressedSize(): number {
    return this.#positions[this.count] as number;
  }

  add(length: number, size: number): void {
    this.#positions.push(this.compressedSize + length);
    this.#offsets.push(this.tarSize + size);
  }

  at(index: number): Frame {
    const position = this.#positions[index] as number;
    const offset = this.#offsets[index] as number;
    const length = (this.#positions[index + 1] as number) - position;
    return { position, length, offset, size: (this.#offsets[index + 1] as number) - offset };
  }

  /** The index of the frame that holds a place in the tar. */
  indexOf(offset: number): number {
    let low = 0;
    for (let high = this.count; high - low > 1; ) {
      const middle = (low + high) >>> 1;
      if ((this.#offsets[middle] as number) <= offset) low = middle;
      else high = middle;
    }
    return low;
  }

  /** The frames that hold a range of the tar. */
  *covering(offset: number, size: number): Generator<Frame> {
    if (offset + size > this.tarSize) throw damaged("it points past its own end");
    if (size === 0) return;
    for (let index = this.indexOf(offset); (this.#offsets[index] as number) < offset + size; index++)
      yield this.at(index);
  }
}

export function encodeEnding(frames: FrameTable, locator: Locator): Buffer {
  const count = frames.count + 1;
  const bytes = Buffer.alloc(LOCATOR_BYTES + 8 + 8 * count + FOOTER_BYTES);
  bytes.writeUInt32LE(LOCATOR_MAGIC, 0);
  bytes.writeUInt32LE(LOCATOR_BYTES - 8, 4);
  bytes.write(LOCATOR_TAG, 8);
  bytes.writeBigUInt64LE(BigInt(locator.offset), 16);
  bytes.writeBigUInt64LE(BigInt(locator.length), 24);
  bytes.write(locator.sha256, 32, "hex");
  let at = bytes.writeUInt32LE(TABLE_MAGIC, LOCATOR_BYTES);
  at = bytes.writeUInt32LE(8 * count + FOOTER_BYTES, at);
  for (let index = 0; index < count; index++) {
    const { length, size } = index < frames.count ? frames.at(index) : { length: LOCATOR_BYTES, size: 0 };
    at = bytes.writeUInt32LE(size, bytes.writeUInt32LE(length, at));
  }
  bytes.writeUInt32LE(FOOTER_MAGIC, bytes.writeUInt32LE(count, at) + 1);
  return bytes;
}

export function readFrameTable(payload: Payload): FrameTable {
  const footer = readEnd(payload, FOOTER_BYTES);
  const count = footer.readUInt32LE(0);
  if (footer.readUInt32LE(5) !== FOOTER_MAGIC || footer[4] !== 0) throw damaged("it has no seek table");
  if (count < 2 || count > LIMITS.frames) throw damaged(`its seek table claims ${count} frames`);
  const table = readEnd(payload, 8 + 8 * count + FOOTER_BYTES);
  const frames = new FrameTable();
  for (let index = 1; index < count; index++) {
    const length = table.readUInt32LE(8 * index);
    const size = table.readUInt32LE(8 * index + 4);
    if (size === 0 || size > LIMITS.partBytes || length > compressBound(size)) {
      throw damaged("a frame is empty or larger than the format allows");
    }
    frames.add(length, size);
  }
  const agrees =
    table.readUInt32LE(0) === TABLE_MAGIC &&
    table.readUInt32LE(4) === table.length - 8 &&
    table.readUInt32LE(8 * count + 4) === 0 &&
    frames.compressedSize + table.readUInt32LE(8 * count) + table.length === payload.size;
  if (!agrees) throw damaged("its seek table does not match its frames");
  return frames;
}

export function readLocator(payload: Payload, frames: FrameTable): Locator {
  const bytes = Buffer.alloc(LOCATOR_BYTES);
  readPayload(payload, frames.compressedSize, bytes);
  const offset = Number(bytes.readBigUInt64LE(16));
  const length = Number(bytes.readBigUInt64LE(24));
  const valid =
    bytes.readUInt32LE(0) === LOCATOR_MAGIC &&
    bytes.readUInt32LE(4) === LOCATOR_BYTES - 8 &&
    bytes.toString("latin1", 8, 16) === LOCATOR_TAG &&
    offset + length <= frames.tarSize;
  if (!valid) throw damaged("it does not say where its entry list is");
  return { offset, length, sha256: bytes.toString("hex", 32) };
}

function readEnd(payload: Payload, length: number): Buffer {
  if (length > payload.size) throw damaged("it is too short to hold its seek table");
  const bytes = Buffer.alloc(length);
  readPayload(payload, payload.size - length, bytes);
  return bytes;
}
