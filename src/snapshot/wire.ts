// How a run of entries travels between threads: as two strings and two arrays of numbers, which are copied whole.
// Cloning the entries as objects costs ten times as much, and gives objects that take more memory.
import type { Wire } from "../system/threads/job.js";
import type { Entry, EntryType, GitClass } from "./entry.js";

interface Run {
  /** Joined with NUL. */
  paths: string;
  /** Of the entries that have one. */
  hashes: string;
  /** For each entry: its kind, mode, owner and group. */
  small: Uint32Array;
  /** For each entry: its times, inode, size, offset and layer. NaN stands for none. */
  large: Float64Array;
  /** By their place, the few entries that do not fit those. */
  rare: Map<number, Entry>;
}

const TYPES: EntryType[] = ["file", "folder", "symlink", "fifo", "socket", "deleted"];
const CLASSES: (GitClass | undefined)[] = [undefined, "clean", "changed", "untracked", "ignored"];
const HAS_HASH = 1 << 6;
const HASH_LENGTH = 64;

/** Packs each list under a key `entries`: at the top of a message, or in its `span`. */
export const entryWire: Wire = {
  send: (message) => convert(message, pack),
  receive: (message) => convert(message, unpack),
};

function convert(message: unknown, change: (list: never) => unknown): unknown {
  if (typeof message !== "object" || message === null) return message;
  const { entries, span } = message as Record<string, unknown>;
  if (span) return { ...message, span: convert(span, change) };
  return entries && typeof entries === "object" ? { ...message, entries: change(entries as never) } : message;
}

function pack(entries: Entry[]): Run {
  const [small, large] = [new Uint32Array(4 * entries.length), new Float64Array(6 * entries.length)];
  const [paths, hashes]: [string[], string[]] = [[], []];
  const rare = new Map<number, Entry>();
  for (let index = 0; index < entries.length; index++) {
    const entry = entries[index] as Entry;
    if (isRare(entry)) {
      rare.set(index, entry);
      paths.push("");
      large.fill(Number.NaN, 6 * index + 4, 6 * index + 6);
      continue;
    }
    paths.push(entry.path);
    if (entry.sha256 !== undefined) hashes.push(entry.sha256);
    const kind = TYPES.indexOf(entry.type) | (CLASSES.indexOf(entry.git) << 3);
    small[4 * index] = entry.sha256 === undefined ? kind : kind | HAS_HASH;
    small[4 * index + 1] = entry.mode;
    small[4 * index + 2] = entry.uid;
    small[4 * index + 3] = entry.gid;
    large[6 * index] = entry.mtime;
    large[6 * index + 1] = entry.ctime;
    large[6 * index + 2] = entry.ino;
    large[6 * index + 3] = entry.size;
    large[6 * index + 4] = entry.offset ?? Number.NaN;
    large[6 * index + 5] = entry.layer ?? Number.NaN;
  }
  return { paths: paths.join("\0"), hashes: hashes.join(""), small, large, rare };
}

/** An untrusted list may have any name and, where it is not checked, any hash. */
function isRare(entry: Entry): boolean {
  const more = entry.target ?? entry.link ?? entry.sparse ?? entry.xattrs ?? entry.dropped ?? entry.restless;
  return (
    (more ?? entry.staged ?? entry.index ?? entry.head) !== undefined ||
    (entry.sha256 !== undefined && entry.sha256?.length !== HASH_LENGTH) ||
    entry.path.includes("\0")
  );
}

function unpack({ paths, hashes, small, large, rare }: Run): Entry[] {
  const entries: Entry[] = [];
  const names = paths.split("\0");
  for (let index = 0, hashAt = 0; index < small.length / 4; index++) {
    const kind = small[4 * index] as number;
    const hashEnd = kind & HAS_HASH ? hashAt + HASH_LENGTH : hashAt;
    const [offset, layer] = [large[6 * index + 4] as number, large[6 * index + 5] as number];
    const entry: Entry = {
      path: names[index] as string,
      type: TYPES[kind & 7] as EntryType,
      mode: small[4 * index + 1] as number,
      uid: small[4 * index + 2] as number,
      gid: small[4 * index + 3] as number,
      mtime: large[6 * index] as number,
      ctime: large[6 * index + 1] as number,
      ino: unboxed(large[6 * index + 2] as number),
      size: unboxed(large[6 * index + 3] as number),
      sha256: hashEnd > hashAt ? hashes.slice(hashAt, hashEnd) : undefined,
      offset: Number.isNaN(offset) ? undefined : unboxed(offset),
      layer: Number.isNaN(layer) ? undefined : unboxed(layer),
      git: CLASSES[(kind >> 3) & 7],
    };
    hashAt = hashEnd;
    entries.push(rare.size > 0 && rare.has(index) ? Object.assign(entry, rare.get(index)) : entry);
  }
  return entries;
}

/** The same number, in the form that V8 keeps inside an object if it can. */
function unboxed(value: number): number {
  return (value | 0) === value ? value | 0 : value;
}
