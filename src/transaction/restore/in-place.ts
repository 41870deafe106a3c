// The order of going back, for a workspace whose locks are held: refuse, take the undo snapshot, stage what differs,
// look once more, and then replace (replace.ts). Until that last step the checkout is as it was.
import { basename, dirname, join } from "node:path";
import { beginPhase, type Context, unstoppable } from "../../call/context.js";
import { isDamaged } from "../../git/index.js";
import { prepareInPlace, requireBranchesAsPlanned } from "../../git/restore/in-place.js";
import { requireHeadAsPlanned } from "../../git/restore/ref-plan.js";
import { WsArchiveError } from "../../report/errors.js";
import { quoteSome } from "../../report/text.js";
import { type Area, displayPath, type Entry, locate } from "../../snapshot/entry.js";
import { type LeftOut, rootAreas } from "../../snapshot/manifest.js";
import { folderIdOf } from "../../store/checkouts.js";
import { newToken, writeJournal } from "../../store/journal.js";
import { syncPath } from "../../system/durable.js";
import type { Roots } from "../../system/lists.js";
import { listHolds } from "../../system/platform/processes.js";
import { syncDisks } from "../../system/platform/sync-disks.js";
import { eachPaced, filterPaced } from "../../system/threads/pace.js";
import { findDifferences } from "../../tree/compare.js";
import type { Unset } from "../../tree/create.js";
import { foldersAround } from "../../tree/difference.js";
import { hiddenRoots } from "../../tree/hidden.js";
import { holderRefusal, holdersIn } from "../../tree/holders.js";
import { requireAllSaved } from "../../tree/left-out.js";
import { keepsChanging } from "../../tree/read-file.js";
import { unpack } from "../../tree/unpack.js";
import { disposableOnDisk } from "../../work/disposable/index.js";
import { takeCheckpoint } from "../archive/checkpoint.js";
import { jjObstacle } from "../archive/guards.js";
import { type Inspection, inspect } from "../archive/inspect.js";
import { bulkyPaths, innerWorktrees } from "../archive/slim.js";
import { takeBack } from "../failure.js";
import { requireNotAmong, requireSafeRoots } from "../places.js";
import { accountOf } from "./account.js";
import { type Comparison, hashCandidates, presentIn, presentOf } from "./compare.js";
import {
  differenceOf,
  findRestless,
  hasWorkToDo,
  isLog,
  mayWrite,
  overlap,
  type Plan,
  planGoingBack,
  requireTouchable,
  savedOf,
  unreadOf,
} from "./in-place-plan.js";
import { endOtherLines } from "./own-checkout.js";
import { isMountPoint, requireRoom } from "./places.js";
import { abandon, closeGoingBack, hasBegun, type InPlaceJournal, replace, undoHint } from "./replace.js";
import type { InPlaceChanges } from "./result.js";
import { noteUnset } from "./steps.js";
import type { Destination } from "./wanted.js";

export interface Manner {
  dryRun?: boolean | undefined;
  /** `undo` asked for it, so the next one goes further back. */
  isUndo?: boolean | undefined;
  /** It finishes a going back that was killed, which took this undo snapshot. */
  after?: string | undefined;
  /** All the entries that the call puts back, from this snapshot and others. The first undo snapshot holds them all. */
  named?: string[] | undefined;
}

/** Up to here, syncing each file is quicker than syncing a disk that others are writing to. */
const MOST_SYNCED_SINGLY = 16;

/** Looks at a checkout that may go back. */
export async function lookAt(context: Context, paths: Roots): Promise<Inspection> {
  // A key or a store inside the checkout would be removed like any file that the snapshot lacks.
  requireSafeRoots(context, paths);
  const roots = rootAreas(paths);
  const inspection = await inspect({ ...context, notices: [] }, roots, { keep: true, exclude: [], fullHistory: false });
  await requireNotAmong(context, roots, await filterPaced(inspection.entries, ({ path }) => !path.startsWith("git/")));
  return inspection;
}

