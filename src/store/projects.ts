// For each project, the layers that its latest snapshots used, most useful first. This is only a hint of where
// to look, which keeps the time to archive from growing with the store. Losing it costs space, never data.
import { join } from "node:path";
import { isLayerId } from "../snapshot/manifest.js";
import { mkdirDurably, writeDurably } from "../system/durable.js";
import * as fs from "../system/fs.js";
import { listOf, tryJson } from "../system/shape.js";
import { digestName, layerFile, projectsFolder } from "./layout.js";
import { withNamedLock } from "./locks.js";

const MOST_LAYERS = 16;

function projectFile(store: string, project: string): string {
  return join(projectsFolder(store), `${digestName(project)}.json`);
}

export function projectLayers(store: string, project: string): string[] {
  const ids = tryJson(fs.ifPresent(() => fs.readFile(projectFile(store, project)).toString()) ?? "");
  return listOf(isLayerId)(ids) ? ids.filter((id) => fs.exists(layerFile(store, id))) : [];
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
