// What going back does to refs, decided in one way for a clone and for a linked worktree. It changes nothing. Only the
// checkout's own branch moves. What the repository has lost is put back, and nothing else is touched.
import { basename } from "node:path";
import { type Notice, WsArchiveError } from "../../report/errors.js";
import { UNREACHABLE, unless } from "../../report/expected.js";
import { quote } from "../../report/text.js";
import { homeOf } from "../../snapshot/entry.js";
import type { BranchRecord, CheckoutRecord, SharedCheckout, StashEntry } from "../../snapshot/git-record.js";
import * as fs from "../../system/fs.js";
import { ownerOf, registrationsOf } from "../capture/obstacles.js";
import { parseGitConfig, sectionOf } from "../files/config.js";
import { isRepository, type Repository, readRepository } from "../files/disk.js";
import { readReflog, STASH } from "../files/ref-history.js";
import { branchOf, HEADS, resolveNames } from "../files/refs.js";
import { asInput, gitLines, gitText, ifDeclined } from "../run.js";
import { readRefs, readSavedText } from "../saved/directory.js";
import { together } from "../together.js";
import { blockerOf, branchesInUse, otherNames, wasRenamed } from "./branches.js";
import { type OnDisk, type OwnState, type Saved, savedGitFiles } from "./own-state.js";
import { checkRepository, requireHead } from "./plan.js";
import { freeRegistration, isSetAside } from "./registration.js";
import { unlistedStash } from "./stash.js";

/** A side is absent where the branch has no commit. */
export interface BranchMove {
  name: string;
  from?: string | undefined;
  to?: string | undefined;
}

/** For one checkout whose repository is there. */
export interface RefPlan {
  /** As the snapshot has it. */
  checkout: CheckoutRecord;
  /** As it was when the plan was made. */
  now: CheckoutRecord | undefined;
  repository: Repository;
  /** Its own git directory. That of a worktree which has lost its registration does not exist yet. */
  gitDir: string;
  /** The git directories that hold no branch against it. */
  ours: string[];
  isOriginal: boolean;
  saved: SavedRefs;
  /** The name that a branch of the snapshot's goes by, where that is another. */
  names: Map<string, string>;
  moves: BranchMove[];
  /** The other branches and the tags to put back, by their full names. */
  lost: [ref: string, oid: string][];
  lostStash: StashEntry[];
  /** Commands for `update-ref`. A clone's reftable holds its per-worktree refs among everyone's. */
  ownRefs: string[];
  notices: Notice[];
}

interface SavedRefs {
  /** Those that the checkout held, and those that going back was about to move. */
  branches: Pick<BranchRecord, "name" | "tip" | "idle">[];
  /** All of a clone's, by their full names. */
  refs: Map<string, string>;
  /** Newest first. */
  stash: StashEntry[];
  /** A clone's shallow boundaries. Those of a linked worktree come with its pack. */
  shallow: string[];
  settingsOf(branch: string): BranchRecord["settings"];
}

interface Scene {
  refs: Map<string, string>;
  inUse: Set<string>;
  /** The new name of each branch that has been renamed since the snapshot. */
  renames(): Promise<Map<string, string>>;
  signal: AbortSignal | undefined;
}

export const WENT_BACK = "ws-archive: restored in place";
const OWN_REF = /^((?!FETCH_HEAD|MERGE_HEAD)[A-Z_]+_[A-Z]+|refs\/(bisect|worktree|rewritten)\/.+)$/;

