// `list`: what the store holds, from its records. A snapshot is opened to count its work, and that is remembered.

import { basename, dirname } from "node:path";
import type { CallOptions, Context, WithNotices } from "../../call/context.js";
import { givenPath } from "../../call/given.js";
import { forListing, withSnapshot } from "../../call/open.js";
import { repairRecords } from "../../catalog/repair.js";
import { selectWorkspace } from "../../catalog/resolve.js";
import { enclosingCheckout, findRepository } from "../../git/index.js";
import { backupNotice } from "../../keys/index.js";
import type { Changes } from "../../report/changes.js";
import { WsArchiveError } from "../../report/errors.js";
import { ignoringAll, UNSEEN, unless } from "../../report/expected.js";
import { quote } from "../../report/text.js";
import { isOnlyCopy, Judge } from "../../retention/only-copies.js";
import { candidatesOf, mayGoWithoutWork } from "../../retention/prune-rules.js";
import { layerSavings, ownBytesOf } from "../../retention/savings.js";
import { slimmableOf } from "../../retention/slimming.js";
import { mayLackWork, recallSummaries } from "../../retention/summaries.js";
import type { Counts, Origin } from "../../snapshot/manifest.js";
import { isLive } from "../../store/checkouts.js";
import { listJournals } from "../../store/journal.js";
import { snapshotFile } from "../../store/layout.js";
import { readOffload } from "../../store/markers.js";
import { isUndoSnapshot, lastSnapshot, orderOf } from "../../store/order.js";
import {
  type Fate,
  knownIdsOf,
  localSnapshotsOf,
  type SnapshotRecord,
  snapshotIdsOf,
  type Workspace,
} from "../../store/records.js";
import { layerSizes, sizeOf, sum } from "../../store/sizes.js";
import { isVacantFolder } from "../../system/platform/finder.js";
import { isSamePlace } from "../../system/same-place.js";
import { eachPaced, filterPaced } from "../../system/threads/pace.js";
import { hasWork, type WorkSummary } from "../../work/summary.js";

/** Options of {@link Archiver.list}. */
export interface ListOptions extends CallOptions {
  /** An id or a path: list only this workspace. */
  workspace?: string | undefined;
  /** Any folder of a repository: list only the workspaces of that repository. */
  repository?: string | undefined;
  /** Also say of each snapshot what work it holds, and whether it is an only copy. That reads snapshots and checkouts. */
  onlyCopies?: boolean | undefined;
  /** Also say what each snapshot changed from its parent. It needs a key with no passphrase. */
  timeline?: boolean | undefined;
  /** Look for work and only copies in no more than this many of each workspace's newest snapshots. */
  judgeLast?: number | undefined;
}

/** One snapshot in a listing. The optional parts are absent if it has no record and cannot be read. */
export interface ListedSnapshot {
  /** A sequence number and a random part. */
  id: string;
  /** Its file in the store. */
  file: string;
  /** The size of that file. */
  ownBytes: number;
  /** The size of the layers that it needs, which other snapshots may need too. */
  sharedBytes: number;
  /** Whether its file is in a remote alone. Its `ownBytes` are then 0. */
  offloaded: boolean;
  /** That remote's URL. */
  offloadedTo?: string | undefined;
  /** What became of the checkout that it was taken of. */
  fate: Fate;
  /** Whether it is known to hold no work. */
  noWork: boolean;
  /** The work in it: for a workspace's last snapshot, and with `onlyCopies`. It needs a key with no passphrase. */
  work?: WorkSummary | undefined;
  /** Whether `slim` has dropped its disposable files. */
  slimmed: boolean;
  /** Whether going back took it, so that this could be taken back. */
  undo: boolean;
  /** With `onlyCopies`, and a key that needs no passphrase: whether deleting it alone would lose a piece of work. */
  onlyCopy?: boolean | undefined;
  /** The snapshot that its checkout was last captured as, or fully restored from. That one may have been deleted. */
  parent?: string | undefined;
  /** With `timeline`: what it changed from that parent. Releases before 0.3.0 did not record it. */
  changes?: Changes | undefined;
  /** When it was taken, in ISO 8601. */
  createdAt?: string | undefined;
  /** Who asked for it. */
  origin?: Origin | undefined;
  /** The note that it was given. */
  message?: string | undefined;
  /** The branch that was checked out. */
  branch?: string | undefined;
  /** Where its roots were. */
  paths?: string[] | undefined;
  /** What it holds. */
  counts?: Counts | undefined;
  /** The length of its files. */
  bytes?: number | undefined;
}

