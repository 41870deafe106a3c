// The public API.
export { type Archiver, type ArchiverOptions, createArchiver } from "./archiver.js";
export type { Searched, SearchScope } from "./browse/across.js";
export type { DiffFile } from "./browse/patch.js";
export type { SnapshotOptions, SnapshotResult } from "./browse/view.js";
export type { CallOptions, Progress, WithNotices } from "./call/context.js";
export type { LogEntry } from "./call/log.js";
export type { WorktreeStatus } from "./catalog/examine.js";
export type { RestoredCheckout } from "./git/index.js";
export type { RemoteChoice } from "./mirror/remote.js";
export type { ArchiveOptions } from "./operations/checkout/archive.js";
export type { CheckpointOptions } from "./operations/checkout/checkpoint.js";
export type { IdentifyOptions, IdentifyResult } from "./operations/checkout/identify.js";
export type { ReleaseOptions } from "./operations/checkout/release.js";
export type { UnarchiveOptions, UnarchiveResult } from "./operations/checkout/unarchive.js";
export type { UnarchiveAllOptions, UnarchiveAllResult } from "./operations/checkout/unarchive-all.js";
export type { UnarchivePatchesOptions } from "./operations/checkout/unarchive-patches.js";
export type { RecoverFilesOptions, RecoverFilesResult, UndoOptions, UndoResult } from "./operations/checkout/undo.js";
export type { DoctorCheck, DoctorOptions, DoctorResult } from "./operations/doctor/index.js";
export type { StatusOptions, StatusResult } from "./operations/fleet/status.js";
export type { SkipReason, SweepOptions, SweepResult, SweptWorktree } from "./operations/fleet/sweep.js";
export type { WorktreesOptions, WorktreesResult } from "./operations/fleet/worktrees.js";
export type { KeyChangeResult, RecipientOptions, UnchangedFile } from "./operations/key/access.js";
export type {
  ExportKeyOptions,
  ExportKeyResult,
  ImportKeyOptions,
  ImportKeyResult,
  ProtectKeyOptions,
} from "./operations/key/file.js";
export type { KeyInfo } from "./operations/key/session.js";
export type { CatOptions, CatResult } from "./operations/read/cat.js";
export type { DiffOptions, DiffResult } from "./operations/read/diff.js";
export type { ExtractOptions, ExtractResult } from "./operations/read/extract.js";
export type { FetchOptions, FetchResult } from "./operations/read/fetch.js";
export type { FindOptions, FindResult, FoundFile } from "./operations/read/find.js";
export type { SearchMatch, SearchOptions, SearchResult } from "./operations/read/search.js";
export type {
  ShownChange,
  ShownCheckout,
  ShownCommit,
  ShownEntry,
  ShownGroup,
  ShownStashEntry,
  ShowOptions,
  ShowResult,
} from "./operations/read/show.js";
export type { ExportOptions, ExportResult } from "./operations/recovery/export.js";
export type { SalvageOptions, SalvageResult } from "./operations/recovery/salvage.js";
export type { SelfTestCheck, SelfTestOptions, SelfTestResult } from "./operations/recovery/self-test.js";
export type { VerifiedBase, VerifiedSnapshot, VerifyOptions, VerifyResult } from "./operations/recovery/verify.js";
export type {
  ListedRemoteSnapshot,
  ListedRemoteWorkspace,
  ListRemoteOptions,
  ListRemoteResult,
} from "./operations/remote/list-remote.js";
export type { PullOptions, PullResult } from "./operations/remote/pull.js";
export type { PushedSnapshot, PushOptions, PushResult } from "./operations/remote/push.js";
export type { ForgetOptions } from "./operations/upkeep/forget.js";
export type { ListedSnapshot, ListedWorkspace, ListOptions, ListResult, ListTotals } from "./operations/upkeep/list.js";
export type { LogOptions, LogResult } from "./operations/upkeep/log.js";
export type { PinOptions, PinResult } from "./operations/upkeep/pin.js";
export type { PruneOptions, PruneResult } from "./operations/upkeep/prune.js";
export type { SlimmedSnapshot, SlimObstacle, SlimOptions, SlimResult } from "./operations/upkeep/slim.js";
export type { Changes } from "./report/changes.js";
export { type ErrorCode, type ErrorKind, type Notice, WsArchiveError } from "./report/errors.js";
export type { DeletedSnapshot, DeletionOptions, DeletionResult } from "./retention/deletion.js";
export type { OnlyCopy } from "./retention/only-copies.js";
export type { PruneRules, SparedSnapshot } from "./retention/prune-rules.js";
export type { Repacked } from "./retention/repack/shrink.js";
export type { Write } from "./snapshot/content.js";
export type { EntryType, GitClass } from "./snapshot/entry.js";
export type { Operation as GitOperation } from "./snapshot/git-record.js";
export type { Counts, Dropped, LeftOut, Origin } from "./snapshot/manifest.js";
export type { Problem } from "./snapshot/verify.js";
export type { Fate } from "./store/records.js";
export { isPlatformSupported } from "./system/platform/support.js";
export type { ArchiveResult, CapturedCheckout, FolderSize } from "./transaction/archive/result.js";
export type { InPlaceChanges } from "./transaction/restore/result.js";
export type { Salvage } from "./transaction/restore/salvage-source.js";
export type { WorkNames } from "./work/names.js";
export type { WorkSummary } from "./work/summary.js";
