// Which commits are work. One is not if the remote's default branch has it, or if both a remote branch and a branch of
// a repository that stays on disk do: a tracking ref alone may be stale. A question that cannot be answered, because
// the repository is gone or lacks the commit, leaves the commit as work.
import type { Context } from "../call/context.js";
import { withView } from "../call/view.js";
import { remoteTipOfBare } from "../git/capture/bare-base.js";
import { isBare, isRepository, readRepository } from "../git/files/disk.js";
import { HEADS, resolveNames } from "../git/files/refs.js";
import { defaultBranchRefs, remotesOf } from "../git/files/remotes.js";
import { asInput, type GitCall, gitLines } from "../git/run.js";
import { commonOf } from "../git/saved/checkouts.js";
import { walkHistory } from "../git/saved/history.js";
import { GitObjects } from "../git/saved/objects.js";
import { ignoring, ignoringAll, UNANSWERED } from "../report/expected.js";
import type { Inventory, Pieces, Stock } from "./inventory.js";

/** The answer for some commits of one repository. */
export interface Unpushed {
  /** Those that were asked about and are work. */
  tips: Set<string>;
  /** The parents of each commit that is work, as far as they were walked. A tag's parent is its commit. */
  parents: Map<string, string[]>;
  /** The ids among those that name a tag. */
  tags: Set<string>;
}

/** A walk through a repository that is inside a snapshot ends here, and what it has not met stays work. */
const MOST_COMMITS = 1000;

/** The repository that stays behind, if the git directory is a linked worktree's. */
export function repositoryOf({ repositories }: Stock, gitDir: string): string | undefined {
  return repositories.find((checkout) => checkout.gitDir === gitDir)?.shared?.repository;
}

/** Those of `commits` that `ask` returns, each asked of its own git directory. */
export async function filterCommits(
  commits: Pieces["commits"],
  ask: (gitDir: string, oids: string[]) => Promise<Iterable<string>>,
): Promise<Pieces["commits"]> {
  let left: Pieces["commits"] = [];
  for (const gitDir of new Set(commits.map((commit) => commit.gitDir))) {
    const asked = commits.filter((commit) => commit.gitDir === gitDir);
    const oids = asked.map(({ oid }) => oid);
    const found = new Set(await ask(gitDir, oids));
    left = left.concat(asked.filter(({ oid }) => found.has(oid)));
  }
  return left;
}

/** A linked worktree's repository is asked now. Any other is in the snapshot, and knows its remote as it was then. */
export function findUnpushed(
  context: Context,
  inventory: Inventory,
  gitDir: string,
  oids: string[],
): Promise<Unpushed> {
  const repository = repositoryOf(inventory, gitDir);
  if (repository !== undefined) return unpushedOnDisk({ gitDir: repository, signal: context.signal }, oids, true);
  return walkSaved(context, inventory, gitDir, oids, inventory.gitDirs.get(commonOf(gitDir))?.published ?? []);
}

/** Those of `oids` that none of `kept` reaches. */
export async function findUnreached(
  context: Context,
  inventory: Inventory,
  gitDir: string,
  oids: string[],
  kept: string[],
): Promise<Iterable<string>> {
  const repository = repositoryOf(inventory, gitDir);
  if (repository === undefined) return (await walkSaved(context, inventory, gitDir, oids, kept)).tips;
  return isRepository(repository) ? unreachedOnDisk({ gitDir: repository, signal: context.signal }, oids, kept) : oids;
}

