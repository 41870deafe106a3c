// The library's one object. It only wires operations to their settings.

import type { CallOptions } from "./call/context.js";
import { createPerformer } from "./call/perform.js";
import { loadSettings, type Settings } from "./call/settings.js";
import { type ArchiveOptions, archive } from "./operations/checkout/archive.js";
import { type IdentifyOptions, type IdentifyResult, identify } from "./operations/checkout/identify.js";
import { type ReleaseOptions, releaseCaptured } from "./operations/checkout/release.js";
import { type UnarchiveOptions, type UnarchiveResult, unarchive } from "./operations/checkout/unarchive.js";
import {
  type UnarchiveAllOptions,
  type UnarchiveAllResult,
  unarchiveAll,
} from "./operations/checkout/unarchive-all.js";
import { type UnarchivePatchesOptions, unarchivePatches } from "./operations/checkout/unarchive-patches.js";
import { type DoctorOptions, type DoctorResult, doctor } from "./operations/doctor/index.js";
import { type StatusOptions, type StatusResult, status } from "./operations/fleet/status.js";
import { type SweepOptions, type SweepResult, sweep } from "./operations/fleet/sweep.js";
import { type WorktreesOptions, type WorktreesResult, worktrees } from "./operations/fleet/worktrees.js";
import {
  addRecipient,
  type KeyChangeResult,
  type RecipientOptions,
  removeRecipient,
  rotateKey,
} from "./operations/key/access.js";
import {
  type ExportKeyOptions,
  type ExportKeyResult,
  exportKey,
  type ImportKeyOptions,
  type ImportKeyResult,
  importKey,
  type ProtectKeyOptions,
  protectKey,
} from "./operations/key/file.js";
import { type KeyInfo, showKey } from "./operations/key/session.js";
import { type CatOptions, type CatResult, cat } from "./operations/read/cat.js";
import { type DiffOptions, type DiffResult, diff } from "./operations/read/diff.js";
import { type ExtractOptions, type ExtractResult, extract } from "./operations/read/extract.js";
import { type FetchOptions, type FetchResult, fetch } from "./operations/read/fetch.js";
import { type FindOptions, type FindResult, find } from "./operations/read/find.js";
import { type SearchOptions, type SearchResult, search } from "./operations/read/search.js";
import { type ShowOptions, type ShowResult, show } from "./operations/read/show.js";
import { type ExportOptions, type ExportResult, exportSnapshot } from "./operations/recovery/export.js";
import { type SalvageOptions, type SalvageResult, salvage } from "./operations/recovery/salvage.js";
import { type SelfTestOptions, type SelfTestResult, selfTest } from "./operations/recovery/self-test.js";
import { type VerifyOptions, type VerifyResult, verify } from "./operations/recovery/verify.js";
import { type ListRemoteOptions, type ListRemoteResult, listRemote } from "./operations/remote/list-remote.js";
import { type PullOptions, type PullResult, pull } from "./operations/remote/pull.js";
import { type PushOptions, type PushResult, push } from "./operations/remote/push.js";
import { type ForgetOptions, forget } from "./operations/upkeep/forget.js";
import { type ListOptions, type ListResult, list } from "./operations/upkeep/list.js";
import { type LogOptions, type LogResult, log } from "./operations/upkeep/log.js";
import { type PinOptions, type PinResult, pin } from "./operations/upkeep/pin.js";
import { type PruneOptions, type PruneResult, prune } from "./operations/upkeep/prune.js";
import { type SlimOptions, type SlimResult, slim } from "./operations/upkeep/slim.js";
import { toWsArchiveError } from "./report/errors.js";
import type { DeletionResult } from "./retention/deletion.js";
import type { Origin } from "./snapshot/manifest.js";
import type { ArchiveResult } from "./transaction/archive/result.js";

/** Options of {@link createArchiver}. The defaults are those of the commands. */
export interface ArchiverOptions {
  /** The store's folder. The default is `WS_ARCHIVE_STORE`, then the config file's, then the user's data folder. */
  store?: string | undefined;
  /** The key file. The default is `WS_ARCHIVE_IDENTITY`, then the config file's, then the user's config folder. */
  identity?: string | undefined;
  /** Another config file, or `false` for none. */
  config?: string | false | undefined;
  /** Asked when a protected key must be unlocked, with the path of its file. */
  passphrase?: ((file: string) => Promise<string>) | undefined;
  /** The origin of calls that name none: `user` by default. With `agent`, every call is an agent's. */
  origin?: Origin | undefined;
}

/** Archives and restores workspaces. Every method rejects only with a {@link WsArchiveError}. */
export interface Archiver {
  /** The store's folder. */
  readonly store: string;
  /** The key file. */
  readonly identity: string;

