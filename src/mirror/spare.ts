// A sound copy of a shared layer from a remote, for mending the store's.
import { beginPhase, type Context } from "../call/context.js";
import { toWsArchiveError } from "../report/errors.js";
import { quote } from "../report/text.js";
import { readCopies } from "../store/markers.js";
import { readWorkspaces, snapshotIdsOf } from "../store/records.js";
import * as fs from "../system/fs.js";
import { eachPaced } from "../system/threads/pace.js";
import { requireLayer } from "./checks.js";
import { withRemote } from "./connect.js";
import { stemOf } from "./names.js";
import { withAnyObject } from "./objects.js";
import { download } from "./transfer.js";

/**
 * Downloads a layer to `path`, which must be new, and authenticates all of it. It asks the remotes where this store
 * has seen the layer, then the config file's. One that fails gets a notice. Returns whether a copy is there.
 */
export async function fetchSpareLayer(context: Context, id: string, path: string): Promise<boolean> {
  for (const url of await remotesWith(context, id)) {
    try {
      const isThere = await withRemote(context, url, async (remote) => {
        const objects = await remote.list(stemOf({ id }));
        if (objects.length === 0) return false;
        return withAnyObject(remote, objects, async (object) => {
          try {
            await download(remote, object, path, beginPhase(context, "download", 0, object.size));
            await requireLayer(context, path);
            return true;
          } catch (error) {
            fs.ifPresent(() => fs.unlink(path));
            throw error;
          }
        });
      });
      if (isThere) return true;
    } catch (cause) {
      const error = toWsArchiveError(cause);
      if (error.kind === "aborted") throw error;
      const message = `No copy of the shared layer ${id} came from ${quote(url)}: ${error.message}.`;
      context.notices.push({ code: "spare-not-fetched", message });
    }
  }
  return false;
}

async function remotesWith({ store, settings }: Context, id: string): Promise<Set<string>> {
  const urls = new Set<string>();
  await eachPaced(await readWorkspaces(store), (workspace) => {
    for (const copy of snapshotIdsOf(workspace).flatMap((snapshot) => readCopies(store, workspace.id, snapshot))) {
      const at = copy.lastIndexOf(`/${stemOf({ id })}`);
      if (at >= 0) urls.add(copy.slice(0, at + 1));
    }
  });
  if (settings.remote !== undefined) urls.add(settings.remote.replace(/\/?$/, "/"));
  return urls;
}
