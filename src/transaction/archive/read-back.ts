// Proves that a snapshot reads back, through the reader that a restore uses.

import type { Context } from "../../call/context.js";
import { codeOf, damaged } from "../../report/errors.js";
import { DAMAGE, isAmong, MISSING } from "../../report/expected.js";
import { quote } from "../../report/text.js";
import { readEntries, readEntryRuns } from "../../snapshot/archive-file.js";
import { blankEntry, type Entry } from "../../snapshot/entry.js";
import { digestOf } from "../../snapshot/file-digest.js";
import { LayerError, type SnapshotReader } from "../../snapshot/reader.js";
import { requireListed } from "../../snapshot/verify.js";
import { noteVerified, verifiedDigests } from "../../store/verified.js";
import { collectSoon } from "../../system/threads/garbage.js";
import { eachPaced, filterPaced } from "../../system/threads/pace.js";
import type { Work } from "../../system/threads/work.js";

interface Content {
  /** The snapshot's entries. Those in layers may be left out, but for the `created` one. */
  entries: Entry[];
  /** A layer that was written for this snapshot, so that `entries` name all that it holds. */
  created?: string | undefined;
  /** Layers that need not be read, because nothing will be removed on the strength of this. */
  intact?: ReadonlySet<string> | undefined;
}

/** The stored list must equal `entries`. The content can then be checked against those, and no copy is kept. */
export async function readBack(context: Context, work: Work, reader: SnapshotReader, content: Content): Promise<void> {
  await requireListed(reader.file, content.entries, context);
  collectSoon(content.entries.length);
  await verifyContent(context, work, reader, content);
}

/**
 * Compares every hash of the snapshot's own content, and reads every layer that it needs. A layer whose file is the
 * same as when all of it was verified need not be unpacked. Throws a `LayerError` for a bad layer.
 */
export async function verifyContent(
  { store }: Context,
  work: Work,
  reader: SnapshotReader,
  { entries, created, intact }: Content,
): Promise<void> {
  const { layers } = reader.manifest;
  const isNew = ({ layer }: Entry): boolean => layer === undefined || layers[layer] === created;
  await reader.verify(await filterPaced(entries, isNew), work);
  const known = layers.length === 0 ? [] : verifiedDigests(store);
  const digests: string[] = [];
  for (const [layer, id] of layers.entries()) {
    if (intact?.has(id)) continue;
    const example = entries.find((entry) => entry.layer === layer) ?? { ...blankEntry(id, "file"), layer };
    try {
      const file = await reader.source(example);
      if (file.manifest.kind !== "layer" || (file.manifest.layer ?? id) !== id) throw damaged("it is another file");
      // A layer that does not state its id may be sound and yet another, so its digest must not pass for that id's.
      const digest = await digestOf(file.payload.fd, file.manifest.layer ?? `${id} unstated`, work);
      digests.push(digest);
      const isVerified = id === created || known.includes(digest);
      if (isVerified && file.manifest.layer === id) continue;
      const blobs = await readEntries(file, work);
      await eachPaced(blobs, (blob) => Object.assign(blob, { layer }));
      await requireHeld(work, reader, layer, blobs);
      if (!isVerified) await reader.verify(blobs, work);
    } catch (error) {
      const isBad = isAmong(error, DAMAGE, MISSING) || codeOf(error) === "KEY_MISMATCH";
      // An older layer can be done without. One that was just written and cannot be read is the disk's failure.
      throw isBad && id !== created ? new LayerError(id, example, error) : error;
    }
  }
  if (layers.length > 0) noteVerified(store, digests);
}

/** A remembered place proves nothing if a sound layer that does not state its id has taken another's name. */
async function requireHeld(work: Work, reader: SnapshotReader, layer: number, blobs: Entry[]): Promise<void> {
  const hashes = new Map<number | undefined, string | undefined>();
  await eachPaced(blobs, ({ offset, sha256 }) => hashes.set(offset, sha256));
  for await (const run of readEntryRuns(reader.file, work)) {
    const lost = run.find(
      (entry) => entry.layer === layer && entry.size > 0 && hashes.get(entry.offset) !== entry.sha256,
    );
    if (lost) throw damaged(`it does not hold ${quote(lost.path)}`);
  }
}
