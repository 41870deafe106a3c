// What an archive, a restore and going back all do when a step fails.
import type { Context } from "../call/context.js";
import { toWsArchiveError, WsArchiveError } from "../report/errors.js";
import { type Journal, readJournal } from "../store/journal.js";

interface Ways<J, T> {
  /** The state in words, if the journal is past the point from which the operation can only be finished. */
  unfinished(journal: J): string | false;
  undo(journal: J): Promise<T>;
}

/** Undoes a failed operation. Where it cannot, it throws `INTERRUPTED`, and the journal leaves the rest to the next run. */
export async function takeBack<J extends Journal, T>(
  { store }: Context,
  start: J,
  cause: unknown,
  { unfinished, undo }: Ways<J, T>,
): Promise<T> {
  let state: string | false;
  try {
    // The journal on disk decides: a write that reported a failure may have landed.
    const read = readJournal(store, start.paths[0]);
    const onDisk = read?.token === start.token ? (read as J) : undefined;
    state = onDisk !== undefined && unfinished(onDisk);
    if (!state) return await undo(onDisk ?? start);
  } catch {
    const hint = "run it again, or ws-archive doctor --fix";
    throw interrupted(cause, "nothing is lost, but cleaning up failed too", hint, start.paths);
  }
  throw interrupted(cause, state, `${toWsArchiveError(cause).hint}; run it again to finish`, start.paths);
}

export function interrupted(cause: unknown, state: string, hint: string, paths: string[]): WsArchiveError {
  return new WsArchiveError("INTERRUPTED", `${toWsArchiveError(cause).message}; ${state}`, hint, { cause, paths });
}
