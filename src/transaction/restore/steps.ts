// The order of a restore, for a workspace whose locks are held: unpack into hidden siblings, attach git under a
// journal, and rename into place last. Until that rename a failure leaves nothing behind.

import { dirname } from "node:path";
import type { Context } from "../../call/context.js";
import { noteMoved } from "../../call/moved.js";
import {
  attach,
  finishRestore,
  type GitOutcome,
  planRestore,
  type RestoredCheckout,
  receivePacks,
  undoRestore,
} from "../../git/index.js";
import type { AttachOptions } from "../../git/restore/attach.js";
import type { PlanOptions } from "../../git/restore/plan.js";
import { together } from "../../git/together.js";
import { codeOf, SYSTEM_LIMITS, WsArchiveError } from "../../report/errors.js";
import { quoteSome } from "../../report/text.js";
import { type Area, displayPath, type Entry } from "../../snapshot/entry.js";
import type { GitRecord } from "../../snapshot/git-record.js";
import { folderIdOf, noteRestored } from "../../store/checkouts.js";
import { clearJournal, type JournalHead, newToken, type RestoreJournal, writeJournal } from "../../store/journal.js";
import { updateWorkspace } from "../../store/records.js";
import type { JournalPlan } from "../../store/restore-plan.js";
import { removeOurs } from "../../system/discard.js";
import { syncPath } from "../../system/durable.js";
import * as fs from "../../system/fs.js";
import { bootId } from "../../system/platform/disks.js";
import { isVacantFolder, rmdirIfVacant } from "../../system/platform/finder.js";
import { trySetOwner, type Unset } from "../../tree/create.js";
import { hiddenRoots } from "../../tree/hidden.js";
import { settleFolders } from "../../tree/unpack.js";
import { takeBack } from "../failure.js";
import { notePaths } from "./account.js";
import { pathTaken, requireVacant } from "./places.js";
import type { Target } from "./wanted.js";

/** What a restore is made from: a snapshot, the intact part of a damaged one, or xum's patches. */
export interface RestoreSource extends Pick<PlanOptions, "repo" | "filesOnly" | "mayBeInUse" | "originalPaths"> {
  /** The git checkouts, as far as they are known before anything is staged. */
  repositories: GitRecord;
  /** What the workspace's record will say came back: the whole snapshot, a checkout, or nothing. */
  recordAs: "whole" | "checkout" | "nothing";
  /** For a source that can give git's members before it has staged anything. */
  stream?: AttachOptions["stream"];
  /** Creates each area's `location` and fills it. Folders stay private and writable. */
  stage(areas: Area[], unset: Unset): Promise<Staged>;
}

export interface Staged extends Pick<AttachOptions, "entries" | "stream" | "received"> {
  repositories: GitRecord;
  /** Those of these entries that are folders are still to get their modes and times. */
  created: Entry[];
  /** Called once git is attached, while the roots are still hidden and their folders writable. */
  afterAttach?(): Promise<void>;
}

/** Begins the id that a patch snapshot of xum's is known by. Number 0 is no snapshot of the store's. */
export const PATCH_SNAPSHOT = "0000-";

export async function runRestoreSteps(
  context: Context,
  target: Target,
  source: RestoreSource,
): Promise<RestoredCheckout[]> {
  const { store, signal, origin } = context;
  const operation = { ...target, origin, token: newToken() };
  const roots = stagedRoots(operation);
  const plan = {
    ...(await planRestore(source.repositories, roots, { ...source, ...operation, signal })),
    boot: await bootId(),
    hasChosen: source.repo !== undefined,
  };
  const madeFolders = [...new Set(target.paths.flatMap(missingParents))];
  const journal: RestoreJournal = { ...operation, phase: "unpacking", plan, madeFolders };
  const areas = [...roots, ...plan.privateAreas];
  const unset: Unset = { owners: [], xattrs: [] };
  try {
    await writeJournal(store, journal);
    for (const folder of madeFolders) makeParent(folder);
    const { stream } = source;
    const [staged, received] = await together([
      source.stage(areas, unset),
      stream && receivePacks(plan, source.repositories, { stream, signal }),
    ]);
    const { notices, checkouts } = await attachStaged(context, journal, { ...staged, received }, unset);
    await place(context, await commit(context, journal, source));
    noteUnset(context, areas, unset);
    context.notices.push(...notices);
    return checkouts;
  } catch (cause) {
    await takeBack(context, journal, cause, {
      unfinished: (latest) => isPlaced(latest) && "the restore is unfinished",
      undo: (latest) => undo(context, latest),
    });
    if (codeOf(cause) !== "ENAMETOOLONG") throw cause;
    const hint = "restore to a shorter path with --to DIR";
    throw new WsArchiveError("LIMIT", "a path would be too long in this place", hint, { cause, paths: journal.paths });
  }
}

