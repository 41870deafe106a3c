// Decides which files go into shared layers, finds those that a layer has already, and writes a layer of the rest.
// This decides only where bytes are stored: a file that ends up in no layer goes into the snapshot's own tar.

import type { Context } from "../../call/context.js";
import type { Keyring } from "../../keys/index.js";
import { WsArchiveError } from "../../report/errors.js";
import { readEntryRuns, withArchiveFile } from "../../snapshot/archive-file.js";
import { type Area, type Entry, hasOwnContent } from "../../snapshot/entry.js";
import { FORMAT } from "../../snapshot/manifest.js";
import { readHeader } from "../../snapshot/payload.js";
import { SnapshotWriter } from "../../snapshot/writer.js";
import { layerFile, newLayerId } from "../../store/layout.js";
import { projectLayers } from "../../store/projects.js";
import * as fs from "../../system/fs.js";
import { eachPaced, filterPaced } from "../../system/threads/pace.js";
import type { Work } from "../../system/threads/work.js";
import { claim, createClaims } from "../../tree/claims.js";
import { dependencyTest } from "../../tree/dependencies.js";
import { blobEntry, hashLargeFiles, packEntries } from "../../tree/pack.js";

export interface Sharing {
  project: string;
  keyring: Keyring;
  /** The layers that the `layer` of a remembered file refers to. */
  remembered: string[];
  /** Layers to pass over. Those that turn out to be unreadable are added. */
  bad: Set<string>;
  /** Where to write a new layer until it has been read back. */
  partialFile: string;
}

export interface Shared {
  /** The layers that the entries' `layer` numbers refer to, the most used first. */
  layers: string[];
  /** The one among them that is in `partialFile`. */
  created: string | undefined;
  /** The files that were read from disk. */
  read: Entry[];
}

interface Place {
  layer: string;
  offset: number;
  size: number;
}

/** Below these, a layer would save too little to be worth depending on. */
const LEAST_DEPENDENCY_BYTES = 16 << 20;
const LEAST_TRACKED_BYTES = 4 << 20;
/** Newly committed files get a layer once they total this much, so that frequent checkpoints make few layers. */
const LEAST_NEW_TRACKED_BYTES = 512 << 10;
/** For this few sizes, searching a layer's list as text is quicker than parsing it. */
const FEW_SIZES = 24;

/** The files that may go into layers; none if they are too few bytes. */
export async function shareableFiles({ settings }: Context, entries: Entry[], ifChanged: boolean): Promise<Entry[]> {
  const isDependency = dependencyTest(settings.sharedFolders);
  const mayShareTracked = ifChanged || settings.shareTracked;
  const linkedFromOutside = new Set<string>();
  const candidates = await filterPaced(entries, (entry) => {
    const qualifies = isDependency(entry) || (mayShareTracked && isTracked(entry) && !entry.staged);
    if (entry.link !== undefined && !qualifies) linkedFromOutside.add(entry.link);
    return qualifies && hasOwnContent(entry);
  });
  const files = await filterPaced(
    candidates,
    ({ path }) => linkedFromOutside.size === 0 || !linkedFromOutside.has(path),
  );
  const trackedBytes = bytesOf(files.filter(isTracked));
  return trackedBytes >= LEAST_TRACKED_BYTES || bytesOf(files) >= LEAST_DEPENDENCY_BYTES ? files : [];
}

/**
 * Sets `layer`, `offset` and `sha256` on the files that end up in a layer, and reads only those whose hash or place is
 * not remembered. Nothing is verified here: the read-back covers every layer.
 */
export async function shareFiles(
  context: Context,
  work: Work,
  areas: Area[],
  files: Entry[],
  sharing: Sharing,
): Promise<Shared> {
  const usable = await usableLayers(context, sharing);
  const remembered = sharing.remembered.map((layer) => (usable.includes(layer) ? layer : undefined));
  let pending = await filterPaced(files, (file) => {
    if (file.layer !== undefined && remembered[file.layer] !== undefined) return false;
    file.layer = file.offset = undefined;
    return true;
  });
  if (pending.every(isTracked) && bytesOf(pending) < LEAST_NEW_TRACKED_BYTES) pending = [];
  const places = await knownContent(context, pending, usable, sharing);
  const unread = await filterPaced(pending, ({ sha256 = "" }) => !places.has(sha256));
  const id = newLayerId();
  work.advance?.(files.length - unread.length, bytesOf(files) - bytesOf(unread));
  if (unread.length > 0) await writeLayer(work, areas, unread, sharing, { id, places });
  const layers = await assignPlaces(files, ({ layer, offset = 0, sha256 = "", size }) =>
    layer === undefined ? places.get(sha256) : { layer: remembered[layer] as string, offset, size },
  );
  if (unread.length > 0 && !layers.includes(id)) fs.unlink(sharing.partialFile);
  return { layers, created: layers.includes(id) ? id : undefined, read: unread };
}

