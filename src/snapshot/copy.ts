// Writes members whose content comes from other snapshots and layers.
import { eachPaced } from "../system/threads/pace.js";
import type { Entry } from "./entry.js";
import type { SnapshotReader } from "./reader.js";
import { memberHeader, padded, storedSize } from "./tar.js";
import type { FrameTask, SnapshotWriter } from "./writer.js";

/**
 * Writes a member for each entry, and returns the entries as the copy lists them. They keep their hashes, so reading
 * the copy back checks the original too.
 */
export async function copyMembers(
  writer: SnapshotWriter,
  entries: Entry[],
  source: Pick<SnapshotReader, "readPart">,
): Promise<Entry[]> {
  const offsets = new Map<string, number | undefined>();

  async function read(entry: Entry, position: number, into: Buffer): Promise<void> {
    let at = 0;
    for await (const part of source.readPart(entry, position, into.length)) {
      into.set(part, at);
      at += part.length;
    }
    writer.work.advance?.(position + at === entry.size ? 1 : 0, at);
  }

  async function small(run: Entry[]): Promise<FrameTask> {
    const slot = writer.nextSlot();
    const bytes = Buffer.from(slot).fill(0);
    const starts = new Map<string, number>();
    let size = 0;
    for (const entry of run) {
      size += memberHeader(entry).copy(bytes, size);
      if (storedSize(entry) === 0) continue;
      starts.set(entry.path, size);
      await read(entry, 0, bytes.subarray(size, size + entry.size));
      size += padded(entry.size);
    }
    function placed(offset: number): void {
      for (const [path, start] of starts) offsets.set(path, offset + start);
    }
    return async () => ({ ...(await writer.compress(slot, size)), placed });
  }

  const larges: Entry[] = [];
  function large(entry: Entry): AsyncGenerator<FrameTask> {
    const copy = { ...entry };
    larges.push(copy);
    let position = 0;
    return writer.memberFrames(copy, async (into) => {
      await read(entry, position, into);
      position += into.length;
    });
  }

  await writer.addEntries(
    entries.filter(({ dropped, type }) => !dropped && type !== "socket" && type !== "deleted"),
    small,
    large,
  );
  for (const { path, offset } of larges) offsets.set(path, offset);
  const copies: Entry[] = [];
  await eachPaced(entries, (entry) => {
    const offset = entry.offset === undefined ? undefined : offsets.get(entry.link ?? entry.path);
    copies.push({ ...entry, layer: undefined, offset });
  });
  return copies;
}
