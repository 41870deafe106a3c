// What an agent may not do. With no person there to consent, it only archives and unarchives, and loses nothing.
import { WsArchiveError } from "../report/errors.js";
import { quote, shellWord } from "../report/text.js";
import { isLive, ownersOf } from "../store/checkouts.js";
import { readWorkspaces, type Workspace } from "../store/records.js";
import { liesWithin } from "../system/same-place.js";
import type { Context } from "./context.js";

export function requireUser({ origin }: Context, act: string): void {
  if (origin !== "user") throw new WsArchiveError("NOT_ALLOWED", `an agent may not ${act}`, "ask a person to do it");
}

/** A pin holds for the id, and for the workspace's folders under whatever id they are reached, and `fromAbove`. */
export async function requireUnpinned(
  { origin, store }: Context,
  id: string,
  paths: string[],
  fromAbove = true,
): Promise<void> {
  if (origin === "user") return;
  const pinned = (await readWorkspaces(store)).filter((workspace) => workspace.pinned);
  const isReached = (workspace: Workspace): boolean =>
    paths.some((path) => (fromAbove ? reaches(path, workspace) : ownersOf([workspace], path).length > 0));
  const found = pinned.find((workspace) => workspace.id === id || isReached(workspace));
  if (!found) return;
  const hint = `a person can lift that with ws-archive unpin ${shellWord(found.id)}`;
  throw new WsArchiveError("PINNED", `the workspace ${quote(found.id)} is pinned`, hint);
}

export function reaches(path: string, workspace: Workspace): boolean {
  const rootsOf = (snapshotId: string | undefined): string[] =>
    workspace.snapshots.find(({ id }) => id === snapshotId)?.paths.slice(1) ?? [];
  const folders = workspace.checkouts
    .filter(isLive)
    .flatMap((checkout) => [checkout.path, ...rootsOf(checkout.snapshotId)]);
  return ownersOf([workspace], path).length > 0 || folders.some((folder) => liesWithin(folder, path));
}
