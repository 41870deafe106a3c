// Reads a checkout's HEAD, branches and base, and what a linked worktree needs from the repository that stays behind.
import type { BranchRecord, SharedRecord, StashEntry } from "../../snapshot/git-record.js";
import { isOn, sectionOf } from "../files/config.js";
import { isBare, namesIn, type Repository, readBytes, readLines, readText, repositoryIdOf } from "../files/disk.js";
import { listReflog, type RefHistoryEntry, reflogText, STASH } from "../files/ref-history.js";
import { branchesHeld, branchLeft, branchOf, HEADS, headRef, operationIn, resolveNames } from "../files/refs.js";
import { defaultBranchRefs, type GitRemote, isMirror, remotesOf, upstreamRef } from "../files/remotes.js";
import { type GitCall, gitText, ifDeclined } from "../run.js";
import { mapTogether, together } from "../together.js";
import { remoteTipOfBare } from "./bare-base.js";
import { repositoryDamaged } from "./damage.js";
import { requireReadableObjects } from "./readable.js";
import { readTracked } from "./tracked.js";
import type { CheckoutState, GitCheckout } from "./types.js";

/** A branch's reflog goes into the manifest, which must stay small. */
const REFLOG_LINES = 200;
const LONGEST_REFLOG_LINE = 500;
const LOCAL_TRUNKS = [`${HEADS}main`, `${HEADS}master`, "main-worktree/HEAD"];

/** A branch whose tip is to be saved with the checkout at `prefix`, though that may not be using it. */
export interface BranchWish {
  prefix: string;
  name: string;
}

export interface ReadOptions {
  fullHistory?: boolean | undefined;
  /** Where no remote has a default branch, a linked worktree makes do with its repository's own. */
  localBase?: boolean | undefined;
  /** No removal follows, so a damaged repository is saved as far as it can be read. */
  keep?: boolean | undefined;
  alsoBranches?: BranchWish[] | undefined;
  signal?: AbortSignal | undefined;
}

/** Fills in the record. Returns how many commits HEAD has beyond the base, and why git cannot read HEAD, if so. */
export async function readHistory(
  state: CheckoutState,
  checkout: GitCheckout,
  { fullHistory, localBase, keep, alsoBranches = [], signal }: ReadOptions,
): Promise<{ commits: number; problem: string | undefined }> {
  const { record, gitDir, repository } = state;
  const { settings, refFormat, commonDir } = repository;
  const call = { gitDir, signal };
  const [symbolic, operation] = await together([
    headRef(gitDir, refFormat, signal),
    operationIn(gitDir, refFormat, signal),
  ]);
  const branch = branchOf(symbolic) ?? branchLeft(gitDir);
  const held = branchesHeld(gitDir, symbolic);
  const idle = alsoBranches.filter(({ prefix, name }) => prefix === record.prefix && !held.includes(name));
  const remotes = remotesOf(settings);
  const upstream = branch === undefined ? undefined : upstreamRef(settings, branch);
  const own = ["HEAD", ...[...held, ...idle.map(({ name }) => name)].map((name) => HEADS + name)];
  const others = ["HEAD^{tree}", STASH, ...remotes.flatMap(defaultBranchRefs), ...(upstream ? [upstream] : [])];
  const local = localBase && checkout.members !== undefined && !isMirror(settings) ? LOCAL_TRUNKS : [];
  const { tips, unreadable } = await readTips(call, repository, own, [...others, ...local]);
  if (unreadable.length > 0 && !keep) await requireReadableObjects(commonDir, signal);

  const head = tips.get("HEAD");
  const trunkOf = (remote: GitRemote): string | undefined =>
    defaultBranchRefs(remote)
      .map((ref) => tips.get(ref))
      .find(Boolean);
  const remote = remotes.find(trunkOf) ?? remotes[0];
  const isOfBare = checkout.members !== undefined && isBare(repository);
  const trunk =
    remote && (trunkOf(remote) ?? (isOfBare ? await remoteTipOfBare(repository, remote, signal) : undefined));
  const branchRecord = (name: string): BranchRecord => ({
    name,
    tip: tips.get(HEADS + name),
    settings: sectionOf(settings, `branch.${name}`),
  });
  const branches: BranchRecord[] = [
    ...held.map(branchRecord),
    ...idle.map(({ name }) => ({ ...branchRecord(name), idle: true as const })).filter(({ tip }) => tip !== undefined),
  ];
  Object.assign(record, { head, branch, detached: symbolic === undefined, operation });
  if (idle.length > 0) record.idle = idle.map(({ name }) => name);
  state.tree = tips.get("HEAD^{tree}");
  const isShared = checkout.members !== undefined;
  let problem = unreadable[0] && `${unreadable[0]} or its commit is damaged`;
  const noteDamage = ifDeclined((said): undefined => {
    problem ??= said;
  });
  const [base, commits, stash, reflogs] = await together([
    mergeBase(call, head, trunk ?? local.map((ref) => tips.get(ref)).find(Boolean)).catch(noteDamage),
    countCommits(call, head, trunk),
    isShared && tips.has(STASH) ? ownStash(call, held, head) : [],
    mapTogether(isShared ? branches : [], async ({ name, tip }) =>
      tip === undefined ? "" : reflogText(repository, HEADS + name, signal).catch(ifDeclined(() => "")),
    ),
    // Not needed here, but it is read meanwhile.
    readTracked(state, signal),
  ]);
  Object.assign(record, { base, upstream: upstream && tips.get(upstream) });
  if (checkout.members === undefined) return { commits, problem };
  if (problem !== undefined && !keep) {
    await requireReadableObjects(commonDir, signal);
    throw repositoryDamaged(commonDir, problem);
  }
  state.reflogs = reflogs;
  record.shared = {
    members: checkout.members,
    repository: checkout.commonDir,
    privateDir: checkout.gitDir,
    complete: Boolean(fullHistory) || base === undefined || isMirror(settings),
    localBase: (base !== undefined && trunk === undefined) || undefined,
    branches: branches.map((one, at) => ({ ...one, reflog: newestLines(reflogs[at] ?? "") })),
    remote,
    ...readSharedFiles(gitDir, repository),
    stash: stash.length > 0 ? stash : undefined,
    refsOutside: repository.refStore === undefined ? undefined : true,
    damaged: problem === undefined ? undefined : true,
  };
  return { commits, problem };
}

