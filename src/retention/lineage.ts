// Whether one snapshot of a workspace carries on another's line of work, so that the other is only history.
import type { Context } from "../call/context.js";
import type { Entry } from "../snapshot/entry.js";
import { isDamaged } from "../snapshot/git-record.js";
import type { Manifest } from "../snapshot/manifest.js";
import { compareSnapshotIds } from "../store/layout.js";
import type { SnapshotRecord, Workspace } from "../store/records.js";
import { parentOf } from "../system/names.js";
import { eachPaced } from "../system/threads/pace.js";
import { unlessUnreadable } from "./unreadable.js";
import { viewStored } from "./work/inventory.js";

interface Outline {
  manifest: Manifest;
  /** The topmost entries that were excluded. */
  excluded: Set<string>;
  /** The files that never rested while they were read, and so may be torn. */
  restless: string[];
}

export class Lineage {
  readonly #context: Context;
  readonly #workspace: Workspace;
  readonly #records: Map<string, SnapshotRecord>;
  readonly #outlines = new Map<string, Promise<Outline | undefined>>();

  constructor(context: Context, workspace: Workspace) {
    this.#context = context;
    this.#workspace = workspace;
    this.#records = new Map([...workspace.snapshots, ...workspace.missing].map((record) => [record.id, record]));
  }

  /** By the records, which only nominate: its parent, that one's parent, and so on. */
  ancestorsOf(id: string): string[] {
    const line: string[] = [];
    for (let at = this.#parentOf(id); at !== undefined; at = this.#parentOf(at)) line.push(at);
    return line;
  }

  /** Whether the snapshots' own manifests show that `id` descends from `ancestor`, and lost nothing on the way. */
  async carriesOn(id: string, ancestor: string): Promise<boolean> {
    if (!this.ancestorsOf(id).includes(ancestor)) return false;
    const earlier = await this.#outlineOf(ancestor);
    for (let at = id, child: string | undefined; at !== ancestor; child = at, at = this.#parentOf(at) as string) {
      const outline = await this.#outlineOf(at);
      if (outline && outline.manifest.parent !== this.#records.get(at)?.parent) return false;
      // What a checkpoint left out is still in its checkout. What was left out before a restore is gone.
      if (child !== undefined && this.#isNextOfCheckout(child, at)) continue;
      if (!outline || !earlier || !(await this.#keepsAll(outline, earlier, ancestor))) return false;
    }
    return true;
  }

  #parentOf(id: string): string | undefined {
    const named = this.#records.get(id)?.parent;
    const parent = this.#records.has(named ?? "")
      ? named
      : this.#workspace.bridges?.find((bridge) => bridge.id === named)?.parent;
    // A parent has the lower number, so no record can lead in a circle.
    return parent !== undefined && this.#records.has(parent) && compareSnapshotIds(parent, id) < 0 ? parent : undefined;
  }

  #isNextOfCheckout(childId: string, id: string): boolean {
    const [child, record] = [this.#records.get(childId), this.#records.get(id)];
    // Without a birth time, a later folder can have the same identity.
    const isTraceable = Boolean(record?.checkout) && !record?.checkout?.endsWith("-0");
    return isTraceable && child?.parent === id && record?.fate === "kept" && child.checkout === record.checkout;
  }

  async #keepsAll(later: Outline, earlier: Outline, earlierId: string): Promise<boolean> {
    if (lacksState(later.manifest, earlier.manifest)) return false;
    if (later.restless.some((path) => !earlier.restless.includes(path))) return false;
    const excludedSince = new Set([...later.excluded].filter((path) => !earlier.excluded.has(path)));
    if (excludedSince.size === 0) return true;
    const entries = await unlessUnreadable(
      viewStored(this.#context, this.#workspace.id, earlierId, (view) => view.entries()),
    );
    return entries?.every(({ path, dropped }) => dropped || !excludedSince.has(path)) ?? false;
  }

  #outlineOf(id: string): Promise<Outline | undefined> {
    const outline =
      this.#outlines.get(id) ??
      unlessUnreadable(
        viewStored(this.#context, this.#workspace.id, id, async ({ manifest, reader }) => {
          const entries = await reader.entries(['"dropped"', '"restless"']);
          const restless = entries.filter((entry) => entry.restless).map(({ path }) => path);
          return { manifest, excluded: await topmostDropped(entries), restless };
        }),
      );
    this.#outlines.set(id, outline);
    return outline;
  }
}

/** A root, a repository, history, or an intact copy of a git object. */
function lacksState(later: Manifest, earlier: Manifest): boolean {
  if (isDamaged(later.repositories) || later.roots.length < earlier.roots.length) return true;
  if (earlier.fullHistory && later.repositories.some(({ shared }) => shared?.complete === false)) return true;
  const saved = ({ repositories }: Manifest) => repositories.filter(({ gitDir }) => !gitDir.startsWith("/"));
  return saved(earlier).some(
    ({ prefix, head }) => !saved(later).some((other) => other.prefix === prefix && (other.head || !head)),
  );
}

async function topmostDropped(entries: Entry[]): Promise<Set<string>> {
  const [folders, topmost] = [new Set<string>(), new Set<string>()];
  await eachPaced(entries, ({ path, type, dropped }) => {
    if (dropped && type === "folder") folders.add(path);
    if (dropped && !folders.has(parentOf(path))) topmost.add(path);
  });
  return topmost;
}