/** One workspace in a listing. */
export interface ListedWorkspace {
  /** The workspace's id. */
  id: string;
  /**
   * `live`: a checkout of it is on disk. `archived`: an archive removed it. `gone`: something else did.
   * `busy`: an operation on it is running or was interrupted. `unknown`: its record was rebuilt.
   */
  state: "live" | "archived" | "gone" | "busy" | "unknown";
  /** Where it is or was. */
  path?: string | undefined;
  /** Its repository: the main checkout, or the git directory if that is bare. */
  repository?: string | undefined;
  /** Whether it is protected from agents and from pruning. */
  pinned: boolean;
  /** The size of its snapshots' files. */
  ownBytes: number;
  /** The size of the layers that they need, each counted once. */
  sharedBytes: number;
  /** What forgetting it would free at once: its own files, and the layers that nothing else needs. */
  freesBytes: number;
  /** Whether it has snapshots, and none holds work. */
  noWork: boolean;
  /** The ids of snapshots that are recorded, and whose file is not in the store. */
  missing: string[];
  /** The id of the snapshot that a restore brings back: the newest, or after going back the one gone back to. */
  last?: string | undefined;
  /** Oldest first. */
  snapshots: ListedSnapshot[];
}

/** The sums over all that is listed. */
export interface ListTotals {
  /** How many snapshots. */
  snapshots: number;
  /** The length of the files that they hold, less those that are offloaded. */
  bytes: number;
  /** The size of the snapshot files. */
  ownBytes: number;
  /** The size of the layers, each counted once. For the whole store, also of those that nothing needs. */
  sharedBytes: number;
  /** What sharing and compression save: `bytes` less the two sizes, and never below 0. */
  savedBytes: number;
  /** About what `slim` would free: the layers that only its snapshots need. */
  slimBytes: number;
  /** What `prune` with `noWork` would free at once. */
  noWorkBytes: number;
  /** About what `prune` with `thin` would free at once, if none of those checkpoints is an only copy. */
  thinBytes: number;
  /** Whether one of those three is at least 16 MB, and a quarter of what is listed. */
  isWorthShrinking: boolean;
}

/** The result of {@link Archiver.list}. */
export interface ListResult extends WithNotices {
  /** The most recently archived first. */
  workspaces: ListedWorkspace[];
  /** Their sums. */
  totals: ListTotals;
}

/** What is known of the whole store. */
interface Facts {
  store: string;
  busy: Set<string>;
  layers: Map<string, number>;
  summaries: Map<SnapshotRecord, WorkSummary>;
  layersOnlyOf(records: SnapshotRecord[]): number;
}

const WORTH_SAYING = 16e6;

