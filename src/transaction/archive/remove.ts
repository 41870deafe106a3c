// Deletes a fenced workspace whose snapshot has been read back. Every step can be taken again after a kill.
import { dirname, join } from "node:path";
import { beginPhase, type Context, unstoppable } from "../../call/context.js";
import { hasCheckout, privateAreasOf, unlockPrivate } from "../../git/index.js";
import { isHeldBy } from "../../git/worktree-lock.js";
import { quoteSome } from "../../report/text.js";
import { type Area, areaOf } from "../../snapshot/entry.js";
import { type ArchiveJournal, clearJournal, writeJournal } from "../../store/journal.js";
import { updateWorkspace } from "../../store/records.js";
import { syncPath } from "../../system/durable.js";
import * as fs from "../../system/fs.js";
import { filterPaced } from "../../system/threads/pace.js";
import { listLeftovers, removeEntries } from "../../tree/remove.js";
import type { Captured } from "./capture.js";
import { fencedRoots } from "./fence.js";

const MOST_LEFTOVERS = 100;

/** Returns the paths that stay, because they changed or appeared at the last moment. */
export async function remove(context: Context, journal: ArchiveJournal, captured: Captured): Promise<string[]> {
  const { manifest, entries, settledBefore } = captured;
  await writeJournal(context.store, { ...journal, phase: "releasing" });
  const work = beginPhase(unstoppable(context), "remove", manifest.counts.files, manifest.bytes);
  async function removeAreas(areas: Area[]): Promise<string[]> {
    const listed = await filterPaced(entries, ({ path }) => areaOf(areas, path) !== undefined);
    await removeEntries(work, { areas, settledBefore, ours: [] }, listed);
    // Or a power cut could bring back files that no journal speaks of.
    for (const { location } of areas) if (fs.exists(dirname(location))) await syncPath(dirname(location));
    return areas.flatMap(({ location }) => listLeftovers(location, MOST_LEFTOVERS));
  }

  const leftovers = await removeAreas(fencedRoots(journal));
  const privateAreas: Area[] = [];
  for (const [index, area] of privateAreasOf(manifest.repositories).entries()) {
    privateAreas.push(await unregister(area, journal.token, index));
  }
  leftovers.push(...(await removeAreas(privateAreas)));

  await recordRemoval(context.store, journal);
  if (leftovers.length > 0) {
    const message = `Not deleted, because it changed or appeared during removal and the snapshot lacks it, or because the system refused: ${quoteSome(leftovers)}.`;
    context.notices.push({ code: "leftovers", message, paths: leftovers });
  }
  return leftovers;
}

export async function recordRemoval(store: string, { workspaceId, snapshotId, paths }: ArchiveJournal): Promise<void> {
  await updateWorkspace(store, workspaceId, (record) => {
    for (const snapshot of record.snapshots) if (snapshot.id === snapshotId) snapshot.fate = "removed";
    record.checkouts = record.checkouts.filter(({ path }) => path !== paths[0]);
  });
  clearJournal(store, paths[0] as string);
}

/**
 * Moves a private directory out of git's sight in one step, so that git never meets half of one. After a kill a new
 * worktree may have taken its name; only the one with this operation's lock is ours. And a person may have moved the
 * hidden checkout back and worked on: then the directory stays theirs.
 */
async function unregister(area: Area, token: string, index: number): Promise<Area> {
  const location = join(dirname(dirname(area.path)), `ws-archive-${token}-${index}`);
  if (isHeldBy(area.path, token) && !fs.exists(location)) {
    if (hasCheckout(area.path)) await unlockPrivate(area.path, token);
    else fs.rename(area.path, location);
  }
  await unlockPrivate(location, token);
  return { ...area, location };
}
