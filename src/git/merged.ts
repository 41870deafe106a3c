// Whether the remote's default branch has all that a branch did: by ancestry, or as a squash or a rebase.
import { createHash, type Hash } from "node:crypto";
import type { CheckoutRecord } from "../snapshot/git-record.js";
import { encodeName } from "../system/names.js";
import { readRepository } from "./files/disk.js";
import { type ReflogEntry, readReflog } from "./files/reflog.js";
import { HEADS } from "./files/refs.js";
import { defaultBranchRefs, remotesOf } from "./files/remotes.js";
import { asInput, type GitCall, gitLines, gitRecords, gitText, ifDeclined } from "./run.js";
import { together } from "./together.js";

/** The remote's default branch. */
export interface Trunk {
  name: string;
  tip: string;
}

/** What a commit changes: a hash for each file, of its name, its mode and the lines that go and come. */
type Change = Set<string>;

/** A squash is looked for among this many of the trunk's commits to the branch's files, the oldest first. */
const MOST_CANDIDATES = 2000;
const MAKES_COMMIT = /^(commit|cherry-pick|revert|am)( \((amend|initial|cherry-pick)\))?: /;
const ENDS_REBASE = /(?:\(finish\)| finished): \S+ onto ([0-9a-f]+)$/;

export async function findTrunk(commonDir: string, signal?: AbortSignal): Promise<Trunk | undefined> {
  const refs = remotesOf(readRepository(commonDir).settings).flatMap(defaultBranchRefs);
  if (refs.length === 0) return undefined;
  const args = ["for-each-ref", "--format=%(refname) %(objectname) %(symref)", ...refs];
  const lines = await gitLines(args, { gitDir: commonDir, signal }).catch(ifDeclined(() => []));
  const line = refs.map((ref) => lines.find((found) => found.startsWith(`${ref} `))).find(Boolean);
  const [ref = "", tip, target] = line?.split(" ") ?? [];
  return tip === undefined ? undefined : { name: (target || ref).slice(ref.lastIndexOf("/") + 1), tip };
}

/** Where git cannot tell, as in a shallow or a partial clone, the answer is no. `moves` is HEAD's reflog. */
export async function isMerged(
  commonDir: string,
  { branch, head, base, operation, refFormat }: CheckoutRecord,
  trunk: Trunk | undefined,
  moves: ReflogEntry[],
  signal?: AbortSignal,
): Promise<boolean> {
  if (!trunk || !branch || !head || !base || operation || branch === trunk.name) return false;
  const call = { gitDir: commonDir, signal, slow: true };
  const reflog = await readReflog(commonDir, refFormat, HEADS + branch, signal);
  const lastOwn = lastMadeOn(reflog) ?? madeBeforeNaming(moves, branch);
  if (lastOwn === undefined && beganHere(reflog, branch)) return false;

  async function decide(tip: string, trunkTip: string, fork: string): Promise<boolean> {
    const found = tip === fork ? "adds-nothing" : await findChanges(call, tip, fork, trunkTip);
    if (found !== "adds-nothing") return found === "found";
    // With no reflog to go by, commits of its own show in that a merge brought them in.
    if (lastOwn === undefined) return tip === fork && !(await isOnMainLine(call, tip, trunkTip));
    if (lastOwn === tip) return tip === fork;
    // It has since moved to the trunk: after its commits landed, or in giving them up.
    const ownFork = await gitText(["merge-base", lastOwn, trunkTip], call);
    return ownFork === lastOwn || (await findChanges(call, lastOwn, ownFork, trunkTip)) === "found";
  }
  return decide(head, trunk.tip, base).catch(ifDeclined(() => false));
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

/** A branch that was made from a remote's branch of the same name takes over that one's commits. Any other has none. */
function beganHere([first]: ReflogEntry[], branch: string): boolean {
  const start = /^branch: Created from (.*)/.exec(first?.message ?? "")?.[1];
  return start !== undefined && !start.endsWith(`/${branch}`);
}

async function isOnMainLine(call: GitCall, commit: string, trunk: string): Promise<boolean> {
  const line = await gitLines(["rev-list", "--first-parent", "--parents", trunk, `^${commit}`, "--"], call);
  return line.length === 0 || line.at(-1)?.split(" ")[1] === commit;
}

/** Whether one commit of the trunk makes all the changes from `fork` to `tip`, or several make them commit by commit. */
async function findChanges(
  call: GitCall,
  tip: string,
  fork: string,
  trunk: string,
): Promise<"found" | "missing" | "adds-nothing"> {
  if (fork === trunk) {
    const [ours, theirs] = await gitLines(["rev-parse", `${tip}^{tree}`, `${fork}^{tree}`], call);
    return ours === theirs ? "adds-nothing" : "missing";
  }
  const [paths, own] = await together([
    gitLines(["diff-tree", "-r", "-z", "--name-only", "--no-renames", fork, tip], call, "\0"),
    gitLines(["rev-list", "--no-merges", tip, `^${trunk}`, "--"], call),
  ]);
  if (paths.length === 0) return "adds-nothing";
  const candidates = await gitLines(["rev-list", "--no-merges", "--full-history", "--reverse", "--stdin"], {
    ...call,
    env: { GIT_LITERAL_PATHSPECS: "1" },
    input: asInput([trunk, `^${fork}`, "--", ...paths.filter((path) => !path.includes("\n"))]),
  });
  if (candidates.length === 0) return "missing";
  const [[whole], steps, landed] = await together([
    changesOf(call, [`${tip} ${fork}`]),
    changesOf(call, own),
    changesOf(call, candidates.slice(0, MOST_CANDIDATES)),
  ]);
  const hasLanded = (change: Change): boolean => landed.some((other) => [...change].every((file) => other.has(file)));
  return (whole && hasLanded(whole)) || (steps.length > 0 && steps.every(hasLanded)) ? "found" : "missing";
}

/**
 * The change of each commit that makes one; `A B` stands for the change from B to A. Unlike git's patch ids, these do
 * not depend on the lines around a change, which the trunk may have edited, and do depend on white space.
 */
async function changesOf(call: GitCall, commits: string[]): Promise<Change[]> {
  const flags = ["-r", "-p", "-U0", "--full-index", "--no-renames", "--no-ext-diff", "--no-textconv"];
  const changes: Hash[][] = [];
  let blobs = "";
  for await (const lines of gitRecords(["diff-tree", "--stdin", ...flags], { ...call, input: asInput(commits) })) {
    for (const line of lines) {
      if (/^[0-9a-f]{40,64}$/.test(line)) changes.push([]);
      else if (line.startsWith("index ")) blobs = line;
      else if (!line.startsWith("@@")) {
        const files = changes.at(-1);
        if (line.startsWith("diff --git ")) files?.push(createHash("sha256"));
        files?.at(-1)?.update(encodeName(`${line.startsWith("Binary files ") ? blobs : line}\n`));
      }
    }
  }
  return changes.map((files) => new Set(files.map((hash) => hash.digest("hex"))));
}
