// What must change for the entries on disk to become those of a snapshot. It compares two lists and touches nothing.
import type { Entry } from "../snapshot/entry.js";
import { parentOf } from "../system/names.js";
import { eachPaced, filterPaced } from "../system/threads/pace.js";

/** An entry to rename into place. A folder goes with all that is in it. */
export interface Move {
  entry: Entry;
  /** The file, link or pipe that it replaces. */
  over?: Entry | undefined;
}

export interface Difference {
  /** What is on disk and has to go. */
  remove: Entry[];
  /** The snapshot's entries that are missing or differ, in its order. */
  add: Entry[];
  /** Those of `add` whose folder is there already. */
  moves: Move[];
  /** The snapshot's folders that are there, with other metadata. */
  folders: Entry[];
}

export interface DifferenceRules {
  /** Whether two entries of one path and type count as the same. */
  isSame(present: Entry, wanted: Entry): boolean;
  /** Whether something that the snapshot lacks is left alone, with all that is in it, as long as its folder stays. */
  isSpared(present: Entry): boolean;
}

/** Both lists have each folder before what is in it. */
export async function findChanges(present: Entry[], wanted: Entry[], rules: DifferenceRules): Promise<Difference> {
  const [onDisk, saved] = [await byPath(present), await byPath(wanted)];
  const stale = await staleFiles(present, wanted, onDisk, rules);
  const difference: Difference = { remove: [], add: [], moves: [], folders: [] };
  const added = new Set<string>();
  await eachPaced(wanted, (entry) => {
    const now = onDisk.get(entry.path);
    if (entry.type === "folder" && now?.type === "folder") {
      if (!rules.isSame(now, entry)) difference.folders.push(entry);
      return;
    }
    if (entry.type === "folder") added.add(entry.path);
    else if (!stale.has(entry.link ?? entry.path)) return;
    difference.add.push(entry);
    const over = entry.type === "folder" || now?.type === "folder" ? undefined : now;
    if (!added.has(parentOf(entry.path))) difference.moves.push({ entry, over });
  });

  const spared = new Set<string>();
  await eachPaced(present, (entry) => {
    const [other, folder] = [saved.get(entry.path), parentOf(entry.path)];
    if (other && (other.type === "folder") === (entry.type === "folder")) return;
    const isSpared = !other && (spared.has(folder) || (saved.get(folder)?.type === "folder" && rules.isSpared(entry)));
    if (isSpared) spared.add(entry.path);
    else difference.remove.push(entry);
  });
  return difference;
}

/** The folders of `wanted` that hold any of `entries`, at any depth, or are among them. */
export async function foldersAround(wanted: Entry[], entries: Entry[]): Promise<Entry[]> {
  const paths = new Set<string>();
  await eachPaced(entries, ({ path }) => {
    for (let at = path; at !== "" && !paths.has(at); at = parentOf(at)) paths.add(at);
  });
  return filterPaced(wanted, ({ type, path }) => type === "folder" && paths.has(path));
}

export async function byPath(entries: Entry[]): Promise<Map<string, Entry>> {
  const map = new Map<string, Entry>();
  await eachPaced(entries, (entry) => map.set(entry.path, entry));
  return map;
}

/** The first name of each file to write again. Names that are hard links to one file are written together. */
async function staleFiles(
  present: Entry[],
  wanted: Entry[],
  onDisk: Map<string, Entry>,
  rules: DifferenceRules,
): Promise<Set<string>> {
  const stale = new Set<string>();
  const firstNames = new Map<string, string>();
  const isLinked = new Set<string>();
  await eachPaced(present, ({ link }) => link !== undefined && isLinked.add(link));
  await eachPaced(wanted, (entry) => {
    if (entry.type === "folder") return;
    const now = onDisk.get(entry.path);
    const first = entry.link ?? entry.path;
    if (now?.type !== entry.type || !rules.isSame(now, entry)) {
      stale.add(first);
      return;
    }
    const inode = now.link ?? now.path;
    if (entry.link === undefined && isLinked.has(inode) && !firstNames.has(inode)) firstNames.set(inode, first);
    // Names that were one file are now two, or the other way round.
    if ((firstNames.get(inode) ?? entry.path) !== first) stale.add(first);
  });
  return stale;
}
