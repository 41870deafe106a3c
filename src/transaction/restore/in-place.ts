// The order of a restore in place, for a workspace whose locks are held: refuse, take a checkpoint, stage what
// differs, look once more, and then replace (replace.ts). Until that last step the checkout is as it was.
import { beginPhase, type Context, unstoppable } from "../../call/context.js";
import {
  branchesOf,
  inPlaceLinks,
  planInPlace,
  prepareInPlace,
  sharedStateAtRest,
  sharedStateUnchanged,
} from "../../git/index.js";
import { toWsArchiveError, WsArchiveError } from "../../report/errors.js";
import { quoteSome } from "../../report/text.js";
import { type Area, areaOf, type Entry, locate } from "../../snapshot/entry.js";
import { rootAreas } from "../../snapshot/manifest.js";
import type { SnapshotReader } from "../../snapshot/reader.js";
import { folderIdOf } from "../../store/checkouts.js";
import { isRestore, newToken, readJournal, writeJournal } from "../../store/journal.js";
import { syncPath } from "../../system/durable.js";
import { isWithin } from "../../system/names.js";
import { syncDisks } from "../../system/platform/sync-disks.js";
import { filterPaced } from "../../system/threads/pace.js";
import { findDifference } from "../../tree/compare.js";
import type { Unset } from "../../tree/create.js";
import { foldersAround } from "../../tree/difference.js";
import { keepsChanging } from "../../tree/read-file.js";
import { unpack } from "../../tree/unpack.js";
import type { Captured } from "../archive/capture.js";
import { takeCheckpoint } from "../archive/checkpoint.js";
import { findHolder } from "../archive/guards.js";
import { inspect } from "../archive/inspect.js";
import { requireSafeRoots } from "../places.js";
import { compare, hashCandidates, isEqual, type Present, presentOf } from "./compare.js";
import { areasFor, describeChanges, requireTouchable, stagingFor } from "./in-place-plan.js";
import { requireRoom } from "./places.js";
import { abandon, type InPlaceJournal, isInPlace, type Replacement, replace, undoHint } from "./replace.js";
import type { InPlaceChanges } from "./result.js";
import { noteUnset, type Target } from "./steps.js";
import type { Wanted } from "./wanted.js";

/** The snapshot to go back to. */
export interface Destination extends Target {
  file: string;
  reader: SnapshotReader;
  wanted: Wanted;
}

/** Up to here, syncing each file is quicker than syncing a disk that others are writing to. */
const MOST_SYNCED_SINGLY = 64;

/** Undefined if the checkout equals the snapshot already. */
export async function restoreInPlace(
  context: Context,
  destination: Destination,
  dryRun: boolean,
): Promise<InPlaceChanges | undefined> {
  const { workspaceId, snapshotId, paths, wanted } = destination;
  const token = newToken();
  // A key or a store inside the checkout would be removed like any file that the snapshot lacks.
  requireSafeRoots(context, paths);
  const preview = await lookAhead(context, destination, token, dryRun);
  if (!preview || dryRun) return preview;

  const alsoBranches = branchesOf(wanted.manifest.repositories);
  const checkpoint = await takeCheckpoint(context, workspaceId, paths, {
    message: `Before going back to snapshot ${snapshotId}`,
    goingBackTo: snapshotId,
    alsoBranches,
  });
  if (!checkpoint.isComplete) {
    const message = `snapshot ${checkpoint.manifest.snapshot} of the present state is not complete, so the checkout cannot be replaced`;
    throw new WsArchiveError("INCOMPLETE", message, "see to what the notes name, or restore beside it with --to DIR");
  }
  const { journal, present, replacement } = await plan(context, destination, checkpoint, token);
  const unset: Unset = { owners: [], xattrs: [] };
  let left: string[];
  try {
    await writeJournal(context.store, journal);
    await stage(context, destination, journal, replacement, unset);
    await recheck(context, journal, checkpoint, present, replacement);
    journal.plan.inPlace.isReplacing = true;
    await writeJournal(context.store, journal);
    left = await replace(unstoppable(context), journal, replacement, unset);
  } catch (cause) {
    throw await afterFailure(context, journal, cause);
  }
  noteUnset(context, journal.plan.inPlace.areas, unset);
  if (left.length > 0) {
    const message = `the checkout is snapshot ${snapshotId} but for ${quoteSome(left)}, which changed meanwhile or could not be replaced`;
    const hint = `stop what is writing there, and run it again. ${undoHint(journal)}`;
    throw new WsArchiveError("INTERRUPTED", message, hint, { paths: left.slice(0, 100) });
  }
  const changes = await describeChanges(journal.plan.inPlace, replacement.difference, wanted);
  return { ...changes, undoSnapshotId: checkpoint.manifest.snapshot };
}

/** Makes the refusals before anything is written. Only for a dry run does it read enough to tell every change. */
async function lookAhead(
  context: Context,
  { snapshotId, paths, wanted }: Destination,
  token: string,
  dryRun: boolean,
): Promise<InPlaceChanges | undefined> {
  const roots = rootAreas(paths);
  const alsoBranches = branchesOf(wanted.manifest.repositories);
  const options = { alsoBranches, keep: false, inPlace: true, exclude: [], fullHistory: false };
  const inspection = await inspect({ ...context, notices: [] }, roots, options);
  const { record } = inspection.git;
  const git = await planInPlace(wanted.manifest.repositories, record, roots, {
    snapshotId,
    token,
    signal: context.signal,
  });
  const notices = await sharedStateAtRest(git, wanted.manifest.repositories, context.signal);
  if (notices && (await isEqual(context, inspection, wanted, { strictness: "exact" }))) {
    context.notices.push(...notices);
    return undefined;
  }
  const present = await presentOf(roots, inspection.entries, record, wanted);
  if (dryRun) await hashCandidates(context, present, wanted);
  const difference = await compare(present, wanted, "exact");
  const areas = areasFor(present, wanted, git);
  await requireTouchable(areas, git, difference);
  return describeChanges({ areas, git }, difference, wanted);
}

