// `log`: who did what and when. It goes by the log, so it also knows workspaces that have been deleted.

import type { CallOptions, Context, WithNotices } from "../../call/context.js";
import { givenPath } from "../../call/given.js";
import { type LogEntry, readLog } from "../../call/log.js";
import { matchLoosely } from "../../catalog/names.js";
import type { Origin } from "../../snapshot/manifest.js";
import { readWorkspaces } from "../../store/records.js";
import { eachPaced, filterPaced } from "../../system/threads/pace.js";

/** Options of {@link Archiver.log}. */
export interface LogOptions extends CallOptions {
  /** Only what concerns this workspace; of a path, every workspace that was there. */
  workspace?: string | undefined;
  /** Only what this origin asked for. */
  by?: Origin | undefined;
  /** Only the newest so many. */
  limit?: number | undefined;
}

/** The result of {@link Archiver.log}. */
export interface LogResult extends WithNotices {
  /** Oldest first. */
  entries: LogEntry[];
}

export async function log(context: Context, { workspace, by, limit }: LogOptions): Promise<LogResult> {
  let entries = await readLog(context.store);
  if (workspace !== undefined) entries = await about(context, entries, workspace);
  if (by !== undefined) entries = await filterPaced(entries, ({ origin }) => origin === by);
  return { entries: limit === undefined ? entries : entries.slice(-limit), notices: context.notices };
}

/** An id comes before a path. A line that has only the id still belongs to the workspace that was at the path. */
async function about(context: Context, entries: LogEntry[], name: string): Promise<LogEntry[]> {
  const byId = await filterPaced(entries, ({ workspaceId }) => workspaceId === name);
  if (byId.length > 0) return byId;
  const place = givenPath(name);
  const ids = new Set<string | undefined>();
  await eachPaced(entries, ({ path, workspaceId }) => path === place && workspaceId && ids.add(workspaceId));
  const byPath = await filterPaced(entries, ({ path, workspaceId }) => path === place || ids.has(workspaceId));
  const match = byPath.length > 0 ? undefined : matchLoosely(await readWorkspaces(context.store), name);
  return match ? filterPaced(entries, ({ workspaceId }) => workspaceId === match.workspace.id) : byPath;
}
