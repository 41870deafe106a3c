import { explainSystemError } from "./system-errors.js";
import { quote } from "./text.js";

/** The kinds of failure. Each has an exit code of its own in the commands. */
export type ErrorKind = "failed" | "usage" | "refused" | "not-found" | "key" | "damaged" | "aborted";

const KINDS = {
  INTERNAL: "failed",
  IO: "failed",
  NO_SPACE: "failed",
  PROGRAM_MISSING: "failed",
  CLIENT_FAILED: "failed",
  INTERRUPTED: "failed",

  GIT_FAILED: "failed",
  GIT_MISSING: "failed",
  GIT_TOO_OLD: "failed",

  SDK_MISSING: "failed",
  REMOTE_DENIED: "failed",
  REMOTE_UNREACHABLE: "failed",
  REMOTE_FAILED: "failed",
  REMOTE_COLD: "failed",
  OFFLOADED: "failed",

  USAGE: "usage",
  BAD_CONFIG: "usage",
  AMBIGUOUS: "usage",
  NOT_A_FOLDER: "usage",

  NOT_A_CHECKOUT: "refused",
  PROTECTED_FOLDER: "refused",
  INSIDE_CHECKOUT: "refused",
  STORE_INSIDE: "refused",
  KEY_INSIDE: "refused",
  MOUNT_POINT: "refused",
  DEVICE_NODE: "refused",
  UNREADABLE: "refused",
  UNDELETABLE: "refused",
  OPEN_FOR_WRITING: "refused",
  IN_USE: "refused",
  ACTIVE: "refused",
  LIMIT: "refused",
  NO_ROOM: "refused",
  PATH_TAKEN: "refused",
  PATH_CHANGED: "refused",
  NAME_COLLISION: "refused",
  PINNED: "refused",
  NOT_ALLOWED: "refused",
  KEY_NOT_BACKED_UP: "refused",
  KEY_UNSETTLED: "refused",
  UNSUPPORTED_PLATFORM: "refused",
  NAME_REJECTED: "refused",
  OTHER_WORKSPACE: "refused",
  LOWER_LAYER: "refused",
  IN_MEMORY: "refused",
  INCOMPLETE: "refused",

  HAS_WORKTREES: "refused",
  WORKTREE_LOCKED: "refused",
  WORKTREE_MOVED: "refused",
  REPOSITORY_MISSING: "refused",
  REPOSITORY_MISMATCH: "refused",
  HISTORY_INCOMPLETE: "refused",
  GIT_STATE_UNSAVED: "refused",
  BRANCH_EXISTS: "refused",
  BRANCH_IN_USE: "refused",

  NO_SUCH_PATH: "not-found",
  NO_SUCH_WORKSPACE: "not-found",
  NO_SUCH_SNAPSHOT: "not-found",
  NO_SUCH_FILE: "not-found",
  NO_SUCH_COMMIT: "not-found",
  OBJECT_MISSING: "not-found",
  NO_SUCH_BUCKET: "not-found",

  KEY_MISSING: "key",
  KEY_INVALID: "key",
  KEY_MISMATCH: "key",
  KEY_LOCKED: "key",

  DAMAGED: "damaged",
  NEWER_FORMAT: "damaged",

  ABORTED: "aborted",
} as const satisfies Record<string, ErrorKind>;

/** A stable name for the cause of an error. Later versions may add codes. */
export type ErrorCode = keyof typeof KINDS;

/** Something that a person should know about an operation that went through. */
export interface Notice {
  /** A stable name in kebab case, such as `key-created`. */
  code: string;
  /** One plain sentence or two. */
  message: string;
  /** The paths that it concerns, if any. */
  paths?: string[];
}

/** For what may come up for each of many snapshots or worktrees in one call. */
export function noteOnce(notices: Notice[], notice: Notice): void {
  if (!notices.some(({ message }) => message === notice.message)) notices.push(notice);
}

/** The notices that say what this system cannot save or put back. The self-test reports them as its limits. */
export const SYSTEM_LIMITS = {
  flags: "flags-unsaved",
  readingXattrs: "xattrs-unread",
  xattrs: "xattrs-not-set",
  owners: "owners-not-set",
} as const;

/** The optional parts of a {@link WsArchiveError}. */
export interface ErrorDetails {
  /** The paths that the error concerns. */
  paths?: string[];
  /** The underlying error. */
  cause?: unknown;
  /** What is wrong with a damaged file, without its name. */
  problem?: string | undefined;
  /** For a path at which nothing is: the workspace that has an older snapshot of it. */
  olderIn?: string | undefined;
}

/** The one error type that the library throws. */
export class WsArchiveError extends Error {
  override readonly name = "WsArchiveError";
  /** The cause, as a stable name. */
  readonly code: ErrorCode;
  /** The group that the code belongs to. */
  readonly kind: ErrorKind;
  /** What to do next. */
  readonly hint: string;
  /** The paths that the error concerns. */
  readonly paths: string[];
  /** What happened before the failure and still matters, such as a new key. */
  readonly notices: Notice[] = [];
  /** @internal What is wrong with a damaged file, for a caller that names the file in its own way. */
  readonly problem: string | undefined;
  /** @internal For a path at which nothing is: the workspace that has an older snapshot of it. */
  readonly olderIn: string | undefined;

  constructor(code: ErrorCode, message: string, hint: string, details: ErrorDetails = {}) {
    const { paths = [], cause, problem, olderIn } = details;
    super(message, cause === undefined ? undefined : { cause });
    this.code = code;
    this.kind = KINDS[code];
    this.hint = hint;
    this.paths = paths;
    this.problem = problem;
    this.olderIn = olderIn;
  }
}

export function damaged(problem: string, cause?: unknown): WsArchiveError {
  return new WsArchiveError(
    "DAMAGED",
    `the snapshot is damaged: ${problem}`,
    "save what is intact with ws-unarchive --partial, or pick another snapshot from ws-archive list WORKSPACE",
    { cause, problem },
  );
}

export function throwIfAborted(signal: AbortSignal | undefined): void {
  if (signal?.aborted) throw aborted(signal.reason);
}

function aborted(cause: unknown): WsArchiveError {
  return new WsArchiveError("ABORTED", "stopped on request; nothing was lost", "run it again when ready", { cause });
}

/** The `code` of a system error (`ENOENT`) or of one of ours. */
export function codeOf(error: unknown): string | undefined {
  const code = (error as { code?: unknown } | null | undefined)?.code;
  return typeof code === "string" ? code : undefined;
}

/** The disk, or this user's share of it, is full. */
export const FULL: readonly string[] = ["ENOSPC", "EDQUOT", "NO_SPACE"];

/** Gives anything thrown a code and a next step. */
export function toWsArchiveError(error: unknown): WsArchiveError {
  if (error instanceof WsArchiveError) return error;
  const { message = String(error), name, syscall, path } = (error ?? {}) as NodeJS.ErrnoException;
  const details = { cause: error };
  if (name === "AbortError") return aborted(error);
  if (FULL.includes(codeOf(error) ?? "")) {
    const disk = path === undefined ? "the disk" : `the disk of ${quote(String(path))}`;
    return new WsArchiveError("NO_SPACE", `${disk} is full`, "free some space there, then run it again", details);
  }
  if (syscall !== undefined) {
    const explained = explainSystemError(error as NodeJS.ErrnoException);
    return new WsArchiveError("IO", explained.message, explained.hint, { ...details, paths: explained.paths });
  }
  return new WsArchiveError("INTERNAL", message, "run ws-archive doctor, and report this as a bug", details);
}
