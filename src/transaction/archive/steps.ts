// The order of an archive, for a workspace whose locks are held: inspect, capture, fence, recheck, release.
// Until the journal says "releasing" the checkout is whole; from then on the snapshot is.

import type { Context } from "../../call/context.js";
import { dropBases } from "../../git/index.js";
import { type Keyring, keyForWriting } from "../../keys/index.js";
import { isNoSpace, toWsArchiveError, WsArchiveError } from "../../report/errors.js";
import { formatBytes, quote, quoteSome } from "../../report/text.js";
import { clearJournal, type Journal, readJournal, writeJournal } from "../../store/journal.js";
import { hasSnapshots, newSnapshotId, snapshotFile } from "../../store/layout.js";
import { readWorkspace, snapshotIdsOf, tidyWorkspace } from "../../store/records.js";
import * as fs from "../../system/fs.js";
import { type Captured, capture, removePartials } from "./capture.js";
import { currentRoots, fence, recheck, unfence } from "./fence.js";
import { type Inspection, type InspectOptions, inspect } from "./inspect.js";
import { release } from "./remove.js";

export interface Steps extends InspectOptions {
  /** Go on after the capture, and remove the checkout. */
  remove: boolean;
  message?: string | undefined;
  /** An earlier capture that may stand in for the first try's, if it still fits what was just inspected. */
  reuse?: ((inspection: Inspection) => Promise<Captured | undefined>) | undefined;
}

export interface Archived {
  captured: Captured;
  leftovers: string[];
}

const TRIES = 3;
const WORTH_ANOTHER_TRY = ["ACTIVE", "OPEN_FOR_WRITING", "IN_USE"];

export async function runArchiveSteps(context: Context, journal: Journal, steps: Steps): Promise<Archived> {
  let bytes: number | undefined;
  let keyring: Keyring | undefined;

  async function tryOnce(reuse: Steps["reuse"]): Promise<Archived | WsArchiveError> {
    const inspection = await inspect(context, currentRoots(journal), steps);
    bytes = inspection.bytes;
    const reused = await reuse?.(inspection);
    const earlier = snapshotIdsOf(readWorkspace(context.store, journal.workspaceId));
    journal.snapshotId = reused?.manifest.snapshot ?? newSnapshotId(earlier);
    if (!reused) keyring ??= await writingKey(context);
    const captured = reused ?? (await capture(context, keyring as Keyring, inspection, journal, steps.message));
    if (!steps.remove) {
      clearJournal(context.store, journal.paths[0] as string);
      context.notices.push(...inspection.notices);
      return { captured, leftovers: [] };
    }
    await fence(context, journal, captured);
    const objection = await recheck(context, journal, captured);
    if (!objection) {
      context.notices.push(...inspection.notices);
      return { captured, leftovers: await release(context, journal, captured) };
    }
    // The checkout is back and whole, and nobody has been told of this snapshot.
    if ((await unfence(journal)).length === 0 && !reused) {
      await fs.unlinkLarge(snapshotFile(context.store, journal.workspaceId, journal.snapshotId));
    }
    return objection;
  }

  try {
    // A try with an earlier capture does not count.
    for (let tries = steps.reuse ? 0 : 1; ; tries++) {
      const outcome = await tryOnce(tries === 0 ? steps.reuse : undefined).catch(changedMeanwhile);
      if (!(outcome instanceof WsArchiveError)) return outcome;
      if (tries === TRIES || !WORTH_ANOTHER_TRY.includes(outcome.code)) throw outcome;
      await undoArchive(context, journal);
    }
  } catch (error) {
    throw await afterFailure(context, journal, explainSpace(context, error, bytes));
  }
}

export async function writingKey(context: Context, dryRun = false): Promise<Keyring> {
  const { keyring, notices } = await keyForWriting(context.keys, {
    storeHasSnapshots: () => hasSnapshots(context.store),
    dryRun,
  });
  context.notices.push(...notices);
  return keyring;
}

/**
 * Takes back an archive that has deleted nothing. A snapshot that has its name stays. Returns the places of roots
 * that stay hidden because their path is taken; the journal then stays too.
 */
export async function undoArchive({ store }: Context, journal: Journal): Promise<string[]> {
  const { workspaceId, snapshotId, paths } = journal;
  const hidden = await unfence(journal);
  await removePartials(store, journal);
  if (!fs.exists(snapshotFile(store, workspaceId, snapshotId))) await dropBases(journal.repositories ?? [], snapshotId);
  tidyWorkspace(store, workspaceId);
  journal.repositories = undefined;
  journal.phase = hidden.length > 0 ? "fencing" : "capturing";
  if (hidden.length > 0) await writeJournal(store, journal);
  else clearJournal(store, paths[0] as string);
  return hidden.map(({ location }) => location);
}

function changedMeanwhile(error: unknown): WsArchiveError {
  if (error instanceof WsArchiveError && error.code === "ACTIVE") return error;
  throw error;
}

/** Undoes what can be undone, and gives the error to throw. What it cannot undo, the journal leaves to the next run. */
async function afterFailure(context: Context, journal: Journal, cause: unknown): Promise<unknown> {
  const { message, hint } = toWsArchiveError(cause);
  const path = journal.paths[0] as string;
  const interrupted = (state: string, next: string, paths: string[]): WsArchiveError =>
    new WsArchiveError("INTERRUPTED", `${message}; ${state}`, next, { cause, paths });
  try {
    // The journal on disk decides: a write that reported a failure may have landed.
    const onDisk = readJournal(context.store, path);
    if (onDisk?.phase === "releasing") {
      return interrupted(`the snapshot is whole, and removing ${quote(path)} is unfinished`, "run it again to finish", [
        path,
      ]);
    }
    const hidden = await undoArchive(context, journal);
    if (hidden.length === 0) return cause;
    return interrupted(
      `something else took the workspace's path, so it is whole at ${quoteSome(hidden)}`,
      hint,
      hidden,
    );
  } catch {
    return interrupted("nothing is lost, but cleaning up failed too", "run it again, or ws-archive doctor --fix", [
      path,
    ]);
  }
}

function explainSpace({ store }: Context, error: unknown, bytes: number | undefined): unknown {
  if (!isNoSpace(error) || bytes === undefined) return error;
  return new WsArchiveError(
    "NO_SPACE",
    `a disk is full: the snapshot needs up to ${formatBytes(bytes + (1 << 20))} in ${quote(store)}, less if it compresses`,
    "choose another disk with --store, leave out ignored folders with --exclude, or free space with ws-archive prune",
    { cause: error },
  );
}
