// Looking after the store and the key, for a settings window.
import { join } from "node:path";
import {
  createArchiver,
  type ExportKeyOptions,
  type KeyInfo,
  type ListedWorkspace,
  type WithNotices,
  WsArchiveError,
} from "../../index.js";
import { quote } from "../../report/text.js";
import * as fs from "../../system/fs.js";
import { isText, listOf, optional, shape } from "../../system/shape.js";
import { clearRecord, type Errand, findStored, listedIdsOf, listStored, requirePerson, type XumJob } from "./job.js";
import { isOurs } from "./record.js";
import type { XumStored, XumSweep } from "./types.js";

const isConfirmed = optional(listOf(shape({ workspaceId: isText, snapshotIds: listOf(isText) })));

/** Passes a result's notices on to the host. */
export function noted<R extends WithNotices>({ notices }: Errand, result: R): R {
  notices.push(...result.notices);
  return result;
}

export async function forgetWorkspace(job: XumJob): Promise<undefined> {
  const { archiver, host, workspaceId, call } = job;
  // An id that the store lacks must not be taken for a path. An agent is refused either way.
  if (call.origin !== "user" || (await findStored(job)))
    noted(job, await archiver.forget({ ...call, workspace: workspaceId }));
  // A workspace that stays in xum could otherwise never be unarchived.
  if (isOurs((await host.getWorkspace(workspaceId))?.record)) await clearRecord(job);
}

export async function sizes({ archiver, call }: Errand): Promise<{ workspaces: XumStored[]; totalBytes: number }> {
  const { workspaces, totals } = await archiver.list({ signal: call.signal });
  return { workspaces: workspaces.map(describe), totalBytes: totals.ownBytes + totals.sharedBytes };
}

/** A snapshot goes only if the person saw it in the list, and its workspace is still unknown to xum. */
export async function sweepUnknown(errand: Errand, confirmed: XumStored[] | undefined): Promise<XumSweep> {
  const { archiver, host, call } = errand;
  requirePerson(errand, "delete snapshots");
  if (!isConfirmed(confirmed))
    throw new WsArchiveError("USAGE", "confirmed is not valid", "pass the workspaces that sweep listed");
  const workspaces: XumStored[] = [];
  for (const stored of await listStored(errand)) {
    if (stored.pinned || stored.state === "busy" || (await host.getWorkspace(stored.id))) continue;
    const seen = confirmed?.find(({ workspaceId }) => workspaceId === stored.id)?.snapshotIds ?? [];
    if (!confirmed || listedIdsOf(stored).every((id) => seen.includes(id))) workspaces.push(describe(stored));
  }
  if (confirmed && workspaces.length > 0) {
    const options = { ...call, workspaces: workspaces.map(({ workspaceId }) => workspaceId) };
    const { layers } = await archiver.forget({ ...options, dryRun: true });
    const snapshots = workspaces.flatMap(({ workspaceId, snapshotIds }) =>
      snapshotIds.map((snapshotId) => ({ workspaceId, snapshotId })),
    );
    noted(errand, await archiver.forget({ ...options, only: { snapshots, layers } }));
  }
  return { status: confirmed ? "deleted" : "listed", workspaces };
}

export async function replaceLostKey(errand: Errand, to: ExportKeyOptions["to"]): Promise<KeyInfo> {
  const { store, identity } = errand.archiver;
  requirePerson(errand, "replace the key");
  if (fs.exists(identity)) {
    const message = `there is a key at ${quote(identity)}, and it is never overwritten`;
    throw new WsArchiveError("PATH_TAKEN", message, "if it cannot be opened, move it aside first", {
      paths: [identity],
    });
  }
  // A key is only ever made for a store without snapshots, so the new one is asked for on behalf of an empty store.
  await createArchiver({ store: join(store, "none"), identity, config: false }).exportKey({
    to: async () => undefined,
  });
  return noted(errand, await errand.archiver.exportKey({ ...errand.call, to }));
}

function describe(stored: ListedWorkspace): XumStored {
  const { id, path, snapshots, ownBytes, sharedBytes, freesBytes, pinned } = stored;
  const snapshotIds = listedIdsOf(stored);
  return {
    workspaceId: id,
    path,
    branch: snapshots.at(-1)?.branch,
    snapshotIds,
    ownBytes,
    sharedBytes,
    freesBytes,
    pinned,
  };
}
