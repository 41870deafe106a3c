// What a store remembers of remotes, in small files beside each snapshot, so that it outlasts a lost record.
import { join } from "node:path";
import { writeDurably } from "../system/durable.js";
import * as fs from "../system/fs.js";
import { isCount, isText, shape } from "../system/shape.js";
import { COPIES, namesIn, OFFLOADED, readJson, snapshotFile, workspaceFolder } from "./layout.js";

/** Stands in for a snapshot's file. Where both are there, the file counts. */
export interface Offload {
  remote: string;
  /** The size that the file had. */
  size: number;
  /** The snapshot's record. */
  record: unknown;
}

const isOffload = shape<Offload>({ remote: isText, size: isCount, record: (_): _ is unknown => true });

/** Undefined if the marker is missing or damaged. */
export function readOffload(store: string, workspaceId: string, snapshotId: string): Offload | undefined {
  return readJson(snapshotFile(store, workspaceId, snapshotId, OFFLOADED), isOffload);
}

/** Needs the store's exclusive lock. */
export function writeOffload(store: string, workspaceId: string, snapshotId: string, offload: Offload): Promise<void> {
  return writeDurably(snapshotFile(store, workspaceId, snapshotId, OFFLOADED), `${JSON.stringify(offload)}\n`);
}

export function clearOffload(store: string, workspaceId: string, snapshotId: string): void {
  fs.ifPresent(() => fs.unlink(snapshotFile(store, workspaceId, snapshotId, OFFLOADED)));
}

/** The URLs of the objects that this store has seen a snapshot and its layers at. */
export function readCopies(store: string, workspaceId: string, snapshotId: string): string[] {
  const text = fs.ifPresent(() => fs.readFile(snapshotFile(store, workspaceId, snapshotId, COPIES)).toString()) ?? "";
  return [...new Set(text.split("\n").filter((line) => /^(s3:\/)?\/.*\.age$/s.test(line)))];
}

/** One write in append mode, so it needs no lock. It begins a new line, in case a full disk cut the last. */
export function noteCopies(store: string, workspaceId: string, snapshotId: string, urls: string[]): void {
  const known = readCopies(store, workspaceId, snapshotId);
  const lines = urls.filter((url) => !known.includes(url)).map((url) => `\n${url}`);
  if (lines.length > 0) fs.writeFile(snapshotFile(store, workspaceId, snapshotId, COPIES), lines.join(""), "a", 0o600);
}

/** Forgets the copies of all of a workspace's snapshots but those that are `kept`. */
export function clearStaleCopies(store: string, workspaceId: string, kept: string[]): void {
  const folder = workspaceFolder(store, workspaceId);
  for (const name of namesIn(folder)) {
    if (name.endsWith(COPIES) && !kept.includes(name.slice(0, -COPIES.length))) fs.unlink(join(folder, name));
  }
}
