// What the commands that use a remote share.
import { plural } from "../report/text.js";

export const REMOTE_HELP = "s3://BUCKET/PREFIX (default: the config file's remote)";

/** Where `--remote` may stand alone, the parser takes the workspace that follows it for its value. */
export function splitRemote(
  remote: string | true | undefined,
  workspace: string | undefined,
): { remote: string | true | undefined; workspace: string | undefined } {
  const isWorkspace = typeof remote === "string" && workspace === undefined && !/^$|^s3:|^\w+:\/\//i.test(remote);
  return isWorkspace ? { remote: true, workspace: remote } : { remote, workspace };
}

export function describeFiles(snapshots: number, layers: number): string {
  return plural(snapshots, "snapshot") + (layers > 0 ? ` and ${plural(layers, "shared layer")}` : "");
}
