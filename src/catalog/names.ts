// The one resolver: which workspaces a name means. It only looks at the list that it is given, a store's or a remote's.
import { basename, dirname } from "node:path";
import { WsArchiveError } from "../report/errors.js";
import { UNSEEN, unless } from "../report/expected.js";
import { nearest } from "../report/near.js";
import { quote, quoteSome, shellWord } from "../report/text.js";
import { isLive, ownersOf } from "../store/checkouts.js";
import { lastSnapshot, orderOf } from "../store/order.js";
import { knownIdsOf, recordsOf, type SnapshotRecord, type Workspace } from "../store/records.js";
import * as fs from "../system/fs.js";
import { foldName } from "../system/names.js";
import { isSamePlace } from "../system/same-place.js";

export interface Match<W extends Workspace = Workspace> {
  workspace: W;
  /** Its newest snapshot from the path, if the name was a path that it was archived from. */
  from?: SnapshotRecord | undefined;
  /** The other workspaces that were archived from that path, newest first. */
  others: string[];
}

/** Tells apart workspaces that share a name: a restore wants one that is not on disk, and going back one that is. */
export type Presence = "on-disk" | "not-on-disk";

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

/** The workspace whose checkout on disk a folder lies in. A checkout inside that one is not a part of it here. */
export function matchEnclosing<W extends Workspace>(workspaces: W[], folder: string): Match<W> | undefined {
  if (!unless(UNSEEN, () => fs.stat(folder).isDirectory())) return undefined;
  for (let at = folder; at !== dirname(at) && !fs.exists(`${at}/.git`); at = dirname(at)) {
    const [workspace] = ownersOf(workspaces, dirname(at));
    if (workspace) return { workspace, others: [] };
  }
  return undefined;
}

/**
 * For a name that is no id and no path: the one workspace with that folder name or branch, or else with an id that
 * begins so. A name that fits several means none of them, unless only one of those is as the caller `wants` it.
 */
export function matchLoosely<W extends Workspace>(
  workspaces: W[],
  name: string,
  wants?: Presence,
): Match<W> | undefined {
  if (/^\.{0,2}(\/|$)/.test(name)) return undefined;
  const nameable = workspaces.filter(isNameable);
  const named = nameable.filter((workspace) => namesOf(workspace).includes(name.normalize()));
  const all = named.length > 0 ? named : nameable.filter(({ id }) => id.startsWith(name));
  const wanted = all.filter(({ checkouts }) => wants === (checkouts.some(isLive) ? "on-disk" : "not-on-disk"));
  const matches = wanted.length > 0 ? wanted : all;
  if (matches.length <= 1) return matches[0] && { workspace: matches[0], others: [] };
  const ids = matches.sort((a, b) => orderOf(newestOf(b)) - orderOf(newestOf(a))).map(({ id }) => id);
  const message = `${quote(name)} could mean ${quoteSome(ids, 5)}`;
  throw new WsArchiveError("AMBIGUOUS", message, "name one by its id; ws-archive list shows them, the newest first");
}

/** Only the last snapshot counts: another one's branch would lead to other work. */
function namesOf(workspace: Workspace): string[] {
  const last = lastSnapshot(certainOf(workspace));
  const folders = [...(last?.paths.slice(0, 1) ?? []), ...workspace.checkouts.map(({ path }) => path)];
  return [...folders.map((path) => basename(path)), last?.branch ?? []].flat().map((name) => name.normalize());
}

function newestOf(workspace: Workspace): SnapshotRecord | undefined {
  return certainOf(workspace).at(-1);
}

function certainOf(workspace: Workspace): SnapshotRecord[] {
  return recordsOf(workspace).filter(({ id }) => !workspace.doubtful.includes(id));
}

export function isNameable(workspace: Workspace): boolean {
  return workspace.pinned || knownIdsOf(workspace).length > 0;
}

/** A checkout that was pinned and never archived has no snapshot to be found by, once its folder is gone. */
export function pinnedAt<W extends Workspace>(workspaces: W[], path: string): W | undefined {
  return workspaces.find(
    ({ pinned, snapshots, checkouts }) =>
      pinned && snapshots.length === 0 && checkouts.some((checkout) => isSpellingOf(checkout.path, path)),
  );
}

/** For each workspace that was archived from a path, its newest snapshot from there; the newest of those first. */
export function newestFrom<W extends Workspace>(
  workspaces: W[],
  path: string,
): { workspace: W; snapshot: SnapshotRecord }[] {
  return workspaces
    .flatMap((workspace) => {
      const snapshot = certainOf(workspace).findLast(({ paths }) => paths.some((root) => isSpellingOf(root, path)));
      return snapshot ? { workspace, snapshot } : [];
    })
    .sort((a, b) => orderOf(b.snapshot) - orderOf(a.snapshot));
}

