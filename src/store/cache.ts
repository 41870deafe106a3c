// The store's one cache, a folder of small files: what costs only time or space to lose. Nothing here takes a lock,
// syncs or fails. A file that is torn does not parse, and a store that is full or read-only does without.
import { join } from "node:path";
import * as fs from "../system/fs.js";
import type { Check } from "../system/shape.js";
import { cacheFolder, readJson, storeNamesIn } from "./layout.js";

export function readCache<T>(store: string, name: string, isValid: Check<T>): T | undefined {
  return attempt(store, (folder) => readJson(join(folder, name), isValid));
}

export function writeCache(store: string, name: string, value: unknown): void {
  attempt(store, (folder) => {
    fs.mkdirs(folder, 0o700);
    fs.writeFile(join(folder, name), JSON.stringify(value), "w", 0o600);
  });
}

export function cachedNames(store: string): string[] {
  return attempt(store, storeNamesIn) ?? [];
}

function attempt<T>(store: string, use: (folder: string) => T): T | undefined {
  const folder = cacheFolder(store);
  // Releases before 0.3.0 kept the same files under this name.
  const old = join(store, "projects");
  try {
    if (!fs.exists(folder) && fs.exists(old)) fs.rename(old, folder);
    return use(folder);
  } catch {
    return undefined;
  }
}
