// A snapshot that cannot be read proves nothing, and must not stop the work on the others.
import { codeOf, toWsArchiveError, WsArchiveError } from "../report/errors.js";

/** Whether an error concerns one file: it is missing, damaged, too new, too large, or for another key. */
export function isUnreadable(error: unknown): boolean {
  return ["DAMAGED", "NEWER_FORMAT", "KEY_MISMATCH", "ENOENT", "LIMIT", "EIO", "EACCES"].includes(codeOf(error) ?? "");
}

/** Whether an error says that the key is missing or locked, so that no file can be read. */
export function isKeyless(error: unknown): boolean {
  return error instanceof WsArchiveError && error.kind === "key" && !isUnreadable(error);
}

/** For what only informs, such as a warning: it must stop no command, unless a person has stopped it. */
export async function ifPossible<T>(attempt: Promise<T>): Promise<T | undefined> {
  try {
    return await attempt;
  } catch (error) {
    if (toWsArchiveError(error).kind === "aborted") throw error;
    return undefined;
  }
}

export async function unlessUnreadable<T>(reading: Promise<T>): Promise<T | undefined> {
  try {
    return await reading;
  } catch (error) {
    if (!isUnreadable(error)) throw error;
    return undefined;
  }
}
