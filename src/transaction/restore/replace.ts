// The second half of a restore in place, from where there is no way back: both states are in snapshots, and what
// differs is staged. Git's state goes first, because an editor runs `git status` as soon as a file changes. Every step
// can be taken twice, so the next run finishes what a killed one began.
import { basename, dirname } from "node:path";
import { beginPhase, type Context } from "../../call/context.js";
import { withSnapshot } from "../../call/open.js";
import { abandonInPlace, finishInPlace } from "../../git/index.js";
import { type Notice, WsArchiveError } from "../../report/errors.js";
import { quote, quoteSome, shellWord } from "../../report/text.js";
import { type Area, displayPath, type Entry, locate } from "../../snapshot/entry.js";
import { rootAreas } from "../../snapshot/manifest.js";
import { folderIdOf, noteRestored } from "../../store/checkouts.js";
import { clearJournal, type RestoreJournal } from "../../store/journal.js";
import { snapshotFile } from "../../store/layout.js";
import { updateWorkspace } from "../../store/records.js";
import type { GoingBack } from "../../store/restore-plan.js";
import * as fs from "../../system/fs.js";
import { parentOf } from "../../system/names.js";
import { bootId } from "../../system/platform/disks.js";
import { listHolds } from "../../system/platform/processes.js";
import { eachPaced, filterPaced } from "../../system/threads/pace.js";
import type { Baseline } from "../../tree/compare.js";
import type { Unset } from "../../tree/create.js";
import type { Difference } from "../../tree/difference.js";
import { discardStaging } from "../../tree/discard.js";
import { holdersIn } from "../../tree/holders.js";
import { removeAreas } from "../../tree/remove.js";
import { isRealFolder, replaceEntries, resetFolder } from "../../tree/replace.js";
import { settleFolders } from "../../tree/unpack.js";
import { reloadCapture } from "../archive/capture.js";
import { compare, gitPaths, type Present, presentOf } from "./compare.js";
import { readWanted, type Wanted } from "./wanted.js";

export type InPlaceJournal = RestoreJournal & { plan: { inPlace: GoingBack } };

/** What is to be replaced, and the checkpoint's word for what is there now. */
export interface Replacement {
  wanted: Wanted;
  baseline: Baseline;
  difference: Difference;
}

export function isInPlace(journal: RestoreJournal): journal is InPlaceJournal {
  return journal.plan.inPlace !== undefined;
}

/** Returns the paths that stay as they were, because they changed after the checkpoint or may not be touched. */
export async function replace(
  context: Context,
  journal: InPlaceJournal,
  { wanted, baseline, difference }: Replacement,
  unset: Unset,
): Promise<string[]> {
  const { git, staging, areas } = journal.plan.inPlace;
  const work = beginPhase(context, "replace", difference.remove.length + difference.moves.length);
  const inGit = await gitPaths(wanted.entries);
  const stepOf = ({ path }: Entry): number => {
    const name = inGit(path);
    if (name === undefined) return path.startsWith("git/") ? 1 : 2;
    return name.startsWith("objects/") ? 0 : 1;
  };
  const left: string[] = [];
  const ofGit: Notice[] = [];
  for (const { name, path } of areas) if (name.startsWith("git/")) fs.mkdirs(dirname(path));
  for (const step of [0, 1, 2]) {
    const gone = await filterPaced(difference.remove, (entry) => stepOf(entry) === step);
    if (gone.length > 0) await removeAreas(work, areas, gone, baseline.settledBefore);
    const moves = await filterPaced(difference.moves, ({ entry }) => stepOf(entry) === step);
    for (const path of await replaceEntries(work, baseline, staging, moves)) left.push(path);
    if (step === 1) ofGit.push(...(await finishInPlace(git)));
  }
  for (const { location } of staging) await discardStaging(context.pool, location);
  await settleTouched(context, areas, wanted, difference, unset);
  const names = left.concat(await stillThere(areas, difference)).map((path) => displayPath(areas, path));
  if (ofGit.some(({ code }) => code === "branch-kept")) names.push("a branch");
  context.notices.push(...ofGit);
  await close(context, journal, names.length === 0);
  return names;
}

/** Takes back a restore in place that has replaced nothing. */
export async function abandon(context: Context, journal: InPlaceJournal): Promise<void> {
  await discard(context, journal);
  clearJournal(context.store, journal.paths[0] as string);
}

