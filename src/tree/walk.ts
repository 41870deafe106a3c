// Walks the disk, on all cores, and never asks git what is there.
import { dirname } from "node:path";
import { throwIfAborted, WsArchiveError } from "../report/errors.js";
import { isAmong, UNWRITABLE } from "../report/expected.js";
import { formatBytes, formatCount, quote } from "../report/text.js";
import type { Area, Entry } from "../snapshot/entry.js";
import { LIMITS, requireHeapRoom } from "../snapshot/limits.js";
import { type LeftOut, leftOutTest } from "../snapshot/manifest.js";
import * as fs from "../system/fs.js";
import { addTo } from "../system/lists.js";
import { encodeName, isWithin } from "../system/names.js";
import { platform } from "../system/platform/current.js";
import { mountPoints } from "../system/platform/mounts.js";
import { eachPaced } from "../system/threads/pace.js";
import { LIGHT } from "../system/threads/pool.js";
import { forEachAtOnce, type Work } from "../system/threads/work.js";
import { HIDDEN_NAME_BYTES } from "./hidden.js";
import { leaveOut, requireAllSaved } from "./left-out.js";
import {
  type Assignment,
  describe,
  emptyScan,
  type Linked,
  mountPoint,
  type Scan,
  scanJob,
  undeletable,
} from "./scan.js";

export interface Tree {
  /** Depth first, each folder before what is in it. */
  entries: Entry[];
  /** The names of each inode that has more than one, here or elsewhere. */
  inodes: Linked[][];
  /** The space that removal would free. */
  diskBytes: number;
  /** Entries whose extended attributes could not be read. */
  unreadXattrs: string[];
  /** What has no entry. */
  leftOut: LeftOut[];
}

const BUDGET = 1000;

/** Describes everything in the areas. With `forRemoval` it also refuses what could not be deleted. */
export async function walk(work: Work, areas: Area[], forRemoval: boolean): Promise<Tree> {
  const found = emptyScan();
  const tops = areas.map((area) => describeTop(areas, area, found, forRemoval));
  const listings = new Map<string, Entry[][]>();
  let count = 0;
  function absorb(scan: Scan): void {
    const before = count;
    for (const { folder, part, entries } of scan.listings) {
      const parts = listings.get(folder) ?? [];
      parts[part] = entries;
      listings.set(folder, parts);
      count += entries.length;
    }
    for (const key of ["rest", "linked", "unreadXattrs", "leftOut"] as const) {
      for (const item of scan[key]) (found[key] as unknown[]).push(item);
    }
    found.diskBytes += scan.diskBytes;
    requireCount(count);
    work.advance?.(count - before, 0);
  }
  function* shares(): Generator<Assignment[]> {
    while (found.rest.length > 0)
      yield found.rest.splice(-Math.min(200, Math.ceil(found.rest.length / work.pool.window)));
  }
  found.rest.push(...areas.map((area) => ({ folder: area.name })));
  // A small workspace is done after the first job, which needs no thread unless a folder is very large.
  const isLight = areas.every((area) => fs.lstat(area.location).size <= 16384n);
  const first = { areas, forRemoval, assignments: found.rest.splice(0), budget: LIGHT.entries };
  absorb(await work.pool.run(scanJob, first, { entries: isLight ? 0 : BUDGET }));
  while (found.rest.length > 0) {
    await forEachAtOnce(work, shares(), async (assignments) => {
      absorb(await work.pool.run(scanJob, { areas, forRemoval, assignments, budget: BUDGET }, { entries: BUDGET }));
    });
  }
  const entries = await inOrder(work, areas, tops, listings, found.leftOut);
  const inodes = await groupByInode(found.linked);
  const linkedBytes = inodes.reduce((sum, all) => sum + (all.length === all[0]?.names ? all[0].diskBytes : 0), 0);
  const { unreadXattrs, leftOut } = found;
  const tree = { entries, inodes, diskBytes: found.diskBytes + linkedBytes, unreadXattrs, leftOut: [] as LeftOut[] };
  // A folder may have got its entry before it turned out that it cannot be listed.
  await leaveOut(tree, leftOut);
  const isCovered = leftOutTest(tree.leftOut);
  tree.leftOut = tree.leftOut.concat(leftOut.filter(({ path }) => !isCovered(path)));
  tree.leftOut.sort((a, b) => (a.path < b.path ? -1 : 1));
  requireAllSaved(
    areas,
    tree.leftOut.filter(({ path }) => areas.some(({ name }) => name === path)),
  );
  return tree;
}

