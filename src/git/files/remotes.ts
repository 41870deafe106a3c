// What a repository's settings say about its remotes.

import { isBranchName } from "../../snapshot/git-record.js";
import { isOn, type Setting, sectionOf, settingOf } from "./config.js";

export interface GitRemote {
  name: string;
  /** Without user name, password or query. */
  url: string;
}

/** The remotes, `origin` first. */
export function remotesOf(settings: Setting[]): GitRemote[] {
  const remotes = settings.flatMap(({ name: key, value }) => {
    const name = /^remote\.(.+)\.url$/.exec(key)?.[1];
    const url = withoutCredentials(value);
    return name !== undefined && isBranchName(name) && /^[^\0\n]+$/.test(url) ? [{ name, url }] : [];
  });
  return remotes.sort((a, b) => Number(b.name === "origin") - Number(a.name === "origin"));
}

/** An SSH user name is part of the address. In any other URL it may be a token. */
function withoutCredentials(url: string): string {
  if (url.startsWith("ssh://")) return url.replace(/^(ssh:\/\/[^/:@]*):[^/]*@/, "$1@");
  return url.includes("://") ? url.replace(/:\/\/[^/]*@/, "://").replace(/\?.*/s, "") : url;
}

/** The refs that may hold a remote's default branch, best first. */
export function defaultBranchRefs({ name }: GitRemote): string[] {
  return ["HEAD", "main", "master"].map((branch) => `refs/remotes/${name}/${branch}`);
}

/** Whether a fetch could prune a ref under `refs/ws-archive/`, or a push could publish it. */
export function isMirror(settings: Setting[]): boolean {
  return settings.some(({ name, value }) => {
    if (/^remote\..+\.mirror$/.test(name)) return isOn(settings, name);
    const destination = /^remote\..+\.fetch$/.test(name) ? /:(.*)\*/.exec(value)?.[1] : undefined;
    return destination !== undefined && "refs/ws-archive/".startsWith(destination);
  });
}

/** The ref that tracks a branch's upstream. */
export function upstreamRef(settings: Setting[], branch: string): string | undefined {
  const remote = settingOf(settings, `branch.${branch}.remote`);
  const merge = settingOf(settings, `branch.${branch}.merge`);
  if (remote === undefined || merge === undefined) return undefined;
  const refspecs = sectionOf(settings, `remote.${remote}`).filter(({ key }) => key === "fetch");
  const mapped = remote === "." ? [merge] : refspecs.map(({ value }) => mapRef(value, merge));
  return mapped.find((ref) => ref?.startsWith("refs/") && isBranchName(ref));
}

function mapRef(refspec: string, ref: string): string | undefined {
  const [from = "", to] = refspec.replace(/^\+/, "").split(":");
  const [before = "", after] = from.split("*");
  if (after === undefined) return from === ref ? to : undefined;
  if (!ref.startsWith(before) || !ref.endsWith(after)) return undefined;
  return to?.replace("*", () => ref.slice(before.length, ref.length - after.length));
}
