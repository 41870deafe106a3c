// What a caller may ask of an archive, and what that means for its steps.
import type { CallOptions, Context } from "../../call/context.js";
import { givenPath } from "../../call/given.js";
import { requireUser } from "../../call/origin.js";
import { WsArchiveError } from "../../report/errors.js";
import { mapRoots, type Roots } from "../../system/lists.js";
import { ancestorPids } from "../../system/platform/processes.js";
import type { Steps } from "./steps.js";

/** Options of {@link Archiver.archive} and {@link Archiver.capture}. */
export interface ArchiveOptions extends CallOptions {
  /** The top folder of the checkout. For `archive` with `keep`, a subfolder means the checkout around it. */
  path: string;
  /** Further checkouts of the same workspace. All are archived and restored together, or none. */
  extraPaths?: string[] | undefined;
  /** The host's id for the workspace. The default is the id that the checkout has, or else its name and a random part. */
  workspaceId?: string | undefined;
  /** Take a snapshot and leave the checkout. This lifts the refusals that concern only removal. */
  keep?: boolean | undefined;
  /** With `keep`: take no snapshot if files and git state equal the last one's. */
  ifChanged?: boolean | undefined;
  /** Allow a folder that is no git checkout, or whose repository cannot be found. */
  plain?: boolean | undefined;
  /** Make the checks and measure the folders; change nothing. */
  dryRun?: boolean | undefined;
  /** Gitignore patterns for ignored files to leave out, after those of the config file. Not for an agent. */
  exclude?: string[] | undefined;
  /** Pack all history, so that the snapshot restores with no repository at hand. */
  fullHistory?: boolean | undefined;
  /** A note to find the snapshot by. The store's records hold it in plain text. */
  message?: string | undefined;
  /** Archive a worktree although git has it locked. The lock is saved, and comes back. Not for an agent. */
  unlock?: boolean | undefined;
  /** Return once the snapshot is proven and the path and branch are free. A detached process deletes the files. */
  background?: boolean | undefined;
  /** Delete the worktree's branch too, unless it has moved. A restore brings it back. Not for an agent. */
  deleteBranch?: boolean | undefined;
  /**
   * For a process that a harness runs as its hook. The processes that called it do not count as working inside, and a
   * lock whose reason begins with `lockPrefix` is the harness's own, and is lifted. Never set it from what a model wrote.
   */
  hook?: { lockPrefix?: string | undefined } | undefined;
}

export function pathsOf({ path, extraPaths = [] }: ArchiveOptions): Roots {
  return mapRoots([path, ...extraPaths], givenPath);
}

export async function stepsFor(
  context: Context,
  options: Omit<ArchiveOptions, "path">,
  mayRemove: boolean,
): Promise<Steps> {
  const { keep = false, fullHistory = false, exclude = [], message, hook } = options;
  const remove = mayRemove && !keep;
  const { ifChanged, plain, unlock, background, deleteBranch } = options;
  if (ifChanged && remove) throw usage("--if-changed is for a checkpoint", "add --keep");
  if (deleteBranch && !remove) throw usage("a checkout that is kept needs its branch", "leave out --delete-branch");
  if (exclude.length > 0) requireUser(context, "exclude files");
  if (unlock) requireUser(context, "archive a locked worktree");
  if (deleteBranch) requireUser(context, "delete a branch");
  return {
    remove,
    keep,
    ifChanged,
    plain: plain || undefined,
    fullHistory,
    exclude: context.origin === "user" ? [...context.settings.exclude, ...exclude] : [],
    message,
    unlock: unlock || hook?.lockPrefix,
    callers: hook && (await ancestorPids()),
    background,
    deleteBranch: deleteBranch || undefined,
  };
}

function usage(message: string, hint: string): WsArchiveError {
  return new WsArchiveError("USAGE", message, hint);
}
