// What the store knows of a workspace without the key. Records hold paths, a branch, a message and counts,
// never file names or contents. The snapshot files are the authority: a record can be rebuilt from them. It lies
// outside the workspace's folder, so that while that is away its snapshots count as missing, and keep their layers.

import { join } from "node:path";
import { FULL, isAmong } from "../report/expected.js";
import { basesOf } from "../snapshot/git-record.js";
import {
  type Counts,
  isCounts,
  isLayerId,
  isOrigin,
  isPurpose,
  isRoots,
  isSnapshotId,
  isTime,
  type Manifest,
  type Origin,
  type Purpose,
} from "../snapshot/manifest.js";
import { mkdirDurably, syncPath, UNFINISHED, writeDurably } from "../system/durable.js";
import * as fs from "../system/fs.js";
import type { Roots } from "../system/lists.js";
import { isCount, isText, listOf, oneOf, optional, shape } from "../system/shape.js";
import { eachPaced } from "../system/threads/pace.js";
import { type Checkout, isCheckoutRecord } from "./checkouts.js";
import {
  claimsFolder,
  compareSnapshotIds,
  highestNumber,
  listWorkspaceIds,
  newSnapshotId,
  offloadedIdsAmong,
  PARTIAL,
  readJson,
  recordFile,
  recordsFolder,
  snapshotIdsAmong,
  storeNamesIn,
  workspaceFolder,
} from "./layout.js";
import { readOffload } from "./markers.js";
import { oldFilesOf, oldRecords } from "./old-layout.js";
import { sizeOf } from "./sizes.js";

/**
 * What became of the checkout that a snapshot was taken of: left in place, removed and not restored since,
 * or removed and then fully restored. A rebuilt record does not know.
 */
export type Fate = "kept" | "removed" | "restored" | "unknown";

export interface SnapshotRecord {
  id: string;
  createdAt: string;
  /** Its place among all the store's snapshots: see order.ts. */
  order?: number | undefined;
  /** The snapshot that its checkout was last captured as, or fully restored from. */
  parent?: string | undefined;
  /** The repository of its first root: the main checkout, or the git directory if that is bare. */
  repository?: string | undefined;
  origin: Origin;
  /** Releases before 0.3.0 wrote none: ask `isUndoSnapshot`. */
  purpose?: Purpose | undefined;
  /** Of an undo snapshot, the one that the whole checkout was about to go back to. */
  goingBackTo?: string | undefined;
  /** The undo snapshot of the last time that a checkout went back to this one: see `lastSnapshot`. */
  returnedAfter?: string | undefined;
  message?: string | undefined;
  branch?: string | undefined;
  paths: Roots;
  counts: Counts;
  /** The length of the saved files. */
  bytes: number;
  /** The repositories that hold a ref for it. */
  repositories: string[];
  /** The commits that those refs hold. Releases before 0.3.0 wrote none. */
  bases?: string[] | undefined;
  layers: string[];
  /** Whether `slim` has dropped its disposable files. */
  slimmed?: true | undefined;
  /** A digest of all that it holds, by which an unchanged checkout is told while the key is locked. */
  state?: string | undefined;
  /** Of a `capture`: the refusals that were lifted for it, and so are for its `release`. */
  allowed?: { unlock?: boolean | string | undefined; plain?: boolean | undefined } | undefined;
  /** The ctime of the folder around its first root, just after the removal. Nothing was made there while that holds. */
  vacated?: string | undefined;
  fate: Fate;
  /** The identity of the checkout that it was taken of. A rebuilt record does not know. */
  checkout?: string | undefined;
}

export type { Checkout };

export interface WorkspaceRecord {
  id: string;
  checkouts: Checkout[];
  /** Oldest first. In a `Workspace`, only those whose file is there, or is offloaded. */
  snapshots: SnapshotRecord[];
  /** Release 0.2.0 kept these as `bridges`, without looking for what was lost in the gap. Its own are not read. */
  spans?: Bridge[] | undefined;
  /** The highest number of a snapshot that was deleted. A remote may still have it, so it is never given out again. */
  lastNumber?: number | undefined;
  /** The snapshots that are being deleted on purpose, until their refs have gone too: see remnants.ts. */
  deleting?: Deletion[] | undefined;
  /** The URLs of the remote objects that this store has seen its snapshots and their layers at. */
  copies?: string[] | undefined;
}

export interface Deletion {
  snapshotId: string;
  paths: string[];
  /** Those that may hold its ref. */
  repositories: string[];
}

/** What a snapshot that is named as a parent stands for: a deleted one for an ancestor; or the end of a line. */
export interface Bridge {
  id: string;
  parent?: string | undefined;
}

