// Gives back the space of content that no snapshot needs, and of content that two layers hold.

import type { Context } from "../../call/context.js";
import { unwrapperOf } from "../../call/open.js";
import { toWsArchiveError } from "../../report/errors.js";
import { FULL, isAmong, KEYLESS, UNOPENED } from "../../report/expected.js";
import { formatBytes, plural, quoteSome } from "../../report/text.js";
import { type ArchiveFile, withArchiveFile } from "../../snapshot/archive-file.js";
import type { LayerChecks } from "../../snapshot/verify.js";
import { layerFile, listLayerIds } from "../../store/layout.js";
import { noteHeirs } from "../../store/projects.js";
import { readWorkspaces, type Workspace } from "../../store/records.js";
import { sizeOf, storeBytes, sum } from "../../store/sizes.js";
import * as fs from "../../system/fs.js";
import { eachPaced } from "../../system/threads/pace.js";
import { freeLayers } from "../unneeded-layers.js";
import { type Blob, takeCensus } from "./census.js";
import { type Candidate, chooseLayers } from "./choose.js";
import { type Moves, moveContent, type Place, recordManifest, writeLayer } from "./rewrite.js";

/** What became of layers that were only partly needed. */
export interface Repacked {
  /** How many were replaced by smaller ones; in a dry run, would be. */
  layers: number;
  /** What that freed; in a dry run, an estimate. */
  freedBytes: number;
}

const NOTHING: Repacked = { layers: 0, freedBytes: 0 };
/** For the records, and for what the estimate of a new layer misses. */
const SPARE_BYTES = 1 << 20;

/** What `shrink` would do once the snapshot files in `going` have gone. */
export function estimateShrinking(context: Context, workspaces: Workspace[], going: Set<string>): Promise<Repacked> {
  return ifKeyOpens(context, async () => {
    if (await isPlainlyTight(context, workspaces, going)) return NOTHING;
    const census = await takeCensus(context, workspaces, { going });
    const chosen = census.unreadable.length > 0 ? [] : await chooseLayers(context, census);
    return { layers: chosen.length, freedBytes: wasteOf(chosen) };
  });
}

/** Needs the store's exclusive lock. What it cannot do, it names in a notice. */
export function shrink(context: Context, checks: LayerChecks): Promise<Repacked> {
  const { store, notices } = context;
  return ifKeyOpens(context, async () => {
    if (await isPlainlyTight(context, await readWorkspaces(store))) return NOTHING;
    const before = await storeBytes(store);
    let layers = 0;
    // On a tight disk, each round makes room for the next.
    for (let isDone = false; !isDone; ) {
      const census = await takeCensus(context, await readWorkspaces(store));
      const chosen = await chooseLayers(context, census);
      if (chosen.length > 0 && census.unreadable.length > 0) {
        const message = `No layer was repacked, because ${quoteSome(census.unreadable)} cannot be read and may need any. Supply its key or forget it, then prune.`;
        notices.push({ code: "repack-skipped", message, paths: census.unreadable });
        break;
      }
      const batch = thoseThatFit(chosen, fs.freeSpace(store));
      let isFull = false;
      try {
        for (const stored of census.misrecorded) await recordManifest(context, stored, stored.manifest);
        await repack(context, batch, checks);
      } catch (error) {
        if (!isAmong(error, FULL)) throw error;
        isFull = true;
      }
      if (batch.length > 0 || census.misrecorded.length > 0) await freeLayers(context);
      const left = chosen.filter(({ id }) => fs.exists(layerFile(store, id)));
      layers += chosen.length - left.length;
      isDone = left.length === chosen.length || (batch.length === chosen.length && !isFull);
      if (isDone && left.length > 0 && (isFull || batch.length < chosen.length)) noteNoRoom(context, left);
    }
    return layers === 0 ? NOTHING : { layers, freedBytes: Math.max(0, before - (await storeBytes(store))) };
  });
}

/**
 * Further snapshots can only need more. So if each workspace's newest already needs most of the layers, its
 * checkpoints, of which there may be hundreds, need not be read.
 */
async function isPlainlyTight(context: Context, workspaces: Workspace[], going?: Set<string>): Promise<boolean> {
  if (workspaces.every(({ snapshots }) => snapshots.length < 3)) return false;
  return (await chooseLayers(context, await takeCensus(context, workspaces, { going, newestOnly: true }))).length === 0;
}

async function ifKeyOpens(context: Context, action: () => Promise<Repacked>): Promise<Repacked> {
  try {
    return listLayerIds(context.store).length === 0 ? NOTHING : await action();
  } catch (error) {
    if (!isAmong(error, KEYLESS)) throw error;
    const message = `Shared layers were not looked at for repacking: ${toWsArchiveError(error).message}.`;
    context.notices.push({ code: "repack-skipped", message });
    return NOTHING;
  }
}

/** Each new layer is written while the old ones are still there, and so is one snapshot's copy at a time. */
function thoseThatFit(chosen: Candidate[], free: number): Candidate[] {
  const batch: Candidate[] = [];
  for (const layer of chosen) if (roomFor([...batch, layer]) <= free) batch.push(layer);
  return batch;
}

function roomFor(layers: Candidate[]): number {
  const largest = layers.flatMap(({ users }) => users).reduce((most, { file }) => Math.max(most, sizeOf(file)), 0);
  return sum(layers.map(({ keptBytes }) => keptBytes)) + largest + SPARE_BYTES;
}

function wasteOf(layers: Candidate[]): number {
  return sum(layers.map(({ bytes, keptBytes }) => bytes - keptBytes));
}

function noteNoRoom({ notices, store }: Context, layers: Candidate[]): void {
  const least = Math.min(...layers.map((layer) => roomFor([layer])));
  const message = `Skipped repacking ${plural(layers.length, "shared layer")}, which would free about ${formatBytes(wasteOf(layers))}: it needs ${formatBytes(least)} of free space, and the store's disk has ${formatBytes(fs.freeSpace(store))}. Free some, then prune again.`;
  notices.push({ code: "repack-no-space", message });
}

async function repack(context: Context, batch: Candidate[], checks: LayerChecks): Promise<void> {
  const moves: Moves = new Map();
  for (const layer of batch) {
    const file = layerFile(context.store, layer.id);
    const write = (from: ArchiveFile) => writeLayer(context, file, [{ from, blobs: layer.kept }], checks);
    const places =
      layer.kept.length > 0
        ? await withArchiveFile(file, unwrapperOf(context), context, write).catch(passingOver(context, file))
        : new Map();
    if (places) moves.set(layer.id, places);
  }
  const moved = batch.filter(({ id }) => moves.has(id));
  for (const { id, doubled } of moved) {
    await eachPaced(doubled, ([sha256, home]) => {
      const { offset } = home.blobs.get(sha256) as Blob;
      const place: Place = moves.get(home.id)?.get(sha256) ?? { layer: home.id, offset };
      moves.get(id)?.set(sha256, place);
    });
  }
  noteHeirs(context.store, moves);
  for (const stored of new Set(moved.flatMap(({ users }) => users)))
    await moveContent(context, stored, moves, checks).catch(passingOver(context, stored.file));
}

function passingOver({ notices }: Context, file: string): (error: unknown) => undefined {
  return (error) => {
    if (!isAmong(error, UNOPENED)) throw error;
    const message = `${quoteSome([file])} was not repacked, and stays as it is (${toWsArchiveError(error).message}). ws-archive doctor --fix mends damaged layers.`;
    notices.push({ code: "repack-skipped", message, paths: [file] });
  };
}
