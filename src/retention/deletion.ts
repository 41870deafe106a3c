// What `forget` and `prune` share, under the store's exclusive lock. Snapshots go first, for good, and only then what
// they relied on: layers, refs, records. So whatever a kill leaves is whole, and the next run clears the rest.
import { setImmediate as nextTurn } from "node:timers/promises";
import type { CallOptions, Context, WithNotices } from "../call/context.js";
import { appendLog } from "../call/log.js";
import { keyringOf } from "../call/open.js";
import { dropBases } from "../git/index.js";
import { idOfCopy, noteCopiesThatStay, type SnapshotName } from "../mirror/copies.js";
import { throwIfAborted, toWsArchiveError, WsArchiveError } from "../report/errors.js";
import { FULL, ignoring, ignoringAll } from "../report/expected.js";
import { quote, quoteSome, shellWord } from "../report/text.js";
import { isLive } from "../store/checkouts.js";
import { journalFile, listJournals } from "../store/journal.js";
import { highestNumber, layerFile, listWorkspaceIds, snapshotFile, workspaceFolder } from "../store/layout.js";
import { clearLeftovers } from "../store/leftovers.js";
import { withExclusiveStore, withSharedStore } from "../store/locks.js";
import { clearOffload } from "../store/markers.js";
import {
  type Bridge,
  readRecord,
  readWorkspace,
  type SnapshotRecord,
  tidyWorkspace,
  updateWorkspace,
  type Workspace,
  type WorkspaceRecord,
} from "../store/records.js";
import { listRemnants, noteDeletions, type Remnant } from "../store/remnants.js";
import { sizeOf, sum } from "../store/sizes.js";
import { syncPath } from "../system/durable.js";
import * as fs from "../system/fs.js";
import { eachPaced, filterPaced } from "../system/threads/pace.js";
import type { WorkNames } from "../work/names.js";
import { addBridges, Lineage } from "./lineage.js";
import { syncCheckouts } from "./stand-ins.js";
import { forgetSummaries } from "./summaries.js";
import { findUnneededLayers } from "./unneeded-layers.js";

/** What {@link Archiver.forget} and {@link Archiver.prune} both take. */
export interface DeletionOptions extends CallOptions {
  /** Say what would go, and delete nothing. */
  dryRun?: boolean | undefined;
  /** The result of a dry run that a person has confirmed. Nothing that it does not list is deleted. */
  only?: { snapshots: { workspaceId: string; snapshotId: string }[]; layers: { id: string }[] } | undefined;
}

/** A snapshot that is deleted, or in a dry run would be. */
export interface DeletedSnapshot {
  /** Its workspace's id. */
  workspaceId: string;
  /** Its own id. */
  snapshotId: string;
  /** The size of its file. */
  bytes: number;
  /** Whether a piece of work may be lost with it. Of several that go and hold one, the last is marked. Never in `prune`. */
  onlyCopy: boolean;
  /** That work, if the snapshot opens. */
  holds?: WorkNames | undefined;
  /** The files of which an earlier version goes with it, while a later one stays. */
  earlierVersions?: WorkNames | undefined;
  /** When it was taken, in ISO 8601. Absent if it has no record and cannot be read. */
  createdAt?: string | undefined;
  /** The branch that was checked out. */
  branch?: string | undefined;
  /** The note that it was given. */
  message?: string | undefined;
}

/** The result of {@link Archiver.forget}, and most of that of {@link Archiver.prune}. */
export interface DeletionResult extends WithNotices {
  /** `nothing-to-delete` means that both lists are empty. */
  status: "deleted" | "dry-run" | "nothing-to-delete";
  /** The snapshots that go; those of a workspace oldest first. */
  snapshots: DeletedSnapshot[];
  /** The shared layers that go because no snapshot needs them any more, and their sizes. */
  layers: { id: string; bytes: number }[];
  /** The size of all that. */
  freedBytes: number;
}

/** A snapshot that has been chosen. */
export interface Doomed extends Partial<Pick<DeletedSnapshot, "onlyCopy" | "holds" | "earlierVersions">> {
  workspace: Workspace;
  snapshotId: string;
}

/** Nobody waits for the store while a person looks for a passphrase, or for a run that deletes nothing. */
export async function withStoreToDelete<T>(
  context: Context,
  { dryRun }: DeletionOptions,
  action: () => Promise<T>,
): Promise<T> {
  // Whatever needs a key that is not to be had fails later, in the same way.
  await keyringOf(context)
    .then((keyring) => keyring.unlock())
    .catch(ignoringAll);
  return (dryRun ? withSharedStore : withExclusiveStore)(context, action);
}

