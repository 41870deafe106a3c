// The refusals that concern only removal, and so are lifted by `keep`. `inspect` makes them before anything changes,
// and the recheck makes those again that the comparison of files would miss.
import { setTimeout as sleep } from "node:timers/promises";
import type { Context } from "../../call/context.js";
import { lackingObjects } from "../../git/capture/damage.js";
import { requireNoneWithheld } from "../../git/capture/readable.js";
import type { GitLayout } from "../../git/capture/types.js";
import { unsavedGitState } from "../../git/index.js";
import { mayLiftLock, readLock, type Unlock } from "../../git/worktree-lock.js";
import { type Notice, WsArchiveError } from "../../report/errors.js";
import { quote, shellWord } from "../../report/text.js";
import type { Area, Entry } from "../../snapshot/entry.js";
import { areasOf, type Manifest, rootAreas } from "../../snapshot/manifest.js";
import { isInLowerLayer } from "../../system/platform/disks.js";
import { checkFlags } from "../../system/platform/flags.js";
import { type Hold, listHolds, processName } from "../../system/platform/processes.js";
import { liesWithin } from "../../system/same-place.js";
import { describeProcess, type Holder, holderRefusal, holdersIn } from "../../tree/holders.js";
import { jjDependents, jjRepositoryOf } from "../../tree/jj.js";
import { requireAllSaved } from "../../tree/left-out.js";
import { onlyInMemory, requireApart, requireNotAmong } from "../places.js";

export interface Guards {
  /** Lifts the refusals that concern only removal. */
  keep: boolean;
  /** With `keep`: the files will be replaced on the strength of this snapshot. */
  inPlace?: boolean | undefined;
  /** The files alone will do, where the git state cannot be found. */
  plain?: boolean | undefined;
  unlock?: Unlock | undefined;
  /** The processes that called a hook. Their working folders are no obstacle. */
  callers?: number[] | undefined;
}

export interface HolderRules extends Pick<Guards, "callers"> {
  /** A working folder stops a person too. */
  onlyUnused?: boolean | undefined;
}

const OR_KEEP = "take a snapshot without removing the checkout with --keep";
/** How long a process that holds something gets to exit. */
const PATIENCE_MS = 3000;
const MOST_NAMED = 3;

/** For roots that have been walked. Returns what a person should know of a removal that may go ahead. */
export async function requireRemovable(
  context: Context,
  roots: Area[],
  entries: Entry[],
  { privateAreas, obstacles }: GitLayout,
  guards: Guards,
): Promise<Notice[]> {
  for (const { path } of privateAreas) requireApart(context, path, "the worktree's git directory");
  const folders = [...roots, ...privateAreas].map(({ location }) => location);
  const notices = await checkFlags(folders, !guards.keep, context.signal);
  notices.push(...roots.flatMap((root) => jjNotice(roots, root)));
  const volatile = onlyInMemory(context, roots);
  if (volatile && (guards.inPlace || !guards.keep)) throw volatile;
  if (volatile) notices.push({ code: "in-memory", message: `Take care: ${volatile.message}.`, paths: volatile.paths });
  if (guards.keep) return notices;
  await requireNotAmong(context, roots, entries);
  for (const root of guards.plain ? [] : roots) {
    // Behind the fence, a root's links cannot be followed. It passed this check before it was fenced.
    const unsaved = root.location === root.path ? unsavedGitState(root.path) : undefined;
    if (unsaved) throw unsaved;
  }

  const locked = privateAreas.filter(({ path }) => readLock(path) !== undefined);
  const mayUnlock = locked.every(({ path }) => mayLiftLock(path, guards.unlock));
  const isLifted = ({ code }: WsArchiveError): boolean => code === "WORKTREE_LOCKED" && mayUnlock;
  const obstacle = obstacles.find((found) => !isLifted(found)) ?? (await jjObstacle(roots, entries));
  if (obstacle) throw obstacle;

  for (const root of roots) if (isInLowerLayer(root.location)) throw lowerLayer(root.path);
  return notices;
}

/** For a snapshot that has been taken: fails if it lacks something that could not be read. */
export async function requireWhole({ signal }: Context, manifest: Manifest): Promise<void> {
  const outcome = `; the rest is in snapshot ${manifest.snapshot} of ${quote(manifest.workspace)}`;
  requireAllSaved(areasOf(manifest), manifest.leftOut, outcome);
  await requireNoneWithheld(manifest.repositories, signal, outcome);
}

/** For a snapshot on whose strength somebody else deletes: the refusals of an archive that guard against a loss. */
export function requireLasting(context: Context, { roots, repositories }: Manifest): void {
  const refusals = [onlyInMemory(context, rootAreas(roots)), ...roots.map(unsavedGitState)];
  const refusal = [...refusals, ...lackingObjects(repositories)].find(Boolean);
  if (refusal) throw refusal;
}

