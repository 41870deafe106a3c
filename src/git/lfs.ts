// Git LFS keeps content beside git's objects, named by pointers in small blobs. No git-lfs program is needed.
import { resolve } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { WsArchiveError } from "../report/errors.js";
import { quote } from "../report/text.js";
import * as fs from "../system/fs.js";
import type { GitMember } from "./capture/types.js";
import { settingOf } from "./files/config.js";
import { isFolder, type Repository } from "./files/disk.js";
import { asInput, type GitCall, gitRecords } from "./run.js";

const LARGEST_POINTER = 1024;
const SMALLEST_POINTER = 100;
const CHUNK = 1 << 20;

export function lfsStorage({ commonDir, settings }: Repository): string {
  return resolve(commonDir, settingOf(settings, "lfs.storage") || "lfs");
}

export function lfsObjectPath(storage: string, oid: string): string {
  return `${storage}/objects/${oid.slice(0, 2)}/${oid.slice(2, 4)}/${oid}`;
}

/** The LFS objects on disk that the listed git objects point at. */
export async function* lfsMembers(
  prefix: string,
  repository: Repository,
  call: GitCall,
  listObjects: () => AsyncIterable<Buffer>,
): AsyncGenerator<GitMember> {
  const storage = lfsStorage(repository);
  if (!isFolder(`${storage}/objects`)) return;
  const oids = new Set<string>();
  const input = smallBlobs(call, listObjects());
  for await (const lines of gitRecords(["cat-file", "--batch", "--buffer"], { ...call, input })) {
    for (const line of lines) if (/^oid sha256:[0-9a-f]{64}\r?$/.test(line)) oids.add(line.slice(11, 75));
  }
  for (const oid of oids) {
    const path = lfsObjectPath(storage, oid);
    const stats = fs.ifPresent(() => fs.stat(path));
    const size = Number(stats?.size);
    const chunks = { [Symbol.asyncIterator]: () => readChunks(path, size) };
    if (stats?.isFile()) yield { name: `${prefix}/lfs/${oid}`, size, chunks };
  }
}

async function* smallBlobs(call: GitCall, input: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const args = ["cat-file", "--batch-check=%(objecttype) %(objectsize) %(objectname) %(rest)", "--buffer"];
  for await (const lines of gitRecords(args, { ...call, input })) {
    yield* asInput(
      lines.flatMap((line) => {
        const [type, size, oid = ""] = line.split(" ", 3);
        return type === "blob" && Number(size) >= SMALLEST_POINTER && Number(size) <= LARGEST_POINTER ? [oid] : [];
      }),
    );
  }
}

async function* readChunks(path: string, size: number): AsyncGenerator<Buffer> {
  const fd = fs.open(path, "r");
  try {
    for (let at = 0; at < size; at += CHUNK) {
      const chunk = Buffer.allocUnsafe(Math.min(CHUNK, size - at));
      if (fs.readAt(fd, chunk, at) < chunk.length) {
        throw new WsArchiveError("IO", `${quote(path)} shrank while it was read`, "run it again", { paths: [path] });
      }
      yield chunk;
      await nextTurn();
    }
  } finally {
    fs.close(fd);
  }
}
