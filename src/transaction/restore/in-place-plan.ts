// For a restore in place: which checkout and snapshot are meant, where it works, and what it will change.
import { basename, dirname, join } from "node:path";
import type { Context } from "../../call/context.js";
import { findRepository } from "../../git/index.js";
import { codeOf, type ErrorCode, WsArchiveError } from "../../report/errors.js";
import { quote, quoteSome } from "../../report/text.js";
import { type Area, displayPath, type Entry, locate } from "../../snapshot/entry.js";
import type { InPlacePlan } from "../../snapshot/git-plans.js";
import { sharedCheckouts } from "../../snapshot/git-record.js";
import { checkoutAt, folderIdOf, isLive, markOf, ownersOf } from "../../store/checkouts.js";
import { withWorkspaceLock } from "../../store/locks.js";
import { readWorkspace, readWorkspaces, updateWorkspace } from "../../store/records.js";
import * as fs from "../../system/fs.js";
import { isWithin, parentOf } from "../../system/names.js";
import { mountPoints } from "../../system/platform/mounts.js";
import { isSamePlace } from "../../system/same-place.js";
import { eachPaced } from "../../system/threads/pace.js";
import type { Difference } from "../../tree/difference.js";
import { hiddenRoots } from "../../tree/hidden.js";
import { gitPaths, type Present } from "./compare.js";
import { isMountPoint } from "./places.js";
import type { InPlaceChanges } from "./result.js";
import type { Wanted } from "./wanted.js";

/** The checkout that was named by its path; else the one at the snapshot's path; else the workspace's only one. */
export function checkoutToGoBackIn(
  { store }: Context,
  workspaceId: string,
  paths: string[],
  named: string[],
): string[] {
  const workspace = readWorkspace(store, workspaceId);
  if (paths.length > 1) return paths;
  const known = [...named, ...paths].find((path) => checkoutAt(workspace, path));
  if (known !== undefined) return [known];
  const live = workspace.checkouts.filter(isLive).map(({ path }) => path);
  if (live.length < 2) return live.length === 1 ? live : paths;
  const message = `${quote(workspaceId)} has several checkouts: ${quoteSome(live, 5)}`;
  throw new WsArchiveError("AMBIGUOUS", message, "choose one with --to DIR");
}

export async function requireOwnCheckout({ store }: Context, workspaceId: string, paths: string[]): Promise<void> {
  const others = (await readWorkspaces(store)).filter(({ id }) => id !== workspaceId);
  const workspace = readWorkspace(store, workspaceId);
  const checkout = checkoutAt(workspace, paths[0] as string);
  const marked = workspace.snapshots.find(({ id }) => id === checkout?.snapshotId)?.paths ?? [];
  function isOwn(path: string, index: number): boolean {
    const [folder, mark] = [folderIdOf(path), checkout?.marks?.[marked.indexOf(path)]];
    if (!checkout || folder === undefined) return false;
    if (mark === undefined) return index === 0 || ownersOf(others, path).length === 0;
    if (mark === markOf(path)) return true;
    if (!mark.startsWith(`${folder} `)) return false;
    // Its `.git` may have been lost or made anew. But an emptied folder can be given to another repository's worktree.
    const repository = findRepository(path);
    if (repository === undefined || isWithin(repository, path)) return true;
    return workspace.snapshots.some(({ repositories }) => repositories.some((own) => isSamePlace(own, repository)));
  }
  const stranger = paths.find((path, index) => !isOwn(path, index));
  if (stranger === undefined) return;
  const message = `${quote(stranger)} is not a checkout of ${quote(workspaceId)}, so it is not replaced`;
  const hint = "archive what is there and then restore, or leave out --in-place and restore beside it with --to DIR";
  throw new WsArchiveError("OTHER_WORKSPACE", message, hint, { paths: [stranger] });
}

/**
 * A checkout that was captured under several ids is about to go back under one, so its next snapshot under another
 * does not go on from the last one there. The caller holds the path's lock, and no workspace's.
 */
export async function endOtherLines(context: Context, workspaceId: string, path: string): Promise<void> {
  const owners = ownersOf(await readWorkspaces(context.store), path);
  if (!owners.some(({ id }) => id === workspaceId)) return;
  for (const { id } of owners.filter((owner) => owner.id !== workspaceId && checkoutAt(owner, path)?.parent)) {
    await withWorkspaceLock(context, id, () =>
      updateWorkspace(context.store, id, (record) => {
        const checkout = checkoutAt(record, path);
        if (checkout) checkout.parent = undefined;
      }),
    );
  }
}

