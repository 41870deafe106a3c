// `list`: what the store holds, from its records alone.

import type { CallOptions, Context, WithNotices } from "../call/context.js";
import { repairRecords } from "../catalog/repair.js";
import { selectWorkspace } from "../catalog/resolve.js";
import { backupNotice } from "../keys/index.js";
import type { Counts, Origin } from "../snapshot/manifest.js";
import { isLive } from "../store/checkouts.js";
import { listJournals } from "../store/journal.js";
import { snapshotFile } from "../store/layout.js";
import { readOffload } from "../store/markers.js";
import { type Fate, snapshotIdsOf, type Workspace } from "../store/records.js";
import { layerSizes, sizeOf, sum } from "../store/sizes.js";
import { eachPaced } from "../system/threads/pace.js";

/** Options of {@link Archiver.list}. */
export interface ListOptions extends CallOptions {
  /** An id or a path: list only this workspace. */
  workspace?: string | undefined;
}

/** One snapshot in a listing. The optional parts are absent if it has no record and cannot be read. */
export interface ListedSnapshot {
  /** A sequence number and a random part. */
  id: string;
  /** Its file in the store. */
  file: string;
  /** The size of that file. */
  ownBytes: number;
  /** The size of the layers that it needs, which other snapshots may need too. */
  sharedBytes: number;
  /** Whether its file is in a remote alone. Its `ownBytes` are then 0. */
  offloaded: boolean;
  /** That remote's URL. */
  offloadedTo?: string | undefined;
  /** What became of the checkout that it was taken of. */
  fate: Fate;
  /** When it was taken, in ISO 8601. */
  createdAt?: string | undefined;
  /** Who asked for it. */
  origin?: Origin | undefined;
  /** The note that it was given. */
  message?: string | undefined;
  /** The branch that was checked out. */
  branch?: string | undefined;
  /** Where its roots were. */
  paths?: string[] | undefined;
  /** What it holds. */
  counts?: Counts | undefined;
  /** The length of its files. */
  bytes?: number | undefined;
}

/** One workspace in a listing. */
export interface ListedWorkspace {
  /** The workspace's id. */
  id: string;
  /**
   * `live`: a checkout of it is on disk. `archived`: an archive removed it. `gone`: something else did.
   * `busy`: an operation on it is running or was interrupted. `unknown`: its record was rebuilt.
   */
  state: "live" | "archived" | "gone" | "busy" | "unknown";
  /** Where it is or was. */
  path?: string | undefined;
  /** Whether it is protected from agents and from pruning. */
  pinned: boolean;
  /** The size of its snapshots' files. */
  ownBytes: number;
  /** The size of the layers that they need, each counted once. */
  sharedBytes: number;
  /** Oldest first. */
  snapshots: ListedSnapshot[];
}

/** The sums over all that is listed. */
export interface ListTotals {
  /** How many snapshots. */
  snapshots: number;
  /** The length of the files that they hold, less those that are offloaded. */
  bytes: number;
  /** The size of the snapshot files. */
  ownBytes: number;
  /** The size of the layers, each counted once. For the whole store, also of those that nothing needs. */
  sharedBytes: number;
  /** What sharing and compression save: `bytes` less the two sizes, and never below 0. */
  savedBytes: number;
}

/** The result of {@link Archiver.list}. */
export interface ListResult extends WithNotices {
  /** The most recently archived first. */
  workspaces: ListedWorkspace[];
  /** Their sums. */
  totals: ListTotals;
}

export async function list(context: Context, options: ListOptions): Promise<ListResult> {
  const all = await repairRecords(context);
  const only =
    options.workspace === undefined ? undefined : (await selectWorkspace(context, options.workspace)).workspace.id;
  const busy = new Set(listJournals(context.store).map(({ workspaceId }) => workspaceId));
  const layers = await layerSizes(context.store);
  const workspaces: ListedWorkspace[] = [];
  await eachPaced(all, (workspace) => {
    if (only !== undefined && workspace.id !== only) return;
    const listed = describe(context.store, workspace, busy.has(workspace.id), layers);
    if (listed.snapshots.length > 0 || listed.pinned) workspaces.push(listed);
  });
  const timeOf = ({ snapshots }: ListedWorkspace): number => Date.parse(snapshots.at(-1)?.createdAt ?? "") || 0;
  const totals = totalsOf(workspaces, only === undefined ? sum(layers.values()) : (workspaces[0]?.sharedBytes ?? 0));
  const backup = backupNotice(context.keys);
  if (backup) context.notices.push(backup);
  return { workspaces: workspaces.sort((a, b) => timeOf(b) - timeOf(a)), totals, notices: context.notices };
}

function totalsOf(workspaces: ListedWorkspace[], sharedBytes: number): ListTotals {
  const snapshots = workspaces.flatMap((workspace) => workspace.snapshots);
  const bytes = sum(snapshots.map((snapshot) => (snapshot.offloaded ? 0 : (snapshot.bytes ?? 0))));
  const ownBytes = sum(snapshots.map((snapshot) => snapshot.ownBytes));
  const savedBytes = Math.max(0, bytes - ownBytes - sharedBytes);
  return { snapshots: snapshots.length, bytes, ownBytes, sharedBytes, savedBytes };
}

function describe(store: string, workspace: Workspace, isBusy: boolean, sizes: Map<string, number>): ListedWorkspace {
  const sizeOfLayers = (ids: string[]): number => sum([...new Set(ids)].map((id) => sizes.get(id) ?? 0));
  const snapshots = snapshotIdsOf(workspace).map((id): ListedSnapshot => {
    const record = workspace.snapshots.find((record) => record.id === id);
    const { createdAt, origin, message, branch, paths, counts, bytes, layers = [], fate = "unknown" } = record ?? {};
    const file = snapshotFile(store, workspace.id, id);
    const offloaded = workspace.offloaded.includes(id);
    const offloadedTo = offloaded ? readOffload(store, workspace.id, id)?.remote : undefined;
    const stored = { file, ownBytes: sizeOf(file), sharedBytes: sizeOfLayers(layers), offloaded, offloadedTo };
    return { id, ...stored, fate, createdAt, origin, message, branch, paths, counts, bytes };
  });
  const live = workspace.checkouts.findLast(isLive);
  const newest = snapshots.at(-1);
  const absent = newest?.fate === "removed" ? "archived" : newest?.fate === "unknown" ? "unknown" : "gone";
  const state = isBusy ? "busy" : live ? "live" : absent;
  return {
    id: workspace.id,
    state,
    path: live?.path ?? newest?.paths?.[0],
    pinned: workspace.pinned,
    ownBytes: sum(snapshots.map(({ ownBytes }) => ownBytes)),
    sharedBytes: sizeOfLayers(workspace.snapshots.flatMap(({ layers }) => layers)),
    snapshots,
  };
}
