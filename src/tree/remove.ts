// Deletes listed entries one by one, checking each just before: never recursively, and never through a link.
// What has changed or appeared stays. It can be run again after a kill.
// Not prevented: a write through a descriptor that was opened between an entry's last check and its unlink.
import { codeOf } from "../report/errors.js";
import { type Entry, locate } from "../snapshot/entry.js";
import * as fs from "../system/fs.js";
import { parentOf } from "../system/names.js";
import type { Job } from "../system/threads/job.js";
import { filterPaced } from "../system/threads/pace.js";
import { MOST_WAITING_THREADS } from "../system/threads/pool.js";
import { type Batch, batches, forEachAtOnce, type Work } from "../system/threads/work.js";
import { type Baseline, isUnchanged } from "./compare.js";
import { folderLevels } from "./levels.js";

/** Freeing blocks waits for the disk. From here on, more threads than cores repay their start. */
const MANY_ENTRIES = 1000;
/** From here on, the threads that did the capture hold too much memory to be joined by more. */
const VERY_MANY_ENTRIES = 10_000;

export const removeJob: Job<{ baseline: Baseline; entries: Entry[] }, void> = {
  name: "remove",
  run({ baseline, entries }) {
    let checked: { folder: string; isReal: boolean } | undefined;
    for (const entry of entries) {
      const location = locate(baseline.areas, entry.path);
      const folder = parentOf(location) || "/";
      if (checked?.folder !== folder)
        checked = { folder, isReal: unlessForbidden(() => fs.realpath(folder)) === folder };
      if (!checked.isReal) continue;
      const isTop = baseline.areas.some((area) => area.name === entry.path);
      unlessForbidden(() => {
        if (entry.type === "folder") withWriteAccess(isTop ? undefined : folder, () => fs.rmdirIfEmpty(location));
        else if (isUnchanged(baseline, entry, location)) withWriteAccess(folder, () => fs.unlink(location));
      });
    }
  },
};

export async function removeEntries(work: Work, baseline: Baseline, entries: Entry[]): Promise<void> {
  const others = await filterPaced(entries, ({ type }) => type !== "folder");
  const waits = entries.length >= MANY_ENTRIES;
  if (entries.length >= VERY_MANY_ENTRIES) await work.pool.shed();
  async function remove(batch: Batch<Entry>): Promise<void> {
    const load = { entries: batch.entries, bytes: batch.bytes, waits };
    await work.pool.run(removeJob, { baseline, entries: batch.items }, load);
    if (batch.items[0]?.type !== "folder") work.advance?.(batch.entries, batch.bytes);
  }
  const lanes = waits ? 2 * MOST_WAITING_THREADS : undefined;
  await forEachAtOnce(work, batches(others, entries.length >= VERY_MANY_ENTRIES ? 250 : 100), remove, lanes);
  for (const level of (await folderLevels(entries)).reverse())
    await forEachAtOnce(work, batches(level, 100), remove, lanes);
}

/** Undefined for what has gone and needs no removal; null for what we may not touch, which stays to be reported. */
function unlessForbidden<T>(call: () => T): T | undefined | null {
  try {
    return fs.ifPresent(call);
  } catch (error) {
    if (["EACCES", "EPERM", "EBUSY", "EISDIR", "ELOOP", "EROFS"].includes(codeOf(error) ?? "")) return null;
    throw error;
  }
}

function withWriteAccess(folder: string | undefined, remove: () => void): void {
  try {
    remove();
  } catch (error) {
    if (codeOf(error) !== "EACCES" || folder === undefined) throw error;
    fs.chmod(folder, Number(fs.lstat(folder).mode & 0o7777n) | 0o700);
    remove();
  }
}

/** Up to `most` of the files and empty folders beneath a place; none if it is gone. */
export function listLeftovers(location: string, most: number): string[] {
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
