// The adapter's interface.
import type { ArchiverOptions, CallOptions, Notice, WsArchiveError } from "../../index.js";
import type { XumRecord } from "../../snapshot/xum-record.js";

/** xum's result type. No method of the adapter rejects. */
export type XumResult<T> = { success: true; data: T } | { success: false; error: string };

/** The part of xum's workspace metadata that the adapter reads. */
export interface XumWorkspaceMetadata {
  /** The project's name. */
  projectName: string;
  /** The project's main checkout, which is never archived. */
  projectPath: string;
}

/** What the adapter's methods take. The origin is `agent` unless the call says `user`. */
export interface XumCall extends CallOptions {
  /** xum's id for the workspace. */
  workspaceId: string;
  /** xum's metadata for it. */
  workspaceMetadata: XumWorkspaceMetadata;
}

/** One checkout of a multi-project workspace. */
export interface XumProject extends XumWorkspaceMetadata {
  /** The worktree. */
  path: string;
}

/** What xum's config says about a workspace now. */
export interface XumWorkspace {
  /** Its folder: the worktree, or for a multi-project workspace the folder of links. */
  path: string;
  /** The worktrees of a multi-project workspace. The links are never followed, because an agent can write them. */
  projects?: XumProject[] | undefined;
  /** With `none`, the checkout is another workspace's, and is neither captured nor removed. */
  taskIsolation?: string | undefined;
  /** Goes into the record. The default is `HEAD`. */
  trunkBranch?: string | undefined;
  /** The record in xum's config, if there is one. */
  record?: XumRecord | null | undefined;
  /** The folder `sessions/ID`. Needed to restore a patch snapshot that xum itself took. */
  sessionDir?: string | undefined;
}

/** Options of {@link createXumAdapter}. */
export interface XumAdapterOptions extends Pick<ArchiverOptions, "passphrase"> {
  /** The store's folder. It must outlive xum's `sessions` folder, and in Docker the container. */
  store: string;
  /** The key file, which must outlive them too. It is made on first use. */
  identity: string;
  /** A config file of ws-archive. By default none is read, so nothing is excluded even for a person. */
  config?: string | undefined;
  /** Looks a workspace up in xum's config; null if there is none, or if its checkout is not on this machine. */
  getWorkspace(workspaceId: string): Promise<XumWorkspace | null | undefined> | XumWorkspace | null | undefined;
  /** Removes the record from xum's config. Called once the checkout is in place. */
  clearRecord(workspaceId: string): unknown;
  /** Told when `release` fails. xum only logs a hook's failure, and would show "archived" over a live checkout. */
  onReleaseFailed?: ((workspaceId: string, error: WsArchiveError) => unknown) | undefined;
  /** Told what a person should know, such as that a key was made or that a restore used another branch. */
  onNotice?: ((workspaceId: string, notice: Notice) => unknown) | undefined;
}

/** The four methods of xum's snapshot service, and two for the places where xum deletes. */
export interface XumAdapter {
  /** Makes the refusals and changes nothing. Running processes do not count, because xum stops them afterwards. */
  preflightSnapshotForArchive(call: XumCall): Promise<XumResult<undefined>>;
  /** The paths that a snapshot would lose: always none. */
  getUnsupportedUntrackedPaths(call: XumCall): Promise<XumResult<string[]>>;
  /** Takes the snapshot and reads it back. The checkout stays. The result is the record for xum's config. */
  captureSnapshotForArchive(call: XumCall): Promise<XumResult<XumRecord>>;
  /** Restores and clears the record. `skipped`: there is no snapshot to restore, or the checkout is still there. */
  restoreSnapshotAfterUnarchive(call: XumCall): Promise<XumResult<"restored" | "skipped">>;
  /** Removes the checkout, after capturing it if it has changed or never was. For the hook and "delete worktree". */
  release(call: XumCall): Promise<XumResult<undefined>>;
  /** Deletes the workspace's snapshots for good, when a person deletes it. Refused unless the origin is `user`. */
  forget(call: Omit<XumCall, "workspaceMetadata">): Promise<XumResult<undefined>>;
}
