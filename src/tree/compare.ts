// Whether the disk still has what the entry list says. The recheck and the removal both ask this.
import { codeOf } from "../report/errors.js";
import { type Area, type Entry, locate } from "../snapshot/entry.js";
import type { LeftOut } from "../snapshot/manifest.js";
import * as fs from "../system/fs.js";
import { byParent, isWithin, parentOf } from "../system/names.js";
import { hasTrueCtime } from "../system/platform/disks.js";
import { mountPoints } from "../system/platform/mounts.js";
import { readXattrs } from "../system/platform/xattrs.js";
import { collectSoon } from "../system/threads/garbage.js";
import type { Job } from "../system/threads/job.js";
import { eachPaced } from "../system/threads/pace.js";
import { batches, forEachAtOnce, type Work } from "../system/threads/work.js";
import { hashEntry } from "./read-file.js";
import { entryOf } from "./scan.js";

export interface Baseline {
  areas: Area[];
  /**
   * Microseconds since 1970, from before the capture first looked for writers. A file that was last changed before
   * then shows any later write in its times. With 0, no times are trusted and every file is hashed again.
   */
  settledBefore: number;
  /** Paths to pass over: our own `locked` files. */
  ours: string[];
  /** These are passed over too. Not for a removal, which must find that they have no entry. */
  leftOut?: LeftOut[] | undefined;
  /** A folder whose ctime has not moved is not listed again. Not for a removal, nor on a disk without a true ctime. */
  trustsFolders?: boolean;
}

/** A write gets a time up to a clock tick old, and on some disks up to two seconds. */
const TICK = 50_000;
const COARSE_TICK = 2_000_000;
/**
 * `git gc` writes every worktree's reflog anew, so a reflog counts by its content. No other file of git's may: it is
 * saved after the pack's objects were chosen, and a new version of the same size can name objects that the pack lacks.
 */
const REFLOG = /^git\/\d+\/private\/logs\//;

/** Whether the thing at `location`, which is no folder, is the one that was saved. Undefined if nothing is there. */
export function isUnchanged({ areas, settledBefore }: Baseline, saved: Entry, location: string): boolean | undefined {
  const now = look(saved, location);
  if (now === undefined) return undefined;
  const isRewritten = now?.type === "file" && now.ctime !== saved.ctime && REFLOG.test(saved.path);
  const entry = isRewritten ? { ...saved, ino: now.ino, mtime: now.mtime } : saved;
  if (!now || !isAlike(entry, now)) return false;
  if (entry.dropped || (now.ctime === entry.ctime && isSettled(entry.ctime, settledBefore))) return true;
  if (!hasSameXattrs(entry, location)) return false;
  if (entry.type === "symlink") return fs.readlink(location) === entry.target;
  if (entry.type !== "file") return true;
  try {
    if (hashEntry(areas, entry) !== entry.sha256) return false;
  } catch (error) {
    if (codeOf(error) === "ACTIVE") return false;
    throw error;
  }
  // The file may have been written while it was hashed.
  const after = look(entry, location);
  return after === undefined ? undefined : after !== null && isAlike(entry, after);
}

/** Whether a write at `moment` or later would give a file a ctime other than `ctime`. Both are in microseconds. */
export function isSettled(ctime: number, moment: number): boolean {
  return ctime + (ctime % 1e6 === 0 ? COARSE_TICK : TICK) < moment;
}

/** Whether every change in these folders moves a ctime. Nothing is known of a disk that is mounted inside. */
export function hasTrueTimes(areas: Area[]): boolean {
  if (!areas.every(({ location }) => hasTrueCtime(location))) return false;
  return !mountPoints().some((point) => areas.some(({ location }) => point !== location && isWithin(point, location)));
}

/** Undefined if nothing is there, and null for a device node. */
function look({ path }: Pick<Entry, "path">, location: string): Entry | null | undefined {
  return fs.ifPresent(() => entryOf(path, fs.lstat(location)) ?? null);
}

