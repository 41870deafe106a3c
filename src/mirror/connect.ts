// From a remote's address to a `Remote`. Nothing touches the network before one has been chosen here.
import { fileURLToPath } from "node:url";
import type { Context } from "../call/context.js";
import { givenPath } from "../call/given.js";
import { requireUser } from "../call/origin.js";
import { absolute } from "../call/settings.js";
import { WsArchiveError } from "../report/errors.js";
import { openFolder } from "./folder.js";
import type { Remote, RemoteChoice } from "./remote.js";
import { notARemote, parseAddress } from "./s3/address.js";
import { withS3 } from "./s3/index.js";

/** The URL of the remote that a person gave, or else of the config file's. */
export function chooseRemote(context: Context, given: RemoteChoice | undefined): string {
  requireUser(context, "choose a remote");
  if (given !== undefined && given !== true) return urlOf(given, "USAGE");
  if (context.settings.remote !== undefined) return urlOf(context.settings.remote, "BAD_CONFIG");
  const hint =
    'give --remote s3://BUCKET/PREFIX or a folder that was pushed to (is its disk mounted?), or set "remote" in the config file';
  throw new WsArchiveError("USAGE", "no remote is set", hint);
}

/** With `mayBeNew`, as for a push, a folder need not exist yet. */
export async function withRemote<T>(
  context: Context,
  address: string,
  use: (remote: Remote) => Promise<T>,
  mayBeNew = false,
): Promise<T> {
  const url = urlOf(address, "USAGE");
  return isFolderUrl(url)
    ? use(await openFolder(context, url, mayBeNew))
    : withS3(parseAddress(url), context.signal, use);
}

/** A folder's URL is its absolute path. */
export function isFolderUrl(url: string): boolean {
  return url.startsWith("/");
}

/** A colon before any slash means a scheme or a host, as in `gs://bucket` and `host:path`, and never a folder. */
function urlOf(text: unknown, source: "USAGE" | "BAD_CONFIG"): string {
  const isFileUrl = typeof text === "string" && /^file:\/\/\//i.test(text);
  if (typeof text !== "string" || (!isFileUrl && /^\s*$|^[^/]*:/.test(text))) return parseAddress(text, source).url;
  let path: string;
  try {
    path = isFileUrl ? fileURLToPath(text) : absolute(text);
  } catch {
    throw notARemote(text, source);
  }
  if (/\p{Cc}/u.test(path)) throw notARemote(text, source);
  return givenPath(path).replace(/\/?$/, "/");
}
