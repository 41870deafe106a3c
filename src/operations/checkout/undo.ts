// `undo` goes back one step or puts back some paths. `recoverFiles` is the part of that which an agent may do.
import type { CallOptions, Context, WithNotices } from "../../call/context.js";
import { WsArchiveError } from "../../report/errors.js";
import { quote, shellWord } from "../../report/text.js";
import { displayPath, locate } from "../../snapshot/entry.js";
import { rootAreas } from "../../snapshot/manifest.js";
import { checkoutAt } from "../../store/checkouts.js";
import { readWorkspace } from "../../store/records.js";
import * as fs from "../../system/fs.js";
import { takeTurnCheckpoint } from "../../transaction/archive/checkpoint.js";
import { lookAt, planFor, restoreInPlace } from "../../transaction/restore/in-place.js";
import { hasOtherState } from "../../transaction/restore/in-place-plan.js";
import type { InPlaceChanges } from "../../transaction/restore/result.js";
import {
  entriesNamed,
  findHere,
  findSources,
  type Here,
  lineOf,
  withHere,
  withSnapshotOf,
} from "../../transaction/restore/undo.js";
import type { Destination } from "../../transaction/restore/wanted.js";

/** Options of {@link Archiver.undo}. */
export interface UndoOptions extends CallOptions {
  /** Any folder of the checkout. The default is the current one. */
  path?: string | undefined;
  /** Put back only these files and folders, and no git state. Relative ones start from `path`. */
  paths?: string[] | undefined;
  /** The default is the newest checkpoint that differs. An undo snapshot is chosen only by name. */
  snapshot?: string | undefined;
  /** Say what would be done, and change nothing. */
  dryRun?: boolean | undefined;
}

/** The result of {@link Archiver.undo}. */
export interface UndoResult extends WithNotices, InPlaceChanges {
  /** `finished` means that it finished a going back which had been killed, and went no further. */
  status: "undone" | "unchanged" | "finished" | "dry-run";
  /** The workspace's id. */
  workspaceId: string;
  /** Where the checkout is. */
  path: string;
  /** The snapshot that it went back to. With paths, the first of `from`. */
  snapshotId?: string | undefined;
  /** The snapshots that things came back from. Each path has its own. */
  from: { snapshotId: string; createdAt: string; message?: string | undefined }[];
}

/** Options of {@link Archiver.recoverFiles}. */
export interface RecoverFilesOptions extends CallOptions {
  /** A folder of the checkout. */
  path: string;
  /** The files and folders to put back, where they are missing. Relative ones start from `path`. */
  paths: string[];
  /** The default is, for each path, the newest checkpoint that has something which is missing. */
  snapshot?: string | undefined;
}

/** The result of {@link Archiver.recoverFiles}. Its paths are relative to the checkout. */
export interface RecoverFilesResult extends WithNotices {
  /** The workspace's id. */
  workspaceId: string;
  /** Where the checkout is. */
  path: string;
  /** What came back. A folder's name ends in a slash, and stands for all in it. */
  restored: { path: string; snapshotId: string }[];
  /** The paths for which nothing came back. */
  skipped: { path: string; reason: "present" | "not-found" }[];
}

/** What came back from one snapshot. */
type Part = [Destination, InPlaceChanges];

export async function undo(context: Context, options: UndoOptions): Promise<UndoResult> {
  const { paths = [], snapshot, dryRun } = options;
  const here = await findHere(context, options.path);
  const only = entriesNamed(here, paths);
  const isStep = only.length === 0 && snapshot === undefined;
  return withHere(context, here, { dryRun, mayRewrite: only.length === 0 }, async () => {
    // Whoever runs it again after a kill wants the same step, and not the next.
    if (isStep && context.notices.some(({ code }) => code === "went-back")) return finishedResult(context, here);
    const parts =
      only.length > 0 ? await undoPaths(context, here, only, options) : await undoAll(context, here, options);
    return resultOf(context, here, parts.length === 0 ? "unchanged" : dryRun ? "dry-run" : "undone", parts);
  });
}

async function undoAll(context: Context, here: Here, { snapshot, dryRun }: UndoOptions): Promise<Part[]> {
  const inspection = await lookAt(context, here.paths);
  for (const id of snapshot === undefined ? lineOf(context, here, true) : [snapshot]) {
    const part = await withSnapshotOf(context, here, id, async (destination): Promise<Part | undefined> => {
      const plan = await planFor(context, destination, inspection);
      if (snapshot === undefined && !(await hasOtherState(context, plan, inspection.held))) return undefined;
      const changes = await restoreInPlace(context, plan, inspection, { dryRun, isUndo: true });
      return changes && [destination, changes];
    });
    if (part) return [part];
  }
  return [];
}

