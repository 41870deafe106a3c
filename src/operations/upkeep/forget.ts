// `forget`: deletes all snapshots of some workspaces, or one snapshot, whatever they hold.

import type { Context } from "../../call/context.js";
import { matchSnapshot, noSuchWorkspace } from "../../catalog/names.js";
import { repairRecords } from "../../catalog/repair.js";
import { WsArchiveError } from "../../report/errors.js";
import { ignoringAll } from "../../report/expected.js";
import {
  type DeletionOptions,
  type DeletionResult,
  type Doomed,
  deleteSnapshots,
  keepConfirmed,
  logEach,
  requireDeletable,
  withStoreToDelete,
} from "../../retention/deletion.js";
import { findNamed } from "../../retention/names.js";
import { isOnlyCopy, Judge } from "../../retention/only-copies.js";
import type { LayerChecks } from "../../snapshot/verify.js";
import { knownIdsOf, type Workspace } from "../../store/records.js";
import { listRemnants, type Remnant } from "../../store/remnants.js";
import * as fs from "../../system/fs.js";

/** Options of {@link Archiver.forget}. Give `workspace`, `workspaces` or both. */
export interface ForgetOptions extends DeletionOptions {
  /** An id, or a path that only one workspace was archived from. */
  workspace?: string | undefined;
  /** Several of those. If one is not found or is refused, nothing is deleted. */
  workspaces?: string[] | undefined;
  /** A snapshot's id or a prefix of it, for one workspace. The default is all of the snapshots. */
  snapshot?: string | undefined;
}

export async function forget(context: Context, options: ForgetOptions): Promise<DeletionResult> {
  const names = namesOf(options);
  if (!fs.exists(context.store)) throw noSuchWorkspace(names[0] as string, []);

  return withStoreToDelete(context, options, async () => {
    const all = await repairRecords(context);
    const remnants = await listRemnants(context.store);
    const named = await findNamed(context, all, names, { remnants });
    const [only] = named.length === 1 ? named : [];
    Object.assign(context.subject, { workspaceId: only?.id, path: only?.snapshots.at(-1)?.paths[0] });
    for (const workspace of named) requireDeletable(context, workspace);
    const layers: LayerChecks = new Map();
    const doomed: Doomed[] = [];
    for (const workspace of named) {
      const chosen = choose(context, workspace, options.snapshot, remnants).map((snapshotId) => ({
        workspace,
        snapshotId,
      }));
      const going = keepConfirmed(chosen, options).map(({ snapshotId }) => snapshotId);
      // The layers of a successor matter only if it stays.
      const judge = new Judge(context, workspace, going.length < knownIdsOf(workspace).length ? layers : undefined);
      const verdicts = await judge.together(going, true).catch(ignoringAll);
      for (const snapshotId of going) {
        const verdict = verdicts?.get(snapshotId) ?? { reason: "unreadable" };
        doomed.push({ workspace, snapshotId, onlyCopy: isOnlyCopy(verdict), ...verdict });
      }
    }
    const result = await deleteSnapshots(context, all, doomed, options);
    if (!only && !options.dryRun) logEach(context, "forget", "deleted", result.snapshots);
    return result;
  });
}

function namesOf({ workspace, workspaces, snapshot }: ForgetOptions): string[] {
  const names = [...(workspace === undefined ? [] : [workspace]), ...(workspaces ?? [])];
  if (names.length === 0) throw new WsArchiveError("USAGE", "no workspace is named", "give an id or a path");
  if (snapshot === undefined || names.length === 1) return names;
  throw new WsArchiveError("USAGE", "a snapshot belongs to one workspace", "name only one, or leave out --snapshot");
}

function choose(context: Context, workspace: Workspace, snapshot: string | undefined, remnants: Remnant[]): string[] {
  const ids = knownIdsOf(workspace);
  if (snapshot === undefined) return ids;
  // What an interrupted run deleted still counts, so that a rerun means the same snapshot.
  const gone = remnants.filter(({ workspaceId }) => workspaceId === workspace.id).map(({ snapshotId }) => snapshotId);
  const meant = matchSnapshot({ ...workspace, snapshots: [], missing: [], unrecorded: [...ids, ...gone] }, snapshot);
  context.subject.snapshotId = meant;
  return ids.filter((id) => id === meant);
}
