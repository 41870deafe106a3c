// `prune`: deletes the snapshots that a person's rules pick, among those whose work is also somewhere else.

import { checkSnapshot, type LayerChecks } from "../browse/check.js";
import type { Context } from "../call/context.js";
import { appendLog } from "../call/log.js";
import { repairRecords } from "../catalog/repair.js";
import { throwIfAborted, toWsArchiveError, WsArchiveError } from "../report/errors.js";
import { quote } from "../report/text.js";
import {
  type DeletionOptions,
  type DeletionResult,
  type Doomed,
  deleteSnapshots,
  keepConfirmed,
  requireDeletionOptions,
} from "../retention/deletion.js";
import { findOnlyCopies } from "../retention/only-copies.js";
import { applyRules, type PruneRules, requireRules, type SparedSnapshot } from "../retention/prune-rules.js";
import { isLive } from "../store/checkouts.js";
import { compareSnapshotIds, snapshotFile } from "../store/layout.js";
import { withExclusiveStore } from "../store/locks.js";
import type { Workspace } from "../store/records.js";
import * as fs from "../system/fs.js";
import { syncDisks } from "../system/platform/sync-disks.js";

/** Options of {@link Archiver.prune}. With no rule it takes no snapshot, and only clears what nothing needs. */
export interface PruneOptions extends DeletionOptions, PruneRules {}

/** The result of {@link Archiver.prune}. */
export interface PruneResult extends DeletionResult {
  /** The snapshots that the rules picked, and that stay all the same. */
  spared: SparedSnapshot[];
}

export async function prune(context: Context, options: PruneOptions): Promise<PruneResult> {
  requireDeletionOptions(options);
  requireRules(options);
  if (!fs.exists(context.store)) {
    const status = options.dryRun ? "dry-run" : "nothing-to-delete";
    return { status, snapshots: [], layers: [], freedBytes: 0, spared: [], notices: context.notices };
  }
  return withExclusiveStore(context, async () => {
    const workspaces = await repairRecords(context);
    const { picked, spared } = await applyRules(context, workspaces, options);
    let doomed = keepConfirmed(picked, options);
    if (!options.dryRun) {
      doomed = await withSoundSuccessors(context, doomed, spared);
      await syncCheckouts(context, doomed);
    }
    const result = await deleteSnapshots(context, workspaces, doomed, options);
    if (!options.dryRun) logEach(context, doomed);
    return { ...result, spared };
  });
}

/** An older snapshot may go because a later one carries the work on. That one must then read back. */
async function withSoundSuccessors(context: Context, doomed: Doomed[], spared: SparedSnapshot[]): Promise<Doomed[]> {
  const unsound = new Set<Workspace>();
  const layers: LayerChecks = new Map();
  const oldest = new Map(doomed.toReversed().map(({ workspace, snapshotId }) => [workspace, snapshotId]));
  for (const [workspace, first] of oldest) {
    for (const id of findOnlyCopies(workspace).keys()) {
      if (compareSnapshotIds(id, first) < 0) continue;
      if (workspace.offloaded.includes(id)) {
        unsound.add(workspace);
        const message = `Nothing of ${quote(workspace.id)} was pruned, because its snapshot ${id} is offloaded and cannot be read back here. Pull it first.`;
        context.notices.push({ code: "successor-unreadable", message });
        break;
      }
      const problem = await checkSnapshot(context, snapshotFile(context.store, workspace.id, id), layers).then(
        (check) => check.problem,
        toWsArchiveError,
      );
      throwIfAborted(context.signal);
      if (!problem) continue;
      unsound.add(workspace);
      const message = `Nothing of ${quote(workspace.id)} was pruned, because its snapshot ${id} does not read back: ${problem.message}.`;
      context.notices.push({ code: "successor-unreadable", message });
      break;
    }
  }
  for (const { workspace, snapshotId } of doomed) {
    if (unsound.has(workspace)) spared.push({ workspaceId: workspace.id, snapshotId, reason: "successor-unreadable" });
  }
  return doomed.filter(({ workspace }) => !unsound.has(workspace));
}

/** A restore does not sync what it writes. Until the disk has it, the snapshot is the only copy after a power cut. */
async function syncCheckouts({ signal }: Context, doomed: Doomed[]): Promise<void> {
  const folders = [...new Set(doomed.map(({ workspace }) => workspace))].flatMap(({ checkouts, snapshots }) => {
    const live = checkouts.filter(isLive).map(({ path }) => path);
    const others = snapshots.flatMap(({ paths, repositories }) => [...paths.slice(1), ...repositories]);
    return live.length > 0 ? [...live, ...others] : [];
  });
  const problem = await syncDisks(new Set(folders), signal);
  if (problem === undefined) return;
  const message = `cannot sync the disk of a checkout, so its snapshots stay: ${quote(problem)}`;
  throw new WsArchiveError("IO", message, "check that disk, then run it again");
}

function logEach({ store, origin }: Context, doomed: Doomed[]): void {
  const common = { time: new Date().toISOString(), origin, action: "prune", outcome: "deleted" };
  try {
    for (const { workspace, snapshotId } of doomed)
      appendLog(store, { ...common, workspaceId: workspace.id, snapshotId });
  } catch {
    // A full disk must not turn a finished operation into a failed one.
  }
}
