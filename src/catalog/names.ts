// The one resolver: which workspaces a name means. It only looks at the list that it is given, a store's or a remote's.
import { basename } from "node:path";
import { WsArchiveError } from "../report/errors.js";
import { nearest } from "../report/near.js";
import { quote, quoteSome, shellWord } from "../report/text.js";
import { ownersOf } from "../store/checkouts.js";
import { type SnapshotRecord, snapshotIdsOf, type Workspace } from "../store/records.js";

export interface Match<W extends Workspace = Workspace> {
  workspace: W;
  /** Its newest snapshot from the path, if the name was a path that it was archived from. */
  from?: SnapshotRecord | undefined;
  /** The other workspaces that were archived from that path, newest first. */
  others: string[];
}

/** An id comes first. Then, for each spelling of the name as a path: what was archived from there, or is or was there. */
export function matchWorkspace<W extends Workspace>(
  workspaces: W[],
  name: string,
  paths: string[],
): Match<W> | undefined {
  const byId = workspaces.find((workspace) => workspace.id === name && isNameable(workspace));
  if (byId) return { workspace: byId, others: [] };
  for (const path of paths) {
    const [newest, ...rest] = newestFrom(workspaces, path);
    const workspace = newest?.workspace ?? (ownersOf(workspaces, path)[0] as W) ?? pinnedAt(workspaces, path);
    if (workspace) return { workspace, from: newest?.snapshot, others: rest.map((other) => other.workspace.id) };
  }
  return undefined;
}

export function isNameable(workspace: Workspace): boolean {
  return workspace.pinned || snapshotIdsOf(workspace).length > 0;
}

/** A checkout that was pinned and never archived has no snapshot to be found by, once its folder is gone. */
export function pinnedAt<W extends Workspace>(workspaces: W[], path: string): W | undefined {
  return workspaces.find(
    ({ pinned, snapshots, checkouts }) =>
      pinned && snapshots.length === 0 && checkouts.some((checkout) => checkout.path === path),
  );
}

/** For each workspace that was archived from a path, its newest snapshot from there; the newest of those first. */
export function newestFrom<W extends Workspace>(
  workspaces: W[],
  path: string,
): { workspace: W; snapshot: SnapshotRecord }[] {
  return workspaces
    .flatMap((workspace) => {
      const snapshot = workspace.snapshots.findLast(({ paths }) => paths.includes(path));
      return snapshot ? { workspace, snapshot } : [];
    })
    .sort((a, b) => Date.parse(b.snapshot.createdAt) - Date.parse(a.snapshot.createdAt));
}

/** The snapshot that `given` names, or else the newest; of a path, the newest from there. */
export function snapshotMeant({ workspace, from }: Match, given?: string): string {
  if (given !== undefined) return matchSnapshot(workspace, given);
  // A snapshot that cannot be read has no known path, and must not be passed over for an older one in silence.
  const newest = workspace.unrecorded.length === 0 && from ? from.id : snapshotIdsOf(workspace).at(-1);
  if (newest !== undefined) return newest;
  throw new WsArchiveError("NO_SUCH_SNAPSHOT", `${quote(workspace.id)} has no snapshot yet`, "archive it first");
}

/** The one snapshot of a workspace that an id or a prefix means. A sequence number needs no leading zeros. */
export function matchSnapshot(workspace: Workspace, given: string): string {
  const ids = snapshotIdsOf(workspace);
  const numbered = ids.filter((id) => /^\d+$/.test(given) && Number.parseInt(id, 10) === Number(given));
  const matches = numbered.length > 0 ? numbered : ids.filter((id) => given !== "" && id.startsWith(given));
  if (matches.length === 1) return matches[0] as string;
  const hint = `ws-archive list ${shellWord(workspace.id)} shows its snapshots`;
  if (matches.length > 1)
    throw new WsArchiveError("AMBIGUOUS", `${quote(given)} could mean ${quoteSome(matches, 5)}`, hint);
  const message = `${quote(workspace.id)} has no snapshot ${quote(given)}; it has ${quoteSome(ids.toReversed(), 5)}`;
  throw new WsArchiveError("NO_SUCH_SNAPSHOT", message, hint);
}

export function noSuchWorkspace(name: string, workspaces: Workspace[]): WsArchiveError {
  const word = basename(name).toLowerCase();
  const namesOf = ({ id, snapshots }: Workspace): string[] => [
    id,
    id.replace(/-[0-9a-f]+$/, ""),
    basename(snapshots.at(-1)?.paths[0] ?? id),
  ];
  const near = workspaces.filter((workspace) => nearest(word, namesOf(workspace)).length > 0).map(({ id }) => id);
  const hint = near.length > 0 ? `did you mean ${quoteSome(near, 5)}?` : "ws-archive list shows what the store holds";
  return new WsArchiveError("NO_SUCH_WORKSPACE", `no workspace ${quote(name)} is in the store`, hint);
}
