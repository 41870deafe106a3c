// The checkouts on disk that may stand in for a snapshot.
import { resolve } from "node:path";
import type { Context } from "../call/context.js";
import { hasValidHead, readGitFile } from "../git/files/disk.js";
import { WsArchiveError } from "../report/errors.js";
import { quote } from "../report/text.js";
import { isLive } from "../store/checkouts.js";
import type { SnapshotRecord, Workspace } from "../store/records.js";
import * as fs from "../system/fs.js";
import { isInMemory } from "../system/platform/disks.js";
import { syncDisks } from "../system/platform/sync-disks.js";

/** Their paths. One that a restart would take away does not count, unless it would take the store too. */
export function lastingCheckouts(store: string, { checkouts }: Workspace): string[] {
  return checkouts
    .filter((checkout) => isLive(checkout) && (!isInMemory(checkout.path) || isInMemory(store)))
    .map(({ path }) => path);
}

/** A folder that was emptied, or has lost its repository or a further root, is no longer a checkout of a snapshot. */
export function isWholeCheckout(path: string, { paths, repositories, branch }: SnapshotRecord): boolean {
  try {
    const hadGit = repositories.length > 0 || branch !== undefined;
    // Where the further roots of a restore to another place are is not recorded.
    const roots = paths.length === 1 ? [path] : path === paths[0] ? paths : [];
    const hasRoots = roots.length > 0 && [...roots, ...repositories].every((root) => fs.readdir(root).length > 0);
    return hasRoots && (!hadGit || hasValidHead(resolve(path, readGitFile(`${path}/.git`) ?? ".git")));
  } catch {
    return false;
  }
}

/** A restore does not sync what it writes, nor does an editor. Until the disk has it, a power cut can take it away. */
export async function syncCheckouts({ signal }: Context, chosen: { workspace: Workspace }[]): Promise<void> {
  const folders = [...new Set(chosen.map(({ workspace }) => workspace))].flatMap(({ checkouts, snapshots }) => {
    const live = checkouts.filter(isLive).map(({ path }) => path);
    const others = snapshots.flatMap(({ paths, repositories }) => [...paths.slice(1), ...repositories]);
    // A restore with --repo belongs to a repository that no snapshot names.
    const gitDirs = live.map((path) => resolve(path, readGitFile(`${path}/.git`) ?? "."));
    return live.length > 0 ? [...live, ...gitDirs, ...others] : [];
  });
  const problem = await syncDisks(new Set(folders), signal);
  if (problem === undefined) return;
  const message = `cannot sync the disk of a checkout, so its snapshots stay: ${quote(problem)}`;
  throw new WsArchiveError("IO", message, "check that disk, then run it again");
}