/** For recovery. Returns whether the restore went through, as far as it could. */
export async function settleInPlace(context: Context, journal: InPlaceJournal): Promise<boolean> {
  const path = journal.paths[0] as string;
  if (!journal.plan.inPlace.isReplacing) {
    await abandon(context, journal);
    return false;
  }
  // A folder that has taken the checkout's place is none of this restore's business.
  const isThere = folderIdOf(path) === journal.identity;
  const replacement = isThere ? await reload(context, journal) : undefined;
  const left = replacement && (await replace(context, journal, replacement, { owners: [], xattrs: [] }));
  if (!left) {
    await discard(context, journal);
    await close(context, journal, false);
  }
  const why = isThere ? "One of the two snapshots is now missing or damaged" : "It has been moved or deleted since";
  const state = left
    ? `These have changed since or are open for writing, and were left as they are: ${quoteSome(left)}.`
    : `${why}, so the checkout stays a mixture of both states.`;
  const message = `${quote(path)} was on its way back to snapshot ${journal.snapshotId}. ${left?.length === 0 ? "" : `${state} `}${undoHint(journal)}`;
  context.notices.push({ code: left?.length === 0 ? "went-back" : "went-back-partly", message, paths: [path] });
  return true;
}

export function undoHint({ workspaceId, plan }: InPlaceJournal): string {
  return `Its state before comes back with: ws-unarchive ${shellWord(workspaceId)} --snapshot ${plan.inPlace.checkpoint} --in-place`;
}

/** The checkpoint is read back again, since files are about to go on the strength of it. */
async function reload(context: Context, journal: InPlaceJournal): Promise<Replacement | undefined> {
  const { checkpoint, file, areas } = journal.plan.inPlace;
  try {
    const before = snapshotFile(context.store, journal.workspaceId, checkpoint);
    if (!fs.exists(before) || !fs.exists(file)) return undefined;
    const captured = await withSnapshot(context, before, (reader) => reloadCapture(context, reader));
    const wanted = await withSnapshot(context, file, readWanted);
    const present = await presentOf(rootAreas(journal.paths), captured.entries, captured.manifest.repositories, wanted);
    await distrustOpenFiles(context, present);
    const baseline = { areas, settledBefore: captured.settledBefore, ours: [] };
    return { wanted, baseline, difference: await compare(present, wanted, "exact") };
  } catch (error) {
    if (error instanceof WsArchiveError && error.code === "DAMAGED") return undefined;
    throw error;
  }
}

/** A file that is open for writing counts as changed, and so stays: what is written to a replaced one is lost. */
async function distrustOpenFiles({ signal }: Context, { areas, entries }: Present): Promise<void> {
  const writers = ((await listHolds(signal)) ?? []).filter(({ kind }) => kind === "write");
  const open = new Set((await holdersIn(writers, areas, entries)).map(({ path }) => path));
  await eachPaced(entries, (entry) => open.has(entry.path) && Object.assign(entry, { ino: -1 }));
}

async function discard({ pool }: Context, journal: InPlaceJournal): Promise<void> {
  const { git } = journal.plan.inPlace;
  // A repository that has taken the checkout's place gets none of its refs, and may lack their commits.
  const isThere = folderIdOf(journal.paths[0] as string) === journal.identity;
  await abandonInPlace(isThere ? git : { ...git, held: [] });
  for (const { location } of journal.plan.inPlace.staging) await discardStaging(pool, location);
}

/** A checkout that is a mixture gets no parent, so that no later snapshot of it passes for a descendant of either. */
async function close({ store }: Context, journal: InPlaceJournal, whole: boolean): Promise<void> {
  const { workspaceId, snapshotId } = journal;
  const checkout = { path: journal.paths[0] as string, identity: journal.identity as string, snapshotId };
  const boot = await bootId();
  await updateWorkspace(store, workspaceId, (record) => {
    noteRestored(record, checkout, { whole, boot });
    const target = record.snapshots.find(({ id }) => id === snapshotId);
    if (target) target.returnedAfter = journal.plan.inPlace.checkpoint;
  });
  clearJournal(store, checkout.path);
}

/** Gives the snapshot's modes and times to the folders that are new, differed, or had something renamed in them. */
async function settleTouched(
  context: Context,
  areas: Area[],
  wanted: Wanted,
  { remove, add, folders }: Difference,
  unset: Unset,
): Promise<void> {
  // The roots may have held the staging folder.
  const touched = new Set(areas.map(({ name }) => name));
  await eachPaced([...remove, ...add], ({ path }) => touched.add(path).add(parentOf(path)));
  await eachPaced(folders, (folder) => touched.add(folder.path) && resetFolder(areas, folder));
  const mine = await filterPaced(
    wanted.entries,
    (entry) => entry.type === "folder" && !entry.dropped && touched.has(entry.path) && isRealFolder(areas, entry),
  );
  await settleFolders(context, areas, mine, unset);
}

/** What had to go and has not. What was to be replaced is told of by its move. */
async function stillThere(areas: Area[], { remove, add }: Difference): Promise<string[]> {
  const covered = new Set<string>();
  await eachPaced(add, ({ path }) => covered.add(path));
  const found = await filterPaced(remove, ({ path }) => {
    const isTopmost = !covered.has(path) && !covered.has(parentOf(path));
    covered.add(path);
    // On a disk that folds case, the name may now lead to an entry of the snapshot's.
    const location = locate(areas, path);
    return isTopmost && fs.exists(location) && fs.readdir(dirname(location)).includes(basename(location));
  });
  return found.map(({ path }) => path);
}
