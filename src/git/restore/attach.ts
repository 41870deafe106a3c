// Makes the staged trees of a restore into checkouts again: objects first, then branches, links and registration.
import { basename } from "node:path";
import { damaged, type Notice } from "../../report/errors.js";
import { quote, quoteSome } from "../../report/text.js";
import { type Area, areaOf, type Entry, homeOf, locate } from "../../snapshot/entry.js";
import type { RestorePlan, WorktreePlan } from "../../snapshot/git-plans.js";
import { type CheckoutRecord, type GitRecord, sharedCheckouts } from "../../snapshot/git-record.js";
import * as fs from "../../system/fs.js";
import { isWithin } from "../../system/names.js";
import { withFolderLock } from "../../system/platform/lock.js";
import { filterPaced } from "../../system/threads/pace.js";
import { isOn } from "../files/config.js";
import { hasHead, isRepository, readRepository } from "../files/disk.js";
import { restoreBranches, undoBranches, wasRenamed } from "./branches.js";
import { addExcludes, addExtensions, addRerere } from "./extras.js";
import { addHistory, type ReceivedPacks, releaseHistory } from "./history.js";
import type { AttachJob } from "./job.js";
import { type Install, releaseObjects } from "./objects.js";
import { freeRegistration, register, undoRegistrations, unlockRegistrations, vacatePath } from "./registration.js";
import { type NewPlace, removeGitFile, rewriteLink } from "./relink.js";
import { convertRefs, makeRepository } from "./reshape.js";
import { makeWritable, withGitIn } from "./staged.js";

export interface AttachOptions {
  roots: Area[];
  /** The snapshot's whole entry list. */
  entries: Entry[];
  /** The bytes of a member, such as `git/0/pack`. */
  stream(name: string): AsyncIterable<Uint8Array>;
  /** Called before a step that `undoRestore` must know of. */
  savePlan(plan: RestorePlan): Promise<void>;
  /** What `receivePacks` gave, if it was called beforehand. */
  received?: ReceivedPacks | undefined;
  signal?: AbortSignal | undefined;
}

export interface GitOutcome {
  /** One for each outcome that differs from the archived state. */
  notices: Notice[];
  checkouts: RestoredCheckout[];
}

/** How one git checkout came back. */
export interface RestoredCheckout {
  /** Its top folder. */
  path: string;
  /** What it is now. `files` is a folder with no git state. */
  kind: Exclude<CheckoutRecord["kind"], "bare"> | "files";
  /** The commit at HEAD. */
  head?: string | undefined;
  /** The branch that it is on. */
  branch?: string | undefined;
  /** The branch that it was archived on, if that is not `branch`. */
  archivedBranch?: string | undefined;
  /** The merge, rebase or the like that is in progress. */
  operation?: CheckoutRecord["operation"];
  /** The common directory of a linked worktree, if it lies outside the workspace. */
  repository?: string | undefined;
  /** Where that was, if it is not `repository`. */
  archivedRepository?: string | undefined;
}

/** The private areas are moved away from their `location`, so their folders' modes must have been set before. */
export async function attach(plan: RestorePlan, record: GitRecord, options: AttachOptions): Promise<GitOutcome> {
  const { roots, stream, signal } = options;
  const stray = record.find(({ prefix }) => !areaOf(roots, prefix) && !isWithin(prefix, "git"));
  if (stray) throw damaged(`the manifest has a checkout at ${quote(stray.prefix)}, which is in none of its roots`);
  const notices = options.received?.notices ?? [];
  const privateAreas = plan.privateAreas.map((area) => ({ ...area }));
  const destination: NewPlace = { areas: [...roots, ...privateAreas], moved: new Map() };
  const changes = new Map<CheckoutRecord, Partial<RestoredCheckout>>();
  const gitEntries = await filterPaced(options.entries, ({ path }) => path.startsWith("git/"), signal);

  for (const [index, checkout] of sharedCheckouts(plan.filesOnly ? [] : record).entries()) {
    const area = privateAreas[index] as Area;
    const job = {
      ...{ checkout, stream, notices, signal, token: plan.token, staged: area.location },
      plan: plan.worktrees[index] as WorktreePlan,
      path: homeOf(roots, checkout.prefix),
      members: gitEntries.filter(({ path }) => isWithin(path, checkout.shared.members)),
      save: () => options.savePlan(plan),
    };
    if (!hasHead(area.location)) throw damaged(`${quote(area.name)} has no HEAD`);
    makeWritable(area.location);
    const { repository } = job.plan;
    const change =
      repository === undefined
        ? await attachAlone(job, area, destination)
        : await attachLinked(
            { ...job, repository: readRepository(repository) },
            area,
            destination,
            options.received?.installs[index],
          );
    changes.set(checkout, change);
  }

  for (const checkout of record.filter((item) => !changes.has(item))) {
    if (isOrphan(checkout, plan, destination.areas) && removeGitFile(roots, checkout.prefix)) {
      changes.set(checkout, { kind: "files", head: undefined, branch: undefined, operation: undefined });
    }
  }
  for (const checkout of record) {
    const isDone = (kind: string): boolean => checkout.shared !== undefined && kind.endsWith("dir");
    for (const link of checkout.links) if (!isDone(link.kind)) rewriteLink(destination, link);
  }

  const checkouts = record.flatMap((checkout): RestoredCheckout[] => {
    const { prefix, kind, head, branch, operation } = checkout;
    if (kind === "bare" || !areaOf(roots, prefix)) return [];
    return [{ path: homeOf(roots, prefix), kind, head, branch, operation, ...changes.get(checkout) }];
  });
  const paths = checkouts.filter(({ kind }) => kind === "files").map(({ path }) => path);
  if (paths.length > 0) {
    const message = `Only the files of ${quoteSome(paths)} were restored: there is no .git, and the git state stays where it was.`;
    notices.push({ code: "files-only", message, paths });
  }
  return { notices, checkouts };
}

