// `checkpoint`: saves the checkout around a folder, if it has changed.

import { dirname } from "node:path";
import type { CallOptions, Context } from "../../call/context.js";
import { givenPath, noSuchPath } from "../../call/given.js";
import { WsArchiveError } from "../../report/errors.js";
import { quote, shellWord } from "../../report/text.js";
import { readWorkspaces } from "../../store/records.js";
import * as fs from "../../system/fs.js";
import type { ArchiveOptions } from "../../transaction/archive/options.js";
import type { ArchiveResult } from "../../transaction/archive/result.js";
import { archiveWorkspace } from "../../transaction/archive/workspace.js";
import { checkoutAround, isCheckout, isSubmodule, lastRootsOf, workspaceAt } from "../../transaction/places.js";

/** Options of {@link Archiver.checkpoint}. */
export interface CheckpointOptions extends CallOptions, Pick<ArchiveOptions, "workspaceId" | "message" | "hook"> {
  /** Any folder of a checkout, main or linked. The default is the current one. */
  path?: string | undefined;
  /**
   * For a checkout that something else is about to delete. It always takes a snapshot, reads every byte and leaves out
   * nothing. If anything cannot be read, git's state cannot all be saved or the store is only in memory, it saves what it
   * can and then rejects.
   */
  whole?: boolean | undefined;
}

export async function checkpoint(context: Context, options: CheckpointOptions): Promise<ArchiveResult> {
  const { whole = false, path: given = ".", ...rest } = options;
  const folder = givenPath(given);
  context.subject.path = folder;
  if (!fs.exists(folder)) throw noSuchPath(folder);
  let top = checkoutAround(fs.lstat(folder).isDirectory() ? folder : dirname(folder));
  while (isSubmodule(top)) top = checkoutAround(dirname(top));
  requireCheckout(top);
  // A snapshot of one root alone would become the last of a workspace that has several.
  const known = (await readWorkspaces(context.store)).filter(({ id }) => id === (rest.workspaceId ?? id));
  const owner = workspaceAt(known, top);
  const roots = owner ? lastRootsOf(owner) : [];
  const [path = top, ...extraPaths] = roots.includes(top) && roots.every(fs.exists) ? roots : [];
  const asked = { ...rest, path, extraPaths, keep: true, ifChanged: !whole };
  return archiveWorkspace(context, asked, { remove: false, checkpoint: whole ? "whole" : "slim" });
}

function requireCheckout(path: string): void {
  if (isCheckout(path)) return;
  const hint = `run it inside one, or save any other folder with ws-archive ${shellWord(path)} --plain --keep`;
  throw new WsArchiveError("NOT_A_CHECKOUT", `${quote(path)} is in no git checkout`, hint, { paths: [path] });
}
