// An offloaded snapshot for `--partial`. A damaged object never enters the store, so it is read from a folder apart.
import { dirname, join } from "node:path";
import { beginPhase, type Context } from "../call/context.js";
import { unwrapperOf } from "../call/open.js";
import { codeOf } from "../report/errors.js";
import { readHeader } from "../snapshot/payload.js";
import { layerFile, snapshotFile } from "../store/layout.js";
import { withNamedLock, withSharedStore } from "../store/locks.js";
import { readWorkspace } from "../store/records.js";
import * as fs from "../system/fs.js";
import { discardStaging } from "../tree/discard.js";
import { faultOfFile } from "./checks.js";
import { offloadedFirst } from "./fetch.js";
import { stemOf } from "./names.js";
import { peek, withAnyObject } from "./objects.js";
import { fetchIfOffloaded, withOffloaded } from "./offloaded.js";
import type { Remote, RemoteFile } from "./remote.js";
import { download } from "./transfer.js";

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
    const isDamaged = await fetchIfOffloaded(context, workspaceId, id).then(
      () => false,
      (error) => codeOf(error) === "DAMAGED" || Promise.reject(error),
    );
    if (!isDamaged) return use(snapshotFile(store, workspaceId, id));
    const apart = join(store, "salvage");
    return withNamedLock(context, "salvage", async () => {
      await discardStaging(context.pool, apart);
      try {
        return await use(await copyApart(context, workspaceId, id, apart));
      } finally {
        await discardStaging(context.pool, apart);
      }
    });
  });
}

function copyApart(context: Context, workspaceId: string, id: string, apart: string): Promise<string> {
  const { store } = context;
  const file = snapshotFile(apart, workspaceId, id);
  return withOffloaded(context, workspaceId, id, async (remote, snapshot) => {
    const object = await copyAny(context, remote, offloadedFirst(store, snapshot), file);
    const manifest = await peek(context, remote, object).catch((error) => void faultOfFile(error));
    const record = readWorkspace(store, workspaceId).snapshots.find((line) => line.id === id);
    for (const layer of (manifest?.kind === "snapshot" ? manifest : record)?.layers ?? []) {
      const objects = fs.exists(layerFile(store, layer)) ? [] : await remote.list(stemOf({ id: layer }));
      // A layer that does not come costs only its own files.
      if (objects.length > 0) await copyAny(context, remote, objects, layerFile(apart, layer)).catch(faultOfFile);
    }
    return file;
  });
}

/** Takes the first object whose header opens. */
function copyAny(context: Context, remote: Remote, objects: RemoteFile[], path: string): Promise<RemoteFile> {
  fs.mkdirs(dirname(path), 0o700);
  return withAnyObject(remote, objects, async (object) => {
    fs.ifPresent(() => fs.unlink(path));
    await download(remote, object, path, beginPhase(context, "download", 0, object.size));
    await unwrapperOf(context)(fs.withFile(path, "r", readHeader));
    return object;
  });
}
