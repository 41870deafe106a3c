import { dirname, join } from "node:path";
import { beginPhase, type Context } from "../call/context.js";
import { withSnapshot } from "../call/open.js";
import { WsArchiveError } from "../report/errors.js";
import { LayerError } from "../snapshot/reader.js";
import type { LayerChecks } from "../snapshot/verify.js";
import { digestName, layerFile, PARTIAL, snapshotFile } from "../store/layout.js";
import { withScratch } from "../store/locks.js";
import { clearOffload, readOffload } from "../store/markers.js";
import { totalSize } from "../store/sizes.js";
import { mkdirDurably, renameDurably } from "../system/durable.js";
import * as fs from "../system/fs.js";
import { addTo } from "../system/lists.js";
import type { Work } from "../system/threads/work.js";
import { faultOfFile, requireSound } from "./checks.js";
import { stemOf } from "./names.js";
import { download, downloadLayer, type RemoteSnapshot, remoteFault } from "./objects.js";
import type { Remote, RemoteFile } from "./remote.js";
import { localFault } from "./send.js";
import { forEachFile } from "./transfer.js";

export interface Fetched {
  /** Those that are now in the store with all their layers, and whether the snapshot's own file came. */
  snapshots: Map<RemoteSnapshot, boolean>;
  faults: Map<RemoteSnapshot, WsArchiveError>;
  /** The URLs of the objects that came, by workspace id. */
  copies: Map<string, string[]>;
  layers: number;
  bytes: number;
}

/** A file that has been downloaded and authenticated. */
interface Arrival {
  object: RemoteFile;
  path: string;
}

interface Task {
  snapshot: RemoteSnapshot;
  /** Those of its objects that are still to be tried. */
  objects: RemoteFile[];
  size: number;
  /** Absent if the store has the snapshot, and lacks only layers. */
  arrival?: Arrival;
  layers: string[];
}

interface Batch {
  context: Context;
  remote: Remote;
  folder: string;
  fetched: Fetched;
  keeps: boolean;
  layers: Map<string, Arrival | WsArchiveError>;
  checks: LayerChecks;
}

/** What an interruption can cost, and how long another fetch can have to wait. */
const BATCH = { snapshots: 64, bytes: 128 << 20 };

/**
 * The caller holds the store's lock. It may hold others too: no further lock is taken under the one for fetching.
 * Unless it `keeps` them, it only shows that the remote alone can give the snapshots back, with their layers.
 */
export async function fetchSnapshots(
  context: Context,
  remote: Remote,
  wanted: RemoteSnapshot[],
  { keeps = true } = {},
): Promise<Fetched> {
  const fetched: Fetched = { snapshots: new Map(), faults: new Map(), copies: new Map(), layers: 0, bytes: 0 };
  let tasks = wanted.map((snapshot) => taskOf(snapshot, offloadedFirst(context.store, snapshot)));
  while (tasks.length > 0) {
    for (const batch of inBatches(tasks)) {
      await withScratch(context, "incoming", (folder) =>
        fetchBatch({ context, remote, folder, fetched, keeps, layers: new Map(), checks: new Map() }, batch),
      );
    }
    // Objects from before and after a repack need different layers, so where one's layers fail the other may do.
    tasks = tasks.flatMap(({ snapshot, objects, arrival }) => {
      const rest = arrival && fetched.faults.has(snapshot) ? objects.slice(objects.indexOf(arrival.object) + 1) : [];
      return rest.length > 0 ? taskOf(snapshot, rest) : [];
    });
  }
  return fetched;
}

function taskOf(snapshot: RemoteSnapshot, objects: RemoteFile[]): Task {
  return { snapshot, objects, size: objects[0]?.size ?? 0, layers: [] };
}

/** The store's record describes the file that was offloaded, so that one should come back. */
export function offloadedFirst(store: string, { workspaceId, id, objects }: RemoteSnapshot): RemoteFile[] {
  const size = objects.length > 1 ? readOffload(store, workspaceId, id)?.size : undefined;
  return objects.toSorted((a, b) => Number(b.size === size) - Number(a.size === size));
}

function* inBatches(all: Task[]): Generator<Task[]> {
  let tasks: Task[] = [];
  for (const task of all) {
    tasks.push(task);
    if (tasks.length < BATCH.snapshots && totalSize(tasks) < BATCH.bytes) continue;
    yield tasks;
    tasks = [];
  }
  if (tasks.length > 0) yield tasks;
}

