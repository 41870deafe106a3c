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

export function totalSize(items: { size: number }[]): number {
  return sum(items.map(({ size }) => size));
}

/** A layer has no workspace. */
interface StoredFile {
  file: string;
  workspaceId?: string;
  size: number;
}

/** All snapshots, then all layers. Goes by the files, not the records. */
export async function storedFiles(store: string): Promise<StoredFile[]> {
  const files: StoredFile[] = [];
  await eachPaced(listWorkspaceIds(store).sort(), (workspaceId) => {
    for (const id of snapshotIdsAmong(storeNamesIn(workspaceFolder(store, workspaceId)))) {
      const file = snapshotFile(store, workspaceId, id);
      files.push({ file, workspaceId, size: sizeOf(file) });
    }
  });
  for (const [id, size] of await layerSizes(store)) files.push({ file: layerFile(store, id), size });
  return files;
}

export async function storeBytes(store: string): Promise<number> {
  return totalSize(await storedFiles(store));
}
