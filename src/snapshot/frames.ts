// The jobs that turn tar bytes into a frame and back.
import type { Job } from "../system/threads/job.js";
import { FRAME_BYTES } from "./limits.js";
import { type Payload, readPayload } from "./payload.js";
import type { Frame } from "./seek-table.js";
import { compressBound, compressor, type Decompressor, decompressor } from "./zstd.js";

/** A buffer of this size holds a frame's content, and then the frame made of it. */
export const SLOT_BYTES = compressBound(FRAME_BYTES);

/** Replaces the first `size` bytes of a slot with their frame. Gives its length. */
export const compressJob: Job<{ slot: SharedArrayBuffer; size: number }, number> = {
  name: "compress",
  async run({ slot, size }) {
    if (size === 0) return 0;
    const bytes = Buffer.from(slot);
    const codec = await compressor();
    let length = 0;
    for (const piece of codec.compress(bytes.subarray(0, size))) {
      bytes.set(piece, length);
      length += piece.length;
    }
    return length;
  },
};

/** Puts a frame's content at the start of a slot. */
export const decompressJob: Job<{ payload: Payload; frame: Frame; slot: SharedArrayBuffer }, void> = {
  name: "decompress",
  async run({ payload, frame, slot }) {
    new Uint8Array(slot).set(readFrame(await decompressor(), payload, frame));
  },
};

let compressed = Buffer.alloc(0);

/** A frame's content, valid until the next call. */
export function readFrame(codec: Decompressor, payload: Payload, frame: Frame): Uint8Array {
  if (compressed.length < frame.length) compressed = Buffer.allocUnsafeSlow(Math.max(frame.length, SLOT_BYTES));
  const bytes = compressed.subarray(0, frame.length);
  readPayload(payload, frame.position, bytes);
  return codec.decompress(bytes, frame.size);
}

/** Bytes of a tar, valid until the next are asked for. */
export interface Piece {
  offset: number;
  content: Uint8Array;
}

/** The part of a piece that lies in a range of the tar. */
export function overlap(piece: Piece, offset: number, size: number): Uint8Array {
  return piece.content.subarray(Math.max(0, offset - piece.offset), offset + size - piece.offset);
}
