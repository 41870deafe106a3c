// `pull`, and the pull of one snapshot that `unarchive` begins with when it is given a remote.

import type { CallOptions, Context, WithNotices } from "../call/context.js";
import { matchSnapshot } from "../catalog/names.js";
import { repairRecords } from "../catalog/repair.js";
import { throwFaults } from "../mirror/checks.js";
import { type Fetched, fetchSnapshots } from "../mirror/fetch.js";
import { snapshotsOf } from "../mirror/names.js";
import { listSnapshots, type RemoteSnapshot } from "../mirror/objects.js";
import { chooseRemote, type RemoteChoice } from "../mirror/remote.js";
import { type Bucket, withBucket } from "../mirror/s3/bucket.js";
import { findInRemote } from "../mirror/survey.js";
import { plural, quote, quoteSome, shellWord } from "../report/text.js";
import { compareSnapshotIds, layerFile, snapshotFile } from "../store/layout.js";
import { withSharedStore } from "../store/locks.js";
import { readWorkspace, type SnapshotRecord, snapshotIdsOf, type Workspace } from "../store/records.js";
import * as fs from "../system/fs.js";
import { eachPaced, filterPaced } from "../system/threads/pace.js";

/** Options of {@link Archiver.pull}. */
export interface PullOptions extends CallOptions {
  /** An id, or the path that it was archived from: pull only this workspace. */
  workspace?: string | undefined;
  /** `s3://BUCKET/PREFIX`. The default is the config file's. */
  remote?: RemoteChoice | undefined;
}

/** The result of {@link Archiver.pull}. */
export interface PullResult extends WithNotices {
  /** `up-to-date` means that nothing had to be fetched. */
  status: "pulled" | "up-to-date";
  /** The remote's URL. */
  remote: string;
  /** The remote's snapshots that the store now holds, and whether this call fetched each. */
  snapshots: { workspaceId: string; snapshotId: string; downloaded: boolean }[];
  /** How many shared layers were fetched. */
  downloadedLayers: number;
  /** The size of all that entered the store. */
  downloadedBytes: number;
}

export function pull(context: Context, { workspace: name, remote: given }: PullOptions): Promise<PullResult> {
  const { notices, signal } = context;
  const remote = chooseRemote(context, given);
  return withBucket(remote, signal, async (bucket) => {
    const found = name === undefined ? undefined : (await findInRemote(context, bucket, name)).workspace;
    context.subject.workspaceId = found?.id;
    const held = found?.held ?? (await listSnapshots(bucket, snapshotsOf()));
    const fetched = await fetchLacking(context, bucket, held);
    const snapshots = held
      .filter((snapshot) => !fetched.faults.has(snapshot))
      .map((snapshot) => ({
        workspaceId: snapshot.workspaceId,
        snapshotId: snapshot.id,
        downloaded: fetched.snapshots.get(snapshot) ?? false,
      }));
    const changed = new Set([...fetched.snapshots.keys()].map(({ workspaceId }) => workspaceId));
    await eachPaced(changed, (id) => noteDivergence(context, readWorkspace(context.store, id)));
    // A prefix that a team shares holds snapshots for other keys, which is no failure.
    if (name === undefined && snapshots.length > 0) passOverForeign(context, fetched);
    const done = `The store has ${plural(snapshots.length, "other snapshot")} from ${quote(remote.url)}.`;
    throwFaults(context, fetched.faults.values(), snapshots.length > 0 ? done : undefined);
    const { layers: downloadedLayers, bytes: downloadedBytes } = fetched;
    const status = downloadedBytes > 0 ? "pulled" : "up-to-date";
    return { status, remote: remote.url, snapshots, downloadedLayers, downloadedBytes, notices };
  });
}

