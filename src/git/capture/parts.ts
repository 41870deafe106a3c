// Cuts a pack into parts at places that its content decides. The next checkpoint's pack holds mostly the same objects,
// and so has mostly the same parts, which a layer has already.
import { createHash } from "node:crypto";

const HEADER_BYTES = 12;
/** The checksum is at most this long. It and the header's count change with every object, so each is a part. */
const TRAILER_BYTES = 32;
const LARGEST_PART = 3 << 20;
const GEAR = Int32Array.from({ length: 256 }, (_, byte) =>
  createHash("sha256").update(`${byte}`).digest().readInt32LE(),
);

/** Parts grow from 8 KiB to 1 MiB with their distance from the start, so that a large pack has few. */
export async function* cutPack(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Buffer> {
  let held: Uint8Array[] = [];
  let [length, position, rolling] = [0, 0, 0];
  let rest: Uint8Array = new Uint8Array(0);
  for await (const chunk of chunks) {
    const bytes = Buffer.concat([rest, chunk]);
    const end = Math.max(0, bytes.length - TRAILER_BYTES);
    let start = 0;
    for (let at = 0; at < end; at++) {
      rolling = ((rolling << 1) + (GEAR[bytes[at] as number] as number)) | 0;
      length++;
      position++;
      if (rolling >>> 19 !== 0 && position !== HEADER_BYTES && length < LARGEST_PART) continue;
      const bits = Math.min(20, Math.max(13, Math.floor(Math.log2(position)) - 6));
      const isCut = rolling >>> (32 - bits) === 0 && length > 1 << 10;
      if (!isCut && position !== HEADER_BYTES && length < LARGEST_PART) continue;
      yield Buffer.concat([...held, bytes.subarray(start, at + 1)]);
      [held, length, start] = [[], 0, at + 1];
    }
    held.push(bytes.subarray(start, end));
    rest = bytes.subarray(end);
  }
  if (length > 0) yield Buffer.concat(held);
  yield Buffer.from(rest);
}
