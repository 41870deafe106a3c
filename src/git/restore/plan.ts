// Decides where each worktree's git state goes, and refuses what can be seen to fail. It changes nothing.
import { basename, dirname, resolve } from "node:path";
import { WsArchiveError } from "../../report/errors.js";
import { quote, shellWord } from "../../report/text.js";
import { type Area, areaOf } from "../../snapshot/entry.js";
import type { RestorePlan } from "../../snapshot/git-plans.js";
import { type GitRecord, neededBase, type SharedCheckout, sharedCheckouts } from "../../snapshot/git-record.js";
import { wasHeldIn } from "../bases.js";
import { findRepository, isFolder, readRepository, repositoryIdOf } from "../files/disk.js";
import { presentObjects } from "../files/refs.js";
import { isAtLeast, requireGit } from "../run.js";
import { mapTogether, together } from "../together.js";

export interface PlanOptions {
  repo?: string | undefined;
  filesOnly?: boolean | undefined;
  /** See `WorktreePlan`. */
  mayBeInUse?: boolean | undefined;
  originalPaths: string[];
  workspaceId?: string | undefined;
  snapshotId: string;
  token: string;
  signal?: AbortSignal | undefined;
}

const NEW_GIT = "2.48";
const OR_FILES = "or restore the files without git state with --files-only";

export async function planRestore(record: GitRecord, roots: Area[], options: PlanOptions): Promise<RestorePlan> {
  const { token, originalPaths, filesOnly = false } = options;
  const plan: RestorePlan = { token, filesOnly, originalPaths, privateAreas: [], worktrees: [] };
  const checkouts = filesOnly ? [] : sharedCheckouts(record);
  if (checkouts.length === 0) return plan;
  const targets = chooseRepositories(checkouts, options.repo);
  const isNew = requireGit(options.signal).then((version) => isAtLeast(version, NEW_GIT));
  [, plan.worktrees] = await together([
    isNew,
    mapTogether(checkouts, async (checkout) => {
      requireHead(checkout);
      const repository = targets.get(checkout.shared.repository);
      if (repository === undefined && !checkout.shared.complete) throw repositoryMissing(checkout.shared);
      const isOriginal = repository !== undefined && (await checkRepository(checkout, repository, isNew, options));
      return { repository, isOriginal, mayBeInUse: options.mayBeInUse, hasNewGit: await isNew, created: [] };
    }),
  ]);
  plan.privateAreas = checkouts.map(({ gitDir, prefix, shared }, index) => {
    const repository = plan.worktrees[index]?.repository;
    if (repository === undefined) {
      const location = `${(areaOf(roots, prefix) ?? (roots[0] as Area)).location}-git-${index}`;
      return { name: gitDir, path: location, location };
    }
    const path = `${repository}/worktrees/${basename(shared.privateDir)}`;
    return { name: gitDir, path, location: `${repository}/ws-archive-${token}-${index}` };
  });
  return plan;
}

/** Where each recorded repository is now. `repo` stands for the first that is gone, or else for the first. */
function chooseRepositories(checkouts: SharedCheckout[], repo: string | undefined): Map<string, string | undefined> {
  const recorded = checkouts.map(({ shared }) => shared.repository);
  const targets = new Map(
    recorded.map((path) => [path, findRepository(basename(path) === ".git" ? dirname(path) : path)]),
  );
  if (repo === undefined) return targets;
  const chosen = isFolder(repo) ? findRepository(resolve(repo)) : undefined;
  if (chosen === undefined) {
    const hint = `give --repo the top folder of a clone, ${OR_FILES}`;
    throw new WsArchiveError("REPOSITORY_MISSING", `${quote(repo)} is not a git repository`, hint, { paths: [repo] });
  }
  return targets.set(recorded.find((path) => targets.get(path) === undefined) ?? (recorded[0] as string), chosen);
}

/** Refuses a repository that cannot take the worktree. Returns whether it is the original one. */
export async function checkRepository(
  checkout: SharedCheckout,
  gitDir: string,
  canConvert: boolean | Promise<boolean>,
  { workspaceId, snapshotId, signal }: Pick<PlanOptions, "workspaceId" | "snapshotId" | "signal">,
): Promise<boolean> {
  const { objectFormat, refFormat, refStore, partial } = readRepository(gitDir);
  if (refStore !== undefined) {
    const problem = `keeps the refs of its worktrees in ${quote(refStore)} (extensions.refStorage)`;
    throw mismatch(gitDir, problem, "name another clone with --repo DIR, get the commits with ws-archive fetch");
  }
  if (objectFormat !== checkout.objectFormat) {
    const problem = `names objects by ${objectFormat}, and the snapshot by ${checkout.objectFormat}`;
    throw mismatch(gitDir, problem, "name a clone of the same project with --repo DIR");
  }
  if (refFormat !== checkout.refFormat && !(await canConvert)) {
    const problem = `keeps refs as ${refFormat}, and the snapshot as ${checkout.refFormat}`;
    throw mismatch(gitDir, problem, `restore to an empty place with git ${NEW_GIT} or later, which can convert them`);
  }
  const base = neededBase(checkout);
  const isSame = repositoryIdOf(gitDir) === checkout.shared.identity;
  if (base === undefined) return isSame;
  const [[found], isHeld] = await together([
    presentObjects({ gitDir, signal }, partial, [base]),
    !isSame && wasHeldIn(gitDir, { workspaceId, snapshotId, signal }, base),
  ]);
  if (found === undefined)
    throw historyIncomplete(gitDir, `it lacks the commit ${base.slice(0, 12)} that the work is based on`);
  return isSame || isHeld;
}

export function requireHead({ shared }: SharedCheckout): void {
  const problem = "kept the worktree's HEAD in a place of its own (extensions.refStorage), so the snapshot lacks it";
  if (shared.refsOutside) throw mismatch(shared.repository, problem, "get the commits with ws-archive fetch");
}

export function historyIncomplete(repository: string, problem: string, or = OR_FILES): WsArchiveError {
  const fetch = `git -C ${shellWord(repository)} fetch, with --unshallow in a shallow clone`;
  return new WsArchiveError(
    "HISTORY_INCOMPLETE",
    `the history in ${quote(repository)} is incomplete: ${problem}`,
    `fetch it (${fetch}), name another clone with --repo DIR, ${or}`,
    { paths: [repository] },
  );
}

function mismatch(repository: string, problem: string, remedy: string): WsArchiveError {
  const message = `the repository ${quote(repository)} ${problem}`;
  return new WsArchiveError("REPOSITORY_MISMATCH", message, `${remedy}, ${OR_FILES}`, { paths: [repository] });
}

function repositoryMissing({ repository, remote }: SharedCheckout["shared"]): WsArchiveError {
  const [flags, folder] = basename(repository) === ".git" ? ["", dirname(repository)] : [" --bare", repository];
  const clone = remote
    ? `run git clone${flags} -- ${shellWord(remote.url)} ${shellWord(folder)} and try again; or `
    : "";
  const hint = `${clone}name its new place with --repo DIR (with --all, --map OLD=NEW), ${OR_FILES}`;
  return new WsArchiveError("REPOSITORY_MISSING", `the repository ${quote(repository)} is gone`, hint, {
    paths: [repository],
  });
}
