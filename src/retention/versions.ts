// Which snapshots of a workspace hold each version of a file. One that goes back to any of them has been reverted.
import type { Context } from "../call/context.js";
import { withSnapshot } from "../call/open.js";
import { isAmong, UNOPENED } from "../report/expected.js";
import type { Entry } from "../snapshot/entry.js";
import type { SnapshotReader } from "../snapshot/reader.js";
import { snapshotFile } from "../store/layout.js";
import { localSnapshotIdsOf, type Workspace } from "../store/records.js";
import { addTo } from "../system/lists.js";
import { eachPaced } from "../system/threads/pace.js";
import { versionOf } from "../work/step.js";

export interface Versions {
  /**
   * The snapshots that the disk failed to give, oldest first. They may hold any version, and may be read next time. One
   * that is damaged, offloaded or for another key counts as pruned instead, or it would stop all thinning for good.
   */
  unread: string[];
  /** Whether a snapshot before `id` that is not `going` holds a version. */
  isKnownBefore(id: string, version: string, going?: Set<string>): boolean;
  /** The snapshots that will be the first to hold some version once those in `going` have gone, and are not now. */
  heirsOf(going: Set<string>): Set<string>;
}

/** What is in the line of any entry that git has no copy of. Committed versions are asked of git: see step.ts. */
const UNCOMMITTED = ['"changed"', '"untracked"', '"ignored"', '"staged"', "/hooks/"];
/** Those of `UNOPENED` that say nothing about the file's content. */
const PASSING = ["EIO", "EACCES", "ENOENT"];

export async function readVersions(context: Context, workspace: Workspace): Promise<Versions> {
  const ids = localSnapshotIdsOf(workspace);
  /** Most versions last for many snapshots, so their holders are kept as ranges of `ids`. */
  const ranges = new Map<string, { start: number; end: number }[]>();
  const unread: string[] = [];
  for (const [at, id] of ids.entries()) {
    const file = snapshotFile(context.store, workspace.id, id);
    const entries = await withSnapshot(context, file, readUncommitted).catch((error) => {
      if (!isAmong(error, UNOPENED)) throw error;
      if (isAmong(error, PASSING)) unread.push(id);
      return [];
    });
    await eachPaced(entries, (entry) => {
      const version = versionOf(entry);
      const last = ranges.get(version)?.at(-1);
      if (last?.end === at) last.end++;
      else addTo(ranges, version, { start: at, end: at + 1 });
    });
  }
  function firstHolder(version: string, going?: Set<string>): number {
    for (const { start, end } of ranges.get(version) ?? [])
      for (let at = start; at < end; at++) if (!going?.has(ids[at] as string)) return at;
    return ids.length;
  }
  return {
    unread,
    isKnownBefore: (id, version, going) => firstHolder(version, going) < ids.indexOf(id),
    heirsOf(going) {
      const heirs = new Set<string>();
      for (const version of ranges.keys()) {
        const at = firstHolder(version, going);
        if (at < ids.length && at > firstHolder(version)) heirs.add(ids[at] as string);
      }
      return heirs;
    },
  };
}

function readUncommitted(reader: SnapshotReader): Promise<Entry[]> {
  const { roots, repositories } = reader.manifest;
  const isAllInGit = roots.length === 1 && repositories[0]?.prefix === "files";
  return reader.entries(isAllInGit ? UNCOMMITTED : undefined);
}
