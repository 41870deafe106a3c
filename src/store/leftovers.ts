// The one sweeper of what killed operations leave in the store. Only under its exclusive lock is any of that stale.

import { join } from "node:path";
import { FULL, ignoring } from "../report/expected.js";
import { removeOurs } from "../system/discard.js";
import { UNFINISHED } from "../system/durable.js";
import * as fs from "../system/fs.js";
import { eachPaced, filterPaced } from "../system/threads/pace.js";
import { cachedNames } from "./cache.js";
import {
  journalsFolder,
  listWorkspaceIds,
  PARTIAL,
  recordsFolder,
  sharedFolder,
  storeNamesIn,
  workspaceFolder,
} from "./layout.js";
import { clearStaleLocks, type LockHolder, listLockNames, locksFolder, SCRATCH } from "./locks.js";
import { oldFilesOf } from "./old-layout.js";
import { placeholdersAmong } from "./placeholders.js";
import { updateWorkspace } from "./records.js";
import { withdrawSnapshot } from "./remnants.js";

interface Temporary {
  path: string;
  /** Of a snapshot that never got its name. Its record may have a line for it already. */
  snapshot?: { workspaceId: string; id: string } | undefined;
}

/** Lock files, scratch folders, and files that never got their name. */
export async function findLeftovers(store: string): Promise<string[]> {
  const locks = listLockNames(store).map((name) => join(locksFolder(store), name));
  return [...locks, ...(await findTemporary(store)).map(({ path }) => path)];
}

/** It also moves what is still in the layout of an earlier release. */
export async function clearLeftovers(holder: LockHolder): Promise<void> {
  const { store } = holder;
  for (const { path, snapshot } of await findTemporary(store)) {
    // Without its file, the line would stand for a snapshot that has gone missing.
    if (snapshot) await withdrawSnapshot(store, snapshot.workspaceId, snapshot.id).catch(ignoring(FULL));
    await removeOurs(path);
  }
  await clearStaleLocks(holder);
  for (const id of await filterPaced(listWorkspaceIds(store), (id) => oldFilesOf(store, id).length > 0))
    await updateWorkspace(store, id, () => undefined).catch(ignoring(FULL));
  // The cache takes over projects/ as it is first read.
  const superseded = cachedNames(store).length > 0 ? ["projects", "work.json"] : ["work.json"];
  for (const name of superseded) await removeOurs(join(store, name));
}

async function findTemporary(store: string): Promise<Temporary[]> {
  const found = SCRATCH.map((name): Temporary => ({ path: join(store, name) })).filter(({ path }) => fs.exists(path));
  function addFrom(folder: string, workspaceId?: string): void {
    const names = storeNamesIn(folder);
    // A sync program's own temporary files are not ours to delete.
    const placeholders = [...placeholdersAmong(names).values()];
    for (const name of names.filter((name) => name.endsWith(PARTIAL) || name.endsWith(UNFINISHED))) {
      if (placeholders.includes(name)) continue;
      const isSnapshot = workspaceId !== undefined && name.endsWith(PARTIAL);
      const snapshot = isSnapshot ? { workspaceId, id: name.slice(0, -PARTIAL.length) } : undefined;
      found.push({ path: join(folder, name), snapshot });
    }
  }
  for (const folderOf of [journalsFolder, recordsFolder, sharedFolder]) addFrom(folderOf(store));
  await eachPaced(listWorkspaceIds(store), (id) => addFrom(workspaceFolder(store, id), id));
  return found;
}