/**
 * The object that each name stands for. Git answers "missing" both for a branch with no commit yet and for one whose
 * ref or commit a power cut has emptied; those of `own` that are of the second kind are `unreadable`.
 */
async function readTips(
  call: GitCall,
  { commonDir }: Repository,
  own: string[],
  others: string[],
): Promise<{ tips: Map<string, string>; unreadable: string[] }> {
  const names = [...own, ...others];
  // A corrupt object can stop git, and must not cost the answers for the other names.
  const alone = async (name: string): Promise<string | undefined> =>
    (await resolveNames(call, [name]).catch(ifDeclined(() => [])))[0];
  const oids = await resolveNames(call, names).catch(ifDeclined(() => mapTogether(names, alone)));
  const tips = new Map(names.flatMap((name, at): [string, string][] => (oids[at] ? [[name, oids[at]]] : [])));
  const unreadable: string[] = [];
  for (const name of own.filter((ref) => !tips.has(ref) && ref.isWellFormed())) {
    const oid = await gitText(["rev-parse", "-q", "--verify", name], { ...call, accept: [1] });
    if (oid) tips.set(name, oid);
    if (oid || (name !== "HEAD" && readBytes(`${commonDir}/${name}`) !== undefined)) unreadable.push(name);
  }
  if (tips.has("HEAD") && !tips.has("HEAD^{tree}")) unreadable.push("HEAD");
  return { tips, unreadable };
}

function newestLines(reflog: string): string[] {
  const lines = reflog.split("\n").filter((line) => line !== "" && !line.includes("\0"));
  return lines.slice(-REFLOG_LINES).map((line) => line.slice(0, LONGEST_REFLOG_LINE));
}

async function mergeBase(call: GitCall, head?: string, trunk?: string): Promise<string | undefined> {
  if (head === undefined || trunk === undefined) return undefined;
  if (head === trunk) return head;
  return (await gitText(["merge-base", head, trunk], { ...call, accept: [1], slow: true })) || undefined;
}

async function countCommits(call: GitCall, head?: string, trunk?: string): Promise<number> {
  if (head === undefined || head === trunk) return 0;
  const args = ["rev-list", "--count", head, ...(trunk === undefined ? [] : [`^${trunk}`]), "--"];
  return Number(await gitText(args, { ...call, slow: true }).catch(ifDeclined(() => 0)));
}

/**
 * All worktrees share one stash. An entry's commit names the branch that it was made on: "(no branch)" with a detached
 * HEAD, and before git 2.36 only the name's last part. Those count if this worktree's HEAD has been at their commit.
 */
async function ownStash(call: GitCall, branches: string[], head: string | undefined): Promise<StashEntry[]> {
  const list = (ref: string): Promise<RefHistoryEntry[]> => listReflog(call, ref).catch(ifDeclined(() => []));
  const entries = await list(STASH);
  const madeOn = ({ subject }: RefHistoryEntry): string => /^(?:WIP on|On) ([^:]+):/.exec(subject)?.[1] ?? "";
  const vague = ["(no branch)", ...branches.filter((name) => name.includes("/")).map((name) => name.split("/").pop())];
  const isVague = (entry: RefHistoryEntry): boolean => vague.includes(madeOn(entry));
  const visited = new Set([head, ...(entries.some(isVague) ? await list("HEAD") : []).map(({ oid }) => oid)]);
  return entries
    .filter((entry) => branches.includes(madeOn(entry)) || (isVague(entry) && visited.has(entry.parent)))
    .map(({ oid, message, subject, when }) => ({ oid, message: message || subject, time: Number.parseInt(when, 10) }));
}

function readSharedFiles(
  gitDir: string,
  { commonDir, settings, partial }: Repository,
): Pick<SharedRecord, "identity" | "partial" | "shallow" | "extensions" | "exclude" | "rerere"> {
  const conflicts = (readText(`${gitDir}/MERGE_RR`) ?? "")
    .split("\0")
    .map((line) => /^[0-9a-f]{40,64}/.exec(line)?.[0]);
  return {
    identity: repositoryIdOf(commonDir),
    partial,
    shallow: readLines(`${commonDir}/shallow`),
    extensions: (["worktreeconfig", "relativeworktrees"] as const).filter((key) => isOn(settings, `extensions.${key}`)),
    exclude: readLines(`${commonDir}/info/exclude`).filter((line) => !/^#|^\s*$|\0/.test(line)),
    rerere: [...new Set(conflicts)].flatMap((id) =>
      (id === undefined ? [] : namesIn(`${commonDir}/rr-cache/${id}`))
        .filter((name) => /^(pre|post|this)image(\.\d+)?$/.test(name))
        .map((name) => `${id}/${name}`),
    ),
  };
}
