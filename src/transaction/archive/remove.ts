// Deletes a fenced workspace whose snapshot has been read back. Every step can be taken again after a kill.

import { dirname, join } from "node:path";
import { beginPhase, type Context, unstoppable } from "../../call/context.js";
import { deleteBranches, hasCheckout, privateAreasOf, unlockPrivate } from "../../git/index.js";
import { isHeldBy } from "../../git/worktree-lock.js";
import type { Keyring } from "../../keys/index.js";
import { codeOf } from "../../report/errors.js";
import { quoteSome } from "../../report/text.js";
import type { Area, Entry } from "../../snapshot/entry.js";
import { stampAround } from "../../store/checkouts.js";
import { type ArchiveJournal, clearJournal, writeJournal } from "../../store/journal.js";
import { updateWorkspace } from "../../store/records.js";
import * as fs from "../../system/fs.js";
import { filterPaced } from "../../system/threads/pace.js";
import type { Work } from "../../system/threads/work.js";
import { removeAreas, removeEntries } from "../../tree/remove.js";
import { handOver } from "./background.js";
import type { Captured } from "./capture.js";
import { fencedRoots } from "./fence.js";

export interface Removal {
  /** The paths that stay, because they changed or appeared at the last moment. */
  leftovers: string[];
  deletedBranches?: string[] | undefined;
  /** A detached process is still deleting the files. */
  removing?: true | undefined;
}

/** Less than this is deleted sooner than a process is started. */
const WORTH_DETACHING = { entries: 200, bytes: 16 << 20 };

/** With `detachWith`, the keyring that sealed the snapshot, the files are left to a detached process. */
export async function remove(
  caller: Context,
  journal: ArchiveJournal,
  captured: Captured,
  detachWith?: Keyring,
): Promise<Removal> {
  const context = unstoppable(caller);
  const { manifest, entries, settledBefore } = captured;
  const isLarge = entries.length > WORTH_DETACHING.entries || manifest.bytes > WORTH_DETACHING.bytes;
  const keyring = isLarge ? detachWith : undefined;
  await writeJournal(context.store, { ...journal, phase: "releasing" });
  const work = beginPhase(context, "remove", manifest.counts.files, manifest.bytes);
  const removeFiles = (): Promise<string[]> => removeAreas(work, fencedRoots(journal), entries, settledBefore);

  const leftovers = keyring ? [] : await removeFiles();
  leftovers.push(...(await removePrivateDirs(work, journal.token, captured)));
  if (keyring) await removeGitLinks(work, journal, captured);
  const branches = journal.deleteBranch
    ? await deleteBranches(manifest.repositories, context.settings.trunks)
    : undefined;
  const removing = (keyring && (await handOver(context, journal, keyring, settledBefore))) || undefined;
  if (keyring && !removing) leftovers.push(...(await removeFiles()));

  await recordRemoval(context.store, journal);
  context.notices.push(...(branches?.notices ?? []));
  noteLeftovers(context, leftovers);
  return { leftovers, deletedBranches: branches?.deleted, removing };
}

export function noteLeftovers({ notices }: Context, paths: string[]): void {
  if (paths.length === 0) return;
  const message = `Not deleted, because it changed or appeared during removal and the snapshot lacks it, or because the system refused: ${quoteSome(paths)}.`;
  notices.push({ code: "leftovers", message, paths });
}

export async function recordRemoval(store: string, { workspaceId, snapshotId, paths }: ArchiveJournal): Promise<void> {
  await updateWorkspace(store, workspaceId, (record) => {
    const line = record.snapshots.find(({ id }) => id === snapshotId);
    if (line) Object.assign(line, { fate: "removed", vacated: stampAround(paths[0]) });
    record.checkouts = record.checkouts.filter(({ path }) => path !== paths[0]);
  });
  clearJournal(store, paths[0]);
}

/** A restore may soon give the private directory's name to a new checkout, which git must not reach from the old one. */
async function removeGitLinks(work: Work, journal: ArchiveJournal, captured: Captured): Promise<void> {
  const isLink = ({ type, path }: Entry): boolean => type !== "folder" && path.endsWith("/.git");
  await removeEntries(
    { pool: work.pool },
    { areas: fencedRoots(journal), settledBefore: captured.settledBefore, ours: [] },
    await filterPaced(captured.entries, (entry) => isLink(entry) && !entry.path.startsWith("git/")),
  );
}

async function removePrivateDirs(work: Work, token: string, captured: Captured): Promise<string[]> {
  const { manifest, entries, settledBefore } = captured;
  const leftovers: string[] = [];
  for (const [index, registered] of privateAreasOf(manifest.repositories).entries()) {
    const area = await unregister(registered, token, index);
    // In a directory that could not be moved, our lock goes last: after a kill, it shows whose the rest is.
    if (area.location === area.path) await removeAreas(work, [area], entries, settledBefore);
    await unlockPrivate(area.location, token);
    leftovers.push(...(await removeAreas(work, [area], entries, settledBefore)));
  }
  return leftovers;
}

/**
 * Moves a private directory out of git's sight in one step, so that git never meets half of one. After a kill a new
 * worktree may have taken its name; only the one with this operation's lock is ours. And a person may have moved the
 * hidden checkout back and worked on: then the directory stays theirs.
 */
async function unregister(area: Area, token: string, index: number): Promise<Area> {
  const location = join(dirname(dirname(area.path)), `ws-archive-${token}-${index}`);
  if (!isHeldBy(area.path, token) || fs.exists(location)) return { ...area, location };
  try {
    if (hasCheckout(area.path)) await unlockPrivate(area.path, token);
    else fs.rename(area.path, location);
    return { ...area, location };
  } catch (error) {
    // A folder from an overlay's lower layer cannot be renamed, but can be emptied where it is.
    if (codeOf(error) === "EXDEV") return area;
    throw error;
  }
}
