// Which processes are at work in a workspace.
import { WsArchiveError } from "../report/errors.js";
import { quote } from "../report/text.js";
import { type Area, displayPath, type Entry, homeOf } from "../snapshot/entry.js";
import * as fs from "../system/fs.js";
import { addTo } from "../system/lists.js";
import { isWithin } from "../system/names.js";
import { type Hold, processName } from "../system/platform/processes.js";
import { eachPaced } from "../system/threads/pace.js";

export interface Holder {
  hold: Hold;
  /** The entry that is held. */
  path: string;
}

/** The holds that are on something in the areas: by path, or by inode where the holder sees another path. */
export async function holdersIn(holds: Hold[], areas: Area[], entries: Entry[]): Promise<Holder[]> {
  const found: Holder[] = [];
  const devices = new Set(areas.map(({ location }) => fs.ifPresent(() => fs.lstat(location).dev)));
  const byInode = new Map<number | undefined, Hold[]>();
  for (const hold of holds) {
    const area = areas.find(({ location }) => isWithin(hold.path, location));
    if (area) found.push({ hold, path: area.name + hold.path.slice(area.location.length) });
    else if (hold.dev !== undefined && devices.has(hold.dev)) addTo(byInode, hold.ino, hold);
  }
  if (byInode.size === 0) return found;
  await eachPaced(entries, ({ ino, path, type }) => {
    for (const hold of byInode.get(ino) ?? []) {
      if (type === (hold.kind === "cwd" ? "folder" : "file")) found.push({ hold, path });
    }
  });
  return found;
}

export function holderRefusal({ hold, path }: Holder, areas: Area[]): WsArchiveError {
  const who = describeProcess(hold.pid);
  const what = quote(displayPath(areas, path));
  const details = { paths: [homeOf(areas, path)] };
  if (hold.kind === "cwd")
    return new WsArchiveError("IN_USE", `${who} is working in ${what}`, "stop that process first", details);
  const how = hold.mayOnlyRead ? "is mapped into memory, perhaps for writing," : "is open for writing";
  const hint = "stop that process, or take a snapshot without removing the checkout with --keep";
  return new WsArchiveError("OPEN_FOR_WRITING", `${what} ${how} in ${who}`, hint, details);
}

export function describeProcess(pid: number): string {
  const name = processName(pid);
  return `process ${pid}${name === undefined ? "" : ` (${quote(name)})`}`;
}