function describeTop(areas: Area[], area: Area, scan: Scan, forRemoval: boolean): Entry {
  const parent = dirname(area.location);
  const entry = describe({ areas, forRemoval }, scan, area.name, area.location, fs.lstat(parent));
  requireAllSaved(areas, scan.leftOut);
  if (entry?.type !== "folder") {
    throw new WsArchiveError("ACTIVE", `${quote(area.path)} was moved or replaced meanwhile`, "run it again");
  }
  if (!forRemoval) return entry;
  // Device numbers do not reveal a bind mount of the same disk, so the table of mounts is asked too.
  const mounted = mountPoints().find((point) => isWithin(point, area.location));
  if (mounted !== undefined) throw mountPoint(areas, area.name + mounted.slice(area.location.length));
  try {
    fs.access(parent, fs.constants.W_OK);
  } catch (error) {
    if (!isAmong(error, UNWRITABLE)) throw error;
    throw undeletable(areas, area.name, "the folder that holds it is not writable", "make that writable");
  }
  return entry;
}

async function inOrder(
  work: Work,
  areas: Area[],
  tops: Entry[],
  listings: Map<string, Entry[][]>,
  leftOut: LeftOut[],
): Promise<Entry[]> {
  const entries: Entry[] = [];
  let bytes = 0;
  for (const [index, area] of areas.entries()) {
    // Every path must also work beneath the hidden name that the folder has while it is removed or restored.
    const longestTop = Math.max(
      encodeName(area.path).length,
      encodeName(dirname(area.path)).length + 1 + HIDDEN_NAME_BYTES,
    );
    const room = Math.min(platform.longestPath, LIMITS.pathBytes) - longestTop + area.name.length;
    await eachPaced(depthFirst(tops[index] as Entry, listings), (entry) => {
      if (entry.path.length * 3 > room && encodeName(entry.path).length > room)
        leftOut.push({ path: entry.path, reason: "too-long" });
      bytes += entry.size;
      entries.push(entry);
    });
    throwIfAborted(work.signal);
  }
  if (bytes > LIMITS.workspaceBytes) {
    const sizes = `${formatBytes(bytes)}, and the limit is ${formatBytes(LIMITS.workspaceBytes)}`;
    throw new WsArchiveError("LIMIT", `the workspace holds ${sizes}`, "move its largest files elsewhere");
  }
  return entries;
}

function* depthFirst(top: Entry, listings: Map<string, Entry[][]>): Generator<Entry> {
  const stack: Iterator<Entry>[] = [[top].values()];
  while (stack.length > 0) {
    const next = (stack.at(-1) as Iterator<Entry>).next();
    if (next.done) {
      stack.pop();
      continue;
    }
    yield next.value;
    const parts = next.value.type === "folder" ? listings.get(next.value.path) : undefined;
    for (const part of parts?.reverse() ?? []) if (part) stack.push(part.values());
  }
}

async function groupByInode(linked: Linked[]): Promise<Linked[][]> {
  const groups = new Map<string, Linked[]>();
  await eachPaced(linked, (name) => {
    addTo(groups, name.inode, name);
  });
  return [...groups.values()];
}

function requireCount(count: number): void {
  requireHeapRoom(count);
  if (count <= LIMITS.workspaceEntries) return;
  const message = `the workspace has more than ${formatCount(LIMITS.workspaceEntries)} entries, which is the limit`;
  throw new WsArchiveError("LIMIT", message, "move or delete its largest folders first");
}

/** Sets `link` on each saved name of an inode but the first. Names in git's private directories stay apart. */
export async function markHardLinks({ entries, inodes }: Tree): Promise<void> {
  const groupOf = new Map<string, { first?: string }>();
  await eachPaced(inodes, (names) => {
    const group = {};
    if (names.length > 1) for (const { path } of names) groupOf.set(path, group);
  });
  if (groupOf.size === 0) return;
  await eachPaced(entries, (entry) => {
    const group = groupOf.get(entry.path);
    if (!group || entry.dropped || entry.type === "socket" || entry.path.startsWith("git/")) return;
    if (group.first === undefined) group.first = entry.path;
    else entry.link = group.first;
  });
}
