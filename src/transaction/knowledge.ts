// Reading less. A file whose size, inode, mtime and ctime are those at which we last hashed or wrote it still has that
// content, unless its write was too close to that moment, or the disk or a mapping can hide a write.
import type { Context } from "../call/context.js";
import type { Area, Entry } from "../snapshot/entry.js";
import type { SnapshotReader } from "../snapshot/reader.js";
import { type Stamps, writeStamps } from "../store/hashes.js";
import { isWithin } from "../system/names.js";
import { hasTrueCtime } from "../system/platform/disks.js";
import { mountPoints } from "../system/platform/mounts.js";
import { eachPaced } from "../system/threads/pace.js";
import { batches, forEachAtOnce } from "../system/threads/work.js";
import { isSettled, stampJob } from "../tree/compare.js";

/** Reading less than this again takes no longer than looking it up. */
const LEAST_BYTES = 4 << 20;

/** Whether it is worth remembering the files of these roots, and safe. */
export function canRemember(roots: Area[], bytes: number): boolean {
  return bytes >= LEAST_BYTES && hasTrueTimes(roots);
}

/** Whether every change in these folders moves a ctime. Nothing is known of a disk that is mounted inside. */
export function hasTrueTimes(roots: Area[]): boolean {
  if (!roots.every(({ location }) => hasTrueCtime(location))) return false;
  return !mountPoints().some((point) => roots.some(({ location }) => point !== location && isWithin(point, location)));
}

/**
 * The stamps of files that were hashed after `settledBefore`. `listed` follows the snapshot's entry list, and has the
 * inodes and times that were seen on disk. `held` has the inodes that were open or mapped for writing.
 */
export async function stampsOf(
  listed: (Entry | undefined)[],
  settledBefore: number,
  held: ReadonlySet<number>,
): Promise<Stamps> {
  const stamps = new Float64Array(2 * listed.length);
  await eachPaced(listed.keys(), (index) => {
    const entry = listed[index];
    if (!entry || !hasOwnContent(entry) || entry.path.startsWith("git/") || entry.restless) return;
    if (!isSettled(entry.ctime, settledBefore) || held.has(entry.ino)) return;
    stamps[2 * index] = entry.ino;
    stamps[2 * index + 1] = entry.ctime;
  });
  return stamps;
}

/**
 * Remembers what a restore wrote. Call it when all is written and verified, and the roots are still hidden, so that
 * nobody else has written there. `listed` is the snapshot's whole entry list.
 */
export async function rememberRestore(
  context: Context,
  workspaceId: string,
  { reader, roots, listed }: { reader: SnapshotReader; roots: Area[]; listed: Entry[] },
): Promise<void> {
  if (!canRemember(roots, reader.manifest.bytes)) return;
  const stamps = new Float64Array(2 * listed.length);
  let next = 0;
  await forEachAtOnce(context, batches(listed, 2000, Number.POSITIVE_INFINITY), async ({ items }) => {
    const start = next;
    next += items.length;
    // What has no git class may be one of git's own files, which a restore edits after it has unpacked them.
    const files = items.map((entry) =>
      hasOwnContent(entry) && entry.git !== undefined ? ([entry.path, entry.size, entry.mtime] as const) : undefined,
    );
    const found = await context.pool.run(stampJob, { areas: roots, files }, { entries: items.length / 20 });
    stamps.set(found, 2 * start);
  });
  const now = Date.now() * 1000;
  for (let at = 0; at < stamps.length; at += 2) if (!isSettled(stamps[at + 1] as number, now)) stamps[at] = 0;
  const location = (roots[0] as Area).location;
  await writeStamps({ store: context.store, workspaceId, snapshot: reader.file, location }, stamps);
}

/** Gives a function that takes each entry of the stamped snapshot in turn, and finds the file that still equals it. */
export async function matcherOf(stamps: Stamps, files: Entry[]): Promise<(saved: Entry) => Entry | undefined> {
  const byInode = new Map<number, Entry>();
  await eachPaced(files, (file) => hasOwnContent(file) && byInode.set(file.ino, file));
  let at = 0;
  return ({ path, size, mtime }) => {
    const [ino, ctime] = [stamps[at++], stamps[at++]];
    const file = ino ? byInode.get(ino) : undefined;
    // An inode number alone may fit two files: subvolumes repeat them, and those beyond 2 ** 53 are rounded.
    return file?.path === path && file.size === size && file.mtime === mtime && file.ctime === ctime ? file : undefined;
  };
}

/** Whether an entry is a file with bytes of its own to save. */
export function hasOwnContent({ size, link, dropped }: Entry): boolean {
  return size > 0 && link === undefined && !dropped;
}
