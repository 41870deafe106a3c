// The errors that a caller may expect, as named sets of codes. Any other failure proves nothing, and is thrown.
import { codeOf } from "./errors.js";

export { FULL } from "./errors.js";

export type Expected = readonly string[];

/** Nothing is at the path. */
export const MISSING: Expected = ["ENOENT", "ENOTDIR"];
/** As `MISSING`, for a path that came out of a file and may be nonsense. */
export const UNREACHABLE: Expected = [...MISSING, "ELOOP", "ENAMETOOLONG"];
/** This user may not do that. */
export const FORBIDDEN: Expected = ["EACCES", "EPERM"];
/** This user cannot write there. */
export const UNWRITABLE: Expected = [...FORBIDDEN, "EROFS"];
/** A path that this user cannot look at, whatever the reason. Never take it as proof that nothing is there. */
export const UNSEEN: Expected = [...UNREACHABLE, ...FORBIDDEN, "EILSEQ", "ESRCH", "ESTALE", "ENOTCONN"];
/** An entry that cannot be deleted or replaced, and so stays. */
export const IMMOVABLE: Expected = [...UNWRITABLE, "EBUSY", "EISDIR", "ELOOP", "EXDEV"];
/** Another entry, or none, has taken the place of a file since it was listed. */
export const REPLACED: Expected = [...MISSING, "ELOOP", "EISDIR", "ESPIPE", "ENXIO"];
/** A folder that is not empty, in both of the spellings that POSIX allows. */
export const OCCUPIED: Expected = ["ENOTEMPTY", "EEXIST"];
/** The disk has no such thing as a hard link, a symbolic link or a named pipe. */
export const UNSUPPORTED: Expected = ["EPERM", "ENOTSUP", "EOPNOTSUPP", "ENOSYS"];
/** Stored bytes that do not read back. */
export const DAMAGE: Expected = ["DAMAGED", "EIO"];
/** One snapshot or layer is missing, damaged, too new, too large, or for another key. The others may be fine. */
export const UNOPENED: Expected = [...DAMAGE, "NEWER_FORMAT", "KEY_MISMATCH", "LIMIT", "ENOENT", "EACCES"];
/** Git is not there, or could not do what was asked. */
export const UNANSWERED: Expected = ["GIT_MISSING", "GIT_TOO_OLD", "GIT_FAILED"];
/** The key is missing, invalid or locked, so that no snapshot can be read. */
export const KEYLESS: Expected = ["KEY_MISSING", "KEY_INVALID", "KEY_LOCKED"];
/** What would stop the work on every other worktree too, so that nothing goes on past it. */
export const FATAL: Expected = ["ABORTED", "INTERNAL", "GIT_MISSING"];
/** Nothing is at the path, or what is there belongs to no repository. */
export const NO_CHECKOUT: Expected = ["NO_SUCH_PATH", "NOT_A_CHECKOUT"];
/** The store has no snapshot by that name. */
export const NO_SNAPSHOT: Expected = ["NO_SUCH_WORKSPACE", "NO_SUCH_SNAPSHOT"];
/** Refusals that end when some process does. */
export const BUSY: Expected = ["ACTIVE", "IN_USE", "OPEN_FOR_WRITING"];

export function isAmong(error: unknown, ...sets: Expected[]): boolean {
  const code = codeOf(error) ?? "";
  return sets.some((set) => set.includes(code));
}

/** The result of `call`, or undefined if it fails as expected. */
export function unless<T>(expected: Expected, call: () => T): T | undefined {
  try {
    return call();
  } catch (error) {
    if (isAmong(error, expected)) return undefined;
    throw error;
  }
}

/** Whether `call` goes through, where false means that it failed as expected. */
export function succeeds(expected: Expected, call: () => unknown): boolean {
  return unless(expected, () => [call()]) !== undefined;
}

/** As `unless`, for a promise: `await reading.catch(ignoring(DAMAGE))`. */
export function ignoring(...sets: Expected[]): (error: unknown) => undefined {
  return (error) => {
    if (!isAmong(error, ...sets)) throw error;
  };
}

/** For what only informs, such as a warning: no failure of it stops a call, but a person still can. */
export function ignoringAll(error: unknown): undefined {
  if (codeOf(error) === "ABORTED" || (error as Error | undefined)?.name === "AbortError") throw error;
}