/** Attaching moves the private git directories and edits files in the roots: those are settled before, these after. */
async function attachStaged(
  context: Context,
  journal: RestoreJournal,
  staged: Staged,
  unset: Unset,
): Promise<GitOutcome> {
  const { store, signal } = context;
  const roots = stagedRoots(journal);
  const savePlan = (plan: JournalPlan): Promise<void> => writeJournal(store, { ...journal, plan });
  await settleFolders(context, journal.plan.privateAreas, staged.created, unset);
  const outcome = await attach(journal.plan, staged.repositories, { ...staged, roots, savePlan, signal });
  await staged.afterAttach?.();
  await settleFolders(context, roots, staged.created, unset);
  return outcome;
}

/** Journals that the roots are ready, and takes a last look at their places. */
async function commit(
  { store }: Context,
  journal: RestoreJournal,
  { recordAs }: RestoreSource,
): Promise<RestoreJournal> {
  const identity = recordAs === "nothing" ? undefined : folderIdOf(stagedRoots(journal)[0]?.location as string);
  const placing: RestoreJournal = { ...journal, phase: "placing", identity, whole: recordAs === "whole" };
  await writeJournal(store, placing);
  for (const path of journal.paths) requireVacant(path);
  return placing;
}

/** Finishes a restore that has put a root in place, and undoes any other. Returns whether it went through. */
export async function settleRestore(context: Context, journal: RestoreJournal): Promise<boolean> {
  const wasPlaced = isPlaced(journal);
  await (wasPlaced ? place(context, journal) : undo(context, journal));
  return wasPlaced;
}

function stagedRoots({ paths, token }: JournalHead): Area[] {
  return hiddenRoots(paths, "restore", token);
}

/** Once a root has been in place, someone may have worked in it: there is no way back. */
function isPlaced(journal: RestoreJournal): boolean {
  return journal.phase === "placing" && stagedRoots(journal).some(({ location }) => !fs.exists(location));
}

async function place({ store }: Context, journal: RestoreJournal): Promise<void> {
  const { workspaceId, snapshotId, identity, whole = false } = journal;
  const path = journal.paths[0];
  for (const root of stagedRoots(journal)) {
    if (!fs.exists(root.location)) continue;
    if (isVacantFolder(root.path)) rmdirIfVacant(root.path);
    if (!fs.renameUnlessTaken(root.location, root.path)) throw pathTaken(root.path);
  }
  for (const folder of new Set(journal.paths.map((root) => dirname(root))))
    if (fs.exists(folder)) await syncPath(folder);
  await finishRestore(journal.plan);
  // A restore that is finished after a restart was written in an earlier boot, and may have lost files in it.
  const boot = journal.plan.boot;
  if (identity !== undefined)
    await updateWorkspace(store, workspaceId, (record) => {
      noteRestored(record, { path, identity, snapshotId }, { whole, boot });
      const found = [...new Set(journal.plan.worktrees.map(({ repository }) => repository))];
      if (found.every((one) => one !== undefined))
        noteMoved(record, snapshotId, found, journal.plan.hasChosen === true);
      const snapshot = record.snapshots.find(({ id }) => id === snapshotId);
      if (whole && snapshot && snapshot.fate !== "kept" && folderIdOf(path) === identity) snapshot.fate = "restored";
    });
  clearJournal(store, path);
}

async function undo({ store }: Context, journal: RestoreJournal): Promise<void> {
  const { plan } = journal;
  // In the phase `placing`, a hidden sibling that is gone counts as put in place. These are about to be discarded.
  if (journal.phase === "placing") await writeJournal(store, { ...journal, phase: "unpacking" });
  await undoRestore(plan);
  for (const { location } of [...plan.privateAreas, ...stagedRoots(journal)]) await removeOurs(location);
  for (const folder of journal.madeFolders.toReversed()) rmdirIfVacant(folder);
  clearJournal(store, journal.paths[0]);
}

function missingParents(path: string): string[] {
  const parent = dirname(path);
  return fs.exists(parent) ? [] : [...missingParents(parent), parent];
}

/** A folder that root makes belongs to the owner of the one around it, who could otherwise add nothing to it. */
function makeParent(folder: string): void {
  if (fs.mkdirs(folder) === undefined || process.geteuid?.() !== 0) return;
  const { uid, gid } = fs.stat(dirname(folder));
  trySetOwner(folder, Number(uid), Number(gid));
}

export function noteUnset(context: Context, areas: Area[], unset: Unset): void {
  const leads = { owners: "The owner could not be set", xattrs: "Extended attributes or ACLs could not be set" };
  for (const kind of ["owners", "xattrs"] as const) {
    const paths = unset[kind].map((path) => displayPath(areas, path));
    notePaths(context, SYSTEM_LIMITS[kind], paths, `${leads[kind]} for ${quoteSome(paths)}.`);
  }
}
