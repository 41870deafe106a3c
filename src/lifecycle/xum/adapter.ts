// xum's snapshot service, on top of the archiver. docs/xum.md shows the wiring.

import { type ArchiveOptions, createArchiver, type Notice } from "../../index.js";
import { toWsArchiveError, WsArchiveError } from "../../report/errors.js";
import { printable, quote } from "../../report/text.js";
import { isOurRecord, isXumRecord, type XumRecord } from "../../snapshot/xum-record.js";
import * as fs from "../../system/fs.js";
import { requireArchivable, tell } from "../host.js";
import { describeError } from "../wording.js";
import { recordFor } from "./record.js";
import { findListed, type Job, restore } from "./restore.js";
import type { XumAdapter, XumAdapterOptions, XumCall, XumResult, XumWorkspace } from "./types.js";

/**
 * Makes an object that stands in for xum's snapshot service.
 * @throws {@link WsArchiveError} `USAGE` without a `store`, an `identity`, `getWorkspace` or `clearRecord`.
 */
export function createXumAdapter(host: XumAdapterOptions): XumAdapter {
  const { store, identity, passphrase, config = false, getWorkspace, clearRecord } = host ?? {};
  const [paths, callbacks] = [
    [store, identity],
    [getWorkspace, clearRecord],
  ];
  if (paths.some((path) => typeof path !== "string") || callbacks.some((callback) => typeof callback !== "function")) {
    const hint = "pass all four; the default store and key would not outlive a container";
    throw new WsArchiveError("USAGE", "the adapter needs store, identity, getWorkspace and clearRecord", hint);
  }
  const archiver = createArchiver({ store, identity, passphrase, config });

  async function run<T>(
    given: Omit<XumCall, "workspaceMetadata"> & Partial<XumCall>,
    action: (job: Job) => Promise<T>,
    onFailed?: XumAdapterOptions["onReleaseFailed"],
  ): Promise<XumResult<T>> {
    const { workspaceId, workspaceMetadata: metadata, signal, onProgress } = given ?? {};
    const call = { origin: given?.origin ?? "agent", signal, onProgress };
    const notices: Notice[] = [];
    try {
      if (typeof workspaceId !== "string" || workspaceId === "")
        throw new WsArchiveError("USAGE", "the call has no workspaceId", "pass xum's id for the workspace");
      return { success: true, data: await action({ host, archiver, workspaceId, metadata, call, notices }) };
    } catch (cause) {
      const error = toWsArchiveError(cause);
      notices.push(...error.notices);
      await tell(() => onFailed?.(workspaceId, error));
      // xum hands the string on to whoever asked, which may be a model.
      const text = call.origin === "user" ? printable(`${error.message}; ${error.hint}`) : describeError(error);
      return { success: false, error: text };
    } finally {
      for (const notice of notices) await tell(() => host.onNotice?.(workspaceId, notice));
    }
  }

  return {
    preflightSnapshotForArchive: (call) => run(call, preflight),
    getUnsupportedUntrackedPaths: async () => ({ success: true, data: [] }),
    captureSnapshotForArchive: (call) => run(call, capture),
    restoreSnapshotAfterUnarchive: (call) => run(call, restore),
    release: (call) => run(call, release, (id, error) => host.onReleaseFailed?.(id, error)),
    forget: (call) => run(call, forget),
  };
}

async function preflight(job: Job): Promise<undefined> {
  const options = optionsFor(job, await requireWorkspace(job));
  if (options) await requireArchivable(job.archiver, options);
}

async function capture(job: Job): Promise<XumRecord> {
  const workspace = await requireWorkspace(job);
  const { path, trunkBranch, record } = workspace;
  const options = optionsFor(job, workspace);
  const result = options && (await job.archiver.capture(options));
  job.notices.push(...(result?.notices ?? []));
  if (result?.status === "already-archived" && isXumRecord(record) && isOurRecord(record)) return record;
  const { projectName = "", projectPath = "" } = job.metadata ?? {};
  const projects = workspace.projects?.length ? workspace.projects : [{ projectName, projectPath, path }];
  return recordFor(projects, result?.checkouts ?? [], trunkBranch);
}

async function release(job: Job): Promise<undefined> {
  const { archiver, workspaceId, call } = job;
  const options = optionsFor(job, await requireWorkspace(job));
  if (!options) return;
  const paths = [options.path, ...(options.extraPaths ?? [])].map((path) => fs.canonical(path));
  const listed = await findListed(job);
  if (!paths.some(fs.exists) && listed?.state !== "busy") return;
  // The last capture may be of another place: renaming a workspace moves its folder.
  const isCaptured =
    listed?.state === "live" &&
    listed.path === paths[0] &&
    listed.snapshots.at(-1)?.paths?.join("\0") === paths.join("\0");
  const result = await (isCaptured ? archiver.release({ ...call, workspaceId }) : archiver.archive(options));
  job.notices.push(...result.notices);
}

async function forget(job: Job): Promise<undefined> {
  const { archiver, workspaceId, call, notices } = job;
  // An id that the store lacks must not be taken for a path. An agent is refused either way.
  if (call.origin === "user" && !(await findListed(job))) return;
  notices.push(...(await archiver.forget({ ...call, workspace: workspaceId })).notices);
}

async function requireWorkspace({ host, workspaceId }: Job): Promise<XumWorkspace> {
  const workspace = await host.getWorkspace(workspaceId);
  if (workspace) return workspace;
  const message = `xum has no workspace ${quote(workspaceId)} on this machine`;
  throw new WsArchiveError("NO_SUCH_WORKSPACE", message, "check what getWorkspace answers");
}

/** Undefined for a workspace that works in a checkout which is not its own. */
function optionsFor({ workspaceId, metadata, call }: Job, workspace: XumWorkspace): ArchiveOptions | undefined {
  const { path, projects = [], taskIsolation } = workspace;
  const places = [{ path, projectPath: metadata?.projectPath }, ...projects];
  const isMain = places.some(
    (place) => place.projectPath && fs.canonical(place.projectPath) === fs.canonical(place.path),
  );
  if (taskIsolation === "none" || isMain) return undefined;
  const extraPaths = projects
    .map((project) => project.path)
    .filter((other) => fs.canonical(other) !== fs.canonical(path));
  return { ...call, workspaceId, path, extraPaths };
}