async function fetchBatch(batch: Batch, tasks: Task[]): Promise<void> {
  const { context, fetched, keeps } = batch;
  const failed = new Set<Task>();
  const sound = (): Task[] => tasks.filter((task) => !failed.has(task));
  const noteFault = (task: Task) => (error: unknown) => {
    const fault = faultOfFile(error);
    failed.add(task);
    if (!fetched.faults.has(task.snapshot)) fetched.faults.set(task.snapshot, fault);
  };

  const work = beginPhase(context, "download", tasks.length, totalSize(tasks));
  await forEachFile(work, tasks, (task) => getSnapshot(batch, task, work).catch(noteFault(task)));
  for (const id of new Set(sound().flatMap(({ layers }) => layers))) {
    if (!keeps || !fs.exists(layerFile(context.store, id)))
      batch.layers.set(id, await getLayer(batch, id).catch(faultOfFile));
  }
  const checking = beginPhase(context, "verify", sound().length);
  // One at a time, so that a layer is read once for all that need it.
  for (const task of sound()) {
    if (task.layers.length > 0) await verify(batch, task).catch(noteFault(task));
    checking.advance?.(1, 0);
  }
  for (const task of sound()) {
    fetched.faults.delete(task.snapshot);
    if (keeps) await commit(batch, task);
  }
}

async function getSnapshot(batch: Batch, task: Task, work: Work): Promise<void> {
  const { context, remote, folder } = batch;
  const { workspaceId, id } = task.snapshot;
  const file = snapshotFile(context.store, workspaceId, id);
  if (fs.exists(file)) {
    task.layers = await withSnapshot(context, file, async ({ manifest }) => manifest.layers).catch((error) =>
      Promise.reject(localFault(error, file)),
    );
  } else {
    const path = join(folder, digestName(stemOf(task.snapshot)) + PARTIAL);
    async function check(object: RemoteFile): Promise<void> {
      task.layers = await requireSound(context, path, object);
    }
    task.arrival = { path, object: await download(context, remote, task.objects, { path, check, work }) };
  }
  work.advance?.(1, 0);
}

async function getLayer({ context, remote, folder, checks }: Batch, id: string): Promise<Arrival> {
  const path = join(folder, id + PARTIAL);
  return {
    path,
    object: await downloadLayer(context, remote, id, {
      path,
      check: () => requireSound(context, path, { id }, { layers: checks }),
    }),
  };
}

async function verify({ context, remote, layers, checks }: Batch, task: Task): Promise<void> {
  const { store } = context;
  for (const id of task.layers) if (layers.get(id) instanceof WsArchiveError) throw layers.get(id);
  const file = task.arrival?.path ?? snapshotFile(store, task.snapshot.workspaceId, task.snapshot.id);
  const findLayer = (id: string): string => (layers.get(id) as Arrival | undefined)?.path ?? layerFile(store, id);
  try {
    await requireSound(context, file, task.snapshot, { layerFile: findLayer, layers: checks });
  } catch (error) {
    if (error instanceof LayerError && !layers.has(error.layer)) throw localFault(error, layerFile(store, error.layer));
    const arrival = error instanceof LayerError ? (layers.get(error.layer) as Arrival) : task.arrival;
    throw arrival ? remoteFault(error, remote.url + arrival.object.name) : localFault(error, file);
  }
}

async function commit({ context: { store }, remote, fetched, layers }: Batch, task: Task): Promise<void> {
  const { workspaceId, id } = task.snapshot;
  async function place({ object, path }: Arrival, to: string): Promise<boolean> {
    addTo(fetched.copies, workspaceId, remote.url + object.name);
    if (fs.exists(to)) return false;
    await mkdirDurably(dirname(to));
    await renameDurably(path, to);
    fetched.bytes += object.size;
    return true;
  }
  for (const layer of task.layers) {
    const arrival = layers.get(layer) as Arrival | undefined;
    if (arrival && (await place(arrival, layerFile(store, layer)))) fetched.layers++;
  }
  const isNew = task.arrival !== undefined && (await place(task.arrival, snapshotFile(store, workspaceId, id)));
  fetched.snapshots.set(task.snapshot, isNew);
  clearOffload(store, workspaceId, id);
}
