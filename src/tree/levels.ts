import type { Entry } from "../snapshot/entry.js";
import { eachPaced } from "../system/threads/pace.js";

/** The folders among `entries` by depth, shallowest first. Those of one level can be handled in any order. */
export async function folderLevels(entries: Iterable<Entry>): Promise<Entry[][]> {
  const levels: Entry[][] = [];
  await eachPaced(entries, (entry) => {
    if (entry.type !== "folder") return;
    const depth = entry.path.split("/").length;
    levels[depth] ??= [];
    levels[depth].push(entry);
  });
  return levels.filter(Boolean);
}