/** `stays` is false for a repository that lies inside the workspace, whose branches go with it. */
export async function unpushedOnDisk(
  call: GitCall & { gitDir: string },
  oids: string[],
  stays: boolean,
): Promise<Unpushed> {
  if (!isRepository(call.gitDir)) return allOf(oids);
  async function ask(): Promise<Unpushed> {
    const repository = readRepository(call.gitDir);
    const remotes = remotesOf(repository.settings);
    const candidates = remotes.map(defaultBranchRefs);
    const trunks = [`${HEADS}main`, `${HEADS}master`];
    const { peeled, known } = await peel(call, [...oids, ...trunks, ...candidates.flat()]);
    const published = candidates.flatMap((refs) => known(refs).slice(0, 1));
    const isOfBare = stays && published.length === 0 && isBare(repository);
    const cloned = isOfBare && remotes[0] && (await remoteTipOfBare(repository, remotes[0], call.signal));
    if (cloned) published.push(cloned);
    // A local trunk that no remote has is work too. But it is not this checkout's own, and may be very long.
    const unwalked = published.length === 0 && stays ? known(trunks) : [];
    const starts = known(oids).filter((oid) => !published.includes(oid));
    const parents = new Map<string, string[]>();
    for (const others of starts.length === 0 ? [] : stays ? [["--remotes"], ["--branches"]] : [[]])
      for (const [oid = "", ...rest] of await listBeyond(call, starts, [...published, ...unwalked], others))
        parents.set(oid, rest);
    const isWork = (oid: string): boolean =>
      unwalked.length > 0 || !peeled.has(oid) || parents.has(peeled.get(oid) ?? "");
    return withTags(parents, new Map(oids.filter(isWork).map((oid) => [oid, peeled.get(oid)])));
  }
  return (await ask().catch(ignoring(UNANSWERED))) ?? allOf(oids);
}

/** Asks git which of `oids` neither `kept` nor the refs that `options` choose reach. */
export async function unreachedOnDisk(
  call: GitCall,
  oids: string[],
  kept: string[],
  options: string[] = [],
): Promise<string[]> {
  async function ask(): Promise<string[]> {
    const { peeled, known } = await peel(call, [...oids, ...kept]);
    const beyond = new Set((await listBeyond(call, known(oids), known(kept), options)).map(([oid]) => oid));
    return oids.filter((oid) => !peeled.has(oid) || beyond.has(peeled.get(oid)));
  }
  return (await ask().catch(ignoring(UNANSWERED))) ?? oids;
}

/** The commit that each name stands for, where the repository has one; and those of some of the names. */
async function peel(call: GitCall, names: string[]) {
  const commits = names.map((name) => `${name}^{commit}`);
  const oids = await resolveNames(call, commits);
  const peeled = new Map(oids.flatMap((oid, at): [string, string][] => (oid ? [[names[at] as string, oid]] : [])));
  return { peeled, known: (some: string[]): string[] => some.flatMap((name) => peeled.get(name) ?? []) };
}

/** Each commit with its parents. */
async function listBeyond(call: GitCall, starts: string[], hidden: string[], options: string[]): Promise<string[][]> {
  const input = asInput([...starts, ...hidden.map((oid) => `^${oid}`)]);
  const args = ["rev-list", "--single-worktree", "--parents", "--stdin", "--not", ...options];
  return (await gitLines(args, { ...call, input, slow: true })).map((line) => line.split(" "));
}

async function walkSaved(
  context: Context,
  { snapshot, repositories }: Inventory,
  gitDir: string,
  oids: string[],
  hidden: string[],
): Promise<Unpushed> {
  const wanted = oids.filter((oid) => !hidden.includes(oid));
  if (wanted.length === 0) return allOf([]);
  const objectFormat = wanted[0]?.length === 40 ? "sha1" : "sha256";
  const record = repositories.find((checkout) => checkout.gitDir === commonOf(gitDir));
  const bare = { prefix: gitDir, kind: "bare", gitDir: commonOf(gitDir), objectFormat, refFormat: "files" } as const;
  const walk = await withView(context, snapshot, (view) =>
    walkHistory(new GitObjects(view, record ?? { ...bare, links: [] }), wanted, hidden, MOST_COMMITS),
  ).catch(ignoringAll);
  return walk
    ? withTags(new Map(walk.commits.map(({ oid, parents }) => [oid, parents])), walk.unreached)
    : allOf(wanted);
}

function withTags(parents: Map<string, string[]>, commitOf: Map<string, string | undefined>): Unpushed {
  const tags = new Set<string>();
  for (const [oid, commit] of commitOf) {
    if (commit === undefined || commit === oid || !parents.has(commit)) continue;
    tags.add(oid);
    parents.set(oid, [commit]);
  }
  return { tips: new Set(commitOf.keys()), parents, tags };
}

function allOf(oids: string[]): Unpushed {
  return { tips: new Set(oids), parents: new Map(), tags: new Set() };
}