async function undoPaths(
  context: Context,
  here: Here,
  only: string[],
  { snapshot, dryRun }: UndoOptions,
): Promise<Part[]> {
  const roots = rootAreas(here.paths);
  const parts = await putBack(context, here, { only, snapshot, dryRun }, (skipped) => {
    const unknown = skipped.find((name) => !fs.exists(locate(roots, name)));
    if (unknown === undefined || snapshot !== undefined) return;
    const name = displayPath(roots, unknown);
    const hint = `check the name, or look for it with ws-archive find ${shellWord(name)}`;
    throw new WsArchiveError("NO_SUCH_FILE", `${quote(name)} is neither here nor in a checkpoint`, hint);
  });
  if (parts.length > 0 && !dryRun)
    await takeTurnCheckpoint(context, here.workspaceId, here.paths, { message: "After an undo of some paths" });
  return parts;
}

export async function recoverFiles(context: Context, options: RecoverFilesOptions): Promise<RecoverFilesResult> {
  const here = await findHere(context, options.path);
  const [only, roots] = [entriesNamed(here, options.paths), rootAreas(here.paths)];
  const skipped: RecoverFilesResult["skipped"] = [];
  const parts = await withHere(context, here, {}, () =>
    putBack(context, here, { only, snapshot: options.snapshot, onlyMissing: true }, (names) => {
      for (const name of names)
        skipped.push({
          path: displayPath(roots, name),
          reason: fs.exists(locate(roots, name)) ? "present" : "not-found",
        });
    }),
  );
  const restored = parts.flatMap(([{ snapshotId }, { added }]) => added.map((path) => ({ path, snapshotId })));
  return { workspaceId: here.workspaceId, path: here.paths[0], restored, skipped, notices: context.notices };
}

/** `onSkipped` is told of the entries that no snapshot has otherwise, before anything changes. */
async function putBack(
  context: Context,
  here: Here,
  asked: { only: string[]; snapshot: string | undefined; onlyMissing?: boolean; dryRun?: boolean | undefined },
  onSkipped: (names: string[]) => void,
): Promise<Part[]> {
  const { only: named, onlyMissing, dryRun } = asked;
  let inspection = await lookAt(context, here.paths);
  const sources = await findSources(context, here, inspection, asked);
  onSkipped(named.filter((name) => ![...sources.values()].flat().includes(name)));
  const parts: Part[] = [];
  for (const [id, only] of sources) {
    if (parts.length > 0 && !dryRun) inspection = await lookAt(context, here.paths);
    await withSnapshotOf(context, here, id, async (destination) => {
      const plan = await planFor(context, { ...destination, only, onlyMissing }, inspection);
      const changes = await restoreInPlace(context, plan, inspection, { dryRun, named });
      if (changes) parts.push([destination, changes]);
    });
  }
  return parts;
}

function resultOf(
  { notices }: Context,
  { workspaceId, paths }: Here,
  status: UndoResult["status"],
  parts: Part[],
): UndoResult {
  const from = parts.map(([{ snapshotId, wanted }]) => {
    const { createdAt, message } = wanted.manifest;
    return { snapshotId, createdAt, message };
  });
  const all = parts.map(([, changes]) => changes);
  return {
    ...{ status, workspaceId, path: paths[0], snapshotId: from[0]?.snapshotId, from, notices },
    undoSnapshotId: all[0]?.undoSnapshotId,
    added: all.flatMap(({ added }) => added),
    replaced: all.flatMap(({ replaced }) => replaced),
    removed: all.flatMap(({ removed }) => removed),
    branches: all.flatMap(({ branches }) => branches),
    putBack: all.flatMap(({ putBack }) => putBack),
    gitState: all.some(({ gitState }) => gitState),
  };
}

function finishedResult(context: Context, here: Here): UndoResult {
  const workspace = readWorkspace(context.store, here.workspaceId);
  const snapshotId = checkoutAt(workspace, here.paths[0])?.snapshotId;
  const undoSnapshotId = workspace.snapshots.find(({ id }) => id === snapshotId)?.returnedAfter;
  return { ...resultOf(context, here, "finished", []), snapshotId, undoSnapshotId };
}
