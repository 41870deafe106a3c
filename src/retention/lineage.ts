// A workspace's lines of work: which snapshot went on from which, and what each step on the way lost.
import type { Context } from "../call/context.js";
import { ignoring, ignoringAll, UNOPENED } from "../report/expected.js";
import type { Entry } from "../snapshot/entry.js";
import { compareSnapshotIds } from "../store/layout.js";
import { type Bridge, recordsOf, type SnapshotRecord, type Workspace, type WorkspaceRecord } from "../store/records.js";
import { addTo } from "../system/lists.js";
import { isSameFile } from "../work/in-snapshot.js";
import { type Inventory, type Pieces, readInventory } from "../work/inventory.js";
import { compareStep, type Step, slotsOf } from "../work/step.js";
import { readVersions, type Versions } from "./versions.js";

/** Inventories are kept until there are this many, or they hold this many entries together. */
const KEPT = { inventories: 32, entries: 300_000 };

/** Both the choice of snapshots and their deletion ask for these. */
interface Learnt {
  steps: Map<string, Step | undefined>;
  versions?: Promise<Versions>;
}

const learnt = new WeakMap<Workspace, Learnt>();

export class Lineage {
  readonly #context: Context;
  readonly #workspace: Workspace;
  readonly #records: Map<string, SnapshotRecord>;
  readonly #children = new Map<string, string[]>();
  readonly #learnt: Learnt;
  /** The least recently used first. */
  readonly #inventories = new Map<string, Inventory | undefined>();

  constructor(context: Context, workspace: Workspace) {
    this.#context = context;
    this.#workspace = workspace;
    this.#records = new Map(recordsOf(workspace).map((record) => [record.id, record]));
    for (const id of this.#records.keys()) addTo(this.#children, this.parentOf(id) ?? "", id);
    this.#learnt = learnt.get(workspace) ?? { steps: new Map() };
    learnt.set(workspace, this.#learnt);
  }

  /** By the records, which only nominate. It leads over snapshots that were deleted, where a bridge allows. */
  parentOf(id: string): string | undefined {
    const parent = this.#meantBy(this.#records.get(id)?.parent);
    // A parent has the lower number, so no record can lead in a circle.
    return parent !== undefined && compareSnapshotIds(parent, id) < 0 ? parent : undefined;
  }

  #meantBy(named: string | undefined): string | undefined {
    const bridge = this.#workspace.spans?.find((other) => other.id === named);
    const id = bridge ? bridge.parent : named;
    return id !== undefined && this.#records.has(id) ? id : undefined;
  }

  /** Its parent, that one's parent, and so on. */
  #ancestorsOf(id: string): string[] {
    const line: string[] = [];
    for (let at = this.parentOf(id); at !== undefined; at = this.parentOf(at)) line.push(at);
    return line;
  }

  childrenOf(id: string): string[] {
    return this.#children.get(id) ?? [];
  }

