// A linked worktree's pack, which has no index. isomorphic-git indexes and reads it, on a file system in memory.
// It knows only SHA-1, so the objects of a SHA-256 pack are resolved here.
import { createHash } from "node:crypto";
import { setImmediate as nextTurn } from "node:timers/promises";
import { inflateSync } from "node:zlib";
import type { View } from "../../call/view.js";
import { damaged, throwIfAborted } from "../../report/errors.js";
import { formatBytes } from "../../report/text.js";
import { contentOf, LARGEST_WHOLE } from "../../snapshot/content.js";
import type { Entry } from "../../snapshot/entry.js";
import { type ObjectFormat, oidLength } from "../../snapshot/git-record.js";
import { eachPaced } from "../../system/threads/pace.js";
import { applyDelta, deltaTarget, LONGEST_CHAIN, type PackEntry, parsePackEntry } from "../files/pack-entry.js";
import { type ObjectSource, Unavailable } from "./source.js";

const GIT_DIR = "/git";
const PACK = "objects/pack/snapshot.pack";
const PACK_HEADER = 12;
/** isomorphic-git needs several times a pack's size in memory. */
const LARGEST_PACK = 48 << 20;
const MOST_OBJECTS = 200_000;

export function packBytes(parts: Entry[]): number {
  return parts.reduce((sum, { size }) => sum + size, 0);
}

export async function openSnapshotPack(view: View, parts: Entry[], format: ObjectFormat): Promise<ObjectSource> {
  const { signal } = view.context;
  const size = packBytes(parts);
  if (size > LARGEST_PACK) throw tooLarge(`takes ${formatBytes(size)}`);
  const pack = Buffer.alloc(size);
  let at = 0;
  for (const part of parts) for await (const chunk of view.content(part).chunks()) at += chunk.copy(pack, at);
  const idBytes = oidLength(format) / 2;
  const starts = await findModestObjects(pack, idBytes, signal);
  if (format === "sha256") return indexBySha256(pack, starts, signal);

  const git = await import("isomorphic-git");
  const repository = {
    fs: memoryFs(new Map([[`${GIT_DIR}/${PACK}`, pack]])),
    dir: GIT_DIR,
    gitdir: GIT_DIR,
    cache: {},
  };
  async function onProgress(): Promise<void> {
    await nextTurn();
    throwIfAborted(signal);
  }
  const { oids } = await git.indexPack({ ...repository, filepath: PACK, onProgress });
  const known = new Set(oids);
  return {
    expand: async (start) => oids.filter((oid) => oid.startsWith(start)),
    async read(oid) {
      if (!known.has(oid)) return undefined;
      const { type, object } = await git.readObject({ ...repository, oid, format: "content" });
      return { type, ...contentOf(Buffer.from(object as Uint8Array)) };
    },
  };
}

/** Where each object starts. Every object is inflated whole, and a small pack can hold gigabytes. */
async function findModestObjects(pack: Buffer, idBytes: number, signal: AbortSignal | undefined): Promise<number[]> {
  const count = pack.readUInt32BE(PACK_HEADER - 4);
  if (count > MOST_OBJECTS) throw tooLarge("holds very many objects");
  const starts: number[] = [];
  let at = PACK_HEADER;
  function step(): void {
    starts.push(at);
    at = inflateAt(pack, at, idBytes).end;
  }
  await eachPaced(new Array(count), step, signal);
  return starts;
}

function inflateAt(pack: Buffer, at: number, idBytes: number): PackEntry & { bytes: Buffer; end: number } {
  function requireModest(size: number): void {
    if (size > LARGEST_WHOLE) throw tooLarge(`holds a file of ${formatBytes(size)}`);
  }
  const entry = parsePackEntry(pack.subarray(at), idBytes);
  requireModest(entry.size);
  const inflated = inflateSync(pack.subarray(at + entry.headerBytes), { info: true, maxOutputLength: entry.size + 1 });
  const { buffer, engine } = inflated as unknown as { buffer: Buffer; engine: { bytesWritten: number } };
  if (entry.type === undefined) requireModest(deltaTarget(buffer)[0]);
  return { ...entry, bytes: buffer, end: at + entry.headerBytes + engine.bytesWritten };
}

/** Git writes a delta's base before the delta. */
async function indexBySha256(pack: Buffer, starts: number[], signal: AbortSignal | undefined): Promise<ObjectSource> {
  const places = new Map<string, number>();
  function objectAt(at: number, depth = 0): { type: string; bytes: Buffer } {
    const { type, base = "", bytes } = inflateAt(pack, at, oidLength("sha256") / 2);
    if (type !== undefined) return { type, bytes };
    const from = (typeof base === "number" ? at - base : places.get(base)) ?? 0;
    if (from < PACK_HEADER || depth > LONGEST_CHAIN) throw damaged("a git delta in it has no base");
    const source = objectAt(from, depth + 1);
    return { type: source.type, bytes: applyDelta(source.bytes, bytes) };
  }
  function add(at: number): void {
    const { type, bytes } = objectAt(at);
    places.set(createHash("sha256").update(`${type} ${bytes.length}\0`).update(bytes).digest("hex"), at);
  }
  await eachPaced(starts, add, signal);
  return {
    expand: async (start) => [...places.keys()].filter((oid) => oid.startsWith(start)),
    async read(oid) {
      const at = places.get(oid);
      const object = at === undefined ? undefined : objectAt(at);
      return object && { type: object.type, ...contentOf(object.bytes) };
    },
  };
}

function tooLarge(how: string): Unavailable {
  return new Unavailable(`the snapshot's pack ${how}, which is too much to read in memory`);
}

function memoryFs(files: Map<string, Uint8Array>): import("isomorphic-git").PromiseFsClient {
  const absent = (): Promise<never> => Promise.reject(Object.assign(new Error("no such file"), { code: "ENOENT" }));
  return {
    promises: {
      readFile: async (path: string) => files.get(path) ?? absent(),
      writeFile: async (path: string, bytes: Uint8Array) => void files.set(path, bytes),
      readdir: async (folder: string) => [...files.keys()].map((path) => path.slice(folder.length + 1)),
      ...{ stat: absent, lstat: absent, readlink: absent, symlink: absent },
      ...{ mkdir: absent, rmdir: absent, unlink: absent },
    },
  };
}
