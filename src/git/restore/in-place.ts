// The shared repository's part in a restore in place. The git directories themselves are replaced as files are.
import { basename, dirname } from "node:path";
import { type Notice, WsArchiveError } from "../../report/errors.js";
import { quote, shellWord } from "../../report/text.js";
import { type Area, areaOf, type Entry, homeOf } from "../../snapshot/entry.js";
import type { InPlacePlan } from "../../snapshot/git-plans.js";
import { type GitRecord, privateAreasOf, type SharedCheckout, sharedCheckouts } from "../../snapshot/git-record.js";
import { isWithin } from "../../system/names.js";
import { withFolderLock } from "../../system/platform/lock.js";
import { isSamePlace } from "../../system/same-place.js";
import { filterPaced } from "../../system/threads/pace.js";
import { heldRefs } from "../bases.js";
import { ownerOf, registrationsOf } from "../capture/obstacles.js";
import { appended, formatSection, sectionOf } from "../files/config.js";
import { isRepository, readRepository } from "../files/disk.js";
import { HEADS, resolveNames, updateRefs } from "../files/refs.js";
import { ifDeclined } from "../run.js";
import { mapTogether, together } from "../together.js";
import { blockerOf, branchesInUse, listBranches } from "./branches.js";
import { addRerere } from "./extras.js";
import { addHistory, droppedFromStash, releaseHistory } from "./history.js";
import { checkRepository, requireHead } from "./plan.js";
import { freeRegistration, isSetAside, registeredAt, setAside } from "./registration.js";
import { rewriteLink } from "./relink.js";
import { editShared } from "./shared-file.js";
import { makeWritable } from "./staged.js";

type Worktree = InPlacePlan["worktrees"][number];

interface Options {
  snapshotId: string;
  token: string;
  signal?: AbortSignal | undefined;
}

interface Scene {
  present: GitRecord;
  roots: Area[];
  /** The common directory that the worktree will belong to. */
  repository: string;
  /** The registrations that other worktrees of the plan will have. */
  reserved: string[];
}

const ELSEWHERE = "or restore to another place with --to DIR";

/** Decides what going from `present` to `wanted` does to branches, and refuses what cannot work. It changes nothing. */
export async function planInPlace(
  wanted: GitRecord,
  present: GitRecord,
  roots: Area[],
  options: Options,
): Promise<InPlacePlan> {
  const worktrees: Worktree[] = [];
  for (const checkout of sharedCheckouts(wanted)) {
    const repository = repositoryOf(checkout, wanted, present);
    const reserved = worktrees.map(({ privateDir }) => privateDir);
    worktrees.push(await planWorktree(checkout, { present, roots, repository, reserved }, options));
  }
  // Those that are yet to be made will be there when the branches move.
  for (const { ours } of worktrees) ours.push(...worktrees.map(({ privateDir }) => privateDir));
  const areas = [...roots, ...privateAreasOf(present)];
  const inside = present.filter(({ kind, gitDir }) => kind !== "linked" && areaOf(areas, gitDir));
  const held = await mapTogether(inside, async (checkout) => {
    const gitDir = homeOf(areas, checkout.gitDir);
    return { gitDir, refs: await heldRefs(gitDir, options.signal).catch(ifDeclined(() => [])) };
  });
  return { token: options.token, worktrees, held: held.filter(({ refs }) => refs.length > 0) };
}

/** A worktree that is not there now follows the others of its repository, which a restore may have given another. */
function repositoryOf(checkout: SharedCheckout, wanted: GitRecord, present: GitRecord): string {
  const kin = sharedCheckouts(wanted).filter(({ shared }) => shared.repository === checkout.shared.repository);
  const [known] = [checkout, ...kin].flatMap(({ prefix }) => partnerOf(present, prefix) ?? []);
  const { repository } = known ?? checkout.shared;
  if (isRepository(repository)) return repository;
  const hint = "name its new place with --map OLD=NEW, or restore to another place with --to DIR and --repo DIR";
  throw new WsArchiveError("REPOSITORY_MISSING", `the repository ${quote(repository)} is gone`, hint, {
    paths: [repository],
  });
}

