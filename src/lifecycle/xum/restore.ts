// What the adapter does on every unarchive: decide from xum's record, the store and the disk what is to come back.
import { join } from "node:path";
import type { Archiver, CallOptions, ListedWorkspace, Notice, UnarchiveResult } from "../../index.js";
import { WsArchiveError } from "../../report/errors.js";
import { quote } from "../../report/text.js";
import { isOurRecord, isXumRecord, STATE_DIR, type XumRecord } from "../../snapshot/xum-record.js";
import { isOccupied } from "../host.js";
import type { XumAdapterOptions, XumWorkspace, XumWorkspaceMetadata } from "./types.js";

/** One call of the adapter. */
export interface Job {
  host: XumAdapterOptions;
  archiver: Archiver;
  workspaceId: string;
  metadata: XumWorkspaceMetadata | undefined;
  call: CallOptions;
  /** For `onNotice`. */
  notices: Notice[];
}

export async function restore(job: Job): Promise<"restored" | "skipped"> {
  const workspace = await job.host.getWorkspace(job.workspaceId);
  if (!workspace) return "skipped";
  const result = workspace.taskIsolation === "none" ? undefined : await bringBack(job, workspace);
  job.notices.push(...(result?.notices ?? []));
  if (workspace.record || result) await job.host.clearRecord(job.workspaceId);
  return result?.status === "restored" ? "restored" : "skipped";
}

/** The adapter's own look at the store, whoever asked. Nothing of it reaches them. */
export async function findListed({ archiver, workspaceId, call }: Job): Promise<ListedWorkspace | undefined> {
  const { workspaces } = await archiver.list({ signal: call.signal });
  return workspaces.find(({ id, snapshots }) => id === workspaceId && snapshots.length > 0);
}

async function bringBack(job: Job, workspace: XumWorkspace): Promise<UnarchiveResult | undefined> {
  const { archiver, workspaceId, call, notices } = job;
  const { path, record } = workspace;
  const listed = await findListed(job);
  const isOurs = isXumRecord(record) && isOurRecord(record);
  const isThere = isOccupied(path);
  // "Delete worktree" archives without writing a record. A snapshot that was restored since is out of date.
  const isAway = listed !== undefined && ["archived", "busy"].includes(listed.state);
  if (isOurs ? listed !== undefined || !isThere : isAway && !isThere) {
    return archiver.unarchive({ ...call, workspace: workspaceId, expectedPath: path });
  }
  if (!isThere) return record ? fromPatches(job, workspace, record) : undefined;
  if (isAway || (record && !isOurs)) {
    const where = isAway ? `the store, as ${quote(workspaceId)}` : `xum's ${STATE_DIR} folder`;
    const message = `A checkout is already at ${quote(path)}, so it was kept. The archived work stays in ${where}.`;
    notices.push({ code: "checkout-kept", message, paths: [path] });
  }
  return undefined;
}

/** The folder and the places come from xum's config, so the host vouches for them whoever asked. */
function fromPatches(job: Job, workspace: XumWorkspace, record: XumRecord): Promise<UnarchiveResult> {
  const { archiver, workspaceId, metadata, call } = job;
  const { sessionDir, projects = [] } = workspace;
  if (sessionDir === undefined) throw lacking("sessionDir");
  const listed = isXumRecord(record) ? record.projects : [];
  const checkouts = listed.map(({ projectPath }) => {
    if (listed.length === 1) return { repo: metadata?.projectPath ?? projectPath, path: workspace.path };
    const path = projects.find((project) => project.projectPath === projectPath)?.path;
    if (path === undefined) throw lacking(`worktree for the project ${quote(projectPath)}`);
    return { repo: projectPath, path };
  });
  const options = { workspaceId, stateDir: join(sessionDir, STATE_DIR), record, checkouts };
  return archiver.unarchivePatches({ ...call, ...options, origin: "user", askedBy: call.origin });
}

function lacking(what: string): WsArchiveError {
  const message = `the record is of a patch snapshot, and getWorkspace gave no ${what}`;
  return new WsArchiveError("USAGE", message, "give it, or run ws-unarchive SESSION/archive-state --to DIR");
}