export interface Workspace extends WorkspaceRecord {
  pinned: boolean;
  /** Snapshot files that the record lacks. */
  unrecorded: string[];
  /** The snapshots, recorded or not, whose file is in a remote alone. */
  offloaded: string[];
  /** Recorded, and taken away by something other than this program. They keep their layers and refs until forgotten. */
  missing: SnapshotRecord[];
  /** The ids of those missing ones that may never have been snapshots. No name means one, and none counts as damage. */
  doubtful: string[];
}

/** A file of its own, so that it outlasts a damaged record. */
const PIN = "pinned";

const isSnapshotRecord = shape<SnapshotRecord>({
  id: isSnapshotId,
  createdAt: isTime,
  order: optional(isCount),
  parent: optional(isSnapshotId),
  repository: optional(isText),
  origin: isOrigin,
  purpose: optional(isPurpose),
  goingBackTo: optional(isSnapshotId),
  returnedAfter: optional(isSnapshotId),
  message: optional(isText),
  branch: optional(isText),
  paths: isRoots,
  counts: isCounts,
  bytes: isCount,
  repositories: listOf(isText),
  bases: optional(listOf(isText)),
  allowed: optional(
    shape<NonNullable<SnapshotRecord["allowed"]>>({
      unlock: optional((value) => value === true || isText(value)),
      plain: optional(oneOf(true)),
    }),
  ),
  vacated: optional(isText),
  layers: listOf(isLayerId),
  slimmed: optional(oneOf(true)),
  state: optional(isText),
  fate: oneOf<Fate>("kept", "removed", "restored", "unknown"),
  checkout: optional(isText),
});

const isRecord = shape<WorkspaceRecord>({
  id: isText,
  checkouts: listOf(isCheckoutRecord),
  snapshots: listOf(isSnapshotRecord),
  spans: optional(listOf(shape<Bridge>({ id: isSnapshotId, parent: optional(isSnapshotId) }))),
  lastNumber: optional(isCount),
  deleting: optional(
    listOf(shape<Deletion>({ snapshotId: isSnapshotId, paths: listOf(isText), repositories: listOf(isText) })),
  ),
  copies: optional(listOf(isText)),
});

/** A workspace that the store does not have comes back empty. */
export function readWorkspace(store: string, id: string, record = readRecord(store, id)): Workspace {
  const names = storeNamesIn(workspaceFolder(store, id));
  const deleted = new Set(record.deleting?.map(({ snapshotId }) => snapshotId));
  const offloaded = offloadedIdsAmong(names);
  const files = new Set([...snapshotIdsAmong(names), ...offloaded]);
  const missing = record.snapshots.filter(({ id }) => !files.has(id) && !deleted.has(id));
  const snapshots = record.snapshots.filter((snapshot) => files.delete(snapshot.id));
  // An offloaded snapshot has no file to rebuild a lost record from, so its marker holds a copy of the record.
  for (const snapshotId of offloaded.filter((snapshotId) => files.has(snapshotId))) {
    const copy = readOffload(store, id, snapshotId)?.record;
    if (isSnapshotRecord(copy) && copy.id === snapshotId && files.delete(snapshotId)) snapshots.push(copy);
  }
  snapshots.sort((a, b) => compareSnapshotIds(a.id, b.id));
  const pinned = names.includes(PIN);
  // An archive writes the line just before its snapshot has a name. Release 0.1.0, which wrote no order, left the line
  // of an archive that it took back.
  const doubtful = missing
    .filter(({ id, order, fate }) => names.includes(id + PARTIAL) || (order === undefined && fate === "kept"))
    .map(({ id }) => id);
  const lastNumber = highestNumber([...deleted], record.lastNumber) || undefined;
  return { ...record, lastNumber, snapshots, pinned, unrecorded: [...files], offloaded, missing, doubtful };
}

/** The record as it was written, with the snapshots whose file has gone since. */
export function readRecord(store: string, id: string): WorkspaceRecord {
  const record = readJson(recordFile(store, id), isRecord);
  if (record?.id === id) return record;
  for (const old of oldRecords(store, id)) if (isRecord(old) && old.id === id) return old;
  return { id, checkouts: [], snapshots: [] };
}

export async function readWorkspaces(store: string): Promise<Workspace[]> {
  const workspaces: Workspace[] = [];
  await eachPaced(listWorkspaceIds(store), (id) => workspaces.push(readWorkspace(store, id)));
  return workspaces.filter((workspace) => !isEmpty(workspace));
}

export function isEmpty(workspace: Workspace): boolean {
  return knownIdsOf(workspace).length + workspace.checkouts.length === 0 && !workspace.pinned;
}

/** Oldest first, recorded or not. */
export function snapshotIdsOf(workspace: Workspace): string[] {
  return [...workspace.snapshots.map(({ id }) => id), ...workspace.unrecorded].sort(compareSnapshotIds);
}

