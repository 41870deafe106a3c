import { writeDurably } from "../system/durable.js";
import * as fs from "../system/fs.js";
import { isCount, isText, shape } from "../system/shape.js";
import { OFFLOADED, readJson, snapshotFile } from "./layout.js";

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
