// What the tools do to one workspace. They only translate: the operations hold an agent to its rules.
import type { Archiver, CallOptions, Notice } from "../../index.js";
import { plural } from "../../report/text.js";
import { hasNoSnapshot, isOccupied } from "../host.js";
import { archivedOutcome, unarchivedOutcome } from "../result.js";
import { describeNotices } from "../wording.js";
import { namesOf } from "./listing.js";
import type { Reachable } from "./scope.js";

export interface Call {
  archiver: Archiver;
  options: CallOptions;
  /** Shows the person the notices of a result or of an error. */
  passOn<T extends { notices: Notice[] }>(result: Promise<T>): Promise<T>;
}

const ABSENT = {
  status: "not_found",
  note: "It has no folder now. unarchive_workspace brings back its last snapshot.",
};

export async function checkpoint(
  { archiver, options, passOn }: Call,
  { state, path }: Reachable,
  { message }: { message?: string | null | undefined },
): Promise<object> {
  if (state !== "live") return ABSENT;
  const result = await passOn(archiver.archive({ ...options, keep: true, path, message: message || undefined }));
  const note = [`Saved ${plural(result.counts.files, "file")}.`, ...describeNotices(result.notices)].join(" ");
  return { ...namesOf(result.workspaceId, path), status: "checkpointed", snapshotId: result.snapshotId, note };
}

export async function archive({ archiver, options, passOn }: Call, workspace: Reachable): Promise<object> {
  const { state, path, workspaceId } = workspace;
  if (state === "live") {
    const result = await passOn(archiver.archive({ ...options, path, background: true }));
    return { ...namesOf(result.workspaceId, path), ...archivedOutcome(result) };
  }
  // Whatever is at its path now is not this workspace, and may be out of scope.
  if (isOccupied(path)) return state === "archived" ? { status: "already_archived" } : ABSENT;
  // This also finishes an archive that was interrupted.
  return passOn(archiver.archive({ ...options, path, workspaceId, background: true })).then(
    archivedOutcome,
    (error) => {
      if (error.code === "NO_SUCH_PATH") return ABSENT;
      throw error;
    },
  );
}

export async function unarchive({ archiver, options, passOn }: Call, workspace: Reachable): Promise<object> {
  const { state, path, workspaceId } = workspace;
  if (workspaceId === undefined) return { status: "already_unarchived" };
  const restoring = archiver.unarchive({ ...options, workspace: workspaceId, expectedPath: path, acceptChanged: true });
  return passOn(restoring).then(unarchivedOutcome, (error) => {
    if (state === "live" && hasNoSnapshot(error)) return { status: "already_unarchived" };
    throw error;
  });
}
