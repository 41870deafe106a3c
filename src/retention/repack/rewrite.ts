// The two writes of a repack, under the store's exclusive lock: a new layer, and a new file for a snapshot. Each is
// written under a temporary name and read back whole before it gets its own. Old layers are deleted by the caller, once
// no file names them, so after a kill at any point every snapshot is whole.
//
// A new file keeps the age header of the one that it replaces, under a new nonce. So exactly the same keys open it,
// whichever of them the command was run with.
import { checkLayer, checkSnapshot, type LayerChecks, type Problem } from "../../browse/check.js";
import { beginPhase, type Context } from "../../call/context.js";
import { unwrapperOf, withSnapshot } from "../../call/open.js";
import type { Seal } from "../../keys/index.js";
import { damaged } from "../../report/errors.js";
import { type ArchiveFile, readEntryRuns, readFrames } from "../../snapshot/archive-file.js";
import { copyMembers } from "../../snapshot/copy.js";
import { blankEntry, type Entry } from "../../snapshot/entry.js";
import { overlap, type Piece } from "../../snapshot/frames.js";
import { FORMAT, type Manifest } from "../../snapshot/manifest.js";
import { readHeader } from "../../snapshot/payload.js";
import type { SnapshotReader } from "../../snapshot/reader.js";
import { SnapshotWriter } from "../../snapshot/writer.js";
import { layerFile, newLayerId, sharedFolder } from "../../store/layout.js";
import { updateWorkspace } from "../../store/records.js";
import { sum } from "../../store/sizes.js";
import { mkdirDurably, renameDurably, UNFINISHED } from "../../system/durable.js";
import * as fs from "../../system/fs.js";
import { eachPaced, filterPaced } from "../../system/threads/pace.js";
import type { Blob, Stored } from "./census.js";

export interface Place {
  layer: string;
  offset: number;
}

/** For each layer that is given up, where its content is now, by hash. */
export type Moves = Map<string, Map<string, Place>>;

/** What a snapshot's new file says. An entry's `layer` counts in the new manifest; without one, its content is copied. */
export interface Revision {
  manifest: Manifest;
  entries: Entry[];
}

/** Content to copy from an open layer. */
export interface Supply {
  from: ArchiveFile;
  blobs: Blob[];
}

export function blobEntries(blobs: Blob[], layer?: number): Entry[] {
  return blobs.map((blob) => Object.assign(blankEntry(`blobs/${blob.sha256}`, "file"), blob, { layer }));
}

/** Writes a layer for the keys of the file `like`, and returns where each content is in it. */
export async function writeLayer(
  context: Context,
  like: string,
  supplies: Supply[],
  checks: LayerChecks,
): Promise<Map<string, Place>> {
  const id = newLayerId();
  const file = layerFile(context.store, id);
  const inOrder = supplies.map(({ blobs }) => blobs.toSorted((a, b) => a.offset - b.offset));
  const entries = inOrder.flatMap((blobs, index) => blobEntries(blobs, index));
  const work = beginPhase(context, "repack", entries.length, sum(entries.map(({ size }) => size)));
  const manifest = { format: FORMAT, kind: "layer", layer: id, createdAt: new Date().toISOString() } as const;
  const places = new Map<string, Place>();
  await mkdirDurably(sharedFolder(context.store));
  await replace(context, file, like, async (copy, seal) => {
    await SnapshotWriter.write(copy, { seal, manifest, work }, async (writer) => {
      const copies = await copyMembers(writer, entries, partReader(context, supplies));
      await eachPaced(copies, ({ sha256 = "", offset = 0 }) => places.set(sha256, { layer: id, offset }));
      return copies;
    });
    const check = await checkLayer(context, copy, new Map());
    requireSound(check.problem);
    checks.set(file, check);
  });
  return places;
}

/** Points a snapshot at the content's new places. */
export function moveContent(context: Context, stored: Stored, moves: Moves, checks: LayerChecks): Promise<void> {
  return rewriteSnapshot(context, stored, checks, (old) => withLayers(old, moves));
}

/** The revision whose manifest names just the layers that its entries need, after `moves`. It changes the entries. */
export async function withLayers({ manifest, entries }: Revision, moves: Moves = new Map()): Promise<Revision> {
  const layers: string[] = [];
  await eachPaced(entries, (entry) => {
    const old = manifest.layers[entry.layer ?? -1];
    if (old === undefined) return;
    const { layer, offset } = moves.get(old)?.get(entry.sha256 ?? "") ?? { layer: old, offset: entry.offset };
    if (!layers.includes(layer)) layers.push(layer);
    Object.assign(entry, { layer: layers.indexOf(layer), offset });
  });
  return { manifest: { ...manifest, layers }, entries };
}

