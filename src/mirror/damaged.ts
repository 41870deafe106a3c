import type { Context } from "../call/context.js";
import { ignoring } from "../report/expected.js";
import { layerFile, snapshotFile } from "../store/layout.js";
import { withScratch, withSharedStore } from "../store/locks.js";
import { readWorkspace } from "../store/records.js";
import * as fs from "../system/fs.js";
import { faultOfFile } from "./checks.js";
import { offloadedFirst } from "./fetch.js";
import { type Download, download, downloadLayer, peek, requireOpens } from "./objects.js";
import { fetchIfOffloaded, withOffloaded } from "./offloaded.js";

/**
 * Gives `use` the snapshot's file: the store's, after a fetch if it was offloaded, or else a copy of the damaged
 * object, with copies of its layers where `findLayerFor` looks. The caller holds no lock yet.
 */
export function withFileEvenIfDamaged<T>(
  context: Context,
  workspaceId: string,
  id: string,
  use: (file: string) => Promise<T>,
): Promise<T> {
  const { store } = context;
  return withSharedStore(context, async () => {
    const fetching = fetchIfOffloaded(context, workspaceId, id).then(() => true);
    if (await fetching.catch(ignoring(["DAMAGED"]))) return use(snapshotFile(store, workspaceId, id));
    return withScratch(context, "salvage", async (apart) => use(await copyApart(context, workspaceId, id, apart)));
  });
}

function copyApart(context: Context, workspaceId: string, id: string, apart: string): Promise<string> {
  const { store } = context;
  const file = snapshotFile(apart, workspaceId, id);
  return withOffloaded(context, workspaceId, id, async (remote, snapshot) => {
    const to = (path: string): Download => ({ path, check: () => requireOpens(context, path) });
    const object = await download(context, remote, offloadedFirst(store, snapshot), to(file));
    const manifest = await peek(context, remote, object).catch((error) => void faultOfFile(error));
    const record = readWorkspace(store, workspaceId).snapshots.find((line) => line.id === id);
    for (const layer of (manifest?.kind === "snapshot" ? manifest : record)?.layers ?? []) {
      // A layer that does not come costs only its own files.
      if (!fs.exists(layerFile(store, layer)))
        await downloadLayer(context, remote, layer, to(layerFile(apart, layer))).catch(faultOfFile);
    }
    return file;
  });
}
