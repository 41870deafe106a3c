// Brings snapshots of a remote into the store, and gives them their records.

import type { Context } from "../call/context.js";
import { throwFaults } from "../mirror/checks.js";
import { chooseRemote, withRemote } from "../mirror/connect.js";
import { noteCopies } from "../mirror/copies.js";
import { type Fetched, fetchSnapshots } from "../mirror/fetch.js";
import type { RemoteSnapshot } from "../mirror/objects.js";
import type { Remote, RemoteChoice } from "../mirror/remote.js";
import { quote, shellWord } from "../report/text.js";
import { compareSnapshotIds, layerFile, snapshotFile } from "../store/layout.js";
import { withSharedStore } from "../store/locks.js";
import { lastSnapshot, orderOf } from "../store/order.js";
import { readWorkspace, type SnapshotRecord, snapshotIdsOf, type Workspace } from "../store/records.js";
import * as fs from "../system/fs.js";
import { filterPaced } from "../system/threads/pace.js";
import { matchSnapshot } from "./names.js";
import { repairRecords } from "./repair.js";
import { findInRemote } from "./survey.js";

/** Fetches the snapshot that a name means, among those of the remote and the store, and returns its ids. */
export function pullOne(
  context: Context,
  given: RemoteChoice,
  name: string,
  snapshot: string | undefined,
): Promise<{ workspace: string; snapshot: string }> {
  return withRemote(context, chooseRemote(context, given), async (remote) => {
    const { workspace, path } = await findInRemote(context, remote, name);
    const all = merge(workspace, readWorkspace(context.store, workspace.id));
    const id = snapshot === undefined ? newestOf(context, all, path) : matchSnapshot(all, snapshot);
    Object.assign(context.subject, { workspaceId: workspace.id, snapshotId: id });
    const wanted = workspace.held.filter((held) => held.id === id);
    throwFaults(context, (await fetchLacking(context, remote, wanted)).faults.values(), undefined);
    return { workspace: workspace.id, snapshot: id };
  });
}

export async function fetchLacking(context: Context, remote: Remote, held: RemoteSnapshot[]): Promise<Fetched> {
  const { store } = context;
  if (held.length === 0) return fetchSnapshots(context, remote, []);
  return withSharedStore(context, async () => {
    const local = new Map((await repairRecords(context)).map((workspace) => [workspace.id, workspace]));
    const lacking = await filterPaced(held, ({ workspaceId, id }) => {
      const workspace = local.get(workspaceId);
      const layers = workspace?.snapshots.find((record) => record.id === id)?.layers;
      if (!workspace || !layers || !fs.exists(snapshotFile(store, workspaceId, id))) return true;
      return !layers.every((layer) => fs.exists(layerFile(store, layer)));
    });
    const fetched = await fetchSnapshots(context, remote, lacking);
    if (fetched.snapshots.size > 0) await repairRecords(context);
    await noteCopies(context, fetched.copies);
    return fetched;
  });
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
  return (noteDivergence(context, workspace) ? latestOf(candidates) : lastSnapshot(candidates))?.id ?? last;
}

/** Two stores that both archived a workspace gave out the same numbers, which then no longer tell what is newest. */
export function noteDivergence({ notices }: Context, workspace: Workspace): boolean {
  const ids = snapshotIdsOf(workspace);
  if (new Set(ids.map((id) => Number.parseInt(id, 10))).size === ids.length) return false;
  const latest = latestOf(workspace.snapshots)?.id;
  const message = `${quote(workspace.id)} was archived in more than one store, so no one snapshot need hold all its work. The latest is ${latest}; ws-archive list ${shellWord(workspace.id)} --remote shows the others, and --snapshot picks one.`;
  if (latest !== undefined) notices.push({ code: "diverged", message });
  return true;
}

function latestOf(records: SnapshotRecord[]): SnapshotRecord | undefined {
  return records.toSorted((a, b) => orderOf(a) - orderOf(b)).at(-1);
}
