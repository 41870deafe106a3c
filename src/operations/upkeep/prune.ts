// `prune`: deletes the snapshots that a person's rules pick, among those whose work is also somewhere else. Then it
// repacks the layers that are only partly needed.

import type { Context } from "../../call/context.js";
import { repairRecords } from "../../catalog/repair.js";
import { formatBytes } from "../../report/text.js";
import {
  type DeletionOptions,
  type DeletionResult,
  deleteSnapshots,
  filesOf,
  keepConfirmed,
  logEach,
  withStoreToDelete,
} from "../../retention/deletion.js";
import { findNamed, hasStore } from "../../retention/names.js";
import { applyRules, type PruneRules, type SparedSnapshot } from "../../retention/prune-rules.js";
import { estimateShrinking, type Repacked, shrink } from "../../retention/repack/shrink.js";
import type { LayerChecks } from "../../snapshot/verify.js";
import { storeBytes } from "../../store/sizes.js";

/** Options of {@link Archiver.prune}. With no rule it takes no snapshot, and only frees what nothing needs. */
export interface PruneOptions extends DeletionOptions, PruneRules {
  /** Ids or paths: take snapshots only of these. The default is all; an empty list means none. */
  workspaces?: string[] | undefined;
}

/** The result of {@link Archiver.prune}. */
export interface PruneResult extends DeletionResult {
  /** The snapshots that the rules picked, and that stay all the same. */
  spared: SparedSnapshot[];
  /** What repacking freed, besides `freedBytes`. */
  repacked: Repacked;
}

export async function prune(context: Context, options: PruneOptions): Promise<PruneResult> {
  const { store, notices } = context;
  const { dryRun, maxBytes } = options;
  if (!hasStore(context, options.workspaces)) {
    const status = dryRun ? "dry-run" : "nothing-to-delete";
    const repacked = { layers: 0, freedBytes: 0 };
    return { status, snapshots: [], layers: [], freedBytes: 0, spared: [], repacked, notices };
  }
  return withStoreToDelete(context, options, async () => {
    const workspaces = await repairRecords(context);
    const named = options.workspaces && (await findNamed(context, workspaces, options.workspaces, { orLive: true }));
    const layers: LayerChecks = new Map();
    const { picked, spared } = await applyRules(context, { workspaces, named: named ?? workspaces, layers }, options);
    const doomed = keepConfirmed(picked, options);
    const result = await deleteSnapshots(context, workspaces, doomed, options);
    if (!dryRun) logEach(context, "prune", "deleted", result.snapshots);
    const repacked = await (dryRun
      ? estimateShrinking(context, workspaces, filesOf(store, doomed))
      : shrink(context, layers));
    const stillToGo = dryRun ? result.freedBytes + repacked.freedBytes : 0;
    if (maxBytes !== undefined) noteOverSize(context, (await storeBytes(store)) - stillToGo, maxBytes);
    return { ...result, spared, repacked };
  });
}

function noteOverSize({ notices }: Context, bytes: number, maxBytes: number): void {
  const message = `What must stay takes ${formatBytes(bytes)}, more than ${formatBytes(maxBytes)}. ws-archive slim drops what tools can make again, and forget deletes what prune will not.`;
  if (bytes > maxBytes) notices.push({ code: "over-max-size", message });
}
