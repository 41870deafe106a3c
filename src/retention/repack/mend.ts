// Repacks around damage: what a layer has lost is taken by its hash from other layers, or from a remote's copy.

import type { Context } from "../../call/context.js";
import { checkLayer, unwrapperOf, withSnapshot } from "../../call/open.js";
import { countKeys } from "../../keys/age.js";
import { requireSound } from "../../mirror/checks.js";
import { withRemote } from "../../mirror/connect.js";
import { allCopies } from "../../mirror/copies.js";
import { stemOf } from "../../mirror/names.js";
import { downloadLayer } from "../../mirror/objects.js";
import { toWsArchiveError } from "../../report/errors.js";
import { ignoring, UNOPENED } from "../../report/expected.js";
import { quote } from "../../report/text.js";
import { type ArchiveFile, closeArchiveFile, readEntries } from "../../snapshot/archive-file.js";
import { headerOfFile } from "../../snapshot/payload.js";
import { openRemains } from "../../snapshot/salvage.js";
import { compareHashes } from "../../snapshot/span.js";
import type { LayerChecks } from "../../snapshot/verify.js";
import { layerFile, listLayerIds, PARTIAL, sharedFolder, snapshotFile } from "../../store/layout.js";
import { noteHeirs } from "../../store/projects.js";
import { localSnapshotsOf, readWorkspaces } from "../../store/records.js";
import { mkdirDurably } from "../../system/durable.js";
import * as fs from "../../system/fs.js";
import { filterPaced } from "../../system/threads/pace.js";
import { freeLayers } from "../unneeded-layers.js";
import { addNeeds, type Blob, type Stored, takeCensus, type UsedLayer } from "./census.js";
import { blobEntries, type Moves, moveContent, type Supply, writeLayer } from "./rewrite.js";

export interface Mended {
  /** The snapshots that needed a damaged layer, and now read back without it. */
  mended: Stored[];
  /** Those that still need one. */
  unmended: Stored[];
}

/** Reads every layer that is there or that a record names. */
export async function findDamagedLayers(context: Context, checks: LayerChecks): Promise<string[]> {
  const { store } = context;
  const users = (await readWorkspaces(store)).flatMap((workspace) =>
    localSnapshotsOf(workspace).map(({ id, layers }) => ({ file: snapshotFile(store, workspace.id, id), layers })),
  );
  // Damage to a header looks like another key's. It is damage if this key opens a snapshot that needs the layer.
  async function isForThisKey(id: string): Promise<boolean> {
    for (const { file } of users.filter(({ layers }) => layers.includes(id)))
      if (await withSnapshot(context, file, async () => true).catch(ignoring(UNOPENED))) return true;
    return false;
  }
  const damaged: string[] = [];
  for (const id of new Set([...listLayerIds(store), ...users.flatMap(({ layers }) => layers)])) {
    const code = (await checkLayer(context, layerFile(store, id), checks)).problem?.code;
    if (code === "DAMAGED" || (code === "KEY_MISMATCH" && (await isForThisKey(id)))) damaged.push(id);
  }
  return damaged;
}

/** Needs the store's exclusive lock. */
export async function mendLayers(context: Context, damaged: string[], checks: LayerChecks): Promise<Mended> {
  const { store } = context;
  const { layers } = await takeCensus(context, await readWorkspaces(store));
  const needed = damaged.flatMap((id) => layers.get(id) ?? []);
  const moves: Moves = new Map();
  const unmended = new Set<Stored>();
  for (const layer of needed) {
    await withSupplies(context, layer, async (supplies, lost, like) => {
      const wanted = await wantedOf(context, layer, lost, unmended);
      const useful = supplies.map(({ from, blobs }) => ({
        from,
        blobs: blobs.filter(({ sha256 }) => wanted.has(sha256)),
      }));
      if (wanted.size > 0) moves.set(layer.id, await writeLayer(context, like, useful, checks));
    });
  }
  noteHeirs(store, moves);
  const mended: Stored[] = [];
  for (const stored of new Set(needed.flatMap(({ users }) => users))) {
    const moving = unmended.has(stored) ? undefined : moveContent(context, stored, moves, checks).then(() => true);
    if (await moving?.catch(ignoring(UNOPENED))) mended.push(stored);
    else unmended.add(stored);
  }
  const ours = new Set([...damaged, ...[...moves.values()].flatMap((places) => [...places.values()][0]?.layer ?? [])]);
  await freeLayers(context, ours);
  return { mended, unmended: [...unmended] };
}

