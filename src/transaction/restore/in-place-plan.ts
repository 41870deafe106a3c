// What going back would change in a checkout, and what it leaves alone. One plan is printed, carried out, or asked
// whether there is anything to undo. It changes nothing.
import { dirname } from "node:path";
import type { Context } from "../../call/context.js";
import { findOwnState, type OwnState, type Saved, type Share } from "../../git/restore/own-state.js";
import { planRefs, type RefPlan } from "../../git/restore/ref-plan.js";
import { codeOf, type ErrorCode, WsArchiveError } from "../../report/errors.js";
import { quote } from "../../report/text.js";
import { type Area, displayPath, type Entry, locate } from "../../snapshot/entry.js";
import { type LeftOut, leftOutTest } from "../../snapshot/manifest.js";
import * as fs from "../../system/fs.js";
import { isWithin, parentOf } from "../../system/names.js";
import { mountPoints } from "../../system/platform/mounts.js";
import { eachPaced, filterPaced } from "../../system/threads/pace.js";
import { byPath } from "../../tree/difference.js";
import { unsaved } from "../../tree/left-out.js";
import { hashEntries } from "../../tree/read-file.js";
import { isRestorable } from "../../tree/unpack.js";
import { disposableOnDisk } from "../../work/disposable/index.js";
import { type Comparison, compare, hashCandidates, isRefreshed, leftAloneTest, type Present } from "./compare.js";
import type { Destination } from "./wanted.js";

export interface Plan {
  destination: Destination;
  present: Present;
  own: OwnState;
  refs: RefPlan[];
  /** The roots, and their private git directories. */
  areas: Area[];
  shareOf(path: string): Share;
  /** What is left alone by choice, so that the undo snapshot need not hold it. */
  spared: LeftOut[];
  /** The files that differ, and are left to the process that is writing them. */
  busy?: string[];
}

/** The files of a git directory that say what the checkout is in the middle of, or which part of it is there. */
const TELLING = /^(rebase-|sequencer|MERGE_HEAD|BISECT_|refs\/(bisect|worktree)\/|config\.worktree|info\/sparse)/;

export function savedOf({ reader, wanted: { manifest, entries } }: Destination): Saved {
  return { reader, entries, repositories: manifest.repositories, createdAt: manifest.createdAt };
}

/** `refs` are those of an earlier plan, to which the undo snapshot was fitted. */
export async function planGoingBack(
  context: Context,
  destination: Destination,
  present: Present,
  refs?: RefPlan[],
): Promise<Plan> {
  const { snapshotId, wanted, only } = destination;
  const { signal } = context;
  const own = await findOwnState(present, savedOf(destination), signal);
  refs ??= only ? [] : await planRefs(present, savedOf(destination), own, { snapshotId, signal });
  const spared: LeftOut[] = [
    ...own.apart.map((path): LeftOut => ({ path, reason: "worktree" })),
    ...(wanted.manifest.leftOut ?? []),
    ...(await sparedDisposable(context, destination, present)),
  ];
  const [isSpared, isLeftOut] = [leftOutTest(spared), await leftAloneTest(present, wanted)];
  const shareOf = only ? await sharesOfPaths(destination, only, own) : own.shareOf;
  const areas = [
    ...present.areas.filter(({ name }) => !name.startsWith("git/")),
    ...refs.flatMap(({ checkout, gitDir }) =>
      checkout.shared ? { name: checkout.gitDir, path: gitDir, location: gitDir } : [],
    ),
  ];
  return {
    ...{ destination, present: { ...present, areas: [...areas, ...present.areas] }, own, refs, areas, spared },
    shareOf: (path) => (isSpared(path) || isLeftOut(path) ? "others" : shareOf(path)),
  };
}

/** A slim snapshot says nothing of the disposable files that it lacks. */
async function sparedDisposable(context: Context, { wanted }: Destination, present: Present): Promise<LeftOut[]> {
  if (wanted.manifest.slimmed === undefined) return [];
  const disposable = await disposableOnDisk(context, present.areas, present.entries);
  const saved = await byPath(disposable.entries.size === 0 ? [] : await filterPaced(wanted.entries, isRestorable));
  /** The folders in which nothing more is spared: they are spared whole, or a file takes their place. */
  const settled = new Set<string>();
  const spared: LeftOut[] = [];
  await eachPaced(disposable.entries.size === 0 ? [] : present.entries, (entry) => {
    const { path, type } = entry;
    const other = saved.get(path);
    const isSettled = settled.has(parentOf(path));
    const goes = !isSettled && !other && disposable.entries.has(entry);
    if (goes) spared.push({ path, reason: "disposable" });
    if (type === "folder" && (isSettled || goes || (other && other.type !== "folder"))) settled.add(path);
  });
  return spared;
}

