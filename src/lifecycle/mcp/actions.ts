// What the tools do to one workspace. They only translate: the operations hold an agent to its rules.
import type { Archiver, CallOptions, ErrorCode, Notice, RecoverFilesResult, WsArchiveError } from "../../index.js";
import { ignoring, isAmong, NO_SNAPSHOT } from "../../report/expected.js";
import { plural } from "../../report/text.js";
import { isOccupied } from "../host.js";
import { archivedOutcome, unarchivedOutcome } from "../result.js";
import { describeError, describeNotices, firstFew, quoted } from "../wording.js";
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

/** What a model can put right by itself in a call of `recover_files`. */
const FOR_A_SLIP: Partial<Record<ErrorCode, string>> = {
  USAGE: "Give paths from the workspace's top folder, outside .git and through no link.",
  NO_SUCH_SNAPSHOT: "list_checkpoints shows those that there are.",
  AMBIGUOUS: "Give the whole snapshotId.",
};

export async function callCheckpoint(
  { archiver, options, passOn }: Call,
  { state, path }: Reachable,
  { message }: { message?: string | undefined },
): Promise<object> {
  if (state !== "live") return ABSENT;
  const result = await passOn(archiver.checkpoint({ ...options, path, message }));
  const { status, workspaceId, snapshotId, counts, leftOut = [], notices } = result;
  // The person hears of these once, but a model that is about to take a risk must know each time.
  const unsaved = leftOut.filter(({ reason }) => reason !== "disposable").map((left) => left.path);
  const note = [
    status === "unchanged" ? "Nothing has changed since this checkpoint." : `Saved ${plural(counts.files, "file")}.`,
    ...(unsaved.length > 0 ? [`Not saved: ${plural(unsaved.length, "path")}, of which paths has the first.`] : []),
    ...describeNotices(notices),
  ].join(" ");
  return { ...namesOf(workspaceId, path), status: "checkpointed", snapshotId, paths: firstFew(unsaved, quoted), note };
}

export async function callRecover(
  { archiver, options, passOn }: Call,
  { state, path }: Reachable,
  { paths, snapshot }: { paths: string[]; snapshot?: string | undefined },
): Promise<object> {
  if (state !== "live") return ABSENT;
  return passOn(archiver.recoverFiles({ ...options, path, paths, snapshot })).then(
    (result) => recoveredOutcome(result, snapshot),
    (error: WsArchiveError) => {
      const next = FOR_A_SLIP[error.code];
      if (next === undefined) throw error;
      return { status: "error", error: describeError(error, next) };
    },
  );
}

function recoveredOutcome({ restored, skipped, notices }: RecoverFilesResult, snapshot: string | undefined): object {
  const passedOver = (reason: string, why: string): string[] => {
    const names = skipped.filter((skip) => skip.reason === reason).map((skip) => skip.path);
    return names.length > 0 ? [`${why}: ${firstFew(names, quoted)?.join(", ")}.`] : [];
  };
  const unknown = passedOver("not-found", snapshot ? "Not in that checkpoint" : "In no checkpoint");
  const note = [
    `Put back ${plural(restored.length, "path")}.`,
    ...passedOver("present", "Left as they are, since only the user can replace a file, with ws-archive undo PATH"),
    ...unknown,
    ...describeNotices(notices),
  ].join(" ");
  const status = restored.length > 0 ? "recovered" : unknown.length > 0 ? "not_found" : "already_present";
  const paths = restored.map(({ path }) => path);
  return { status, paths: firstFew(paths, quoted), note };
}

export async function callArchive({ archiver, options, passOn }: Call, workspace: Reachable): Promise<object> {
  const { state, path, workspaceId } = workspace;
  if (state === "live") {
    const result = await passOn(archiver.archive({ ...options, path, background: true }));
    return { ...namesOf(result.workspaceId, path), ...archivedOutcome(result) };
  }
  // Whatever is at its path now is not this workspace, and may be out of scope.
  if (isOccupied(path)) return state === "archived" ? { status: "already_archived" } : ABSENT;
  // This also finishes an archive that was interrupted.
  const finishing = archiver.archive({ ...options, path, workspaceId, background: true });
  const result = await passOn(finishing).catch(ignoring(["NO_SUCH_PATH"]));
  return result ? archivedOutcome(result) : ABSENT;
}

export async function callUnarchive({ archiver, options, passOn }: Call, workspace: Reachable): Promise<object> {
  const { state, path, workspaceId } = workspace;
  if (workspaceId === undefined) return { status: "already_unarchived" };
  const restoring = archiver.unarchive({ ...options, workspace: workspaceId, expectedPath: path, acceptChanged: true });
  return passOn(restoring).then(unarchivedOutcome, (error) => {
    if (state === "live" && isAmong(error, NO_SNAPSHOT)) return { status: "already_unarchived" };
    throw error;
  });
}
