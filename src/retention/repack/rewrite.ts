// The two writes of a repack, under the store's exclusive lock: a new layer, and a new file for a snapshot. Each is
// written under a temporary name and read back whole before it gets its own. Old layers are deleted by the caller, once
// no file names them, so after a kill at any point every snapshot is whole.
//
// A new file keeps the age header of the one that it replaces, under a new nonce. So exactly the same keys open it,
// whichever of them the command was run with.

import { beginPhase, type Context } from "../../call/context.js";
import { unwrapperOf, verificationOf, withSnapshot } from "../../call/open.js";
import { type ArchiveFile, partReader } from "../../snapshot/archive-file.js";
import { blankEntry, type Entry } from "../../snapshot/entry.js";
import { FORMAT, type Manifest } from "../../snapshot/manifest.js";
import { headerOfFile } from "../../snapshot/payload.js";
import { type Copying, type Revision, replaceFile, writeRevision } from "../../snapshot/rewrite.js";
import type { LayerCheck, LayerChecks } from "../../snapshot/verify.js";
import { layerFile, newLayerId, sharedFolder } from "../../store/layout.js";
import { updateWorkspace } from "../../store/records.js";
import { totalSize } from "../../store/sizes.js";
import { mkdirDurably, UNFINISHED } from "../../system/durable.js";
import { eachPaced, filterPaced } from "../../system/threads/pace.js";
import type { Blob, Stored } from "./census.js";

export interface Place {
  layer: string;
  offset: number;
}

/** For each layer that is given up, where its content is now, by hash. */
export type Moves = Map<string, Map<string, Place>>;

/** Content to copy from an open layer. */
export interface Supply {
  from: ArchiveFile;
  blobs: Blob[];
}

export function blobEntries(blobs: Blob[], layer?: number): Entry[] {
  return blobs.map(({ sha256, offset, size }) => ({
    ...blankEntry(`blobs/${sha256}`, "file"),
    sha256,
    offset,
    size,
    layer,
  }));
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
  const manifest = { format: FORMAT, kind: "layer", layer: id, createdAt: new Date().toISOString() } as const;
  const places = new Map<string, Place>();
  await mkdirDurably(sharedFolder(context.store));
  // Entries come in the order of their files, so the last frame is the only one worth keeping.
  const read = partReader(context, 1);
  const readPart = ({ layer = 0, offset = 0 }: Entry, position: number, size: number) =>
    read((supplies[layer] as Supply).from, offset + position, size);
  const copying = await copyingLike(context, like, { readPart }, entries, checks);
  const written = await replaceFile(file, like, (copy) => writeRevision(copy, { manifest, entries }, copying));
  await eachPaced(written, ({ sha256 = "", offset = 0 }) => places.set(sha256, { layer: id, offset }));
  checks.set(file, checks.get(file + UNFINISHED) as LayerCheck);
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
  const revised = await replaceFile(stored.file, stored.file, (copy) =>
    withSnapshot(context, stored.file, async (reader) => {
      const revision = await revise({ manifest: reader.manifest, entries: await reader.entries() });
      const own = await filterPaced(revision.entries, ({ layer }) => layer === undefined);
      await writeRevision(copy, revision, await copyingLike(context, stored.file, reader, own, checks));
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

/** For a copy of the content of `entries`, for the keys of the file `like`. */
async function copyingLike(
  context: Context,
  like: string,
  source: Copying["source"],
  entries: Entry[],
  layers: LayerChecks,
): Promise<Copying> {
  const header = headerOfFile(like);
  const seal = { header, fileKey: await unwrapperOf(context)(header) };
  const work = beginPhase(context, "repack", entries.length, totalSize(entries));
  return { seal, source, work, verification: { ...verificationOf(context, like), layers } };
}
