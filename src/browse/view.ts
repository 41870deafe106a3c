// From the options of a call that reads one snapshot to a view of it.
import type { CallOptions, Context, WithNotices } from "../call/context.js";
import { type View, withView } from "../call/view.js";
import { noteOthers, selectSnapshot } from "../catalog/resolve.js";
import { withSharedStore } from "../store/locks.js";
import * as fs from "../system/fs.js";

/** What every call that reads one snapshot takes. */
export interface SnapshotOptions extends CallOptions {
  /** An id, the path that it was archived from, or a snapshot file. */
  workspace: string;
  /** A snapshot's id or a prefix of it. The default is the newest. */
  snapshot?: string | undefined;
}

/** What the result of every call that reads one snapshot has. */
export interface SnapshotResult extends WithNotices {
  /** The workspace's id. */
  workspaceId: string;
  /** The snapshot's id. */
  snapshotId: string;
}

/** Keeps `prune` and the key commands from changing layers under a reader. It makes no store. */
export function whileStoreStays<T>(context: Context, action: () => Promise<T>): Promise<T> {
  return fs.exists(context.store) ? withSharedStore(context, action) : action();
}

/** Opens the snapshot that the options name. */
export function browse<T>(
  context: Context,
  { workspace, snapshot }: SnapshotOptions,
  use: (view: View) => Promise<T>,
): Promise<T & SnapshotResult> {
  return whileStoreStays(context, async () => {
    const selection = await selectSnapshot(context, workspace, snapshot);
    const { workspaceId, snapshotId, others } = selection;
    noteOthers(context, { others });
    return { workspaceId, snapshotId, ...(await withView(context, selection, use)), notices: context.notices };
  });
}

/** Undefined for a time that a date cannot hold. */
export function isoTime(microseconds: number): string | undefined {
  return new Date(microseconds / 1000).toJSON() ?? undefined;
}
