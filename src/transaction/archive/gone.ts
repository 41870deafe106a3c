// The answer for a path at which nothing is. That is success only if the last checkout there was archived.
import { dirname } from "node:path";
import type { Context } from "../../call/context.js";
import { noSuchPath } from "../../call/given.js";
import { newestFrom } from "../../catalog/names.js";
import { ownerOf, registrationsOf } from "../../git/capture/obstacles.js";
import { enclosingCheckout, findRepository } from "../../git/index.js";
import { WsArchiveError } from "../../report/errors.js";
import { quote, shellWord } from "../../report/text.js";
import { type Checkout, stampAround } from "../../store/checkouts.js";
import { compareSnapshotIds } from "../../store/layout.js";
import { readWorkspaces, type SnapshotRecord, type Workspace } from "../../store/records.js";
import * as fs from "../../system/fs.js";
import { isSamePlace } from "../../system/same-place.js";
import { type ArchiveResult, alreadyArchived } from "./result.js";

export async function findArchived(context: Context, path: string, id: string | undefined): Promise<ArchiveResult> {
  const all = await readWorkspaces(context.store);
  const workspaces = all.filter((workspace) => id === undefined || workspace.id === id);
  const [found] = newestFrom(workspaces, path);
  if (!found) throw noSuchPath(path);
  const { workspace, snapshot } = found;
  const older = `an older snapshot of it comes back with ws-unarchive ${shellWord(workspace.id)}`;
  for (const other of workspaces) requireNoneMissing(other, snapshot, path);
  if (snapshot.fate === "kept" || workspaces.some((other) => cameLater(other, workspace, snapshot, path))) {
    throw noSuchPath(path, `it was not archived, but ${older}`, workspace.id);
  }
  // A caller that names the workspace asks about that one, whatever has had its path since.
  const repository = id === undefined ? stillRegisteredIn(snapshot, path) : undefined;
  if (repository !== undefined) {
    const later = `${quote(repository)} has another worktree registered there, which was not archived`;
    throw noSuchPath(path, `${later}; ${older}`, workspace.id);
  }
  // Git keeps no trace of a later worktree that was removed with its registration.
  if (snapshot.fate === "unknown" || (id === undefined && snapshot.vacated !== stampAround(path))) {
    const message = `The last snapshot from ${quote(path)} is ${snapshot.id} of ${quote(workspace.id)}, taken at ${snapshot.createdAt}. Anything that was there later has not been saved.`;
    context.notices.push({ code: "state-unknown", message, paths: [path] });
  }
  return alreadyArchived(context, workspace.id, snapshot);
}

/** An older snapshot from the path must not answer for a newer one whose file has been taken away. */
export function requireNoneMissing(workspace: Workspace, found: SnapshotRecord, path: string): void {
  const lost = workspace.missing.findLast(({ paths }) => paths.includes(path));
  const isNewer = lost && (lost.order ?? 0) >= (found.order ?? 0) && !isSuperseded(workspace, lost, found);
  if (!isNewer) return;
  const message = `nothing is at ${quote(path)}, and its snapshot ${lost.id} of ${quote(workspace.id)} is missing from the store`;
  throw new WsArchiveError("NO_SUCH_SNAPSHOT", message, "put the file back, or get a copy with ws-archive pull");
}

function isSuperseded({ snapshots }: Workspace, lost: SnapshotRecord, found: SnapshotRecord): boolean {
  return snapshots.includes(found) && compareSnapshotIds(found.id, lost.id) > 0;
}

/** Whether `other` has had a checkout at the path since the snapshot's was removed. */
function cameLater(other: Workspace, archived: Workspace, snapshot: SnapshotRecord, path: string): boolean {
  const isLater = (checkout: Checkout): boolean =>
    other === archived || beganAt(checkout) > Date.parse(snapshot.createdAt);
  return other.checkouts.some((checkout) => checkout.path === path && isLater(checkout));
}

/** One that was only pinned has no time but its folder's birth, which is part of its identity. */
function beganAt({ restoredAt, identity }: Checkout): number {
  return restoredAt === undefined ? Number(identity.split("-")[1]) / 1e6 : Date.parse(restoredAt);
}

/** An archive takes the registration away, so one that names the path is of a later worktree, deleted by hand. */
function stillRegisteredIn({ repositories }: SnapshotRecord, path: string): string | undefined {
  const nearby = [path, fs.ifPresent(() => `${process.cwd()}/-`)].map((place) => place && enclosingCheckout(place));
  return [...repositories, ...nearby.flatMap((folder) => (folder && findRepository(folder)) || [])].find((repository) =>
    registrationsOf([], repository).some((privateDir) => {
      const link = ownerOf([], privateDir);
      return link !== undefined && isSamePlace(dirname(link), path);
    }),
  );
}
