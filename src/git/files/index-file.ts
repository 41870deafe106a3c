// Reads git's index: versions 2 to 4, split and sparse. Git itself cannot be asked: reading a split index makes it
// touch a file that is being archived, and no command lists the cache tree.
import { createHash } from "node:crypto";
import { type ObjectFormat, oidLength } from "../../snapshot/git-record.js";
import * as fs from "../../system/fs.js";
import { decodeName } from "../../system/names.js";
import { eachPaced } from "../../system/threads/pace.js";
import { Cursor, Malformed } from "./bytes.js";
import { readBytes } from "./disk.js";

export interface IndexEntry {
  /** A folder of a sparse index ends in a slash, and has mode `40000`. */
  path: string;
  mode: string;
  oid: string;
  stage: number;
  skipWorktree: boolean;
  intentToAdd: boolean;
  assumeValid: boolean;
  /** What git last saw on disk: times in microseconds, and the low 32 bits of the others. */
  ctime: number;
  mtime: number;
  ino: number;
  size: number;
}

export interface Index {
  entries: IndexEntry[];
  /** The objects that its cache tree and its resolve-undo list name. */
  others: string[];
  /** When it was written, in microseconds. */
  mtime: number;
}

interface IndexFile {
  entries: IndexEntry[];
  extensions: Map<string, Cursor>;
}

export const GITLINK = "160000";
export const FOLDER = "40000";
const LARGEST = 2 ** 31 - 1;

/** The index of a git directory; an empty one if there is none. Throws `Malformed`. */
export async function readIndex(gitDir: string, format: ObjectFormat, signal?: AbortSignal): Promise<Index> {
  const stats = fs.ifPresent(() => fs.stat(`${gitDir}/index`));
  if (!stats) return { entries: [], others: [], mtime: 0 };
  const oidSize = oidLength(format) / 2;
  const { entries: own, extensions } = await parseFile(`${gitDir}/index`, format, signal);
  let entries = own;
  const link = extensions.get("link");
  const sharedName = link?.hex(oidSize) ?? "";
  if (link && /[^0]/.test(sharedName)) {
    const shared = await parseFile(`${gitDir}/sharedindex.${sharedName}`, format, signal);
    entries = mergeSplit(shared.entries, own, link);
  }
  const others = [...cacheTrees(extensions.get("TREE"), oidSize), ...undoBlobs(extensions.get("REUC"), oidSize)];
  return { entries, others, mtime: Number(stats.mtimeNs / 1000n) };
}

async function parseFile(path: string, format: ObjectFormat, signal: AbortSignal | undefined): Promise<IndexFile> {
  const bytes = readBytes(path, LARGEST);
  const oidSize = oidLength(format) / 2;
  if (!bytes || bytes.length < 12 + oidSize) throw new Malformed("it is cut short or a part is missing");
  const cursor = new Cursor(bytes.subarray(0, -oidSize));
  const checksum = bytes.subarray(-oidSize);
  // With index.skipHash the checksum is all zeros.
  if (checksum.some(Boolean) && !createHash(format).update(cursor.bytes).digest().equals(checksum)) {
    throw new Malformed("its checksum is wrong");
  }
  const [signature, version, count] = [cursor.take(4).toString(), cursor.number(4), cursor.number(4)];
  if (signature !== "DIRC" || version < 2 || version > 4) throw new Malformed("its format is unknown");
  const entries: IndexEntry[] = [];
  await eachPaced(parseEntries(cursor, version, count, oidSize), (entry) => entries.push(entry), signal);
  const extensions = new Map<string, Cursor>();
  while (cursor.left > 0) {
    const name = cursor.take(4).toString("latin1");
    if (!/^([A-Z]|link|sdir)/.test(name)) throw new Malformed("it needs an unknown extension");
    extensions.set(name, new Cursor(cursor.take(cursor.number(4))));
  }
  return { entries, extensions };
}