export async function planFor(context: Context, destination: Destination, inspection: Inspection): Promise<Plan> {
  return planGoingBack(context, destination, await presentIn(inspection, destination.wanted));
}

/** Undefined if the checkout equals the snapshot already. */
export async function restoreInPlace(
  context: Context,
  first: Plan,
  inspection: Inspection,
  manner: Manner,
): Promise<InPlaceChanges | undefined> {
  const { destination, refs } = first;
  const { workspaceId, snapshotId, paths, wanted, only } = destination;
  async function isDone(plan: Plan): Promise<boolean> {
    if (manner.after !== undefined || (await hasWorkToDo(context, plan))) return false;
    requireAllSaved(plan.areas, unreadOf(plan), ", so it can be neither compared with the snapshot nor replaced");
    return true;
  }
  if (await isDone(first)) return undefined;
  // jj keeps what its workspaces share among the files.
  const jj = only ? undefined : await jjObstacle(inspection.roots, inspection.entries);
  if (jj) throw jj;
  if (manner.dryRun) await hashCandidates(context, first.present, wanted, first.shareOf);
  let [plan, difference] = await aroundBusyFiles(context, first, inspection.held);
  if (plan.busy && (await isDone(plan))) return void (await accountOf(context, plan, difference, []));
  await requireTouchable(plan, difference);
  await requireNoWriter(context, plan, difference);
  if (manner.dryRun) return accountOf(context, plan, difference, []);

  // What is replaced is decided again from the undo snapshot, and checked against it.
  let checkpoint: string | undefined;
  if (!destination.onlyMissing) {
    inspection.trusted = await unworthyOfReading(context, plan, difference, inspection);
    const { manifest, entries } = await takeCheckpoint(context, workspaceId, paths, {
      earlier: inspection,
      message: `Before ${only ? "putting back files of" : "going back to"} snapshot ${snapshotId}`,
      goingBackTo: only ? undefined : snapshotId,
      alsoBranches: refs.flatMap(({ checkout: { prefix }, moves }) => moves.map(({ name }) => ({ prefix, name }))),
      leftOut: await unneeded(context, first, inspection, manner.named),
      slimmed: only ? [] : wanted.manifest.slimmed && [],
    });
    if (isDamaged(manifest.repositories) && !only) {
      const message = `snapshot ${manifest.snapshot} of the present state is not complete, so the checkout cannot be replaced`;
      throw new WsArchiveError("INCOMPLETE", message, "see to what the notes name, or restore beside it with --to DIR");
    }
    checkpoint = manner.after ?? manifest.snapshot;
    const present = await presentOf(inspection.roots, entries, manifest, wanted);
    [plan, difference] = await aroundBusyFiles(
      context,
      await planGoingBack(context, destination, present, refs),
      inspection.held,
    );
    await requireTouchable(plan, difference);
  }
  return {
    ...(await carryOut(context, plan, difference, journalOf(context, plan, checkpoint, manner))),
    undoSnapshotId: checkpoint,
  };
}

/** The disposable files that stay as they are. All work is compared by content, and so is all that is replaced. */
async function unworthyOfReading(
  context: Context,
  { destination }: Plan,
  difference: Comparison,
  { roots, entries }: Inspection,
): Promise<Set<Entry> | undefined> {
  // The undo snapshot then leaves them out.
  if (destination.wanted.manifest.slimmed && !destination.only) return undefined;
  const disposable = (await disposableOnDisk(context, roots, entries)).entries;
  await eachPaced(touchedBy(difference), (entry) => disposable.delete(entry));
  return disposable;
}

/** What the undo snapshot need not hold: what the plan spares, inner worktrees, and bulk that is not among the paths. */
async function unneeded(
  context: Context,
  { spared, destination: { only } }: Plan,
  { roots, entries, git }: Inspection,
  named: string[] = [],
): Promise<LeftOut[]> {
  const bulk = only ? (await bulkyPaths(context, roots, entries)).leftOut : [];
  const apartFrom = (names: string[], list: LeftOut[]): LeftOut[] =>
    list.filter(({ path }) => !names.some((name) => overlap(name, path)));
  // What this snapshot left out may be about to come from another.
  const fromOthers = named.filter((name) => !only?.includes(name));
  return [...apartFrom(fromOthers, spared), ...innerWorktrees(roots, git.layout), ...apartFrom(named, bulk)];
}

