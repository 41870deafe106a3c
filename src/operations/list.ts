// `list`: what the store holds, from its records alone.
import type { Counts, Origin } from "../snapshot/manifest.js";
import { isLive } from "../store/checkouts.js";
import { listJournals } from "../store/journal.js";
import { snapshotFile } from "../store/layout.js";
import { type Fate, snapshotIdsOf, type Workspace } from "../store/records.js";
import * as fs from "../system/fs.js";
import { eachPaced } from "../system/pace.js";
import { selectWorkspace } from "./catalog.js";
import type { CallOptions, Context, WithNotices } from "./context.js";
import { repairRecords } from "./repair.js";

/** Options of {@link Archiver.list}. */
export interface ListOptions extends CallOptions {
  /** An id or a path: list only this workspace. */
  workspace?: string | undefined;
}

/** One snapshot in a listing. All but `id`, `file`, `ownBytes` and `fate` are absent if it has no record and cannot be read. */
export interface ListedSnapshot {
  /** A sequence number and a random part. */
  id: string;
  /** Its file in the store. */
  file: string;
  /** The size of that file. */
  ownBytes: number;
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
  /** Oldest first. */
  snapshots: ListedSnapshot[];
}

/** The result of {@link Archiver.list}. */
export interface ListResult extends WithNotices {
  /** The most recently archived first. */
  workspaces: ListedWorkspace[];
}

export async function list(context: Context, options: ListOptions): Promise<ListResult> {
  const all = await repairRecords(context);
  const only =
    options.workspace === undefined ? undefined : (await selectWorkspace(context, options.workspace)).workspace.id;
  const busy = new Set(listJournals(context.store).map(({ workspaceId }) => workspaceId));
  const workspaces: ListedWorkspace[] = [];
  await eachPaced(all, (workspace) => {
    if (only !== undefined && workspace.id !== only) return;
    const listed = describe(context.store, workspace, busy.has(workspace.id));
    if (listed.snapshots.length > 0 || listed.pinned) workspaces.push(listed);
  });
  const timeOf = ({ snapshots }: ListedWorkspace): number => Date.parse(snapshots.at(-1)?.createdAt ?? "") || 0;
  return { workspaces: workspaces.sort((a, b) => timeOf(b) - timeOf(a)), notices: context.notices };
}

function describe(store: string, workspace: Workspace, isBusy: boolean): ListedWorkspace {
  const snapshots = snapshotIdsOf(workspace).map((id): ListedSnapshot => {
    const {
      createdAt,
      origin,
      message,
      branch,
      paths,
      counts,
      bytes,
      fate = "unknown",
    } = workspace.snapshots.find((record) => record.id === id) ?? {};
    const file = snapshotFile(store, workspace.id, id);
    const ownBytes = Number(fs.ifPresent(() => fs.lstat(file).size) ?? 0);
    return { id, file, ownBytes, fate, createdAt, origin, message, branch, paths, counts, bytes };
  });
  const live = workspace.checkouts.findLast(isLive);
  const newest = snapshots.at(-1);
  const absent = newest?.fate === "removed" ? "archived" : newest?.fate === "unknown" ? "unknown" : "gone";
  const state = isBusy ? "busy" : live ? "live" : absent;
  return { id: workspace.id, state, path: live?.path ?? newest?.paths?.[0], pinned: workspace.pinned, snapshots };
}
