// The order of an archive, for a workspace whose locks are held. Until removal begins the checkout is whole;
// from then on the snapshot is.
import type { Context } from "../../call/context.js";
import { keyringOf } from "../../call/open.js";
import { dropBases, repositoriesOf } from "../../git/index.js";
import { type Keyring, keyForWriting } from "../../keys/index.js";
import { codeOf, type Notice, toWsArchiveError, WsArchiveError } from "../../report/errors.js";
import { FULL, ignoring, isAmong, KEYLESS } from "../../report/expected.js";
import { formatBytes, quote, quoteSome } from "../../report/text.js";
import {
  type ArchiveJournal,
  clearJournal,
  isArchive,
  newToken,
  readJournal,
  writeJournal,
} from "../../store/journal.js";
import { hasSnapshots, newSnapshotId, snapshotFile } from "../../store/layout.js";
import { nextSnapshotId, readWorkspace, tidyWorkspace, updateWorkspace } from "../../store/records.js";
import { withdrawSnapshot } from "../../store/remnants.js";
import * as fs from "../../system/fs.js";
import type { Roots } from "../../system/lists.js";
import { interrupted, takeBack } from "../failure.js";
import { type Captured, digestOfNotice, removePartials, settledBeforeOf, takeSnapshot } from "./capture.js";
import { currentRoots, fence, recheck, unfence } from "./fence.js";
import { type Inspection, type InspectOptions, inspect } from "./inspect.js";
import { type Removal, remove } from "./remove.js";

export interface Steps extends InspectOptions {
  /** Go on after the capture, and remove the checkout. */
  remove: boolean;
  message?: string | undefined;
  /** Take no snapshot if nothing has changed since the last. */
  ifChanged?: boolean | undefined;
  /** See `CaptureOptions`. */
  whole?: boolean | undefined;
  /** Leave the deletion of the files to a detached process. */
  background?: boolean | undefined;
  deleteBranch?: boolean | undefined;
  /** See `Intent`. */
  decide?: ((workspaceId: string) => Promise<void>) | undefined;
  /** An earlier capture that may stand in for the first attempt's, if it still fits what was just inspected. */
  reuse?: ((inspection: Inspection) => Promise<Captured | undefined>) | undefined;
}

export interface Archived extends Removal {
  captured: Captured;
  linkedBytes?: number | undefined;
}

type Attempt = Steps & { isLastAttempt: boolean; key(): Promise<Keyring> };

const ATTEMPTS = 3;

async function archiveOnce(context: Context, start: ArchiveJournal, steps: Attempt): Promise<Archived> {
  const inspection = await inspect(context, currentRoots(start), steps);
  if (start.phase === "capturing") await steps.decide?.(start.workspaceId);
  const reused = await steps.reuse?.(inspection);
  const captured = reused ?? (await save(context, start, inspection, steps));
  if (!steps.remove) {
    clearJournal(context.store, start.paths[0]);
    const isNews = (notice: Notice): boolean =>
      !captured.isUnchanged && !captured.told?.includes(digestOfNotice(notice));
    context.notices.push(...(inspection.slimmed ? inspection.notices.filter(isNews) : inspection.notices));
    return { captured, leftovers: [] };
  }
  // Every file will have been read since the inspection: by the capture, or for an earlier capture by the recheck.
  const proven = { ...captured, settledBefore: settledBeforeOf(inspection) };
  try {
    const journal = await fence(context, latest(context, start), captured);
    // A process may have entered since the decision, and that shows in no file.
    const rules = { callers: steps.callers, onlyUnused: steps.decide !== undefined };
    const objection = await recheck(context, journal, captured, rules);
    if (objection) throw objection;
  } catch (cause) {
    if (toWsArchiveError(cause).kind === "refused") await discardUnneeded(context, latest(context, start));
    throw cause;
  }
  context.notices.push(...inspection.notices);
  const detachWith = steps.background ? await steps.key() : undefined;
  const { linkedBytes } = inspection;
  return { captured, linkedBytes, ...(await remove(context, latest(context, start), proven, detachWith)) };
}

/** A refusal changes nothing: once the checkout is back whole, a snapshot that nobody has been told of goes. */
async function discardUnneeded({ store }: Context, journal: ArchiveJournal): Promise<void> {
  const isBack = (await unfence(journal)).length === 0 && (journal.privateDirs ?? []).every(fs.exists);
  if (isBack && !journal.reused) await fs.unlinkLarge(snapshotFile(store, journal.workspaceId, journal.snapshotId));
}

