// `forget`: deletes a workspace's snapshots, or one of them, whatever they hold.

import type { Context } from "../call/context.js";
import { givenPath } from "../call/given.js";
import { matchSnapshot, noSuchWorkspace } from "../catalog/names.js";
import { repairRecords } from "../catalog/repair.js";
import { selectExactly } from "../catalog/resolve.js";
import { WsArchiveError } from "../report/errors.js";
import { quote, quoteSome, shellWord } from "../report/text.js";
import {
  type DeletionOptions,
  type DeletionResult,
  deleteSnapshots,
  journalFinder,
  keepConfirmed,
  requireDeletionOptions,
} from "../retention/deletion.js";
import { isWorkspaceId, workspaceFolder } from "../store/layout.js";
import { withExclusiveStore } from "../store/locks.js";
import { knownIdsOf, readWorkspace, type Workspace } from "../store/records.js";
import { listRemnants, type Remnant } from "../store/remnants.js";
import * as fs from "../system/fs.js";
import { isText, optional } from "../system/shape.js";

/** Options of {@link Archiver.forget}. */
export interface ForgetOptions extends DeletionOptions {
  /** An id, or a path that only one workspace was archived from. */
  workspace: string;
  /** A snapshot's id or a prefix of it. The default is all of the workspace's snapshots. */
  snapshot?: string | undefined;
}

export async function forget(context: Context, options: ForgetOptions): Promise<DeletionResult> {
  const { workspace: name, snapshot } = options;
  const path = givenPath(name);
  requireDeletionOptions(options);
  if (!optional(isText)(snapshot)) throw new WsArchiveError("USAGE", "snapshot is not an id", "give a string");
  if (!fs.exists(context.store)) throw noSuchWorkspace(name, []);

  return withExclusiveStore(context, async () => {
    const workspaces = await repairRecords(context);
    const remnants = await listRemnants(context.store);
    const id = await identify(context, name, path, remnants);
    const workspace = workspaces.find((known) => known.id === id) ?? readWorkspace(context.store, id);
    Object.assign(context.subject, { workspaceId: id, path: workspace.snapshots.at(-1)?.paths[0] });
    requireDeletable(context, workspace);
    let chosen = knownIdsOf(workspace);
    if (snapshot !== undefined) {
      // What an interrupted run deleted still counts, so that a rerun means the same snapshot.
      const gone = remnants.filter(({ workspaceId }) => workspaceId === id).map(({ snapshotId }) => snapshotId);
      const meant = matchSnapshot(
        { ...workspace, unrecorded: [...workspace.unrecorded, ...gone, ...workspace.missing.map(({ id }) => id)] },
        snapshot,
      );
      context.subject.snapshotId = meant;
      chosen = chosen.filter((snapshotId) => snapshotId === meant);
    }
    const doomed = chosen.map((snapshotId) => ({ workspace, snapshotId }));
    return deleteSnapshots(context, workspaces, keepConfirmed(doomed, options), options);
  });
}

/** Elsewhere a path means the newest workspace from it. Here a repeated command would then take the next one too. */
async function identify(context: Context, name: string, path: string, remnants: Remnant[]): Promise<string> {
  if (isWorkspaceId(name) && fs.exists(workspaceFolder(context.store, name))) return name;
  const ids = new Set(remnants.filter(({ paths }) => paths.includes(path)).map(({ workspaceId }) => workspaceId));
  try {
    const { workspace, others } = await selectExactly(context, name);
    for (const id of [workspace.id, ...others]) ids.add(id);
  } catch (error) {
    if (ids.size === 0 || !(error instanceof WsArchiveError && error.code === "NO_SUCH_WORKSPACE")) throw error;
  }
  if (ids.size === 1) return [...ids][0] as string;
  const message = `several workspaces were archived from ${quote(path)}: ${quoteSome([...ids], 5)}`;
  throw new WsArchiveError("AMBIGUOUS", message, "name the one to forget by its id");
}

function requireDeletable({ store }: Context, workspace: Workspace): void {
  const { id, pinned } = workspace;
  if (pinned) {
    const hint = `lift that first with ws-archive unpin ${shellWord(id)}`;
    throw new WsArchiveError("PINNED", `the workspace ${quote(id)} is pinned`, hint);
  }
  if (journalFinder(store)(workspace)) {
    const message = `an archive or a restore of ${quote(id)} was interrupted, and may need its snapshots`;
    throw new WsArchiveError("IN_USE", message, "settle it first with ws-archive doctor --fix");
  }
}
