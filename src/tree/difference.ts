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

/** Whether two entries of one path and type count as the same. */
type IsSame = (present: Entry, wanted: Entry) => boolean;

/** Both lists have each folder before what is in it. */
export async function findChanges(present: Entry[], wanted: Entry[], isSame: IsSame): Promise<Difference> {
  const [onDisk, saved] = [await byPath(present), await byPath(wanted)];
  const stale = await staleFiles(present, wanted, onDisk, isSame);
  const difference: Difference = { remove: [], add: [], moves: [], folders: [] };
  const added = new Set<string>();
  await eachPaced(wanted, (entry) => {
    const now = onDisk.get(entry.path);
    if (entry.type === "folder" && now?.type === "folder") {
      if (!isSame(now, entry)) difference.folders.push(entry);
      return;
    }
    if (entry.type === "folder") added.add(entry.path);
    else if (!stale.has(entry.link ?? entry.path)) return;
    difference.add.push(entry);
    const over = entry.type === "folder" || now?.type === "folder" ? undefined : now;
    if (!added.has(parentOf(entry.path))) difference.moves.push({ entry, over });
  });

  await eachPaced(present, (entry) => {
    const [other, folder] = [saved.get(entry.path), parentOf(entry.path)];
    if (other && (other.type === "folder") === (entry.type === "folder")) return;
    // No snapshot brings back a socket, so one is left alone as long as its folder stays.
    if (other || entry.type !== "socket" || saved.get(folder)?.type !== "folder") difference.remove.push(entry);
  });
  return difference;
}

/**
 * Both lists without the files of the roots that are the same in both, which are nearly all. What is left has the same
 * changes. Files with several names stay, because those are written together.
 */
export async function withoutTwins(
  present: Entry[],
  wanted: Entry[],
  isSame: IsSame,
): Promise<[present: Entry[], wanted: Entry[]]> {
  const firstNames = new Set<string>();
  for (const list of [present, wanted]) await eachPaced(list, ({ link }) => link !== undefined && firstNames.add(link));
  const isSingle = ({ type, link, dropped, path }: Entry): boolean =>
    type === "file" && link === undefined && !dropped && !(firstNames.size > 0 && firstNames.has(path));
  const [placeOf, isTwin] = [finderIn(present), new Uint8Array(present.length)];
  const theirs = await filterPaced(wanted, (saved) => {
    if (saved.path.startsWith("git/")) return true;
    const place = placeOf(saved.path);
    const now = present[place];
    if (now && isSingle(now) && isSingle(saved) && isSame(now, saved)) isTwin[place] = 1;
    return !isTwin[place];
  });
  return [present.filter((_, place) => !isTwin[place]), theirs];
}

/** Finds where a path is among entries, or else -1. It is quickest when they are asked for in about their own order. */
export function finderIn(entries: Entry[]): (path: string) => number {
  const passed = new Map<string, number>();
  let next = 0;
  return (path) => {
    if (entries[next]?.path === path) return next++;
    for (; next < entries.length && !passed.has(path); next++) passed.set((entries[next] as Entry).path, next);
    return passed.get(path) ?? -1;
  };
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
  isSame: IsSame,
): Promise<Set<string>> {
  const stale = new Set<string>();
  const firstNames = new Map<string, string>();
  const isLinked = new Set<string>();
  await eachPaced(present, ({ link }) => link !== undefined && isLinked.add(link));
  await eachPaced(wanted, (entry) => {
    if (entry.type === "folder") return;
    const now = onDisk.get(entry.path);
    const first = entry.link ?? entry.path;
    if (now?.type !== entry.type || !isSame(now, entry)) {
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
