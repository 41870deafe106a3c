// Deletes listed entries one by one, checking each just before: never recursively, and never through a link.
// What has changed or appeared stays. It can be run again after a kill.
// Not prevented: a write through a descriptor that was opened between an entry's last check and its unlink.
import { dirname } from "node:path";
import { codeOf } from "../report/errors.js";
import { IMMOVABLE, isAmong, MISSING } from "../report/expected.js";
import { type Area, areaOf, type Entry } from "../snapshot/entry.js";
import { syncPath } from "../system/durable.js";
import * as fs from "../system/fs.js";
import { parentOf } from "../system/names.js";
import { rmdirIfVacant } from "../system/platform/finder.js";
import type { Job } from "../system/threads/job.js";
import { filterPaced } from "../system/threads/pace.js";
import { type Batch, forEachAtOnce, type Work } from "../system/threads/work.js";
import { type Baseline, isUnchanged } from "./compare.js";

/** Freeing blocks waits for the disk. From here on, more threads than cores repay their start. */
const MANY_ENTRIES = 1000;
/** From here on, the threads that did the capture hold too much memory to be joined by more. */
const VERY_MANY_ENTRIES = 10_000;
/** Enough under way for as many threads as there can be. */
const WAITING_RUNS = 12;
const BATCH_BYTES = 32 << 20;
const MOST_LEFTOVERS = 100;

/** Gives the places in `entries` of the folders that were not empty. */
export const removeJob: Job<{ baseline: Baseline; entries: Entry[]; isLastPass: boolean }, number[]> = {
  name: "remove",
  changesDisk: true,
  isLean: true,
  run({ baseline, entries, isLastPass }) {
    const isReal = realFolders();
    const rmdir = isLastPass ? rmdirIfVacant : fs.rmdirIfEmpty;
    const full: number[] = [];
    for (let index = 0; index < entries.length; index++) {
      const entry = entries[index] as Entry;
      const area = areaOf(baseline.areas, entry.path) as Area;
      const location = area.location + entry.path.slice(area.name.length);
      const folder = parentOf(location) || "/";
      if (!isReal(folder, area)) continue;
      try {
        // The folder around the workspace is not ours to make writable.
        if (entry.type !== "folder") {
          if (isUnchanged(baseline, entry, location)) withWriteAccess(folder, fs.unlink, location);
        } else if (!withWriteAccess(location === area.location ? undefined : folder, rmdir, location)) full.push(index);
      } catch (error) {
        // What we may not touch stays, and is reported.
        if (!isAmong(error, MISSING, IMMOVABLE)) throw error;
      }
    }
    return full;
  },
};

/** Deletes those of a snapshot's entries that lie in the areas. Returns the first of the paths that stay. */
export async function removeAreas(work: Work, areas: Area[], all: Entry[], settledBefore: number): Promise<string[]> {
  const entries = await filterPaced(all, ({ type, path }) => type !== "deleted" && areaOf(areas, path) !== undefined);
  await removeEntries(work, { areas, settledBefore, ours: [] }, entries);
  // Or a power cut could bring back files that no journal speaks of.
  for (const { location } of areas) if (fs.exists(dirname(location))) await syncPath(dirname(location));
  return areas.flatMap(({ location }) => listLeftovers(location, MOST_LEFTOVERS));
}

/**
 * `entries` has each folder before what is in it, so they go from the end, in runs that the threads share. A folder
 * whose content was in another thread's run may not be empty yet: those get a second pass, one run at a time.
 */
export async function removeEntries(work: Work, baseline: Baseline, entries: Entry[]): Promise<void> {
  const waits = entries.length >= MANY_ENTRIES;
  const isLarge = entries.length >= VERY_MANY_ENTRIES;
  if (isLarge) await work.pool.shed();
  const pending: Entry[] = [];
  async function remove({ items, ...load }: Batch<Entry>, isLastPass: boolean): Promise<void> {
    const full = await work.pool.run(removeJob, { baseline, entries: items, isLastPass }, { ...load, waits });
    if (isLastPass) return;
    for (const index of full) pending.push(items[index] as Entry);
    work.advance?.(items.filter(({ type }) => type !== "folder").length, load.bytes);
  }
  const lanes = waits ? WAITING_RUNS : undefined;
  await forEachAtOnce(work, runsFromEnd(entries, isLarge ? 250 : 100), (run) => remove(run, false), lanes);
  pending.sort((a, b) => a.path.length - b.path.length);
  for (const run of runsFromEnd(pending, 100)) await remove(run, true);
}

/** A job first checks every folder above its entries, so a run is at least as long as it is deep. */
function* runsFromEnd(entries: Entry[], usual: number): Generator<Batch<Entry>> {
  for (let at = entries.length - 1; at >= 0; ) {
    const most = Math.max(usual, (entries[at] as Entry).path.split("/").length);
    const run: Batch<Entry> = { items: [], entries: 0, bytes: 0 };
    for (; at >= 0 && run.entries < most && run.bytes < BATCH_BYTES; at--) {
      run.entries = run.items.push(entries[at] as Entry);
      run.bytes += (entries[at] as Entry).size;
    }
    yield run;
  }
}

/**
 * Tells whether a folder is reached from the one around its area without passing a link. A folder is looked at again each time that
 * the removal turns to it; those above it, once for each job.
 */
function realFolders(): (folder: string, area: Area) => boolean {
  const known = new Map<string, boolean>();
  let current: string | undefined;
  let isCurrentReal = false;
  function look(folder: string, base: string): boolean {
    const isReal =
      folder === base
        ? unlessForbidden(() => fs.realpath(base)) === base
        : (known.get(dirname(folder)) ?? look(dirname(folder), base)) &&
          unlessForbidden(() => fs.lstat(folder))?.isDirectory() === true;
    known.set(folder, isReal);
    return isReal;
  }
  return (folder, area) => {
    if (folder !== current) isCurrentReal = look(folder, dirname(area.location));
    current = folder;
    return isCurrentReal;
  };
}

/** Undefined for what has gone and needs no removal; null for what we may not touch, which stays to be reported. */
function unlessForbidden<T>(call: () => T): T | undefined | null {
  try {
    return fs.ifPresent(call);
  } catch (error) {
    if (isAmong(error, IMMOVABLE)) return null;
    throw error;
  }
}

function withWriteAccess(folder: string | undefined, remove: (path: string) => unknown, path: string): unknown {
  try {
    return remove(path);
  } catch (error) {
    if (codeOf(error) !== "EACCES" || folder === undefined) throw error;
    fs.chmod(folder, Number(fs.lstat(folder).mode & 0o7777n) | 0o700);
    return remove(path);
  }
}

/** Up to `most` of the files and empty folders beneath a place; none if it is gone. */
function listLeftovers(location: string, most: number): string[] {
  const found: string[] = [];
  for (const pending = [location]; pending.length > 0 && found.length < most; ) {
    const path = pending.pop() as string;
    const stats = unlessForbidden(() => fs.lstat(path));
    const names = stats?.isDirectory() ? (unlessForbidden(() => fs.readdir(path)) ?? []) : [];
    if (stats !== undefined && names.length === 0) found.push(path);
    for (const name of names.slice(0, most)) pending.push(`${path}/${name}`);
  }
  return found;
}