/** Once a folder is gone, its spelling on a disk that folds case cannot be looked up. */
function isSpellingOf(recorded: string, path: string): boolean {
  return recorded === path || (foldName(recorded) === foldName(path) && isSamePlace(recorded, path));
}

/** The snapshot that `given` names, or else the last; of a path, the last that a checkout there had. */
export function snapshotMeant({ workspace, from }: Match, given?: string): string {
  if (given !== undefined) return requirePresent(workspace, matchSnapshot(workspace, given));
  const ids = knownIdsOf(workspace);
  const newest = ids.findLast((id) => !workspace.doubtful.includes(id)) ?? ids.at(-1);
  // A snapshot that cannot be read has no known path, and must not be passed over for an older one in silence.
  const records = from && workspace.unrecorded.length === 0 ? statesAt(workspace, from) : certainOf(workspace);
  const meant = workspace.unrecorded.includes(newest ?? "") ? newest : (lastSnapshot(records)?.id ?? newest);
  if (meant !== undefined) return requirePresent(workspace, meant);
  throw new WsArchiveError("NO_SUCH_SNAPSHOT", `${quote(workspace.id)} has no snapshot yet`, "archive it first");
}

/** The snapshots that were taken where `from` was, and those that a checkout there went back to. */
function statesAt(workspace: Workspace, from: SnapshotRecord): SnapshotRecord[] {
  const records = certainOf(workspace);
  const here = records.filter(({ paths }) => paths.some((path) => from.paths.includes(path)));
  const wanted = new Set(here.flatMap(({ id, goingBackTo }) => [id, goingBackTo]));
  return records.filter(({ id }) => wanted.has(id));
}

function requirePresent({ id, missing }: Workspace, snapshotId: string): string {
  if (!missing.some((record) => record.id === snapshotId)) return snapshotId;
  const message = `the file of snapshot ${snapshotId} of ${quote(id)} is missing from the store`;
  const forget = `ws-archive forget ${shellWord(id)} --snapshot ${snapshotId}`;
  const hint = `put it back, name another with --snapshot, or give it up with ${forget}`;
  throw new WsArchiveError("DAMAGED", message, hint);
}

/** The one snapshot of a workspace that an id or a prefix means. A number needs no leading zeros, and -1 is the newest. */
export function matchSnapshot(workspace: Workspace, given: string): string {
  const ids = knownIdsOf(workspace);
  const matches = snapshotsNamed(workspace, given);
  if (matches.length === 1) return matches[0] as string;
  const hint = `ws-archive list ${shellWord(workspace.id)} shows its snapshots`;
  if (matches.length > 1)
    throw new WsArchiveError("AMBIGUOUS", `${quote(given)} could mean ${quoteSome(matches, 5)}`, hint);
  const message = `${quote(workspace.id)} has no snapshot ${quote(given)}; it has ${quoteSome(ids.toReversed(), 5)}`;
  throw new WsArchiveError("NO_SUCH_SNAPSHOT", message, hint);
}

export function snapshotsNamed(workspace: Workspace, given: string): string[] {
  const ids = knownIdsOf(workspace);
  if (/^-0*[1-9]\d*$/.test(given))
    return [ids.filter((id) => !workspace.doubtful.includes(id)).at(Number(given)) ?? []].flat();
  const numbered = ids.filter((id) => /^\d+$/.test(given) && Number.parseInt(id, 10) === Number(given));
  return numbered.length > 0 ? numbered : ids.filter((id) => given !== "" && id.startsWith(given));
}

export function noSuchWorkspace(
  name: string,
  workspaces: Workspace[],
  otherwise = "ws-archive list shows what the store holds",
): WsArchiveError {
  const idsWhere = (fits: (workspace: Workspace) => boolean): string[] => workspaces.filter(fits).map(({ id }) => id);
  const wordsOf = (one: Workspace): string[] => [one.id, ...namesOf(one), one.id.replace(/-[0-9a-f]+$/, "")];
  // Only a command that discards gets here with a folder's name or a branch.
  const named = idsWhere((workspace) => isNameable(workspace) && namesOf(workspace).includes(name));
  const near = named.length > 0 ? named : idsWhere((one) => nearest(basename(name), wordsOf(one)).length > 0);
  const message =
    named.length > 0
      ? `${quote(name)} is no id or path, and a command that discards takes nothing else`
      : `no workspace ${quote(name)} is in the store`;
  const hint = near.length > 0 ? `did you mean ${quoteSome(near, 5)}?` : otherwise;
  return new WsArchiveError("NO_SUCH_WORKSPACE", message, hint);
}
