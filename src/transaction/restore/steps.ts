// The order of a restore, for a workspace whose locks are held: unpack into hidden siblings, attach git under a
// journal, and rename into place last. Until that rename a failure leaves nothing behind.
import { dirname } from "node:path";
import { beginPhase, type Context } from "../../call/context.js";
import { attach, finishRestore, type GitOutcome, planRestore, type RestorePlan, undoRestore } from "../../git/index.js";
import { codeOf, toWsArchiveError, WsArchiveError } from "../../report/errors.js";
import { formatBytes, quote, quoteSome } from "../../report/text.js";
import { type Area, areaOf, displayPath, type Entry } from "../../snapshot/entry.js";
import { rootAreas } from "../../snapshot/manifest.js";
import type { SnapshotReader } from "../../snapshot/reader.js";
import { identityOf, setCheckout } from "../../store/checkouts.js";
import { clearJournal, type Journal, readJournal, writeJournal } from "../../store/journal.js";
import { updateWorkspace } from "../../store/records.js";
import { syncPath } from "../../system/durable.js";
import * as fs from "../../system/fs.js";
import { eachPaced, filterPaced } from "../../system/threads/pace.js";
import type { Unset } from "../../tree/create.js";
import { discardStaging } from "../../tree/discard.js";
import { hiddenSibling } from "../../tree/hidden.js";
import { isRestorable, settleFolders, unpack } from "../../tree/unpack.js";

export interface GitChoices {
  repo?: string | undefined;
  filesOnly?: boolean | undefined;
}

export async function runRestoreSteps(
  context: Context,
  journal: Journal,
  reader: SnapshotReader,
  listed: Entry[],
  choices: GitChoices,
): Promise<GitOutcome> {
  const { signal } = context;
  const { repositories, roots: originalPaths, counts, bytes } = reader.manifest;
  const { snapshotId, token } = journal;
  const roots = stagedRoots(journal);
  const plan = await planRestore(repositories, roots, { ...choices, originalPaths, snapshotId, token, signal });
  const areas = [...roots, ...plan.privateAreas];
  const entries = await filterPaced(listed, (entry) => isRestorable(entry) && areaOf(areas, entry.path) !== undefined);
  await requireRoom(areas, entries);
  const unset: Unset = { owners: [], xattrs: [] };
  const outcome = await restoreUnderJournal(context, journal, plan, async (savePlan) => {
    const work = beginPhase(context, "restore", counts.files, bytes);
    await unpack(work, reader, areas, entries, unset);
    const stream = (name: string): AsyncIterable<Uint8Array> => reader.readJoined(listed, name);
    // Attaching moves the private directories, and edits files in the roots.
    const settle = async (some: Area[]): Promise<void> =>
      settleFolders(work, some, await filterPaced(entries, ({ path }) => areaOf(some, path) !== undefined), unset);
    await settle(plan.privateAreas);
    const attached = await attach(plan, repositories, { roots, entries: listed, stream, savePlan, signal });
    await settle(roots);
    return attached;
  });
  noteUnset(context, areas, unset);
  return outcome;
}

/** Puts in place what `fill` builds in the staged roots and attaches, or undoes all of it. */
export async function restoreUnderJournal(
  context: Context,
  journal: Journal,
  plan: RestorePlan,
  fill: (savePlan: (changed: RestorePlan) => Promise<void>) => Promise<GitOutcome>,
): Promise<GitOutcome> {
  const { store } = context;
  const roots = stagedRoots(journal);
  function savePlan(changed: RestorePlan): Promise<void> {
    journal.plan = changed;
    return writeJournal(store, journal);
  }

  try {
    await beginStaging(context, journal, plan);
    const outcome = await fill(savePlan);

    await writeJournal(store, { ...journal, phase: "placing", identity: identityOf(roots[0]?.location as string) });
    for (const { path } of roots) requireVacant(path);
    await place(context, readJournal(store, journal.paths[0] as string) as Journal);
    return outcome;
  } catch (error) {
    throw await afterFailure(context, journal, error);
  }
}

/** Writes the journal, and then makes the folders that the roots lack above them. */
export async function beginStaging({ store }: Context, journal: Journal, plan: RestorePlan): Promise<void> {
  journal.plan = plan;
  journal.madeFolders = [...new Set(journal.paths.flatMap(missingParents))];
  await writeJournal(store, journal);
  for (const folder of journal.madeFolders) fs.mkdirs(folder);
}

/** Finishes a restore that has put a root in place, and undoes any other. Returns whether it went through. */
export async function settleRestore(context: Context, journal: Journal): Promise<boolean> {
  const wasPlaced = isPlaced(journal);
  await (wasPlaced ? place(context, journal) : undo(context, journal));
  return wasPlaced;
}

/** An empty folder counts as vacant: nothing is lost by replacing it. */
export function requireVacant(path: string): void {
  const stats = fs.ifPresent(() => fs.lstat(path));
  if (stats && !(stats.isDirectory() && fs.readdir(path).length === 0)) throw pathTaken(path);
}

