// For each project, the layers that its latest snapshots used, most useful first. This is only a hint of where
// to look, which keeps the time to archive from growing with the store. Losing it costs space, never data.
import { isLayerId } from "../snapshot/manifest.js";
import * as fs from "../system/fs.js";
import { isCount, listOf, shape } from "../system/shape.js";
import { cachedNames, readCache, writeCache } from "./cache.js";
import { digestName, layerFile } from "./layout.js";

type LargeFiles = { layer: string; marks: number[] };

const MOST_LAYERS = 16;
const LARGE_BYTES = 256 << 10;
const SIZES = "sizes";

const nameOf = (project: string): string => `${digestName(`project ${project}`)}.json`;

export function projectLayers(store: string, project: string): string[] {
  return presentIn(store, nameOf(project));
}

/** Moves the layers that were `used` to the front, and takes out those that were found `bad`. */
export function noteLayers(store: string, project: string, used: string[], bad: ReadonlySet<string>): void {
  const known = projectLayers(store, project);
  const ids = [...new Set([...used, ...known])].filter((id) => !bad.has(id)).slice(0, MOST_LAYERS);
  if (ids.join() !== known.join()) writeCache(store, nameOf(project), ids);
}

/**
 * For a repack: `moves` has, for each old layer, where each of its contents is going. The old layer stays listed, in
 * case the repack fails. One that is not there is dropped.
 */
export function noteHeirs(store: string, moves: Map<string, Map<string, { layer: string }>>): void {
  const heirsOf = (id: string): string[] => [...(moves.get(id)?.values() ?? [])].map(({ layer }) => layer);
  for (const name of cachedNames(store).filter((name) => name.endsWith(".json")))
    writeCache(store, name, [...new Set(presentIn(store, name).flatMap((id) => [...heirsOf(id), id]))]);
}

/** An offloaded layer misses a change of keys, so no new snapshot should rest on it once it is back. */
export function dropAbsentLayers(store: string): void {
  noteHeirs(store, new Map());
}

function presentIn(store: string, name: string): string[] {
  return (readCache(store, name, listOf(isLayerId)) ?? []).filter((id) => fs.exists(layerFile(store, id)));
}

/** Notes, by a remainder of its length that does not give a file away, each large file of a new layer. */
export function noteLargeFiles(store: string, layer: string, sizes: number[]): void {
  const marks = marksOf(sizes);
  if (marks.length === 0) return;
  const present = largeFiles(store).filter((one) => fs.exists(layerFile(store, one.layer)));
  writeCache(store, SIZES, [...present, { layer, marks }]);
}

/** The layers that may hold a large file of one of these lengths, newest first. */
export function layersLikelyToHold(store: string, sizes: number[]): string[] {
  const wanted = new Set(marksOf(sizes));
  const likely =
    wanted.size === 0 ? [] : largeFiles(store).filter(({ marks }) => marks.some((mark) => wanted.has(mark)));
  return likely.map(({ layer }) => layer).reverse();
}

function marksOf(sizes: number[]): number[] {
  return [...new Set(sizes.filter((size) => size >= LARGE_BYTES).map((size) => size % 65_521))];
}

function largeFiles(store: string): LargeFiles[] {
  return readCache(store, SIZES, listOf(shape<LargeFiles>({ layer: isLayerId, marks: listOf(isCount) }))) ?? [];
}
