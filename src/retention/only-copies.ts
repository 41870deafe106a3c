// Which snapshots may hold the only copy of some work. `prune`, `forget` and `list` all ask here. A snapshot is no only
// copy if a descendant stays and reads back, or if every piece of its work is in what stays. In doubt, it is one.
import { checkSnapshot, type LayerChecks } from "../browse/check.js";
import type { Context } from "../call/context.js";
import { withSnapshot } from "../call/open.js";
import { compareSnapshotIds, layerFile, snapshotFile } from "../store/layout.js";
import { type SnapshotRecord, snapshotIdsOf, type Workspace } from "../store/records.js";
import * as fs from "../system/fs.js";
import { filterPaced } from "../system/threads/pace.js";
import { Lineage } from "./lineage.js";
import { isWholeCheckout, lastingCheckouts } from "./stand-ins.js";
import { unlessUnreadable } from "./unreadable.js";
import { findUnreached } from "./work/commits.js";
import { notInCheckout } from "./work/in-checkout.js";
import { notInSnapshot } from "./work/in-snapshot.js";
import { countPieces, type Inventory, readInventory, type Work } from "./work/inventory.js";

/**
 * `unreadable`: it does not open. `successor-unreadable`: a descendant would take its place, and does not read back.
 * `newest`: it is its workspace's last, and no checkout is on disk. The others hold work that is nowhere else.
 * `never-restored`: its checkout was removed and never fully restored, or that is unknown. `last-of-checkout`: its
 * checkout was kept, and has since gone. `unique-work`: any other case, such as a checkout that was cleaned since.
 */
export type OnlyCopy =
  "unreadable" | "successor-unreadable" | "newest" | "never-restored" | "last-of-checkout" | "unique-work";

export interface Verdict {
  onlyCopies: Map<string, OnlyCopy>;
  /** Those that are no only copy, and must stay because they make an ancestor history. */
  successors: Set<string>;
}

export interface Question {
  /** The snapshots that would go. All others stay. */
  going: string[];
  /** They go whatever the answer is, as with `forget`. So none stays as a successor. */
  isSettled?: boolean | undefined;
  /** Let a workspace's last snapshot go too, if it holds no work. */
  noWork?: boolean | undefined;
  /** What is known of layers. Share it between the workspaces of one call. Without it, they need only be there. */
  layers?: LayerChecks | undefined;
}

interface Trial extends Question {
  context: Context;
  workspace: Workspace;
  lineage: Lineage;
  checkouts: string[];
  staying: Set<string>;
  /** Those that can go because a checkout has their work. */
  onDisk: Set<string>;
  successors: Set<string>;
  readBacks: Map<string, boolean>;
  inventories: Map<string, Inventory | undefined>;
}

/** Work is looked for in this many of the newest snapshots that stay, and as many of the nearest. */
const HOLDERS = 4;

export async function findOnlyCopies(context: Context, workspace: Workspace, question: Question): Promise<Verdict> {
  const trial: Trial = {
    ...question,
    context,
    workspace,
    lineage: new Lineage(context, workspace),
    checkouts: lastingCheckouts(context.store, workspace),
    staying: new Set(snapshotIdsOf(workspace).filter((id) => !question.going.includes(id))),
    onDisk: new Set(),
    successors: new Set(),
    readBacks: new Map(),
    inventories: new Map(),
  };
  const onlyCopies = new Map<string, OnlyCopy>();
  // Newest first: one that has to stay makes its ancestors history, and they need not be compared at all.
  for (const id of question.going.toSorted(compareSnapshotIds).reverse()) {
    const reason = await judge(trial, id);
    if (reason === undefined) continue;
    onlyCopies.set(id, reason);
    trial.staying.add(id);
  }
  return { onlyCopies, successors: trial.successors };
}

