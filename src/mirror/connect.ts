// From a remote's address to a `Remote`. Nothing touches the network before one has been chosen here.
import type { Context } from "../call/context.js";
import { requireUser } from "../call/origin.js";
import { WsArchiveError } from "../report/errors.js";
import type { Remote, RemoteChoice } from "./remote.js";
import { parseAddress } from "./s3/address.js";
import { withS3 } from "./s3/index.js";

/** The URL of the remote that a person gave, or else of the config file's. */
export function chooseRemote(context: Context, given: RemoteChoice | undefined): string {
  requireUser(context, "choose a remote");
  if (given !== undefined && given !== true) return parseAddress(given).url;
  if (context.settings.remote !== undefined) return parseAddress(context.settings.remote, "BAD_CONFIG").url;
  const hint = 'give --remote s3://BUCKET/PREFIX, or set "remote" in the config file';
  throw new WsArchiveError("USAGE", "no remote is set", hint);
}

export function withRemote<T>({ signal }: Context, url: string, use: (remote: Remote) => Promise<T>): Promise<T> {
  return withS3(parseAddress(url), signal, use);
}
