// Which pieces of one snapshot's work another snapshot lacks.
import type { Context } from "../../call/context.js";
import type { Entry } from "../../snapshot/entry.js";
import { isDamaged } from "../../snapshot/git-record.js";
import { filterPaced } from "../../system/threads/pace.js";
import { findUnreached } from "./commits.js";
import type { Inventory, Work } from "./inventory.js";

/** What remains of `work`, which is part of `source`'s, once all that `holder` has is crossed off. */
export async function notInSnapshot(context: Context, source: Inventory, work: Work, holder: Inventory): Promise<Work> {
  const { entries, gitDirs, manifest } = holder;
  const files = await filterPaced(work.files, (entry) => !isSameFile(entry, entries.get(entry.path)));
  // It may name objects that could not be read into its pack.
  if (isDamaged(manifest.repositories)) return { ...work, files };
  function unreached(isHead: boolean): Promise<Work["commits"]> {
    const kept = [...gitDirs.values()].flatMap((facts) => [...facts[isHead ? "heads" : "tips"], ...facts.remoteTips]);
    const commits = work.commits.filter((commit) => commit.isHead === isHead);
    return findUnreached(context, source, commits, new Set(kept));
  }
  return {
    files,
    staged: await filterPaced(work.staged, ({ path, index }) => entries.get(path)?.index?.oid !== index?.oid),
    marks: work.marks.filter(({ gitDir, mark }) => !gitDirs.get(gitDir)?.marks.has(mark)),
    commits: [...(await unreached(true)), ...(await unreached(false))],
  };
}

function isSameFile(entry: Entry, other: Entry | undefined): boolean {
  if (entry.type === "deleted") return other === undefined || other.type === "deleted";
  if (other?.type !== entry.type || other.dropped) return false;
  return other.sha256 === entry.sha256 && other.target === entry.target && isSameMode(entry, other.mode);
}

/** As for git, only whether a file can be run counts. */
export function isSameMode({ type, mode }: Entry, other: number): boolean {
  return type !== "file" || (mode & 0o100) === (other & 0o100);
}
