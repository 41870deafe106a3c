// What the steps of attaching one worktree share.
import type { Notice } from "../../report/errors.js";
import type { Entry } from "../../snapshot/entry.js";
import type { SharedCheckout } from "../../snapshot/git-record.js";
import type { Repository } from "../files/disk.js";
import type { WorktreePlan } from "./plan.js";

export interface Job {
  checkout: SharedCheckout;
  plan: WorktreePlan;
  token: string;
  /** Where the checkout will be. */
  path: string;
  /** Where its private directory is now. */
  staged: string;
  /** The repository that takes it. For one that becomes standalone, that is `staged` itself. */
  repository: Repository;
  /** The snapshot's entries under the worktree's `git/N`. */
  members: Entry[];
  stream(name: string): AsyncIterable<Uint8Array>;
  /** Makes the plan durable. */
  save(): Promise<void>;
  notices: Notice[];
  signal: AbortSignal | undefined;
}

/** The name of anything temporary that a restore puts into a repository. */
export function temporaryName(token: string, purpose: string): string {
  return `ws-archive-${token}-${purpose}`;
}