/** Throws, with the snapshot as it was, unless the new file reads back with all its layers. */
export async function rewriteSnapshot(
  context: Context,
  stored: Stored,
  checks: LayerChecks,
  revise: (old: Revision) => Promise<Revision>,
): Promise<void> {
  const revised = await replace(context, stored.file, stored.file, (copy, seal) =>
    withSnapshot(context, stored.file, async (reader) => {
      const revision = await revise({ manifest: reader.manifest, entries: await reader.entries() });
      await writeRevision(context, copy, seal, reader, revision);
      await requireSameList(context, copy, revision.entries);
      requireSound((await checkSnapshot(context, copy, checks)).problem);
      // The record speaks for a snapshot that goes missing, so it must name the layers of whichever file is there.
      await updateRecord(context, stored, {
        layers: [...new Set([...reader.manifest.layers, ...revision.manifest.layers])],
      });
      return revision.manifest;
    }),
  );
  await recordManifest(context, stored, revised);
}

export function recordManifest(context: Context, stored: Stored, manifest: Manifest): Promise<void> {
  const { layers, counts, bytes, slimmed } = manifest;
  return updateRecord(context, stored, { layers, counts, bytes, slimmed: slimmed && true });
}

function updateRecord({ store }: Context, { workspaceId, snapshotId }: Stored, change: object): Promise<void> {
  return updateWorkspace(store, workspaceId, ({ snapshots }) => {
    for (const record of snapshots) if (record.id === snapshotId) Object.assign(record, change);
  });
}

/** `make` writes and checks a copy, for the keys and the owner of the file `like`. Only then is it renamed to `file`. */
async function replace<T>(
  context: Context,
  file: string,
  like: string,
  make: (copy: string, seal: Seal) => Promise<T>,
): Promise<T> {
  const copy = file + UNFINISHED;
  const header = fs.withFile(like, "r", readHeader);
  const { uid, gid } = fs.stat(like);
  try {
    fs.ifPresent(() => fs.unlink(copy));
    const made = await make(copy, { header, fileKey: await unwrapperOf(context)(header) });
    // Run with sudo, it must not take a user's snapshots away from them.
    if (process.geteuid?.() === 0 && uid !== 0n) fs.lchown(copy, Number(uid), Number(gid));
    await renameDurably(copy, file);
    return made;
  } finally {
    if (fs.exists(copy)) await fs.unlinkLarge(copy);
  }
}

async function writeRevision(context: Context, copy: string, seal: Seal, old: SnapshotReader, revision: Revision) {
  const { manifest, entries } = revision;
  const own = await filterPaced(entries, ({ layer }) => layer === undefined);
  const work = beginPhase(context, "repack", own.length, sum(own.map(({ size }) => size)));
  await SnapshotWriter.write(copy, { seal, manifest, work }, async (writer) => {
    const copies = await copyMembers(writer, own, old);
    await eachPaced(own.entries(), ([index, entry]) => Object.assign(entry, copies[index]));
    return entries;
  });
}

function requireSameList(context: Context, copy: string, entries: Entry[]): Promise<void> {
  return withSnapshot(context, copy, async ({ file }) => {
    let index = 0;
    for await (const run of readEntryRuns(file, context)) {
      for (const { path, sha256 } of run) {
        const meant = entries[index++];
        if (path !== meant?.path || sha256 !== meant.sha256) throw damaged("its entry list did not read back");
      }
    }
    if (index !== entries.length) throw damaged("its entry list did not read back whole");
  });
}

function requireSound(problem: Problem | undefined): void {
  if (problem) throw damaged(problem.message);
}

/** Entries come in the order of their files, so the last frame is the only one worth keeping. */
function partReader(context: Context, supplies: Supply[]): Pick<SnapshotReader, "readPart"> {
  let kept: { from: ArchiveFile; piece: Piece } | undefined;
  return {
    async *readPart({ layer = 0, offset = 0 }, position, size) {
      const { from } = supplies[layer] as Supply;
      for (const frame of from.frames.covering(offset + position, size)) {
        if (kept?.from !== from || kept.piece.offset !== frame.offset)
          for await (const piece of readFrames(from, [frame], context)) kept = { from, piece };
        yield overlap(kept?.piece as Piece, offset + position, size);
      }
    },
  };
}