function partnerOf(present: GitRecord, prefix: string): SharedCheckout["shared"] | undefined {
  return present.find((one) => one.prefix === prefix)?.shared;
}

async function planWorktree(
  checkout: SharedCheckout,
  { present, roots, repository: commonDir, reserved }: Scene,
  options: Options,
): Promise<Worktree> {
  const { prefix, shared } = checkout;
  requireHead(checkout);
  const partner = partnerOf(present, prefix);
  // The private directory comes back byte for byte, so its refs cannot be converted.
  const isOriginal = await checkRepository(checkout, commonDir, false, options);
  const repository = readRepository(commonDir);
  // A worktree inside the workspace goes back too, or goes away, so the branch that it has now is in nobody's use.
  const ours = registrationsOf([], commonDir).filter((privateDir) => {
    const owner = ownerOf(roots, privateDir) ?? "";
    return privateDir === partner?.privateDir || isSetAside(owner) || roots.some(({ path }) => isWithin(owner, path));
  });
  const [tips, inUse] = await together([
    listBranches({ repository, signal: options.signal }),
    branchesInUse(repository, ours),
  ]);
  const moves: Worktree["moves"] = [];
  for (const { name, tip: to, idle } of shared.branches) {
    const from = tips.get(name);
    if (idle && from === to) continue;
    if (inUse.has(name)) {
      const relation = idle ? "has another tip for" : "is on";
      const message = `the snapshot ${relation} the branch ${quote(name)}, which another worktree now uses`;
      throw new WsArchiveError("BRANCH_IN_USE", message, `switch that worktree to another branch, ${ELSEWHERE}`);
    }
    const blocker = blockerOf(tips, name);
    if (blocker !== undefined) {
      const message = `the snapshot's branch ${quote(name)} cannot exist beside the branch ${quote(blocker)}`;
      throw new WsArchiveError("BRANCH_EXISTS", message, `rename the latter with git branch -m, ${ELSEWHERE}`);
    }
    if (from === to) continue;
    // The checkpoint holds only the tips that it was asked for, and only as they were then.
    if (from !== undefined && !isSaved(present, commonDir, name, from)) {
      const message = `the branch ${quote(name)} has moved, and its present tip is in no snapshot`;
      if (partner) throw new WsArchiveError("ACTIVE", message, `run it again, ${ELSEWHERE}`);
      const repair = `if the worktree lost its .git, run git -C ${shellWord(commonDir)} worktree repair`;
      const hint = `${repair}; otherwise rename the branch with git branch -m, ${ELSEWHERE}`;
      throw new WsArchiveError("BRANCH_EXISTS", message, hint);
    }
    moves.push({ name, from, to });
  }
  const privateDir = partner?.privateDir ?? freeRegistration(commonDir, basename(shared.privateDir), reserved);
  return { prefix, repository: commonDir, privateDir, isOriginal, ours, moves };
}

function isSaved(present: GitRecord, repository: string, name: string, tip: string): boolean {
  return sharedCheckouts(present).some(
    ({ shared }) =>
      shared.repository === repository && shared.branches.some((one) => one.name === name && one.tip === tip),
  );
}

/** Undefined if going back has a branch to move or a stash entry to put back. Otherwise, what stays different. */
export async function sharedStateAtRest(
  { worktrees }: InPlacePlan,
  wanted: GitRecord,
  signal: AbortSignal | undefined,
): Promise<Notice[] | undefined> {
  const notices: Notice[] = [];
  for (const [index, checkout] of sharedCheckouts(wanted).entries()) {
    const plan = worktrees[index] as Worktree;
    if (plan.moves.length > 0) return undefined;
    const dropped = await droppedFromStash({ checkout, plan, repository: readRepository(plan.repository), signal });
    if (!dropped) return undefined;
    notices.push(...dropped);
  }
  return notices;
}

/** Rewrites the links among the staged files for where the checkout and its repository are now. */
export function inPlaceLinks({ worktrees }: InPlacePlan, wanted: GitRecord, areas: Area[]): void {
  const moved = new Map(
    sharedCheckouts(wanted).map(({ shared }, at) => [shared.repository, (worktrees[at] as Worktree).repository]),
  );
  for (const link of wanted.flatMap(({ links }) => links)) rewriteLink({ areas, moved }, link);
}

