// `archive` and `capture`.

import type { Context } from "../../call/context.js";
import type { ArchiveOptions } from "../../transaction/archive/options.js";
import type { ArchiveResult } from "../../transaction/archive/result.js";
import { archiveWorkspace } from "../../transaction/archive/workspace.js";

export type { ArchiveOptions };

export function archive(context: Context, options: ArchiveOptions): Promise<ArchiveResult> {
  return archiveWorkspace(context, options, { remove: true });
}

export function capture(context: Context, options: ArchiveOptions): Promise<ArchiveResult> {
  return archiveWorkspace(context, options, { remove: false });
}