export function pathTaken(path: string): WsArchiveError {
  const hint = "move it away, or restore to another place with --to DIR";
  return new WsArchiveError("PATH_TAKEN", `something else is at ${quote(path)}`, hint, { paths: [path] });
}

export function stagedRoots({ paths, token }: Journal): Area[] {
  return rootAreas(paths).map((root) => ({ ...root, location: hiddenSibling(root.path, "restore", token) }));
}

/** Once a root has been in place, someone may have worked in it: there is no way back. */
function isPlaced(journal: Journal): boolean {
  return journal.phase === "placing" && stagedRoots(journal).some(({ location }) => !fs.exists(location));
}

async function place({ store }: Context, journal: Journal): Promise<void> {
  const { workspaceId, snapshotId, identity = "", whole } = journal;
  const path = journal.paths[0] as string;
  for (const root of stagedRoots(journal)) {
    if (fs.exists(root.location) && !fs.renameUnlessTaken(root.location, root.path)) throw pathTaken(root.path);
  }
  for (const folder of new Set(journal.paths.map((root) => dirname(root))))
    if (fs.exists(folder)) await syncPath(folder);
  await finishRestore(journal.plan as RestorePlan);
  await updateWorkspace(store, workspaceId, (record) => {
    setCheckout(record, { path, identity, snapshotId });
    const snapshot = record.snapshots.find(({ id }) => id === snapshotId);
    if (whole && snapshot && snapshot.fate !== "kept" && identityOf(path) === identity) snapshot.fate = "restored";
  });
  clearJournal(store, path);
}

async function undo({ store, pool }: Context, journal: Journal): Promise<void> {
  const plan = journal.plan as RestorePlan;
  // Or a kill below would leave a root that is gone looking like one that was placed.
  if (journal.phase === "placing") await writeJournal(store, { ...journal, phase: "unpacking" });
  await undoRestore(plan);
  for (const { location } of [...plan.privateAreas, ...stagedRoots(journal)]) await discardStaging(pool, location);
  for (const folder of journal.madeFolders?.toReversed() ?? []) fs.rmdirIfEmpty(folder);
  clearJournal(store, journal.paths[0] as string);
}

async function afterFailure(context: Context, journal: Journal, cause: unknown): Promise<unknown> {
  const { message, hint } = toWsArchiveError(cause);
  const details = { cause, paths: journal.paths };
  try {
    // The journal on disk decides: a write that reported a failure may have landed.
    const onDisk = readJournal(context.store, journal.paths[0] as string) ?? journal;
    if (isPlaced(onDisk)) {
      return new WsArchiveError(
        "INTERRUPTED",
        `${message}; the restore is unfinished`,
        `${hint}; the next run finishes it`,
        details,
      );
    }
    await undo(context, onDisk);
  } catch {
    const next = "run it again, or ws-archive doctor --fix";
    return new WsArchiveError("INTERRUPTED", `${message}; nothing is lost, but cleaning up failed too`, next, details);
  }
  if (codeOf(cause) !== "ENAMETOOLONG") return cause;
  return new WsArchiveError(
    "LIMIT",
    "a path would be too long in this place",
    "restore to a shorter path with --to DIR",
    details,
  );
}

function missingParents(path: string): string[] {
  const parent = dirname(path);
  return fs.exists(parent) ? [] : [...missingParents(parent), parent];
}

async function requireRoom(areas: Area[], entries: Entry[]): Promise<void> {
  const disks = new Map<bigint, { folder: string; bytes: number }>();
  const diskOf = new Map(
    areas.map((area) => {
      const folder = fs.nearestExisting(dirname(area.location));
      const { dev } = fs.stat(folder);
      if (!disks.has(dev)) disks.set(dev, { folder, bytes: 0 });
      return [area, disks.get(dev)];
    }),
  );
  await eachPaced(entries, ({ path, size, sparse, link }) => {
    const disk = diskOf.get(areaOf(areas, path) as Area);
    if (disk && link === undefined) disk.bytes += sparse ?? Math.ceil(size / 4096) * 4096;
  });
  for (const { folder, bytes } of disks.values()) {
    const free = fs.freeSpace(folder);
    if (bytes <= free) continue;
    const message = `not enough space: the restore needs ${formatBytes(bytes)} in ${quote(folder)}, which has ${formatBytes(free)}`;
    throw new WsArchiveError("NO_ROOM", message, "free some space, or restore to another disk with --to DIR", {
      paths: [folder],
    });
  }
}

export function noteUnset({ notices }: Context, areas: Area[], unset: Unset): void {
  const leads = { owners: "The owner could not be set", xattrs: "Extended attributes or ACLs could not be set" };
  for (const kind of ["owners", "xattrs"] as const) {
    const paths = unset[kind].map((path) => displayPath(areas, path));
    if (paths.length > 0)
      notices.push({
        code: `${kind}-not-set`,
        message: `${leads[kind]} for ${quoteSome(paths)}.`,
        paths: paths.slice(0, 100),
      });
  }
}
