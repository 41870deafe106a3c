// For each project, the layers that its latest snapshots used, most useful first. This is only a hint of where
// to look, which keeps the time to archive from growing with the store. Losing it costs space, never data.
import { join } from "node:path";
import { isLayerId } from "../snapshot/manifest.js";
import { mkdirDurably, writeDurably } from "../system/durable.js";
import * as fs from "../system/fs.js";
import { listOf, tryJson } from "../system/shape.js";
import { digestName, layerFile, namesIn, projectsFolder } from "./layout.js";
import { withNamedLock } from "./locks.js";

const MOST_LAYERS = 16;

function projectFile(store: string, project: string): string {
  return join(projectsFolder(store), `${digestName(`project ${project}`)}.json`);
}

export function projectLayers(store: string, project: string): string[] {
  return readIds(projectFile(store, project)).filter((id) => fs.exists(layerFile(store, id)));
}

/**
 * An offloaded layer misses a change of keys, so no new snapshot may rest on it once it is back.
 * Needs the store's exclusive lock.
 */
export function dropAbsentLayers(store: string): Promise<void> {
  return changeLists(store, (ids) => ids.filter((id) => fs.exists(layerFile(store, id))));
}

/**
 * For a repack: `moves` has, for each old layer, where each of its contents is going. The old layer stays listed, in
 * case the repack fails. Needs the store's exclusive lock.
 */
export function noteHeirs(store: string, moves: Map<string, Map<string, { layer: string }>>): Promise<void> {
  const heirs = new Map(
    [...moves].map(([id, places]) => [id, new Set([...places.values()].map(({ layer }) => layer))]),
  );
  const withHeirs = (id: string): string[] => (fs.exists(layerFile(store, id)) ? [...(heirs.get(id) ?? []), id] : []);
  return changeLists(store, (ids) => [...new Set(ids.flatMap(withHeirs))]);
}

async function changeLists(store: string, change: (ids: string[]) => string[]): Promise<void> {
  for (const name of namesIn(projectsFolder(store)).filter((name) => name.endsWith(".json"))) {
    const file = join(projectsFolder(store), name);
    const ids = readIds(file);
    const changed = change(ids);
    if (changed.join() !== ids.join()) await writeDurably(file, JSON.stringify(changed));
  }
}

/** Moves the layers that were `used` to the front, and takes out those that were found `bad`. */
export function noteLayers(store: string, project: string, used: string[], bad: ReadonlySet<string>): Promise<void> {
  return withNamedLock({ store }, `project ${project}`, async () => {
    const known = projectLayers(store, project);
    const ids = [...new Set([...used, ...known])].filter((id) => !bad.has(id)).slice(0, MOST_LAYERS);
    if (ids.join() === known.join()) return;
    await mkdirDurably(projectsFolder(store));
    await writeDurably(projectFile(store, project), JSON.stringify(ids));
  });
}

function readIds(file: string): string[] {
  const ids = tryJson(fs.ifPresent(() => fs.readFile(file).toString()) ?? "");
  return listOf(isLayerId)(ids) ? ids : [];
}