/** Adds what the wanted state needs to the repositories. It takes nothing away, and is safe to repeat. */
export async function prepareInPlace(
  { worktrees, token }: InPlacePlan,
  wanted: GitRecord,
  source: { entries: Entry[]; stream(name: string): AsyncIterable<Uint8Array>; signal?: AbortSignal | undefined },
): Promise<Notice[]> {
  const { entries, stream, signal } = source;
  const notices: Notice[] = [];
  for (const [index, checkout] of sharedCheckouts(wanted).entries()) {
    const plan = worktrees[index] as Worktree;
    const repository = readRepository(plan.repository);
    const members = await filterPaced(entries, ({ path }) => isWithin(path, checkout.shared.members), signal);
    const delivery = { checkout, plan, token, repository, members, stream, notices, signal };
    await addHistory(delivery);
    await addRerere(delivery);
    for (const { name, settings } of checkout.shared.branches) {
      const isNew = plan.moves.some((move) => move.name === name && move.from === undefined);
      if (!isNew || settings.length === 0 || sectionOf(repository.settings, `branch.${name}`).length > 0) continue;
      await editShared(plan.repository, "config", token, (text) =>
        appended(text, formatSection("branch", name, settings)),
      );
    }
  }
  return notices;
}

/** Moves the branches, once the files are in place. Safe to repeat. */
export async function finishInPlace(plan: InPlacePlan): Promise<Notice[]> {
  const notices: Notice[] = [];
  for (const worktree of plan.worktrees.filter(({ repository }) => isRepository(repository))) {
    const { repository, privateDir } = worktree;
    makeWritable(privateDir);
    await withFolderLock(repository, {}, async () => {
      await moveBranches(worktree, notices);
      notices.push(...setOldRegistrationsAside(worktree, plan.token));
    });
  }
  await abandonInPlace(plan);
  return notices;
}

/** A worktree that had been deleted by hand has a new registration now, and git allows one for a path. */
function setOldRegistrationsAside({ repository, privateDir }: Worktree, token: string): Notice[] {
  const owner = ownerOf([], privateDir);
  if (owner === undefined) return [];
  return registeredAt(repository, dirname(owner))
    .filter((other) => !isSamePlace(other, privateDir))
    .map((old) => setAside(readRepository(repository), old, dirname(owner), token));
}

async function moveBranches({ repository: gitDir, moves, ours }: Worktree, notices: Notice[]): Promise<void> {
  const inUse = await branchesInUse(readRepository(gitDir), ours);
  for (const { name, from, to } of moves) {
    const ref = HEADS + name;
    const [current] = await resolveNames({ gitDir }, [ref]);
    if (current === to) continue;
    if (current !== from || inUse.has(name)) {
      const message = `The branch ${quote(name)} was moved or checked out elsewhere meanwhile, so it was left alone. The snapshot had it at ${to?.slice(0, 12) ?? "no commit"}.`;
      notices.push({ code: "branch-kept", message });
      continue;
    }
    const command =
      to === undefined
        ? `delete ${ref} ${from}`
        : from === undefined
          ? `create ${ref} ${to}`
          : `update ${ref} ${to} ${from}`;
    // Run in the common directory, this adds nothing to the worktree's own reflog.
    await updateRefs({ gitDir }, [command], ["--create-reflog", "-m", "ws-archive: restored in place"]);
  }
}

/** Hands the added objects to git, and puts back the refs of other snapshots. Safe to repeat. */
export async function abandonInPlace({ worktrees, held, token }: InPlacePlan): Promise<void> {
  for (const { repository } of worktrees) {
    if (isRepository(repository)) await releaseHistory(readRepository(repository), token);
  }
  for (const { gitDir, refs } of held.filter((one) => isRepository(one.gitDir))) {
    const there = new Set((await heldRefs(gitDir)).map(([ref]) => ref));
    const commands = refs.filter(([ref]) => !there.has(ref)).map(([ref, oid]) => `create ${ref} ${oid}`);
    if (commands.length > 0) await updateRefs({ gitDir, config: ["core.logAllRefUpdates=false"] }, commands);
  }
}