/** A log that is being written is left to its writer, who would go on in the file that was replaced. */
async function aroundBusyFiles(
  context: Context,
  plan: Plan,
  held: Set<number> | undefined,
): Promise<[Plan, Comparison]> {
  const difference = await differenceOf(plan, "exact");
  const isNamed = (path: string): boolean => !!plan.destination.only?.includes(path);
  const found = await findRestless(context, plan, difference, ({ ino }) => !!held?.has(ino));
  const busy = [...found].filter((path) => !isNamed(path));
  if (busy.length === 0) return [plan, difference];
  const around: Plan = { ...plan, busy, shareOf: (path) => (busy.includes(path) ? "others" : plan.shareOf(path)) };
  return [around, await differenceOf(around, "exact")];
}

function journalOf(
  { origin }: Context,
  plan: Plan,
  checkpoint: string | undefined,
  { isUndo }: Manner,
): InPlaceJournal {
  const { workspaceId, snapshotId, paths, file, only } = plan.destination;
  const token = newToken();
  const staging = stagingFor(plan.areas, token);
  const git = { token, worktrees: plan.refs.map(({ repository }) => ({ repository: repository.commonDir })), held: [] };
  const inPlace = { checkpoint, file, staging, git, kind: only ? "paths" : isUndo ? "undo" : undefined } as const;
  return {
    ...{ workspaceId, snapshotId, paths, origin, token, phase: "unpacking", madeFolders: [] },
    identity: folderIdOf(paths[0]),
    plan: { token, filesOnly: false, originalPaths: paths, privateAreas: [], worktrees: [], inPlace },
  };
}

async function carryOut(
  context: Context,
  plan: Plan,
  difference: Comparison,
  journal: InPlaceJournal,
): Promise<InPlaceChanges> {
  const { areas, destination } = plan;
  const unset: Unset = { owners: [], xattrs: [] };
  // A log may get a line at any moment.
  const logs = destination.only ? new Set<string>() : await findRestless(context, plan, difference, isLog);
  let [left, busy]: string[][] = [[], []];
  try {
    await writeJournal(context.store, journal);
    await stage(context, plan, difference, journal, unset);
    await recheck(context, plan, difference, logs);
    const touched = [...difference.remove, ...difference.add].map(({ path }) => locate(areas, path));
    if (!destination.only) await endOtherLines(context, destination.workspaceId, destination.paths, touched);
    journal.plan.inPlace.hasBegun = true;
    await writeJournal(context.store, journal);
    const staying = await replace(unstoppable(context), journal, plan, difference, unset);
    [left, busy] = [staying.filter((path) => !logs.has(path)), staying.filter((path) => logs.has(path))];
    await closeGoingBack(context, journal, left.length === 0);
  } catch (cause) {
    const state = `going back is unfinished. ${undoHint(journal)}`.trim();
    await takeBack(context, journal, cause, {
      unfinished: (latest) => hasBegun(latest) && state,
      undo: () => abandon(context, journal),
    });
    throw cause;
  }
  noteUnset(context, areas, unset);
  if (left.length === 0) return accountOf(context, plan, difference, busy);
  const paths = left.map((path) => displayPath(areas, path));
  const message = `going back to snapshot ${destination.snapshotId} is done but for ${quoteSome(paths)}, which changed meanwhile or could not be replaced`;
  throw new WsArchiveError(
    "INTERRUPTED",
    message,
    `stop what is writing there, and run it again. ${undoHint(journal)}`.trim(),
    { paths: paths.slice(0, 100) },
  );
}

