// Reads git's binary formats.

/** Bytes that are not in the format that they claim. */
export class Malformed extends Error {}

/** A position in a buffer. Reading past the end throws `Malformed`. */
export class Cursor {
  readonly bytes: Buffer;
  at: number;

  constructor(bytes: Buffer, at = 0) {
    this.bytes = bytes;
    this.at = at;
  }

  get left(): number {
    return this.bytes.length - this.at;
  }

  /** Moves on, and returns the position before. */
  skip(count: number): number {
    if (!(count >= 0 && count <= this.left)) throw new Malformed("it ends too soon");
    this.at += count;
    return this.at - count;
  }

  take(count: number): Buffer {
    return this.bytes.subarray(this.skip(count), this.at);
  }

  hex(count: number): string {
    return this.bytes.toString("hex", this.skip(count), this.at);
  }

  /** A big-endian number of `size` bytes. */
  number(size: number): number {
    return this.bytes.readUIntBE(this.skip(size), size);
  }

  /** The bytes before the next `byte`, which is passed over. */
  until(byte: number): Buffer {
    const taken = this.take(this.bytes.indexOf(byte, this.at) - this.at);
    this.at++;
    return taken;
  }

  /** The variable-length number of packs, index version 4 and reftable. */
  varint(): number {
    let value = -1;
    for (;;) {
      const byte = this.number(1);
      value = (value + 1) * 128 + (byte & 127);
      if (byte < 128) return value;
    }
  }
}