/** The hashes that those of a layer's users need who need nothing that is `lost`. The others are added to `unmended`. */
async function wantedOf(
  context: Context,
  layer: UsedLayer,
  lost: Set<string>,
  unmended: Set<Stored>,
): Promise<Set<string>> {
  if (lost.size === 0 && layer.users.length > 0) return new Set(layer.blobs.keys());
  const wanted = new Set<string>();
  for (const stored of layer.users) {
    const layers = new Map<string, UsedLayer>();
    await addNeeds(context, { layers }, stored.file);
    const hashes = [...(layers.get(layer.id)?.blobs.keys() ?? [])];
    if (hashes.some((sha256) => lost.has(sha256))) unmended.add(stored);
    else for (const sha256 of hashes) wanted.add(sha256);
  }
  return wanted;
}

/** Finds intact copies of what is needed of a layer: in itself, then in the other layers, then in a remote. */
async function withSupplies(
  context: Context,
  { id, blobs, users }: UsedLayer,
  use: (supplies: Supply[], lost: Set<string>, like: string) => Promise<void>,
): Promise<void> {
  const { store } = context;
  const lost = new Set(blobs.keys());
  const supplies: Supply[] = [];
  async function drawFrom(path: string, isSameLayer: boolean): Promise<boolean> {
    const from = await openRemains(path, unwrapperOf(context), context.signal).catch(ignoring(UNOPENED));
    if (!from) return false;
    const supply: Supply = { from, blobs: [] };
    supplies.push(supply);
    // A layer's entry list may be what is damaged. The snapshots know its offsets too.
    const listed = isSameLayer ? blobs.values() : ((await readEntries(from, context).catch(ignoring(UNOPENED))) ?? []);
    const offered = await filterPaced(listed as Iterable<Blob>, ({ sha256 }) => lost.has(sha256));
    supply.blobs = (await intactAmong(context, from, offered)).filter(({ sha256 }) => lost.delete(sha256));
    if (supply.blobs.length === 0) closeArchiveFile((supplies.pop() as Supply).from);
    return true;
  }
  const spare = layerFile(store, id) + PARTIAL;
  try {
    const opens = await drawFrom(layerFile(store, id), true);
    for (const other of listLayerIds(store))
      if (other !== id && lost.size > 0) await drawFrom(layerFile(store, other), false);
    if (lost.size > 0) {
      await mkdirDurably(sharedFolder(store));
      fs.ifPresent(() => fs.unlink(spare));
      if (await fetchSpareLayer(context, id, spare)) await drawFrom(spare, true);
    }
    await use(supplies, lost, opens ? layerFile(store, id) : withMostKeys(users));
  } finally {
    for (const { from } of supplies) closeArchiveFile(from);
    if (fs.exists(spare)) await fs.unlinkLarge(spare);
  }
}

/**
 * Downloads a layer to `path`, which the caller clears. It asks the remotes where this store has seen the layer, then
 * the config file's. One that fails gets a notice. Returns whether a sound copy is there.
 */
async function fetchSpareLayer(context: Context, id: string, path: string): Promise<boolean> {
  const { store, settings, notices } = context;
  const stem = `/${stemOf({ id })}`;
  const seen = (await allCopies(store)).filter((url) => url.includes(stem)).map((url) => url.split(stem)[0]);
  for (const url of new Set([...seen, settings.remote].flatMap((url) => url?.replace(/\/?$/, "/") ?? []))) {
    try {
      const check = () => requireSound(context, path, { id });
      await withRemote(context, url, (remote) => downloadLayer(context, remote, id, { path, check }));
      return true;
    } catch (cause) {
      const error = toWsArchiveError(cause);
      if (error.kind === "aborted") throw error;
      const message = `No copy of the shared layer ${id} came from ${quote(url)}: ${error.message}.`;
      notices.push({ code: "spare-not-fetched", message });
    }
  }
  return false;
}

async function intactAmong(context: Context, file: ArchiveFile, blobs: Blob[]): Promise<Blob[]> {
  const lost = new Set<string | undefined>();
  await compareHashes(file, blobEntries(blobs), context, (entries) => {
    for (const { sha256 } of entries) lost.add(sha256);
  });
  return filterPaced(blobs, ({ sha256 }) => !lost.has(sha256));
}

/** Where the old layer does not open, the new one is for the keys of one of its snapshots. */
function withMostKeys(users: Stored[]): string {
  const keysOf = ({ file }: Stored): number => countKeys(headerOfFile(file));
  return users.toSorted((a, b) => keysOf(b) - keysOf(a))[0]?.file ?? "";
}
