// One call of the adapter, and what it looks up in xum's config, in the store and on the disk.
import { type Archiver, type CallOptions, type ListedWorkspace, type Notice, WsArchiveError } from "../../index.js";
import { quote } from "../../report/text.js";
import * as fs from "../../system/fs.js";
import type { Roots } from "../../system/lists.js";
import { isSamePlace } from "../../system/same-place.js";
import type { XumAdapterOptions, XumCall, XumWorkspace } from "./types.js";

/** A call that concerns no one workspace. */
export interface Errand {
  host: XumAdapterOptions;
  archiver: Archiver;
  call: CallOptions;
  /** For `onNotice`. */
  notices: Notice[];
}

export interface XumJob extends Errand {
  workspaceId: string;
  given: Partial<XumCall>;
}

export function requirePerson({ call }: Errand, act: string): void {
  if (call.origin !== "user") throw new WsArchiveError("NOT_ALLOWED", `an agent may not ${act}`, "ask a person");
}

export async function requireWorkspace({ host, workspaceId }: XumJob): Promise<XumWorkspace> {
  const workspace = await host.getWorkspace(workspaceId);
  if (workspace) return workspace;
  const message = `xum has no workspace ${quote(workspaceId)} on this machine`;
  throw new WsArchiveError("NO_SUCH_WORKSPACE", message, "check what getWorkspace answers");
}

/** The adapter's own look at the store, whoever asked. Nothing of it reaches them. */
export async function listStored({ archiver, call }: Errand): Promise<ListedWorkspace[]> {
  const { workspaces } = await archiver.list({ signal: call.signal });
  return workspaces.filter((stored) => listedIdsOf(stored).length > 0);
}

/** A snapshot whose file is away for a while still counts: its workspace is no less archived. */
export function listedIdsOf({ snapshots, missing }: ListedWorkspace): string[] {
  return [...snapshots.map(({ id }) => id), ...missing].sort();
}

export async function findStored(job: XumJob): Promise<ListedWorkspace | undefined> {
  return (await listStored(job)).find(({ id }) => id === job.workspaceId);
}

/** Whether the store says that the checkout was removed by us, or is being removed. */
export function isAway(stored: ListedWorkspace | undefined): stored is ListedWorkspace {
  return stored?.state === "archived" || stored?.state === "busy";
}

/** The workspace's folder, then its further worktrees. Undefined if it works in a checkout that is not its own. */
export function rootsOf({ given }: XumJob, workspace: XumWorkspace): Roots | undefined {
  const { path, projects = [], taskIsolation } = workspace;
  const places = [{ path, projectPath: given.workspaceMetadata?.projectPath }, ...projects];
  const isMain = places.some((place) => place.projectPath && isSamePlace(place.projectPath, place.path));
  if (taskIsolation === "none" || isMain) return undefined;
  const further = projects.filter((project) => !isSamePlace(project.path, path));
  return [fs.canonical(path), ...further.map((project) => fs.canonical(project.path))];
}

export function clearRecord(job: XumJob): Promise<void> {
  const lead = "The workspace's archive record could not be cleared; the next unarchive tries again";
  return callHost(job, "record-not-cleared", lead, () => job.host.clearRecord(job.workspaceId));
}

/** Calls back once the work is done, so that the host's failure is only a notice. */
export async function callHost(
  { notices }: XumJob,
  code: string,
  lead: string,
  callback: () => unknown,
): Promise<void> {
  try {
    await callback();
  } catch (error) {
    notices.push({ code, message: `${lead}: ${quote(error instanceof Error ? error.message : String(error))}.` });
  }
}
