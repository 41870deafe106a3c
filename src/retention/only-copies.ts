// What goes with a snapshot. `prune`, `forget` and `list` all ask here. Each piece of its work must be shown to be
// elsewhere, or to be an earlier version of what a descendant has. Otherwise it is an only copy, as it is in doubt.

import type { Context } from "../call/context.js";
import { checkSnapshot } from "../call/open.js";
import { ignoring, UNOPENED } from "../report/expected.js";
import type { LayerChecks } from "../snapshot/verify.js";
import { compareSnapshotIds, layerFile, snapshotFile } from "../store/layout.js";
import { isUndoSnapshot, lastSnapshot } from "../store/order.js";
import { type SnapshotRecord, snapshotIdsOf, type Workspace } from "../store/records.js";
import * as fs from "../system/fs.js";
import { filterCommits, findUnpushed } from "../work/commits.js";
import { notInCheckout } from "../work/in-checkout.js";
import { notInSnapshot } from "../work/in-snapshot.js";
import { countPieces, type Inventory, type Pieces } from "../work/inventory.js";
import { nameWork, type WorkNames } from "../work/names.js";
import { slotsOf, splitBySlots } from "../work/step.js";
import { Lineage } from "./lineage.js";
import { isWholeCheckout, lastingCheckouts } from "./stand-ins.js";

/**
 * `unreadable`: it does not open. `successor-unreadable`: a descendant might take its place, and does not read back.
 * `newest`: it is its workspace's last, and no checkout is on disk. The others hold work that is nowhere else.
 * `never-restored`: its checkout was removed and never fully restored, or that is unknown. `last-of-checkout`: its
 * checkout was kept, and has since gone. `unique-work`: any other case, such as a checkout that was cleaned since.
 */
export type OnlyCopy =
  "unreadable" | "successor-unreadable" | "newest" | "never-restored" | "last-of-checkout" | "unique-work";

export interface Verdict {
  /** Why it must stay. A `successor` is no only copy, but an ancestor goes because it has gone on from that. */
  reason?: OnlyCopy | "successor" | undefined;
  /** The work that is nowhere else. */
  holds?: WorkNames | undefined;
  /** The work that is nowhere else either, but of which a descendant has a later version. */
  earlierVersions?: WorkNames | undefined;
}

/** Work is looked for in this many of the nearest snapshots that stay, and as many of the newest. */
const HOLDERS = 4;

export function isOnlyCopy({ reason, holds }: Verdict): boolean {
  return reason === "unreadable" || holds !== undefined;
}

export class Judge {
  readonly #context: Context;
  readonly #workspace: Workspace;
  readonly #layers: LayerChecks | undefined;
  readonly #lineage: Lineage;
  readonly #checkouts: string[];
  readonly #readBacks = new Map<string, boolean>();
  /** The workspace's last snapshot, if no checkout on disk can take its place. */
  readonly last: SnapshotRecord | undefined;

  /** Share `layers` between the workspaces of one call. Without it, the layers of what stays need only be there. */
  constructor(context: Context, workspace: Workspace, layers?: LayerChecks) {
    this.#context = context;
    this.#workspace = workspace;
    this.#layers = layers;
    this.#lineage = new Lineage(context, workspace);
    this.#checkouts = lastingCheckouts(context.store, workspace);
    const last = lastSnapshot(workspace.snapshots);
    this.last = last && this.#checkouts.some((path) => isWholeCheckout(path, last)) ? undefined : last;
  }

  /** Of deleting one snapshot while all others stay. */
  alone(id: string): Promise<Verdict> {
    return this.#judge(id, new Set(snapshotIdsOf(this.#workspace).filter((other) => other !== id)));
  }

