// Whether what is at a restore's place counts as that restore. The record only nominates: the disk is compared.
import type { Context } from "../../call/context.js";
import type { Selection } from "../../catalog/resolve.js";
import { toWsArchiveError, WsArchiveError } from "../../report/errors.js";
import { quote, shellWord } from "../../report/text.js";
import { rootAreas } from "../../snapshot/manifest.js";
import { checkoutAt, ownersOf } from "../../store/checkouts.js";
import { readWorkspace, readWorkspaces } from "../../store/records.js";
import * as fs from "../../system/fs.js";
import type { Roots } from "../../system/lists.js";
import { isVacantFolder } from "../../system/platform/finder.js";
import { inspect } from "../archive/inspect.js";
import { isEqual, type Likeness } from "./compare.js";
import { PATCH_SNAPSHOT } from "./steps.js";
import { readWanted, withSource } from "./wanted.js";

export interface Asked {
  filesOnly?: boolean | undefined;
  /** The checkout that the snapshot was taken of counts too, whatever has happened in it since. */
  acceptChanged?: boolean | undefined;
}

/** False for a place that is vacant or a stranger's. Refuses a checkout of this workspace that is in another state. */
export async function isAlreadyRestored(
  context: Context,
  selection: Selection,
  paths: Roots,
  { filesOnly, acceptChanged }: Asked,
): Promise<boolean> {
  const { workspaceId, snapshotId } = selection;
  const path = paths[0];
  if (!paths.every((root) => fs.ifPresent(() => fs.lstat(root))?.isDirectory() && !isVacantFolder(root))) return false;
  const workspace = readWorkspace(context.store, workspaceId);
  const checkout = checkoutAt(workspace, path);
  const snapshot = workspace.snapshots.find(({ id }) => id === snapshotId);
  const equals = (likeness: Likeness): Promise<boolean> => equalsSnapshot(context, selection, paths, likeness);
  if (!checkout) {
    if (ownersOf(await readWorkspaces(context.store), path).length > 0) return false;
    return equals({ strictness: "content" });
  }

  const isCaptured = snapshot?.checkout === checkout.identity;
  // Going back in place to a snapshot of this very checkout takes a later one of it first.
  const lastCaptured = workspace.snapshots.findLast((other) => other.checkout === checkout.identity);
  const cameFrom = checkout.snapshotId === snapshotId && lastCaptured?.id !== snapshotId;
  // The records of release 0.1.0 have neither field, and tell a full restore by the snapshot's fate.
  const wasWhole = checkout.restoredAt ? checkout.parent === snapshotId : snapshot?.fate === "restored" || !snapshot;
  if ((cameFrom && (wasWhole || filesOnly)) || (isCaptured && acceptChanged)) {
    const since = cameFrom ? checkout.restoredAt : snapshot?.createdAt;
    const likeness = { strictness: "work", hashFrom: microseconds(since), filesOnly: cameFrom && !wasWhole } as const;
    await noteChanges(context, selection, path, equals(likeness));
    return true;
  }
  if (!checkout.snapshotId?.startsWith(PATCH_SNAPSHOT) && (await equals({ strictness: "content" }))) return true;
  const state = cameFrom ? "is not a whole restore of" : "differs from";
  const command = `ws-unarchive ${shellWord(workspaceId)} --snapshot ${snapshotId}`;
  throw new WsArchiveError(
    "PATH_TAKEN",
    `the checkout at ${quote(path)} ${state} snapshot ${snapshotId}, and may hold newer work`,
    `save it and go back with ${command} --in-place, or restore beside it with --to DIR`,
    { paths },
  );
}

async function noteChanges(
  { notices }: Context,
  { snapshotId }: Selection,
  path: string,
  isUnchanged: Promise<boolean>,
): Promise<void> {
  try {
    if (await isUnchanged) return;
    const message = `The checkout has changed since snapshot ${snapshotId}, and was left as it is.`;
    notices.push({ code: "checkout-changed", message, paths: [path] });
  } catch (cause) {
    const { kind, message: why } = toWsArchiveError(cause);
    if (kind === "aborted") throw cause;
    const message = `The checkout may have changed since snapshot ${snapshotId}; the two could not be compared: ${why}.`;
    notices.push({ code: "checkout-not-compared", message, paths: [path] });
  }
}

async function equalsSnapshot(
  context: Context,
  selection: Selection,
  paths: Roots,
  likeness: Likeness,
): Promise<boolean> {
  const wanted = await withSource(context, selection, readWanted);
  // A stranger may be as large as a home folder, and is nearly always told by the names at its top.
  const names = new Set(fs.readdir(paths[0]).map((name) => `files/${name}`));
  const isMissing = ({ path, type, dropped }: (typeof wanted.entries)[number]): boolean =>
    /^files\/(?!\.git$)[^/]+$/.test(path) && !names.has(path) && !dropped && type !== "deleted" && type !== "socket";
  if (wanted.entries.some(isMissing)) return false;
  try {
    const options = { keep: true, exclude: [], fullHistory: false };
    const inspection = await inspect({ ...context, notices: [] }, rootAreas(paths), options);
    return await isEqual(context, inspection, wanted, likeness);
  } catch (error) {
    // The snapshot could be taken, so a folder that could not be is not the same.
    if (toWsArchiveError(error).kind === "refused") return false;
    throw error;
  }
}

function microseconds(time: string | undefined): number {
  return time === undefined ? 0 : Date.parse(time) * 1000;
}
