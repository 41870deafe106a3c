// Which layers no snapshot needs. The records only nominate: a layer goes once the manifest of every file that
// stays has been read, and none names it.

import { join } from "node:path";
import type { Context } from "../call/context.js";
import { withSnapshot } from "../call/open.js";
import { throwIfAborted, toWsArchiveError } from "../report/errors.js";
import { plural, quoteSome } from "../report/text.js";
import { EXTENSION, layerFile, snapshotFile, storeNamesIn, workspacesFolder } from "../store/layout.js";
import { placeholdersAmong } from "../store/placeholders.js";
import { localSnapshotsOf, readWorkspaces, type Workspace } from "../store/records.js";
import { layerSizes, sum } from "../store/sizes.js";
import * as fs from "../system/fs.js";
import { eachPaced } from "../system/threads/pace.js";

/** The layers that are free once the snapshot files in `going` have gone. None, with a notice, if that is not certain. */
export async function findUnneededLayers(
  context: Context,
  workspaces: Workspace[],
  going: ReadonlySet<string>,
): Promise<{ id: string; bytes: number }[]> {
  const { store, notices } = context;
  const free = await layerSizes(store);
  await eachPaced(workspaces, (workspace) => {
    const staying = [...localSnapshotsOf(workspace), ...workspace.missing].filter(
      ({ id }) => !going.has(snapshotFile(store, workspace.id, id)),
    );
    for (const layer of staying.flatMap(({ layers }) => layers)) free.delete(layer);
  });
  if (free.size === 0) return [];

  const unreadable: string[] = [];
  let problem = "";
  for (const file of await possibleSnapshots(store)) {
    if (going.has(file)) continue;
    try {
      for (const layer of await withSnapshot(context, file, async ({ manifest }) => manifest.layers))
        free.delete(layer);
    } catch (error) {
      throwIfAborted(context.signal);
      unreadable.push(file);
      problem ||= toWsArchiveError(error).message;
    }
  }
  if (unreadable.length === 0 || free.size === 0) return [...free].map(([id, bytes]) => ({ id, bytes }));
  const message = `Kept ${plural(free.size, "shared layer")} that ${quoteSome(unreadable)} may need, since that cannot be read (${problem}). Supply its key or forget it, then prune.`;
  notices.push({ code: "layers-kept", message, paths: unreadable });
  return [];
}

/** Needs the store's exclusive lock. Deletes those that nothing needs, of all or `among` some. Returns their size. */
export async function freeLayers(context: Context, among?: ReadonlySet<string>): Promise<number> {
  const unneeded = await findUnneededLayers(context, await readWorkspaces(context.store), new Set());
  const going = unneeded.filter(({ id }) => among?.has(id) ?? true);
  for (const { id } of going) await fs.unlinkLarge(layerFile(context.store, id));
  return sum(going.map(({ bytes }) => bytes));
}

/** Under any name, a sync tool's copy for instance. A link to a disk that is not mounted stands for what is there. */
export async function possibleSnapshots(store: string): Promise<string[]> {
  const top = workspacesFolder(store);
  const isDangling = (path: string): boolean => fs.exists(path) && !fs.ifPresent(() => fs.stat(path));
  const files = isDangling(top) ? [top] : [];
  await eachPaced(storeNamesIn(top), (name) => {
    const folder = join(top, name);
    if (isDangling(folder)) files.push(folder);
    // macOS keeps a file's attributes in ._NAME on disks that cannot hold them.
    const names = storeNamesIn(folder).filter((file) => file.endsWith(EXTENSION) && !file.startsWith("._"));
    for (const file of new Set([...names, ...placeholdersAmong(storeNamesIn(folder)).values()]))
      files.push(join(folder, file));
  });
  return files;
}