/** Those of the checkout, and the private directory of each worktree that only the snapshot has. */
export function areasFor({ areas }: Present, { manifest }: Wanted, git: InPlacePlan): Area[] {
  const missing = sharedCheckouts(manifest.repositories).filter(
    ({ gitDir }) => !areas.some(({ name }) => name === gitDir),
  );
  const added = missing.map(({ gitDir, prefix }): Area => {
    const path = git.worktrees.find((worktree) => worktree.prefix === prefix)?.privateDir as string;
    return { name: gitDir, path, location: path };
  });
  return [...areas, ...added];
}

/** A rename needs the staging folder on the same mount: beside a root if that can be, and otherwise in it. */
export function stagingFor(areas: Area[], token: string): Area[] {
  const roots = areas.filter(({ name }) => !name.startsWith("git/"));
  const siblings = hiddenRoots(
    roots.map(({ path }) => path),
    "restore",
    token,
  );
  return areas.map((area, index): Area => {
    const sibling = siblings[index]?.location;
    if (sibling === undefined)
      return { ...area, location: `${dirname(dirname(area.path))}/ws-archive-${token}-${index}` };
    const fitsBeside = !isMountPoint(area.path) && mayWrite(dirname(area.path));
    return { ...area, location: fitsBeside ? sibling : join(area.path, basename(sibling)) };
  });
}

/** Refuses what could be seen to stop the replacement halfway. What is not touched may be anyone's, or on another disk. */
export async function requireTouchable(areas: Area[], git: InPlacePlan, { remove, moves }: Difference): Promise<void> {
  const mounts = mountPoints().filter((point) => areas.some(({ path }) => point !== path && isWithin(point, path)));
  const checked = new Set<string>();
  await eachPaced([...remove, ...moves.map(({ entry }) => entry)], ({ path }) => {
    const location = locate(areas, path);
    const refusal = (code: ErrorCode, why: string, wayOut: string): WsArchiveError =>
      new WsArchiveError(
        code,
        `${quote(displayPath(areas, path))} differs from the snapshot, and ${why}`,
        `${wayOut}, or restore beside the checkout with --to DIR`,
        { paths: [location] },
      );
    if (mounts.some((point) => isWithin(location, point)))
      throw refusal("MOUNT_POINT", "is on another mount", "unmount it");
    if (git.held.some(({ gitDir }) => gitDir === location))
      throw refusal("HAS_WORKTREES", "is a repository that archived worktrees need", "move it out of the checkout");
    const folder = dirname(location);
    if (checked.has(folder)) return;
    checked.add(folder);
    if (!mayWrite(folder, true)) throw refusal("UNDELETABLE", "its folder cannot be written", "take it over (chown)");
  });
}

export async function describeChanges(
  { areas, git }: { areas: Area[]; git: InPlacePlan },
  { remove, moves }: Difference,
  wanted: Wanted,
): Promise<InPlaceChanges> {
  const inGit = await gitPaths(wanted.entries);
  const branches = git.worktrees.flatMap(({ moves }) => moves.map(({ name, from, to }) => ({ name, from, to })));
  const changes: InPlaceChanges = { added: [], replaced: [], removed: [], branches, gitState: branches.length > 0 };
  function note(list: string[], { path, type }: Entry): void {
    if (path.startsWith("git/") || inGit(path) !== undefined) changes.gitState = true;
    else list.push(displayPath(areas, path) + (type === "folder" ? "/" : ""));
  }
  const gone = new Set<string>();
  await eachPaced(remove, (entry) => {
    if (!gone.has(parentOf(entry.path))) note(changes.removed, entry);
    gone.add(entry.path);
  });
  await eachPaced(moves, ({ entry, over }) => note(over ? changes.replaced : changes.added, entry));
  return changes;
}

/** A missing folder is made. With `orOwn`, one of this user's own counts: it can be made writable. */
function mayWrite(folder: string, orOwn = false): boolean {
  try {
    fs.ifPresent(() => fs.access(folder, fs.constants.W_OK));
    return true;
  } catch (error) {
    return orOwn && codeOf(error) === "EACCES" && Number(fs.lstat(folder).uid) === process.geteuid?.();
  }
}
