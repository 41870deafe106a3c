// The public API.
export { type Archiver, type ArchiverOptions, createArchiver } from "./archiver.js";
export type { CallOptions, Progress, WithNotices } from "./call/context.js";
export type { LogEntry } from "./call/log.js";
export type { RestoredCheckout } from "./git/index.js";
export type { ArchiveOptions } from "./operations/archive.js";
export type { ArchiveResult, CapturedCheckout, FolderSize } from "./operations/archive-result.js";
export type { CatOptions, CatResult } from "./operations/browse/cat.js";
export type { Write } from "./operations/browse/content.js";
export type { DiffOptions, DiffResult } from "./operations/browse/diff.js";
export type { ExtractOptions, ExtractResult } from "./operations/browse/extract.js";
export type { FindOptions, FindResult, FoundFile } from "./operations/browse/find.js";
export type { DiffFile } from "./operations/browse/patch.js";
export type {
  ShownChange,
  ShownCheckout,
  ShownCommit,
  ShownEntry,
  ShownGroup,
  ShowOptions,
  ShowResult,
} from "./operations/browse/show.js";
export type { SnapshotOptions, SnapshotResult } from "./operations/browse/view.js";
export type { Problem } from "./operations/check.js";
export type { DeletedSnapshot, DeletionOptions, DeletionResult } from "./operations/deletion.js";
export type { DoctorCheck, DoctorOptions, DoctorResult } from "./operations/doctor.js";
export type { ExportOptions, ExportResult } from "./operations/export.js";
export type { ForgetOptions } from "./operations/forget.js";
export type { KeyInfo } from "./operations/key.js";
export type { KeyChangeResult, RecipientOptions, UnchangedFile } from "./operations/key-access.js";
export type {
  ExportKeyOptions,
  ExportKeyResult,
  ImportKeyOptions,
  ImportKeyResult,
  ProtectKeyOptions,
} from "./operations/key-file.js";
export type { ListedSnapshot, ListedWorkspace, ListOptions, ListResult, ListTotals } from "./operations/list.js";
export type { LogOptions, LogResult } from "./operations/log.js";
export type {
  ListedRemoteSnapshot,
  ListedRemoteWorkspace,
  ListRemoteOptions,
  ListRemoteResult,
} from "./operations/mirror/list.js";
export type { PullOptions, PullResult } from "./operations/mirror/pull.js";
export type { PushedSnapshot, PushOptions, PushResult } from "./operations/mirror/push.js";
export type { RemoteChoice } from "./operations/mirror/remote.js";
export type { OnlyCopy } from "./operations/only-copies.js";
export type { PinOptions, PinResult } from "./operations/pin.js";
export type { PruneOptions, PruneResult } from "./operations/prune.js";
export type { PruneRules, SparedSnapshot } from "./operations/prune-rules.js";
export type { ReleaseOptions } from "./operations/release-captured.js";
export type { SalvageOptions, SalvageResult } from "./operations/salvage.js";
export type { UnarchiveOptions, UnarchiveResult } from "./operations/unarchive.js";
export type { VerifiedBase, VerifiedSnapshot, VerifyOptions, VerifyResult } from "./operations/verify.js";
export { type ErrorCode, type ErrorKind, type Notice, WsArchiveError } from "./report/errors.js";
export type { EntryType, GitClass } from "./snapshot/entry.js";
export type { Counts, Dropped, Origin } from "./snapshot/manifest.js";
export type { Fate } from "./store/records.js";
