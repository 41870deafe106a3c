// A workspace's lines of work: which snapshot went on from which, and what each step on the way lost.
import type { Context } from "../call/context.js";
import { ignoring, ignoringAll, UNOPENED } from "../report/expected.js";
import { compareSnapshotIds } from "../store/layout.js";
import { type Bridge, recordsOf, type SnapshotRecord, type Workspace, type WorkspaceRecord } from "../store/records.js";
import { addTo } from "../system/lists.js";
import { type Inventory, type Pieces, readInventory } from "../work/inventory.js";
import { compareStep, type Step, slotsOf } from "../work/step.js";

/** Inventories are kept until they hold this many entries together. */
const ENTRIES_KEPT = 300_000;
/** A file that is put back to what it was within this many steps has been reverted. */
const LOOK_BACK = 8;

/** Steps are small, and both the choice of snapshots and their deletion ask for them. */
const knownSteps = new WeakMap<Workspace, Map<string, Step | undefined>>();

export class Lineage {
  readonly #context: Context;
  readonly #workspace: Workspace;
  readonly #records: Map<string, SnapshotRecord>;
  readonly #children = new Map<string, string[]>();
  readonly #steps: Map<string, Step | undefined>;
  /** The least recently used first. */
  readonly #inventories = new Map<string, Inventory | undefined>();

