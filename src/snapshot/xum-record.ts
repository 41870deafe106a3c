// The record that xum keeps of an archived workspace: in its config, and as metadata.json beside its old patches.

import { isText, listOf, oneOf, optional, shape, textWhere } from "../system/shape.js";
import { isBranchName } from "./git-record.js";

/** One checkout in a {@link XumRecord}. */
export interface XumProjectRecord {
  /** The project's main checkout. */
  projectPath: string;
  /** The project's name. */
  projectName: string;
  /** A name for it that is unique in the record. */
  storageKey: string;
  /** The branch that was checked out; `HEAD` if there was none. */
  branchName: string;
  /** The branch that it started from. */
  trunkBranch: string;
  /** Where it left the trunk. */
  baseSha: string;
  /** Its last commit. */
  headSha: string;
  /** A mailbox of the commits from base to head. Like the other two, it is relative to the session's folder. */
  committedPatchPath?: string | undefined;
  /** The staged changes. In a record of ours, a file that never exists. */
  stagedPatchPath?: string | undefined;
  /** The unstaged changes. */
  unstagedPatchPath?: string | undefined;
}

/** What xum keeps in its config while a workspace is archived. */
export interface XumRecord {
  /** The record's format. */
  version: 1;
  /** When the snapshot was taken, in ISO 8601. */
  capturedAt: string;
  /** The folder of the patches, relative to the session's. */
  stateDirPath: string;
  /** One for each checkout. */
  projects: XumProjectRecord[];
}

export const STATE_DIR = "archive-state";

/**
 * A xum without the adapter would take a record with no patches for a clean checkout, restore that and clear the
 * record. With a patch that it cannot find, it fails and keeps the record.
 */
export const ABSENT_PATCH = `${STATE_DIR}/restore-with-ws-unarchive.patch`;

const isOid = textWhere(/^([0-9a-f]{40}|[0-9a-f]{64})$/);

export const isXumRecord = shape<XumRecord>({
  version: oneOf(1),
  capturedAt: isText,
  stateDirPath: isText,
  projects: listOf(
    shape<XumProjectRecord>({
      projectPath: textWhere(/^[^\0]+$/),
      projectName: isText,
      storageKey: isText,
      branchName: textWhere(isBranchName),
      trunkBranch: isText,
      baseSha: isOid,
      headSha: isOid,
      committedPatchPath: optional(isText),
      stagedPatchPath: optional(isText),
      unstagedPatchPath: optional(isText),
    }),
  ),
});

/** Whether the adapter wrote the record, so that the work is in a store and not in patches. */
export function isOurRecord(record: XumRecord): boolean {
  return record.projects.some(({ stagedPatchPath }) => stagedPatchPath === ABSENT_PATCH);
}
