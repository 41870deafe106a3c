// The store's locks. They are always taken in this order, so that no two operations wait for each other:
// the store, then paths in sorted order, then a workspace's id.
import { join } from "node:path";
import { mkdirDurably } from "../system/durable.js";
import * as fs from "../system/fs.js";
import { withFileLock, withFolderLock } from "../system/lock.js";
import { digestName } from "./layout.js";

interface Holder {
  store: string;
  signal?: AbortSignal | undefined;
}

export const locksFolder = (store: string): string => join(store, "locks");

/** For whatever adds to the store or reads layers. Makes the store if it is not there. */
export async function withSharedStore<T>({ store, signal }: Holder, action: () => Promise<T>): Promise<T> {
  await mkdirDurably(store);
  return withFolderLock(store, { shared: true, signal }, action);
}

/** For whatever deletes from the store or rewrites its files. It waits for all others, and needs no free space. */
export function withExclusiveStore<T>({ store, signal }: Holder, action: () => Promise<T>): Promise<T> {
  return fs.exists(store) ? withFolderLock(store, { signal }, action) : action();
}

export function withPathLocks<T>(holder: Holder, paths: readonly string[], action: () => Promise<T>): Promise<T> {
  const [first, ...rest] = paths.toSorted();
  return first === undefined
    ? action()
    : withNamedLock(holder, `path ${first}`, () => withPathLocks(holder, rest, action));
}

export function withWorkspaceLock<T>(holder: Holder, id: string, action: () => Promise<T>): Promise<T> {
  return withNamedLock(holder, `workspace ${id}`, action);
}

/** Take no other lock while holding one that is named by the caller. */
export function withNamedLock<T>({ store, signal }: Holder, name: string, action: () => Promise<T>): Promise<T> {
  fs.mkdirs(locksFolder(store), 0o700);
  return withFileLock(join(locksFolder(store), digestName(name)), signal, action);
}
