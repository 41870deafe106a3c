// `verify`: reads everything, and asks each repository whether it still has the base.
import { basename } from "node:path";
import { whileStoreStays } from "../../browse/view.js";
import type { CallOptions, Context, WithNotices } from "../../call/context.js";
import { manifestNow } from "../../call/moved.js";
import { checkLayer, checkSnapshot } from "../../call/open.js";
import { findSnapshotFiles, type SnapshotFile } from "../../catalog/resolve.js";
import { checkBases } from "../../git/index.js";
import { fetchThoseOffloaded } from "../../mirror/offloaded.js";
import { noteOnce, throwIfAborted, toWsArchiveError, WsArchiveError } from "../../report/errors.js";
import { plural } from "../../report/text.js";
import { displayPath } from "../../snapshot/entry.js";
import { areasOf, type Manifest } from "../../snapshot/manifest.js";
import type { LayerChecks, Problem } from "../../snapshot/verify.js";
import { EXTENSION, layerFile, listLayerIds, listWorkspaceIds, snapshotFile } from "../../store/layout.js";
import { readWorkspace, snapshotIdsOf } from "../../store/records.js";
import { vanishedSnapshots } from "../../store/remnants.js";
import { sizeOf, sum } from "../../store/sizes.js";
import * as fs from "../../system/fs.js";
import { eachPaced } from "../../system/threads/pace.js";

/** Options of {@link Archiver.verify}. */
export interface VerifyOptions extends CallOptions {
  /** An id, a path or a snapshot file. The default is the whole store. */
  workspace?: string | undefined;
  /** Only this snapshot of the workspace, by its id or a prefix. */
  snapshot?: string | undefined;
}

/** Whether a repository can take a snapshot's worktree back. */
export interface VerifiedBase {
  /** The repository's git directory. */
  repository: string;
  /** The commit that a restore needs. Absent if the snapshot holds the whole history. */
  base?: string | undefined;
  /** Whether the repository is there and has that commit. */
  status: "present" | "base-missing" | "repository-missing";
}

/** What was found in one snapshot. */
export interface VerifiedSnapshot {
  /** Its workspace's id. Absent for a file outside the store that does not open. */
  workspaceId?: string | undefined;
  /** Its own id, absent in the same case. */
  snapshotId?: string | undefined;
  /** Its file. */
  file: string;
  /** Absent if it is intact, with all that it needs from layers. */
  problem?: Problem | undefined;
  /** How many files are known not to read back. */
  lostFiles: number;
  /** The first 100 of them. */
  lostPaths: string[];
  /** One for each linked worktree. */
  bases: VerifiedBase[];
}

/** The result of {@link Archiver.verify}. Damage is a result, not an error. */
export interface VerifyResult extends WithNotices {
  /** `unverified`: no damage was found, but some file could not be opened. A missing base changes nothing here. */
  status: "intact" | "damaged" | "unverified";
  /** Every snapshot that was looked at. */
  snapshots: VerifiedSnapshot[];
  /** Every layer that was looked at, with what is wrong with it, if anything. */
  layers: { id: string; file: string; problem?: Problem | undefined }[];
  /** The size of their files. */
  bytes: number;
}

const MOST_PATHS = 100;

export async function verify(context: Context, options: VerifyOptions): Promise<VerifyResult> {
  if (options.workspace === undefined && options.snapshot !== undefined) {
    throw new WsArchiveError("USAGE", "--snapshot needs a workspace", "name the workspace too");
  }
  return whileStoreStays(context, () => verifyAll(context, options));
}

async function verifyAll(context: Context, { workspace, snapshot }: VerifyOptions): Promise<VerifyResult> {
  const { store, notices } = context;
  const chosen =
    workspace === undefined ? await everySnapshot(store) : await findSnapshotFiles(context, workspace, snapshot);
  if (workspace !== undefined) await fetchThoseOffloaded(context, chosen);
  const checks: LayerChecks = new Map();
  const snapshots: VerifiedSnapshot[] = [];
  for (const located of withoutOffloaded(context, chosen)) {
    const verified = await verifyOne(context, located, checks);
    // An archive that is running may take its snapshot back.
    if (fs.exists(located.file)) snapshots.push(verified);
  }
  const ids = workspace === undefined ? listWorkspaceIds(store) : [snapshot ? undefined : chosen[0]?.workspaceId];
  await eachPaced(ids, (id) => id !== undefined && snapshots.push(...describeVanished(store, id)));
  if (workspace === undefined)
    for (const id of listLayerIds(store)) await checkLayer(context, layerFile(store, id), checks);

  const layers = [...checks].map(([file, { problem }]) => ({ id: basename(file, EXTENSION), file, problem }));
  const all = [...snapshots, ...layers];
  const codes = all.flatMap(({ problem }) => problem?.code ?? []);
  const status = codes.includes("DAMAGED") ? "damaged" : codes.length > 0 ? "unverified" : "intact";
  return { status, snapshots, layers, bytes: sum(all.map(({ file }) => sizeOf(file))), notices };
}

async function everySnapshot(store: string): Promise<SnapshotFile[]> {
  const all: SnapshotFile[] = [];
  await eachPaced(listWorkspaceIds(store), (workspaceId) => {
    for (const snapshotId of snapshotIdsOf(readWorkspace(store, workspaceId)))
      all.push({ workspaceId, snapshotId, file: snapshotFile(store, workspaceId, snapshotId) });
  });
  return all;
}

function withoutOffloaded({ store, notices }: Context, chosen: SnapshotFile[]): SnapshotFile[] {
  const away = chosen.filter(
    ({ file, workspaceId: id, snapshotId = "" }) =>
      id !== undefined && !fs.exists(file) && readWorkspace(store, id).offloaded.includes(snapshotId),
  );
  if (away.length === 0) return chosen;
  const message = `Did not read ${plural(away.length, "snapshot")} that only a remote holds. ws-archive push --verify checks them there.`;
  notices.push({ code: "offloaded-unverified", message });
  return chosen.filter((one) => !away.includes(one));
}

async function verifyOne(context: Context, located: SnapshotFile, checks: LayerChecks): Promise<VerifiedSnapshot> {
  const { problem, manifest, lost } = await checkSnapshot(context, located.file, checks);
  const { file, workspaceId = manifest?.workspace, snapshotId = manifest?.snapshot } = located;
  const areas = manifest ? areasOf(manifest) : [];
  const lostPaths = lost
    .slice(0, MOST_PATHS)
    .map(({ path }) => (path.startsWith("git/") ? path : displayPath(areas, path)));
  const bases = manifest ? await basesOf(context, manifestNow(context, manifest)) : [];
  return { workspaceId, snapshotId, file, problem, lostFiles: lost.length, lostPaths, bases };
}

/** Git may be missing, or a repository broken: that says nothing about the snapshot. */
async function basesOf({ signal, notices }: Context, manifest: Manifest): Promise<VerifiedBase[]> {
  try {
    return await checkBases(manifest.repositories, signal);
  } catch (error) {
    throwIfAborted(signal);
    const message = `A repository could not be asked for its base: ${toWsArchiveError(error).message}.`;
    noteOnce(notices, { code: "base-unchecked", message });
    return [];
  }
}

function describeVanished(store: string, workspaceId: string): VerifiedSnapshot[] {
  const problem = { code: "DAMAGED", message: "its file is missing" } as const;
  return vanishedSnapshots(store, workspaceId).map((snapshotId) => {
    const file = snapshotFile(store, workspaceId, snapshotId);
    return { workspaceId, snapshotId, file, problem, lostFiles: 0, lostPaths: [], bases: [] };
  });
}
