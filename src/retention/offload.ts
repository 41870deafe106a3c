// Frees the local copies of snapshots whose remote copies have been read back, and of the layers that only they need.

import type { Context } from "../call/context.js";
import { type Bundle, bundleFilesOf } from "../mirror/bundles.js";
import { type LocalFile, localFile } from "../mirror/names.js";
import { requireKeyElsewhere } from "../mirror/readers.js";
import type { Remote } from "../mirror/remote.js";
import { throwIfAborted } from "../report/errors.js";
import { quoteSome } from "../report/text.js";
import { workspaceFolder } from "../store/layout.js";
import { withExclusiveStore } from "../store/locks.js";
import { writeOffload } from "../store/markers.js";
import { readWorkspaces } from "../store/records.js";
import { syncPath } from "../system/durable.js";
import * as fs from "../system/fs.js";
import { journalFinder } from "./deletion.js";
import { freeLayers } from "./unneeded-layers.js";

/**
 * The caller has compared every byte of these bundles with the remote, and has let go of the store since, so that
 * archives need not wait for the network. Whatever has changed meanwhile stays.
 */
export function offload(
  context: Context,
  remote: Remote,
  bundles: Bundle[],
): Promise<{ freed: Set<Bundle>; bytes: number }> {
  const { store, notices } = context;
  return withExclusiveStore(context, async () => {
    requireKeyElsewhere(context, bundles.flatMap(bundleFilesOf));
    const workspaces = new Map((await readWorkspaces(store)).map((workspace) => [workspace.id, workspace]));
    const hasJournal = journalFinder(store);
    const freed = new Set<Bundle>();
    const kept = new Set<string>();
    let bytes = 0;
    for (const bundle of bundles) {
      throwIfAborted(context.signal);
      const { workspaceId, file } = bundle;
      const workspace = workspaces.get(workspaceId);
      const record = workspace?.snapshots.find(({ id }) => id === file.id);
      if (!workspace || !record || hasJournal(workspace) || !bundleFilesOf(bundle).every(isUnchanged)) {
        if (fs.exists(file.path)) kept.add(workspaceId);
        continue;
      }
      await writeOffload(store, workspaceId, file.id, { remote: remote.url, size: file.size, record });
      await fs.unlinkLarge(file.path);
      freed.add(bundle);
      bytes += file.size;
    }
    if (kept.size > 0) {
      const message = `Pushed but not offloaded, because it changed meanwhile or an operation on it is unfinished: ${quoteSome([...kept])}. Run ws-archive doctor --fix, then offload again.`;
      notices.push({ code: "not-offloaded", message });
    }
    return { freed, bytes: bytes + (await freeLayersOf(context, [...freed])) };
  });
}

function isUnchanged(file: LocalFile): boolean {
  const now = fs.ifPresent(() => localFile(file, file.path));
  return now?.name === file.name && now.size === file.size;
}

async function freeLayersOf(context: Context, freed: Bundle[]): Promise<number> {
  const { store } = context;
  const readBack = new Set(freed.flatMap(({ layers }) => layers.map(({ id }) => id)));
  if (readBack.size === 0) return 0;
  // The deletions reach the disk first: after a power cut, a snapshot could otherwise be back without its layers.
  for (const id of new Set(freed.map(({ workspaceId }) => workspaceId))) await syncPath(workspaceFolder(store, id));
  return freeLayers(context, readBack);
}
