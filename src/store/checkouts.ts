// What a record knows of a checkout, and whether a folder on disk is that checkout.
import { dirname } from "node:path";
import { UNREACHABLE, unless } from "../report/expected.js";
import * as fs from "../system/fs.js";
import { isSamePlace } from "../system/same-place.js";
import { isText, listOf, oneOf, optional, shape } from "../system/shape.js";

/** A folder on disk that is a workspace: the captured one, or a restore. */
export interface Checkout {
  path: string;
  /** Tells this folder from a later one at the same path: see `folderIdOf`. */
  identity: string;
  /** The snapshot that was last taken of it, or that it was restored from, even in part. */
  snapshotId?: string | undefined;
  /** The snapshot that it was last captured as, or fully restored from. */
  parent?: string | undefined;
  /** When it was last restored. */
  restoredAt?: string | undefined;
  /** That restore brought only a part of the snapshot, and none has been taken of it since. */
  partial?: true | undefined;
  /** That restore was an `undo`, and no checkpoint has been asked for since. */
  wasUndone?: true | undefined;
  /** The boot in which a restore wrote it, or "" if the system gives boots no id. A capture in a later boot clears it. */
  unsynced?: string | undefined;
  /** Of its own folder, wherever that is: see `markOf`. */
  mark?: string | undefined;
  /** One for each root of the workspace: see `markOf`. */
  marks?: string[] | undefined;
}

interface HasCheckouts {
  checkouts: Checkout[];
}

interface Recorded extends HasCheckouts {
  snapshots: { id: string; paths: string[] }[];
}

type Noted = Pick<Checkout, "path" | "identity" | "wasUndone"> & { snapshotId: string };

export const isCheckoutRecord = shape<Checkout>({
  path: isText,
  identity: isText,
  snapshotId: optional(isText),
  parent: optional(isText),
  restoredAt: optional(isText),
  partial: optional(oneOf(true)),
  wasUndone: optional(oneOf(true)),
  unsynced: optional(isText),
  mark: optional(isText),
  marks: optional(listOf(isText)),
});

/**
 * Tells a folder from a later one at the same path, by inode and birth time: a rename keeps both, and a new folder that
 * reuses the inode is born later. Device numbers are left out, because they change between boots.
 * Undefined if no folder is there.
 */
export function folderIdOf(path: string): string | undefined {
  const stats = lookAt(path);
  return stats?.isDirectory() ? `${stats.ino}-${stats.birthtimeNs}` : undefined;
}

/** A folder's id and that of its `.git`, because a folder can be emptied and given to a new worktree. */
export function markOf(path: string): string {
  const link = lookAt(`${path}/.git`);
  // On a disk without birth times, a `.git` file's mtime is the next best: git writes it once.
  const born = link && (link.birthtimeNs || (link.isDirectory() ? 0n : link.mtimeNs));
  return `${folderIdOf(path)} ${link?.ino}-${born}`;
}

/** Changes whenever anything is made or removed beside `path`, or at it. */
export function stampAround(path: string): string {
  return `${lookAt(dirname(path))?.ctimeNs}`;
}

export function isLive(checkout: Checkout): boolean {
  return folderIdOf(checkout.path) === checkout.identity;
}

/** The workspaces that the folder at `path` is a checkout of, even if it has been moved there. */
export function ownersOf<W extends HasCheckouts>(workspaces: W[], path: string): W[] {
  const identity = folderIdOf(path);
  return workspaces.filter(({ checkouts }) => checkouts.some((checkout) => isAt(checkout, path, identity)));
}

/** What a record knows of the folder at `path`, even if it has been moved there. */
export function checkoutAt({ checkouts }: HasCheckouts, path: string): Checkout | undefined {
  const identity = folderIdOf(path);
  return checkouts.find((checkout) => isAt(checkout, path, identity));
}

/**
 * The parent of a snapshot that is taken now of the folder at `path`. A restore that was not synced before the machine
 * stopped may have lost files, so what is there now does not stand in for the snapshot that it came from. Nor does a
 * folder that was emptied and given to a new worktree go on from the work that it held before.
 */
export function parentSnapshotOf(record: HasCheckouts, path: string, boot: string | undefined): string | undefined {
  const checkout = checkoutAt(record, path);
  if (checkout?.mark !== undefined && checkout.mark !== markOf(path)) return undefined;
  return checkout?.unsynced === undefined || checkout.unsynced === boot ? checkout?.parent : undefined;
}

/** The record must have the snapshot already. */
export function noteCaptured(record: Recorded, noted: Noted, boot: string | undefined): void {
  const { restoredAt, unsynced } = record.checkouts.find(({ identity }) => identity === noted.identity) ?? {};
  // After a restart, nothing of an earlier restore still waits to be written.
  const waiting = unsynced === (boot ?? "") ? unsynced : undefined;
  setCheckout(record, { ...noted, parent: noted.snapshotId, restoredAt, unsynced: waiting, ...marksOf(record, noted) });
}

/** Only a restore that is `whole` makes the snapshot the parent of the next one. */
export function noteRestored(
  record: Recorded,
  noted: Noted,
  { whole, boot }: { whole: boolean; boot: string | undefined },
): void {
  const origin = whole ? { parent: noted.snapshotId } : { partial: true as const };
  const restoredAt = new Date().toISOString();
  setCheckout(record, { ...noted, ...origin, restoredAt, unsynced: boot ?? "", ...marksOf(record, noted) });
}

export function setCheckout(record: HasCheckouts, checkout: Checkout): void {
  const others = record.checkouts.filter(
    ({ path, identity }) => path !== checkout.path && identity !== checkout.identity,
  );
  record.checkouts = [...others, checkout];
}

/** A checkout that is not at the snapshot's own paths has no `marks`. */
function marksOf({ snapshots }: Recorded, noted: Noted): Pick<Checkout, "mark" | "marks"> {
  if (!isLive(noted)) return {};
  const paths = snapshots.find(({ id }) => id === noted.snapshotId)?.paths;
  return { mark: markOf(noted.path), marks: paths?.[0] === noted.path ? paths.map(markOf) : undefined };
}

function isAt(checkout: Checkout, path: string, identity: string | undefined): boolean {
  // Without a birth time, an inode number alone is too little to follow a move by.
  return checkout.identity === identity && (!identity.endsWith("-0") || isSamePlace(checkout.path, path));
}

function lookAt(path: string): fs.Stats | undefined {
  return unless([...UNREACHABLE, "EACCES"], () => fs.lstat(path));
}
