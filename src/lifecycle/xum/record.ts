// The record that xum keeps of an archived workspace. Of ours, xum only stores it; nothing is restored from it.
import type { ArchiveResult, RestoredCheckout } from "../../index.js";
import { quote } from "../../report/text.js";
import { ABSENT_PATCH, isOurRecord, isXumRecord, STATE_DIR, type XumRecord } from "../../snapshot/xum-record.js";
import { isSamePlace } from "../../system/same-place.js";
import { callHost, type XumJob } from "./job.js";
import type { XumProject, XumWorkspace } from "./types.js";

/** Git's own way to write "no commit". */
const NO_COMMIT = "0".repeat(40);

export async function recordFor(
  job: XumJob,
  workspace: XumWorkspace,
  checkouts: ArchiveResult["checkouts"],
): Promise<XumRecord> {
  const projects = projectsOf(job, workspace);
  const records = projects.map(
    async ({ projectPath, projectName, path, trunkBranch = workspace.trunkBranch }, index) => {
      const checkout = checkouts.find((captured) => isSamePlace(captured.path, path));
      const { branch = "HEAD", head = NO_COMMIT, base = head } = checkout ?? {};
      const identity = checkout && (await job.archiver.identify({ path, trunk: trunkBranch, signal: job.call.signal }));
      const isFirst = projects.findIndex((other) => other.projectName === projectName) === index;
      return {
        projectPath,
        projectName,
        storageKey: isFirst ? projectName : `${projectName}-${index}`,
        branchName: branch,
        trunkBranch: trunkBranch ?? "HEAD",
        baseSha: identity?.trunkBase ?? base,
        headSha: head,
        stagedPatchPath: ABSENT_PATCH,
      };
    },
  );
  const capturedAt = new Date().toISOString();
  return { version: 1, capturedAt, stateDirPath: STATE_DIR, projects: await Promise.all(records) };
}

function projectsOf({ given }: XumJob, { path, projects }: XumWorkspace): XumProject[] {
  const { projectName = "", projectPath = "" } = given.workspaceMetadata ?? {};
  return projects?.length ? projects : [{ projectName, projectPath, path }];
}

/** Whether the adapter wrote the record. Any other is taken for one of xum's own patch snapshots. */
export function isOurs(record: unknown): boolean {
  return isXumRecord(record) && isOurRecord(record);
}

/**
 * xum deletes the branch that it has on file for a workspace, so it must learn when a restore took another.
 * It files the branch under the workspace's name, so it must also hear of one that was relocated.
 */
export async function reportBranches(
  job: XumJob,
  workspace: XumWorkspace,
  checkouts: RestoredCheckout[],
): Promise<void> {
  for (const { path, projectPath } of projectsOf(job, workspace)) {
    const restored = checkouts.find((checkout) => isSamePlace(checkout.path, path));
    const { branch, archivedBranch = job.given.relocate ? branch : undefined } = restored ?? {};
    if (branch === undefined || archivedBranch === undefined) continue;
    const lead = `xum could not note that the workspace is on ${quote(branch)}, and may later delete another branch`;
    const change = { projectPath, path, branch, archivedBranch };
    await callHost(job, "branch-not-recorded", lead, () => job.host.onBranchChanged?.(job.workspaceId, change));
  }
}
