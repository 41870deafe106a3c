// Reads the state of each checkout into the record. It changes nothing.
import { type Notice, WsArchiveError } from "../../report/errors.js";
import { plural, quote } from "../../report/text.js";
import type { Area, Entry } from "../../snapshot/entry.js";
import { type CheckoutRecord, type GitRecord, isGitRecord, sharedCheckouts } from "../../snapshot/git-record.js";
import { readRepository } from "../files/disk.js";
import { branchTips } from "../files/refs.js";
import { checkoutLinks, repositoryLinks } from "../links.js";
import { entryAt, now } from "../places.js";
import { complaintOf } from "../run.js";
import { staleLockNotice, staleLocks } from "../stale-locks.js";
import { mapTogether } from "../together.js";
import { type ReadOptions, readHistory } from "./history.js";
import { inwardNotices } from "./inward.js";
import type { CheckoutState, GitCheckout, GitLayout, GitState } from "./types.js";

export async function readGitState(
  layout: GitLayout,
  areas: Area[],
  entries: Entry[],
  options: ReadOptions,
): Promise<GitState> {
  const notices: Notice[] = [];
  let commits = 0;
  const checkouts = await mapTogether(layout.checkouts, async (checkout) => {
    const state = describe(areas, checkout);
    const isFirst = checkout === layout.checkouts[0];
    const problem = await readHistory(state, checkout, options).then(
      (found) => {
        if (isFirst) commits = found.commits;
        return found.problem;
      },
      (error) => {
        if (checkout.members !== undefined || complaintOf(error) === undefined) throw error;
        return complaintOf(error);
      },
    );
    // A repository that is saved whole loses nothing by being unreadable.
    if (problem !== undefined) {
      state.readable = false;
      notices.push(unclassified(checkout.path, problem));
    }
    return state;
  });
  const record = [...checkouts.map((checkout) => checkout.record), ...bareRecords(layout, areas)];
  if (!isGitRecord(JSON.parse(JSON.stringify(record)))) {
    throw new WsArchiveError("GIT_FAILED", "the git state cannot be recorded", "run git fsck in the workspace");
  }
  notices.push(...borrowingNotices(record));
  if (!options.keep) {
    const locks = await staleLocks(record, entries, new Date().toISOString());
    notices.push(...stashNotices(record), ...staleLockNotice(areas, locks, "archive"), ...inwardNotices(record, areas));
  }
  const branch = checkouts[0]?.record.branch;
  return { record, branch, commits, keep: options.keep ?? false, notices, layout, checkouts };
}

/** The refusal, unless the branches that the record names are still where they were. */
export async function branchMoved(record: GitRecord, signal?: AbortSignal): Promise<WsArchiveError | undefined> {
  const answers = await mapTogether(sharedCheckouts(record), async ({ shared: { repository, branches, damaged } }) => {
    const tips = await branchTips(
      { gitDir: repository, signal },
      branches.map(({ name }) => name),
    );
    // Git gives no tip for a branch whose commit it cannot read.
    return branches.every(({ tip }, index) => tip === tips[index] || (damaged && tips[index] === undefined));
  });
  if (answers.every(Boolean)) return undefined;
  const message = "the workspace is active: its branch keeps moving";
  return new WsArchiveError("ACTIVE", message, "let git finish, and run it again");
}

/** The same for two records that hold the same state. A fetch moves the base and the upstream, and changes no work. */
export function gitEssence(record: GitRecord): unknown[] {
  return record.map(({ prefix, kind, head, branch, detached, operation, shared }) => {
    const branches = shared?.branches
      .filter(({ idle }) => !idle)
      .map(({ name, tip, settings }) => [name, tip, settings]);
    const { repository, privateDir, identity, stash, damaged, rerere } = shared ?? {};
    const ofShared = [branches, repository, privateDir, identity, stash, damaged, rerere];
    return [prefix, kind, head, branch, detached, operation, ofShared];
  });
}

export function unclassified(path: string, reason: string): Notice {
  const message = `Git's view of ${quote(path)} could not be read (${reason}); its files are saved, but not marked as changed, untracked or ignored.`;
  return { code: "git-unreadable", message, paths: [path] };
}

function describe(areas: Area[], checkout: GitCheckout): CheckoutState {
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
    reflogs: [],
    changedBlobs: new Set(),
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

function stashNotices(record: GitRecord): Notice[] {
  const count = record.flatMap(({ shared }) => shared?.stash ?? []).length;
  const message = `The snapshot holds ${plural(count, "stash entry", "stash entries")} made in this workspace. The repository's stash is left as it is.`;
  return count === 0 ? [] : [{ code: "stash-saved", message }];
}
