// Which pieces of one snapshot's work another snapshot lacks.
import type { Context } from "../call/context.js";
import { isRepository } from "../git/files/disk.js";
import type { Entry } from "../snapshot/entry.js";
import { isDamaged, neededBase, sharedCheckouts } from "../snapshot/git-record.js";
import { eachPaced, filterPaced } from "../system/threads/pace.js";
import { filterCommits, findUnreached } from "./commits.js";
import { commitsInLine } from "./git-facts.js";
import type { Inventory, Pieces } from "./inventory.js";

/** Files up to this length, such as `true` or `{}`, mean something only under their names. */
const ALIKE_BY_CHANCE = 64;

/** What remains of `work`, which is part of `source`'s, once all that `holder` has is crossed off. */
export async function notInSnapshot(
  context: Context,
  source: Inventory,
  work: Pieces,
  holder: Inventory,
): Promise<Pieces> {
  const { entries, gitDirs } = holder;
  const files = await filesNotIn(work.files, source, entries);
  // It may name objects that could not be read into its pack.
  if (isDamaged(holder.repositories)) return { ...work, files };
  function unreached(isHead: boolean): Promise<Pieces["commits"]> {
    const named = [...gitDirs.values()].flatMap((facts) =>
      isHead ? [...commitsInLine(facts)] : [...facts.tips].filter((oid) => !facts.loose.has(oid) || isSame(oid)),
    );
    const kept = new Set(named);
    const commits = work.commits.filter((commit) => commit.isHead === isHead && !kept.has(commit.oid));
    return filterCommits(commits, (gitDir, oids) => findUnreached(context, source, gitDir, oids, named));
  }
  // What git may have dropped from one is no better kept in the other.
  const isSame = (oid: string): boolean => [...source.gitDirs.values()].some(({ loose }) => loose.has(oid));
  const hasCommits = work.commits.length > 0 && !lacksHistory(holder, source);
  return {
    files,
    staged: await filterPaced(work.staged, ({ path, index }) => entries.get(path)?.index?.oid !== index?.oid),
    marks: work.marks.filter(({ gitDir, mark }) => !gitDirs.get(gitDir)?.marks.has(mark)),
    commits: hasCommits ? [...(await unreached(true)), ...(await unreached(false))] : work.commits,
  };
}

/** A file that was moved or copied is held under its new name. */
async function filesNotIn(files: Entry[], source: Inventory, entries: Map<string, Entry>): Promise<Entry[]> {
  const left = await filterPaced(files, (entry) => !isSameFile(entry, entries.get(entry.path)));
  const wanted = new Set(left.flatMap(({ sha256, size }) => (size > 1 ? sha256 : [])));
  if (wanted.size === 0) return left;
  const copies = new Map<string | undefined, Entry>();
  await eachPaced(entries.values(), (other) => {
    const isCopy = wanted.has(other.sha256) && (other.size > ALIKE_BY_CHANCE || !source.entries.has(other.path));
    if (isCopy) copies.set(other.sha256, other);
  });
  return filterPaced(left, (entry) => !copies.has(entry.sha256) || !isSameFile(entry, copies.get(entry.sha256)));
}

export function isSameFile(entry: Entry, other: Entry | undefined): boolean {
  if (entry.type === "deleted") return other === undefined || other.type === "deleted";
  if (other?.type !== entry.type || other.dropped) return false;
  return other.sha256 === entry.sha256 && other.target === entry.target && isSameMode(entry, other.mode);
}

/** As for git, only whether a file can be run counts. */
export function isSameMode({ type, mode }: Entry, other: number): boolean {
  return type !== "file" || (mode & 0o100) === (other & 0o100);
}

/** Whether `holder` leaves to a repository that is gone the history that `source` has packed. */
function lacksHistory(holder: Inventory, source: Inventory): boolean {
  const packedFrom = sharedCheckouts(source.repositories).map(neededBase);
  return sharedCheckouts(holder.repositories).some((checkout) => {
    const { complete, repository } = checkout.shared;
    const isAlike = !packedFrom.includes(undefined) && packedFrom.includes(neededBase(checkout));
    return !complete && !isAlike && !isRepository(repository);
  });
}
