// How much the store's files take.
import * as fs from "../system/fs.js";
import { eachPaced } from "../system/threads/pace.js";
import { layerFile, listLayerIds } from "./layout.js";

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
