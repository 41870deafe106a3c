// Reads the state of each checkout into the record. It changes nothing.
import { type Notice, WsArchiveError } from "../../report/errors.js";
import { quote } from "../../report/text.js";
import type { Area, Entry } from "../../snapshot/entry.js";
import {
  type CheckoutRecord,
  type GitRecord,
  isGitRecord,
  type SharedRecord,
  sharedCheckouts,
} from "../../snapshot/git-record.js";
import { isOn, sectionOf } from "../files/config.js";
import { identityOf, namesIn, type Repository, readLines, readRepository, readText } from "../files/disk.js";
import { branchesHeld, branchLeft, branchOf, HEADS, headRef, operationIn, resolveNames } from "../files/refs.js";
import { defaultBranchRefs, isMirror, type Remote, remotesOf, upstreamRef } from "../files/remotes.js";
import { checkoutLinks, repositoryLinks } from "../links.js";
import { entryAt, now } from "../places.js";
import { complaintOf, type GitCall, gitText, ifDeclined } from "../run.js";
import { mapTogether, together } from "../together.js";
import type { Checkout, CheckoutState, GitLayout, GitState } from "./types.js";

export interface ReadOptions {
  fullHistory?: boolean | undefined;
  signal?: AbortSignal | undefined;
}

export async function readGitState(
  layout: GitLayout,
  areas: Area[],
  _entries: Entry[],
  options: ReadOptions,
): Promise<GitState> {
  const notices: Notice[] = [];
  const checkouts = await mapTogether(layout.checkouts, async (checkout) => {
    const state = describe(areas, checkout);
    try {
      await readRefs(state, checkout, options);
    } catch (error) {
      // A repository that is saved whole loses nothing by being unreadable.
      if (checkout.members !== undefined || complaintOf(error) === undefined) throw error;
      state.readable = false;
      notices.push(unclassified(checkout.path, complaintOf(error) as string));
    }
    return state;
  });
  const record = [...checkouts.map((checkout) => checkout.record), ...bareRecords(layout, areas)];
  if (!isGitRecord(JSON.parse(JSON.stringify(record)))) {
    throw new WsArchiveError("GIT_FAILED", "the git state cannot be recorded", "run git fsck in the workspace");
  }
  notices.push(...borrowingNotices(record));
  const [first] = checkouts;
  const commits = first?.readable ? await countCommits(first, options.signal) : 0;
  return { record, branch: first?.record.branch, commits, notices, layout, checkouts };
}

/** Whether the branches that the record names are still where they were. */
export async function sharedStateUnchanged(record: GitRecord, signal?: AbortSignal): Promise<boolean> {
  const answers = await mapTogether(sharedCheckouts(record), async ({ shared: { repository, branches } }) => {
    const refs = branches.map(({ name }) => HEADS + name);
    const tips = await resolveNames({ gitDir: repository, signal }, refs);
    return branches.every(({ tip }, index) => tip === tips[index]);
  });
  return answers.every(Boolean);
}

export function unclassified(path: string, reason: string): Notice {
  const message = `Git's view of ${quote(path)} could not be read (${reason}); its files are saved, but not marked as changed, untracked or ignored.`;
  return { code: "git-unreadable", message, paths: [path] };
}

function describe(areas: Area[], checkout: Checkout): CheckoutState {
  const { prefix, kind, path, gitDir, commonDir } = checkout;
  const repository = readRepository(now(areas, commonDir));
  const { objectFormat, refFormat } = repository;
  const links = checkoutLinks(areas, checkout);
  return {
    record: { prefix, kind, gitDir: entryAt(areas, gitDir) ?? gitDir, objectFormat, refFormat, links },
    path,
    gitDir: now(areas, gitDir),
    workTree: now(areas, path),
    repository,
    readable: true,
    changedBlobs: new Set(),
  };
}

