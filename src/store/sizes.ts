// How much the store's files take.
import * as fs from "../system/fs.js";
import { eachPaced } from "../system/threads/pace.js";
import {
  layerFile,
  listLayerIds,
  listWorkspaceIds,
  snapshotFile,
  snapshotIdsAmong,
  storeNamesIn,
  workspaceFolder,
} from "./layout.js";

/** 0 for a file that has just gone. */
export function sizeOf(file: string): number {
  return Number(fs.ifPresent(() => fs.stat(file).size) ?? 0);
}

export async function layerSizes(store: string): Promise<Map<string, number>> {
  const sizes = new Map<string, number>();
  await eachPaced(listLayerIds(store), (id) => sizes.set(id, sizeOf(layerFile(store, id))));
  return sizes;
}

export function sum(numbers: Iterable<number>): number {
  let total = 0;
  for (const number of numbers) total += number;
  return total;
}

/** The size of all snapshots and layers. */
export async function storeBytes(store: string): Promise<number> {
  let total = sum((await layerSizes(store)).values());
  await eachPaced(listWorkspaceIds(store), (id) => {
    for (const snapshot of snapshotIdsAmong(storeNamesIn(workspaceFolder(store, id))))
      total += sizeOf(snapshotFile(store, id, snapshot));
  });
  return total;
}
