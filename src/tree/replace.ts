// Renames staged entries into a checkout. What each replaces is checked just before against the snapshot that holds it,
// and nothing is renamed through a link. A rename writes to no file, so a hard link to the outside keeps its content.
// Not prevented: a write between an entry's last check and the rename.
import { IMMOVABLE, isAmong, succeeds, UNSUPPORTED } from "../report/expected.js";
import { type Area, type Entry, locate } from "../snapshot/entry.js";
import * as fs from "../system/fs.js";
import { parentOf } from "../system/names.js";
import { removeXattrs } from "../system/platform/xattrs.js";
import type { Job } from "../system/threads/job.js";
import { batches, forEachAtOnce, type Work } from "../system/threads/work.js";
import { type Baseline, isUnchanged } from "./compare.js";
import { trySetOwner } from "./create.js";
import type { Move } from "./difference.js";

interface Input {
  baseline: Baseline;
  staging: Area[];
  moves: Move[];
}

export const replaceJob: Job<Input, string[]> = {
  name: "replace",
  changesDisk: true,
  run: (input) => input.moves.filter((move) => !tryMove(input, move)).map(({ entry }) => entry.path),
};

/** Returns the paths that were left as they are, because they have changed or may not be touched. */
export async function replaceEntries(
  work: Work,
  baseline: Baseline,
  staging: Area[],
  moves: Move[],
): Promise<string[]> {
  const left: string[] = [];
  const sized = moves.map((move) => ({ move, size: move.over?.size ?? 0 }));
  await forEachAtOnce(work, batches(sized), async ({ items, entries, bytes }) => {
    const input = { baseline, staging, moves: items.map(({ move }) => move) };
    left.push(...(await work.pool.run(replaceJob, input, { entries, bytes })));
    work.advance?.(entries, 0);
  });
  return left;
}

/** Whether the way to a folder leads through no link. */
export function isRealFolder(areas: Area[], { path }: Pick<Entry, "path">): boolean {
  const location = locate(areas, path);
  return fs.ifPresent(() => fs.lstat(location).isDirectory() && fs.realpath(location) === location) ?? false;
}

/** Takes from a folder what setting the snapshot's metadata would not: other attributes, and another owner. */
export function resetFolder(areas: Area[], folder: Entry): void {
  if (!isRealFolder(areas, folder)) return;
  const location = locate(areas, folder.path);
  removeXattrs(location, folder.xattrs ?? []);
  trySetOwner(location, folder.uid, folder.gid);
}

function tryMove({ baseline, staging }: Input, { entry, over }: Move): boolean {
  const [from, to] = [locate(staging, entry.path), locate(baseline.areas, entry.path)];
  try {
    const folder = parentOf(to);
    if (fs.ifPresent(() => fs.realpath(folder)) !== folder) return false;
    if (over ? isUnchanged(baseline, over, to) === false : fs.exists(to)) return false;
    makeWritable(folder);
    // No snapshot holds a file that appears there at the last moment. A rename would replace it, and a link fails.
    const isLinked = !over && entry.type === "file" && succeeds([...UNSUPPORTED, "EMLINK"], () => fs.link(from, to));
    return isLinked || fs.renameUnlessTaken(from, to);
  } catch (error) {
    if (isAmong(error, IMMOVABLE, ["EEXIST"])) return false;
    throw error;
  }
}

/** The folder gets the snapshot's mode afterwards. */
function makeWritable(folder: string): void {
  const { mode, uid } = fs.lstat(folder);
  if (!(mode & 0o200n) && Number(uid) === process.geteuid?.()) fs.chmod(folder, Number(mode & 0o7777n) | 0o200);
}
