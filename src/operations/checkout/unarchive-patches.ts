// `unarchivePatches`: for a host that knows where the checkouts of one of xum's own patch snapshots belong.

import type { CallOptions, Context } from "../../call/context.js";
import { givenPath } from "../../call/given.js";
import { readPatches } from "../../git/patches/read.js";
import { WsArchiveError } from "../../report/errors.js";
import type { Origin } from "../../snapshot/manifest.js";
import { restorePatches } from "../../transaction/restore/patches.js";
import type { UnarchiveResult } from "../../transaction/restore/result.js";

/** Options of {@link Archiver.unarchivePatches}. The call chooses paths, so its origin must be `user`. */
export interface UnarchivePatchesOptions extends CallOptions {
  /** The id that the checkout is known by afterwards. */
  workspaceId: string;
  /** xum's `archive-state` folder. */
  stateDir: string;
  /** xum's record of the snapshot. The default is the folder's `metadata.json`. */
  record?: unknown;
  /** For each project of the record: a checkout of its repository, and where its worktree goes. */
  checkouts: { repo: string; path: string }[];
  /** With `agent`, the host chose the paths for an agent: pins hold, and the log names the agent. */
  askedBy?: Origin | undefined;
}

export function unarchivePatches(context: Context, options: UnarchivePatchesOptions): Promise<UnarchiveResult> {
  const { workspaceId, stateDir, record, checkouts, askedBy = "user" } = options;
  if (askedBy !== "user") context.origin = "agent";
  context.subject.workspaceId = workspaceId;
  const targets = readPatches(givenPath(stateDir), record).map((patches, index) => {
    const checkout = checkouts[index];
    if (checkout) return { ...checkout, patches };
    throw new WsArchiveError("USAGE", "the record has more projects than checkouts", "give a checkout for each");
  });
  return restorePatches(context, workspaceId, targets);
}
