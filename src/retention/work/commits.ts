// Which of a snapshot's commits are on no remote branch, and in no history that stays. A question that cannot be
// answered, because the repository is gone or lacks the commit, leaves the commit as work.

import type { Context } from "../../call/context.js";
import { isRepository } from "../../git/files/disk.js";
import { resolveNames } from "../../git/files/refs.js";
import { asInput, type GitCall, gitLines } from "../../git/run.js";
import { openSavedObjects } from "../../git/saved/object-folder.js";
import type { ObjectSource } from "../../git/saved/source.js";
import { codeOf } from "../../report/errors.js";
import { readWhole } from "../../snapshot/content.js";
import { ifPossible } from "../unreadable.js";
import { type Inventory, viewStored, type Work } from "./inventory.js";

/** A walk through a repository that is inside a snapshot ends here, and what it has not met stays work. */
const MOST_COMMITS = 20_000;
/** How much later than its child a commit may claim to be, in seconds. */
const CLOCK_SLACK = 86_400;

/** Those of `commits` that neither a remote branch nor one of `kept` reaches. */
export async function findUnreached(
  context: Context,
  inventory: Inventory,
  commits: Work["commits"],
  kept: ReadonlySet<string> = new Set(),
): Promise<Work["commits"]> {
  const left: Work["commits"] = [];
  for (const gitDir of new Set(commits.map((commit) => commit.gitDir))) {
    const asked = commits.filter((commit) => commit.gitDir === gitDir && !kept.has(commit.oid));
    const oids = asked.map(({ oid }) => oid);
    if (oids.length === 0) continue;
    const repository = repositoryOf(inventory, gitDir);
    const unreached = await (repository === undefined
      ? unreachedInSnapshot(context, inventory, gitDir, oids, kept)
      : unreachedOnRemotes({ gitDir: repository, signal: context.signal }, oids, kept));
    const isLeft = new Set(unreached);
    for (const commit of asked) if (isLeft.has(commit.oid)) left.push(commit);
  }
  return left;
}

/** The repository that stayed behind, if the git directory is a linked worktree's. */
export function repositoryOf({ manifest }: Inventory, gitDir: string): string | undefined {
  return manifest.repositories.find((checkout) => checkout.gitDir === gitDir)?.shared?.repository;
}

export async function unreachedOnRemotes(
  call: GitCall,
  oids: string[],
  kept: Iterable<string> = [],
): Promise<string[]> {
  return isRepository(call.gitDir as string) ? unreachedOnDisk(call, oids, [...kept], ["--remotes"]) : oids;
}

/** Asks git which of `oids` neither `kept` nor the refs that `options` choose reach. */
export function unreachedOnDisk(call: GitCall, oids: string[], kept: string[], options: string[]): Promise<string[]> {
  return unlessGitFails(oids, async () => {
    const peeled = await resolveNames(
      call,
      [...oids, ...kept].map((oid) => `${oid}^{commit}`),
    );
    const input = asInput(peeled.flatMap((oid, index) => (oid ? (index < oids.length ? oid : `^${oid}`) : [])));
    const args = ["rev-list", "--single-worktree", "--stdin", "--not", ...options];
    const beyond = new Set(await gitLines(args, { ...call, input, slow: true }));
    return oids.filter((_, index) => peeled[index] === undefined || beyond.has(peeled[index]));
  });
}

export async function unlessGitFails<T>(instead: T, ask: () => Promise<T>): Promise<T> {
  try {
    return await ask();
  } catch (error) {
    if (!codeOf(error)?.startsWith("GIT_")) throw error;
    return instead;
  }
}

/** A clone's or a submodule's repository is among the snapshot's files, and so is all that it knew of its remote. */
async function unreachedInSnapshot(
  context: Context,
  { workspaceId, snapshotId, gitDirs }: Inventory,
  gitDir: string,
  oids: string[],
  kept: ReadonlySet<string>,
): Promise<string[]> {
  const common = gitDir.replace(/\/worktrees\/[^/]+$/, "");
  const starts = new Set([...kept, ...(gitDirs.get(common)?.remoteTips ?? [])]);
  const wanted = new Set(oids.filter((oid) => !starts.has(oid)));
  if (wanted.size === 0 || starts.size === 0) return [...wanted];
  await viewStored(context, workspaceId, snapshotId, async (view) => {
    const objects = await openSavedObjects(view, `${common}/objects`, oids[0]?.length === 40 ? "sha1" : "sha256");
    await ifPossible(crossOffAncestors(objects, starts, wanted));
  });
  return [...wanted];
}

async function crossOffAncestors(objects: ObjectSource, starts: Set<string>, wanted: Set<string>): Promise<void> {
  let oldest = Number.POSITIVE_INFINITY;
  for (const oid of wanted) oldest = Math.min(oldest, (await readCommit(objects, oid))?.time ?? oldest);
  const met = new Set(starts);
  for (const oid of met) {
    wanted.delete(oid);
    if (wanted.size === 0 || met.size > MOST_COMMITS) return;
    const commit = await readCommit(objects, oid);
    if (commit && commit.time >= oldest - CLOCK_SLACK) for (const parent of commit.parents) met.add(parent);
  }
}

async function readCommit(
  objects: ObjectSource,
  oid: string,
): Promise<{ parents: string[]; time: number } | undefined> {
  const object = await objects.read(oid);
  if (object?.type !== "commit") return undefined;
  const [header = ""] = (await readWhole(object)).toString("latin1").split("\n\n", 1);
  const parents = [...header.matchAll(/^parent (\w+)$/gm)].map(([, parent]) => parent as string);
  return { parents, time: Number(/^committer .* (\d+) \S+$/m.exec(header)?.[1] ?? 0) };
}
