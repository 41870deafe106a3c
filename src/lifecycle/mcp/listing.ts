// The answer of `list_workspaces`. It holds no file names and no notes, and every name in it is escaped and bounded.
import type { CallOptions } from "../../index.js";
import { bounded } from "../wording.js";
import { type Scope, storedWorkspaces } from "./scope.js";

const MOST_LISTED = 100;

export async function listWorkspaces(scope: Scope, { options }: { options: CallOptions }): Promise<object> {
  const { worktrees } = await scope.archiver.status({ ...options, dirs: scope.repositories });
  const live = worktrees.map(({ workspaceId, path, branch, repository: _, ...facts }) => ({
    ...namesOf(workspaceId, path, branch),
    state: "live",
    ...facts,
  }));
  const stored = (await storedWorkspaces(scope, worktrees, options)).map(({ id, state, path, pinned, snapshots }) => {
    const { branch, createdAt, counts } = snapshots.at(-1) ?? {};
    return { ...namesOf(id, path, branch), state, savedAt: createdAt, counts, pinned };
  });
  const all = [...live, ...stored];
  return { workspaces: all.slice(0, MOST_LISTED), notListed: Math.max(0, all.length - MOST_LISTED) || undefined };
}

export function namesOf(workspaceId: string | undefined, path: string | undefined, branch?: string): object {
  return {
    workspaceId: workspaceId && bounded(workspaceId),
    path: path && bounded(path),
    branch: branch && bounded(branch),
  };
}
