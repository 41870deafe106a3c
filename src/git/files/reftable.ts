// Reads a reftable file: for a repository that is in a snapshot, where git cannot be asked, and for the old value of
// each reflog entry, which git does not list. Every function throws `Malformed`.
import { inflateSync } from "node:zlib";
import { decodeName } from "../../system/names.js";
import { Cursor, Malformed } from "./bytes.js";

/** An entry of a reflog. Either end may be all zeros. */
export interface RefMove {
  from: string;
  to: string;
  /** Seconds since 1970. */
  time: number;
  message: string;
}

interface LogRecord {
  /** The ref, and the entry's place in its log. */
  key: string;
  ref: string;
  /** Undefined if the record deletes that entry of an earlier table. */
  move: RefMove | undefined;
}

const [REF_BLOCK, LOG_BLOCK] = [0x72, 0x67];
const [DELETION, PEELED, SYMBOLIC] = [0, 2, 3];

/** Each ref of a table with its object id or `ref: NAME`; with neither if the table deletes it. */
export function* tableRefs(table: Buffer, oidSize: number): Generator<[name: string, value: string | undefined]> {
  const headerSize = headerSizeOf(table);
  // An empty table has only its footer, which begins like the header.
  for (let at = headerSize; table[at] === REF_BLOCK; ) {
    // The first block counts the file's header as its own.
    const end = (at === headerSize ? 0 : at) + new Cursor(table, at + 1).number(3);
    const restarts = new Cursor(table, end - 2).number(2);
    if (end <= at) throw new Malformed("a block is empty");
    const cursor = new Cursor(table.subarray(0, end - 2 - 3 * restarts), at + 4);
    for (const [name, type] of keysOf(cursor)) {
      cursor.varint();
      const oid = type === DELETION || type === SYMBOLIC ? undefined : cursor.hex(oidSize);
      if (type === PEELED) cursor.skip(oidSize);
      yield [decodeName(name), type === SYMBOLIC ? `ref: ${decodeName(cursor.take(cursor.varint()))}` : oid];
    }
    for (at = end; table[at] === 0; ) at++;
  }
}

export function* tableLogs(table: Buffer, oidSize: number): Generator<LogRecord> {
  const headerSize = headerSizeOf(table);
  const footerAt = table.length - headerSize - 44;
  if (footerAt < headerSize) throw new Malformed("it ends too soon");
  const logsAt = Number(table.readBigUInt64BE(footerAt + headerSize + 24));
  // A table of logs alone starts with them, and its first block counts the header as its own.
  for (let at = logsAt || headerSize; at < footerAt && table[at] === LOG_BLOCK; ) {
    const { block, consumed } = inflateBlock(table.subarray(at + 4, footerAt));
    const restarts = new Cursor(block.subarray(-2)).number(2);
    const cursor = new Cursor(new Cursor(block).take(block.length - 2 - 3 * restarts));
    for (const [key, type] of keysOf(cursor)) {
      const move = type === DELETION ? undefined : readMove(cursor, oidSize);
      // A NUL and a number of 8 bytes follow the name.
      yield { key: key.toString("latin1"), ref: decodeName(key.subarray(0, -9)), move };
    }
    at += 4 + consumed;
  }
}

/** The old and new object ids of every log record in a table. */
export function* reflogOids(table: Buffer, oidSize: number): Generator<string> {
  for (const { move } of tableLogs(table, oidSize)) if (move) yield* [move.from, move.to];
}

function headerSizeOf(table: Buffer): number {
  const header = new Cursor(table);
  if (header.take(4).toString() !== "REFT") throw new Malformed("it is not a reftable");
  return header.number(1) === 1 ? 24 : 28;
}

/** The key and the type of each record of a block. The caller reads the rest of one before it asks for the next. */
function* keysOf(cursor: Cursor): Generator<[key: Buffer, type: number]> {
  for (let key = Buffer.alloc(0); cursor.left > 0; ) {
    const shared = cursor.varint();
    const suffixAndType = cursor.varint();
    key = Buffer.concat([key.subarray(0, shared), cursor.take(Math.floor(suffixAndType / 8))]);
    yield [key, suffixAndType % 8];
  }
}

function readMove(cursor: Cursor, oidSize: number): RefMove {
  const [from, to] = [cursor.hex(oidSize), cursor.hex(oidSize)];
  // The name and the address come before the time, and the zone after it.
  cursor.skip(cursor.varint());
  cursor.skip(cursor.varint());
  const time = cursor.varint();
  cursor.skip(2);
  return { from, to, time, message: decodeName(cursor.take(cursor.varint())).trimEnd() };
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
