// What a model can reach: the checkouts of the server's repositories, and their archived worktrees. Its word is only
// compared with their names, and never reaches an operation.
import { basename, resolve } from "node:path";
import type { Archiver, CallOptions, ListedSnapshot, ListedWorkspace } from "../../index.js";
import { ignoring, NO_CHECKOUT, UNSEEN, unless } from "../../report/expected.js";
import * as fs from "../../system/fs.js";
import { isSamePlace, liesWithin } from "../../system/same-place.js";

const NO_REPOSITORY = [...NO_CHECKOUT, "NOT_A_FOLDER"];

export interface Scope {
  archiver: Archiver;
  /** The main checkout of each, or its git directory if it is bare. */
  repositories: string[];
  mainCheckouts: string[];
  /** Where the client works. A relative path counts from there. */
  folder: string;
}

/** The scope of the repositories that some folders are in. It lasts, even if those folders are archived. */
export async function scopeOf(archiver: Archiver, folders: string[], folder: string): Promise<Scope> {
  const { repositories, mainCheckouts } = await archiver.worktrees({ repositories: folders });
  return { archiver, repositories, mainCheckouts: mainCheckouts.map(({ path }) => path), folder };
}

/** As `scopeOf`, for folders that nobody chose: it passes over those that are in no repository. */
export async function scopeAmong(archiver: Archiver, folders: string[]): Promise<Scope | undefined> {
  const usable: string[] = [];
  for (const folder of folders) {
    if (await archiver.worktrees({ repositories: [folder] }).catch(ignoring(NO_REPOSITORY))) usable.push(folder);
  }
  return usable[0] === undefined ? undefined : scopeOf(archiver, usable, usable[0]);
}

export interface Reachable {
  /** `live` for a worktree on disk. The others are those of the store's listing. */
  state: ListedWorkspace["state"];
  path: string;
  /** A worktree that was never captured has none. */
  workspaceId?: string | undefined;
  branch?: string | undefined;
  isMain?: true;
}

/** The workspaces that have no worktree on disk, the most recently archived first. */
export async function storedWorkspaces(
  { archiver, repositories }: Scope,
  live: Pick<Reachable, "workspaceId">[],
  options: CallOptions,
): Promise<ListedWorkspace[]> {
  const stored: ListedWorkspace[] = [];
  for (const repository of repositories) {
    for (const workspace of (await archiver.list({ ...options, repository })).workspaces) {
      // Not the main checkout, and not a workspace with further roots, which may be other repositories'.
      const [path, ...more] = lastOf(workspace)?.paths ?? [];
      const isLinked = path !== undefined && more.length === 0 && !isSamePlace(path, repository);
      const isOnDisk = workspace.state === "live" || live.some(({ workspaceId }) => workspaceId === workspace.id);
      // The listing also has a workspace whose id was only once used here.
      const isHere = workspace.repository !== undefined && isSamePlace(workspace.repository, repository);
      if (isLinked && isHere && !isOnDisk) stored.push(workspace);
    }
  }
  return stored;
}

export function lastOf({ snapshots, last }: ListedWorkspace): ListedSnapshot | undefined {
  return snapshots.find(({ id }) => id === last);
}

/** What a tool does to a workspace. Only one that leaves the folder where it is reaches a main checkout. */
export type Access = "use" | "archive" | "unarchive";

/**
 * All that a name can mean. Of two that share it, a restore means the one that is not on disk, and all else the other.
 * A main checkout is found for any intent, or its name would pass for the start of some worktree's id.
 */
export async function findInScope(
  scope: Scope,
  name: string,
  intent: Access,
  options: CallOptions,
): Promise<Reachable[]> {
  const repositories = [...scope.repositories, ...scope.mainCheckouts];
  const { worktrees, mainCheckouts } = await scope.archiver.worktrees({ ...options, repositories });
  const onDisk = [
    ...worktrees.map((checkout): Reachable => ({ ...checkout, state: "live" })),
    ...mainCheckouts.map((checkout): Reachable => ({ ...checkout, state: "live", isMain: true })),
  ];
  const stored = (await storedWorkspaces(scope, worktrees, options)).map(
    (workspace): Reachable => ({
      state: workspace.state,
      path: workspace.path ?? "",
      workspaceId: workspace.id,
      branch: lastOf(workspace)?.branch,
    }),
  );
  const all = [...onDisk, ...stored];
  const byId = all.filter(({ workspaceId }) => workspaceId === name);
  if (byId.length > 0 || name.includes("\0")) return byId;
  const place = resolve(scope.folder, name);
  let named = all.filter(({ path, branch }) => basename(path) === name || branch === name || isSamePlace(path, place));
  if (named.length === 0) {
    const isThere = unless(UNSEEN, () => fs.lstat(place)) !== undefined;
    const isFolder = name === "." || (intent === "use" && /^\.{0,2}(\/|$)/.test(name) && isThere);
    if (!isFolder) return all.filter(({ workspaceId }) => workspaceId?.startsWith(name));
    const around = (isThere ? onDisk : all).filter(({ path }) => liesWithin(place, path));
    named = around.filter(({ path }) => around.every((other) => other.path.length <= path.length));
  }
  if (intent !== "use" && named.some(({ isMain }) => !isMain)) named = named.filter(({ isMain }) => !isMain);
  const fitting = named.filter(({ state }) => (state === "live") !== (intent === "unarchive"));
  // A path that was used more than once means its newest workspace.
  return (fitting.length > 0 ? fitting : named).filter(
    (one, index, list) => list.findIndex(({ path }) => path === one.path) === index,
  );
}