export async function planRefs(
  present: OnDisk,
  saved: Saved,
  { checkouts, inGit }: OwnState,
  options: { snapshotId: string; signal?: AbortSignal | undefined },
): Promise<RefPlan[]> {
  const { signal } = options;
  const plans: RefPlan[] = [];
  for (const checkout of checkouts) {
    const now = present.repositories.find(({ prefix }) => prefix === checkout.prefix);
    const common = checkout.links.find(({ kind }) => kind === "commondir")?.target ?? checkout.gitDir;
    if (!checkout.shared && inGit(common)?.fate !== "stays") continue;
    const place = checkout.shared
      ? await placeOfLinked(checkout as SharedCheckout, now, present, options)
      : placeInside(present, checkout, common);
    const plan: RefPlan = {
      ...{ checkout, now, ...place, saved: await readSaved(saved, checkout, common) },
      ...{ names: new Map(), moves: [], lost: [], lostStash: [], ownRefs: [], notices: [] },
    };
    const hasOwnRefs = checkout.kind !== "linked" && plan.repository.refFormat === "reftable";
    const [refs, inUse] = await together([
      listRefs(plan.repository, hasOwnRefs, signal),
      branchesInUse(plan.repository, plan.ours),
    ]);
    let renaming: Promise<Map<string, string>> | undefined;
    const renames = (): Promise<Map<string, string>> => (renaming ??= findRenames(plan, refs, saved.createdAt, signal));
    const scene = { refs, inUse, renames, signal };
    for (const branch of plan.saved.branches) await (branch.idle ? planIdle : planOwn)(plan, scene, branch);
    if (checkout.kind !== "linked") await planLost(plan, scene);
    if (hasOwnRefs) planOwnRefs(plan, refs);
    plan.lostStash = await unlistedStash(plan.repository, plan.saved.stash, signal);
    plans.push(plan);
  }
  return plans;
}

/** A commit that was made since the plan would stay on a branch that was not going to move. */
export async function requireHeadAsPlanned({ checkout, now, gitDir }: RefPlan): Promise<void> {
  if (now?.head === undefined || now.gitDir !== checkout.gitDir) return;
  const [head = now.head] = await resolveNames({ gitDir }, ["HEAD"]).catch(ifDeclined(() => []));
  if (head !== now.head)
    throw new WsArchiveError(
      "ACTIVE",
      "the workspace is active: HEAD has just moved",
      "let git finish, and run it again",
    );
}

type Place = Pick<RefPlan, "repository" | "gitDir" | "ours" | "isOriginal">;

function placeInside({ areas }: OnDisk, checkout: CheckoutRecord, common: string): Place {
  const gitDir = homeOf(areas, checkout.gitDir);
  return { repository: readRepository(homeOf(areas, common)), gitDir, ours: [gitDir], isOriginal: true };
}

async function placeOfLinked(
  checkout: SharedCheckout,
  now: CheckoutRecord | undefined,
  { areas }: OnDisk,
  options: Parameters<typeof checkRepository>[3],
): Promise<Place> {
  requireHead(checkout);
  const { repository: commonDir, privateDir } = now?.shared ?? checkout.shared;
  if (!isRepository(commonDir)) {
    const hint = "name its new place with --map OLD=NEW, or restore to another place with --to DIR and --repo DIR";
    const message = `the repository ${quote(commonDir)} is gone`;
    throw new WsArchiveError("REPOSITORY_MISSING", message, hint, { paths: [commonDir] });
  }
  // The private directory comes back byte for byte, so its refs cannot be converted.
  const isOriginal = await checkRepository(checkout, commonDir, false, options);
  const gitDir = now?.shared ? privateDir : freeRegistration(commonDir, basename(privateDir), false);
  const former = registrationsOf([], commonDir).filter((other) => {
    const owner = ownerOf(areas, other) ?? "";
    return isSetAside(owner) ? !wasRenamed(other) : owner === `${homeOf(areas, checkout.prefix)}/.git`;
  });
  return { repository: readRepository(commonDir), gitDir, ours: [gitDir, ...former], isOriginal };
}

