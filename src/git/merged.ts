// Whether a branch has had commits that no trunk had when it began, and which trunk now has them all.
import type { CheckoutRecord } from "../snapshot/git-record.js";
import { type ReflogEntry, readReflog } from "./files/ref-history.js";
import { HEADS } from "./files/refs.js";
import { findLanding, type Landing } from "./landed.js";
import { type GitCall, gitLines, gitText, ifDeclined } from "./run.js";
import type { Trunk, Trunks } from "./trunks.js";

export interface Standing {
  /** The commits on HEAD that no trunk has. */
  commits: number;
  mergedInto?: string | undefined;
}

const MAKES_COMMIT = /^(commit|cherry-pick|revert|am)( \((amend|initial|cherry-pick)\))?: /;
const ENDS_REBASE = /(?:\(finish\)| finished): \S+ onto ([0-9a-f]+)$/;
const MOVES_TO = /^(?:branch: (?:Created from|Reset to)|reset: moving to|merge) ([^\s:]+)/;
const PULLS = /^pull (?:-\S+ )*[^\s-]\S* ([^\s:-][^\s:]*): /;

/** Where git cannot tell, as in a shallow or a partial clone, a branch is not merged. `moves` is HEAD's reflog. */
export async function findStanding(
  commonDir: string,
  { branch, head, operation, refFormat }: CheckoutRecord,
  trunks: Trunks,
  moves: ReflogEntry[],
  signal?: AbortSignal,
): Promise<Standing> {
  if (head === undefined) return { commits: 0 };
  const call = { gitDir: commonDir, signal, slow: true };
  // A trunk's own worktree is compared with the remotes, if there are any.
  const isTrunk = branch !== undefined && trunks.isTrunk(branch);
  const remote = trunks.all.filter(({ ref }) => !ref.startsWith(HEADS));
  const all = isTrunk && remote.length > 0 ? remote : trunks.all;
  const commits = await countBeyond(call, head, all).catch(ifDeclined(() => undefined));
  if (commits === undefined || branch === undefined || isTrunk || operation || all.length === 0)
    return { commits: commits ?? 0 };
  const reflog = await readReflog(commonDir, refFormat, HEADS + branch, signal);
  const lastOwn = lastMadeOn(reflog) ?? madeBeforeNaming(moves, branch);
  const taken = reflog.findLast((entry) => takesOver(entry, trunks));
  if (lastOwn === undefined && taken === undefined && beganHere(reflog, branch)) return { commits };

  async function landingOf(tip: string, beyond: number): Promise<Landing | "missing" | "adds-nothing"> {
    if (beyond > 0) return findLanding(call, tip, all);
    const [trunk] = await containing(call, tip, all);
    return trunk ? { trunk, commit: tip } : "missing";
  }

  async function decide(tip: string, beyond: number): Promise<Trunk | undefined> {
    let found = await landingOf(tip, beyond);
    if (found === "missing") return undefined;
    const own = lastOwn ?? taken?.oid ?? tip;
    // It has since moved to a trunk: after its commits landed, or in giving them up.
    if (own !== tip && (beyond === 0 || found === "adds-nothing"))
      found = await landingOf(own, await countBeyond(call, own, all));
    if (typeof found === "string") return undefined;
    if (lastOwn !== undefined) return found.trunk;

    // The commits are other people's, or there is no reflog to go by.
    const { trunk, commit } = found;
    const had = (at: number): Promise<boolean | undefined> => hadAt(call, trunk, commit, at);
    if (taken && !beganAsItself(reflog, branch as string) && (await had(taken.time - 1000))) return undefined;
    if (commit !== own || (taken && (await had(taken.time)) === false)) return trunk;
    // That they were a branch's own still shows where a merge brought them in.
    for (const { tip: end } of await containing(call, own, all))
      if (await isOnMainLine(call, own, end)) return undefined;
    return trunk;
  }
  return { commits, mergedInto: (await decide(head, commits).catch(ifDeclined(() => undefined)))?.name };
}

async function countBeyond(call: GitCall, commit: string, trunks: Trunk[]): Promise<number> {
  const tips = new Set(trunks.map(({ tip }) => tip));
  return tips.has(commit) ? 0 : Number(await gitText(["rev-list", "--count", commit, "--not", ...tips, "--"], call));
}

async function containing(call: GitCall, commit: string, trunks: Trunk[]): Promise<Trunk[]> {
  const args = ["for-each-ref", "--format=%(refname)", "--contains", commit, ...trunks.map(({ ref }) => ref)];
  const refs = await gitLines(args, call);
  return trunks.filter(({ ref }) => refs.includes(ref));
}

/** By the trunk's reflog, which has whole seconds. Undefined if it has none. */
async function hadAt(call: GitCall, { ref }: Trunk, commit: string, time: number): Promise<boolean | undefined> {
  const args = ["rev-list", "-1", commit, `^${ref}@{${time / 1000}}`, "--"];
  return gitText(args, call).then(
    (beyond) => beyond === "",
    ifDeclined(() => undefined),
  );
}

/** A rebase makes the branch's commits anew, and with other changes where it met a conflict. */
function lastMadeOn(reflog: ReflogEntry[]): string | undefined {
  const isMade = ({ message }: ReflogEntry): boolean => MAKES_COMMIT.test(message);
  const isRemade = ({ oid, message }: ReflogEntry): boolean => (ENDS_REBASE.exec(message)?.[1] ?? oid) !== oid;
  return reflog.some(isMade) ? reflog.findLast((entry) => isMade(entry) || isRemade(entry))?.oid : undefined;
}

/** Commits made on a detached HEAD are the own commits of the branch that was then begun there. */
function madeBeforeNaming(moves: ReflogEntry[], branch: string): string | undefined {
  const isNamed = ({ oid }: ReflogEntry, next: ReflogEntry | undefined): boolean =>
    next?.oid === oid && next.message === `checkout: moving from ${oid} to ${branch}`;
  return moves.findLast((move, at) => MAKES_COMMIT.test(move.message) && isNamed(move, moves[at + 1]))?.oid;
}

/** A branch takes over the commits of a remote's branch that is no trunk, as one that is checked out for review does. */
function takesOver({ message }: ReflogEntry, { isTrunk, onRemote }: Trunks): boolean {
  const source = MOVES_TO.exec(message)?.[1] ?? "";
  const theirs = source === "FETCH_HEAD" ? source : (onRemote(source) ?? PULLS.exec(message)?.[1]);
  return theirs !== undefined && !/^HEAD$|[~^]|@\{/.test(theirs) && !isTrunk(theirs);
}

function beganHere(reflog: ReflogEntry[], branch: string): boolean {
  return Boolean(reflog[0]?.message.startsWith("branch: Created from ")) && !beganAsItself(reflog, branch);
}

/** A branch that was made from a remote's branch of the same name is that one, whenever it was merged. */
function beganAsItself([first]: ReflogEntry[], branch: string): boolean {
  return Boolean(first?.message.endsWith(`/${branch}`));
}

async function isOnMainLine(call: GitCall, commit: string, trunk: string): Promise<boolean> {
  const line = await gitLines(["rev-list", "--first-parent", "--parents", trunk, `^${commit}`, "--"], call);
  return line.length === 0 || line.at(-1)?.split(" ")[1] === commit;
}
