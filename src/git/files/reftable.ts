// Reads the reflogs in a reftable file. Git lists only the new value of each entry, and needs the old ones too.
import { inflateSync } from "node:zlib";
import { Cursor, Malformed } from "./bytes.js";

const LOG_BLOCK = 0x67;

/** The old and new object ids of every log record in a table. Throws `Malformed`. */
export function* reflogOids(table: Buffer, oidSize: number): Generator<string> {
  const header = new Cursor(table);
  if (header.take(4).toString() !== "REFT") throw new Malformed("it is not a reftable");
  const headerSize = header.number(1) === 1 ? 24 : 28;
  const footerAt = table.length - headerSize - 44;
  if (footerAt < headerSize) throw new Malformed("it ends too soon");
  const logsAt = Number(table.readBigUInt64BE(footerAt + headerSize + 24));
  // A table of logs alone starts with them, and its first block counts the header as its own.
  for (let at = logsAt || headerSize; at < footerAt && table[at] === LOG_BLOCK; ) {
    const { block, consumed } = inflateBlock(table.subarray(at + 4, footerAt));
    yield* blockOids(block, oidSize);
    at += 4 + consumed;
  }
}

function inflateBlock(bytes: Buffer): { block: Buffer; consumed: number } {
  try {
    const result: unknown = inflateSync(bytes, { info: true, maxOutputLength: 1 << 24 });
    const { buffer, engine } = result as { buffer: Buffer; engine: { bytesWritten: number } };
    return { block: buffer, consumed: engine.bytesWritten };
  } catch (cause) {
    throw new Malformed("a block does not inflate", { cause });
  }
}

function* blockOids(block: Buffer, oidSize: number): Generator<string> {
  const restarts = new Cursor(block.subarray(-2)).number(2);
  const cursor = new Cursor(new Cursor(block).take(block.length - 2 - 3 * restarts));
  while (cursor.left > 0) {
    cursor.varint();
    const suffixAndType = cursor.varint();
    cursor.skip(Math.floor(suffixAndType / 8));
    if (suffixAndType % 8 === 0) continue;
    yield cursor.hex(oidSize);
    yield cursor.hex(oidSize);
    // Name, address, time, zone and message.
    cursor.skip(cursor.varint());
    cursor.skip(cursor.varint());
    cursor.varint();
    cursor.skip(2);
    cursor.skip(cursor.varint());
  }
}
