// The objects that a worktree's private directory names, and that `git gc` drops once it is gone.

import { oidLength } from "../../snapshot/git-record.js";
import { eachPaced } from "../../system/threads/pace.js";
import { Malformed } from "../files/bytes.js";
import { filesIn, readBytes, readLines } from "../files/disk.js";
import { GITLINK } from "../files/index-file.js";
import { endsOf } from "../files/ref-history.js";
import { resolveNames } from "../files/refs.js";
import { reflogOids } from "../files/reftable.js";
import { gitLines, ifDeclined } from "../run.js";
import { together } from "../together.js";
import { readTracked } from "./tracked.js";
import type { CheckoutState } from "./types.js";

/** What is read in another way, or names no object that git will need. */
const NOT_SCANNED = /^(index|sharedindex\..*|modules|reftable|objects|lfs|config\.worktree|MERGE_RR|.*MSG)$/;
const TODO_LIST = /^(sequencer\/todo|rebase-merge\/(git-rebase-todo|done|stopped-sha))$/;
const PATCH = /^rebase-apply\/(\d+|patch)$/;
const LARGEST = 256 << 20;

/** Candidates: some may be missing from the repository, or be no object id at all. */
export async function findTips(checkout: CheckoutState, signal: AbortSignal | undefined): Promise<Set<string>> {
  const tips = new Set(checkout.record.shared?.stash?.map(({ oid }) => oid));
  for (const text of checkout.reflogs) await eachPaced(text.split("\n"), (line) => addEnds(tips, line), signal);
  await together([
    addFromStateFiles(tips, checkout, signal),
    addFromIndex(tips, checkout, signal),
    checkout.record.refFormat === "reftable" && addFromReftable(tips, checkout, signal),
  ]);
  tips.delete("0".repeat(oidLength(checkout.record.objectFormat)));
  return tips;
}

function addEnds(tips: Set<string>, reflogLine: string): void {
  for (const oid of endsOf(reflogLine)) tips.add(oid);
}

/** Every file is searched, so that the state of a git command that is yet to be written is covered too. */
async function addFromStateFiles(
  tips: Set<string>,
  { gitDir, record }: CheckoutState,
  signal?: AbortSignal,
): Promise<void> {
  const oid = new RegExp(`(?<![0-9a-f])[0-9a-f]{${oidLength(record.objectFormat)}}(?![0-9a-f])`, "g");
  const names = new Set<string>();
  function* matches(): Generator<string> {
    for (const file of filesIn(gitDir, (name) => !NOT_SCANNED.test(name))) {
      const text = readBytes(`${gitDir}/${file}`, LARGEST)?.toString("latin1") ?? "";
      for (const [match] of text.matchAll(oid)) yield match;
      if (TODO_LIST.test(file))
        for (const name of readLines(`${gitDir}/${file}`).flatMap(commitOfStep)) names.add(name);
      // `git am --3way` looks up the blob that each patch was made against.
      if (PATCH.test(file)) for (const [blob] of text.matchAll(/(?<=^index )[0-9a-f]{4,39}(?=\.\.)/gm)) names.add(blob);
    }
  }
  await eachPaced(matches(), (match) => tips.add(match), signal);
  for (const found of await resolveNames({ gitDir, signal }, [...names])) if (found) tips.add(found);
}

/** A step of a to-do list may give its commit abbreviated, or by the name of a ref. */
function commitOfStep(line: string): string[] {
  const step =
    /^\s*(?:(?:pick|revert|reword|edit|squash|fixup|merge|reset|drop|[presfmtd])\s+(?:-[cC]\s+)?|(?=[0-9a-f]+$))/;
  const start = step.exec(line)?.[0].length;
  const name = start === undefined ? undefined : /^\w[\w./~^-]*/.exec(line.slice(start))?.[0];
  return name === undefined || /^[0-9a-f]{40,}$/.test(name) ? [] : [`${name}^{commit}`];
}

/** What HEAD's tree has at the same path is reached through HEAD. */
async function addFromIndex(tips: Set<string>, checkout: CheckoutState, signal?: AbortSignal): Promise<void> {
  const { index, head } = await readTracked(checkout, signal);
  if (!index) return addFromUnknownIndex(tips, checkout, signal);
  await eachPaced(
    index.entries,
    ({ path, mode, oid }) => mode !== GITLINK && head.get(path.replace(/\/$/, ""))?.oid !== oid && tips.add(oid),
    signal,
  );
  await eachPaced(index.others, (oid) => tips.add(oid), signal);
}

/** Git may understand an index that we do not. If it cannot either, the index protects nothing. */
async function addFromUnknownIndex(tips: Set<string>, { gitDir }: CheckoutState, signal?: AbortSignal): Promise<void> {
  const args = ["--single-worktree", "--indexed-objects", "--objects", "--no-object-names", "--missing=allow-any"];
  const oids = await gitLines(["rev-list", ...args], { gitDir, signal, useIndex: true }).catch(ifDeclined(() => []));
  for (const oid of oids) tips.add(oid);
}

async function addFromReftable(
  tips: Set<string>,
  { gitDir, record }: CheckoutState,
  signal?: AbortSignal,
): Promise<void> {
  const own = ["refs/bisect", "refs/worktree", "refs/rewritten", "[A-Z]*"];
  const args = ["for-each-ref", "--include-root-refs", "--format=%(objectname)", ...own];
  for (const oid of await gitLines(args, { gitDir, signal })) tips.add(oid);
  for (const name of readLines(`${gitDir}/reftable/tables.list`)) {
    const table = readBytes(`${gitDir}/reftable/${name}`, LARGEST);
    try {
      if (table) await eachPaced(reflogOids(table, oidLength(record.objectFormat) / 2), (oid) => tips.add(oid), signal);
    } catch (error) {
      // Git cannot read past the damage either.
      if (!(error instanceof Malformed)) throw error;
    }
  }
}
