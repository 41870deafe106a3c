// Carries out what ref-plan.ts decided. Other worktrees are at work meanwhile, so all that is shared is changed by git
// or under its locks, and a branch only from the tip that was planned.
import { dirname, relative } from "node:path";
import { type Notice, WsArchiveError } from "../../report/errors.js";
import { quote } from "../../report/text.js";
import { type Area, homeOf, locate } from "../../snapshot/entry.js";
import type { InPlaceTraces } from "../../snapshot/git-plans.js";
import type { CheckoutRecord, SharedCheckout } from "../../snapshot/git-record.js";
import { removeOurs } from "../../system/discard.js";
import { isWithin } from "../../system/names.js";
import { withFolderLock } from "../../system/platform/lock.js";
import { isSamePlace } from "../../system/same-place.js";
import { filterPaced } from "../../system/threads/pace.js";
import { heldRefs } from "../bases.js";
import { ownerOf } from "../capture/obstacles.js";
import { appended, formatSection, parseGitConfig, sectionOf, settingOf, withSetting } from "../files/config.js";
import { isRepository, readLines, readRepository } from "../files/disk.js";
import { makeFolders, writeAdopted } from "../files/ownership.js";
import { branchOf, gitAsOwner, HEADS, headRef, presentObjects, resolveNames, updateRefs } from "../files/refs.js";
import { git, ifDeclined } from "../run.js";
import { branchesInUse, renameInFiles } from "./branches.js";
import { addLfsObjects, addRerere } from "./extras.js";
import { releaseHistory } from "./history.js";
import { temporaryName } from "./job.js";
import { receiveObjects } from "./objects.js";
import type { Saved } from "./own-state.js";
import { hasRefFile, type RefPlan, WENT_BACK } from "./ref-plan.js";
import { registeredAt, setAside } from "./registration.js";
import { rewriteLink } from "./relink.js";
import { editShared, replaceShared } from "./shared-file.js";
import { makeWritable } from "./staged.js";
import { putBackStash } from "./stash.js";

/**
 * Fits the staged files to where the checkout is and what its branch is called, and adds a linked worktree's objects to
 * its repository. It takes nothing away.
 */
export async function prepareInPlace(
  plans: RefPlan[],
  { reader, entries, repositories }: Saved,
  { staging, token, signal }: { staging: Area[]; token: string; signal: AbortSignal | undefined },
): Promise<Notice[]> {
  const notices: Notice[] = [];
  const linked = plans.filter(({ checkout }) => checkout.shared);
  const moved = new Map(linked.map((plan) => [plan.checkout.shared?.repository as string, plan.repository.commonDir]));
  for (const link of repositories.flatMap(({ links }) => links)) rewriteLink({ areas: staging, moved }, link);
  for (const { checkout, names } of plans)
    for (const [from, to] of names) renameInFiles(locate(staging, checkout.gitDir), from, to);
  for (const { repository, isOriginal, ...plan } of linked) {
    const checkout = plan.checkout as SharedCheckout;
    const job = {
      ...{ checkout, token, repository, notices, signal, plan: { repository: repository.commonDir, isOriginal } },
      members: await filterPaced(entries, ({ path }) => isWithin(path, checkout.shared.members), signal),
      stream: (name: string) => reader.readJoined(entries, name),
    };
    await (await receiveObjects(job))();
    await addLfsObjects({ ...job, members: job.members.filter(({ path }) => !isWithin(path, checkout.gitDir)) });
    await addRerere(job);
  }
  return notices;
}

/** Refuses if a branch that is to move has moved, or been checked out elsewhere, since the plan was made. */
export async function requireBranchesAsPlanned({ repository, moves, ours }: RefPlan): Promise<void> {
  if (moves.length === 0) return;
  const inUse = await branchesInUse(repository, ours);
  const refs = moves.map(({ name }) => HEADS + name);
  const tips = await resolveNames({ gitDir: repository.commonDir }, refs);
  const busy = moves.find(({ name, from }, index) => inUse.has(name) || tips[index] !== from);
  if (!busy) return;
  const message = `the workspace is active: the branch ${quote(busy.name)} was just moved or checked out`;
  throw new WsArchiveError("ACTIVE", message, "let git finish, and run it again");
}

/** Once the objects are there. What cannot be put back for lack of them is taken off the plan. */
export async function moveRefs(plan: RefPlan, token: string): Promise<void> {
  const { repository, moves, ownRefs } = plan;
  const gitDir = repository.commonDir;
  await addLostBoundaries(plan, token);
  await withFolderLock(gitDir, {}, async () => {
    // In this order, or a branch that is made between the two would pass for a broken one.
    const filed = moves.map(({ name }) => name).filter((name) => hasRefFile(repository, HEADS + name));
    await requireBranchesAsPlanned(plan);
    const commands = moves.flatMap(({ name, from, to }) => {
      if (to === undefined) return `delete ${HEADS}${name} ${from}`;
      if (from !== undefined) return `update ${HEADS}${name} ${to} ${from}`;
      if (!filed.includes(name)) return `create ${HEADS}${name} ${to}`;
      // Git will not update a ref that it cannot resolve, such as one that a power cut has emptied. So no git
      // command is writing it either.
      replaceShared(repository, `${gitDir}/${HEADS}${name}`, token, `${to}\n`);
      return [];
    });
    if (commands.length > 0)
      await updateRefs({ gitDir: sideDoor(plan, token) }, commands, ["--create-reflog", "-m", WENT_BACK]);
  });
  if (ownRefs.length > 0) await updateRefs({ gitDir }, ownRefs);

  const oids = plan.lost.map(([, oid]) => oid);
  const there = new Set(await presentObjects({ gitDir }, repository.partial, oids));
  const made = await resolveNames(
    { gitDir },
    plan.lost.map(([ref]) => ref),
  );
  plan.lost = plan.lost.filter(([, oid], index) => there.has(oid) && made[index] === undefined);
  const creations = plan.lost.map(([ref, oid]) => `create ${ref} ${oid}`);
  if (creations.length > 0) await updateRefs({ gitDir }, creations, ["-m", "ws-archive: put back"]);
  await addBranchSettings(plan, token);
  plan.lostStash = await putBackStash(repository, plan.saved.stash, plan.lostStash, token);
}