/** As `snapshotIdsOf`, with the missing ones. */
export function knownIdsOf(workspace: Workspace): string[] {
  return [...snapshotIdsOf(workspace), ...workspace.missing.map(({ id }) => id)].sort(compareSnapshotIds);
}

/** Oldest first, with those whose file is missing. */
export function recordsOf({ snapshots, missing }: Workspace): SnapshotRecord[] {
  return [...snapshots, ...missing].sort((a, b) => compareSnapshotIds(a.id, b.id));
}

/** Its number is above those of missing and deleted snapshots too. */
export function nextSnapshotId(workspace: Workspace): string {
  return newSnapshotId([
    ...knownIdsOf(workspace),
    String(workspace.lastNumber ?? 0),
    ...workspace.checkouts.flatMap(({ snapshotId }) => snapshotId ?? []),
  ]);
}

/** Those of `snapshotIdsOf` whose file is in the store. */
export function localSnapshotIdsOf(workspace: Workspace): string[] {
  return snapshotIdsOf(workspace).filter((id) => !workspace.offloaded.includes(id));
}

/** The records of the snapshots whose file is in the store. Only they need its layers. */
export function localSnapshotsOf({ snapshots, offloaded }: Workspace): SnapshotRecord[] {
  return snapshots.filter(({ id }) => !offloaded.includes(id));
}

/** Changes a record. The caller holds the workspace's lock, or the store's exclusive one. */
export async function updateWorkspace(
  store: string,
  id: string,
  change: (record: WorkspaceRecord) => void,
): Promise<void> {
  const stored = readRecord(store, id);
  const { checkouts, snapshots, missing, spans, lastNumber, deleting, copies } = readWorkspace(store, id, stored);
  const lines = new Set([...snapshots, ...missing]);
  const record = { id, checkouts, snapshots: [...lines], spans, lastNumber, deleting, copies };
  change(record);
  // The line of a deleted snapshot says whose its refs are, and stays as long as they do.
  const owed = new Set(record.deleting?.map(({ snapshotId }) => snapshotId));
  record.snapshots.push(...stored.snapshots.filter((line) => owed.has(line.id) && !lines.has(line)));
  record.snapshots.sort((a, b) => compareSnapshotIds(a.id, b.id));
  await mkdirDurably(recordsFolder(store));
  await writeRecord(recordFile(store, id), Buffer.from(`${JSON.stringify(record)}\n`));
  removeOldFiles(store, id);
}

/** On a full disk, a record that shrinks is written over the old one, so that deleting needs no free space. */
async function writeRecord(file: string, bytes: Buffer): Promise<void> {
  try {
    await writeDurably(file, bytes);
  } catch (error) {
    const room = isAmong(error, FULL) ? sizeOf(file) - bytes.length : -1;
    if (room < 0) throw error;
    fs.writeFile(file, Buffer.concat([bytes, Buffer.alloc(room, " ")]), "r+");
    await syncPath(file);
  }
}

function removeOldFiles(store: string, id: string): void {
  for (const file of oldFilesOf(store, id)) fs.unlink(file);
  if (fs.exists(claimsFolder(store))) fs.rmdirIfEmpty(claimsFolder(store));
}

export async function setPinned(store: string, id: string, pinned: boolean): Promise<void> {
  const folder = workspaceFolder(store, id);
  await mkdirDurably(folder);
  if (pinned) fs.writeFile(join(folder, PIN), "", "w", 0o600);
  else fs.ifPresent(() => fs.unlink(join(folder, PIN)));
  await syncPath(folder);
}

/** Removes the folder of a workspace that has no snapshot and no pin; and its record, if it never had a snapshot. */
export function tidyWorkspace(store: string, id: string): void {
  fs.ifPresent(() => fs.unlink(recordFile(store, id) + UNFINISHED));
  const workspace = readWorkspace(store, id);
  if (knownIdsOf(workspace).length > 0 || workspace.pinned) return;
  if (!workspace.lastNumber) {
    removeOldFiles(store, id);
    fs.ifPresent(() => fs.unlink(recordFile(store, id)));
  }
  fs.rmdirIfEmpty(workspaceFolder(store, id));
}

export function recordOf(manifest: Manifest, repositories: string[], fate: Fate): SnapshotRecord {
  const { snapshot: id, createdAt, origin, message, branch, roots: paths, counts, bytes, layers } = manifest;
  const { order, parent, repository, purpose, goingBackTo } = manifest;
  const more = { order, parent, repository, purpose, goingBackTo, slimmed: manifest.slimmed && (true as const) };
  return {
    id,
    createdAt,
    ...more,
    origin,
    message,
    branch,
    paths,
    counts,
    bytes,
    repositories,
    bases: basesOf(manifest.repositories),
    layers,
    fate,
  };
}
