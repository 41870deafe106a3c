// A sound copy of a shared layer from a remote, for mending the store's.
import type { Context } from "../call/context.js";
import { toWsArchiveError } from "../report/errors.js";
import { quote } from "../report/text.js";
import { requireSound } from "./checks.js";
import { withRemote } from "./connect.js";
import { allCopies } from "./copies.js";
import { stemOf } from "./names.js";
import { downloadLayer } from "./objects.js";

/**
 * Downloads a layer to `path`, which the caller clears. It asks the remotes where this store has seen the layer, then
 * the config file's. One that fails gets a notice. Returns whether a sound copy is there.
 */
export async function fetchSpareLayer(context: Context, id: string, path: string): Promise<boolean> {
  const { store, settings, notices } = context;
  const stem = `/${stemOf({ id })}`;
  const seen = (await allCopies(store)).filter((url) => url.includes(stem)).map((url) => url.split(stem)[0]);
  for (const url of new Set([...seen, settings.remote].flatMap((url) => url?.replace(/\/?$/, "/") ?? []))) {
    try {
      const check = () => requireSound(context, path, { id });
      await withRemote(context, url, (remote) => downloadLayer(context, remote, id, { path, check }));
      return true;
    } catch (cause) {
      const error = toWsArchiveError(cause);
      if (error.kind === "aborted") throw error;
      const message = `No copy of the shared layer ${id} came from ${quote(url)}: ${error.message}.`;
      notices.push({ code: "spare-not-fetched", message });
    }
  }
  return false;
}
