// Checkpoint, archive and unarchive for a model. It only translates: the operations hold an agent to its rules.
import type { CallOptions, Notice, WsArchiveError } from "../../index.js";
import { plural } from "../../report/text.js";
import { hasNoSnapshot, isOccupied } from "../host.js";
import { archivedOutcome, unarchivedOutcome } from "../result.js";
import { describeNotices, firstFew, quoted } from "../wording.js";
import { namesOf } from "./listing.js";
import { findInScope, type Reachable, type Scope } from "./scope.js";

export type Action = "checkpoint" | "archive" | "unarchive";

export async function act(
  scope: Scope,
  action: Action,
  name: string,
  options: CallOptions,
  onNotices: (notices: Notice[]) => void,
): Promise<object> {
  const matches = await findInScope(scope, name, action !== "unarchive", options);
  const [workspace] = matches;
  if (!workspace) {
    const note = `${quoted(name)} is no linked worktree of this repository. list_workspaces shows those that are.`;
    return { status: "invalid_scope", note };
  }
  if (matches.length > 1) {
    const names = matches.map(({ workspaceId, path }) => workspaceId ?? path);
    return { status: "error", error: `AMBIGUOUS: name one of ${firstFew(names, quoted)?.join(", ")}.` };
  }
  async function passOn<T extends { notices: Notice[] }>(call: Promise<T>): Promise<T> {
    const result = await call.catch((error: WsArchiveError) => {
      onNotices(error.notices);
      throw error;
    });
    onNotices(result.notices);
    return result;
  }
  const outcome = await run(scope, action, workspace, { ...options, origin: "agent" }, passOn);
  return { ...namesOf(workspace.workspaceId, workspace.path), ...outcome };
}

async function run(
  { archiver }: Scope,
  action: Action,
  { state, path, workspaceId }: Reachable,
  call: CallOptions,
  passOn: <T extends { notices: Notice[] }>(call: Promise<T>) => Promise<T>,
): Promise<object> {
  if (action === "unarchive") {
    if (workspaceId === undefined) return { status: "already_unarchived" };
    const options = { ...call, workspace: workspaceId, expectedPath: path, acceptChanged: true };
    return passOn(archiver.unarchive(options)).then(unarchivedOutcome, (error) => {
      if (state === "live" && hasNoSnapshot(error)) return { status: "already_unarchived" };
      throw error;
    });
  }
  if (state !== "live") {
    const absent = {
      status: "not_found",
      note: "It has no folder now. unarchive_workspace brings back its last snapshot.",
    };
    if (action === "checkpoint") return absent;
    // Whatever is at its path now is not this workspace, and may be out of scope.
    if (isOccupied(path)) return state === "archived" ? { status: "already_archived" } : absent;
    // This also finishes an archive that was interrupted.
    return passOn(archiver.archive({ ...call, path, workspaceId, background: true })).then(archivedOutcome, (error) => {
      if (error.code === "NO_SUCH_PATH") return absent;
      throw error;
    });
  }
  const choice = action === "archive" ? { background: true } : { keep: true };
  const result = await passOn(archiver.archive({ ...call, ...choice, path }));
  const names = namesOf(result.workspaceId, path);
  if (action === "archive") return { ...names, ...archivedOutcome(result) };
  const note = [`Saved ${plural(result.counts.files, "file")}.`, ...describeNotices(result.notices)].join(" ");
  return { ...names, status: "checkpointed", snapshotId: result.snapshotId, note };
}
