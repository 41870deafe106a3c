// Going back for the checkout around a folder: finds its workspace and the snapshot that is meant. in-place.ts does
// the rest.
import { basename, dirname, join, resolve } from "node:path";
import type { Context } from "../../call/context.js";
import { givenPath, noSuchPath } from "../../call/given.js";
import { requireUnpinned } from "../../call/origin.js";
import { repairRecords } from "../../catalog/repair.js";
import { locateSnapshot } from "../../catalog/resolve.js";
import { entryAt } from "../../git/places.js";
import { WsArchiveError } from "../../report/errors.js";
import { quote, shellWord } from "../../report/text.js";
import { displayPath, homeOf } from "../../snapshot/entry.js";
import { leftOutTest, rootAreas } from "../../snapshot/manifest.js";
import { checkoutAt } from "../../store/checkouts.js";
import { compareSnapshotIds } from "../../store/layout.js";
import { withSharedStore } from "../../store/locks.js";
import { isUndoSnapshot } from "../../store/order.js";
import { readWorkspace, type SnapshotRecord } from "../../store/records.js";
import * as fs from "../../system/fs.js";
import type { Roots } from "../../system/lists.js";
import { isWithin } from "../../system/names.js";
import type { Inspection } from "../archive/inspect.js";
import { isCheckout, isSubmodule, lastRootsOf, workspaceAt } from "../places.js";
import { noteUnsettled, withWorkspace } from "../recover.js";
import { planFor } from "./in-place.js";
import { differingPaths, type Plan } from "./in-place-plan.js";
import { requireOwnCheckout } from "./own-checkout.js";
import { type Destination, withDestination } from "./wanted.js";

/** A checkout that has snapshots. */
export interface Here {
  workspaceId: string;
  paths: Roots;
  /** The folder that relative paths start from. */
  folder: string;
}

/** It stops at the first checkout, with or without snapshots: one further out may be a whole home folder. */
export async function findHere(context: Context, given = "."): Promise<Here> {
  const folder = givenPath(given);
  if (!fs.exists(folder)) throw noSuchPath(folder);
  const workspaces = (await repairRecords(context)).filter(({ snapshots }) => snapshots.length > 0);
  for (let top = folder; ; top = dirname(top)) {
    const owner = workspaceAt(workspaces, top);
    Object.assign(context.subject, { workspaceId: owner?.id, path: owner ? top : folder });
    if (owner) {
      const roots = lastRootsOf(owner);
      if (roots.length === 1 || roots.includes(top))
        return { workspaceId: owner.id, paths: roots.length === 1 ? [top] : (roots as Roots), folder };
      const hint = `name the folder around them: ws-unarchive ${shellWord(owner.id)} --in-place --to DIR`;
      throw new WsArchiveError(
        "PATH_CHANGED",
        `the checkouts of ${quote(owner.id)} are not where they were saved`,
        hint,
      );
    }
    if (isCheckout(top) && !isSubmodule(top)) {
      const hint = "take one with ws-archive checkpoint, or at each turn of an agent with ws-archive setup";
      throw new WsArchiveError("NO_SUCH_SNAPSHOT", `${quote(top)} has no checkpoint to go back to`, hint);
    }
    if (top === dirname(top))
      throw new WsArchiveError("NOT_A_CHECKOUT", `${quote(folder)} is in no git checkout`, "run it inside one");
  }
}

/** Runs `action` with the checkout to itself. A dry run takes no lock. */
export async function withHere<T>(
  context: Context,
  { workspaceId: id, paths }: Here,
  { dryRun, mayRewrite }: { dryRun?: boolean | undefined; mayRewrite?: boolean },
  action: () => Promise<T>,
): Promise<T> {
  async function run(): Promise<T> {
    await requireUnpinned(context, id, paths);
    await requireOwnCheckout(context, id, paths);
    return action();
  }
  if (!dryRun)
    return withSharedStore(context, () =>
      withWorkspace(context, { paths, mayRewrite, identify: async () => ({ id }) }, run),
    );
  noteUnsettled(context, paths, id);
  return run();
}

/** Opens a snapshot of the workspace as a place to go back to. */
export async function withSnapshotOf<T>(
  context: Context,
  { workspaceId, paths }: Here,
  snapshot: string,
  use: (destination: Destination) => Promise<T>,
): Promise<T> {
  const selection = await locateSnapshot(context, workspaceId, snapshot);
  context.subject.path = paths[0];
  return withDestination(context, { ...selection, paths }, use);
}

/**
 * The checkpoints that the checkout has come through, newest first. Where a parent is unknown or has been pruned, the
 * line goes on with the state before. With `pastUndone`, the target of an `undo` that nothing has followed is last.
 */