/** Archives, and starts again if the workspace changed meanwhile. A failure is taken back before it is thrown. */
export async function runArchiveSteps(context: Context, start: ArchiveJournal, steps: Steps): Promise<Archived> {
  let keyring: Promise<Keyring> | undefined;
  const key = (): Promise<Keyring> => (keyring ??= keyFor(context, steps));
  // Reusing an earlier snapshot is a free extra attempt: if the checkout has changed since, the normal ones remain.
  for (let left = ATTEMPTS, reuse = steps.reuse; ; reuse = undefined) {
    if (!reuse) left--;
    try {
      return await archiveOnce(context, latest(context, start), { ...steps, reuse, key, isLastAttempt: left === 0 });
    } catch (cause) {
      const { wasFenced, hidden } = await takeBack(context, start, cause, {
        unfinished: ({ phase, paths }) =>
          phase === "releasing" && `the snapshot is whole, and removing ${quoteSome(paths)} is unfinished`,
        undo: async (journal) => ({
          wasFenced: journal.phase === "fencing",
          hidden: await undoArchive(context, journal),
        }),
      });
      // Before the fence, a process that holds a file has been waited for already.
      const mayPass = wasFenced ? ["ACTIVE", "OPEN_FOR_WRITING", "IN_USE"] : ["ACTIVE"];
      if (left > 0 && mayPass.includes(codeOf(cause) ?? "")) continue;
      if (hidden.length === 0) throw cause;
      const state = `something else took the workspace's path, so it is whole at ${quoteSome(hidden)}`;
      throw interrupted(cause, state, toWsArchiveError(cause).hint, hidden);
    }
  }
}

export function newJournal({ origin }: Context, workspaceId: string, paths: Roots, steps: Steps): ArchiveJournal {
  const { message, exclude, fullHistory, plain, unlock, deleteBranch } = steps;
  const ids = { token: newToken(), workspaceId, snapshotId: newSnapshotId([]) };
  return { phase: "capturing", ...ids, origin, paths, message, exclude, fullHistory, plain, unlock, deleteBranch };
}

/** The journal on disk decides how far an archive is: a write that reported a failure may have landed. */
function latest({ store }: Context, start: ArchiveJournal): ArchiveJournal {
  const onDisk = readJournal(store, start.paths[0]);
  return isArchive(onDisk) ? onDisk : start;
}

async function save(
  context: Context,
  start: ArchiveJournal,
  inspection: Inspection,
  steps: Attempt,
): Promise<Captured> {
  const { store } = context;
  try {
    const keyring = await steps.key();
    const workspace = readWorkspace(store, start.workspaceId);
    const [snapshotId, repositories] = [nextSnapshotId(workspace), repositoriesOf(inspection.git.record)];
    const journal = { ...start, snapshotId, repositories, reused: undefined, checkouts: workspace.checkouts };
    return await takeSnapshot(context, keyring, inspection, journal, steps);
  } catch (cause) {
    if (!isAmong(cause, FULL)) throw cause;
    throw new WsArchiveError(
      "NO_SPACE",
      `a disk is full: the snapshot needs up to ${formatBytes(inspection.bytes + (1 << 20))} in ${quote(store)}, less if it compresses`,
      "choose another disk with --store, leave out ignored folders with --exclude, or free space with ws-archive prune",
      { cause },
    );
  }
}

/**
 * A snapshot needs no passphrase, and never asks for one. But a checkpoint can build on earlier ones only with it, so it
 * takes one that is at hand: going back has asked already, and a file needs no person.
 */
async function keyFor(context: Context, { inPlace, ifChanged, whole }: Steps): Promise<Keyring> {
  const keyring = await writingKey(context);
  const isAtHand = inPlace || ((ifChanged || whole) && process.env.WS_ARCHIVE_PASSPHRASE_FILE);
  if (!keyring.locked || !isAtHand || !context.keys.passphrase) return keyring;
  const unlocked = await keyringOf(context);
  return unlocked.unlock().then(
    () => unlocked,
    (error) => ignoring(KEYLESS)(error) ?? keyring,
  );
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
export async function undoArchive({ store }: Context, journal: ArchiveJournal): Promise<string[]> {
  const { workspaceId, snapshotId, paths } = journal;
  const hidden = await unfence(journal);
  await removePartials(store, journal);
  if (!journal.reused && !fs.exists(snapshotFile(store, workspaceId, snapshotId))) {
    await dropBases({ store, workspaceId }, journal.repositories ?? [], [snapshotId]);
    await putCheckoutsBack(store, journal).catch(ignoring(FULL));
    await withdrawSnapshot(store, workspaceId, snapshotId);
  }
  tidyWorkspace(store, workspaceId);
  if (hidden.length > 0) await writeJournal(store, { ...journal, phase: "fencing", repositories: undefined });
  else clearJournal(store, paths[0]);
  return hidden.map(({ location }) => location);
}

/** Or the record would go on taking a folder for this workspace's, whose archive was refused. */
async function putCheckoutsBack(store: string, { workspaceId, snapshotId, checkouts }: ArchiveJournal): Promise<void> {
  const isRecorded = readWorkspace(store, workspaceId).missing.some(({ id }) => id === snapshotId);
  if (checkouts && isRecorded)
    await updateWorkspace(store, workspaceId, (record) => Object.assign(record, { checkouts }));
}