function isTracked({ git }: Entry): boolean {
  return git === "clean";
}

function bytesOf(files: Entry[]): number {
  return files.reduce((sum, { size }) => sum + size, 0);
}

/** The project's recent layers that everyone who can open the new snapshot can open too. */
async function usableLayers({ store }: Context, { project, keyring, bad }: Sharing): Promise<string[]> {
  const usable: string[] = [];
  for (const layer of projectLayers(store, project).filter((id) => !bad.has(id))) {
    await unlessBad(layer, bad, async () => {
      const header = fs.withFile(layerFile(store, layer), "r", readHeader);
      if (await keyring.opensForAll(header)) usable.push(layer);
      // This throws for a spoiled header, and not for one that only lacks a recipient.
      else await keyring.open(header);
    });
  }
  return usable;
}

/** Writes the content that `places` lacks, and adds it there. */
async function writeLayer(
  work: Work,
  areas: Area[],
  files: Entry[],
  { keyring, partialFile }: Sharing,
  { id, places }: { id: string; places: Map<string, Place> },
): Promise<void> {
  const claims = createClaims(files.length + places.size);
  await eachPaced(places.keys(), (sha256) => claim(claims, sha256));
  const manifest = { format: FORMAT, kind: "layer", layer: id, createdAt: new Date().toISOString() } as const;
  await SnapshotWriter.write(partialFile, { seal: await keyring.seal(), manifest, work }, async (writer) => {
    await hashLargeFiles(writer, areas, files);
    await packEntries(writer, areas, files, claims);
    return blobsOf(await filterPaced(files, ({ offset }) => offset !== undefined), id, places);
  });
}

function* blobsOf(stored: Entry[], layer: string, places: Map<string, Place>): Generator<Entry> {
  for (const { sha256 = "", size, offset = 0 } of stored) {
    places.set(sha256, { layer, offset, size });
    yield Object.assign(blobEntry(sha256, size), { offset });
  }
}

/** What the layers hold of the files' sizes. The reading is bounded by the workspace's size, not by the store's. */
async function knownContent(
  context: Context,
  files: Entry[],
  layers: string[],
  { keyring, bad }: Sharing,
): Promise<Map<string, Place>> {
  const sizes = new Set<number>();
  await eachPaced(files, ({ size }) => sizes.add(size));
  const mentioning = sizes.size <= FEW_SIZES ? [...sizes].map((size) => `"size":${size},`) : undefined;
  const places = new Map<string, Place>();
  let budget = 2 * files.length + 20_000;
  for (const layer of layers) {
    if (budget <= 0 || sizes.size === 0) break;
    const isRead = await unlessBad(layer, bad, () =>
      withArchiveFile(layerFile(context.store, layer), keyring.open, context, async (file) => {
        for await (const run of readEntryRuns(file, context, mentioning)) {
          budget -= run.length;
          for (const { sha256 = "", offset, size } of run) {
            if (offset !== undefined && sizes.has(size) && !places.has(sha256))
              places.set(sha256, { layer, offset, size });
          }
        }
      }),
    );
    if (!isRead) await eachPaced(places, ([sha256, place]) => place.layer === layer && places.delete(sha256));
  }
  return places;
}

/** Whether `read` went through. A layer that is damaged, or that the key does not open, is added to `bad`. */
async function unlessBad(layer: string, bad: Set<string>, read: () => Promise<void>): Promise<boolean> {
  try {
    await read();
    return true;
  } catch (error) {
    if (!(error instanceof WsArchiveError) || (error.kind !== "damaged" && error.kind !== "key")) throw error;
    bad.add(layer);
    return false;
  }
}

/** Numbers the layers that the files use, and points each file at its place. */
async function assignPlaces(files: Entry[], find: (file: Entry) => Place | undefined): Promise<string[]> {
  const placeOf = (file: Entry): Place | undefined => {
    const place = find(file);
    return place?.size === file.size ? place : undefined;
  };
  const used = new Map<string, number>();
  await eachPaced(files, (file) => {
    const place = placeOf(file);
    if (place) used.set(place.layer, (used.get(place.layer) ?? 0) + file.size);
  });
  const layers = [...used].sort(([, a], [, b]) => b - a).map(([layer]) => layer);
  await eachPaced(files, (file) => {
    const place = placeOf(file);
    file.offset = place?.offset;
    file.layer = place && layers.indexOf(place.layer);
  });
  return layers;
}