/** Fetches the snapshot that a name means, among those of the remote and the store, and returns its ids. */
export function pullOne(
  context: Context,
  given: RemoteChoice,
  name: string,
  snapshot: string | undefined,
): Promise<{ workspace: string; snapshot: string }> {
  return withBucket(chooseRemote(context, given), context.signal, async (bucket) => {
    const { workspace, path } = await findInRemote(context, bucket, name);
    const all = merge(workspace, readWorkspace(context.store, workspace.id));
    const id = snapshot === undefined ? newestOf(context, all, path) : matchSnapshot(all, snapshot);
    Object.assign(context.subject, { workspaceId: workspace.id, snapshotId: id });
    const wanted = workspace.held.filter((held) => held.id === id);
    throwFaults(context, (await fetchLacking(context, bucket, wanted)).faults.values(), undefined);
    return { workspace: workspace.id, snapshot: id };
  });
}

async function fetchLacking(context: Context, bucket: Bucket, held: RemoteSnapshot[]): Promise<Fetched> {
  const { store } = context;
  if (held.length === 0) return fetchSnapshots(context, bucket, []);
  return withSharedStore(context, async () => {
    const local = new Map((await repairRecords(context)).map((workspace) => [workspace.id, workspace]));
    const lacking = await filterPaced(held, ({ workspaceId, id }) => {
      const workspace = local.get(workspaceId);
      const layers = workspace?.snapshots.find((record) => record.id === id)?.layers;
      if (!workspace || !layers || !fs.exists(snapshotFile(store, workspaceId, id))) return true;
      return !layers.every((layer) => fs.exists(layerFile(store, layer)));
    });
    const fetched = await fetchSnapshots(context, bucket, lacking);
    if (fetched.snapshots.size > 0) await repairRecords(context);
    return fetched;
  });
}

function passOverForeign({ notices }: Context, { faults }: Fetched): void {
  const foreign = [...faults].filter(([, fault]) => fault.code === "KEY_MISMATCH").map(([snapshot]) => snapshot);
  if (foreign.length === 0) return;
  for (const snapshot of foreign) faults.delete(snapshot);
  const ids = [...new Set(foreign.map(({ workspaceId }) => workspaceId))];
  const message = `Not pulled, because this key does not open them: ${plural(foreign.length, "snapshot")} of ${quoteSome(ids)}.`;
  notices.push({ code: "other-keys", message });
}

function merge(remote: Workspace, local: Workspace): Workspace {
  const records = new Map([...remote.snapshots, ...local.snapshots].map((record) => [record.id, record]));
  const unrecorded = [...new Set([...remote.unrecorded, ...local.unrecorded])].filter((id) => !records.has(id));
  return { ...local, snapshots: [...records.values()].sort((a, b) => compareSnapshotIds(a.id, b.id)), unrecorded };
}

/** One that cannot be read has no known path or time, and must not be passed over for an older one in silence. */
function newestOf(context: Context, workspace: Workspace, path: string | undefined): string {
  const last = snapshotIdsOf(workspace).at(-1) as string;
  if (workspace.unrecorded.includes(last)) return last;
  const candidates = workspace.snapshots.filter(({ paths }) => path === undefined || paths.includes(path));
  return (noteDivergence(context, workspace) ? latestOf(candidates) : candidates.at(-1))?.id ?? last;
}

/** Two stores that both archived a workspace gave out the same numbers, which then no longer tell what is newest. */
function noteDivergence({ notices }: Context, workspace: Workspace): boolean {
  const ids = snapshotIdsOf(workspace);
  if (new Set(ids.map((id) => Number.parseInt(id, 10))).size === ids.length) return false;
  const latest = latestOf(workspace.snapshots)?.id;
  const message = `${quote(workspace.id)} was archived in more than one store, so no one snapshot need hold all its work. The latest is ${latest}; ws-archive list ${shellWord(workspace.id)} --remote shows the others, and --snapshot picks one.`;
  if (latest !== undefined) notices.push({ code: "diverged", message });
  return true;
}

function latestOf(records: SnapshotRecord[]): SnapshotRecord | undefined {
  return records.toSorted((a, b) => Date.parse(a.createdAt) - Date.parse(b.createdAt)).at(-1);
}
