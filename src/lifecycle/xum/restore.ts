// What the adapter does on every unarchive: decide from xum's record, the store and the disk what is to come back.
import { join } from "node:path";
import { createPerformer } from "../../call/perform.js";
import { loadSettings } from "../../call/settings.js";
import { readPatches } from "../../git/patches/read.js";
import type { Archiver, CallOptions, ListedWorkspace, Notice, UnarchiveResult } from "../../index.js";
import { WsArchiveError } from "../../report/errors.js";
import { quote } from "../../report/text.js";
import { isOurRecord, isXumRecord, STATE_DIR, type XumRecord } from "../../snapshot/xum-record.js";
import { restorePatches } from "../../transaction/restore/patches.js";
import { isOccupied } from "../host.js";
import type { XumAdapterOptions, XumWorkspace, XumWorkspaceMetadata } from "./types.js";

/** One call of the adapter. */
export interface Task {
  host: XumAdapterOptions;
  archiver: Archiver;
  workspaceId: string;
  metadata: XumWorkspaceMetadata | undefined;
  call: CallOptions;
  /** For `onNotice`. */
  notices: Notice[];
}

export async function restore(task: Task): Promise<"restored" | "skipped"> {
  const workspace = await task.host.getWorkspace(task.workspaceId);
  if (!workspace) return "skipped";
  const result = workspace.taskIsolation === "none" ? undefined : await bringBack(task, workspace);
  task.notices.push(...(result?.notices ?? []));
  if (workspace.record || result) await task.host.clearRecord(task.workspaceId);
  return result?.status === "restored" ? "restored" : "skipped";
}

/** The adapter's own look at the store, whoever asked. Nothing of it reaches them. */
export async function findListed({ archiver, workspaceId, call }: Task): Promise<ListedWorkspace | undefined> {
  const { workspaces } = await archiver.list({ signal: call.signal });
  return workspaces.find(({ id, snapshots }) => id === workspaceId && snapshots.length > 0);
}

async function bringBack(task: Task, workspace: XumWorkspace): Promise<UnarchiveResult | undefined> {
  const { archiver, workspaceId, call, notices } = task;
  const { path, record } = workspace;
  const listed = await findListed(task);
  const isOurs = isXumRecord(record) && isOurRecord(record);
  const isThere = isOccupied(path);
  // "Delete worktree" archives without writing a record. A snapshot that was restored since is out of date.
  const isAway = listed !== undefined && ["archived", "busy"].includes(listed.state);
  if (isOurs ? listed !== undefined || !isThere : isAway && !isThere) {
    return archiver.unarchive({ ...call, workspace: workspaceId, expectedPath: path });
  }
  if (!isThere) return record ? fromPatches(task, workspace, record) : undefined;
  if (isAway || (record && !isOurs)) {
    const where = isAway ? `the store, as ${quote(workspaceId)}` : `xum's ${STATE_DIR} folder`;
    const message = `A checkout is already at ${quote(path)}, so it was kept. The archived work stays in ${where}.`;
    notices.push({ code: "checkout-kept", message, paths: [path] });
  }
  return undefined;
}

/**
 * `unarchive` takes a folder and a place only from a person. Here both come from xum's config, so the operation is
 * run directly, and the log names who really asked.
 */
function fromPatches(task: Task, workspace: XumWorkspace, record: XumRecord): Promise<UnarchiveResult> {
  const { archiver, workspaceId, metadata, call } = task;
  const { store, identity } = archiver;
  const perform = createPerformer(loadSettings({ store, identity, config: false }), { identity }, "user");
  return perform("unarchive", call, (context) => {
    const { sessionDir, projects = [] } = workspace;
    context.subject.workspaceId = workspaceId;
    if (sessionDir === undefined) throw lacking("sessionDir");
    const all = readPatches(join(sessionDir, STATE_DIR), record);
    const targets = all.map((patches) => {
      const { projectPath } = patches.project;
      if (all.length === 1) return { patches, repo: metadata?.projectPath ?? projectPath, path: workspace.path };
      const path = projects.find((project) => project.projectPath === projectPath)?.path;
      if (path === undefined) throw lacking(`worktree for the project ${quote(projectPath)}`);
      return { patches, repo: projectPath, path };
    });
    return restorePatches(context, workspaceId, targets);
  });
}

function lacking(what: string): WsArchiveError {
  const message = `the record is of a patch snapshot, and getWorkspace gave no ${what}`;
  return new WsArchiveError("USAGE", message, "give it, or run ws-unarchive SESSION/archive-state --to DIR");
}
