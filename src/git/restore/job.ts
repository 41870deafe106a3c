// What the steps of attaching one worktree share.
import type { Notice } from "../../report/errors.js";
import type { Entry } from "../../snapshot/entry.js";
import type { WorktreePlan } from "../../snapshot/git-plans.js";
import type { SharedCheckout } from "../../snapshot/git-record.js";
import type { Repository } from "../files/disk.js";

/** What it takes to bring a worktree's objects, and what goes with them, into a repository. */
export interface Delivery {
  checkout: SharedCheckout;
  plan: Pick<WorktreePlan, "repository" | "isOriginal">;
  token: string;
  /** The repository that takes it. For a worktree that becomes standalone, that is its staged private directory. */
  repository: Repository;
  /** The snapshot's entries under the worktree's `git/N`. */
  members: Entry[];
  stream(name: string): AsyncIterable<Uint8Array>;
  notices: Notice[];
  signal: AbortSignal | undefined;
}

export interface AttachJob extends Delivery {
  plan: WorktreePlan;
  /** Where the checkout will be. */
  path: string;
  /** Where its private directory is now. */
  staged: string;
  /** Makes the plan durable. */
  save(): Promise<void>;
}

/** The name of anything temporary that a restore puts into a repository. */
export function temporaryName(token: string, purpose: string): string {
  return `ws-archive-${token}-${purpose}`;
}
