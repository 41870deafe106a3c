// Which of a workspace's snapshots may hold work that is nowhere else. In doubt, one does.
import { join } from "node:path";
import { isLive } from "../store/checkouts.js";
import type { Checkout, SnapshotRecord, Workspace } from "../store/records.js";
import * as fs from "../system/fs.js";

/**
 * `unreadable`: it has no record and does not open. `never-restored`: its checkout was removed and never fully
 * restored, or that is unknown. `newest`: it is the newest, and no checkout of it is on disk. `last-of-checkout`: it
 * is the last that was taken of a checkout that was kept, and has since gone.
 */
export type OnlyCopy = "unreadable" | "never-restored" | "newest" | "last-of-checkout";

export function findOnlyCopies(workspace: Workspace): Map<string, OnlyCopy> {
  const found = new Map<string, OnlyCopy>(workspace.unrecorded.map((id) => [id, "unreadable"]));
  const lastOf = new Map(workspace.snapshots.map((snapshot) => [snapshot.checkout, snapshot]));
  for (const snapshot of workspace.snapshots) {
    const { id, fate, checkout: identity } = snapshot;
    const isOnDisk = (belongs: (checkout: Checkout) => boolean): boolean =>
      workspace.checkouts.some((checkout) => belongs(checkout) && isWhole(checkout, snapshot));
    // Without a birth time, a later folder can have the same identity.
    const isTraceable = identity !== undefined && identity !== "" && !identity.endsWith("-0");
    const goesOn = (): boolean =>
      lastOf.get(identity) !== snapshot || isOnDisk((checkout) => checkout.identity === identity);
    if (fate === "removed" || fate === "unknown") found.set(id, "never-restored");
    else if (snapshot === workspace.snapshots.at(-1) && !isOnDisk(({ snapshotId }) => snapshotId === id))
      found.set(id, "newest");
    else if (fate === "kept" && !(isTraceable && goesOn())) found.set(id, "last-of-checkout");
  }
  return found;
}

/** A folder that was emptied, or has lost its repository or a further root, no longer stands in for a snapshot. */
function isWhole(checkout: Checkout, { paths, repositories, branch }: SnapshotRecord): boolean {
  const { path } = checkout;
  const hadGit = repositories.length > 0 || branch !== undefined;
  // Where the further roots of a restore to another place are is not recorded.
  const hasRoots = paths.length === 1 || (path === paths[0] && paths.every(isFilled));
  return (
    isLive(checkout) && isFilled(path) && hasRoots && repositories.every(isFilled) && (!hadGit || hasGitDirectory(path))
  );
}

function hasGitDirectory(path: string): boolean {
  const dotGit = join(path, ".git");
  if (isFilled(dotGit)) return true;
  const target = /^gitdir: (.+)/.exec(
    ifReadable(() => fs.stat(dotGit).isFile() && fs.readFile(dotGit))?.toString() ?? "",
  );
  return target?.[1] !== undefined && isFilled(target[1].startsWith("/") ? target[1] : join(path, target[1]));
}

function isFilled(folder: string): boolean {
  return (ifReadable(() => fs.readdir(folder))?.length ?? 0) > 0;
}

function ifReadable<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
