// `slim`: rewrites archived snapshots without their disposable files, and keeps all their work.

import type { Context, WithNotices } from "../../call/context.js";
import { withSnapshot } from "../../call/open.js";
import { repairRecords } from "../../catalog/repair.js";
import { copiesOf } from "../../mirror/copies.js";
import { throwIfAborted, toWsArchiveError } from "../../report/errors.js";
import { FULL, isAmong, UNOPENED } from "../../report/expected.js";
import { quote } from "../../report/text.js";
import {
  type DeletionOptions,
  type Doomed,
  deleteSnapshots,
  keepConfirmed,
  logEach,
  obstacleFinder,
  requireDeletable,
  withStoreToDelete,
} from "../../retention/deletion.js";
import { findNamed, hasStore } from "../../retention/names.js";
import { rewriteSnapshot } from "../../retention/repack/rewrite.js";
import { shrink } from "../../retention/repack/shrink.js";
import { planSlimming, slimmableOf } from "../../retention/slimming.js";
import { syncCheckouts } from "../../retention/stand-ins.js";
import type { LayerChecks } from "../../snapshot/verify.js";
import { snapshotFile } from "../../store/layout.js";
import { isOlderThan } from "../../store/order.js";
import { readWorkspaces, type SnapshotRecord, type Workspace } from "../../store/records.js";
import { storeBytes } from "../../store/sizes.js";

/** Options of {@link Archiver.slim}. */
export interface SlimOptions extends Omit<DeletionOptions, "only"> {
  /** Ids or paths. The default is all; an empty list means none. */
  workspaces?: string[] | undefined;
  /** Take only snapshots that are at least this many milliseconds old. */
  olderThanMs?: number | undefined;
  /** Patterns, in gitignore syntax, of further ignored files to drop, though no tool may give them back. */
  exclude?: string[] | undefined;
  /** The result of a dry run that a person has confirmed. No snapshot that it does not list is changed. */
  only?: { snapshots: { workspaceId: string; snapshotId: string }[] } | undefined;
}

/** A snapshot that loses its disposable files, or in a dry run would. */
export interface SlimmedSnapshot {
  /** Its workspace's id. */
  workspaceId: string;
  /** Its own id. */
  snapshotId: string;
  /** When it was taken, in ISO 8601. */
  createdAt: string;
  /** The folders that must be installed or built again after a restore, and the paths that `exclude` takes. */
  folders: string[];
  /** How many files go. */
  files: number;
  /** Their length, which is more than they take in the store. */
  bytes: number;
}

/** The result of {@link Archiver.slim}. */
export interface SlimResult extends WithNotices {
  /** `nothing-to-slim` means that `snapshots` is empty. */
  status: "slimmed" | "dry-run" | "nothing-to-slim";
  /** Those of a workspace oldest first. */
  snapshots: SlimmedSnapshot[];
  /**
   * Those that stay as they are. `pinned` and `busy` are as for `prune`. `checkpoint`: its checkout is still on disk.
   * `offloaded`: its file is in a remote. `unreadable`: it does not read back. `no-space`: there is no room for its copy.
   */
  spared: { workspaceId: string; snapshotId: string; reason: SlimObstacle }[];
  /** By how much the store shrank; 0 in a dry run. */
  freedBytes: number;
}

/** Why `slim` leaves a snapshot as it is. A `checkpoint` is one of a workspace that has a checkout on disk. */
export type SlimObstacle = "pinned" | "busy" | "checkpoint" | "offloaded" | "unreadable" | "no-space";
type Chosen = Doomed & { record: SnapshotRecord };

export async function slim(context: Context, options: SlimOptions): Promise<SlimResult> {
  const { store, notices } = context;
  const { dryRun, workspaces: names } = options;
  const result: SlimResult = {
    status: dryRun ? "dry-run" : "nothing-to-slim",
    snapshots: [],
    spared: [],
    freedBytes: 0,
    notices,
  };
  if (!hasStore(context, names)) return result;

  await withStoreToDelete(context, { dryRun }, async () => {
    const all = await repairRecords(context);
    const named = names && (await findNamed(context, all, names));
    for (const workspace of named ?? []) requireDeletable(context, workspace);
    const chosen = keepConfirmed(choose(context, named ?? all, options.olderThanMs, result), options);
    const before = await storeBytes(store);
    const checks: LayerChecks = new Map();
    if (!dryRun) await syncCheckouts(context, chosen);
    for (const one of chosen) await slimOne(context, one, options.exclude ?? [], dryRun ? undefined : checks, result);
    if (dryRun) return;
    await deleteSnapshots(context, await readWorkspaces(store), [], {});
    await shrink(context, checks);
    result.freedBytes = Math.max(0, before - (await storeBytes(store)));
  });
  await noteRemoteCopies(context, result.snapshots);
  return dryRun || result.snapshots.length === 0 ? result : { ...result, status: "slimmed" };
}

function choose({ store }: Context, workspaces: Workspace[], olderThanMs: number | undefined, { spared }: SlimResult) {
  const obstacleOf = obstacleFinder(store);
  return workspaces.flatMap((workspace) => {
    const forAll = obstacleOf(workspace);
    const slimmable = slimmableOf(workspace);
    return workspace.snapshots.flatMap((record): Chosen[] => {
      const { id: snapshotId, counts } = record;
      if (counts.ignored === 0 || !isOlderThan(workspace, record, olderThanMs)) return [];
      const own = workspace.offloaded.includes(snapshotId) ? "offloaded" : "checkpoint";
      const reason = forAll ?? (slimmable.includes(record) ? undefined : own);
      if (reason === undefined) return [{ workspace, snapshotId, record }];
      if (!record.slimmed) spared.push({ workspaceId: workspace.id, snapshotId, reason });
      return [];
    });
  });
}

/** With no `checks`, it only says what would go. */
async function slimOne(
  context: Context,
  chosen: Chosen,
  exclude: string[],
  checks: LayerChecks | undefined,
  result: SlimResult,
) {
  const { store, signal, notices } = context;
  const ids = { workspaceId: chosen.workspace.id, snapshotId: chosen.snapshotId };
  const file = snapshotFile(store, ids.workspaceId, ids.snapshotId);
  throwIfAborted(signal);
  try {
    const plan = await withSnapshot(context, file, (reader) => planSlimming(reader, exclude));
    const { folders, files, bytes } = plan;
    if (files === 0 || folders.length === 0) return;
    if (checks) {
      await rewriteSnapshot(context, { ...ids, file }, checks, async () => plan);
      logEach(context, "slim", "slimmed", [ids]);
    }
    result.snapshots.push({ ...ids, createdAt: chosen.record.createdAt, folders, files, bytes });
  } catch (error) {
    if (!isAmong(error, UNOPENED, FULL)) throw error;
    result.spared.push({ ...ids, reason: isAmong(error, FULL) ? "no-space" : "unreadable" });
    const message = `Snapshot ${ids.snapshotId} of ${quote(ids.workspaceId)} stays as it is: ${toWsArchiveError(error).message}.`;
    notices.push({ code: "not-slimmed", message, paths: [file] });
  }
}

async function noteRemoteCopies({ store, notices }: Context, snapshots: SlimmedSnapshot[]): Promise<void> {
  const paths = await copiesOf(store, snapshots);
  const message = "Remote copies keep what was dropped; ws-archive never deletes remote objects.";
  if (paths.length > 0) notices.push({ code: "remote-copies", message, paths });
}
