// The public API.
export { type Archiver, type ArchiverOptions, createArchiver } from "./archiver.js";
export type { Searched, SearchScope } from "./browse/across.js";
export type { Problem } from "./browse/check.js";
export type { Write } from "./browse/content.js";
export type { DiffFile } from "./browse/patch.js";
export type { SnapshotOptions, SnapshotResult } from "./browse/view.js";
export type { CallOptions, Progress, WithNotices } from "./call/context.js";
export type { LogEntry } from "./call/log.js";
export type { WorktreeStatus } from "./catalog/examine.js";
export type { RestoredCheckout } from "./git/index.js";
export type { RemoteChoice } from "./mirror/remote.js";
export type { ArchiveOptions } from "./operations/archive.js";
export type { CatOptions, CatResult } from "./operations/cat.js";
export type { DiffOptions, DiffResult } from "./operations/diff.js";
export type { DoctorCheck, DoctorOptions, DoctorResult } from "./operations/doctor/index.js";
export type { ExportOptions, ExportResult } from "./operations/export.js";
export type { ExtractOptions, ExtractResult } from "./operations/extract.js";
export type { FetchOptions, FetchResult } from "./operations/fetch.js";
export type { FindOptions, FindResult, FoundFile } from "./operations/find.js";
export type { ForgetOptions } from "./operations/forget.js";
export type { IdentifyOptions, IdentifyResult } from "./operations/identify.js";
export type { KeyChangeResult, RecipientOptions, UnchangedFile } from "./operations/key/access.js";
export type {
  ExportKeyOptions,
  ExportKeyResult,
  ImportKeyOptions,
  ImportKeyResult,
  ProtectKeyOptions,
} from "./operations/key/file.js";
export type { KeyInfo } from "./operations/key/session.js";
export type { ListedSnapshot, ListedWorkspace, ListOptions, ListResult, ListTotals } from "./operations/list.js";
export type {
  ListedRemoteSnapshot,
  ListedRemoteWorkspace,
  ListRemoteOptions,
  ListRemoteResult,
} from "./operations/list-remote.js";
export type { LogOptions, LogResult } from "./operations/log.js";
export type { PinOptions, PinResult } from "./operations/pin.js";
export type { PruneOptions, PruneResult } from "./operations/prune.js";
export type { PullOptions, PullResult } from "./operations/pull.js";
export type { PushedSnapshot, PushOptions, PushResult } from "./operations/push.js";
export type { ReleaseOptions } from "./operations/release.js";
export type { SalvageOptions, SalvageResult } from "./operations/salvage.js";
export type { SearchMatch, SearchOptions, SearchResult } from "./operations/search.js";
export type { SelfTestCheck, SelfTestOptions, SelfTestResult } from "./operations/self-test.js";
export type {
  ShownChange,
  ShownCheckout,
  ShownCommit,
  ShownEntry,
  ShownGroup,
  ShownStashEntry,
  ShowOptions,
  ShowResult,
} from "./operations/show.js";
export type { SlimmedSnapshot, SlimObstacle, SlimOptions, SlimResult } from "./operations/slim.js";
export type { StatusOptions, StatusResult } from "./operations/status.js";
export type { SkipReason, SweepOptions, SweepResult, SweptWorktree } from "./operations/sweep.js";
export type { UnarchiveOptions, UnarchiveResult } from "./operations/unarchive.js";
export type { UnarchiveAllOptions, UnarchiveAllResult } from "./operations/unarchive-all.js";
export type { UnarchivePatchesOptions } from "./operations/unarchive-patches.js";
export type { VerifiedBase, VerifiedSnapshot, VerifyOptions, VerifyResult } from "./operations/verify.js";
export type { WorktreesOptions, WorktreesResult } from "./operations/worktrees.js";
export { type ErrorCode, type ErrorKind, type Notice, WsArchiveError } from "./report/errors.js";
export type { DeletedSnapshot, DeletionOptions, DeletionResult } from "./retention/deletion.js";
export type { OnlyCopy } from "./retention/only-copies.js";
export type { PruneRules, SparedSnapshot } from "./retention/prune-rules.js";
export type { Repacked } from "./retention/repack/shrink.js";
export type { EntryType, GitClass } from "./snapshot/entry.js";
export type { Operation as GitOperation } from "./snapshot/git-record.js";
export type { Counts, Dropped, Origin } from "./snapshot/manifest.js";
export type { Fate } from "./store/records.js";
export { isPlatformSupported } from "./system/platform/support.js";
export type { ArchiveResult, CapturedCheckout, FolderSize } from "./transaction/archive/result.js";
export type { InPlaceChanges } from "./transaction/restore/result.js";
export type { Salvage } from "./transaction/restore/salvage-source.js";