export function lineOf({ store }: Context, { workspaceId, paths }: Here, pastUndone = false): string[] {
  const workspace = readWorkspace(store, workspaceId);
  const { snapshots, spans = [] } = workspace;
  const checkout = checkoutAt(workspace, paths[0]);
  const ours = snapshots.filter((one) => one.paths[0] === paths[0] || one.checkout === checkout?.identity);
  function before(id: string): SnapshotRecord | undefined {
    const last = ours.findLast((one) => compareSnapshotIds(one.id, id) < 0);
    // After an undo snapshot the checkout was at its target, and no longer in the state that it holds.
    return snapshots.find((one) => one.id === last?.goingBackTo && one.returnedAfter !== undefined) ?? last;
  }
  function atOrBefore(id: string): SnapshotRecord | undefined {
    const bridged = spans.find((span) => span.id === id)?.parent;
    const known = snapshots.find((one) => one.id === id);
    return known ?? (bridged && compareSnapshotIds(bridged, id) < 0 ? atOrBefore(bridged) : before(id));
  }
  const line = new Set<SnapshotRecord>();
  let at = checkout?.snapshotId === undefined ? ours.at(-1) : atOrBefore(checkout.snapshotId);
  for (; at && !line.has(at); at = at.parent === undefined ? before(at.id) : atOrBefore(at.parent)) line.add(at);
  const ids = [...line].filter((one) => !isUndoSnapshot(one)).map(({ id }) => id);
  return pastUndone && checkout?.wasUndone && ids[0] === checkout.snapshotId
    ? [...ids.slice(1), ...ids.slice(0, 1)]
    : ids;
}

/** The entries that paths name. A path's last part may be a link, which is then the file that is meant. */
export function entriesNamed({ paths, folder }: Here, given: string[]): string[] {
  const names = given.map((name) => {
    if (name === "" || name.includes("\0")) givenPath(name);
    const path = resolve(folder, name);
    const roots = rootAreas(paths);
    const entry = entryAt(roots, join(givenPath(dirname(path)), basename(path))) ?? entryAt(roots, givenPath(path));
    const unusable = (problem: string, hint: string): WsArchiveError =>
      new WsArchiveError("USAGE", `${quote(name)} ${problem}`, hint, { paths: [path] });
    if (entry === undefined) throw unusable(`lies outside ${quote(paths[0])}`, "name a path inside that checkout");
    if (/\/\.git(\/|$)/i.test(entry))
      throw unusable("is git's own", "git state comes back with ws-archive undo and no path");
    return entry;
  });
  return [...new Set(names)].filter((name) => !names.some((other) => other !== name && isWithin(name, other)));
}

/**
 * By snapshot, the entries for which it is the newest that differs. A path that is gone is also looked for off the
 * line, as when it was made in a state that has been undone since.
 */
export async function findSources(
  context: Context,
  here: Here,
  inspection: Inspection,
  { only, onlyMissing, snapshot }: Pick<Destination, "onlyMissing"> & { only: string[]; snapshot: string | undefined },
): Promise<Map<string, string[]>> {
  const line = snapshot === undefined ? lineOf(context, here) : [snapshot];
  const { snapshots } = readWorkspace(context.store, here.workspaceId);
  const others = snapshots.filter((one) => snapshot === undefined && !isUndoSnapshot(one) && !line.includes(one.id));
  const sources = new Map<string, string[]>();
  const unseen = new Set<string>();
  let [open, lastSeen] = [only, ""];
  for (const id of [...line, ...others.map((one) => one.id).reverse()]) {
    if (!line.includes(id)) open = open.filter((name) => !inspection.entries.some(({ path }) => path === name));
    if (open.length === 0) break;
    await withSnapshotOf(context, here, id, async (destination) => {
      const { entries, manifest } = destination.wanted;
      const meant = entries.filter(({ path }) => open.some((name) => isWithin(path, name)));
      const seen = JSON.stringify([manifest.leftOut, meant.map((one) => [one.path, one.mode, one.sha256, one.target])]);
      if (seen === lastSeen) return;
      lastSeen = seen;
      const isLeftOut = leftOutTest(manifest.leftOut?.filter(({ reason }) => reason !== "worktree"));
      // What an undo snapshot left out was not changed, so there is nothing to take back.
      if (!isUndoSnapshot(manifest)) for (const name of open.filter(isLeftOut)) unseen.add(name);
      // Nothing is known of a path in a snapshot that left it out. That an older one lacks it is no cause to delete it.
      const asked = open.filter((name) => !unseen.has(name) || meant.some(({ path }) => path === name));
      if (asked.length === 0) return;
      const plan = await planFor(context, { ...destination, only: asked, onlyMissing }, inspection);
      requireNotApart(plan, asked);
      const found = await differingPaths(context, plan);
      if (found.length > 0) sources.set(destination.snapshotId, found);
      open = open.filter((name) => !found.includes(name));
    });
  }
  const lacking = open.find((name) => unseen.has(name));
  if (lacking === undefined || onlyMissing) return sources;
  const name = displayPath(inspection.roots, lacking);
  const hint = "install or make it again; a snapshot that is taken with --keep holds such files too";
  const which = snapshot === undefined ? "checkpoints have" : "that snapshot has";
  throw new WsArchiveError("NO_SUCH_FILE", `${which} left out ${quote(name)}, so it cannot be put back`, hint);
}

function requireNotApart({ own, areas }: Plan, names: string[]): void {
  const folder = own.apart.find((top) => names.some((name) => isWithin(name, top)));
  if (folder === undefined) return;
  const path = homeOf(areas, folder);
  const hint = `run it inside ${shellWord(path)}`;
  throw new WsArchiveError("USAGE", `${quote(path)} is a workspace of its own`, hint, { paths: [path] });
}