/** A rename needs the staging folder on the same mount: beside a root if that can be, and otherwise in it. */
function stagingFor(areas: Area[], token: string): Area[] {
  const roots = areas.filter(({ name }) => !name.startsWith("git/")).map(({ path }) => path);
  const siblings = hiddenRoots(roots, "restore", token);
  return areas.map((area, index): Area => {
    const sibling = siblings[index]?.location;
    if (sibling === undefined)
      return { ...area, location: `${dirname(dirname(area.path))}/ws-archive-${token}-${index}` };
    const fitsBeside = !isMountPoint(area.path) && mayWrite(dirname(area.path));
    return { ...area, location: fitsBeside ? sibling : join(area.path, basename(sibling)) };
  });
}

async function stage(
  context: Context,
  plan: Plan,
  { wanted, add }: Comparison,
  journal: InPlaceJournal,
  unset: Unset,
): Promise<void> {
  const { destination, refs, own } = plan;
  const { staging } = journal.plan.inPlace;
  const { signal } = context;
  const files = await filterPaced(add, ({ type }) => type !== "folder");
  const staged = (await foldersAround(wanted, add)).concat(files);
  await requireRoom(staging, staged);
  const bytes = files.reduce((sum, { size, link }) => sum + (link === undefined ? size : 0), 0);
  await unpack(beginPhase(context, "restore", files.length, bytes), destination.reader, staging, staged, unset);
  context.notices.push(
    ...(await prepareInPlace(refs, savedOf(destination), { staging, token: journal.token, signal })),
  );

  // As in any restore, the snapshot stands in for files that a power cut empties. But an empty object or HEAD would
  // break a repository that others use.
  function isVital({ path, type }: Entry): boolean {
    const { fate, name = "" } = own.inGit(path) ?? {};
    return (
      type === "file" && (fate === "stays" || fate === "private") && /^(HEAD$|index$|objects\/|reftable\/)/.test(name)
    );
  }
  const synced = await filterPaced(files, isVital);
  if (synced.length <= MOST_SYNCED_SINGLY) {
    for (const { path } of synced) await syncPath(locate(staging, path));
    return;
  }
  const problem = await syncDisks(new Set(synced.map(({ path }) => dirname(locate(staging, path)))), signal);
  if (problem !== undefined)
    throw new WsArchiveError("IO", `the disk could not be synced: ${problem}`, "check the disk");
}

/** The last moment at which a refusal leaves the checkout as it was. What is not touched may change as it likes. */
async function recheck(context: Context, plan: Plan, difference: Comparison, logs: Set<string>): Promise<void> {
  await requireNoWriter(context, plan, difference);
  const files = await filterPaced(touchedBy(difference), ({ path, type }) => type !== "folder" && !logs.has(path));
  const baseline = { areas: plan.areas, settledBefore: Number.POSITIVE_INFINITY, ours: [] };
  const [changed] = await findDifferences(beginPhase(context, "recheck", files.length), baseline, [], files, 1);
  if (changed) throw keepsChanging(plan.areas, changed.path);
  for (const refs of plan.refs) {
    await requireBranchesAsPlanned(refs);
    await requireHeadAsPlanned(refs);
  }
}

/** What is written to a file that has been replaced is lost. A git that holds the index's lock is about to write one. */
async function requireNoWriter({ signal }: Context, { areas, refs }: Plan, difference: Comparison): Promise<void> {
  const touched = touchedBy(difference);
  const paths = new Set(touched.map(({ path }) => path));
  for (const { checkout } of refs) paths.add(`${checkout.gitDir}/index.lock`);
  if (paths.size === 0) return;
  const writers = ((await listHolds(signal)) ?? []).filter(({ kind }) => kind === "write");
  const holder = (await holdersIn(writers, areas, touched)).find(({ path }) => paths.has(path));
  if (!holder) return;
  const { code, message, paths: held } = holderRefusal(holder, areas);
  throw new WsArchiveError(code, message, "stop that process, and run it again", { paths: held });
}

function touchedBy({ remove, moves }: Comparison): Entry[] {
  return remove.concat(moves.flatMap(({ over }) => over ?? []));
}
