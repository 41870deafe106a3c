// A person's --exclude patterns. They drop only what git ignores, so no pattern can lose other work.
import type { Notice } from "../report/errors.js";
import { formatBytes, plural, quoteSome } from "../report/text.js";
import { type Area, areaOf, displayPath, type Entry } from "../snapshot/entry.js";
import type { Dropped } from "../snapshot/manifest.js";
import { foldName, isWithin, parentOf } from "../system/names.js";
import { eachPaced } from "../system/threads/pace.js";

const MOST_PATHS = 100;

/**
 * Sets `dropped` on the ignored entries that match. Says what it dropped, and what matched and was kept.
 * `deleted` has the tracked paths that were not found: on a disk that folds names, one may be here in another spelling.
 */
export async function markExcluded(
  roots: Area[],
  entries: Entry[],
  patterns: string[],
  deleted: Entry[] = [],
): Promise<{ dropped?: Dropped; notices: Notice[] }> {
  if (patterns.length === 0) return { notices: [] };
  const matcher = (await import("ignore")).default({ ignorecase: false, allowRelativePaths: true }).add(patterns);
  const holdsSomething = new Set<string>();
  const kept: string[] = [];
  const tracked = new Set(deleted.map(({ path }) => foldName(path)));
  const mayBeTracked = ({ path }: Entry): boolean => tracked.size > 0 && tracked.has(foldName(path));
  await eachPaced(entries.toReversed(), (entry) => {
    const root = areaOf(roots, entry.path);
    if (!root || root.name === entry.path) return;
    const isFolder = entry.type === "folder";
    const matches =
      !holdsSomething.has(entry.path) &&
      matcher.ignores(entry.path.slice(root.name.length + 1) + (isFolder ? "/" : ""));
    if (matches && entry.git === "ignored" && !mayBeTracked(entry)) entry.dropped = true;
    else holdsSomething.add(parentOf(entry.path));
    if (matches && !entry.dropped && !isFolder) kept.push(displayPath(roots, entry.path));
  });
  const dropped: Dropped = { patterns, paths: [], files: 0, bytes: 0 };
  let topmost = "";
  await eachPaced(entries, (entry) => {
    if (!entry.dropped) return;
    if (entry.type !== "folder") dropped.files++;
    dropped.bytes += entry.size;
    if (isWithin(entry.path, topmost)) return;
    topmost = entry.path;
    if (dropped.paths.length < MOST_PATHS) dropped.paths.push(displayPath(roots, entry.path));
  });
  const notices = kept.length === 0 ? [] : [keptNotice(kept.reverse())];
  return topmost === "" ? { notices } : { dropped, notices: [droppedNotice(dropped), ...notices] };
}

export function droppedNotice({ files, bytes, paths }: Dropped): Notice {
  const message = `Excluded, and so not in the snapshot: ${quoteSome(paths, 5)} (${plural(files, "ignored file")}, ${formatBytes(bytes)}).`;
  return { code: "excluded", message, paths };
}

function keptNotice(paths: string[]): Notice {
  const message = `Saved although a pattern excludes it, because git does not ignore it: ${quoteSome(paths)}.`;
  return { code: "not-excluded", message, paths: paths.slice(0, MOST_PATHS) };
}