  /**
   * Of deleting them all. Newest first, so that of several that hold a piece, the last is the only copy. With
   * `isSettled` they go whatever the answer is. Otherwise those with a reason stay, and so does `last`.
   */
  async together(going: string[], isSettled = false): Promise<Map<string, Verdict>> {
    const verdicts = new Map<string, Verdict>();
    const isLast = (id: string): boolean => !isSettled && id === this.last?.id;
    const staying = new Set(snapshotIdsOf(this.#workspace).filter((id) => !going.includes(id)));
    const order = going.toSorted((a, b) => Number(isLast(b)) - Number(isLast(a)) || compareSnapshotIds(b, a));
    for (const id of order) {
      let verdict = await this.#judge(id, staying);
      const successor = verdict.holds && !isSettled && !isLast(id) ? await this.#findSuccessor(id, staying) : undefined;
      if (successor !== undefined) {
        verdicts.set(successor, { reason: "successor" });
        verdict = await this.#judge(id, staying.add(successor));
      }
      if (isLast(id) && this.last) verdict.reason = wasRemoved(this.last) ? "never-restored" : "newest";
      if (!isSettled && !verdict.reason && (await this.#lineage.isUnread(id))) verdict = { reason: "unreadable" };
      if (verdict.reason !== undefined) staying.add(id);
      verdicts.set(id, verdict);
    }
    return verdicts;
  }

  async #judge(id: string, staying: Set<string>): Promise<Verdict> {
    const record = this.#workspace.snapshots.find((other) => other.id === id);
    const inventory = record && (await this.#lineage.inventoryOf(id));
    const only = inventory && (await this.#nowhereElse(inventory, staying).catch(ignoring(UNOPENED)));
    if (!only) return { reason: "unreadable" };
    const superseded = new Set<string>();
    const supersedes = async (other: string): Promise<boolean> => staying.has(other) && this.#maySupersede(other);
    const wanted = new Set(slotsOf(only)).size;
    for await (const descendant of wanted > 0 ? this.#lineage.descendantsWith(id, only, supersedes) : []) {
      if (await supersedes(descendant.id)) for (const slot of descendant.slots) superseded.add(slot);
      if (superseded.size === wanted) break;
    }
    const [earlierVersions, holds] = splitBySlots(only, superseded).map((pieces) =>
      countPieces(pieces) > 0 ? nameWork(inventory, pieces) : undefined,
    );
    return { reason: holds && (await this.#reasonToKeep(record, staying)), holds, earlierVersions };
  }

  async #nowhereElse(inventory: Inventory, staying: Set<string>): Promise<Pieces> {
    const context = this.#context;
    const id = inventory.snapshot.snapshotId;
    let left = inventory.work;
    let hasAsked = false;
    async function dropPushed(): Promise<void> {
      const ask = async (gitDir: string, oids: string[]) => (await findUnpushed(context, inventory, gitDir, oids)).tips;
      if (!hasAsked) left = { ...left, commits: await filterCommits(left.commits, ask) };
      hasAsked = true;
    }
    for (const other of holdersOf(id, staying)) {
      const holder = countPieces(left) > 0 ? await this.#lineage.inventoryOf(other) : undefined;
      const rest = holder ? await notInSnapshot(context, inventory, left, holder) : left;
      if (countPieces(rest) < countPieces(left) && (await this.#readsBack(other))) left = rest;
      // The nearest mostly has every commit, which spares starting git.
      await dropPushed();
    }
    await dropPushed();
    for (const path of id === this.last?.id ? [] : this.#checkouts)
      if (countPieces(left) > 0) left = await notInCheckout(context, inventory, left, path);
    return left;
  }

  /** The newest descendant that could go too, and whose staying would let this one go. */
  async #findSuccessor(id: string, staying: Set<string>): Promise<string | undefined> {
    const inventory = (await this.#lineage.inventoryOf(id)) as Inventory;
    const only = await this.#nowhereElse(inventory, staying);
    const found: string[] = [];
    for await (const { id: other, slots } of this.#lineage.descendantsWith(id, only, async () => false))
      if (!staying.has(other) && countPieces(splitBySlots(only, slots)[1]) === 0) found.push(other);
    for (const other of found.sort(compareSnapshotIds).reverse()) if (await this.#maySupersede(other)) return other;
    return undefined;
  }

  async #maySupersede(id: string): Promise<boolean> {
    const record = this.#workspace.snapshots.find((other) => other.id === id);
    return record !== undefined && !isUndoSnapshot(record) && this.#readsBack(id);
  }

  /** An offloaded snapshot has no file here, and so does not. */
  async #readsBack(id: string): Promise<boolean> {
    const known = this.#readBacks.get(id);
    if (known !== undefined) return known;
    const { store } = this.#context;
    const file = snapshotFile(store, this.#workspace.id, id);
    const { problem, manifest } = await checkSnapshot(this.#context, file, this.#layers);
    const isWhole = !problem && (manifest?.layers ?? []).every((layer) => fs.exists(layerFile(store, layer)));
    this.#readBacks.set(id, isWhole);
    return isWhole;
  }

  async #reasonToKeep(record: SnapshotRecord, staying: Set<string>): Promise<OnlyCopy> {
    const children = this.#lineage.childrenOf(record.id);
    const isKept = (id: string): boolean => staying.has(id) || this.#workspace.missing.some((other) => other.id === id);
    for (const child of children.filter(isKept)) if (!(await this.#readsBack(child))) return "successor-unreadable";
    if (wasRemoved(record)) return "never-restored";
    if (record === this.last) return "newest";
    const isLastOfCheckout = record.fate === "kept" && children.length === 0 && !isUndoSnapshot(record);
    return isLastOfCheckout && this.#checkouts.length === 0 ? "last-of-checkout" : "unique-work";
  }
}

/** Later ones before earlier ones at the same distance. */
function holdersOf(id: string, staying: Set<string>): Set<string> {
  const distance = (other: string): number => Math.abs(Number.parseInt(other, 10) - Number.parseInt(id, 10));
  const newest = [...staying].sort(compareSnapshotIds).reverse();
  const nearest = newest.toSorted((a, b) => distance(a) - distance(b));
  return new Set([...nearest.slice(0, HOLDERS), ...newest.slice(0, HOLDERS)]);
}

function wasRemoved({ fate }: SnapshotRecord): boolean {
  return fate === "removed" || fate === "unknown";
}
