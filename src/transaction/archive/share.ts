// Decides which files go into shared layers, finds those that a layer has already, and writes a layer of the rest.
// This decides only where bytes are stored: a file that ends up in no layer goes into the snapshot's own tar.

import type { Context } from "../../call/context.js";
import type { GitMember } from "../../git/capture/types.js";
import { gitMembers } from "../../git/index.js";
import type { Keyring } from "../../keys/index.js";
import { WsArchiveError } from "../../report/errors.js";
import { isAmong, KEYLESS, UNOPENED } from "../../report/expected.js";
import { readEntryRuns, withArchiveFile } from "../../snapshot/archive-file.js";
import { type Entry, hasOwnContent } from "../../snapshot/entry.js";
import { FORMAT } from "../../snapshot/manifest.js";
import { headerOfFile } from "../../snapshot/payload.js";
import { type Output, SnapshotWriter } from "../../snapshot/writer.js";
import { layerFile, newLayerId } from "../../store/layout.js";
import { layersLikelyToHold, noteLargeFiles, projectLayers } from "../../store/projects.js";
import * as fs from "../../system/fs.js";
import { isWithin } from "../../system/names.js";
import { eachPaced, filterPaced } from "../../system/threads/pace.js";
import type { Work } from "../../system/threads/work.js";
import { claim, createClaims } from "../../tree/claims.js";
import { blobEntry, hashLargeFiles, packEntries } from "../../tree/pack.js";
import type { Inspection } from "./inspect.js";
import { GitPieces } from "./pieces.js";

/** What the workspace's earlier snapshots know of layers. */
export interface Memory {
  /** The last snapshot's. The `layer` of a remembered entry refers to these. */
  layers: string[];
  /** Those of them that are known to be sound, and to open for all. */
  intact?: ReadonlySet<string> | undefined;
  /** Those of the last snapshot's git members that lie in them. */
  members?: Entry[] | undefined;
  /** The layers of all its snapshots, oldest first. */
  older: string[];
}

export interface Sharing {
  keyring: Keyring;
  inspection: Inspection;
  memory: Memory;
  /** One of many checkpoints, which shares all that is worth it: files of any class, and git's members. */
  frequent: boolean;
  /** Layers to pass over. Those that turn out to be unreadable are added. */
  badLayers: Set<string>;
  /** Where to write until it has been read back. */
  partial: { snapshot: string; layer: string };
  beforeWrite: Output["beforeWrite"];
}

export interface Shared {
  /** The layers that the entries' `layer` numbers refer to, the most used first. */
  layers: string[];
  /** The one among them that is in `partial.layer`. */
  created: string | undefined;
  /** The files that were read from disk. */
  read: Entry[];
  /** If git's members were shared too: in their order, the entry of each that a layer holds, and the others whole. */
  members?: (Entry | GitMember)[] | undefined;
}

interface Place {
  layer: string;
  offset: number;
  size: number;
}

/** Below these, a layer would save an archive too little to be worth depending on. */
const LEAST_DEPENDENCY_BYTES = 16 << 20;
const LEAST_TRACKED_BYTES = 4 << 20;
/** Smaller files wait in each checkpoint's own tar until they total this much, so that checkpoints make few layers. */
const LEAST_NEW_BYTES = 32 << 10;
/** Once a checkpoint needs this many layers for so little each, their content moves into one. */
const SCRAPS = { count: 24, bytes: 256 << 10 };
/** Looking into a layer takes about as long as storing this much. */
const BYTES_FOR_A_LOOK = 64 << 10;
const MOST_GUESSES = 16;
/** For this few sizes, searching a layer's list as text is quicker than parsing it. */
const FEW_SIZES = 24;

/** Whose layers a workspace may build on. Slim checkpoints have none of the content that archives look for. */
export function projectOf({ project, roots, slimmed }: Inspection): string {
  return `${project ?? roots[0]?.path}${slimmed ? " slim" : ""}`;
}