/** Tells whether an operation on a workspace is unfinished. A journal that is damaged is known by its name. */
export function journalFinder(store: string): (workspace: Pick<Workspace, "id" | "snapshots">) => boolean {
  const ids = new Set(listJournals(store).map(({ workspaceId }) => workspaceId));
  return ({ id, snapshots }) =>
    ids.has(id) ||
    [...new Set(snapshots.map(({ paths }) => paths[0]))].some((path) => fs.exists(journalFile(store, path)));
}

/** For a workspace that a person has named. */
export function requireDeletable({ store }: Context, workspace: Workspace): void {
  const { id, pinned } = workspace;
  if (pinned) {
    const hint = `lift that first with ws-archive unpin ${shellWord(id)}`;
    throw new WsArchiveError("PINNED", `the workspace ${quote(id)} is pinned`, hint);
  }
  if (journalFinder(store)(workspace)) {
    const message = `an archive or a restore of ${quote(id)} is unfinished, and may need its snapshots`;
    throw new WsArchiveError(
      "IN_USE",
      message,
      "wait if it is still running, or settle it with ws-archive doctor --fix",
    );
  }
}

/** Why no snapshot of a workspace may be deleted or rewritten, if that is so. */
export function obstacleFinder(store: string): (workspace: Workspace) => "pinned" | "busy" | undefined {
  const hasJournal = journalFinder(store);
  return (workspace) => (workspace.pinned ? "pinned" : hasJournal(workspace) ? "busy" : undefined);
}

export function filesOf(store: string, doomed: Doomed[]): Set<string> {
  return new Set(doomed.map(({ workspace, snapshotId }) => snapshotFile(store, workspace.id, snapshotId)));
}

export function keepConfirmed<T extends Doomed>(
  doomed: T[],
  { only }: { only?: { snapshots: SnapshotName[] } | undefined },
): T[] {
  const confirmed = new Set(only?.snapshots.map(({ workspaceId, snapshotId }) => `${snapshotId} ${workspaceId}`));
  return doomed.filter(({ workspace, snapshotId }) => !only || confirmed.has(`${snapshotId} ${workspace.id}`));
}

/** Deletes the `doomed` among `workspaces`, which are all of the store's, and then whatever nothing needs. */
export async function deleteSnapshots(
  context: Context,
  workspaces: Workspace[],
  doomed: Doomed[],
  { dryRun, only }: DeletionOptions,
): Promise<DeletionResult> {
  const { store, notices } = context;
  const snapshots: DeletedSnapshot[] = [];
  await eachPaced(doomed, (one) => snapshots.push(describe(store, one)));
  const unneeded = await findUnneededLayers(context, workspaces, filesOf(store, doomed));
  const layers = unneeded.filter(({ id }) => !only || only.layers.some((layer) => layer.id === id));
  await noteCopiesThatStay(context, snapshots);
  const going = [...snapshots, ...layers];
  const plan = { snapshots, layers, freedBytes: sum(going.map(({ bytes }) => bytes)), notices };
  if (dryRun) return { status: "dry-run", ...plan };

  const hasJournal = journalFinder(store);
  const isIdle = (id: string): boolean => !hasJournal(readWorkspace(store, id));
  const remnants = (await listRemnants(store)).filter(({ workspaceId }) => isIdle(workspaceId));
  const bridges = await planBridges(context, doomed);
  await syncCheckouts(context, doomed);
  throwIfAborted(context.signal);
  // Where a line must end, the record says so before the snapshots that show why have gone.
  for (const [id, all] of bridges) {
    const ends = all.filter((bridge) => !bridge.parent && !doomed.some(({ snapshotId }) => snapshotId === bridge.id));
    if (ends.length > 0) await updateWorkspace(store, id, (record) => addBridges(record, ends)).catch(ignoring(FULL));
  }
  const deleted = doomed.map((one) => remnantOf(workspaces, one));
  await deleteFiles(store, deleted);
  remnants.push(...deleted);
  // The deletions reach the disk first: after a power cut, a snapshot could otherwise be back without its layers.
  const folders = new Set(remnants.map(({ workspaceId }) => workspaceFolder(store, workspaceId)));
  for (const folder of folders) if (fs.exists(folder)) await syncPath(folder);
  for (const { id } of layers) await fs.unlinkLarge(layerFile(store, id));
  await clearLeftovers(context);
  forgetSummaries(context, remnants);
  const owed = await dropRefs(context, remnants);
  await tidyRecords(store, remnants, owed, bridges, isIdle);
  return { status: going.length > 0 ? "deleted" : "nothing-to-delete", ...plan };
}

/** A line in the log for each snapshot, besides the one for the call. */
export function logEach({ store, origin }: Context, action: string, outcome: string, snapshots: SnapshotName[]): void {
  const common = { time: new Date().toISOString(), origin, action, outcome };
  try {
    for (const { workspaceId, snapshotId } of snapshots) appendLog(store, { ...common, workspaceId, snapshotId });
  } catch {
    // A full disk must not turn a finished operation into a failed one.
  }
}

