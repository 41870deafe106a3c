// `identify`: what a host needs to know of a folder before it takes it for one of its workspaces.

import { resolve } from "node:path";
import type { CallOptions, Context, WithNotices } from "../../call/context.js";
import { givenPath } from "../../call/given.js";
import { hasHead, readGitFile } from "../../git/files/disk.js";
import { gitText, ifDeclined } from "../../git/run.js";
import { isBranchName } from "../../snapshot/git-record.js";
import { ownersOf } from "../../store/checkouts.js";
import { readWorkspaces } from "../../store/records.js";

/** Options of {@link Archiver.identify}. */
export interface IdentifyOptions extends CallOptions {
  /** The top folder of a checkout. It need not exist. */
  path: string;
  /** The name of a local branch. */
  trunk?: string | undefined;
}

/** The result of {@link Archiver.identify}. */
export interface IdentifyResult extends WithNotices {
  /** The workspaces that this very folder was captured as or restored from, even if it has been moved since. */
  workspaceIds: string[];
  /** The merge base of its HEAD and `trunk`, if there is one. */
  trunkBase?: string | undefined;
}

export async function identify(context: Context, options: IdentifyOptions): Promise<IdentifyResult> {
  const { trunk } = options;
  const path = givenPath(options.path);
  const workspaceIds = ownersOf(await readWorkspaces(context.store), path).map(({ id }) => id);
  const trunkBase = trunk === undefined ? undefined : await mergeBase(path, trunk, context.signal);
  return { workspaceIds, trunkBase, notices: context.notices };
}

async function mergeBase(path: string, trunk: string, signal: AbortSignal | undefined): Promise<string | undefined> {
  const gitDir = resolve(path, readGitFile(`${path}/.git`) ?? ".git");
  if (!isBranchName(trunk) || !hasHead(gitDir)) return undefined;
  const args = ["merge-base", "HEAD", `refs/heads/${trunk}`];
  return (await gitText(args, { gitDir, accept: [1], signal }).catch(ifDeclined(() => ""))) || undefined;
}
