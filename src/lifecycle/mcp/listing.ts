// The answers of `list_workspaces` and `list_checkpoints`. Every name in them is escaped and bounded.
import type { Archiver, CallOptions } from "../../index.js";
import { describeChanges } from "../../report/changes.js";
import { bounded, quoted } from "../wording.js";
import { lastOf, type Reachable, type Scope, storedWorkspaces } from "./scope.js";

const MOST_LISTED = 100;
const MOST_CHECKPOINTS = 50;
const LONGEST_CHANGES = 400;

export async function listWorkspaces(scope: Scope, { options }: { options: CallOptions }): Promise<object> {
  const { worktrees } = await scope.archiver.status({ ...options, dirs: scope.repositories });
  const live = worktrees.map(({ workspaceId, path, branch, repository: _, ...facts }) => ({
    ...namesOf(workspaceId, path, branch),
    state: "live",
    ...facts,
    mergedInto: facts.mergedInto && bounded(facts.mergedInto),
  }));
  const stored = (await storedWorkspaces(scope, worktrees, options)).map((workspace) => {
    const { id, state, path, pinned } = workspace;
    const { branch, createdAt, counts } = lastOf(workspace) ?? {};
    return { ...namesOf(id, path, branch), state, savedAt: createdAt, counts, pinned };
  });
  const all = [...live, ...stored];
  return { workspaces: all.slice(0, MOST_LISTED), notListed: Math.max(0, all.length - MOST_LISTED) || undefined };
}

/** The newest first. */
export async function listCheckpoints(
  { archiver, options }: { archiver: Archiver; options: CallOptions },
  { workspaceId }: Reachable,
): Promise<object> {
  if (workspaceId === undefined) return { checkpoints: [] };
  // `list` is closed to agents, because it reaches the whole store. The server lists for one what is in its scope.
  const { workspaces } = await archiver.list({ ...options, origin: "user", workspace: workspaceId, timeline: true });
  const { pinned, snapshots = [] } = workspaces[0] ?? {};
  if (pinned) return { status: "error", error: "PINNED: the user has closed this workspace to agents." };
  const checkpoints = snapshots.slice(-MOST_CHECKPOINTS).map(({ id, createdAt, message, changes }) => ({
    snapshotId: id,
    savedAt: createdAt,
    message: message && quoted(message),
    changes: changes && quoted(describeChanges(changes), LONGEST_CHANGES),
  }));
  return { checkpoints: checkpoints.reverse(), notListed: snapshots.length - checkpoints.length || undefined };
}

export function namesOf(workspaceId: string | undefined, path: string | undefined, branch?: string): object {
  return {
    workspaceId: workspaceId && bounded(workspaceId),
    path: path && bounded(path),
    branch: branch && bounded(branch),
  };
}