/** Git drops a shallow boundary with its commit. Back without it, that commit would have parents that are nowhere. */
async function addLostBoundaries({ repository: { commonDir: gitDir }, saved }: RefPlan, token: string): Promise<void> {
  const known = new Set(readLines(`${gitDir}/shallow`));
  for (const oid of saved.shallow.filter((one) => !known.has(one))) {
    const args = ["rev-list", "--quiet", "--ignore-missing", "--single-worktree", oid, "--not", "--all", "--"];
    const isWhole = await git(args, { gitDir, slow: true }).then(
      () => true,
      ifDeclined(() => false),
    );
    if (!isWhole) await editShared(gitDir, "shallow", token, (text) => appended(text, `${oid}\n`));
  }
}

/**
 * Git logs a branch's move for the HEAD that is on it too, and a clone's own reflog is about to be checked and
 * replaced. So git is run in a git directory that has no checkout.
 */
function sideDoor({ repository, gitDir }: RefPlan, token: string): string {
  if (gitDir !== repository.commonDir || repository.refFormat !== "files") return repository.commonDir;
  const folder = `${gitDir}/${temporaryName(token, "refs")}`;
  makeFolders(repository, folder);
  writeAdopted(repository, `${folder}/commondir`, "..\n");
  writeAdopted(repository, `${folder}/HEAD`, `ref: ${HEADS}${temporaryName(token, "none")}\n`);
  return folder;
}

/** Git deletes a branch's settings with it, so they come back with it. */
async function addBranchSettings({ repository, saved, moves, lost }: RefPlan, token: string): Promise<void> {
  const created = [
    ...moves.flatMap(({ name, from }) => (from === undefined ? name : [])),
    ...lost.flatMap(([ref]) => branchOf(ref) ?? []),
  ];
  await editShared(repository.commonDir, "config", token, (text) => {
    const settings = parseGitConfig(text);
    return created
      .filter((name) => saved.settingsOf(name).length > 0 && sectionOf(settings, `branch.${name}`).length === 0)
      .reduce((all, name) => appended(all, formatSection("branch", name, saved.settingsOf(name))), text);
  });
}

/** Once the checkout's own git files are in place. */
export async function finishInPlace(plan: RefPlan, areas: Area[], token: string): Promise<Notice[]> {
  const { checkout, repository, gitDir } = plan;
  if (checkout.shared) makeWritable(gitDir);
  if (repository.refFormat === "reftable") await setHead(plan);
  // `git submodule deinit` takes away the way from a submodule's repository to its files.
  const hadWayBack = checkout.links.some(({ kind, file }) => kind === "worktree" && file.endsWith("/config"));
  if (hadWayBack && settingOf(repository.settings, "core.worktree") === undefined) {
    const way = relative(gitDir, homeOf(areas, checkout.prefix));
    await editShared(gitDir, "config", token, (text) => withSetting(text, "core", "worktree", way));
  }
  // A worktree that had lost its `.git` has a new registration now, and git allows one for a path.
  const owner = checkout.shared && ownerOf([], gitDir);
  if (owner === undefined) return [];
  return withFolderLock(repository.commonDir, {}, async () =>
    registeredAt(repository.commonDir, dirname(owner))
      .filter((other) => !isSamePlace(other, gitDir))
      .map((old) => setAside(repository, old, dirname(owner), token)),
  );
}

async function setHead({ checkout: { detached, head, branch }, gitDir, names }: RefPlan): Promise<void> {
  const now = await headRef(gitDir, "reftable");
  if (detached) {
    const isThere = now === undefined && (await resolveNames({ gitDir }, ["HEAD"]))[0] === head;
    if (!isThere && head !== undefined) await updateRefs({ gitDir }, [`update HEAD ${head}`], ["-m", WENT_BACK]);
  } else if (branch !== undefined) {
    const ref = HEADS + (names.get(branch) ?? branch);
    if (now !== ref) await gitAsOwner(["symbolic-ref", "-m", WENT_BACK, "HEAD", ref], { gitDir });
  }
}

export async function isAtHead({ gitDir, head }: CheckoutRecord, areas: Area[]): Promise<boolean> {
  const [now] = await resolveNames({ gitDir: homeOf(areas, gitDir) }, ["HEAD"]).catch(ifDeclined(() => []));
  return now === head || head === undefined;
}

/** Takes our temporary files and locks out of the repositories, wherever going back stopped. */
export async function releaseInPlace({ worktrees, held, token }: InPlaceTraces): Promise<void> {
  const repositories = worktrees
    .filter(({ repository }) => isRepository(repository))
    .map(({ repository }) => readRepository(repository));
  for (const repository of repositories) {
    await removeOurs(`${repository.commonDir}/${temporaryName(token, "refs")}`);
    await releaseHistory(repository, token);
  }
  for (const { gitDir, refs } of held.filter((one) => isRepository(one.gitDir))) {
    const there = new Set((await heldRefs(gitDir)).map(([ref]) => ref));
    const commands = refs.filter(([ref]) => !there.has(ref)).map(([ref, oid]) => `create ${ref} ${oid}`);
    if (commands.length > 0) await updateRefs({ gitDir, config: ["core.logAllRefUpdates=false"] }, commands);
  }
}