  /** Saves all of a workspace in a snapshot, reads that back, and removes the checkout. */
  archive(options: ArchiveOptions): Promise<ArchiveResult>;
  /** The first half of `archive`: its checks and its snapshot. The checkout stays. */
  capture(options: ArchiveOptions): Promise<ArchiveResult>;
  /** The second half: removes a captured checkout, in this process or a later one. Captures again if it has changed. */
  release(options: ReleaseOptions): Promise<ArchiveResult>;
  /** Brings a workspace back as it was. It overwrites nothing, and the snapshot stays. */
  unarchive(options: UnarchiveOptions): Promise<UnarchiveResult>;
  /** Rebuilds checkouts from a patch snapshot that xum took by itself, at the places that the host gives. */
  unarchivePatches(options: UnarchivePatchesOptions): Promise<UnarchiveResult>;

  /** The linked worktrees of some repositories, what each holds and costs. It changes nothing and needs no key. */
  status(options?: StatusOptions): Promise<StatusResult>;
  /** The linked worktrees of some repositories, from their registrations alone. */
  worktrees(options?: WorktreesOptions): Promise<WorktreesResult>;
  /** Archives the worktrees that all the given rules pick. It goes on past one that fails, and does not ask. */
  sweep(options: SweepOptions): Promise<SweepResult>;
  /** Restores every workspace that has no checkout on disk. It goes on past one that fails. */
  unarchiveAll(options?: UnarchiveAllOptions): Promise<UnarchiveAllResult>;
  /** Looks for text in the work, file names, commit messages and notes of all snapshots. */
  search(options: SearchOptions): Promise<SearchResult>;
  /** Brings a snapshot's commits into a repository as a branch. It never moves a branch. */
  fetch(options: FetchOptions): Promise<FetchResult>;
  /** Drops the dependency folders of archived snapshots, and keeps all work. It does not ask. */
  slim(options?: SlimOptions): Promise<SlimResult>;
  /** Archives and restores a throwaway worktree on one disk, with a throwaway store and key, and tries the guards. */
  selfTest(options?: SelfTestOptions): Promise<SelfTestResult>;
  /** Whose checkout a folder is, and where its branch left the trunk. It changes nothing. */
  identify(options: IdentifyOptions): Promise<IdentifyResult>;

  /** A snapshot's branch, unpushed commits and uncommitted files. Like the next four, it needs no repository. */
  show(options: ShowOptions): Promise<ShowResult>;
  /** Finds files by name and content, in all snapshots. It goes on past one that cannot be read, and names it. */
  find(options: FindOptions): Promise<FindResult>;
  /** A snapshot's uncommitted work, untracked files included, as a patch that `git apply` takes on its HEAD. */
  diff(options: DiffOptions): Promise<DiffResult>;
  /** One file of a snapshot: as it was on disk, in the index or in a commit. */
  cat(options: CatOptions): Promise<CatResult>;
  /** Copies files out of a snapshot. If something else is in the place of one, it writes none. */
  extract(options: ExtractOptions): Promise<ExtractResult>;

  /** The store's workspaces and their snapshots. */
  list(options?: ListOptions): Promise<ListResult>;
  /** Who did what and when, refusals included. */
  log(options?: LogOptions): Promise<LogResult>;
  /** Protects a workspace from agents, and its snapshots from pruning. */
  pin(options: PinOptions): Promise<PinResult>;
  /** Lifts a pin. */
  unpin(options: PinOptions): Promise<PinResult>;
  /** Deletes the snapshots that the rules pick, but none that is pinned or may be the only copy. It does not ask. */
  prune(options?: PruneOptions): Promise<PruneResult>;
  /** Deletes a workspace's snapshots, or one of them, even the only copy. It refuses a pinned one, and does not ask. */
  forget(options: ForgetOptions): Promise<DeletionResult>;
  /**
   * Checks git, the key, the store and what interrupted operations left. What it finds is in the result, and is not
   * thrown. Only with `fix` does it change anything.
   */
  doctor(options?: DoctorOptions): Promise<DoctorResult>;

  /** Copies snapshots and their layers to a remote. If one fails, the others go through and the call rejects. */
  push(options?: PushOptions): Promise<PushResult>;
  /** Copies snapshots from a remote into the store, each after it has been verified. */
  pull(options?: PullOptions): Promise<PullResult>;
  /** A remote's workspaces and their snapshots. */
  listRemote(options?: ListRemoteOptions): Promise<ListRemoteResult>;
  /** Reads every snapshot and layer, or those of one workspace, and asks each repository for the base. */
  verify(options?: VerifyOptions): Promise<VerifyResult>;
  /** Writes one snapshot file that needs no layer, and reads it back. It overwrites nothing. */
  export(options: ExportOptions): Promise<ExportResult>;
  /** Saves what is intact of a damaged snapshot as plain files, and lists the rest. It does not count as a restore. */
  salvage(options: SalvageOptions): Promise<SalvageResult>;

