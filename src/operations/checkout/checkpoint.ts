// `checkpoint`: saves the checkout around a folder, if it has changed.

import { dirname } from "node:path";
import type { CallOptions, Context } from "../../call/context.js";
import { givenPath, noSuchPath } from "../../call/given.js";
import { WsArchiveError } from "../../report/errors.js";
import { quote, shellWord } from "../../report/text.js";
import * as fs from "../../system/fs.js";
import type { ArchiveResult } from "../../transaction/archive/result.js";
import { type ArchiveOptions, archiveWorkspace } from "../../transaction/archive/workspace.js";
import { checkoutAround, isCheckout } from "../../transaction/places.js";

/** Options of {@link Archiver.checkpoint}. */
export interface CheckpointOptions extends CallOptions, Pick<ArchiveOptions, "workspaceId" | "message" | "hook"> {
  /** Any folder of a checkout, main or linked. The default is the current one. */
  path?: string | undefined;
  /**
   * For a checkout that something else is about to delete. It always takes a snapshot, reads every byte and leaves out
   * nothing. If anything cannot be read, it saves the rest and then rejects.
   */
  whole?: boolean | undefined;
}

export async function checkpoint(context: Context, options: CheckpointOptions): Promise<ArchiveResult> {
  const { whole = false, path: given = ".", ...rest } = options;
  const folder = givenPath(given);
  context.subject.path = folder;
  if (!fs.exists(folder)) throw noSuchPath(folder);
  const path = checkoutAround(fs.lstat(folder).isDirectory() ? folder : dirname(folder));
  requireCheckout(path);
  return archiveWorkspace(
    context,
    { ...rest, path, keep: true, ifChanged: !whole },
    { remove: false, checkpoint: whole ? "whole" : "slim" },
  );
}

function requireCheckout(path: string): void {
  if (isCheckout(path)) return;
  const hint = `run it inside one, or save any other folder with ws-archive ${shellWord(path)} --plain --keep`;
  throw new WsArchiveError("NOT_A_CHECKOUT", `${quote(path)} is in no git checkout`, hint, { paths: [path] });
}
