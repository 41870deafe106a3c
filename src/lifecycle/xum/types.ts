// The adapter's interface.
import type {
  ArchiverOptions,
  CallOptions,
  ErrorCode,
  ExportKeyOptions,
  ImportKeyOptions,
  KeyInfo,
  Notice,
  PruneOptions,
  PruneResult,
  WsArchiveError,
} from "../../index.js";
import type { XumRecord } from "../../snapshot/xum-record.js";

/** xum's result type, with the error's code and paths beside its text. No method of the adapter rejects. */
export type XumResult<T> =
  { success: true; data: T } | { success: false; error: string; code: ErrorCode; paths: string[] };

/** The part of xum's workspace metadata that the adapter reads. */
export interface XumWorkspaceMetadata {
  /** The project's name. */
  projectName: string;
  /** The project's main checkout, which is never archived. */
  projectPath: string;
}

/** What every method takes. The origin is `agent` unless the call says `user`. */
export interface XumCallOptions extends CallOptions {
  /** The passphrase of a protected key, for this call alone: what a person typed after `KEY_LOCKED`. */
  passphrase?: string | undefined;
}

/** What the methods that concern one workspace take. */
export interface XumCall extends XumCallOptions {
  /** xum's id for the workspace. */
  workspaceId: string;
  /** xum's metadata for it. */
  workspaceMetadata: XumWorkspaceMetadata;
  /** A person says that the folder at the workspace's path is its checkout. A restore then keeps that folder. */
  adopt?: boolean | undefined;
  /** A person has given the archived workspace a new path: restore it where `getWorkspace` now says. */
  relocate?: boolean | undefined;
}

/** One checkout of a multi-project workspace. */
export interface XumProject extends XumWorkspaceMetadata {
  /** The worktree. */
  path: string;
  /** Its trunk, if that is not the workspace's. */
  trunkBranch?: string | undefined;
}

/** What xum's config says about a workspace now. */
export interface XumWorkspace {
  /** Its folder: the worktree, or for a multi-project workspace the folder of links. */
  path: string;
  /** The worktrees of a multi-project workspace. The links are never followed, because an agent can write them. */
  projects?: XumProject[] | undefined;
  /** With `none`, the checkout is another workspace's, and is neither captured nor removed. */
  taskIsolation?: string | undefined;
  /** xum's `taskTrunkBranch`. It goes into the record, with its merge base. The default is `HEAD`. */
  trunkBranch?: string | undefined;
  /** When xum last archived it, in ISO 8601. A folder that was made later is another workspace's. */
  archivedAt?: string | undefined;
  /** When xum last unarchived it. If that is the later of the two, `release` does nothing. */
  unarchivedAt?: string | undefined;
  /** xum's `worktreeArchiveSnapshot`, if there is one. */
  record?: XumRecord | null | undefined;
  /** The folder `sessions/ID`. Needed to restore a patch snapshot that xum itself took. */
  sessionDir?: string | undefined;
}

/** A worktree that was restored onto a new branch, because its own had moved or was in use, or relocated. */
export interface XumBranchChange {
  /** The project's main checkout. */
  projectPath: string;
  /** The worktree. */
  path: string;
  /** The branch that it is on now. */
  branch: string;
  /** The branch that it was archived on. It equals `branch` if the workspace was only relocated. */
  archivedBranch: string;
}

/** What the store holds of one workspace. */
export interface XumStored {
  /** xum's id for it. */
  workspaceId: string;
  /** Where its checkout is or was. */
  path?: string | undefined;
  /** The branch of its newest snapshot. */
  branch?: string | undefined;
  /** Its snapshots, oldest first. */
  snapshotIds: string[];
  /** The size of their files. */
  ownBytes: number;
  /** The size of the layers that they need, which other workspaces may need too. */
  sharedBytes: number;
  /** What deleting all of them would free. */
  freesBytes: number;
  /** Whether it is protected from agents and from deletion. */
  pinned: boolean;
}

/** The result of {@link XumAdapter.sweep}. */
export interface XumSweep {
  /** `listed` means that nothing was deleted. */
  status: "listed" | "deleted";
  /** Those whose snapshots would go, or went. */
  workspaces: XumStored[];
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
  /** Told of a new branch, and after `relocate`. Write it to xum's branch map, or xum may delete the wrong one. */
  onBranchChanged?: ((workspaceId: string, change: XumBranchChange) => unknown) | undefined;
  /** Told when `release` fails. xum only logs a hook's failure, and would show "archived" over a live checkout. */
  onReleaseFailed?: ((workspaceId: string, error: WsArchiveError) => unknown) | undefined;
  /** Told what a person should know, such as that a key was made. The id is "" if no one workspace is concerned. */
  onNotice?: ((workspaceId: string, notice: Notice) => unknown) | undefined;
}

/** The four methods of xum's snapshot service, two for the places where xum deletes, and housekeeping. */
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

  /** What the store holds of each workspace, and its whole size. */
  sizes(call?: XumCallOptions): Promise<XumResult<{ workspaces: XumStored[]; totalBytes: number }>>;
  /** Deletes the snapshots that the rules pick, but never an only copy. Like all that follow, only for a person. */
  prune(call: XumCallOptions & PruneOptions): Promise<XumResult<PruneResult>>;
  /** Lists the snapshots whose workspace xum no longer knows. Given that list as `confirmed`, deletes them for good. */
  sweep(call: XumCallOptions & { confirmed?: XumStored[] | undefined }): Promise<XumResult<XumSweep>>;
  /** Writes a backup of the key to a new file, or hands its text to a function. */
  exportKey(call: XumCallOptions & ExportKeyOptions): Promise<XumResult<KeyInfo>>;
  /** Adds the keys of a backup, given as a path or as bytes. */
  importKey(call: XumCallOptions & ImportKeyOptions): Promise<XumResult<KeyInfo>>;
  /** Where the key file is lost, makes a new key and backs it up, so that archiving works again. It deletes nothing. */
  replaceLostKey(call: XumCallOptions & ExportKeyOptions): Promise<XumResult<KeyInfo>>;
}
