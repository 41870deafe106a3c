// A linked worktree's pack, which has no index. isomorphic-git indexes and reads it, on a file system in memory.
import { setImmediate as nextTurn } from "node:timers/promises";
import { inflateSync } from "node:zlib";
import type { View } from "../../call/view.js";
import { throwIfAborted } from "../../report/errors.js";
import { formatBytes } from "../../report/text.js";
import { contentOf, LARGEST_WHOLE } from "../../snapshot/content.js";
import type { Entry } from "../../snapshot/entry.js";
import { eachPaced } from "../../system/threads/pace.js";
import { deltaTarget, parsePackEntry } from "../files/pack-entry.js";
import { type ObjectSource, Unavailable } from "./source.js";

const GIT_DIR = "/git";
const PACK = "objects/pack/snapshot.pack";
const PACK_HEADER = 12;
const SHA1_BYTES = 20;
/** isomorphic-git needs several times a pack's size in memory. */
const LARGEST_PACK = 48 << 20;
const MOST_OBJECTS = 200_000;

export function packBytes(parts: Entry[]): number {
  return parts.reduce((sum, { size }) => sum + size, 0);
}

export async function openSnapshotPack(view: View, parts: Entry[]): Promise<ObjectSource> {
  const { signal } = view.context;
  const size = packBytes(parts);
  if (size > LARGEST_PACK) throw tooLarge(`takes ${formatBytes(size)}`);
  const pack = Buffer.alloc(size);
  let at = 0;
  for (const part of parts) for await (const chunk of view.content(part).chunks()) at += chunk.copy(pack, at);
  await requireModestObjects(pack, signal);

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

/** isomorphic-git inflates every object whole, and a small pack can hold gigabytes. */
async function requireModestObjects(pack: Buffer, signal: AbortSignal | undefined): Promise<void> {
  const count = pack.readUInt32BE(PACK_HEADER - 4);
  if (count > MOST_OBJECTS) throw tooLarge("holds very many objects");
  let at = PACK_HEADER;
  function requireModest(size: number): void {
    if (size > LARGEST_WHOLE) throw tooLarge(`holds a file of ${formatBytes(size)}`);
  }
  function step(): void {
    const { type, size, headerBytes } = parsePackEntry(pack.subarray(at), SHA1_BYTES);
    requireModest(size);
    const inflated = inflateSync(pack.subarray(at + headerBytes), { info: true, maxOutputLength: size + 1 });
    const { buffer, engine } = inflated as unknown as { buffer: Buffer; engine: { bytesWritten: number } };
    if (type === undefined) requireModest(deltaTarget(buffer)[0]);
    at += headerBytes + engine.bytesWritten;
  }
  await eachPaced(new Array(count), step, signal);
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
