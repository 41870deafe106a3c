// Reads the refs in a reftable file, for a repository that is in a snapshot, where git cannot be asked.
import { Cursor, Malformed } from "./bytes.js";

const REF_BLOCK = 0x72;
const [DELETION, PEELED, SYMBOLIC] = [0, 2, 3];

/** Each ref of a table with its object id; with none if the table deletes it or it is symbolic. Throws `Malformed`. */
export function* tableRefs(table: Buffer, oidSize: number): Generator<[name: string, oid: string | undefined]> {
  const header = new Cursor(table);
  if (header.take(4).toString() !== "REFT") throw new Malformed("it is not a reftable");
  const headerSize = header.number(1) === 1 ? 24 : 28;
  // An empty table has only its footer, which begins like the header.
  for (let at = headerSize; table[at] === REF_BLOCK; ) {
    // The first block counts the file's header as its own.
    const end = (at === headerSize ? 0 : at) + new Cursor(table, at + 1).number(3);
    const restarts = new Cursor(table, end - 2).number(2);
    if (end <= at) throw new Malformed("a block is empty");
    yield* blockRefs(new Cursor(table.subarray(0, end - 2 - 3 * restarts), at + 4), oidSize);
    for (at = end; table[at] === 0; ) at++;
  }
}

function* blockRefs(cursor: Cursor, oidSize: number): Generator<[string, string | undefined]> {
  let name = "";
  while (cursor.left > 0) {
    const shared = cursor.varint();
    const suffixAndType = cursor.varint();
    const type = suffixAndType % 8;
    name = name.slice(0, shared) + cursor.take(Math.floor(suffixAndType / 8)).toString("latin1");
    cursor.varint();
    const oid = type === DELETION || type === SYMBOLIC ? undefined : cursor.hex(oidSize);
    if (type === PEELED) cursor.skip(oidSize);
    if (type === SYMBOLIC) cursor.skip(cursor.varint());
    yield [name, oid];
  }
}