async function judge(trial: Trial, id: string): Promise<OnlyCopy | undefined> {
  const { workspace, checkouts, staying, onDisk } = trial;
  const record = workspace.snapshots.find((record) => record.id === id);
  if (!record) return "unreadable";
  if (await findSuccessor(trial, id, staying)) return undefined;
  const isLast = record === workspace.snapshots.at(-1) && !checkouts.some((path) => isWholeCheckout(path, record));
  if (isLast && !trial.noWork) return wasRemoved(record) ? "never-restored" : "newest";

  const inventory = await inventoryOf(trial, id);
  const work = inventory && (await unlessUnreadable(unpushedWork(trial.context, inventory)));
  if (work && countPieces(work) === 0) return undefined;
  if (inventory && work && !isLast && (await unlessUnreadable(isElsewhere(trial, inventory, work)))) {
    onDisk.add(id);
    return undefined;
  }
  const successor = trial.isSettled ? undefined : await findSuccessor(trial, id, onDisk);
  if (successor === undefined) return work ? reasonToKeep(trial, record, isLast) : "unreadable";
  trial.successors.add(successor);
  staying.add(successor);
  return undefined;
}

async function unpushedWork(context: Context, inventory: Inventory): Promise<Work> {
  return { ...inventory.work, commits: await findUnreached(context, inventory, inventory.work.commits) };
}

async function findSuccessor(trial: Trial, id: string, among: Set<string>): Promise<string | undefined> {
  for (const other of [...among].sort(compareSnapshotIds).reverse())
    if ((await trial.lineage.carriesOn(other, id)) && (await readsBack(trial, other))) return other;
  return undefined;
}

async function isElsewhere(trial: Trial, inventory: Inventory, work: Work): Promise<boolean> {
  const { context, inventories } = trial;
  let left = work;
  for (const path of trial.checkouts)
    if (countPieces(left) > 0) left = await notInCheckout(context, inventory, left, path);
  const holders = holdersOf(trial, inventory.snapshotId);
  for (const id of holders) {
    const holder = countPieces(left) > 0 ? await inventoryOf(trial, id) : undefined;
    const rest = holder ? await notInSnapshot(context, inventory, left, holder) : left;
    if (countPieces(rest) < countPieces(left) && (await readsBack(trial, id))) left = rest;
  }
  for (const id of inventories.keys()) if (id !== inventory.snapshotId && !holders.has(id)) inventories.delete(id);
  return countPieces(left) === 0;
}

function holdersOf({ staying }: Trial, id: string): Set<string> {
  const distance = (other: string): number => Math.abs(Number.parseInt(other, 10) - Number.parseInt(id, 10));
  const newest = [...staying].sort(compareSnapshotIds).reverse();
  const nearest = newest.toSorted((a, b) => distance(a) - distance(b));
  return new Set([...newest.slice(0, HOLDERS), ...nearest.slice(0, HOLDERS)]);
}

async function inventoryOf({ context, workspace, inventories }: Trial, id: string): Promise<Inventory | undefined> {
  if (!inventories.has(id)) inventories.set(id, await unlessUnreadable(readInventory(context, workspace.id, id)));
  return inventories.get(id);
}

/** An offloaded snapshot has no file here, and so does not. */
async function readsBack({ context, workspace, layers, readBacks }: Trial, id: string): Promise<boolean> {
  if (!readBacks.has(id)) {
    const file = snapshotFile(context.store, workspace.id, id);
    readBacks.set(
      id,
      layers ? !(await checkSnapshot(context, file, layers)).problem : await ownFileReadsBack(context, file),
    );
  }
  return readBacks.get(id) as boolean;
}

async function ownFileReadsBack(context: Context, file: string): Promise<boolean> {
  const reading = withSnapshot(context, file, async (reader) => {
    await reader.verify(await filterPaced(await reader.entries(), ({ layer }) => layer === undefined), context);
    return reader.manifest.layers.every((id) => fs.exists(layerFile(context.store, id)));
  });
  return (await unlessUnreadable(reading)) ?? false;
}

async function reasonToKeep(trial: Trial, record: SnapshotRecord, isLast: boolean): Promise<OnlyCopy> {
  const { workspace, lineage, staying, checkouts } = trial;
  for (const other of [...staying, ...workspace.missing.map(({ id }) => id)])
    if (lineage.ancestorsOf(other).includes(record.id) && !(await readsBack(trial, other)))
      return "successor-unreadable";
  if (wasRemoved(record)) return "never-restored";
  if (isLast) return "newest";
  const goesOn = workspace.checkouts.some(
    ({ path, identity }) => identity === record.checkout && checkouts.includes(path),
  );
  return record.fate === "kept" && !goesOn ? "last-of-checkout" : "unique-work";
}

function wasRemoved({ fate }: SnapshotRecord): boolean {
  return fate === "removed" || fate === "unknown";
}
