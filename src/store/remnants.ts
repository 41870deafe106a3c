// What remains to be cleared of a snapshot whose file has been deleted: its refs, and its line in the record.
// A note beside the file says that it went on purpose. Without one, a recorded snapshot with no file is only missing.
import { join } from "node:path";
import { FULL, ignoring, isAmong } from "../report/expected.js";
import { isSnapshotId } from "../snapshot/manifest.js";
import { UNFINISHED, writeDurably } from "../system/durable.js";
import * as fs from "../system/fs.js";
import { isText, listOf, shape } from "../system/shape.js";
import { eachPaced } from "../system/threads/pace.js";
import {
  DELETING,
  EXTENSION,
  listWorkspaceIds,
  namesIn,
  OFFLOADED,
  PARTIAL,
  readJson,
  snapshotFile,
  workspaceFolder,
} from "./layout.js";
import { readRecord, readWorkspace, updateWorkspace } from "./records.js";

export interface Remnant {
  workspaceId: string;
  snapshotId: string;
  paths: string[];
  repositories: string[];
}

const isNote = shape<Pick<Remnant, "paths" | "repositories">>({ paths: listOf(isText), repositories: listOf(isText) });

/** Does nothing on a full disk, or while the workspace's folder is away. A note means nothing while its snapshot is there. */
export async function noteDeletion(store: string, { workspaceId, snapshotId, ...note }: Remnant): Promise<void> {
  const file = snapshotFile(store, workspaceId, snapshotId, DELETING);
  if (fs.exists(workspaceFolder(store, workspaceId)) && !fs.exists(file))
    await writeDurably(file, JSON.stringify(note)).catch(ignoring(FULL));
}

export async function listRemnants(store: string): Promise<Remnant[]> {
  const remnants: Remnant[] = [];
  await eachPaced(listWorkspaceIds(store), (workspaceId) => {
    const folder = workspaceFolder(store, workspaceId);
    const names = namesIn(folder);
    for (const name of names.filter((name) => name.endsWith(DELETING))) {
      const snapshotId = name.slice(0, -DELETING.length);
      if (!isSnapshotId(snapshotId) || [EXTENSION, OFFLOADED].some((end) => names.includes(snapshotId + end))) continue;
      const line = readRecord(store, workspaceId).snapshots.find(({ id }) => id === snapshotId);
      const { paths = [], repositories = [] } = readJson(join(folder, name), isNote) ?? line ?? {};
      remnants.push({ workspaceId, snapshotId, paths, repositories });
    }
  });
  return remnants;
}

/**
 * For an archive that is taken back after it wrote its record. Left there, the line would stand for a missing snapshot.
 * The caller holds the workspace's lock.
 */
export async function withdrawSnapshot(store: string, workspaceId: string, snapshotId: string): Promise<void> {
  const line = readWorkspace(store, workspaceId).missing.find(({ id }) => id === snapshotId);
  if (!line) return;
  try {
    await updateWorkspace(store, workspaceId, (record) => {
      record.snapshots = record.snapshots.filter(({ id }) => id !== snapshotId);
      for (const checkout of record.checkouts.filter((checkout) => checkout.snapshotId === snapshotId))
        Object.assign(checkout, { snapshotId: line.parent, parent: line.parent });
    });
  } catch (error) {
    if (!isAmong(error, FULL)) throw error;
    // An empty note takes no block of a full disk.
    fs.writeFile(snapshotFile(store, workspaceId, snapshotId, DELETING), "", "w", 0o600);
  }
}

/** The snapshots whose file something other than this program took away. */
export function vanishedSnapshots(store: string, workspaceId: string): string[] {
  const { missing, doubtful } = readWorkspace(store, workspaceId);
  return missing.flatMap(({ id }) => (doubtful.includes(id) ? [] : id));
}

/** Removes a workspace's notes, but for the snapshots that are still `owed`, and unfinished copies of `deleted` ones. */
export function clearNotes(store: string, workspaceId: string, deleted: string[], owed: string[]): void {
  const folder = workspaceFolder(store, workspaceId);
  const { snapshots } = readRecord(store, workspaceId);
  const names = namesIn(folder);
  // On a full disk the record could not be written, and still has the line.
  const isStillNeeded = (id: string): boolean =>
    owed.includes(id) ||
    (snapshots.some((line) => line.id === id) && ![EXTENSION, OFFLOADED].some((end) => names.includes(id + end)));
  for (const name of names) {
    const snapshotId = name.split(".")[0] as string;
    const isUnfinished = name.endsWith(UNFINISHED) || name.endsWith(PARTIAL);
    const goes = isUnfinished
      ? deleted.includes(snapshotId) || name.endsWith(DELETING + UNFINISHED)
      : name.endsWith(DELETING) && !isStillNeeded(snapshotId);
    if (goes) fs.unlink(join(folder, name));
  }
}

export async function unlessFull(writing: Promise<void>): Promise<void> {
  try {
    await writing;
  } catch (error) {
    if (!isAmong(error, FULL)) throw error;
  }
}