  /** Whether its versions could not be read just now, so that no bridge could note a revert to one of them. */
  async isUnread(id: string): Promise<boolean> {
    // With no versions at all, `findBridges` doubts every step anyway.
    return (await this.#versions().catch(ignoringAll))?.unread.includes(id) ?? false;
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
      if (kept.size <= 2 || (size <= KEPT.entries && kept.size <= KEPT.inventories)) break;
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
        const lost = await this.#lostIn(step, child, before);
        const left = before.filter((slot) => !lost.has(slot));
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
    const staying = [...this.#records.values()].filter(({ id }) => !going.has(id));
    // A step is known for a revert by an earlier snapshot, and that one may be going.
    const hasSteps = staying.some(({ id }) => this.parentOf(id) !== undefined);
    const heirs = hasSteps ? (await this.#versions().catch(ignoringAll))?.heirsOf(going) : undefined;
    for (const { id, parent: named } of staying) {
      const line = this.#ancestorsOf(id);
      const at = line.findIndex((other) => !going.has(other));
      if (named === undefined || at < 0 || (at === 0 && heirs?.has(id) === false)) continue;
      const parent = line[at] as string;
      const isWhole = await this.#showsEveryLoss(parent, [id, ...line.slice(0, at)], going).catch(ignoringAll);
      if (!isWhole || at > 0) bridges.push({ id: named, parent: isWhole ? parent : undefined });
    }
    for (const { parent: named } of this.#workspace.checkouts) {
      const id = this.#meantBy(named);
      if (named === undefined || id === undefined || !going.has(id)) continue;
      const line = [id, ...this.#ancestorsOf(id)];
      const at = line.findIndex((other) => !going.has(other));
      const lost = at > 0 ? await this.#lostSince(line[at] as string, line.slice(0, at)).catch(ignoringAll) : undefined;
      bridges.push({ id: named, parent: lost?.length === 0 ? line[at] : undefined });
    }
    // Several may name one parent, and the most wary holds for all.
    return bridges.sort((a, b) => Number(a.parent !== undefined) - Number(b.parent !== undefined));
  }

  /**
   * Whether, with those in `going` gone, a single step from `ancestor` to the first of `line` would lose all that the
   * steps to those of `line` did.
   */
  async #showsEveryLoss(ancestor: string, line: string[], going: Set<string>): Promise<boolean> {
    const lost = await this.#lostSince(ancestor, line);
    if (!lost?.length) return lost !== undefined;
    const heir = line[0] as string;
    const [before, after] = [await this.inventoryOf(ancestor), await this.inventoryOf(heir)];
    if (!before || !after) return false;
    const shown = await this.#lostIn(await compareStep(this.#context, before, after), heir, lost, going);
    // A file that went to and fro, and is as it was, has lost nothing.
    const isAsBefore = ([old, now]: (Entry | undefined)[]): boolean => old !== undefined && isSameFile(old, now);
    return lost.every((slot) => shown.has(slot) || isAsBefore([before, after].map(({ entries }) => entries.get(slot))));
  }

  /** The slots of an ancestor's work that the steps to those of `line`, newest first, lost. Undefined if that is unknown. */
  async #lostSince(ancestor: string, line: string[]): Promise<string[] | undefined> {
    const inventory = await this.inventoryOf(ancestor);
    if (!inventory) return undefined;
    let open = slotsOf(inventory.work);
    let all: string[] = [];
    for (const id of line.toReversed()) {
      const step = await this.#stepTo(id);
      if (!step) return undefined;
      const lost = await this.#lostIn(step, id, open);
      all = all.concat([...lost]);
      open = open.filter((slot) => !lost.has(slot) && !step.settled.has(slot));
    }
    return all;
  }

  /** From its parent. Undefined if either does not open, or its own manifest names another parent. */
  async #stepTo(id: string): Promise<Step | undefined> {
    const { steps } = this.#learnt;
    if (steps.has(id)) return steps.get(id);
    const parent = this.parentOf(id);
    const before = parent === undefined ? undefined : await this.inventoryOf(parent);
    const after = before && (await this.inventoryOf(id));
    const isChild = before && after && after.manifest.parent === this.#records.get(id)?.parent;
    return steps.set(id, isChild ? await compareStep(this.#context, before, after) : undefined).get(id);
  }

  /**
   * Those of `slots` that a step to the snapshot `id` lost, or put back to what an earlier snapshot holds or may hold.
   * With `going`, those that it is sure to show as lost once these have gone.
   */
  async #lostIn({ lost, rewritten }: Step, id: string, slots: string[], going?: Set<string>): Promise<Set<string>> {
    const versions = slots.some((slot) => rewritten.has(slot)) ? await this.#versions() : undefined;
    const isInDoubt = !going && versions?.unread.some((other) => compareSnapshotIds(other, id) < 0);
    const isReverted = (version?: string) => version && (isInDoubt || versions?.isKnownBefore(id, version, going));
    return new Set(slots.filter((slot) => lost.has(slot) || isReverted(rewritten.get(slot))));
  }

  #versions(): Promise<Versions> {
    this.#learnt.versions ??= readVersions(this.#context, this.#workspace);
    return this.#learnt.versions;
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
