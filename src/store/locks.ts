// The store's locks. They are always taken in this order, so that no two operations wait for each other:
// the store, then paths in sorted order, then a workspace's id.
import { join } from "node:path";
import { codeOf } from "../report/errors.js";
import { mkdirDurably, UNFINISHED } from "../system/durable.js";
import * as fs from "../system/fs.js";
import { clearFileLock, isLocked, withFileLock, withFolderLock } from "../system/platform/lock.js";
import { digestName, journalsFolder, namesIn, projectsFolder } from "./layout.js";

export interface Holder {
  store: string;
  signal?: AbortSignal | undefined;
}

export const locksFolder = (store: string): string => join(store, "locks");

/** For whatever adds to the store or reads layers. Makes the store if it is not there. */
export async function withSharedStore<T>({ store, signal }: Holder, action: () => Promise<T>): Promise<T> {
  await mkdirDurably(store);
  return withFolderLock(store, { shared: true, signal }, async () => {
    await clearStaleLocks({ store, signal });
    return action();
  });
}

/**
 * Removes the lock files of killed processes. A journal and a project's file are named like the lock that they are
 * written under, so their unfinished copies go too.
 */
export async function clearStaleLocks({ store, signal }: Holder): Promise<void> {
  for (const name of listLockNames(store)) {
    const copies = [journalsFolder(store), projectsFolder(store)].map((at) => join(at, `${name}.json${UNFINISHED}`));
    await clearFileLock(join(locksFolder(store), name), signal, () => {
      for (const copy of copies) fs.ifPresent(() => fs.unlink(copy));
    }).catch((error) => {
      // A store that cannot be written can still be read.
      if (!["EACCES", "EPERM", "EROFS"].includes(codeOf(error) ?? "")) throw error;
    });
  }
}

/** The locks that are held, and those whose holder was killed. */
export function listLockNames(store: string): string[] {
  return namesIn(locksFolder(store)).filter((name) => /^[0-9a-f]{32}$/.test(name));
}

export function isPathLocked({ store, signal }: Holder, path: string): Promise<boolean> {
  return isLocked(join(locksFolder(store), digestName(`path ${path}`)), signal);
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