/** Decides again from the checkpoint, which is what each replacement will be checked against. */
async function plan(
  { origin, signal }: Context,
  { workspaceId, snapshotId, paths, file, wanted }: Destination,
  { manifest, entries, settledBefore }: Captured,
  token: string,
): Promise<{ journal: InPlaceJournal; present: Present; replacement: Replacement }> {
  const roots = rootAreas(paths);
  const git = await planInPlace(wanted.manifest.repositories, manifest.repositories, roots, {
    snapshotId,
    token,
    signal,
  });
  const present = await presentOf(roots, entries, manifest.repositories, wanted);
  const difference = await compare(present, wanted, "exact");
  const areas = areasFor(present, wanted, git);
  await requireTouchable(areas, git, difference);
  const staging = stagingFor(areas, token);
  const inPlace = { checkpoint: manifest.snapshot, file, areas, staging, git, isReplacing: false };
  const journal: InPlaceJournal = {
    ...{ workspaceId, snapshotId, paths, origin, token, phase: "unpacking", madeFolders: [] },
    identity: folderIdOf(paths[0] as string),
    // Release 0.1.0 takes this for a restore that was still unpacking, and clears `privateAreas` away.
    plan: { token, filesOnly: false, originalPaths: paths, privateAreas: staging, worktrees: [], inPlace },
  };
  return { journal, present, replacement: { wanted, baseline: { areas, settledBefore, ours: [] }, difference } };
}

async function stage(
  context: Context,
  { reader, wanted }: Destination,
  { plan: { inPlace } }: InPlaceJournal,
  { difference }: Replacement,
  unset: Unset,
): Promise<void> {
  const { staging, git } = inPlace;
  const { entries, manifest } = wanted;
  const files = await filterPaced(difference.add, ({ type }) => type !== "folder");
  const staged = (await foldersAround(entries, difference.add)).concat(files);
  await requireRoom(staging, staged);
  const bytes = files.reduce((sum, { size, link }) => sum + (link === undefined ? size : 0), 0);
  await unpack(beginPhase(context, "restore", files.length, bytes), reader, staging, staged, unset);
  inPlaceLinks(git, manifest.repositories, staging);
  const stream = (name: string): AsyncIterable<Uint8Array> => reader.readJoined(entries, name);
  context.notices.push(
    ...(await prepareInPlace(git, manifest.repositories, { entries, stream, signal: context.signal })),
  );
  await syncStaged(context, staging, staged);
}

/** After a power cut the next run goes on from what is staged, so that must be on disk. */
async function syncStaged({ signal }: Context, staging: Area[], staged: Entry[]): Promise<void> {
  const synced = await filterPaced(
    staged,
    ({ type, path }) => (type === "file" || type === "folder") && !!areaOf(staging, path),
  );
  if (synced.length <= MOST_SYNCED_SINGLY) {
    for (const { path } of synced) await syncPath(locate(staging, path));
    return;
  }
  const problem = await syncDisks(
    staging.map(({ location }) => location),
    signal,
  );
  if (problem !== undefined)
    throw new WsArchiveError("IO", `the disk could not be synced: ${problem}`, "check the disk");
}

/** The last moment at which a refusal leaves the checkout as it was. */
async function recheck(
  context: Context,
  { plan: { inPlace } }: InPlaceJournal,
  { manifest }: Captured,
  { areas, entries }: Present,
  { baseline }: Replacement,
): Promise<void> {
  const holder = await findHolder(context, areas, entries);
  if (holder) throw holder;
  const inside = inPlace.staging.filter(({ path, location }) => isWithin(location, path));
  const ours = inside.map(({ name, path, location }) => name + location.slice(path.length));
  const work = beginPhase(context, "recheck", entries.length);
  const difference = await findDifference(work, { ...baseline, ours }, entries);
  if (difference !== undefined) throw keepsChanging(areas, difference);
  if (await sharedStateUnchanged(manifest.repositories, context.signal)) return;
  throw new WsArchiveError(
    "ACTIVE",
    "the workspace is active: its branch keeps moving",
    "let git finish, and run it again",
  );
}

async function afterFailure(context: Context, journal: InPlaceJournal, cause: unknown): Promise<unknown> {
  const { message, hint } = toWsArchiveError(cause);
  const details = { cause, paths: journal.paths };
  try {
    // The journal on disk decides: a write that reported a failure may have landed.
    const onDisk = readJournal(context.store, journal.paths[0] as string);
    if (isRestore(onDisk) && isInPlace(onDisk) && onDisk.plan.inPlace.isReplacing) {
      const state = `${message}; going back is unfinished, and both states are in snapshots`;
      return new WsArchiveError("INTERRUPTED", state, `${hint}; the next run finishes it`, details);
    }
    await abandon(context, journal);
    return cause;
  } catch {
    const next = "run it again, or ws-archive doctor --fix";
    return new WsArchiveError("INTERRUPTED", `${message}; nothing is lost, but cleaning up failed too`, next, details);
  }
}
