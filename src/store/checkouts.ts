// Whether a folder on disk is a checkout that a record knows.
import { codeOf } from "../report/errors.js";
import * as fs from "../system/fs.js";
import type { Checkout, Workspace, WorkspaceRecord } from "./records.js";

/**
 * Tells a folder from a later one at the same path, by inode and birth time: a rename keeps both, and a new folder that
 * reuses the inode is born later. Device numbers are left out, because they change between boots.
 * Undefined if no folder is there.
 */
export function folderIdOf(path: string): string | undefined {
  try {
    const stats = fs.ifPresent(() => fs.lstat(path));
    return stats?.isDirectory() ? `${stats.ino}-${stats.birthtimeNs}` : undefined;
  } catch (error) {
    if (codeOf(error) === "EACCES" || codeOf(error) === "ELOOP") return undefined;
    throw error;
  }
}

export const identityOf = folderIdOf;

export function isLive(checkout: Checkout): boolean {
  return folderIdOf(checkout.path) === checkout.identity;
}

/** The workspaces that the folder at `path` is a checkout of, even if it has been moved there. */
export function ownersOf(workspaces: Workspace[], path: string): Workspace[] {
  const identity = folderIdOf(path);
  // Without a birth time, an inode number alone is too little to follow a move by.
  const matches = (checkout: Checkout): boolean =>
    checkout.identity === identity && (checkout.path === path || !identity.endsWith("-0"));
  return workspaces.filter((workspace) => workspace.checkouts.some(matches));
}

export function setCheckout(record: WorkspaceRecord, checkout: Checkout): void {
  const others = record.checkouts.filter(
    ({ path, identity }) => path !== checkout.path && identity !== checkout.identity,
  );
  record.checkouts = [...others, checkout];
}
