// The second half of going back, from where there is no way back: both states are in snapshots, and what differs is
// staged. Objects go first, then refs and git's own files, because an editor runs `git status` once a file changes.
import { basename, dirname } from "node:path";
import { beginPhase, type Context } from "../../call/context.js";
import { finishInPlace, isAtHead, moveRefs, releaseInPlace } from "../../git/restore/in-place.js";
import { shellWord } from "../../report/text.js";
import { type Area, type Entry, locate } from "../../snapshot/entry.js";
import { folderIdOf, noteRestored } from "../../store/checkouts.js";
import { clearJournal, type RestoreJournal } from "../../store/journal.js";
import { updateWorkspace } from "../../store/records.js";
import type { GoingBack } from "../../store/restore-plan.js";
import { removeOurs } from "../../system/discard.js";
import * as fs from "../../system/fs.js";
import { parentOf } from "../../system/names.js";
import { bootId } from "../../system/platform/disks.js";
import { eachPaced, filterPaced } from "../../system/threads/pace.js";
import type { Unset } from "../../tree/create.js";
import type { Move } from "../../tree/difference.js";
import { removeEntries } from "../../tree/remove.js";
import { isRealFolder, replaceEntries, resetFolder } from "../../tree/replace.js";
import { settleFolders } from "../../tree/unpack.js";
import type { Comparison } from "./compare.js";
import type { Plan } from "./in-place-plan.js";

export type InPlaceJournal = RestoreJournal & { plan: { inPlace: GoingBack } };

export function isInPlace(journal: RestoreJournal): journal is InPlaceJournal {
  return journal.plan.inPlace !== undefined;
}

export function hasBegun({ plan: { inPlace } }: InPlaceJournal): boolean {
  return inPlace.hasBegun ?? inPlace.isReplacing ?? false;
}

/** Returns the entries that stay as they were, because they changed after the undo snapshot or may not be touched. */
export async function replace(
  context: Context,
  journal: InPlaceJournal,
  plan: Plan,
  difference: Comparison,
  unset: Unset,
): Promise<string[]> {
  const { areas, refs, own, destination } = plan;
  const { staging } = journal.plan.inPlace;
  // No times are trusted: each file is read just before it goes.
  const baseline = { areas, settledBefore: 0, ours: [] };
  const work = beginPhase(context, "replace", difference.remove.length + difference.moves.length);
  const partOf = ({ path }: Entry): "objects" | "git" | "files" => {
    const place = own.inGit(path);
    if (!place) return "files";
    return place.fate === "stays" && place.name.startsWith("objects/") ? "objects" : "git";
  };
  const left: string[] = [];
  async function replacePart(part: "git" | "files"): Promise<void> {
    const gone = await filterPaced(difference.remove, (entry) => partOf(entry) === part);
    if (gone.length > 0) await removeEntries(work, baseline, gone);
    const moves = await filterPaced(difference.moves, ({ entry }) => partOf(entry) === part);
    for (const path of await replaceEntries(work, baseline, staging, moves)) left.push(path);
  }

  // Another git may make the same folder, or the same object, at any moment.
  const objects: Move[] = [];
  await eachPaced(difference.add, (entry) => {
    if (partOf(entry) !== "objects") return;
    if (entry.type === "folder") fs.mkdirs(locate(areas, entry.path));
    else objects.push({ entry });
  });
  for (const path of await replaceEntries(work, baseline, staging, objects))
    if (!fs.exists(locate(areas, path))) left.push(path);
  for (const one of refs) await moveRefs(one, journal.token);
  for (const { name, path } of areas) if (name.startsWith("git/")) fs.mkdirs(dirname(path));
  await replacePart("git");
  for (const one of refs) context.notices.push(...(await finishInPlace(one, areas, journal.token)));
  await replacePart("files");

  // Git could not be asked about a repository that was broken, so its branch may be yet to move.
  for (const checkout of destination.only ? [] : own.checkouts) {
    const { gitDir } = checkout;
    if (own.inGit(gitDir)?.fate === "lost" && !(await isAtHead(checkout, areas))) left.push(`${gitDir}/HEAD`);
  }
  const movesBirth = setsBirthTimes((staging[0] as Area).location);
  await discard(journal);
  await settleTouched(context, plan, difference, movesBirth, unset);
  return left.concat(await stillThere(areas, difference));
}

