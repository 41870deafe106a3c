// What remains to be cleared of a snapshot whose file has been deleted: its refs, and its line in the record.
// A note beside the file says so, because the next write of the record drops that line. On a full disk there is
// no room for a note until the file has gone, and the line stands in for it.
import { join } from "node:path";
import { isNoSpace } from "../report/errors.js";
import { isSnapshotId } from "../snapshot/manifest.js";
import { UNFINISHED, writeDurably } from "../system/durable.js";
import * as fs from "../system/fs.js";
import { isText, listOf, shape, tryJson } from "../system/shape.js";
import { eachPaced } from "../system/threads/pace.js";
import { EXTENSION, listWorkspaceIds, namesIn, OFFLOADED, PARTIAL, workspaceFolder } from "./layout.js";
import { readRecord } from "./records.js";

export interface Remnant {
  workspaceId: string;
  snapshotId: string;
  paths: string[];
  repositories: string[];
}

const NOTE = ".deleting";
const isNote = shape<Pick<Remnant, "paths" | "repositories">>({ paths: listOf(isText), repositories: listOf(isText) });

/** Does nothing on a full disk. A note means nothing while its snapshot is there. */
export async function noteDeletion(store: string, { workspaceId, snapshotId, ...note }: Remnant): Promise<void> {
  const file = join(workspaceFolder(store, workspaceId), snapshotId + NOTE);
  if (!fs.exists(file)) await unlessFull(writeDurably(file, JSON.stringify(note)));
}

export async function listRemnants(store: string): Promise<Remnant[]> {
  const remnants: Remnant[] = [];
  await eachPaced(listWorkspaceIds(store), (workspaceId) => {
    const folder = workspaceFolder(store, workspaceId);
    const names = namesIn(folder);
    const known = new Map<string, Pick<Remnant, "paths" | "repositories">>();
    for (const name of names.filter((name) => name.endsWith(NOTE))) {
      const note = tryJson(fs.readFile(join(folder, name)).toString());
      known.set(name.slice(0, -NOTE.length), isNote(note) ? note : { paths: [], repositories: [] });
    }
    for (const snapshot of readRecord(store, workspaceId).snapshots) known.set(snapshot.id, snapshot);
    for (const [snapshotId, { paths, repositories }] of known) {
      const isGone =
        isSnapshotId(snapshotId) && ![EXTENSION, OFFLOADED].some((end) => names.includes(snapshotId + end));
      if (isGone) remnants.push({ workspaceId, snapshotId, paths, repositories });
    }
  });
  return remnants;
}

/** The snapshots that held a removed checkout, and whose file something other than this program took away. */
export function vanishedSnapshots(store: string, workspaceId: string): string[] {
  const { snapshots } = readRecord(store, workspaceId);
  const names = namesIn(workspaceFolder(store, workspaceId));
  const isGone = (id: string): boolean => ![EXTENSION, OFFLOADED, NOTE].some((end) => names.includes(id + end));
  // An archive that was taken back leaves the line of a kept one.
  return snapshots.filter(({ id, fate }) => fate !== "kept" && isGone(id)).map(({ id }) => id);
}

/** Removes a workspace's notes, but for the snapshots that are still `owed`, and unfinished copies of `deleted` ones. */
export function clearNotes(store: string, workspaceId: string, deleted: string[], owed: string[]): void {
  const folder = workspaceFolder(store, workspaceId);
  for (const name of namesIn(folder)) {
    const snapshotId = name.split(".")[0] as string;
    const isUnfinished = name.endsWith(UNFINISHED) || name.endsWith(PARTIAL);
    const goes = isUnfinished
      ? deleted.includes(snapshotId) || name.endsWith(NOTE + UNFINISHED)
      : name.endsWith(NOTE) && !owed.includes(snapshotId);
    if (goes) fs.unlink(join(folder, name));
  }
}

export async function unlessFull(writing: Promise<void>): Promise<void> {
  try {
    await writing;
  } catch (error) {
    if (!isNoSpace(error)) throw error;
  }
}
