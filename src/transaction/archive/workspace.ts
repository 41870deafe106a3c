// Archives one workspace: from a caller's options to the steps, with the locks held.

import type { Context } from "../../call/context.js";
import { requireUnpinned } from "../../call/origin.js";
import { repairRecords } from "../../catalog/repair.js";
import { requireGit } from "../../git/index.js";
import { quote } from "../../report/text.js";
import { rootAreas } from "../../snapshot/manifest.js";
import { folderIdOf, ownersOf, setCheckout } from "../../store/checkouts.js";
import { newWorkspaceId } from "../../store/layout.js";
import { withSharedStore } from "../../store/locks.js";
import {
  readWorkspace,
  readWorkspaces,
  setPinned,
  snapshotIdsOf,
  tidyWorkspace,
  updateWorkspace,
  type Workspace,
} from "../../store/records.js";
import * as fs from "../../system/fs.js";
import { mapRoots, type Roots } from "../../system/lists.js";
import { requireAllSaved } from "../../tree/left-out.js";
import { checkoutAround, latestOf, requireSafeRoots, requireWorkspaceRoots } from "../places.js";
import { withWorkspace } from "../recover.js";
import { findArchived } from "./gone.js";
import { requireLasting, requireWhole } from "./guards.js";
import { inspect } from "./inspect.js";
import { type ArchiveOptions, pathsOf, stepsFor } from "./options.js";
import { type ArchiveResult, archivedResult, dryRunResult } from "./result.js";
import { newJournal, runArchiveSteps, type Steps, writingKey } from "./steps.js";

export interface Intent {
  /** False for `capture`, which leaves the removal to a later call. */
  remove: boolean;
  /** A slim one succeeds although something could not be read. A whole one excludes nothing, and does not. */
  checkpoint?: "slim" | "whole" | undefined;
  /**
   * Called with the workspace's locks held, after each scan. Any later change, or a process that works inside, makes
   * the archive start again, and ask again. What it throws ends the call, with nothing changed.
   */
  decide?: ((workspaceId: string) => Promise<void>) | undefined;
}

export async function archiveWorkspace(
  context: Context,
  options: ArchiveOptions,
  { remove, decide, checkpoint }: Intent,
): Promise<ArchiveResult> {
  const { workspaceId, plain = false } = options;
  const given = pathsOf(options);
  Object.assign(context.subject, { workspaceId, path: given[0] });
  const [slim, whole] = [checkpoint === "slim", checkpoint === "whole"];
  const steps = { ...(await stepsFor(context, options, remove)), decide, slim, whole };
  if (whole) steps.exclude = [];
  // Not for `capture`: its caller may go on to remove the checkout, and named only a part of it.
  const paths = remove && steps.keep && !plain ? mapRoots(given, checkoutAround) : given;
  const path = paths[0];
  context.subject.path = path;
  requireSafeRoots(context, paths);
  // With no store nothing can be half done, and bad input should not make one.
  if (!fs.exists(context.store)) requireWorkspaceRoots(paths, plain);
  if (paths.some((root) => fs.exists(`${root}/.git`))) await requireGit(context.signal);
  if (options.dryRun) return dryRun(context, paths, options, steps);

  return withSharedStore(context, async () => {
    const claim = { paths, onlyAsks: !paths.some(fs.exists), identify: () => identify(context, path, workspaceId) };
    const result = await withWorkspace(
      context,
      { ...claim, mayRewrite: steps.remove && !options.hook && !decide },
      async (id) => {
        if (!paths.some(fs.exists)) return undefined;
        context.subject.workspaceId = id;
        requireWorkspaceRoots(paths, plain);
        // A harness may remove the worktree whatever its hook answers, so a pin must not stop the checkpoint.
        if (!(steps.keep && options.hook)) await requireUnpinned(context, id, paths, !steps.slim);
        await carryPin(context, id, paths);
        noteEarlierWork(context, readWorkspace(context.store, id), path);
        const archived = await runArchiveSteps(context, newJournal(context, id, paths, steps), steps);
        const { manifest } = archived.captured;
        // A script may remove the checkout if this succeeds. A removal's hook has failed already, and says what was saved.
        if (checkpoint ? whole : !(steps.keep && options.hook)) await requireWhole(context, manifest);
        if (whole) requireLasting(context, manifest);
        return archivedResult(context, archived, steps.remove);
      },
    );
    if (result) return result;
    await repairRecords(context);
    const archived = await findArchived(context, path, workspaceId);
    // The recovery of an interrupted archive deletes the branch if that archive was to.
    if (steps.deleteBranch && !context.notices.some(({ code }) => code === "recovered"))
      context.notices.push({
        code: "branch-kept",
        message: "No branch was deleted now: the worktree was already archived.",
      });
    return archived;
  });
}

async function identify(
  { store }: Context,
  path: string,
  given: string | undefined,
): Promise<{ id: string; isNew?: boolean }> {
  const id = given ?? latestOf(ownersOf(await readWorkspaces(store), path))?.id;
  return id === undefined ? { id: newWorkspaceId(path), isNew: true } : { id };
}

async function dryRun(context: Context, paths: Roots, options: ArchiveOptions, steps: Steps): Promise<ArchiveResult> {
  if (!paths.some(fs.exists)) return findArchived(context, paths[0], options.workspaceId);
  requireWorkspaceRoots(paths, options.plain ?? false);
  const { id } = await identify(context, paths[0], options.workspaceId);
  await requireUnpinned(context, id, paths);
  const inspection = await inspect(context, rootAreas(paths), steps);
  if (!(steps.keep && options.hook)) requireAllSaved(inspection.areas, inspection.leftOut);
  await writingKey(context, true);
  context.notices.push(...inspection.notices);
  return dryRunResult(context, id, paths, inspection, steps.remove);
}

/** An id that is used again hides the work that was archived under it. */
function noteEarlierWork({ notices }: Context, workspace: Workspace, path: string): void {
  const last = workspace.snapshots.at(-1);
  if (last?.fate !== "removed" || ownersOf([workspace], path).length > 0) return;
  const message = `${quote(workspace.id)} already had work that was never restored. It stays as snapshot ${last.id}; reach it with --snapshot.`;
  notices.push({ code: "id-reused", message });
}

/**
 * A checkout that was pinned by its path got an id of ours. When a host archives it under its own, the pin goes
 * along. The caller holds the locks of the paths and of `id`.
 */
async function carryPin({ store }: { store: string }, id: string, paths: Roots): Promise<void> {
  const pinned = (await readWorkspaces(store)).filter((workspace) => workspace.pinned && workspace.id !== id);
  const earlier = pinned.filter((workspace) => paths.some((path) => ownersOf([workspace], path).length > 0));
  const path = paths[0];
  const identity = folderIdOf(path);
  if (earlier.length === 0 || identity === undefined) return;
  if (ownersOf([readWorkspace(store, id)], path).length === 0) {
    await updateWorkspace(store, id, (record) => setCheckout(record, { path, identity }));
  }
  await setPinned(store, id, true);
  for (const bare of earlier.filter((workspace) => snapshotIdsOf(workspace).length === 0)) {
    await setPinned(store, bare.id, false);
    tidyWorkspace(store, bare.id);
  }
}
