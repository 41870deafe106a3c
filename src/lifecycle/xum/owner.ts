// xum's paths are `src/PROJECT/NAME`, so a new workspace can get the path of an archived one. This decides whether the
// folder at a workspace's path is that workspace's.
import { type ListedWorkspace, WsArchiveError } from "../../index.js";
import { quote } from "../../report/text.js";
import * as fs from "../../system/fs.js";
import { isAway, requirePerson, type XumJob } from "./job.js";
import type { XumWorkspace } from "./types.js";

/**
 * The folder that was captured or restored under this id is the workspace's own, wherever it has moved. For any other
 * folder there is only xum's config, which counts unless something shows that the workspace had already left the path.
 */
export async function requireOwnFolder(
  job: XumJob,
  workspace: XumWorkspace,
  roots: string[],
  stored: ListedWorkspace | undefined,
  purpose: "capture" | "release",
): Promise<void> {
  const { archiver, host, workspaceId, call, given } = job;
  if (given.adopt) requirePerson(job, "adopt a checkout");
  const present = roots.filter((root) => fs.exists(root));
  const identities = await Promise.all(present.map((path) => archiver.identify({ path, signal: call.signal })));
  for (const [index, { workspaceIds }] of identities.entries()) {
    for (const other of workspaceIds.includes(workspaceId) ? [] : workspaceIds) {
      if (!(await host.getWorkspace(other))) continue;
      throw refusal(present[index] as string, `belongs to the workspace ${quote(other)}`);
    }
  }
  if (present.length === 0 || identities[0]?.workspaceIds.includes(workspaceId)) return;

  // xum captures only what it holds to be live, so a checkout that was copied or made again may be captured anew.
  const hadAnother = purpose === "release" ? stored !== undefined : isAway(stored);
  const hasLeft = hadAnother || workspace.record || present.some((root) => wasMadeAfterArchive(root, workspace));
  if (hasLeft && !given.adopt) throw refusal(present[0] as string, `is not the one that ${quote(workspaceId)} had`);
}

/** Whether xum's last word is that the workspace is back. */
export function isUnarchived({ archivedAt, unarchivedAt }: XumWorkspace): boolean {
  return Date.parse(unarchivedAt ?? "") >= Date.parse(archivedAt ?? "");
}

function wasMadeAfterArchive(root: string, workspace: XumWorkspace): boolean {
  return !isUnarchived(workspace) && Number(fs.lstat(root).birthtimeMs) > Date.parse(workspace.archivedAt ?? "");
}

function refusal(path: string, problem: string): WsArchiveError {
  const message = `the checkout at ${quote(path)} ${problem}, so it was left alone`;
  const hint = "if it is another workspace's, archive or delete that workspace instead";
  return new WsArchiveError("OTHER_WORKSPACE", message, hint, { paths: [path] });
}