async function readRefs(state: CheckoutState, checkout: Checkout, { fullHistory, signal }: ReadOptions): Promise<void> {
  const { record, gitDir, repository } = state;
  const { settings, refFormat } = repository;
  const call = { gitDir, signal };
  const [symbolic, operation] = await together([
    headRef(gitDir, refFormat, signal),
    operationIn(gitDir, refFormat, signal),
  ]);
  const branch = branchOf(symbolic) ?? branchLeft(gitDir);
  const held = branchesHeld(gitDir, symbolic);
  const remotes = remotesOf(settings);
  const upstream = branch === undefined ? undefined : upstreamRef(settings, branch);
  const names = ["HEAD", ...held.map((name) => HEADS + name), ...remotes.flatMap(defaultBranchRefs)];
  if (upstream !== undefined) names.push(upstream);
  const oids = await resolveNames(call, names);
  const tipOf = (ref: string | undefined): string | undefined => (ref ? oids[names.indexOf(ref)] : undefined);

  const head = tipOf("HEAD");
  const trunkOf = (remote: Remote): string | undefined => defaultBranchRefs(remote).map(tipOf).find(Boolean);
  const remote = remotes.find(trunkOf) ?? remotes[0];
  const base = await mergeBase(call, head, remote && trunkOf(remote));
  Object.assign(record, { head, branch, detached: symbolic === undefined, operation, base, upstream: tipOf(upstream) });
  if (checkout.members === undefined) return;
  record.shared = {
    members: checkout.members,
    repository: checkout.commonDir,
    privateDir: checkout.gitDir,
    complete: Boolean(fullHistory) || base === undefined || isMirror(settings),
    branches: held.map((name) => ({ name, tip: tipOf(HEADS + name), settings: sectionOf(settings, `branch.${name}`) })),
    remote,
    ...readSharedFiles(gitDir, repository),
  };
}

async function mergeBase(
  call: GitCall,
  head: string | undefined,
  trunk: string | undefined,
): Promise<string | undefined> {
  if (head === undefined || trunk === undefined) return undefined;
  if (head === trunk) return head;
  return (await gitText(["merge-base", head, trunk], { ...call, accept: [1], slow: true })) || undefined;
}

function readSharedFiles(
  gitDir: string,
  { commonDir, settings, partial }: Repository,
): Pick<SharedRecord, "identity" | "partial" | "shallow" | "extensions" | "exclude" | "rerere"> {
  const conflicts = (readText(`${gitDir}/MERGE_RR`) ?? "")
    .split("\0")
    .map((line) => /^[0-9a-f]{40,64}/.exec(line)?.[0]);
  return {
    identity: identityOf(commonDir),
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

/** Git directories that no checkout of the workspace uses as its own, but that hold links. */
function bareRecords({ checkouts, repositories }: GitLayout, areas: Area[]): CheckoutRecord[] {
  const used = new Set(checkouts.map(({ gitDir }) => gitDir));
  return repositories.flatMap((path): CheckoutRecord[] => {
    const links = used.has(path) ? [] : repositoryLinks(areas, path);
    if (links.length === 0) return [];
    const prefix = entryAt(areas, path) as string;
    const { objectFormat, refFormat } = readRepository(now(areas, path));
    return [{ prefix, kind: "bare", gitDir: prefix, objectFormat, refFormat, links }];
  });
}

function borrowingNotices(record: GitRecord): Notice[] {
  const outside = record.flatMap(({ links }) =>
    links.filter((link) => link.kind === "alternate" && link.target[0] === "/"),
  );
  return [...new Set(outside.map((link) => link.target))].map((lender) => ({
    code: "borrowed-objects",
    message: `A repository in the workspace borrows objects from ${quote(lender)}; those are not in the snapshot.`,
    paths: [lender],
  }));
}

async function countCommits({ record: { head, base }, gitDir }: CheckoutState, signal?: AbortSignal): Promise<number> {
  if (head === undefined || head === base) return 0;
  const range = base === undefined ? [head] : [head, `^${base}`];
  return Number(
    await gitText(["rev-list", "--count", ...range, "--"], { gitDir, signal, slow: true }).catch(ifDeclined(() => 0)),
  );
}
