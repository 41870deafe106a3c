// The account of a going back, done or planned: what changes, what differs and stays, and what does not come back.
import type { Context } from "../../call/context.js";
import { branchOf } from "../../git/files/refs.js";
import { commitsLost } from "../../git/restore/ref-plan.js";
import { UNSEEN, unless } from "../../report/expected.js";
import { quoteSome } from "../../report/text.js";
import { areaOf, displayPath, type Entry, locate } from "../../snapshot/entry.js";
import * as fs from "../../system/fs.js";
import { parentOf } from "../../system/names.js";
import { eachPaced } from "../../system/threads/pace.js";
import type { Comparison } from "./compare.js";
import { isAsked, type Plan, unreadOf } from "./in-place-plan.js";
import type { InPlaceChanges } from "./result.js";

/** `logs` were written to meanwhile, and stayed. */
export async function accountOf(
  context: Context,
  plan: Plan,
  { remove, moves }: Comparison,
  logs: string[],
): Promise<InPlaceChanges> {
  const { areas, refs, own } = plan;
  noteRemaining(context, plan, logs);
  const changes: InPlaceChanges = { added: [], replaced: [], removed: [], branches: [], putBack: [], gitState: false };
  const { branches, putBack } = changes;
  for (const plan of refs) {
    for (const move of plan.moves) branches.push({ ...move, commitsLost: await commitsLost(plan, move) });
    for (const [ref] of plan.lost)
      putBack.push({ kind: branchOf(ref) ? "branch" : "tag", name: ref.replace(/^refs\/\w+\//, "") });
    for (const { message } of plan.lostStash) putBack.push({ kind: "stash", name: message });
    changes.gitState ||= branches.length + putBack.length + plan.ownRefs.length > 0;
  }
  function note(list: string[], { path, type }: Entry): void {
    if (logs.includes(path)) return;
    if (own.inGit(path)) changes.gitState = true;
    else list.push(displayPath(areas, path) + (type === "folder" ? "/" : ""));
  }
  const gone = new Set<string>();
  await eachPaced(remove, (entry) => {
    if (!gone.has(parentOf(entry.path))) note(changes.removed, entry);
    gone.add(entry.path);
  });
  await eachPaced(moves, ({ entry, over }) => note(over ? changes.replaced : changes.added, entry));
  return changes;
}

/** Gives no notice for an empty list. */
export function notePaths({ notices }: Context, code: string, paths: string[], message: string): void {
  if (paths.length > 0) notices.push({ code, message, paths: paths.slice(0, 100) });
}

function noteRemaining(context: Context, plan: Plan, logs: string[]): void {
  const { areas, refs, own, destination, busy = [] } = plan;
  const { repositories, leftOut = [] } = destination.wanted.manifest;
  function note(code: string, lead: string, names: string[]): void {
    const paths = names.map((path) => displayPath(areas, path));
    notePaths(context, code, paths, `${lead}: ${quoteSome(paths, 5)}.`);
  }
  const isMissing = (path: string): boolean =>
    isAsked(destination, path) &&
    !!areaOf(areas, path) &&
    unless(UNSEEN, () => fs.exists(locate(areas, path))) === false;
  const worktrees = own.apart.filter((path) => !destination.only && repositories.some(({ prefix }) => prefix === path));
  const lacking = leftOut.filter(({ reason }) => reason !== "worktree").map(({ path }) => path);

  context.notices.push(...refs.flatMap((one) => one.notices));
  note("restless", "Still being written, and so left as it is", [...busy, ...logs]);
  note(
    "left-out",
    "Could not be read, and so left as it is",
    unreadOf(plan).map(({ path }) => path),
  );
  note("left-out", "Missing, and does not come back, because the snapshot left it out", lacking.filter(isMissing));
  const lead = "A linked worktree is a workspace of its own, and does not come back with this one";
  note("worktree-not-restored", lead, worktrees.filter(isMissing));
}
