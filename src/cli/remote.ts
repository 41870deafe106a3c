// What the commands that use a remote share.
import { readdirSync } from "node:fs";
import { expandHome } from "../call/settings.js";
import { UNSEEN, unless } from "../report/expected.js";
import { plural } from "../report/text.js";

export const REMOTE_HELP = "s3://BUCKET/PREFIX or a folder (default: the config file's remote)";

/**
 * Where `--remote` may stand alone, the parser takes the workspace that follows it for its value. So a lone value is
 * the remote only if it is a URL, or a folder that snapshots were pushed to.
 */
export function splitRemote(
  remote: string | true | undefined,
  workspace: string | undefined,
): { remote: string | true | undefined; workspace: string | undefined } {
  const isLone = typeof remote === "string" && workspace === undefined;
  const isWorkspace = isLone && !/^$|^s3:|^\w+:\/\//i.test(remote) && !wasPushedTo(remote);
  return isWorkspace ? { remote: true, workspace: remote } : { remote, workspace };
}

export function describeFiles(snapshots: number, layers: number): string {
  return plural(snapshots, "snapshot") + (layers > 0 ? ` and ${plural(layers, "shared layer")}` : "");
}

function wasPushedTo(path: string): boolean {
  const folder = `${expandHome(path)}/workspaces`;
  const isObject = (name: string): boolean => /\.[0-9a-f]{16}\.tar\.zst\.age$/.test(name);
  return namesIn(folder).some((id) => namesIn(`${folder}/${id}`).some(isObject));
}

function namesIn(folder: string): string[] {
  return unless(UNSEEN, () => readdirSync(folder)) ?? [];
}
