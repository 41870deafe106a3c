// A snapshot that cannot be read proves nothing, and must not stop the work on the others.
import { codeOf, WsArchiveError } from "../report/errors.js";

/** Whether an error concerns one file: it is missing, damaged, too new, or for another key. */
export function isUnreadable(error: unknown): boolean {
  return ["DAMAGED", "NEWER_FORMAT", "KEY_MISMATCH", "ENOENT", "EIO", "EACCES"].includes(codeOf(error) ?? "");
}

/** Whether an error says that the key is missing or locked, so that no file can be read. */
export function isKeyless(error: unknown): boolean {
  return error instanceof WsArchiveError && error.kind === "key" && !isUnreadable(error);
}

export async function unlessUnreadable<T>(reading: Promise<T>): Promise<T | undefined> {
  try {
    return await reading;
  } catch (error) {
    if (!isUnreadable(error)) throw error;
    return undefined;
  }
}
