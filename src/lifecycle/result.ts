// What the tool answers for one target.

import type { ArchiveResult, UnarchiveResult } from "../index.js";
import type { WsArchiveError } from "../report/errors.js";
import { BUSY, isAmong } from "../report/expected.js";
import { formatBytes, formatCount, plural } from "../report/text.js";
import { describeError, describeNotices, firstFew, quoted } from "./wording.js";

/**
 * `active`: something is still working there. `invalid_scope`: not the caller's, or an id that never existed.
 * `not_found`: the caller's, but nothing is there. `error`: any other refusal or failure.
 */
export type LifecycleStatus =
  | "archived"
  | "already_archived"
  | "unarchived"
  | "already_unarchived"
  | "active"
  | "invalid_scope"
  | "not_found"
  | "error";

/** The outcome for one target. A key that has no value is absent, never null. */
export interface LifecycleResult {
  /** What happened. */
  status: LifecycleStatus;
  /** What was asked. */
  action: "archive" | "unarchive";
  /** As the target or `resolve` gave it. */
  taskId?: string;
  /** As `resolve` or the target gave it. */
  workspaceId?: string;
  /** As `resolve` gave it. */
  displayName?: string;
  /** Up to ten paths that the note or the error concerns, each in quotes and escaped. */
  paths?: string[];
  /** Up to ten of the ids that `isActive` gave. */
  activeTaskIds?: string[];
  /** What the model should know. */
  note?: string;
  /** With the status `error`: a stable code, and the cause. */
  error?: string;
}

/** What {@link LifecycleTool.execute} resolves to. */
export interface LifecycleOutput {
  /** One for each distinct target, in their order. */
  results: LifecycleResult[];
}

export type Outcome = { [K in keyof Omit<LifecycleResult, "action">]: LifecycleResult[K] | undefined };

export function archivedOutcome({ status, counts, freedBytes, leftovers, notices }: ArchiveResult): Outcome {
  const said = describeNotices(notices);
  if (status === "already-archived") return { status: "already_archived", note: noteOf(said) };
  const { files, untracked, ignored } = counts;
  const saved = `Saved ${plural(files, "file")}, ${formatCount(untracked)} untracked and ${formatCount(ignored)} ignored among them`;
  const summary = `${saved}, and freed ${formatBytes(freedBytes)}. Unarchiving brings all of it back.`;
  return { status: "archived", paths: firstFew(leftovers, quoted), note: noteOf([summary, ...said]) };
}

export function unarchivedOutcome({ status, notices }: UnarchiveResult): Outcome {
  return {
    status: status === "restored" ? "unarchived" : "already_unarchived",
    note: noteOf(describeNotices(notices)),
  };
}

export function failedOutcome(error: WsArchiveError): Outcome {
  const paths = firstFew(error.paths, quoted);
  const said = describeNotices(error.notices);
  if (isAmong(error, BUSY)) return { status: "active", paths, note: noteOf([describeError(error), ...said]) };
  return { status: "error", paths, error: describeError(error), note: noteOf(said) };
}

function noteOf(sentences: string[]): string | undefined {
  return sentences.join(" ") || undefined;
}
