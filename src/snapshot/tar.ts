// Tar headers. tar-stream encodes the ustar block; the pax records are made here, because names are bytes.
//
// The encoder is tar-stream's private headers.js, so that package is pinned. Its public `pack()` is one asynchronous
// stream, which worker threads cannot use to fill a frame each, and it takes no name that is not UTF-8.
// test/snapshot/assumptions.test.ts fails if the two ever encode a header differently.
import { encode, type Header } from "embedded:tar-headers";
import { damaged } from "../report/errors.js";
import { encodeName } from "../system/names.js";
import type { Entry } from "./entry.js";

export const BLOCK = 512;

const TYPES: Record<string, string> = { file: "file", folder: "directory", symlink: "symlink", fifo: "fifo" };
const LARGEST_ID = 0o777777;
const LARGEST_NUMBER = 0o77777777777;

export function padded(size: number): number {
  return Math.ceil(size / BLOCK) * BLOCK;
}

/** The most that `memberHeader` can return for an entry. */
export function headerBound(entry: Entry): number {
  return 3 * BLOCK + padded(3 * (entry.path.length + (entry.link ?? entry.target ?? "").length));
}

/** The blocks that go before an entry's content. */
export function memberHeader(entry: Entry): Buffer {
  const records: Buffer[] = [];
  function orPax(key: string, value: number, largest: number): number {
    if (value >= 0 && value <= largest) return value;
    records.push(paxRecord(key, String(value)));
    return 0;
  }
  const header: Header = {
    name: entry.type === "folder" ? `${entry.path}/` : entry.path,
    type: entry.link === undefined ? (TYPES[entry.type] as string) : "link",
    linkname: entry.link ?? entry.target,
    mode: entry.mode,
    uid: orPax("uid", entry.uid, LARGEST_ID),
    gid: orPax("gid", entry.gid, LARGEST_ID),
    size: orPax("size", storedSize(entry), LARGEST_NUMBER),
    mtime: new Date(orPax("mtime", Math.floor(entry.mtime / 1e6), LARGEST_NUMBER) * 1000),
  };
  // tar-stream would split a long folder name at its last slash, and leave the name field empty.
  const fits = (header.linkname ?? "").isWellFormed() && (entry.type !== "folder" || header.name.length <= 100);
  let block = fits ? encode(header) : null;
  if (!block) {
    // Names in pax records count as UTF-8 unless this says otherwise, and bsdtar fails on one that is not.
    if (!header.name.isWellFormed() || !(header.linkname ?? "").isWellFormed())
      records.unshift(paxRecord("hdrcharset", "BINARY"));
    records.push(paxRecord("path", header.name));
    if (header.linkname !== undefined) records.push(paxRecord("linkpath", header.linkname));
    block = encode({ ...header, name: "PaxHeader", linkname: header.linkname && "PaxHeader" }) as Buffer;
  }
  if (records.length === 0) return block;
  const size = records.reduce((sum, record) => sum + record.length, 0);
  const pax = encode({ ...header, name: "PaxHeader", type: "pax-header", linkname: undefined, size }) as Buffer;
  return Buffer.concat([pax, ...records, Buffer.alloc(padded(size) - size), block]);
}

/** `LENGTH key=value\n`, where the length counts its own digits. */
function paxRecord(key: string, value: string): Buffer {
  const rest = encodeName(` ${key}=${value}\n`);
  const length = rest.length + String(rest.length + String(rest.length).length).length;
  return Buffer.concat([Buffer.from(String(length)), rest]);
}

/** The size in a lone ustar header that must be of the member `name`. */
export function sizeOfMember(block: Buffer, name: string): number {
  const digits = /^[0-7]{1,11}(?=[ \0])/.exec(block.toString("latin1", 124, 136))?.[0];
  if (block.toString("latin1", 0, name.length + 1) !== `${name}\0` || digits === undefined) {
    throw damaged(`${name} is not where it should be`);
  }
  return Number.parseInt(digits, 8);
}

/** The name of a numbered part: `pack.000000`, `entries.000001.jsonl`. */
export function partName(stem: string, index: number, extension = ""): string {
  return `${stem}.${String(index).padStart(6, "0")}${extension}`;
}

/** The bytes that follow an entry's header. A hard link has none. */
export function storedSize(entry: Entry): number {
  return entry.link === undefined ? entry.size : 0;
}
