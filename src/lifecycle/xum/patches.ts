// Where the checkouts of one of xum's own patch snapshots belong.
import { join } from "node:path";
import { type UnarchiveResult, WsArchiveError } from "../../index.js";
import { quote } from "../../report/text.js";
import { isXumRecord, STATE_DIR, type XumRecord } from "../../snapshot/xum-record.js";
import type { XumJob } from "./job.js";
import type { XumWorkspace } from "./types.js";

/** The folder and the places come from xum's config, so the host vouches for them whoever asked. */
export function restoreFromRecord(job: XumJob, workspace: XumWorkspace, record: XumRecord): Promise<UnarchiveResult> {
  const { archiver, workspaceId, given, call } = job;
  const { sessionDir, projects = [] } = workspace;
  if (sessionDir === undefined) throw lacking("sessionDir");
  const listed = isXumRecord(record) ? record.projects : [];
  const checkouts = listed.map(({ projectPath }) => {
    if (listed.length === 1) return { repo: given.workspaceMetadata?.projectPath ?? projectPath, path: workspace.path };
    const path = projects.find((project) => project.projectPath === projectPath)?.path;
    if (path === undefined) throw lacking(`worktree for the project ${quote(projectPath)}`);
    return { repo: projectPath, path };
  });
  const options = { workspaceId, stateDir: join(sessionDir, STATE_DIR), record, checkouts };
  return archiver.unarchivePatches({ ...call, ...options, origin: "user", askedBy: call.origin });
}

function lacking(what: string): WsArchiveError {
  const message = `the record is of a patch snapshot, and getWorkspace gave no ${what}`;
  return new WsArchiveError("USAGE", message, "have getWorkspace give it");
}
