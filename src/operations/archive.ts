// `archive` and `capture`: from a caller's options to a workspace whose locks are held.

import type { CallOptions, Context } from "../call/context.js";
import { givenPath, noSuchPath } from "../call/given.js";
import { requireUnpinned, requireUser } from "../call/origin.js";
import { newestFrom } from "../catalog/names.js";
import { repairRecords } from "../catalog/repair.js";
import { requireGit } from "../git/index.js";
import { WsArchiveError } from "../report/errors.js";
import { quote, shellWord } from "../report/text.js";
import { rootAreas } from "../snapshot/manifest.js";
import { ownersOf } from "../store/checkouts.js";
import { newWorkspaceId, requireWorkspaceId } from "../store/layout.js";
import { withSharedStore } from "../store/locks.js";
import { carryPin } from "../store/pins.js";
import { readWorkspace, readWorkspaces, type Workspace } from "../store/records.js";
import * as fs from "../system/fs.js";
import { isText, listOf } from "../system/shape.js";
import { inspect } from "../transaction/archive/inspect.js";
import { type ArchiveResult, alreadyArchived, archivedResult, dryRunResult } from "../transaction/archive/result.js";
import { newJournal, runArchiveSteps, type Steps, writingKey } from "../transaction/archive/steps.js";
import { requireSafeRoots, requireWorkspaceRoots } from "../transaction/places.js";
import { withWorkspace } from "../transaction/recover.js";

/** Options of {@link Archiver.archive} and {@link Archiver.capture}. */
export interface ArchiveOptions extends CallOptions {
  /** The top folder of the checkout. */
  path: string;
  /** Further checkouts of the same workspace. All are archived and restored together, or none. */
  extraPaths?: string[] | undefined;
  /** The host's id for the workspace. The default is the id that the checkout has, or else its name and a random part. */
  workspaceId?: string | undefined;
  /** Take a snapshot and leave the checkout. This lifts the refusals that concern only removal. */
  keep?: boolean | undefined;
  /** Allow a folder that is no git checkout. */
  plain?: boolean | undefined;
  /** Make the checks and measure the folders; change nothing. */
  dryRun?: boolean | undefined;
  /** Gitignore patterns for ignored files to leave out, after those of the config file. Not for an agent. */
  exclude?: string[] | undefined;
  /** Pack all history, so that the snapshot restores with no repository at hand. */
  fullHistory?: boolean | undefined;
  /** A note to find the snapshot by. The store's records hold it in plain text. */
  message?: string | undefined;
}

const LONGEST_MESSAGE = 10_000;

export async function archive(context: Context, options: ArchiveOptions, remove: boolean): Promise<ArchiveResult> {
  const { workspaceId, plain = false } = options;
  const paths = [options.path, ...(options.extraPaths ?? [])].map(givenPath);
  Object.assign(context.subject, { workspaceId, path: paths[0] });
  const steps = stepsFor(context, options, remove);
  requireSafeRoots(context, paths);
  // With no store nothing can be half done, and bad input should not make one.
  if (!fs.exists(context.store)) requireWorkspaceRoots(paths, plain);
  if (paths.some((path) => fs.exists(`${path}/.git`))) await requireGit(context.signal);
  if (options.dryRun) return dryRun(context, paths, options, steps);

  return withSharedStore(context, async () => {
    const claim = { paths, identify: () => identify(context, paths[0] as string, workspaceId) };
    const result = await withWorkspace(context, claim, async (id) => {
      if (!paths.some(fs.exists)) return undefined;
      context.subject.workspaceId = id;
      requireWorkspaceRoots(paths, plain);
      await requireUnpinned(context, id, paths);
      await carryPin(context, id, paths);
      noteEarlierWork(context, readWorkspace(context.store, id), paths[0] as string);
      const archived = await runArchiveSteps(context, newJournal(context, id, paths, steps), steps);
      return archivedResult(context, archived, steps.remove);
    });
    if (result) return result;
    await repairRecords(context);
    return findArchived(context, paths[0] as string, workspaceId);
  });
}

function stepsFor(context: Context, options: ArchiveOptions, remove: boolean): Steps {
  const { workspaceId, keep = false, fullHistory = false, exclude = [], message } = options;
  if (workspaceId !== undefined) requireWorkspaceId(workspaceId);
  if (!listOf(isText)(exclude))
    throw new WsArchiveError("USAGE", "exclude is not a list of patterns", "give a list of strings");
  if (message !== undefined && (!isText(message) || message.length > LONGEST_MESSAGE)) {
    throw new WsArchiveError("USAGE", `the message is not text of at most ${LONGEST_MESSAGE} characters`, "shorten it");
  }
  if (exclude.length > 0) requireUser(context, "exclude files");
  const patterns = context.origin === "user" ? [...context.settings.exclude, ...exclude] : [];
  return { remove: remove && !keep, keep, fullHistory, exclude: patterns, message };
}

async function identify(
  { store }: Context,
  path: string,
  given: string | undefined,
): Promise<{ id: string; isNew?: boolean }> {
  const id = given ?? ownersOf(await readWorkspaces(store), path)[0]?.id;
  return id === undefined ? { id: newWorkspaceId(path), isNew: true } : { id };
}

async function dryRun(
  context: Context,
  paths: string[],
  options: ArchiveOptions,
  steps: Steps,
): Promise<ArchiveResult> {
  if (!paths.some(fs.exists)) return findArchived(context, paths[0] as string, options.workspaceId);
  requireWorkspaceRoots(paths, options.plain ?? false);
  const { id } = await identify(context, paths[0] as string, options.workspaceId);
  await requireUnpinned(context, id, paths);
  const inspection = await inspect(context, rootAreas(paths), steps);
  await writingKey(context, true);
  context.notices.push(...inspection.notices);
  return dryRunResult(context, id, paths, inspection, steps.remove);
}

/** Nothing is at the path. That is success only if an archive removed it. */
async function findArchived(context: Context, path: string, id: string | undefined): Promise<ArchiveResult> {
  const workspaces = id === undefined ? await readWorkspaces(context.store) : [readWorkspace(context.store, id)];
  const [found] = newestFrom(workspaces, path);
  if (!found) throw noSuchPath(path);
  const { workspace, snapshot } = found;
  const wasBack = workspace.checkouts.some((checkout) => checkout.path === path);
  if (snapshot.fate !== "kept" && !wasBack) return alreadyArchived(context, workspace.id, snapshot);
  throw noSuchPath(
    path,
    `it was not archived, but an older snapshot of it comes back with ws-unarchive ${shellWord(workspace.id)}`,
  );
}

/** An id that is used again hides the work that was archived under it. */
function noteEarlierWork({ notices }: Context, workspace: Workspace, path: string): void {
  const last = workspace.snapshots.at(-1);
  if (last?.fate !== "removed" || ownersOf([workspace], path).length > 0) return;
  const message = `${quote(workspace.id)} already had work that was never restored. It stays as snapshot ${last.id}; reach it with --snapshot.`;
  notices.push({ code: "id-reused", message });
}
