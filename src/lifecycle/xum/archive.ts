// What the adapter does on the way to an archive.
import type { ArchiveOptions } from "../../index.js";
import { quote } from "../../report/text.js";
import { STATE_DIR, type XumRecord } from "../../snapshot/xum-record.js";
import * as fs from "../../system/fs.js";
import type { Roots } from "../../system/lists.js";
import { isOccupied, requireArchivable } from "../host.js";
import { findStored, requireWorkspace, rootsOf, type XumJob } from "./job.js";
import { isUnarchived, requireOwnFolder } from "./owner.js";
import { isOurs, recordFor } from "./record.js";
import type { XumWorkspace } from "./types.js";

export async function preflight(job: XumJob): Promise<undefined> {
  const workspace = await requireWorkspace(job);
  const roots = rootsOf(job, workspace);
  if (!roots) return;
  await requireOwnFolder(job, workspace, roots, await findStored(job), "capture");
  await requireArchivable(job.archiver, optionsFor(job, roots));
}

export async function captureForArchive(job: XumJob): Promise<XumRecord> {
  const workspace = await requireWorkspace(job);
  const { record } = workspace;
  const roots = rootsOf(job, workspace);
  if (!roots) return recordFor(job, workspace, []);
  await requireOwnFolder(job, workspace, roots, await findStored(job), "capture");
  const result = await job.archiver.capture(optionsFor(job, roots));
  job.notices.push(...result.notices);
  if (result.status === "already-archived" && record && isOurs(record)) return record;
  return recordFor(job, workspace, result.checkouts);
}

export async function release(job: XumJob): Promise<undefined> {
  const { archiver, workspaceId, call, given } = job;
  const workspace = await requireWorkspace(job);
  const roots = rootsOf(job, workspace);
  // An unarchive can come between xum's writing of the record and its hook.
  if (!roots || isUnarchived(workspace)) return;
  const stored = await findStored(job);
  if (!roots.some(fs.exists) && stored?.state !== "busy") return;
  await requireOwnFolder(job, workspace, roots, stored, "release");
  // The last capture may be of another place: renaming a workspace moves its folder.
  const isCaptured =
    stored?.state === "live" &&
    stored.path === roots[0] &&
    stored.snapshots.at(-1)?.paths?.join("\0") === roots.join("\0");
  const result = await (isCaptured && !given.adopt
    ? archiver.release({ ...call, workspaceId })
    : archiver.archive(optionsFor(job, roots)));
  job.notices.push(...result.notices);
}

/** Makes the folder at the workspace's path its checkout, by capturing it. False if nothing is there. */
export async function adoptCheckout(job: XumJob, workspace: XumWorkspace, roots: Roots): Promise<boolean> {
  const [path] = roots;
  if (!isOccupied(path)) return false;
  await requireOwnFolder(job, workspace, roots, undefined, "capture");
  const { notices } = await job.archiver.capture({ ...optionsFor(job, roots), keep: true });
  const where = workspace.record && !isOurs(workspace.record) ? `xum's ${STATE_DIR} folder` : "its earlier snapshot";
  const message = `The checkout at ${quote(path)} was kept, and nothing was restored. The archived work stays in ${where}.`;
  job.notices.push(...notices, { code: "checkout-kept", message, paths: [path] });
  return true;
}

function optionsFor({ workspaceId, call }: XumJob, [path, ...extraPaths]: Roots): ArchiveOptions {
  return { ...call, workspaceId, path, extraPaths };
}
