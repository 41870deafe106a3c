// What a model can reach: the checkouts of the server's repositories, and their archived worktrees. Its word is only
// compared with their names, and never reaches an operation.
import { basename, resolve } from "node:path";
import type { Archiver, CallOptions, ListedSnapshot, ListedWorkspace, WsArchiveError } from "../../index.js";
import * as fs from "../../system/fs.js";
import { isSamePlace, liesWithin } from "../../system/same-place.js";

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
    await archiver.worktrees({ repositories: [folder] }).then(
      () => usable.push(folder),
      (error: WsArchiveError) => {
        if (!["NOT_A_CHECKOUT", "NO_SUCH_PATH", "NOT_A_FOLDER"].includes(error.code)) throw error;
      },
    );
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

/** All that a name can mean. Of two that share it, a restore means the one that is not on disk, and all else the other. */
export async function findInScope(
  scope: Scope,
  name: string,
  intent: Access,
  options: CallOptions,
): Promise<Reachable[]> {
  const repositories = [...scope.repositories, ...scope.mainCheckouts];
  const { worktrees, mainCheckouts } = await scope.archiver.worktrees({ ...options, repositories });
  const onDisk = [...worktrees, ...(intent === "use" ? mainCheckouts : [])].map(
    (checkout): Reachable => ({ ...checkout, state: "live" }),
  );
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
  const named = all.filter(
    ({ path, branch }) => basename(path) === name || branch === name || isSamePlace(path, place),
  );
  if (named.length === 0) {
    const isFolder = intent === "use" && /^\.{0,2}(\/|$)/.test(name) && fs.exists(place);
    if (!isFolder) return all.filter(({ workspaceId }) => workspaceId?.startsWith(name));
    const around = onDisk.filter(({ path }) => liesWithin(place, path));
    return around.sort((a, b) => b.path.length - a.path.length).slice(0, 1);
  }
  const fitting = named.filter(({ state }) => (state === "live") !== (intent === "unarchive"));
  // A path that was used more than once means its newest workspace.
  return (fitting.length > 0 ? fitting : named).filter(
    (one, index, list) => list.findIndex(({ path }) => path === one.path) === index,
  );
}
