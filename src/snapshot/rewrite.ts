// The one rewrite, for export, repack, slim and a change of keys: a copy is written under a temporary name and read
// back, and only then gets its own. After any failure the original is as it was.
import type { Seal } from "../keys/age.js";
import { renameDurably, UNFINISHED } from "../system/durable.js";
import * as fs from "../system/fs.js";
import { eachPaced, filterPaced } from "../system/threads/pace.js";
import type { Work } from "../system/threads/work.js";
import type { Unwrap } from "./archive-file.js";
import type { Entry } from "./entry.js";
import type { LayerManifest, Manifest } from "./manifest.js";
import type { SnapshotReader } from "./reader.js";
import { memberHeader, padded, storedSize } from "./tar.js";
import { type Verification, verifyLayer, verifySnapshot } from "./verify.js";
import { type FrameTask, SnapshotWriter } from "./writer.js";

/** What a copy says. If its manifest names layers, the entries that have a `layer` keep their content there. */
export interface Revision<M = Manifest> {
  manifest: M;
  entries: Entry[];
}

export interface Copying {
  seal: Seal;
  /** Gives the content of the entries as they are before the copy. */
  source: Pick<SnapshotReader, "readPart">;
  /** For the writing. */
  work: Work;
  /** For the reading back. */
  verification: Verification;
}

/**
 * `make` writes and checks a copy, which then replaces `file`, with the owner of the file `like`. The caller keeps
 * other writers away: the copy's name is fixed, so that the next run clears what a killed one left.
 */
export async function replaceFile<T>(file: string, like: string, make: (copy: string) => Promise<T>): Promise<T> {
  const copy = file + UNFINISHED;
  const { uid, gid, mode } = fs.stat(like);
  try {
    fs.ifPresent(() => fs.unlink(copy));
    const made = await make(copy);
    // Run with sudo, it must not take a user's snapshots away from them.
    if (process.geteuid?.() === 0 && uid !== 0n) fs.lchown(copy, Number(uid), Number(gid));
    if (fs.stat(copy).mode !== mode) fs.chmod(copy, Number(mode) & 0o777);
    await renameDurably(copy, file);
    return made;
  } finally {
    if (fs.exists(copy)) await fs.unlinkLarge(copy);
  }
}

/**
 * Writes a revision to the new file `copy` and verifies it. Returns the entries as the copy lists them. They keep their
 * hashes, so this checks the original too.
 */
export async function writeRevision(
  copy: string,
  { manifest, entries }: Revision<Manifest | LayerManifest>,
  { seal, source, work, verification }: Copying,
): Promise<Entry[]> {
  const isCopied = ({ layer }: Entry): boolean =>
    layer === undefined || manifest.kind === "layer" || manifest.layers.length === 0;
  const written: Entry[] = [];
  await SnapshotWriter.write(copy, { seal, manifest, work }, async (writer) => {
    const offsets = await copyMembers(writer, await filterPaced(entries, isCopied), source);
    await eachPaced(entries, (entry) => {
      const offset = entry.offset === undefined ? undefined : offsets.get(entry.link ?? entry.path);
      written.push(isCopied(entry) ? { ...entry, layer: undefined, offset } : entry);
    });
    return written;
  });
  // The secret keys of an export's recipients are not at hand, so the copy is opened with the file key in memory.
  const unwrap: Unwrap = async (header) =>
    Buffer.compare(header, seal.header) === 0 ? seal.fileKey : verification.unwrap(header);
  await (manifest.kind === "layer" ? verifyLayer : verifySnapshot)(copy, { ...verification, unwrap, written });
  return written;
}

/** Writes a member for each entry that has one, and returns where the content of each path has landed. */
async function copyMembers(
  writer: SnapshotWriter,
  entries: Entry[],
  source: Copying["source"],
): Promise<Map<string, number | undefined>> {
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
  return offsets;
}