export async function list(context: Context, options: ListOptions): Promise<ListResult> {
  const { store, notices } = context;
  const all = await repairRecords(context);
  const chosen = await choose(context, all, options);
  const unasking = forListing(context);
  const layers = await layerSizes(store);
  const judged = (workspace: Workspace): SnapshotRecord[] =>
    localSnapshotsOf(workspace).toReversed().slice(0, options.judgeLast);
  const wanted = chosen.flatMap((workspace) => {
    const last = lastSnapshot(workspace.snapshots);
    const records = judged(workspace).filter((record) => options.onlyCopies || mayLackWork(record));
    return [...new Set([...records, ...localSnapshotsOf(workspace).filter((record) => record === last)])].map(
      (record) => ({ workspace, record }),
    );
  });
  const facts: Facts = {
    store,
    busy: new Set(listJournals(store).map(({ workspaceId }) => workspaceId)),
    layers,
    summaries: await recallSummaries(unasking, wanted),
    layersOnlyOf: layerSavings(all, layers),
  };
  const workspaces: ListedWorkspace[] = [];
  await eachPaced(chosen, (workspace) => workspaces.push(describe(facts, workspace)));
  for (const [index, workspace] of options.onlyCopies ? chosen.entries() : []) {
    const judge = new Judge(unasking, workspace);
    const local = workspaces[index]?.snapshots.filter(({ offloaded }) => !offloaded) ?? [];
    for (const one of local.reverse().slice(0, options.judgeLast))
      one.onlyCopy = await judge.alone(one.id).then(isOnlyCopy, ignoringAll);
  }
  for (const one of options.timeline ? workspaces.flatMap(({ snapshots }) => snapshots) : [])
    one.changes = await withSnapshot(unasking, one.file, async ({ manifest }) => manifest.changes).catch(ignoringAll);
  const isWhole = (options.workspace ?? options.repository) === undefined;
  const needed = isWhole ? layers.keys() : chosen.flatMap(({ snapshots }) => snapshots).flatMap((one) => one.layers);
  const totals = totalsOf(facts, chosen, workspaces, sizeOfLayers(facts, needed));
  const backup = backupNotice(context.keys);
  if (backup) notices.push(backup);
  return { workspaces, totals, notices };
}

async function choose(context: Context, all: Workspace[], { workspace: name, repository }: ListOptions) {
  const only = name === undefined ? undefined : (await selectWorkspace(context, name)).workspace.id;
  const gitDir = repository === undefined ? undefined : requireRepository(repository);
  const isThere = ({ repository, repositories, paths }: SnapshotRecord): boolean =>
    [...repositories, ...[repository ?? paths[0] ?? []].flat().flatMap((top) => [top, `${top}/.git`])].some((place) =>
      isSamePlace(place, gitDir as string),
    );
  const chosen = await filterPaced(
    all,
    (workspace) =>
      (only ?? workspace.id) === workspace.id &&
      (workspace.pinned || knownIdsOf(workspace).length > 0) &&
      (gitDir === undefined ||
        [...workspace.snapshots, ...workspace.missing].some(isThere) ||
        workspace.checkouts.some((checkout) => isLive(checkout) && findRepository(checkout.path) === gitDir)),
  );
  return chosen.sort((a, b) => orderOf(b.snapshots.at(-1)) - orderOf(a.snapshots.at(-1)));
}

function requireRepository(given: string): string {
  const folder = givenPath(given);
  const gitDir = findRepository(folder) ?? findRepository(enclosingCheckout(folder) ?? folder);
  if (gitDir !== undefined) return gitDir;
  const hint = "name a folder of one, or list all workspaces";
  throw new WsArchiveError("USAGE", `${quote(folder)} is in no git repository`, hint, { paths: [folder] });
}

function totalsOf(facts: Facts, chosen: Workspace[], listed: ListedWorkspace[], sharedBytes: number): ListTotals {
  const snapshots = listed.flatMap((workspace) => workspace.snapshots);
  const bytes = sum(snapshots.map((snapshot) => (snapshot.offloaded ? 0 : (snapshot.bytes ?? 0))));
  const ownBytes = sum(snapshots.map((snapshot) => snapshot.ownBytes));
  const savedBytes = Math.max(0, bytes - ownBytes - sharedBytes);

  const free = chosen.filter(({ id, pinned }) => !pinned && !facts.busy.has(id));
  const layered = free.filter((workspace) => workspace.snapshots.some(({ layers }) => layers.length > 0));
  const slimBytes = facts.layersOnlyOf(
    layered.flatMap(slimmableOf).filter((one) => !one.slimmed && one.counts.ignored > 0),
  );
  function freedBy(choose: (workspace: Workspace) => { record: SnapshotRecord | undefined }[]): number {
    const going = free.map((workspace) => choose(workspace).flatMap(({ record }) => record ?? []));
    const own = free.map((workspace, at) => ownBytesOf(facts.store, workspace, going[at] ?? []));
    return sum(own) + facts.layersOnlyOf(going.flat());
  }
  const noWorkBytes = freedBy((workspace) =>
    candidatesOf(workspace, {})
      .filter(({ record }) => lacksWork(facts, record))
      .filter((one, _, going) => mayGoWithoutWork(one, going)),
  );
  const thinBytes = freedBy((workspace) => candidatesOf(workspace, { thin: true }));
  const isWorthShrinking =
    Math.max(slimBytes, noWorkBytes, thinBytes) >= Math.max(WORTH_SAYING, (ownBytes + sharedBytes) / 4);
  const ways = { slimBytes, noWorkBytes, thinBytes, isWorthShrinking };
  return { snapshots: snapshots.length, bytes, ownBytes, sharedBytes, savedBytes, ...ways };
}

