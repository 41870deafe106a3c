// Whole files from any kind of remote, a part at a time.
import { damaged } from "../report/errors.js";
import * as fs from "../system/fs.js";
import { forEachAtOnce, inOrder, type Work } from "../system/threads/work.js";
import type { LocalFile } from "./names.js";
import { PART_BYTES, type Remote, type RemoteFile } from "./remote.js";

/** Writes and syncs a file at `path`, a temporary name. Nothing about its content is checked. */
export async function copyOut(remote: Remote, file: RemoteFile, path: string, work: Work): Promise<void> {
  const fd = fs.open(path, "w", 0o600);
  try {
    for await (const part of readParts(remote, file, work)) {
      await fs.writeAllAsync(fd, part);
      work.advance?.(0, part.length);
    }
    await fs.fsync(fd);
  } finally {
    fs.close(fd);
  }
}

/** Reads all of a file's object, and compares each byte. */
export async function isSameAs(remote: Remote, local: LocalFile, work: Work): Promise<boolean> {
  const [object] = await remote.list(local.name);
  if (object?.size !== local.size || object.placeholder !== undefined) return false;
  await remote.settle?.(local.name);
  let offset = 0;
  for await (const part of readParts(remote, local, work)) {
    if (!part.equals(readLocal(local, offset, part.length))) return false;
    offset += part.length;
    work.advance?.(0, part.length);
  }
  return offset === local.size;
}

/** Small files go several at a time. Large ones go one by one, because their parts do. */
export async function forEachFile<T extends { size: number }>(
  work: Work,
  files: T[],
  action: (file: T) => Promise<void>,
): Promise<void> {
  await forEachAtOnce(
    work,
    files.filter(({ size }) => size <= PART_BYTES),
    action,
  );
  for (const file of files) if (file.size > PART_BYTES) await action(file);
}

/** An object's bytes, in order, with the next parts under way. */
function readParts(remote: Remote, { name, size }: RemoteFile, work: Work): AsyncGenerator<Buffer> {
  function* tasks(): Generator<() => Promise<Buffer>> {
    for (let at = 0; at < size; at += PART_BYTES) yield () => remote.get(name, at, Math.min(PART_BYTES, size - at));
  }
  return inOrder(work, tasks());
}

export function readLocal({ path }: Pick<LocalFile, "path">, offset: number, length: number): Buffer {
  const bytes = Buffer.allocUnsafe(length);
  const flags = fs.constants.O_RDONLY | fs.constants.O_NONBLOCK;
  if (fs.withFile(path, flags, (fd) => fs.readAt(fd, bytes, offset)) < length)
    throw damaged("it shrank while it was read");
  return bytes;
}
