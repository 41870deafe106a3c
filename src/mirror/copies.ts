// What the store remembers of its remotes: the objects that it has pushed or pulled. Asking uses no network.
import type { Context } from "../call/context.js";
import { FULL, ignoring } from "../report/expected.js";
import { quoteSome } from "../report/text.js";
import { withWorkspaceLock } from "../store/locks.js";
import { readRecord, readWorkspaces, updateWorkspace } from "../store/records.js";
import { addTo } from "../system/lists.js";
import { eachPaced } from "../system/threads/pace.js";
import { parseName } from "./names.js";

export interface SnapshotName {
  workspaceId: string;
  snapshotId: string;
}

/** Takes the URLs by workspace id. The caller holds only the store's lock. */
export async function noteCopies(context: Context, copies: Map<string, string[]>): Promise<void> {
  for (const [id, urls] of copies) {
    const known = new Set(readRecord(context.store, id).copies);
    if (urls.every((url) => known.has(url))) continue;
    await withWorkspaceLock(context, id, () =>
      updateWorkspace(context.store, id, (record) => {
        record.copies = [...new Set([...(record.copies ?? []), ...urls])];
      }),
    ).catch(ignoring(FULL));
  }
}

/** For snapshots that are about to be deleted. */
export async function noteCopiesThatStay({ store, notices }: Context, snapshots: SnapshotName[]): Promise<void> {
  const paths = await copiesOf(store, snapshots);
  if (paths.length === 0) return;
  const message = `Remote copies remain, and a pull brings them back: ${quoteSome(paths, 10)}. ws-archive never deletes remote objects; other snapshots may need those under shared/.`;
  notices.push({ code: "remote-copies", message, paths });
}

/** For a change of keys. */
export async function noteCopiesWithOldKeys({ store, notices }: Context): Promise<void> {
  const paths = await allCopies(store);
  if (paths.length === 0) return;
  const message = `Remote copies keep their old keys: ${quoteSome(paths, 10)}. The next push puts new ones beside them; ws-archive never deletes remote objects.`;
  notices.push({ code: "remote-copies", message, paths });
}

/** Whether the store has pushed to a remote, or pulled from it, for a workspace that it still has. */
export async function wasUsed(store: string, url: string): Promise<boolean> {
  return (await allCopies(store)).some((copy) => copy.startsWith(url) && parseName(copy.slice(url.length)));
}

export async function allCopies(store: string): Promise<string[]> {
  return [...new Set((await readWorkspaces(store)).flatMap(({ copies = [] }) => copies))];
}

/** The objects of these snapshots, and of the layers that the rest of their workspaces do not name. */
export async function copiesOf(store: string, snapshots: SnapshotName[]): Promise<string[]> {
  const chosen = new Map<string, string[]>();
  for (const { workspaceId, snapshotId } of snapshots) addTo(chosen, workspaceId, snapshotId);
  const urls = new Set<string>();
  await eachPaced(chosen, ([workspaceId, ids]) => {
    const { copies = [], snapshots: lines } = readRecord(store, workspaceId);
    const others = new Set(lines.flatMap(({ id, layers }) => (ids.includes(id) ? [] : [id, ...layers])));
    if (!copies.some((url) => ids.includes(idOfCopy(url)))) return;
    for (const url of copies) if (!others.has(idOfCopy(url))) urls.add(url);
  });
  return [...urls];
}

/** The snapshot or the layer that an object is. */
export function idOfCopy(url: string): string {
  return url.slice(url.lastIndexOf("/") + 1).replace(/\..*/, "");
}
