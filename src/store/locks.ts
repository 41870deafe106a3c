// The store's locks. They are always taken in this order, so that no two operations wait for each other:
// the store, then paths in sorted order, then a workspace's id.

import { join } from "node:path";
import { ignoring, UNWRITABLE } from "../report/expected.js";
import { removeOurs } from "../system/discard.js";
import { mkdirDurably, UNFINISHED } from "../system/durable.js";
import * as fs from "../system/fs.js";
import { clearFileLock, isLocked, lockHolders, withFileLock, withFolderLock } from "../system/platform/lock.js";
import { digestName, journalsFolder, storeNamesIn } from "./layout.js";

export interface LockHolder {
  store: string;
  signal?: AbortSignal | undefined;
  onProgress?: ((progress: typeof WAITING & { waitingFor: string }) => void) | undefined;
}

const WAITING = { phase: "wait", files: 0, bytes: 0, totalFiles: 0, totalBytes: 0 };
const PATIENCE_MS = 2000;
/** The folders for downloads: those that are being verified, and damaged ones that are being salvaged. */
export const SCRATCH = ["incoming", "salvage"] as const;

export const locksFolder = (store: string): string => join(store, "locks");

/** For whatever adds to the store or reads layers. Makes the store if it is not there. */
export async function withSharedStore<T>(holder: LockHolder, action: () => Promise<T>): Promise<T> {
  await mkdirDurably(holder.store);
  return withStore(holder, true, async () => {
    await clearStaleLocks(holder);
    return action();
  });
}

/** Removes the lock files of killed processes, and what is named like such a lock: an unfinished journal, a scratch folder. */
export async function clearStaleLocks({ store, signal }: LockHolder): Promise<void> {
  for (const name of listLockNames(store)) {
    const scratch = SCRATCH.filter((folder) => digestName(folder) === name).map((folder) => join(store, folder));
    const paths = [join(journalsFolder(store), `${name}.json${UNFINISHED}`), ...scratch];
    // A store that cannot be written can still be read.
    await clearFileLock(join(locksFolder(store), name), signal, async () => {
      for (const path of paths) await removeOurs(path);
    }).catch(ignoring(UNWRITABLE));
  }
}

/** Gives `use` a folder of the store to itself, which is not there yet and goes afterwards. See `withNamedLock`. */
export function withScratch<T>(
  holder: LockHolder,
  name: (typeof SCRATCH)[number],
  use: (folder: string) => Promise<T>,
): Promise<T> {
  const folder = join(holder.store, name);
  return withNamedLock(holder, name, async () => {
    await removeOurs(folder);
    return use(folder).finally(() => removeOurs(folder));
  });
}

/** The locks that are held, and those whose holder was killed. */
export function listLockNames(store: string): string[] {
  return storeNamesIn(locksFolder(store)).filter((name) => /^[0-9a-f]{32}$/.test(name));
}

export function isPathLocked({ store, signal }: LockHolder, path: string): Promise<boolean> {
  return isLocked(join(locksFolder(store), digestName(`path ${path}`)), signal);
}

/** For whatever deletes from the store or rewrites its files. It waits for all others, and needs no free space. */
export function withExclusiveStore<T>(holder: LockHolder, action: () => Promise<T>): Promise<T> {
  return fs.exists(holder.store) ? withStore(holder, false, action) : action();
}

export function withPathLocks<T>(holder: LockHolder, paths: readonly string[], action: () => Promise<T>): Promise<T> {
  const [first, ...rest] = paths.toSorted();
  return first === undefined
    ? action()
    : withNamedLock(holder, `path ${first}`, () => withPathLocks(holder, rest, action));
}

export function withWorkspaceLock<T>(holder: LockHolder, id: string, action: () => Promise<T>): Promise<T> {
  return withNamedLock(holder, `workspace ${id}`, action);
}

/** Take no other lock while holding one that is named by the caller. */
function withNamedLock<T>(holder: LockHolder, name: string, action: () => Promise<T>): Promise<T> {
  fs.mkdirs(locksFolder(holder.store), 0o700);
  const file = join(locksFolder(holder.store), digestName(name));
  return sayingForWhom(holder, file, "the workspace", (held) => withFileLock(file, holder.signal, held), action);
}

function withStore<T>(holder: LockHolder, shared: boolean, action: () => Promise<T>): Promise<T> {
  const { store, signal } = holder;
  return sayingForWhom(holder, store, "the store", (held) => withFolderLock(store, { shared, signal }, held), action);
}

/** Runs `action` under `lock`, and tells the caller who is in the way if that takes long. */
async function sayingForWhom<T>(
  { onProgress }: LockHolder,
  path: string,
  what: string,
  lock: (action: () => Promise<T>) => Promise<T>,
  action: () => Promise<T>,
): Promise<T> {
  let isWaiting = true;
  async function tell(): Promise<void> {
    const holders = await lockHolders(path).catch(() => []);
    const waitingFor = `${holders.join(" and ") || "another process"} to finish with ${what}`;
    if (isWaiting) onProgress?.({ ...WAITING, waitingFor });
  }
  const timer = setTimeout(() => tell().catch(() => undefined), PATIENCE_MS);
  function stopWaiting(): void {
    isWaiting = false;
    clearTimeout(timer);
  }
  return lock(() => {
    stopWaiting();
    return action();
  }).finally(stopWaiting);
}