function* parseEntries(cursor: Cursor, version: number, count: number, oidSize: number): Generator<IndexEntry> {
  const time = (): number => cursor.number(4) * 1e6 + Math.floor(cursor.number(4) / 1000);
  let name: Buffer = Buffer.alloc(0);
  for (let index = 0; index < count; index++) {
    const start = cursor.at;
    const ctime = time();
    const mtime = time();
    cursor.skip(4);
    const ino = cursor.number(4);
    const mode = cursor.number(4).toString(8);
    cursor.skip(8);
    const size = cursor.number(4);
    const oid = cursor.hex(oidSize);
    const flags = cursor.number(2);
    const more = flags & 0x4000 ? cursor.number(2) : 0;
    if (version === 4) {
      const kept = Math.max(0, name.length - cursor.varint());
      name = Buffer.concat([name.subarray(0, kept), cursor.until(0)]);
    } else {
      name = cursor.until(0);
      cursor.skip((start - cursor.at) & 7);
    }
    const [stage, skipWorktree, intentToAdd] = [(flags >> 12) & 3, (more & 0x4000) !== 0, (more & 0x2000) !== 0];
    const assumeValid = (flags & 0x8000) !== 0;
    yield { path: decodeName(name), mode, oid, stage, skipWorktree, intentToAdd, assumeValid, ctime, mtime, ino, size };
  }
}

/** A split index deletes and replaces entries of the shared one by position. The rest of its own are additions. */
function mergeSplit(shared: IndexEntry[], own: IndexEntry[], link: Cursor): IndexEntry[] {
  const deleted = new Set(link.left > 0 ? readBitmap(link, shared.length) : []);
  const replaced = link.left > 0 ? readBitmap(link, shared.length) : [];
  if (replaced.length > own.length) throw new Malformed("its two parts do not match");
  replaced.forEach((position, index) => {
    shared[position] = { ...(own[index] as IndexEntry), path: (shared[position] as IndexEntry).path };
  });
  const added = own.slice(replaced.length);
  const keys = new Set(added.map(({ stage, path }) => stage + path));
  return shared.filter(({ stage, path }, at) => !deleted.has(at) && !keys.has(stage + path)).concat(added);
}

/** The set bits of an EWAH bitmap: each marker word gives a run of equal words, and how many literal ones follow. */
function readBitmap(cursor: Cursor, limit: number): number[] {
  cursor.skip(4);
  const words = new Cursor(cursor.take(cursor.number(4) * 8));
  cursor.skip(4);
  const set: number[] = [];
  const add = (position: number): void => {
    if (position >= limit) throw new Malformed("its two parts do not match");
    set.push(position);
  };
  for (let position = 0; words.left > 0; ) {
    const marker = words.take(8).readBigUInt64BE();
    const run = Number((marker >> 1n) & 0xffffffffn) * 64;
    if (marker & 1n) for (let bit = 0; bit < run; bit++) add(position + bit);
    position += run;
    for (let literals = marker >> 33n; literals > 0; literals--, position += 64) {
      const word = words.take(8);
      for (let bit = 0; bit < 64; bit++) if ((word[7 - (bit >> 3)] as number) & (1 << (bit & 7))) add(position + bit);
    }
  }
  return set;
}

function* cacheTrees(cursor: Cursor | undefined, oidSize: number): Generator<string> {
  while (cursor && cursor.left > 0) {
    cursor.until(0);
    const isValid = !cursor.until(10).toString().startsWith("-");
    if (isValid) yield cursor.hex(oidSize);
  }
}

function* undoBlobs(cursor: Cursor | undefined, oidSize: number): Generator<string> {
  while (cursor && cursor.left > 0) {
    cursor.until(0);
    const modes = [1, 2, 3].map(() => cursor.until(0).toString());
    for (const mode of modes.filter((text) => text !== "0")) {
      const oid = cursor.hex(oidSize);
      if (mode !== GITLINK) yield oid;
    }
  }
}