  /** The public key, the recipients, and whether the key has a passphrase and a backup. */
  showKey(options?: CallOptions): Promise<KeyInfo>;
  /** Writes a backup of the secret keys. */
  exportKey(options: ExportKeyOptions): Promise<ExportKeyResult>;
  /** Adds the keys of a backup to those present. */
  importKey(options: ImportKeyOptions): Promise<ImportKeyResult>;
  /** Sets, changes or takes off the key file's passphrase. */
  protectKey(options: ProtectKeyOptions): Promise<KeyInfo>;
  /** Lets a recovery or team key open every snapshot, old and new. */
  addRecipient(options: RecipientOptions): Promise<KeyChangeResult>;
  /** Takes a recipient off the list, and encrypts every snapshot afresh without it. */
  removeRecipient(options: RecipientOptions): Promise<KeyChangeResult>;
  /** Makes a new key, and encrypts every snapshot afresh to it. The retired key stays in the key file. */
  rotateKey(options?: CallOptions): Promise<KeyChangeResult>;
}

/**
 * Makes an archiver. It reads the config file, and changes nothing until it is used.
 * @throws {@link WsArchiveError} if the config file is broken.
 */
export function createArchiver({ passphrase, origin = "user", ...where }: ArchiverOptions = {}): Archiver {
  const settings = settingsFor(where);
  const { store, identity } = settings;
  const perform = createPerformer(settings, { identity, passphrase }, origin);
  return {
    store,
    identity,

    archive: (options) => perform("archive", options, (context) => archive(context, options, true), !options?.dryRun),
    capture: (options) => perform("capture", options, (context) => archive(context, options, false), !options?.dryRun),
    release: (options) => perform("release", options, releaseCaptured),
    unarchive: (options) => perform("unarchive", options, unarchive, !options?.dryRun),
    unarchivePatches: (options) => perform("unarchive", options, unarchivePatches),

    status: (options = {}) => perform("status", options, status, false),
    worktrees: (options = {}) => perform("worktrees", options, worktrees, false),
    sweep: (options) => perform("sweep", options, sweep, !options?.dryRun),
    unarchiveAll: (options = {}) => perform("unarchive-all", options, unarchiveAll, false),
    search: (options) => perform("search", options, search, false),
    fetch: (options) => perform("fetch", options, fetch),
    slim: (options = {}) => perform("slim", options, slim, !options?.dryRun),
    selfTest: (options = {}) =>
      perform("self-test", options, (context) => selfTest(context, options, createArchiver), false),
    identify: (options) => perform("identify", options, identify, false),

    show: (options) => perform("show", options, show, false),
    find: (options) => perform("find", options, find, false),
    diff: (options) => perform("diff", options, diff, false),
    cat: (options) => perform("cat", options, cat, false),
    extract: (options) => perform("extract", options, extract, false),

    list: (options = {}) => perform("list", options, list, false),
    log: (options = {}) => perform("log", options, log, false),
    pin: (options) => perform("pin", options, (context) => pin(context, options, true)),
    unpin: (options) => perform("unpin", options, (context) => pin(context, options, false)),
    prune: (options = {}) => perform("prune", options, prune, !options?.dryRun),
    forget: (options) => perform("forget", options, forget, !options?.dryRun),
    doctor: (options = {}) => perform("doctor", options, doctor, options?.fix === true),

    push: (options = {}) => perform("push", options, push),
    pull: (options = {}) => perform("pull", options, pull),
    listRemote: (options = {}) => perform("list", options, listRemote, false),
    verify: (options = {}) => perform("verify", options, verify, false),
    export: (options) => perform("export", options, exportSnapshot),
    salvage: (options) => perform("salvage", options, salvage),

    showKey: (options = {}) => perform("key-show", options, showKey),
    exportKey: (options) => perform("key-export", options, exportKey),
    importKey: (options) => perform("key-import", options, importKey),
    protectKey: (options) => perform("key-protect", options, protectKey),
    addRecipient: (options) => perform("key-add", options, addRecipient),
    removeRecipient: (options) => perform("key-remove", options, removeRecipient),
    rotateKey: (options = {}) => perform("key-rotate", options, rotateKey),
  };
}

function settingsFor(where: Pick<ArchiverOptions, "store" | "identity" | "config">): Settings {
  try {
    return loadSettings(where);
  } catch (error) {
    throw toWsArchiveError(error);
  }
}