/** The files that may go into layers; none if they are too few bytes. */
export async function shareableFiles({ settings }: Context, entries: Entry[], frequent: boolean): Promise<Entry[]> {
  if (frequent) return filterPaced(entries, hasOwnContent);
  const isDependency = dependencyTest(settings.sharedFolders);
  const linkedFromOutside = new Set<string>();
  const candidates = await filterPaced(entries, (entry) => {
    const qualifies = isDependency(entry) || (settings.shareTracked && isTracked(entry) && !entry.staged);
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

/** Whether layers hold any of a snapshot's files that an archive would have in its own tar. */
export async function sharesOwnWork(context: Context, entries: Entry[]): Promise<boolean> {
  const shared = await filterPaced(entries, (entry) => entry.layer !== undefined && hasOwnContent(entry));
  const shareable = new Set(shared.length === 0 ? [] : await shareableFiles(context, entries, false));
  return shared.some((entry) => !shareable.has(entry));
}

/**
 * Sets `layer`, `offset` and `sha256` on the files that end up in a layer, and reads only those whose hash or place is
 * not remembered. Nothing is verified here: that is for the read-back.
 */
export async function shareFiles(context: Context, work: Work, files: Entry[], sharing: Sharing): Promise<Shared> {
  const { memory, frequent, inspection, partial } = sharing;
  const scraps = await scrapLayers(memory, files);
  const remembered: (string | undefined)[] = [];
  for (const layer of memory.layers) {
    const isUsed = frequent && !scraps.has(layer) && (await isUsable(context, sharing, layer));
    remembered.push(isUsed ? layer : undefined);
  }
  let pending = await filterPaced(files, (file) => {
    if (file.layer !== undefined && remembered[file.layer] !== undefined) return false;
    file.layer = file.offset = undefined;
    return true;
  });
  const isSmall = ({ size }: Entry): boolean => size < LEAST_NEW_BYTES;
  const waiting = frequent && bytesOf(pending.filter(isSmall)) < LEAST_NEW_BYTES ? pending.filter(isSmall) : [];
  if (waiting.length > 0) pending = pending.filter((file) => !isSmall(file));
  const places = await knownContent(context, pending, layersToSearch(context, sharing, pending, scraps), sharing);
  for (const { sha256 = "", layer: index = 0, offset = 0, size } of memory.members ?? []) {
    const layer = remembered[index];
    if (layer !== undefined) places.set(sha256, { layer, offset, size });
  }
  const unread = await filterPaced(pending, ({ sha256 = "" }) => !places.has(sha256));
  const id = newLayerId();
  work.advance?.(files.length - unread.length, bytesOf(files) - bytesOf(unread) - bytesOf(waiting));

  const pieces = new GitPieces(frequent ? gitMembers(inspection.git, context.signal) : [], places);
  let isWritten: boolean;
  try {
    const sharesPieces = await pieces.gather(LEAST_NEW_BYTES);
    isWritten = unread.length > 0 || sharesPieces;
    if (isWritten) await writeLayer(work, unread, sharesPieces ? pieces : undefined, sharing, { id, places });
  } finally {
    await pieces.close();
  }
  const layers = await assignPlaces(files.concat(pieces.entries), ({ layer, offset = 0, sha256 = "", size }) =>
    layer === undefined ? places.get(sha256) : { layer: remembered[layer] as string, offset, size },
  );
  if (isWritten && !layers.includes(id)) fs.unlink(partial.layer);
  else if (isWritten && frequent)
    noteLargeFiles(
      context.store,
      id,
      unread.filter(({ path }) => !(path in inspection.indexes)).map(({ size }) => size),
    );
  const members = frequent ? pieces.members() : undefined;
  return { layers, created: layers.includes(id) ? id : undefined, read: unread, members };
}

function isTracked({ git }: Entry): boolean {
  return git === "clean";
}

function bytesOf(files: Entry[]): number {
  return files.reduce((sum, { size }) => sum + size, 0);
}

/** The last snapshot's layers of which little is still needed, if they have become many. */
async function scrapLayers({ layers, members = [] }: Memory, files: Entry[]): Promise<Set<string>> {
  if (layers.length < SCRAPS.count) return new Set();
  const needed = layers.map(() => 0);
  await eachPaced(files.concat(members), ({ layer, size }) => {
    if (layer !== undefined) needed[layer] = (needed[layer] as number) + size;
  });
  const scraps = layers.filter((_, index) => (needed[index] as number) < SCRAPS.bytes);
  return new Set(scraps.length < SCRAPS.count ? [] : scraps);
}

/**
 * The project's recent layers. A checkpoint also looks through its workspace's, newest first, for content that has
 * moved or come back: as far as that is quicker than storing it.
 */
function layersToSearch({ store }: Context, sharing: Sharing, pending: Entry[], scraps: Set<string>): string[] {
  const { memory, frequent, inspection } = sharing;
  const ofProject = projectLayers(store, projectOf(inspection));
  if (!frequent) return ofProject;
  // Git writes an index anew at every turn, and never as it was before.
  const sought = pending.filter(({ path }) => !(path in inspection.indexes));
  if (sought.length === 0) return [];
  const all = new Set([
    ...memory.layers.slice(0, 2),
    ...ofProject.slice(0, 3),
    ...memory.older.toReversed(),
    ...ofProject,
  ]);
  const likely = layersLikelyToHold(
    store,
    sought.map(({ size }) => size),
  ).filter((layer) => all.has(layer));
  const guesses = [...all].slice(0, MOST_GUESSES).filter((layer) => !scraps.has(layer));
  return [...new Set([...likely, ...guesses])].slice(0, 4 + bytesOf(sought) / BYTES_FOR_A_LOOK);
}

/** Whether a layer is there, and opens for everyone who can open the new snapshot. */
async function isUsable({ store }: Context, { keyring, memory, badLayers }: Sharing, layer: string): Promise<boolean> {
  if (badLayers.has(layer)) return false;
  if (memory.intact?.has(layer)) return true;
  if (!fs.exists(layerFile(store, layer))) return false;
  try {
    const header = headerOfFile(layerFile(store, layer));
    if (await keyring.opensForAll(header)) return true;
    // This throws for a spoiled header, and not for one that only lacks a recipient.
    await keyring.open(header);
  } catch (error) {
    if (!isAmong(error, UNOPENED, KEYLESS)) throw error;
    badLayers.add(layer);
  }
  return false;
}

/** Writes the content that `places` lacks, and adds it there. */
async function writeLayer(
  work: Work,
  files: Entry[],
  pieces: GitPieces | undefined,
  { keyring, inspection: { areas }, partial, beforeWrite }: Sharing,
  { id, places }: { id: string; places: Map<string, Place> },
): Promise<void> {
  const claims = createClaims(files.length + places.size);
  await eachPaced(places.keys(), (sha256) => claim(claims, sha256));
  const manifest = { format: FORMAT, kind: "layer", layer: id, createdAt: new Date().toISOString() } as const;
  await SnapshotWriter.write(
    partial.layer,
    { seal: await keyring.seal(), manifest, work, beforeWrite },
    async (writer) => {
      await hashLargeFiles(writer, areas, files);
      await packEntries(writer, areas, files, claims);
      const stored = await filterPaced(files, ({ offset }) => offset !== undefined);
      const place = ({ sha256 = "", size, offset = 0 }: Entry): unknown =>
        places.set(sha256, { layer: id, offset, size });
      await eachPaced(stored, place);
      for await (const { entry, chunks } of pieces?.lacking() ?? []) {
        const [blob] = (await writer.addStream(`blobs/${entry.sha256}`, entry.size, chunks)) as [Entry];
        if (blob.sha256 !== entry.sha256)
          throw new WsArchiveError("ACTIVE", `${entry.path} changed while it was read`, "run it again");
        stored.push(blob);
        place(blob);
      }
      return blobsOf(stored);
    },
  );
}

function* blobsOf(stored: Entry[]): Generator<Entry> {
  for (const { sha256 = "", size, offset } of stored) yield blobEntry(sha256, size, offset);
}

/** What the layers hold of the files' sizes. The reading is bounded by the workspace's size, not by the store's. */
async function knownContent(
  context: Context,
  files: Entry[],
  layers: string[],
  sharing: Sharing,
): Promise<Map<string, Place>> {
  const { keyring, badLayers } = sharing;
  const sizes = new Set<number>();
  await eachPaced(files, ({ size }) => sizes.add(size));
  const mentioning = sizes.size <= FEW_SIZES ? [...sizes].map((size) => `"size":${size},`) : undefined;
  const places = new Map<string, Place>();
  let budget = 2 * files.length + 20_000;
  for (const layer of layers) {
    if (budget <= 0 || sizes.size === 0) break;
    if (!(await isUsable(context, sharing, layer))) continue;
    try {
      await withArchiveFile(layerFile(context.store, layer), keyring.open, context, async (file) => {
        for await (const run of readEntryRuns(file, context, mentioning)) {
          budget -= run.length;
          for (const { sha256 = "", offset, size } of run) {
            if (offset !== undefined && sizes.has(size) && !places.has(sha256))
              places.set(sha256, { layer, offset, size });
          }
        }
      });
    } catch (error) {
      if (!isAmong(error, UNOPENED, KEYLESS)) throw error;
      badLayers.add(layer);
      await eachPaced(places, ([sha256, place]) => place.layer === layer && places.delete(sha256));
    }
  }
  return places;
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

/**
 * Makes a test for dependency folders, to call on every entry of a list in order. It holds for a folder that git ignores as a
 * whole and that has one of `names` or lies in a folder that has, and for all in it that git ignores. So a
 * `node_modules` with a tracked file or a repository in it does not count itself, but the packages beside those do.
 */
function dependencyTest(names: readonly string[]): (entry: Entry) => boolean {
  const wanted = new Set(names);
  let named: string | undefined;
  let ignored: string | undefined;
  return ({ path, type, git }) => {
    if (ignored !== undefined && !isWithin(path, ignored)) ignored = undefined;
    if (named !== undefined && !isWithin(path, named)) named = undefined;
    if (type === "folder" && wanted.has(path.slice(path.lastIndexOf("/") + 1))) named ??= path;
    if (type === "folder" && named !== undefined && git === "ignored") ignored ??= path;
    return ignored !== undefined && git === "ignored";
  };
}
