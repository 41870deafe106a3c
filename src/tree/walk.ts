// Walks the disk, on all cores, and never asks git what is there.
import { dirname } from "node:path";
import { WsArchiveError } from "../report/errors.js";
import { isAmong, UNWRITABLE } from "../report/expected.js";
import { formatBytes, formatCount, quote } from "../report/text.js";
import type { Area, Entry } from "../snapshot/entry.js";
import { LIMITS, requireHeapRoom } from "../snapshot/limits.js";
import type { LeftOut } from "../snapshot/manifest.js";
import * as fs from "../system/fs.js";
import { addTo } from "../system/lists.js";
import { isWithin } from "../system/names.js";
import { mountPoints } from "../system/platform/mounts.js";
import { canUseXattrs } from "../system/platform/xattrs.js";
import { eachPaced } from "../system/threads/pace.js";
import type { Load } from "../system/threads/pool.js";
import { batches, forEachAtOnce, type Work } from "../system/threads/work.js";
import { requireAllSaved } from "./left-out.js";
import { type Assignment, inRuns, type Run } from "./runs.js";
import {
  attributesJob,
  describeTop,
  type Findings,
  type Linked,
  mountPoint,
  noFindings,
  type Rules,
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
  /** What has no entry. */
  leftOut: LeftOut[];
}

/** Describes everything in the areas, but for attributes. With `forRemoval` it also refuses what could not be deleted. */
export async function walk(work: Work, areas: Area[], forRemoval: boolean, skip?: Rules["skip"]): Promise<Tree> {
  const rules = { areas, forRemoval, skip };
  const found = noFindings();
  const tops = areas.map((area) => ({ path: area.name, location: area.location, entry: topOf(rules, found, area) }));
  let count = 0;
  async function scan(assignment: Assignment, load: Load): Promise<Run> {
    const run = await work.pool.run(scanJob, { ...rules, ...assignment }, load);
    found.linked.push(...run.linked);
    found.leftOut.push(...run.leftOut);
    found.diskBytes += run.diskBytes;
    found.bytes += run.bytes;
    count += run.entries.length;
    requireWithinLimits(count, found.bytes);
    work.advance?.(run.entries.length, 0);
    return run;
  }
  // Listing a very large folder would block the main thread.
  const isLight = areas.every((area) => fs.lstat(area.location).size <= 16384n);
  const entries = await inRuns(work, tops, scan, isLight);
  const leftOut = found.leftOut.sort((a, b) => (a.path < b.path ? -1 : 1));
  const isTop = ({ path }: LeftOut): boolean => areas.some(({ name }) => name === path);
  requireAllSaved(areas, leftOut.filter(isTop));
  const inodes = await groupByInode(found.linked);
  const linkedBytes = inodes.reduce((sum, all) => sum + (all.length === all[0]?.names ? all[0].diskBytes : 0), 0);
  return { entries, inodes, diskBytes: found.diskBytes + linkedBytes, leftOut };
}

/** Sets `xattrs`, which costs as much as the walk. Returns the entries whose attributes could not be read. */
export async function readAttributes({ pool, signal }: Work, areas: Area[], entries: Entry[]): Promise<string[]> {
  const unread: string[] = [];
  if (!canUseXattrs()) return unread;
  await forEachAtOnce({ pool, signal }, batches(entries, 2000, Number.POSITIVE_INFINITY), async ({ items }) => {
    for (const [index, xattrs] of await pool.run(attributesJob, { areas, entries: items }, { entries: items.length })) {
      const entry = items[index] as Entry;
      if (xattrs) entry.xattrs = xattrs;
      else unread.push(entry.path);
    }
  });
  return unread.sort();
}

function topOf(rules: Rules, found: Findings, area: Area): Entry {
  const { areas, forRemoval } = rules;
  const entry = describeTop(rules, found, area);
  requireAllSaved(areas, found.leftOut);
  if (entry?.type !== "folder") {
    throw new WsArchiveError("ACTIVE", `${quote(area.path)} was moved or replaced meanwhile`, "run it again");
  }
  if (!forRemoval) return entry;
  // Device numbers do not reveal a bind mount of the same disk, so the table of mounts is asked too.
  const mounted = mountPoints().find((point) => isWithin(point, area.location));
  if (mounted !== undefined) throw mountPoint(areas, area.name + mounted.slice(area.location.length));
  try {
    fs.access(dirname(area.location), fs.constants.W_OK);
  } catch (error) {
    if (!isAmong(error, UNWRITABLE)) throw error;
    throw undeletable(areas, area.name, "the folder that holds it is not writable", "make that writable");
  }
  return entry;
}

async function groupByInode(linked: Linked[]): Promise<Linked[][]> {
  const groups = new Map<string, Linked[]>();
  await eachPaced(linked, (name) => addTo(groups, name.inode, name));
  return [...groups.values()];
}

function requireWithinLimits(count: number, bytes: number): void {
  requireHeapRoom(count);
  if (bytes > LIMITS.workspaceBytes) {
    const message = `the workspace holds more than ${formatBytes(LIMITS.workspaceBytes)}, which is the limit`;
    throw new WsArchiveError("LIMIT", message, "move its largest files elsewhere");
  }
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
