// `find`: files by name and content, across snapshots.

import { grepFiles, type Searched, type SearchScope, searchSnapshots } from "../../browse/across.js";
import { hasContent } from "../../browse/changes.js";
import { cluesOf, matcherOf } from "../../browse/names.js";
import { isoTime } from "../../browse/view.js";
import type { Context } from "../../call/context.js";
import type { Entry, GitClass } from "../../snapshot/entry.js";
import { encodeName } from "../../system/names.js";
import { eachPaced, filterPaced } from "../../system/threads/pace.js";

/** Options of {@link Archiver.find}. */
export interface FindOptions extends SearchScope {
  /** In gitignore syntax, from the top of each root. A folder that matches stands for all that is in it. */
  pattern: string;
  /** Only files that hold this very text. */
  grep?: string | undefined;
}

/** A file that {@link Archiver.find} found. */
export interface FoundFile {
  /** The workspace's id. */
  workspaceId: string;
  /** The snapshot's id. */
  snapshotId: string;
  /** Relative in the first root, absolute in the others. */
  path: string;
  /** Its length. */
  size: number;
  /** When it was last written, in ISO 8601. */
  mtime?: string | undefined;
  /** How git saw it. */
  git?: GitClass | undefined;
  /** With `grep`, the number of the first line that holds the text. */
  line?: number | undefined;
  /** That line, or the part of it around the text. Absent in binary content. */
  text?: string | undefined;
}

/** The result of {@link Archiver.find}. */
export interface FindResult extends Searched<FoundFile> {}

export function find(context: Context, options: FindOptions): Promise<FindResult> {
  const { pattern, grep } = options;
  return searchSnapshots<FoundFile>(context, options, async (view, add, goOn) => {
    const { workspaceId, snapshotId } = view.selection;
    const matches = await matcherOf(view.roots, [pattern]);
    const isFound = (entry: Entry): boolean => hasContent(entry) && matches(entry);
    const files = await filterPaced(await view.entriesWith(cluesOf(view.roots, [pattern])), isFound, context.signal);
    const hits = grep === undefined ? undefined : await grepFiles(view, files, { bytes: encodeName(grep) }, goOn);
    await eachPaced(files, (entry) => {
      if (hits && !hits.has(entry)) return;
      const { size, git } = entry;
      const [path, mtime] = [view.display(entry.path), isoTime(entry.mtime)];
      add({ workspaceId, snapshotId, path, size, mtime, git, ...hits?.get(entry) });
    });
  });
}
