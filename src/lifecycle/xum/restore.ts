// What the adapter does on every unarchive: decide from xum's record and the store what is to come back.

import type { ListedWorkspace, UnarchiveOptions, UnarchiveResult } from "../../index.js";
import { adoptCheckout } from "./archive.js";
import { clearRecord, findStored, isAway, requirePerson, rootsOf, type XumJob } from "./job.js";
import { restoreFromRecord } from "./patches.js";
import { isOurs, reportBranches } from "./record.js";
import type { XumWorkspace } from "./types.js";

/** The record is cleared only when the work that it stands for is in place, or a person has adopted another checkout. */
export async function restore(job: XumJob): Promise<"restored" | "skipped"> {
  const workspace = await job.host.getWorkspace(job.workspaceId);
  if (!workspace) return "skipped";
  const roots = rootsOf(job, workspace);
  if (!roots || (job.given.adopt && (await adoptCheckout(job, workspace, roots)))) {
    if (roots || isOurs(workspace.record)) await clearRecord(job);
    return "skipped";
  }
  const result = await bringBack(job, workspace, roots);
  if (!result) return "skipped";
  job.notices.push(...result.notices);
  await reportBranches(job, workspace, result.checkouts);
  await clearRecord(job);
  return result.status === "restored" ? "restored" : "skipped";
}

async function bringBack(job: XumJob, workspace: XumWorkspace, roots: string[]): Promise<UnarchiveResult | undefined> {
  const { archiver, workspaceId, call, given } = job;
  const { path, record } = workspace;
  const stored = await findStored(job);
  // A record that could not be cleared can be older than the snapshot of a later "delete worktree".
  const isOutdated = isAway(stored) && (stored.snapshots.at(-1)?.createdAt ?? "") > (record?.capturedAt ?? "");
  if (record && !isOurs(record) && !isOutdated) return restoreFromRecord(job, workspace, record);
  // "Delete worktree" archives without writing a record. A snapshot that was restored since is out of date.
  if (!record && !isAway(stored)) return undefined;
  const place = given.relocate ? newPlace(job, stored, roots) : { expectedPath: path };
  return archiver.unarchive({ ...call, ...place, workspace: workspaceId, acceptChanged: true });
}

function newPlace(job: XumJob, stored: ListedWorkspace | undefined, roots: string[]): Pick<UnarchiveOptions, "map"> {
  requirePerson(job, "choose where a workspace is restored");
  const before = stored?.snapshots.at(-1)?.paths ?? [];
  return { map: Object.fromEntries(before.map((path, index) => [path, roots[index] ?? path])) };
}
