// Which processes are at work in a workspace.
import { WsArchiveError } from "../report/errors.js";
import { quote } from "../report/text.js";
import { type Area, displayPath, type Entry, homeOf } from "../snapshot/entry.js";
import * as fs from "../system/fs.js";
import { isWithin } from "../system/names.js";
import { type Hold, processName } from "../system/platform/processes.js";
import { eachPaced } from "../system/threads/pace.js";

/** The refusal for the first hold on anything in the areas: a writer, or with `workingFolders` any process inside. */
export async function holderRefusal(
  holds: Hold[],
  areas: Area[],
  entries: Entry[],
  workingFolders: boolean,
): Promise<WsArchiveError | undefined> {
  const relevant = holds.filter(({ kind, pid }) => kind === "write" || (workingFolders && pid !== process.pid));
  for (const hold of relevant) {
    const area = areas.find(({ location }) => isWithin(hold.path, location));
    if (area) return refusal(hold, areas, area.name + hold.path.slice(area.location.length));
  }
  const devices = new Set(areas.map(({ location }) => fs.lstat(location).dev));
  const byInode = new Map(
    relevant.filter(({ dev }) => dev !== undefined && devices.has(dev)).map((hold) => [hold.ino, hold]),
  );
  let found: WsArchiveError | undefined;
  if (byInode.size === 0) return undefined;
  await eachPaced(entries, ({ ino, path, type }) => {
    const hold = byInode.get(ino);
    if (hold && type === (hold.kind === "cwd" ? "folder" : "file")) found ??= refusal(hold, areas, path);
  });
  return found;
}

function refusal({ kind, pid }: Hold, areas: Area[], path: string): WsArchiveError {
  const name = processName(pid);
  const who = `process ${pid}${name === undefined ? "" : ` (${quote(name)})`}`;
  const what = quote(displayPath(areas, path));
  const details = { paths: [homeOf(areas, path)] };
  if (kind === "cwd")
    return new WsArchiveError("IN_USE", `${who} is working in ${what}`, "stop that process first", details);
  const hint = "stop that process, or take a snapshot without removing the checkout with --keep";
  return new WsArchiveError("OPEN_FOR_WRITING", `${what} is open for writing in ${who}`, hint, details);
}