/** By workspace id. */
async function planBridges(context: Context, doomed: Doomed[]): Promise<Map<string, Bridge[]>> {
  const bridges = new Map<string, Bridge[]>();
  for (const workspace of new Set(doomed.map((one) => one.workspace))) {
    const going = new Set(doomed.flatMap((one) => (one.workspace === workspace ? one.snapshotId : [])));
    bridges.set(workspace.id, await new Lineage(context, workspace).findBridges(going));
  }
  return bridges;
}

function recordOf({ workspace, snapshotId }: Doomed): SnapshotRecord | undefined {
  return [...workspace.snapshots, ...workspace.missing].find(({ id }) => id === snapshotId);
}

function describe(store: string, doomed: Doomed): DeletedSnapshot {
  const { workspace, snapshotId, onlyCopy = false, holds, earlierVersions } = doomed;
  const { createdAt, branch, message } = recordOf(doomed) ?? {};
  const bytes = sizeOf(snapshotFile(store, workspace.id, snapshotId));
  return { workspaceId: workspace.id, snapshotId, bytes, onlyCopy, holds, earlierVersions, createdAt, branch, message };
}

/** A ref's name says whose it is, so where the repositories are unknown it is safe to look in all. */
function remnantOf(workspaces: Workspace[], doomed: Doomed): Remnant {
  const { workspace, snapshotId } = doomed;
  const record = recordOf(doomed);
  const sources = record ? [record] : workspaces.flatMap(({ snapshots }) => snapshots);
  const repositories = [...new Set(sources.flatMap((source) => source.repositories))];
  return { workspaceId: workspace.id, snapshotId, paths: record?.paths ?? [], repositories };
}

async function deleteFiles(store: string, going: Remnant[]): Promise<void> {
  await noteDeletions(store, going);
  for (const { workspaceId, snapshotId } of going) {
    clearOffload(store, workspaceId, snapshotId);
    const file = snapshotFile(store, workspaceId, snapshotId);
    if (fs.exists(file)) await fs.unlinkLarge(file);
  }
  // On a full disk the notes could not be written, and the deletion has made room for them.
  await noteDeletions(store, going);
}

/** Returns those whose refs stay for a later run. */
async function dropRefs({ store, notices }: Context, remnants: Remnant[]): Promise<Remnant[]> {
  const owed: Remnant[] = [];
  for (const workspaceId of new Set(remnants.map((remnant) => remnant.workspaceId))) {
    const gone = remnants.filter((remnant) => remnant.workspaceId === workspaceId);
    const repositories = [...new Set(gone.flatMap((remnant) => remnant.repositories))];
    const ids = gone.map(({ snapshotId }) => snapshotId);
    try {
      await dropBases({ store, workspaceId }, repositories, ids);
    } catch (error) {
      owed.push(...gone);
      const message = `The refs of ${quote(workspaceId)} stay in ${quoteSome(repositories)} until the next prune: ${toWsArchiveError(error).message}.`;
      notices.push({ code: "refs-left", message, paths: repositories });
    }
  }
  return owed;
}

async function tidyRecords(
  store: string,
  remnants: Remnant[],
  owed: Remnant[],
  bridges: Map<string, Bridge[]>,
  isIdle: (id: string) => boolean,
): Promise<void> {
  const idsOf = (list: Remnant[], id: string): string[] =>
    list.filter(({ workspaceId }) => workspaceId === id).map(({ snapshotId }) => snapshotId);
  for (const id of await filterPaced(listWorkspaceIds(store), isIdle)) {
    const gone = idsOf(remnants, id);
    const change = (record: WorkspaceRecord): void => {
      record.snapshots = record.snapshots.filter((line) => !gone.includes(line.id));
      // This also drops the note of a killed run on a snapshot that has stayed.
      record.deleting = record.deleting?.filter(({ snapshotId }) => idsOf(owed, id).includes(snapshotId));
      record.copies = record.copies?.filter((url) => record.snapshots.length > 0 && !gone.includes(idOfCopy(url)));
      record.lastNumber = highestNumber(gone, record.lastNumber);
      // A checkout keeps its id while it is on disk.
      if (record.snapshots.length === 0 && !readWorkspace(store, id).pinned)
        record.checkouts = record.checkouts.filter(isLive);
      addBridges(record, bridges.get(id) ?? []);
    };
    if (gone.length > 0 || readRecord(store, id).deleting?.length)
      await updateWorkspace(store, id, change).catch(ignoring(FULL));
    // So does one that was restored from a file, of which this store has never had a snapshot.
    if (!readRecord(store, id).checkouts.some((one) => one.restoredAt && isLive(one))) tidyWorkspace(store, id);
    else if (fs.exists(workspaceFolder(store, id))) fs.rmdirIfEmpty(workspaceFolder(store, id));
    await nextTurn();
  }
}