/** A nested clone that is wholly missing, or wholly new, is part of the folder that a person names. */
async function sharesOfPaths(
  { wanted, onlyMissing }: Destination,
  only: string[],
  { shareOf, inGit }: OwnState,
): Promise<Plan["shareOf"]> {
  const saved = await filterPaced(wanted.entries, (entry) => only.includes(entry.path) && isRestorable(entry));
  return (path) => {
    if (!only.some((one) => isWithin(path, one)))
      return saved.some((one) => isWithin(one.path, path)) && shareOf(path) === "own" ? "missing" : "others";
    const fate = inGit(path)?.fate;
    if (onlyMissing) return fate || /\/\.git(\/|$)/i.test(path) || shareOf(path) !== "own" ? "others" : "missing";
    const isState = /^(files|roots\/\d+)\/\.git(\/|$)/.test(path) || (fate && fate !== "lost" && fate !== "goes");
    return isState ? "others" : shareOf(path);
  };
}

export async function differenceOf(
  { present, destination, shareOf, refs, own }: Plan,
  strictness: "exact" | "content",
): Promise<Comparison> {
  const stale = refs.flatMap(({ checkout, names }) => (names.size > 0 ? `${checkout.gitDir}/HEAD` : []));
  const difference = await compare(present, destination.wanted, strictness, shareOf, stale);
  return {
    ...difference,
    blocked: [...difference.blocked, ...own.inTheWay.filter((path) => isAsked(destination, path))],
  };
}

export function isAsked({ only }: Destination, path: string): boolean {
  return only?.some((name) => overlap(name, path)) ?? true;
}

export function overlap(one: string, other: string): boolean {
  return isWithin(one, other) || isWithin(other, one);
}

/** What the snapshot holds and cannot be read now. It stays, and the checkout is not known to equal the snapshot. */
export function unreadOf({ present, destination, own }: Plan): LeftOut[] {
  const isHeld = (path: string): boolean =>
    destination.wanted.entries.some((one) => one.path === path && isRestorable(one));
  return unsaved(destination.onlyMissing ? [] : present.leftOut).filter(
    ({ path }) => isAsked(destination, path) && own.shareOf(path) === "own" && isHeld(path),
  );
}

/** Whether going back would do anything. What git does by itself, such as refreshing an index, is no change. */
export async function hasWorkToDo(context: Context, plan: Plan): Promise<boolean> {
  const { refs, own, destination } = plan;
  const hasRefs = refs.some(
    ({ moves, lost, lostStash, ownRefs }) => [moves, lost, lostStash, ownRefs].flat().length > 0,
  );
  function counts({ path, type }: Entry): boolean {
    const name = own.inGit(path)?.name;
    if (name === "index") return !destination.wanted.manifest.indexes;
    return name === undefined || !(type === "folder" || name === "HEAD" || isRefreshed(name));
  }
  const matters = async ({ remove, add, folders }: Comparison): Promise<boolean> =>
    [remove, add, folders].some((entries) => entries.some(counts));
  return hasRefs || differs(context, plan, "exact", matters);
}

/** Whether a person would call the checkout's own state another than the snapshot's. */
export async function hasOtherState(context: Context, plan: Plan, held: Set<number> | undefined): Promise<boolean> {
  const { own } = plan;
  if (unreadOf(plan).length > 0) return true;
  return differs(context, plan, "content", async (difference) => {
    const { remove, add, folders } = difference;
    const aside = await findRestless(
      context,
      plan,
      difference,
      (file, saved) => isLog(file) || !!(held?.has(file.ino) || saved?.restless),
    );
    function counts({ path }: Entry): boolean {
      const place = own.inGit(path);
      if (!place) return !aside.has(path);
      // A bare repository is in no list of checkouts, so only its files show that it has come or gone.
      return (place.fate === "lost" || place.fate === "goes" ? /^(HEAD$|refs\/)/ : TELLING).test(place.name);
    }
    // A new folder counts by what is in it.
    return [remove.filter(({ type }) => type !== "folder"), add, folders].some((entries) => entries.some(counts));
  });
}

/** Those of the entries that the plan is limited to in which something differs. */
export async function differingPaths(context: Context, plan: Plan): Promise<string[]> {
  const { only = [], onlyMissing, wanted } = plan.destination;
  await hashCandidates(context, plan.present, wanted, plan.shareOf);
  const { remove, add, folders, blocked } = await differenceOf(plan, "content");
  const stuck = [...(onlyMissing ? [] : blocked), ...unreadOf(plan).map(({ path }) => path)];
  return only.filter(
    (name) =>
      stuck.some((path) => overlap(name, path)) ||
      [remove, add, folders].some((entries) => entries.some(({ path }) => isWithin(path, name))),
  );
}

