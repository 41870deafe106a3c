// Keeps a line of work connected when a snapshot in its middle is deleted. Otherwise all before the gap would look
// like the end of a line, and stay for ever.
import type { Context } from "../call/context.js";
import { type Bridge, knownIdsOf, type Workspace, type WorkspaceRecord } from "../store/records.js";
import { Lineage } from "./lineage.js";
import { ifPossible } from "./unreadable.js";

/** By workspace id: for each doomed snapshot, the nearest ancestor that stays, if it lost nothing of that one. */
export async function findBridges(
  context: Context,
  doomed: { workspace: Workspace; snapshotId: string }[],
): Promise<Map<string, Bridge[]>> {
  const found = new Map<string, Bridge[]>();
  for (const workspace of new Set(doomed.map((one) => one.workspace))) {
    const going = new Set(doomed.filter((one) => one.workspace === workspace).map(({ snapshotId }) => snapshotId));
    if (knownIdsOf(workspace).every((id) => going.has(id))) continue;
    const lineage = new Lineage(context, workspace);
    const bridges: Bridge[] = [];
    found.set(workspace.id, bridges);
    for (const id of going) {
      const parent = lineage.ancestorsOf(id).find((ancestor) => !going.has(ancestor));
      if (parent !== undefined && (await ifPossible(lineage.carriesOn(id, parent)))) bridges.push({ id, parent });
    }
  }
  return found;
}

/** For a record that has lost the deleted snapshots' lines. It keeps the bridges that something still leads over. */
export function addBridges(record: WorkspaceRecord, added: Bridge[]): void {
  const named = new Set([...record.snapshots, ...record.checkouts].map(({ parent }) => parent));
  const onward = (parent: string): string => added.find(({ id }) => id === parent)?.parent ?? parent;
  const bridges = [...(record.bridges ?? []), ...added]
    .map(({ id, parent }) => ({ id, parent: onward(parent) }))
    .filter(({ id, parent }) => named.has(id) && record.snapshots.some((line) => line.id === parent));
  record.bridges = bridges.length > 0 ? bridges : undefined;
}