  constructor(context: Context, workspace: Workspace) {
    this.#context = context;
    this.#workspace = workspace;
    this.#records = new Map(recordsOf(workspace).map((record) => [record.id, record]));
    for (const id of this.#records.keys()) addTo(this.#children, this.parentOf(id) ?? "", id);
    this.#steps = knownSteps.get(workspace) ?? new Map();
    knownSteps.set(workspace, this.#steps);
  }

  /** By the records, which only nominate. It leads over snapshots that were deleted, where a bridge allows. */
  parentOf(id: string): string | undefined {
    const named = this.#records.get(id)?.parent;
    const bridge = this.#workspace.spans?.find((other) => other.id === named);
    const parent = bridge ? bridge.parent : named;
    // A parent has the lower number, so no record can lead in a circle.
    return parent !== undefined && this.#records.has(parent) && compareSnapshotIds(parent, id) < 0 ? parent : undefined;
  }

  /** Its parent, that one's parent, and so on. */
  ancestorsOf(id: string): string[] {
    const line: string[] = [];
    for (let at = this.parentOf(id); at !== undefined; at = this.parentOf(at)) line.push(at);
    return line;
  }

  childrenOf(id: string): string[] {
    return this.#children.get(id) ?? [];
  }

  /** Undefined if the snapshot does not open. */
  async inventoryOf(id: string): Promise<Inventory | undefined> {
    const kept = this.#inventories;
    const inventory = kept.has(id)
      ? kept.get(id)
      : await readInventory(this.#context, this.#workspace.id, id).catch(ignoring(UNOPENED));
    kept.delete(id);
    let size = [...kept.values()].reduce((sum, other) => sum + (other?.entries.size ?? 0), 0);
    for (const [oldest, other] of kept) {
      if (kept.size <= 2 || (size <= ENTRIES_KEPT && kept.size <= 4 * LOOK_BACK)) break;
      kept.delete(oldest);
      size -= other?.entries.size ?? 0;
    }
    return kept.set(id, inventory).get(id);
  }

  /**
   * The descendants in which some of `work` has gone on at every step, each with the slots of those pieces, and every
   * one before its own descendants. It looks no further than one for which `isEnd` holds.
   */
  async *descendantsWith(
    id: string,
    work: Pieces,
    isEnd: (id: string) => Promise<boolean>,
  ): AsyncGenerator<{ id: string; slots: Set<string> }> {
    const torn = new Set(work.files.flatMap(({ path, restless }) => (restless ? path : [])));
    const queue = [{ id, open: slotsOf(work), settled: [] as string[] }];
    for (const { id: parent, open: before, settled: settledBefore } of queue) {
      for (const child of this.childrenOf(parent)) {
        const step = await this.#stepTo(child);
        if (!step) continue;
        const reverted = await this.#revertedIn(child);
        const left = before.filter((slot) => !step.lost.has(slot) && !reverted.includes(slot));
        const settled = settledBefore.concat(left.filter((slot) => step.settled.has(slot)));
        const open = left.filter((slot) => !step.settled.has(slot));
        if (open.length + settled.length === 0) continue;
        const whole = open.filter((slot) => !step.restless.has(slot) || torn.has(slot));
        yield { id: child, slots: new Set([...settled, ...whole]) };
        if (!(await isEnd(child))) queue.push({ id: child, open, settled });
      }
    }
  }

  /**
   * What the record must say once the snapshots in `going` are gone. A bridge leads over them, or all before the gap
   * would stay for ever as the end of a line. There is none where that would hide a step that lost some work.
   */
  async findBridges(going: Set<string>): Promise<Bridge[]> {
    const bridges: Bridge[] = [];
    const heirs = [...this.#records.keys()].filter((id) => !going.has(id));
    for (const id of heirs) {
      const line = this.ancestorsOf(id);
      const named = this.#records.get(id)?.parent;
      if (named === undefined || !line.slice(0, LOOK_BACK + 1).some((other) => going.has(other))) continue;
      const gap = line.slice(0, line.findIndex((other) => !going.has(other)) + 1);
      const parent = gap.at(-1);
      if (parent === undefined) continue;
      const isWhole = await this.#showsEveryLoss(parent, [id, ...gap.slice(0, -1)]).catch(ignoringAll);
      if (!isWhole || gap.length > 1) bridges.push({ id: named, parent: isWhole ? parent : undefined });
    }
    for (const { parent: id } of this.#workspace.checkouts) {
      const line = id !== undefined && going.has(id) ? [id, ...this.ancestorsOf(id)] : [];
      const at = line.findIndex((other) => !going.has(other));
      if (at > 0 && (await this.#lostSince(line[at] as string, line.slice(0, at)).catch(ignoringAll))?.length === 0)
        bridges.push({ id: id as string, parent: line[at] });
    }
    // Several may name one parent, and the most wary holds for all.
    return bridges.sort((a, b) => Number(a.parent !== undefined) - Number(b.parent !== undefined));
  }

  /** Whether a single step from `ancestor` to the first of `line` would lose all that the steps to those of `line` did. */
  async #showsEveryLoss(ancestor: string, line: string[]): Promise<boolean> {
    const lost = await this.#lostSince(ancestor, line);
    if (!lost?.length) return lost !== undefined;
    const [before, after] = [await this.inventoryOf(ancestor), await this.inventoryOf(line[0] as string)];
    const direct = before && after && (await compareStep(this.#context, before, after));
    return lost.every((slot) => direct?.lost.has(slot));
  }

  /** The slots of an ancestor's work that the steps to those of `line`, newest first, lost. Undefined if that is unknown. */
  async #lostSince(ancestor: string, line: string[]): Promise<string[] | undefined> {
    const inventory = await this.inventoryOf(ancestor);
    if (!inventory) return undefined;
    const open = new Set(slotsOf(inventory.work));
    const lost: string[] = [];
    for (const id of line.toReversed()) {
      const step = await this.#stepTo(id);
      if (!step) return undefined;
      for (const slot of [...step.lost, ...(await this.#revertedIn(id))]) if (open.delete(slot)) lost.push(slot);
      for (const slot of step.settled) open.delete(slot);
    }
    return lost;
  }

  /** From its parent. Undefined if either does not open, or its own manifest names another parent. */
  async #stepTo(id: string): Promise<Step | undefined> {
    if (this.#steps.has(id)) return this.#steps.get(id);
    const parent = this.parentOf(id);
    const before = parent === undefined ? undefined : await this.inventoryOf(parent);
    const after = before && (await this.inventoryOf(id));
    const isChild = before && after && after.manifest.parent === this.#records.get(id)?.parent;
    return this.#steps.set(id, isChild ? await compareStep(this.#context, before, after) : undefined).get(id);
  }

  /** The files that the step to a snapshot put back to an earlier content. One that only goes to and fro loses nothing. */
  async #revertedIn(id: string): Promise<string[]> {
    const rewritten = [...((await this.#stepTo(id))?.rewritten ?? [])];
    const earlier: (Step | undefined)[] = [];
    for (let at = this.parentOf(id); at && rewritten.length > 0 && earlier.length < LOOK_BACK; at = this.parentOf(at))
      earlier.push(await this.#stepTo(at));
    const had = (path: string, hash?: string): boolean =>
      earlier.some((step) => step?.rewritten.get(path)?.from === hash);
    return rewritten.flatMap(([path, { from, to }]) => (from !== to && had(path, to) && !had(path, from) ? path : []));
  }
}

/** It keeps only the bridges that something still leads over. */
export function addBridges(record: WorkspaceRecord, added: Bridge[]): void {
  const named = new Set([...record.snapshots, ...record.checkouts].map(({ parent }) => parent));
  const isThere = (id: string | undefined): boolean => record.snapshots.some((line) => line.id === id);
  const bridges = [...added, ...(record.spans ?? [])]
    .filter(({ id }, at, all) => named.has(id) && all.findIndex((other) => other.id === id) === at)
    .filter(({ id, parent }) => isThere(parent ?? id));
  record.spans = bridges.length > 0 ? bridges : undefined;
}
