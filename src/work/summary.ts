// Work in numbers, as `status`, `list` and `show` give it.
import type { Context } from "../call/context.js";
import { isGitInternal } from "../git/saved/checkouts.js";
import type { Operation } from "../snapshot/git-record.js";
import { addTo } from "../system/lists.js";
import { eachPaced } from "../system/threads/pace.js";
import { findUnpushed, repositoryOf, type Unpushed, unpushedOnDisk } from "./commits.js";
import { type Inventory, isOfOperation, type Stock } from "./inventory.js";

/** What neither a tool nor the repository can give back, in a checkout and in those inside it. */
export interface WorkSummary {
  /** Commits that HEAD, a branch or a tag reaches. */
  commits: number;
  /** Further commits that only a reflog names, such as those that were amended or reset away. */
  reflog: number;
  /** Set where no commit was counted, and yet none is known to be pushed: there is no remote, or no repository. */
  unpushedHistory?: true | undefined;
  /** Tracked paths that are staged, changed or deleted. */
  changed: number;
  /** Files that git neither tracks nor ignores. */
  untracked: number;
  /** Files that git ignores, and that no tool is known to make again. */
  ignored: number;
  /** Stash entries. */
  stash: number;
  /** A merge, rebase or the like that is in progress. */
  operation?: Operation | undefined;
  /** Files that git has no view of, LFS objects, and a repository's own tags, notes, hooks and settings. */
  other: number;
}

/** The commits of one git directory, less its stash. */
export interface Tips {
  heads: string[];
  logged: string[];
  /** How many its heads were known to have, for when the repository can no longer tell. */
  recorded: number;
}

/** All of a summary that never changes. It holds no names of files. */
export interface Tally {
  work: WorkSummary;
  /** What a repository that stays behind must be asked each time. */
  open: (Tips & { repository: string })[];
}

export function hasWork(summary: WorkSummary): boolean {
  return Object.values(summary).some(Boolean);
}

export function tallySnapshot(context: Context, inventory: Inventory): Promise<Tally> {
  const ask = (gitDir: string, oids: string[]): Promise<Unpushed> => findUnpushed(context, inventory, gitDir, oids);
  const { repositories, counts } = inventory.manifest;
  // With no base, that count is of all history.
  return tally(inventory, ask, repositories[0]?.base === undefined ? 0 : counts.commits);
}

/** `ask` answers for the repositories inside the workspace. */
export async function tally(
  stock: Stock,
  ask: (gitDir: string, oids: string[]) => Promise<Unpushed>,
  recordedCommits = 0,
): Promise<Tally> {
  const { repositories, entries, gitDirs, work: pieces } = stock;
  const operation = repositories.find((checkout) => checkout.operation)?.operation;
  const work: WorkSummary = {
    commits: 0,
    reflog: 0,
    changed: 0,
    untracked: 0,
    ignored: 0,
    stash: 0,
    operation,
    other: 0,
  };
  const isCounted = (name: string): boolean => operation === undefined || !isOfOperation(name);
  await eachPaced(entries.values(), ({ git, staged }) => (git === "changed" || staged) && work.changed++);
  await eachPaced(pieces.files, ({ path, git, staged }) => {
    if (git === "changed" || staged) return;
    if (git === "untracked" || git === "ignored") work[git]++;
    // An index or a HEAD is a piece only beside a change, which has been counted.
    else if (!isGitInternal(path) || (isCounted(path) && !(work.changed > 0 && /\/(index|HEAD)$/.test(path))))
      work.other++;
  });
  work.other += pieces.marks.filter(({ mark }) => isCounted(mark)).length;

  const open: Tally["open"] = [];
  for (const [gitDir, facts] of gitDirs) {
    work.stash += facts.stash.length;
    const logged = [...facts.tips].filter(
      (oid) => !facts.heads.has(oid) && !facts.stash.some((one) => one.oid === oid),
    );
    const tips = {
      heads: [...facts.heads],
      logged,
      recorded: gitDir === repositories[0]?.gitDir ? recordedCommits : 0,
    };
    const repository = repositoryOf(stock, gitDir);
    if (repository !== undefined) open.push({ repository, ...tips });
    else addCommits(work, tips, await ask(gitDir, [...tips.heads, ...logged]));
  }
  return { work, open };
}

/** Asks each repository once for all of them. */
export async function summarise({ signal }: Context, tallies: Tally[]): Promise<WorkSummary[]> {
  const asked = new Map<string, string[][]>();
  for (const { repository, heads, logged } of tallies.flatMap(({ open }) => open))
    addTo(asked, repository, [...heads, ...logged]);
  const answers = new Map<string, Unpushed>();
  for (const [gitDir, oids] of asked)
    answers.set(gitDir, await unpushedOnDisk({ gitDir, signal }, [...new Set(oids.flat())], true));
  return tallies.map(({ work, open }) => {
    const summary = { ...work };
    for (const tips of open) addCommits(summary, tips, answers.get(tips.repository) as Unpushed);
    return summary;
  });
}

function addCommits(work: WorkSummary, { heads, logged, recorded }: Tips, { tips, parents, tags }: Unpushed): void {
  const reached = new Set(heads.filter((oid) => parents.has(oid)));
  for (const oid of reached) for (const parent of parents.get(oid) ?? []) if (parents.has(parent)) reached.add(parent);
  const isUncounted = (oid: string): boolean => tips.has(oid) && !parents.has(oid);
  const counted = [...reached].filter((oid) => !tags.has(oid)).length;
  const commits = heads.some(isUncounted) ? Math.max(counted, recorded) : counted;
  work.commits += commits;
  work.reflog += logged.filter((oid) => parents.has(oid) && !reached.has(oid)).length;
  if (commits === 0 && [...heads, ...logged].some(isUncounted)) work.unpushedHistory = true;
}