async function readSaved(saved: Saved, checkout: CheckoutRecord, common: string): Promise<SavedRefs> {
  const { shared, branch, idle = [] } = checkout;
  if (shared) {
    const unborn = idle.filter((name) => !shared.branches.some((one) => one.name === name));
    return {
      branches: [...shared.branches, ...unborn.map((name) => ({ name, idle: true as const }))],
      refs: new Map(),
      stash: shared.stash ?? [],
      shallow: [],
      settingsOf: (name) => shared.branches.find((one) => one.name === name)?.settings ?? [],
    };
  }
  const files = await savedGitFiles(saved, common, checkout);
  const { refs, logs } = await readRefs(files);
  const settings = parseGitConfig((await readSavedText(files, "config")) ?? "");
  const toUpdate = await readSavedText(files, `${checkout.gitDir}/rebase-merge/update-refs`.slice(common.length + 1));
  const held = new Set([branch, ...(toUpdate ?? "").split("\n").map(branchOf)].filter((name) => name !== undefined));
  const stash = checkout.kind === "linked" ? [] : (logs.get(STASH) ?? []);
  return {
    branches: [...held, ...idle].map((name) => ({
      name,
      tip: refs.get(HEADS + name),
      idle: !held.has(name) || undefined,
    })),
    refs,
    stash: stash.map(({ to, message, time }) => ({ oid: to, message: message || "stash", time })).reverse(),
    shallow: (await readSavedText(files, "shallow"))?.match(/^[0-9a-f]{40,64}$/gm) ?? [],
    settingsOf: (name) => sectionOf(settings, `branch.${name}`),
  };
}

async function listRefs(
  { commonDir }: Repository,
  withOwn: boolean,
  signal?: AbortSignal,
): Promise<Map<string, string>> {
  const args = withOwn ? ["--include-root-refs"] : [HEADS, "refs/tags/"];
  const call = { gitDir: commonDir, signal };
  const lines = await gitLines(["for-each-ref", "--format=%(refname) %(objectname)", ...args], call);
  return new Map(lines.map((line) => line.split(" ") as [string, string]));
}

/** Git notes a rename in the branch's reflog, which the branch takes with it. */
async function findRenames(
  { repository, saved }: RefPlan,
  refs: Map<string, string>,
  since: string,
  signal: AbortSignal | undefined,
): Promise<Map<string, string>> {
  const newer = [...refs.keys()].filter((ref) => ref.startsWith(HEADS) && !saved.refs.has(ref));
  const flags = ["--no-show-signature", "--no-notes", "--no-patch", "--no-mailmap", "--date=unix", "--format=%gD %gs"];
  const args = ["log", "--walk-reflogs", "--grep-reflog=^Branch: renamed ", ...flags, "--stdin"];
  const call = { gitDir: repository.commonDir, signal, input: asInput(newer) };
  const lines = newer.length === 0 ? [] : await gitLines(args, call).catch(ifDeclined(() => []));
  const found = lines.flatMap((line) => {
    const [, to, time, from] = /^refs\/heads\/(\S+)@\{(\d+)\} Branch: renamed refs\/heads\/(\S+) to /.exec(line) ?? [];
    return to && from && Number(time) + 1 > Date.parse(since) / 1000 ? { from, to, time: Number(time) } : [];
  });
  // If the old name was used and renamed again, the first rename is the one of the snapshot's branch.
  return new Map(found.sort((a, b) => b.time - a.time).map(({ from, to }) => [from, to]));
}

/** Where the branch is someone else's by now, the checkout goes back onto a new one, as a restore would. */
async function planOwn(
  plan: RefPlan,
  scene: Scene,
  { name: former, tip }: SavedRefs["branches"][number],
): Promise<void> {
  const { now } = plan;
  const { refs, inUse } = scene;
  const tipOf = (name: string): string | undefined => refs.get(HEADS + name);
  let name = former;
  if (now?.branch !== former) {
    const renamed = (await scene.renames()).get(former);
    const isStandIn = now?.branch !== undefined && otherNames(former).includes(now.branch);
    if (isStandIn && former === plan.checkout.branch) name = now.branch as string;
    else if (renamed !== undefined && (tipOf(former) === undefined || renamed === now?.branch)) name = renamed;
  }
  const isAtTip = (one: string): boolean => tipOf(one) === undefined || tipOf(one) === tip;
  function obstacle(one: string, mayMove: boolean): string | undefined {
    if (inUse.has(one) && !(one === now?.branch && isAtTip(one))) return "is in use in another worktree";
    const blocker = blockerOf(refs, HEADS + one);
    if (blocker !== undefined) return `cannot exist beside the branch ${quote(branchOf(blocker) ?? blocker)}`;
    return mayMove || isAtTip(one) ? undefined : "has moved";
  }
  // The undo snapshot of a worktree that has lost its `.git` cannot hold the branch's present tip.
  const reason = obstacle(name, !plan.checkout.shared || now?.shared !== undefined);
  if (reason !== undefined) {
    const other = otherNames(name).find((one) => obstacle(one, false) === undefined) as string;
    const message = `The branch ${quote(name)} ${reason}, so it is left alone and the work is on the branch ${quote(other)}.`;
    plan.notices.push({ code: "branch-renamed", message });
    name = other;
  }
  if (name !== former) plan.names.set(former, name);
  if (tipOf(name) !== tip) plan.moves.push({ name, from: tipOf(name), to: tip });
}