/** A folder's mtime is left out: what is in it is compared by itself, and a temporary file that is gone is no loss. */
function isAlike(entry: Entry, now: Entry): boolean {
  const isSameInode = now.type === entry.type && now.ino === entry.ino && now.size === entry.size;
  const hasSameAccess = now.mode === entry.mode && now.uid === entry.uid && now.gid === entry.gid;
  return isSameInode && hasSameAccess && (now.mtime === entry.mtime || entry.type === "folder");
}

function hasSameXattrs(entry: Entry, location: string): boolean {
  return JSON.stringify(readXattrs(location) ?? []) === JSON.stringify(entry.xattrs ?? []);
}

interface RecheckInput {
  baseline: Baseline;
  entries: Entry[];
  /** For each entry, how many entries are listed in it. */
  children: number[];
  /** By folder, the names in it that do not count. */
  passedOver: Map<string, Set<string>>;
}

/** Gives the places in `entries` of those that differ. If every listed entry is there and each folder has as many, none is new. */
export const recheckJob: Job<RecheckInput, number[]> = {
  name: "recheck",
  isLean: true,
  run: ({ baseline, entries, children, passedOver }) =>
    [...entries.keys()].filter((index) => {
      const entry = entries[index] as Entry;
      const location = locate(baseline.areas, entry.path);
      if (entry.type !== "folder") return !isUnchanged(baseline, entry, location);
      const now = look(entry, location);
      if (!now || !isAlike(entry, now) || (now.ctime !== entry.ctime && !hasSameXattrs(entry, location))) return true;
      if (baseline.trustsFolders && now.ctime === entry.ctime && isSettled(now.ctime, baseline.settledBefore))
        return false;
      const names = fs.ifPresent(() => fs.readdir(location));
      const others = names?.filter((name) => !passedOver.get(entry.path)?.has(name));
      return others?.length !== children[index];
    }),
};

/** The path of an entry that is no longer as listed, or of a folder that gained one; undefined if all agree. */
export async function findDifference(work: Work, baseline: Baseline, entries: Entry[]): Promise<string | undefined> {
  const [first] = await findDifferences(work, baseline, entries, entries, 1);
  return first?.path;
}

/** Those of `checked` that are no longer as listed; it stops once it has `enough`. `entries` is the whole list. */
export async function findDifferences(
  work: Work,
  { leftOut = [], ...baseline }: Baseline,
  entries: Entry[],
  checked: Entry[],
  enough = Number.POSITIVE_INFINITY,
): Promise<Set<Entry>> {
  collectSoon(checked.length);
  const counts = new Map<string, { count: number }>();
  const counterOf = byParent((parent) => counts.get(parent) ?? counts.set(parent, { count: 0 }).get(parent));
  await eachPaced(entries, ({ path }) => (counterOf(path) as { count: number }).count++);
  const unlisted = new Map<string, Set<string>>();
  for (const path of baseline.ours.concat(leftOut.map(({ path }) => path))) {
    const parent = parentOf(path);
    unlisted.set(parent, (unlisted.get(parent) ?? new Set<string>()).add(path.slice(parent.length + 1)));
  }
  const differing = new Set<Entry>();
  await forEachAtOnce(work, batches(checked, 2000), async (batch) => {
    if (differing.size >= enough) return;
    const children = batch.items.map(({ path, type }) => (type === "folder" ? (counts.get(path)?.count ?? 0) : 0));
    const folders = batch.items.filter(({ path, type }) => type === "folder" && unlisted.has(path));
    const passedOver = new Map(folders.map(({ path }) => [path, unlisted.get(path) as Set<string>]));
    const found = await work.pool.run(recheckJob, { baseline, entries: batch.items, children, passedOver }, batch);
    for (const index of found) differing.add(batch.items[index] as Entry);
    work.advance?.(batch.entries, 0);
  });
  return differing;
}
