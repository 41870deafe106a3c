// Decides which files go into shared layers, finds those that a layer has already, and writes a layer of the rest.
// This decides only where bytes are stored: a file that ends up in no layer goes into the snapshot's own tar.

import type { Context } from "../../call/context.js";
import { WsArchiveError } from "../../report/errors.js";
import { readEntryRuns, type Unwrap, withArchiveFile } from "../../snapshot/archive-file.js";
import type { Area, Entry } from "../../snapshot/entry.js";
import { FORMAT } from "../../snapshot/manifest.js";
import { type Seal, SnapshotWriter } from "../../snapshot/writer.js";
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
  unwrap: Unwrap;
  seal(): Promise<Seal>;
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
}

interface Place {
  layer: string;
  offset: number;
  size: number;
}

/** Below this, a layer would save too little to be worth depending on. */
const LEAST_BYTES = 16 << 20;

/** The files that may go into layers; none if they are too few bytes. */
export async function shareableFiles({ settings }: Context, entries: Entry[]): Promise<Entry[]> {
  const isDependency = dependencyTest(settings.sharedFolders);
  const linkedFromOutside = new Set<string>();
  const files = await filterPaced(entries, (entry) => {
    const { git, staged, size, link, dropped } = entry;
    const qualifies = isDependency(entry) || (settings.shareTracked && git === "clean" && !staged);
    if (link !== undefined && !qualifies) linkedFromOutside.add(link);
    return qualifies && size > 0 && link === undefined && !dropped;
  });
  const shareable =
    linkedFromOutside.size === 0 ? files : await filterPaced(files, ({ path }) => !linkedFromOutside.has(path));
  return shareable.reduce((sum, { size }) => sum + size, 0) >= LEAST_BYTES ? shareable : [];
}

/** Sets `layer`, `offset` and `sha256` on the files. Nothing is verified here: the read-back covers every layer. */
export async function shareFiles(
  context: Context,
  work: Work,
  areas: Area[],
  files: Entry[],
  sharing: Sharing,
): Promise<Shared> {
  const places = await knownContent(context, files, sharing);
  const claims = createClaims(files.length + places.size);
  await eachPaced(places.keys(), (sha256) => claim(claims, sha256));
  const id = newLayerId();
  const manifest = { format: FORMAT, kind: "layer", createdAt: new Date().toISOString() } as const;
  await SnapshotWriter.write(sharing.partialFile, { seal: await sharing.seal(), manifest, work }, async (writer) => {
    await hashLargeFiles(writer, areas, files);
    await packEntries(writer, areas, files, claims);
    return blobsOf(await filterPaced(files, ({ offset }) => offset !== undefined), id, places);
  });
  const layers = await assignPlaces(files, places);
  if (!layers.includes(id)) fs.unlink(sharing.partialFile);
  return { layers, created: layers.includes(id) ? id : undefined };
}

function* blobsOf(stored: Entry[], layer: string, places: Map<string, Place>): Generator<Entry> {
  for (const { sha256 = "", size, offset = 0 } of stored) {
    places.set(sha256, { layer, offset, size });
    yield Object.assign(blobEntry(sha256, size), { offset });
  }
}

/** What the project's recent layers hold. The reading is bounded by the workspace's size, not by the store's. */
async function knownContent(
  context: Context,
  files: Entry[],
  { project, unwrap, bad }: Sharing,
): Promise<Map<string, Place>> {
  const sizes = new Set<number>();
  await eachPaced(files, ({ size }) => sizes.add(size));
  const places = new Map<string, Place>();
  let budget = 2 * files.length + 20_000;
  for (const layer of projectLayers(context.store, project)) {
    if (bad.has(layer) || budget <= 0) continue;
    try {
      await withArchiveFile(layerFile(context.store, layer), unwrap, context, async (file) => {
        for await (const run of readEntryRuns(file, context)) {
          budget -= run.length;
          for (const { sha256 = "", offset, size } of run) {
            if (offset !== undefined && sizes.has(size) && !places.has(sha256))
              places.set(sha256, { layer, offset, size });
          }
        }
      });
    } catch (error) {
      if (!(error instanceof WsArchiveError) || (error.kind !== "damaged" && error.kind !== "key")) throw error;
      bad.add(layer);
      await eachPaced(places, ([sha256, place]) => place.layer === layer && places.delete(sha256));
    }
  }
  return places;
}

async function assignPlaces(files: Entry[], places: Map<string, Place>): Promise<string[]> {
  const placeOf = ({ sha256 = "", size }: Entry): Place | undefined => {
    const place = places.get(sha256);
    return place?.size === size ? place : undefined;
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
