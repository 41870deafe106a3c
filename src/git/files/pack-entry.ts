// The pieces of git's pack format: an entry's header, and deltas.
import { damaged } from "../../report/errors.js";

export interface PackEntry {
  /** Undefined for a delta. */
  type: string | undefined;
  /** Of its data, inflated. */
  size: number;
  /** A delta's base: how far back it starts in the pack, or its id. */
  base?: number | string;
  headerBytes: number;
}

export const LONGEST_ENTRY_HEADER = 48;
/** Of deltas. It is git's own limit. */
export const LONGEST_CHAIN = 4095;
const TYPES = [undefined, "commit", "tree", "blob", "tag"];
const OFFSET_DELTA = 6;
const ID_DELTA = 7;

export function parsePackEntry(bytes: Buffer, idBytes: number): PackEntry {
  const first = bytes.readUInt8(0);
  const kind = (first >> 4) & 7;
  let [high, at] = first & 0x80 ? readNumber(bytes, 1) : [0, 1];
  const size = high * 16 + (first & 15);
  if (kind === ID_DELTA) {
    return { type: undefined, size, base: bytes.toString("hex", at, at + idBytes), headerBytes: at + idBytes };
  }
  if (kind !== OFFSET_DELTA) {
    if (!TYPES[kind]) throw damaged("a git pack in it is not valid");
    return { type: TYPES[kind], size, headerBytes: at };
  }
  let base = -1;
  for (let byte = 0x80; byte & 0x80; ) {
    byte = bytes.readUInt8(at++);
    base = (base + 1) * 128 + (byte & 0x7f);
  }
  return { type: undefined, size, base, headerBytes: at };
}

/** The size of what a delta makes, and where its instructions start. */
export function deltaTarget(delta: Buffer): [size: number, at: number] {
  return readNumber(delta, readNumber(delta, 0)[1]);
}

export function applyDelta(base: Buffer, delta: Buffer): Buffer {
  let [size, at] = deltaTarget(delta);
  const result = Buffer.alloc(size);
  /** Each bit of `present` says whether one byte of the number is written out. */
  function field(present: number): number {
    let value = 0;
    for (let place = 0; place < 4; place++) if (present & (1 << place)) value += delta.readUInt8(at++) * 256 ** place;
    return value;
  }
  let done = 0;
  while (at < delta.length) {
    const code = delta.readUInt8(at++);
    if (code & 0x80) {
      const start = field(code & 15);
      done += base.copy(result, done, start, start + (field((code >> 4) & 7) || 0x10000));
    } else {
      done += delta.copy(result, done, at, at + code);
      at += code;
    }
  }
  if (done !== size) throw damaged("a git delta in it is not valid");
  return result;
}

function readNumber(bytes: Buffer, start: number): [value: number, end: number] {
  let value = 0;
  for (let at = start; ; at++) {
    const byte = bytes.readUInt8(at);
    value += (byte & 0x7f) * 128 ** (at - start);
    if (byte < 0x80) return [value, at + 1];
  }
}
