// What `archive`, `capture` and `release` answer.

import type { Context, WithNotices } from "../../call/context.js";
import type { Changes } from "../../report/changes.js";
import { areaOf, displayPath, homeOf } from "../../snapshot/entry.js";
import { areasOf, type Counts, type Dropped, type LeftOut, rootAreas } from "../../snapshot/manifest.js";
import { snapshotFile } from "../../store/layout.js";
import type { SnapshotRecord } from "../../store/records.js";
import type { Roots } from "../../system/lists.js";
import { eachPaced } from "../../system/threads/pace.js";
import type { Inspection } from "./inspect.js";
import type { Archived } from "./steps.js";

/** The size of one of a workspace's top folders. */
export interface FolderSize {
  /** Its name; `.` stands for the files at the top. */
  path: string;
  /** Files that would be saved. */
  files: number;
  /** Their length. */
  bytes: number;
  /** How much of that git ignores. */
  ignoredBytes: number;
}

/** A git checkout in a snapshot. */
export interface CapturedCheckout {
  /** Its top folder. */
  path: string;
  /** The branch in use, if any. */
  branch?: string | undefined;
  /** The commit at HEAD, if there is one yet. */
  head?: string | undefined;
  /** The merge base of HEAD with the remote's default branch, if there is one. */
  base?: string | undefined;
}

/** The result of {@link Archiver.archive}, {@link Archiver.capture} and {@link Archiver.release}. */
export interface ArchiveResult extends WithNotices {
  /** `captured` means that the checkout is still there; `unchanged`, that `ifChanged` found the last snapshot to hold it. */
  status: "archived" | "captured" | "unchanged" | "already-archived" | "dry-run";
  /** What to restore it by. In a dry run of a new workspace, only an example. */
  workspaceId: string;
  /** Absent in a dry run. */
  snapshotId?: string | undefined;
  /** The snapshot's file. Absent in a dry run. */
  file?: string | undefined;
  /** The real path of the checkout. */
  path: string;
  /** `path`, then the further checkouts. */
  paths: string[];
  /** The branch that was checked out, if any. */
  branch?: string | undefined;
  /** The git checkouts, outer ones first. Empty in a dry run, and if it was already archived. */
  checkouts: CapturedCheckout[];
  /** What the snapshot holds. */
  counts: Counts;
  /** The length of the saved files. */
  bytes: number;
  /** What this call added to the store. */
  storedBytes: number;
  /** The disk space that removal freed, or in a dry run would free. */
  freedBytes: number;
  /** The space of files that also have a name outside, such as in a package cache. Removal does not free it. */
  linkedBytes?: number | undefined;
  /** With `background`: a detached process is still deleting the files, so `freedBytes` are not yet free. */
  removing?: boolean | undefined;
  /** With `deleteBranch`: the branches that were deleted. A notice names any that was kept. */
  deletedBranches?: string[] | undefined;
  /** What a person's patterns left out. */
  dropped?: Dropped | undefined;
  /** What differs from the snapshot's parent, where that could be told. */
  changes?: Changes | undefined;
  /** What the snapshot lacks of the checkout, and why. The paths are absolute. */
  leftOut?: LeftOut[] | undefined;
  /** What changed or appeared during removal, and so was not deleted. */
  leftovers: string[];
  /** In a dry run: sizes by top folder, largest first. */
  folders?: FolderSize[] | undefined;
}

export function archivedResult(context: Context, { captured, ...removal }: Archived, removed: boolean): ArchiveResult {
  const { manifest, storedBytes } = captured;
  const roots = rootAreas(manifest.roots);
  return {
    ...alreadyArchived(context, manifest.workspace, { ...manifest, id: manifest.snapshot, paths: manifest.roots }),
    status: removed ? "archived" : captured.isUnchanged ? "unchanged" : "captured",
    checkouts: manifest.repositories
      .filter(({ kind, prefix }) => kind !== "bare" && areaOf(roots, prefix))
      .map(({ prefix, branch, head, base }) => ({ path: homeOf(roots, prefix), branch, head, base })),
    storedBytes,
    freedBytes: removed ? manifest.diskBytes : 0,
    dropped: manifest.dropped,
    changes: manifest.changes,
    leftOut: manifest.leftOut?.map(({ path, reason }) => ({ path: homeOf(areasOf(manifest), path), reason })),
    ...removal,
  };
}

export function alreadyArchived(
  context: Context,
  workspaceId: string,
  { id, paths, branch, counts, bytes }: Pick<SnapshotRecord, "id" | "paths" | "branch" | "counts" | "bytes">,
): ArchiveResult {
  Object.assign(context.subject, { workspaceId, snapshotId: id });
  const file = snapshotFile(context.store, workspaceId, id);
  const nothingDone = { checkouts: [], storedBytes: 0, freedBytes: 0, leftovers: [], notices: context.notices };
  return {
    status: "already-archived",
    workspaceId,
    snapshotId: id,
    file,
    path: paths[0],
    paths,
    branch,
    counts,
    bytes,
    ...nothingDone,
  };
}

export async function dryRunResult(
  context: Context,
  workspaceId: string,
  paths: Roots,
  inspection: Inspection,
  removes: boolean,
): Promise<ArchiveResult> {
  const { git, counts, bytes, diskBytes, linkedBytes, dropped } = inspection;
  return {
    status: "dry-run",
    workspaceId,
    path: paths[0],
    paths,
    branch: git.branch,
    checkouts: [],
    counts,
    bytes,
    storedBytes: 0,
    freedBytes: removes ? diskBytes : 0,
    linkedBytes,
    dropped,
    leftovers: [],
    folders: await folderSizes(inspection),
    notices: context.notices,
  };
}

async function folderSizes({ areas, entries }: Inspection): Promise<FolderSize[]> {
  const sizes = new Map<string, FolderSize>();
  await eachPaced(entries, (entry) => {
    if (entry.type === "folder" || entry.dropped || entry.path.startsWith("git/")) return;
    const top = /^(files|roots\/\d+)(\/[^/]+(?=\/))?/.exec(entry.path)?.[0] as string;
    const folder = sizes.get(top) ?? {
      path: top === "files" ? "." : displayPath(areas, top),
      files: 0,
      bytes: 0,
      ignoredBytes: 0,
    };
    sizes.set(top, folder);
    const size = entry.link === undefined ? entry.size : 0;
    folder.files++;
    folder.bytes += size;
    if (entry.git === "ignored") folder.ignoredBytes += size;
  });
  return [...sizes.values()].sort((a, b) => b.bytes - a.bytes);
}
