// Which checkout goes back, and whose records that concerns.
import type { Context } from "../../call/context.js";
import { findRepository } from "../../git/index.js";
import { WsArchiveError } from "../../report/errors.js";
import { quote, quoteSome } from "../../report/text.js";
import { type Checkout, checkoutAt, folderIdOf, isLive, markOf, ownersOf } from "../../store/checkouts.js";
import { withWorkspaceLock } from "../../store/locks.js";
import { readWorkspace, readWorkspaces, updateWorkspace } from "../../store/records.js";
import type { Roots } from "../../system/lists.js";
import { isWithin } from "../../system/names.js";
import { isSamePlace } from "../../system/same-place.js";

const PATIENCE_MS = 30_000;

/** The checkout that was named by its path; else the one at the snapshot's path; else the workspace's only one. */
export function checkoutToGoBackIn({ store }: Context, workspaceId: string, paths: Roots, named: string[]): Roots {
  const workspace = readWorkspace(store, workspaceId);
  if (paths.length > 1) return paths;
  const known = [...named, ...paths].find((path) => checkoutAt(workspace, path));
  if (known !== undefined) return [known];
  const live = workspace.checkouts.filter(isLive).map(({ path }) => path);
  if (live.length < 2) return live[0] === undefined ? paths : [live[0]];
  const message = `${quote(workspaceId)} has several checkouts: ${quoteSome(live, 5)}`;
  throw new WsArchiveError("AMBIGUOUS", message, "choose one with --to DIR");
}

export async function requireOwnCheckout({ store }: Context, workspaceId: string, paths: Roots): Promise<void> {
  const others = (await readWorkspaces(store)).filter(({ id }) => id !== workspaceId);
  const workspace = readWorkspace(store, workspaceId);
  const checkout = checkoutAt(workspace, paths[0]);
  const marked: string[] = workspace.snapshots.find(({ id }) => id === checkout?.snapshotId)?.paths ?? [];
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
 * The next snapshot of a checkout whose files go back under another workspace's id does not go on from its last one.
 * That is so for this checkout under its other ids, and for a clone or a submodule inside that has an id of its own.
 */
export async function endOtherLines(
  context: Context,
  workspaceId: string,
  paths: Roots,
  touched: string[],
): Promise<void> {
  const isAffected = (checkout: Checkout): boolean =>
    checkout.parent !== undefined &&
    (paths.some((path) => folderIdOf(path) === checkout.identity) ||
      (paths.some((path) => isWithin(checkout.path, path)) && touched.some((path) => isWithin(path, checkout.path))));
  const others = (await readWorkspaces(context.store)).filter(({ id }) => id !== workspaceId);
  for (const { id } of others.filter(({ checkouts }) => checkouts.some(isAffected))) {
    // We hold a workspace's lock already, and that one's holder may be waiting for ours.
    const timeout = AbortSignal.timeout(PATIENCE_MS);
    const signal = AbortSignal.any([timeout, context.signal ?? timeout]);
    await withWorkspaceLock({ ...context, signal }, id, () =>
      updateWorkspace(context.store, id, ({ checkouts }) => {
        for (const checkout of checkouts.filter(isAffected)) checkout.parent = undefined;
      }),
    ).catch((error) => {
      if (!timeout.aborted) throw error;
      throw new WsArchiveError(
        "IN_USE",
        `another command is working on ${quote(id)}`,
        "run it again when that has ended",
      );
    });
  }
}
