// Rebuilds lost or damaged records from the snapshots' manifests.

import type { Context } from "../call/context.js";
import { withSnapshot } from "../call/open.js";
import { repositoriesOf } from "../git/index.js";
import { FULL, ignoring, KEYLESS, MISSING, UNOPENED, UNWRITABLE } from "../report/expected.js";
import { compareSnapshotIds, snapshotFile } from "../store/layout.js";
import { withWorkspaceLock } from "../store/locks.js";
import {
  readWorkspace,
  readWorkspaces,
  recordOf,
  type SnapshotRecord,
  updateWorkspace,
  type Workspace,
} from "../store/records.js";

/**
 * Every workspace, with records for all snapshots that can be read; the rest stay `unrecorded`. It takes workspace
 * locks, so the caller holds none. In a store that cannot be written, the records are rebuilt for this call alone.
 */
export async function repairRecords(context: Context): Promise<Workspace[]> {
  const workspaces = await readWorkspaces(context.store);
  for (const workspace of workspaces) {
    const rebuilt: SnapshotRecord[] = [];
    for (const id of workspace.unrecorded) rebuilt.push(...(await rebuild(context, workspace.id, id)));
    if (rebuilt.length === 0) continue;
    workspace.snapshots = [...workspace.snapshots, ...rebuilt].sort((a, b) => compareSnapshotIds(a.id, b.id));
    workspace.unrecorded = workspace.unrecorded.filter((id) => !rebuilt.some((record) => record.id === id));
    await save(context, workspace.id, rebuilt).catch(ignoring(FULL, UNWRITABLE));
  }
  return workspaces;
}

async function rebuild(context: Context, workspaceId: string, id: string): Promise<SnapshotRecord[]> {
  const file = snapshotFile(context.store, workspaceId, id);
  const reading = withSnapshot(context, file, async (reader) => reader.manifest);
  const manifest = await reading.catch(ignoring(UNOPENED, KEYLESS, MISSING));
  return manifest ? [{ ...recordOf(manifest, repositoriesOf(manifest.repositories), "unknown"), id }] : [];
}

function save(context: Context, id: string, rebuilt: SnapshotRecord[]): Promise<void> {
  return withWorkspaceLock(context, id, async () => {
    const { unrecorded } = readWorkspace(context.store, id);
    const missing = rebuilt.filter((record) => unrecorded.includes(record.id));
    if (missing.length > 0) await updateWorkspace(context.store, id, (record) => record.snapshots.push(...missing));
  });
}