/** A branch that going back moved or made is as it was once that is taken back, unless others have gone on with it. */
async function planIdle(plan: RefPlan, scene: Scene, { name, tip: to }: SavedRefs["branches"][number]): Promise<void> {
  const { refs, inUse, signal } = scene;
  const { commonDir, refFormat } = plan.repository;
  const isCurrent = name === plan.now?.branch;
  const move = { name, from: refs.get(HEADS + name), to };
  if (move.from === to || [...plan.names.values()].includes(name)) return;
  const isFree = !inUse.has(name) && blockerOf(refs, HEADS + name) === undefined;
  if (to === undefined) {
    const isOurs = (await readReflog(commonDir, refFormat, HEADS + name, signal)).at(-1)?.message === WENT_BACK;
    if (isFree && isOurs && isCurrent) plan.moves.push(move);
  } else if (isFree && (isCurrent || (await commitsLost(plan, move, signal)) === 0)) plan.moves.push(move);
  else {
    const message = `The branch ${quote(name)} is in other hands by now, and stays as it is. The snapshot had it at ${to.slice(0, 12)}.`;
    plan.notices.push({ code: "branch-kept", message });
  }
}

async function planLost(plan: RefPlan, { refs, renames }: Scene): Promise<void> {
  const taken = new Map([...refs, ...plan.moves.map(({ name }): [string, string] => [HEADS + name, ""])]);
  for (const [ref, oid] of plan.saved.refs) {
    if (taken.has(ref) || !/^refs\/(heads|tags)\//.test(ref) || oid.startsWith("ref: ")) continue;
    const branch = branchOf(ref);
    if (branch !== undefined && (plan.names.has(branch) || (await renames()).has(branch))) continue;
    if (blockerOf(taken, ref) === undefined && !hasRefFile(plan.repository, ref)) plan.lost.push([ref, oid]);
  }
}

/** A ref that git does not list, and that has a file all the same, is broken. */
export function hasRefFile({ commonDir }: Repository, ref: string): boolean {
  const file = `${commonDir}/${ref}`;
  return unless(UNREACHABLE, () => fs.realpath(file) === file && fs.lstat(file).isFile()) === true;
}

function planOwnRefs({ saved, ownRefs }: RefPlan, refs: Map<string, string>): void {
  for (const ref of new Set([...saved.refs.keys(), ...refs.keys()].filter((name) => OWN_REF.test(name)))) {
    const oid = saved.refs.get(ref);
    if (oid === refs.get(ref) || oid?.startsWith("ref: ")) continue;
    ownRefs.push(oid === undefined ? `delete ${ref}` : `update ${ref} ${oid}`);
  }
}

/** How many commits a branch no longer has after the move. Before its objects are back, that can be too many. */
export async function commitsLost(plan: RefPlan, { from, to }: BranchMove, signal?: AbortSignal): Promise<number> {
  if (from === undefined) return 0;
  const isHead = to !== undefined && to === plan.checkout.head;
  const kept = [to, isHead ? plan.checkout.base : undefined].flatMap((oid) => (oid === undefined ? [] : `^${oid}`));
  const args = ["rev-list", "--count", "--ignore-missing", from, ...kept, "--"];
  return Number(
    await gitText(args, { gitDir: plan.repository.commonDir, signal, slow: true }).catch(ifDeclined(() => 1)),
  );
}
