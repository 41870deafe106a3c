import type { CallOptions, Context, WithNotices } from "../../call/context.js";
import { performPart } from "../../call/perform.js";
import { newestFrom } from "../../catalog/names.js";
import { repairRecords } from "../../catalog/repair.js";
import { type ErrorCode, type ErrorKind, type Notice, throwIfAborted, toWsArchiveError } from "../../report/errors.js";
import { FORBIDDEN, unless } from "../../report/expected.js";
import { quote } from "../../report/text.js";
import { type Checkout, isLive } from "../../store/checkouts.js";
import { snapshotIdsOf, type Workspace } from "../../store/records.js";
import { isWithin } from "../../system/names.js";
import { isVacant, parsePathMap } from "../../transaction/restore/places.js";
import type { UnarchiveResult } from "../../transaction/restore/result.js";
import { restoreWorkspace } from "../../transaction/restore/workspace.js";

/** Options of {@link Archiver.unarchiveAll}. */
export interface UnarchiveAllOptions extends CallOptions {
  /** Old folders and their new places, for the paths of checkouts and repositories. The innermost that fits decides. */
  map?: Record<string, string> | undefined;
  /** Restore the files and leave git alone. */
  filesOnly?: boolean | undefined;
  /** Say where each would go, and change nothing. */
  dryRun?: boolean | undefined;
}

/** The result of {@link Archiver.unarchiveAll}. */
export interface UnarchiveAllResult extends WithNotices {
  /** One for each workspace that came back, or in a dry run would. */
  restored: UnarchiveResult[];
  /** The workspaces that did not come back, each with its error. */
  failed: { workspaceId: string; code: ErrorCode; kind: ErrorKind; message: string; hint: string }[];
  /** The ids of the workspaces that have a checkout on disk already. */
  present: string[];
}

export async function unarchiveAll(context: Context, options: UnarchiveAllOptions): Promise<UnarchiveAllResult> {
  const { notices } = context;
  const choices = { map: parsePathMap(options.map), filesOnly: options.filesOnly, dryRun: options.dryRun };
  const workspaces = (await repairRecords(context)).filter((workspace) => snapshotIdsOf(workspace).length > 0);
  const present = workspaces.filter(({ checkouts }) => checkouts.some(isOnDisk));
  const result: UnarchiveAllResult = { restored: [], failed: [], present: present.map(({ id }) => id), notices };

  for (const { id } of inOrder(workspaces.filter((workspace) => !present.includes(workspace)))) {
    const named = (notice: Notice): Notice => ({ ...notice, message: `${quote(id)}: ${notice.message}` });
    const restore = (part: Context): Promise<UnarchiveResult> => restoreWorkspace(part, id, choices);
    try {
      const one = await (options.dryRun
        ? restore({ ...context, notices: [] })
        : performPart(context, "unarchive", restore));
      if (one.status === "already-restored") result.present.push(id);
      else result.restored.push({ ...one, notices: one.notices.map(named) });
    } catch (cause) {
      throwIfAborted(context.signal);
      const { code, kind, message, hint, notices: own } = toWsArchiveError(cause);
      result.failed.push({ workspaceId: id, code, kind, message, hint });
      notices.push(...own.map(named));
    }
  }
  return result;
}

/** A folder that has been emptied is no checkout. One that may not be listed is taken for one. */
function isOnDisk(checkout: Checkout): boolean {
  return unless(FORBIDDEN, () => isLive(checkout) && !isVacant(checkout.path)) ?? true;
}

/**
 * A clone comes before its worktrees, and a folder before the workspaces inside it. Of several that were archived from
 * one path, the newest comes first and gets it.
 */
function inOrder(workspaces: Workspace[]): Workspace[] {
  const ordered: Workspace[] = [];
  const seen = new Set<Workspace>();
  function add(workspace: Workspace): void {
    if (seen.has(workspace)) return;
    seen.add(workspace);
    const { paths = [], repositories = [] } = workspace.snapshots.at(-1) ?? {};
    const needs = (root: string): boolean =>
      [...paths, ...repositories].some((path) => path !== root && isWithin(path, root));
    const newest = paths.flatMap((path) => newestFrom(workspaces, path)[0]?.workspace ?? []);
    for (const other of workspaces) if (other.snapshots.at(-1)?.paths.some(needs)) add(other);
    for (const other of newest) add(other);
    ordered.push(workspace);
  }
  for (const workspace of workspaces) add(workspace);
  return ordered;
}