/** Files are read only if nothing else differs. */
async function differs(
  context: Context,
  plan: Plan,
  strictness: "exact" | "content",
  matters: (difference: Comparison) => Promise<boolean>,
): Promise<boolean> {
  const { present, destination, shareOf } = plan;
  if (!destination.only && !hasSameHeads(plan)) return true;
  const first = await differenceOf(plan, strictness);
  if ((first.blocked.length > 0 && !destination.onlyMissing) || (await matters(first))) return true;
  await hashCandidates(context, present, destination.wanted, shareOf);
  return matters(await differenceOf(plan, strictness));
}

function hasSameHeads({ own, present, refs, shareOf, destination }: Plan): boolean {
  const { indexes } = destination.wanted.manifest;
  return own.checkouts.every((checkout) => {
    const { prefix, gitDir, head, branch, detached, operation } = checkout;
    if (gitDir.startsWith("/") || shareOf(prefix) !== "own") return true;
    const now = present.repositories.find((one) => one.prefix === prefix);
    const name = refs.find((one) => one.checkout === checkout)?.names.get(branch ?? "") ?? branch;
    const hasSameIndex = !indexes || indexes[`${gitDir}/index`] === present.indexes[`${gitDir}/index`];
    return (
      hasSameIndex &&
      !!now &&
      `${[now.head, now.branch, now.detached, now.operation]}` === `${[head, name, detached, operation]}`
    );
  });
}

/**
 * The files in a difference that never rest: those that did not when a snapshot was taken, and those that `mayGrow`
 * and have only grown. A file that git tracks is never one.
 */
export async function findRestless(
  context: Context,
  { present, own }: Plan,
  { remove, moves }: Comparison,
  mayGrow: (file: Entry, saved: Entry | undefined) => boolean,
): Promise<Set<string>> {
  const found = new Set<string>();
  const pairs = [...remove.map((over) => ({ over, entry: undefined })), ...moves];
  for (const { over, entry } of await filterPaced(pairs, ({ over }) => over?.type === "file")) {
    const file = over as Entry;
    if (file.git === "clean" || file.git === "changed" || own.inGit(file.path)) continue;
    const hasOnlyGrown = async (): Promise<boolean> =>
      !entry ||
      (file.size >= entry.size &&
        (await hashEntries(context, present.areas, [{ ...file, size: entry.size }], "content"))[0] === entry.sha256);
    if (file.restless || (mayGrow(file, entry) && (entry?.restless || (await hasOnlyGrown())))) found.add(file.path);
  }
  return found;
}

/** A folder called `log` may hold source, unless git ignores it. */
export function isLog({ path, git }: Entry): boolean {
  return /(\.log(\.\d+)?|\/nohup\.out)$/.test(path) || (git === "ignored" && /\/logs?\//.test(path));
}

/** Refuses what could be seen to stop the replacement halfway. What is not touched may be anyone's, or on another disk. */
export async function requireTouchable(
  { areas, destination }: Plan,
  { remove, moves, blocked }: Comparison,
): Promise<void> {
  const refusal = (path: string, code: ErrorCode, why: string, wayOut: string): WsArchiveError =>
    new WsArchiveError(
      code,
      `${quote(displayPath(areas, path))} differs from the snapshot, and ${why}`,
      `${wayOut}, or restore beside the checkout with ws-unarchive --to DIR`,
      { paths: [locate(areas, path)] },
    );
  if (blocked[0] !== undefined && !destination.onlyMissing)
    throw refusal(blocked[0], "PATH_TAKEN", "what is there now has to stay", "move that away");
  const mounts = mountPoints().filter((point) => areas.some(({ path }) => point !== path && isWithin(point, path)));
  const checked = new Set<string>();
  await eachPaced([...remove, ...moves.map(({ entry }) => entry)], ({ path }) => {
    const location = locate(areas, path);
    if (mounts.some((point) => isWithin(location, point)))
      throw refusal(path, "MOUNT_POINT", "is on another mount", "unmount it");
    const folder = dirname(location);
    if (checked.has(folder)) return;
    checked.add(folder);
    if (!mayWrite(folder, true))
      throw refusal(path, "UNDELETABLE", "its folder cannot be written", "take it over (chown)");
  });
}

/** A missing folder is made. With `orOwn`, one of this user's own counts: it can be made writable. */
export function mayWrite(folder: string, orOwn = false): boolean {
  try {
    fs.ifPresent(() => fs.access(folder, fs.constants.W_OK));
    return true;
  } catch (error) {
    return orOwn && codeOf(error) === "EACCES" && Number(fs.lstat(folder).uid) === process.geteuid?.();
  }
}