/** Takes back a going back that has replaced nothing. */
export async function abandon(context: Context, journal: InPlaceJournal): Promise<void> {
  await discard(journal);
  clearJournal(context.store, journal.paths[0]);
}

export function undoHint({ workspaceId, plan: { inPlace } }: InPlaceJournal): string {
  const command = `ws-unarchive ${shellWord(workspaceId)} --snapshot ${inPlace.checkpoint} --in-place`;
  return inPlace.checkpoint === undefined ? "" : `The state before comes back with: ${command}`;
}

export async function discard(journal: InPlaceJournal): Promise<void> {
  const { git, staging } = journal.plan.inPlace;
  // A repository that has taken the checkout's place gets none of its refs, and may lack their commits.
  const isThere = folderIdOf(journal.paths[0]) === journal.identity;
  await releaseInPlace(isThere ? git : { ...git, held: [] });
  for (const { location } of staging) await removeOurs(location);
}

/**
 * A checkout that is a mixture gets no parent, so that no later snapshot of it passes for a descendant of either.
 * Putting back some paths is an edit like any other.
 */
export async function closeGoingBack({ store }: Context, journal: InPlaceJournal, whole: boolean): Promise<void> {
  const { workspaceId, snapshotId } = journal;
  const { checkpoint, kind } = journal.plan.inPlace;
  const checkout = { path: journal.paths[0], identity: journal.identity as string, snapshotId };
  const boot = await bootId();
  if (kind !== "paths")
    await updateWorkspace(store, workspaceId, (record) => {
      noteRestored(record, { ...checkout, wasUndone: (whole && kind === "undo") || undefined }, { whole, boot });
      const target = record.snapshots.find(({ id }) => id === snapshotId);
      if (target) target.returnedAfter = checkpoint;
    });
  clearJournal(store, checkout.path);
}

/** Whether this disk moves a birth time back with the mtime, as those of macOS do. */
function setsBirthTimes(ourFolder: string): boolean {
  const born = fs.lstat(ourFolder).birthtimeNs;
  fs.setMtime(ourFolder, Number(born / 1000n) - 60e6);
  return fs.lstat(ourFolder).birthtimeNs !== born;
}

/** Gives the snapshot's modes and times to the folders that are new, differed, or had something renamed in them. */
async function settleTouched(
  context: Context,
  { areas, shareOf, own }: Plan,
  { remove, add, folders, wanted }: Comparison,
  movesBirth: boolean,
  unset: Unset,
): Promise<void> {
  // The roots may have held the staging folder.
  const touched = new Set(areas.map(({ name }) => name));
  const made = new Set<string>();
  await eachPaced([...remove, ...add], ({ path }) => touched.add(path).add(parentOf(path)));
  await eachPaced(add, ({ path, type }) => type === "folder" && made.add(path));
  await eachPaced(folders, (folder) => touched.add(folder.path) && resetFolder(areas, folder));
  // Of a folder that was only on the way, no more changes than that it was made writable.
  const isOurs = ({ path, mode }: Entry): boolean => made.has(path) || shareOf(path) === "own" || !(mode & 0o200);
  const mine = await filterPaced(
    wanted,
    (entry) => entry.type === "folder" && touched.has(entry.path) && isOurs(entry) && isRealFolder(areas, entry),
  );
  // A checkout, and so its pin, is known by the birth times of its folder and its git directory.
  const known = new Set([
    ...areas.map(({ name }) => name),
    ...own.checkouts.flatMap(({ prefix, gitDir }) => [prefix, gitDir]),
  ]);
  function keepingBirth(folder: Entry): Entry {
    if (!movesBirth || !known.has(folder.path) || made.has(folder.path)) return folder;
    const born = Number(fs.lstat(locate(areas, folder.path)).birthtimeNs / 1000n) + 1;
    return { ...folder, mtime: Math.max(folder.mtime, born) };
  }
  await settleFolders(context, areas, mine.map(keepingBirth), unset);
}

/** What had to go and has not. What was to be replaced is told of by its move. */
async function stillThere(areas: Area[], { remove, add }: Comparison): Promise<string[]> {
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
