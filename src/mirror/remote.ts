// Which remote an operation uses. Nothing touches the network before one has been chosen here.

import type { Context } from "../call/context.js";
import { requireUser } from "../call/origin.js";
import { WsArchiveError } from "../report/errors.js";
import { parseRemote, type Remote } from "./names.js";

/** `s3://BUCKET/PREFIX`, or `true` for the config file's remote. */
export type RemoteChoice = string | true;

export function chooseRemote(context: Context, given: RemoteChoice | undefined): Remote {
  requireUser(context, "choose a remote");
  if (given !== undefined && given !== true) return parseRemote(given);
  if (context.settings.remote !== undefined) return parseRemote(context.settings.remote, "BAD_CONFIG");
  const hint = 'give --remote s3://BUCKET/PREFIX, or set "remote" in the config file';
  throw new WsArchiveError("USAGE", "no remote is set", hint);
}
