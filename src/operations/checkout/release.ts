// `release`: removes a checkout that an earlier call captured, perhaps in another process. It needs only the store.
import type { CallOptions, Context } from "../../call/context.js";
import { noSuchPath } from "../../call/given.js";
import { withSnapshot } from "../../call/open.js";
import { requireUnpinned } from "../../call/origin.js";
import { noSuchWorkspace } from "../../catalog/names.js";
import { repairRecords } from "../../catalog/repair.js";
import { holdBases, requireGit } from "../../git/index.js";
import { fetchIfOffloaded } from "../../mirror/offloaded.js";
import { WsArchiveError } from "../../report/errors.js";
import { ignoring, KEYLESS, UNOPENED } from "../../report/expected.js";
import { quote } from "../../report/text.js";
import { type Checkout, isLive, markOf, ownersOf } from "../../store/checkouts.js";
import { snapshotFile } from "../../store/layout.js";
import { withSharedStore } from "../../store/locks.js";
import { readWorkspace, readWorkspaces, type SnapshotRecord } from "../../store/records.js";
import * as fs from "../../system/fs.js";
import { ancestorPids } from "../../system/platform/processes.js";
import { type Captured, reloadCapture } from "../../transaction/archive/capture.js";
import { requireNoneMissing } from "../../transaction/archive/gone.js";
import type { Inspection } from "../../transaction/archive/inspect.js";
import { type ArchiveResult, alreadyArchived, archivedResult } from "../../transaction/archive/result.js";
import { sharesOwnWork } from "../../transaction/archive/share.js";
import { newJournal, runArchiveSteps } from "../../transaction/archive/steps.js";
import { requireSafeRoots, requireWorkspaceRoots } from "../../transaction/places.js";
import { withWorkspace } from "../../transaction/recover.js";

/** Options of {@link Archiver.release}. */
export interface ReleaseOptions extends CallOptions {
  /** The id that `capture` was given, or returned. */
  workspaceId: string;
}

export async function releaseCaptured(context: Context, { workspaceId: id }: ReleaseOptions): Promise<ArchiveResult> {
  context.subject.workspaceId = id;
  if (!fs.exists(context.store)) throw noSuchWorkspace(id, []);
  return withSharedStore(context, async () => {
    await repairRecords(context);
    for (;;) {
      const { paths } = newestSnapshot(context, id);
      const result = await withWorkspace(context, { paths, identify: async () => ({ id }) }, async () => {
        const snapshot = newestSnapshot(context, id);
        return snapshot.paths.join("\0") === paths.join("\0") ? releaseSnapshot(context, id, snapshot) : undefined;
      });
      if (result) return result;
    }
  });
}

function newestSnapshot({ store }: Context, id: string): SnapshotRecord {
  const snapshot = readWorkspace(store, id).snapshots.at(-1);
  if (!snapshot) throw noSuchWorkspace(id, []);
  return snapshot;
}

async function releaseSnapshot(context: Context, id: string, snapshot: SnapshotRecord): Promise<ArchiveResult> {
  const { paths, message } = snapshot;
  const path = paths[0];
  context.subject.path = path;
  const workspace = readWorkspace(context.store, id);
  const checkout = workspace.checkouts.find((known) => known.path === path);
  const wasRemoved = snapshot.fate === "unknown" ? !fs.exists(path) : snapshot.fate !== "kept";
  if (!checkout && wasRemoved) {
    requireNoneMissing(workspace, snapshot, path);
    return alreadyArchived(context, id, snapshot);
  }
  if (!fs.exists(path)) throw noSuchPath(path, "if the checkout was moved, archive it by its new path");
  await requireCaptured(context, id, checkout, paths);
  requireSafeRoots(context, paths);
  requireWorkspaceRoots(paths, true);
  await requireUnpinned(context, id, paths);
  if (snapshot.repositories.length > 0) await requireGit(context.signal);

  const file = snapshotFile(context.store, id, snapshot.id);
  await fetchIfOffloaded(context, id, snapshot.id);
  const manifest = await withSnapshot(context, file, async (reader) => reader.manifest).catch(
    ignoring(UNOPENED, KEYLESS),
  );
  async function reuse({ git }: Inspection): Promise<Captured | undefined> {
    const fits = JSON.stringify(git.record) === JSON.stringify(manifest?.repositories);
    if (!fits || manifest?.leftOut || manifest?.slimmed || (context.origin === "agent" && manifest?.dropped))
      return undefined;
    const captured = await withSnapshot(context, file, (reader) => reloadCapture(context, reader)).catch(
      ignoring(UNOPENED, KEYLESS),
    );
    if (!captured || (await sharesOwnWork(context, captured.entries))) return undefined;
    // The ref may have been deleted since, and without it nothing keeps the base once the worktree is gone.
    await holdBases(git.record, { store: context.store, workspaceId: id }, context.signal);
    return captured;
  }
  const exclude = context.origin === "user" ? (manifest?.dropped?.patterns ?? []) : [];
  const captures = workspace.snapshots.filter((line) => line.allowed && line.checkout === checkout?.identity);
  const { unlock, plain } = captures.at(-1)?.allowed ?? {};
  // The beginning of a lock's reason is a hook's. Lifting any lock is for a person.
  const lifted =
    typeof unlock === "string"
      ? { unlock, callers: await ancestorPids() }
      : { unlock: unlock && context.origin === "user" };
  const fullHistory = manifest?.fullHistory ?? false;
  const steps = { remove: true, keep: false, fullHistory, exclude, message, plain, ...lifted, reuse };
  return archivedResult(context, await runArchiveSteps(context, newJournal(context, id, paths, steps), steps), true);
}

/** Refuses unless each root is the very folder, with the very `.git`, that was captured or restored. */
async function requireCaptured(
  { store }: Context,
  id: string,
  checkout: Checkout | undefined,
  paths: string[],
): Promise<void> {
  const { marks } = checkout ?? {};
  // The first release recorded only the first root.
  const others = marks ? [] : (await readWorkspaces(store)).filter((workspace) => workspace.id !== id);
  const stranger = paths.find((path, index) => {
    if (marks) return fs.exists(path) && markOf(path) !== marks[index];
    return index === 0 ? !checkout || !isLive(checkout) : ownersOf(others, path).length > 0;
  });
  if (stranger === undefined) return;
  const problem = `the folder at ${quote(stranger)} is not known to be the one that was captured`;
  throw new WsArchiveError("PATH_TAKEN", problem, "archive it by its path", { paths: [stranger] });
}