function describe(facts: Facts, workspace: Workspace): ListedWorkspace {
  const { id, pinned, checkouts, missing } = workspace;
  const snapshots = snapshotIdsOf(workspace).map((snapshotId) => describeSnapshot(facts, workspace, snapshotId));
  const newest = snapshots.at(-1) ?? missing.at(-1);
  const isEmptied = (path: string): boolean => !!newest?.counts?.files && !!unless(UNSEEN, () => isVacantFolder(path));
  const live = checkouts.findLast((checkout) => isLive(checkout) && !isEmptied(checkout.path));
  const absent = newest?.fate === "removed" ? "archived" : newest?.fate === "unknown" ? "unknown" : "gone";
  const ownBytes = sum(snapshots.map((snapshot) => snapshot.ownBytes));
  return {
    id,
    state: facts.busy.has(id) ? "busy" : live ? "live" : absent,
    path: live?.path ?? newest?.paths?.[0],
    repository: repositoryOf(workspace.snapshots.at(-1) ?? missing.at(-1)),
    pinned,
    ownBytes,
    sharedBytes: sizeOfLayers(
      facts,
      workspace.snapshots.flatMap(({ layers }) => layers),
    ),
    freesBytes: ownBytes + facts.layersOnlyOf([...localSnapshotsOf(workspace), ...missing]),
    noWork: snapshots.length > 0 && missing.length === 0 && snapshots.every(({ noWork }) => noWork),
    // A running archive writes the record just before its snapshot has a name.
    missing: facts.busy.has(id) ? [] : missing.map((record) => record.id),
    last: workspace.unrecorded.includes(newest?.id ?? "") ? newest?.id : lastSnapshot(workspace.snapshots)?.id,
    snapshots,
  };
}

function describeSnapshot(facts: Facts, workspace: Workspace, id: string): ListedSnapshot {
  const record = workspace.snapshots.find((record) => record.id === id);
  const { createdAt, origin, message, branch, paths, counts, bytes, parent } = record ?? {};
  const { layers = [], fate = "unknown" } = record ?? {};
  const file = snapshotFile(facts.store, workspace.id, id);
  const offloaded = workspace.offloaded.includes(id);
  const offloadedTo = offloaded ? readOffload(facts.store, workspace.id, id)?.remote : undefined;
  const stored = { file, ownBytes: sizeOf(file), sharedBytes: sizeOfLayers(facts, layers), offloaded, offloadedTo };
  const work = record && facts.summaries.get(record);
  const held = {
    noWork: lacksWork(facts, record),
    work,
    slimmed: !!record?.slimmed,
    undo: isUndoSnapshot(record ?? {}),
  };
  return { id, ...stored, fate, ...held, parent, createdAt, origin, message, branch, paths, counts, bytes };
}

function lacksWork({ summaries }: Facts, record: SnapshotRecord | undefined): boolean {
  const work = record && summaries.get(record);
  return work !== undefined && !hasWork(work);
}

function sizeOfLayers({ layers }: Facts, ids: Iterable<string>): number {
  return sum([...new Set(ids)].map((id) => layers.get(id) ?? 0));
}

/** Release 0.1.0 recorded only a linked worktree's common directory. */
function repositoryOf(record: SnapshotRecord | undefined): string | undefined {
  const [gitDir] = record?.order === undefined ? (record?.repositories ?? []) : [];
  return record?.repository ?? (gitDir !== undefined && basename(gitDir) === ".git" ? dirname(gitDir) : gitDir);
}