async function attachLinked(
  job: AttachJob,
  area: Area,
  destination: NewPlace,
  install: Install | undefined,
): Promise<Partial<RestoredCheckout>> {
  const { checkout, plan, notices } = job;
  const { commonDir, refFormat } = job.repository;
  const { repository: archived, privateDir } = checkout.shared;
  destination.moved.set(archived, commonDir);
  if (commonDir !== archived || !plan.isOriginal) {
    const which = plan.isOriginal
      ? `the repository that was at ${quote(archived)}`
      : "not the clone it was archived from";
    const message = `The worktree now belongs to ${quote(commonDir)}, which is ${which}.`;
    notices.push({ code: plan.isOriginal ? "repository-moved" : "repository-replaced", message, paths: [commonDir] });
  }
  await addHistory(job, install);
  if (refFormat !== checkout.refFormat) {
    await withGitIn(job, () => convertRefs(job));
    const message = `The worktree's refs were converted from ${checkout.refFormat} to ${refFormat}, which the repository uses.`;
    notices.push({ code: "refs-converted", message });
  }
  // Another restore must not take the same branch or name before this one is registered.
  const renamed = await withFolderLock(commonDir, { signal: job.signal }, async () => {
    const deleted = vacatePath(job).filter((earlier) => !wasRenamed(earlier));
    const names = await restoreBranches(job, deleted);
    await addRerere(job);
    await addExcludes(job);
    await addExtensions(job);
    area.path = freeRegistration(commonDir, basename(privateDir), !plan.mayBeInUse);
    // Git before 2.48 takes a relative path here for a checkout that is gone.
    const mayBeRelative = isOn(job.repository.settings, "extensions.relativeworktrees");
    for (const link of checkout.links) {
      if (link.kind === "gitdir") rewriteLink(destination, link, mayBeRelative);
      else if (link.kind === "commondir") rewriteLink(destination, link);
    }
    await register(job, area.path);
    area.location = area.path;
    return names;
  });
  const archivedRepository = commonDir === archived ? undefined : archived;
  const branch = checkout.branch && renamed.get(checkout.branch);
  return { ...(branch && { branch, archivedBranch: checkout.branch }), repository: commonDir, archivedRepository };
}

/** With its repository gone and the whole history at hand, the private directory becomes the checkout's `.git`. */
async function attachAlone(
  start: Omit<AttachJob, "repository">,
  area: Area,
  { areas }: NewPlace,
): Promise<Partial<RestoredCheckout>> {
  const { prefix, shared } = start.checkout;
  await withGitIn(start, async () => {
    await makeRepository(start);
    const job = { ...start, repository: readRepository(start.staged) };
    await addHistory(job);
    await restoreBranches(job, []);
    await addRerere(job);
    await addExcludes(job);
  });
  if (!removeGitFile(areas, prefix)) throw damaged(`${quote(prefix)} has no .git file`);
  fs.rename(area.location, locate(areas, `${prefix}/.git`));
  Object.assign(area, { path: `${start.path}/.git`, location: locate(areas, `${prefix}/.git`) });
  const message = `The repository ${quote(shared.repository)} is gone, so ${quote(start.path)} is now a repository of its own, made from the history in the snapshot.`;
  start.notices.push({ code: "made-standalone", message, paths: [start.path] });
  return { kind: "standalone", archivedRepository: shared.repository };
}

/** Whether a checkout's `.git` file would point at a git directory that is not restored, or that another one uses. */
function isOrphan({ gitDir, prefix }: CheckoutRecord, plan: RestorePlan, areas: Area[]): boolean {
  if (!gitDir.startsWith("/")) return !areaOf(areas, gitDir);
  const root = areas.findIndex((area) => isWithin(prefix, area.name));
  const original = `${plan.originalPaths[root]}${prefix.slice(areas[root]?.name.length)}/.git`;
  return plan.filesOnly || (root >= 0 && fs.exists(original));
}

/** Lets git treat the restored worktrees like any other. Safe to repeat. */
export async function finishRestore({ worktrees, token }: RestorePlan): Promise<void> {
  for (const repository of new Set(worktrees.flatMap((worktree) => worktree.repository ?? []))) {
    await unlockRegistrations(repository, token);
    await releaseObjects(repository, token);
  }
}

/** Takes back what `attach` did to repositories, wherever it stopped. Safe to repeat. */
export async function undoRestore({ worktrees, token }: RestorePlan): Promise<void> {
  for (const worktree of worktrees) {
    const commonDir = worktree.repository;
    if (commonDir === undefined || !isRepository(commonDir)) continue;
    const repository = readRepository(commonDir);
    await releaseHistory(repository, token);
    await withFolderLock(commonDir, {}, async () => {
      await undoRegistrations(commonDir, token);
      await undoBranches(repository, worktree, token);
    });
  }
}
