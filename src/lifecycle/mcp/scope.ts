// What a model can reach: the linked worktrees of the server's repositories, on disk or archived. Its word is only
// compared with their names, and never reaches an operation.
import { basename, resolve } from "node:path";
import type { Archiver, CallOptions, ListedWorkspace } from "../../index.js";
import { isSamePlace } from "../../system/same-place.js";

export interface Scope {
  archiver: Archiver;
  /** The main checkout of each, or its git directory if it is bare. */
  repositories: string[];
  /** Where the client started the server. A relative path counts from there. */
  folder: string;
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
      const [path, ...more] = workspace.snapshots.at(-1)?.paths ?? [];
      const isLinked = path !== undefined && more.length === 0 && !isSamePlace(path, repository);
      const isOnDisk = workspace.state === "live" || live.some(({ workspaceId }) => workspaceId === workspace.id);
      // The listing also has a workspace whose id was only once used here.
      const isHere = workspace.repository !== undefined && isSamePlace(workspace.repository, repository);
      if (isLinked && isHere && !isOnDisk) stored.push(workspace);
    }
  }
  return stored;
}

/** All that a name can mean. With `prefersLive`, a worktree on disk comes before an archived one of the same name. */
export async function findInScope(
  scope: Scope,
  name: string,
  prefersLive: boolean,
  options: CallOptions,
): Promise<Reachable[]> {
  const { worktrees } = await scope.archiver.worktrees({ ...options, repositories: scope.repositories });
  const stored = (await storedWorkspaces(scope, worktrees, options)).map(
    ({ id, state, path = "", snapshots }): Reachable => ({
      state,
      path,
      workspaceId: id,
      branch: snapshots.at(-1)?.branch,
    }),
  );
  const all = [...worktrees.map((worktree): Reachable => ({ ...worktree, state: "live" })), ...stored];
  const byId = all.filter(({ workspaceId }) => workspaceId === name);
  if (byId.length > 0) return byId;
  const place = name.includes("\0") ? undefined : resolve(scope.folder, name);
  const named = all.filter(
    ({ path, branch }) =>
      basename(path) === name || branch === name || (place !== undefined && isSamePlace(path, place)),
  );
  if (named.length === 0) return all.filter(({ workspaceId }) => workspaceId?.startsWith(name));
  const live = named.filter(({ state }) => state === "live");
  if (prefersLive && live.length > 0) return live;
  // A path that was used more than once means its newest workspace. A worktree that was never saved is none yet.
  const newestAt = (path: string): Reachable | undefined =>
    named.find((other) => other.path === path && other.workspaceId !== undefined);
  return named.filter((one) => (newestAt(one.path) ?? one) === one);
}