export function lowerLayer(path: string): WsArchiveError {
  const message = `${quote(path)} is in a read-only layer of an overlay, such as a container's image, where removing it frees nothing`;
  return new WsArchiveError("LOWER_LAYER", message, OR_KEEP, { paths: [path] });
}

function jjNotice(roots: Area[], root: Area): Notice[] {
  const repository = jjRepositoryOf(root);
  if (repository === undefined || roots.some(({ path }) => liesWithin(repository, path))) return [];
  const message = `The commits of the jj workspace ${quote(root.path)} stay in ${quote(repository)}, and are not in the snapshot.`;
  return [{ code: "jj-repository-outside", message, paths: [repository] }];
}

export async function jjObstacle(roots: Area[], entries: Entry[]): Promise<WsArchiveError | undefined> {
  const dependents = await jjDependents(roots, entries);
  const [first] = dependents;
  if (!first) return undefined;
  const more = dependents.length > 1 ? ` and ${dependents.length - 1} more depend` : " depends";
  return new WsArchiveError(
    "HAS_WORKTREES",
    `the jj workspace ${quote(first.path ?? first.name)}${more} on the repository in ${quote(first.holder)}`,
    `archive that first, or if it is gone run jj workspace forget -- ${shellWord(first.name)}; or ${OR_KEEP}`,
    { paths: dependents.flatMap(({ path }) => path ?? []) },
  );
}

/** Refuses if a process stays at work in the areas. Returns the notice for those that stop only an agent. */
export async function waitForHolders(
  context: Context,
  first: Hold[] | undefined,
  areas: Area[],
  entries: Entry[],
  guards: Guards,
): Promise<Notice[]> {
  const deadline = performance.now() + PATIENCE_MS;
  for (let holds = first; ; holds = await listHolds(context.signal)) {
    if (!holds) throw cannotLook();
    const holders = await othersIn(holds, areas, entries, guards);
    const blocking = holders.find((holder) => isBlocking(context, holder, entries));
    if (!blocking) return inUse(holders);
    if (performance.now() > deadline) throw holderRefusal(blocking, areas);
    await sleep(150, undefined, { signal: context.signal });
  }
}

/** The refusal for a process that is at work in the areas at this moment. */
export async function findHolder(
  context: Context,
  areas: Area[],
  entries: Entry[],
  rules: HolderRules = {},
): Promise<WsArchiveError | undefined> {
  const holds = await listHolds(context.signal);
  if (!holds) return cannotLook();
  const holders = await othersIn(holds, areas, entries, rules);
  const blocking = holders.find((holder) => rules.onlyUnused || isBlocking(context, holder, entries));
  return blocking && holderRefusal(blocking, areas);
}

/** What a writer adds through its descriptor after the removal would be lost. */
function cannotLook(): WsArchiveError {
  const message =
    "it cannot be told whether a process is writing there: this system has neither /proc nor a working lsof";
  return new WsArchiveError("IN_USE", message, `mount /proc or install lsof, or ${OR_KEEP}`);
}

/** Writers first, whoever they are. A working folder does not count if it is ours, or that of a hook's caller. */
async function othersIn(
  holds: Hold[],
  areas: Area[],
  entries: Entry[],
  { callers = [] }: Pick<Guards, "callers">,
): Promise<Holder[]> {
  const counts = ({ kind, pid }: Hold): boolean => kind === "write" || (pid !== process.pid && !callers.includes(pid));
  const holders = await holdersIn(holds.filter(counts), areas, entries);
  return holders.sort((a, b) => Number(b.hold.kind === "write") - Number(a.hold.kind === "write"));
}

/** A git command that holds the index may wait with its files closed, as `git commit -a` does at the editor. */
function isBlocking({ origin }: Context, { hold }: Holder, entries: Entry[]): boolean {
  if (hold.kind === "write" || origin === "agent") return true;
  return processName(hold.pid) === "git" && entries.some(({ path, git }) => !git && path.endsWith("/index.lock"));
}

function inUse(holders: Holder[]): Notice[] {
  const pids = [...new Set(holders.map(({ hold }) => hold.pid))];
  if (pids.length === 0) return [];
  const more = pids.length > MOST_NAMED ? ` and ${pids.length - MOST_NAMED} more` : "";
  const who = pids.slice(0, MOST_NAMED).map(describeProcess).join(", ") + more;
  const message = `The checkout is in use, as the working folder of ${who}. Once it is removed, nothing can be saved there.`;
  return [{ code: "in-use", message }];
}
