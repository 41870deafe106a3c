// Looks at a workspace and makes the refusals, changing nothing. A dry run is this step alone.
import { beginPhase, type Context } from "../../call/context.js";
import { classifyEntries, findCheckouts, type GitState, isOurLock, readGitState } from "../../git/index.js";
import type { Notice } from "../../report/errors.js";
import { quoteSome } from "../../report/text.js";
import { type Area, displayPath, type Entry } from "../../snapshot/entry.js";
import type { Counts, Dropped } from "../../snapshot/manifest.js";
import { type Hold, listHolds } from "../../system/platform/processes.js";
import { canUseXattrs } from "../../system/platform/xattrs.js";
import { eachPaced } from "../../system/threads/pace.js";
import { markExcluded } from "../../tree/exclude.js";
import { hashEntries } from "../../tree/read-file.js";
import { markHardLinks, walk } from "../../tree/walk.js";
import { type Guards, requireRemovable, waitForHolders } from "./guards.js";
import { freesNothing, linkedToOutside } from "./hard-links.js";

export interface InspectOptions extends Guards {
  exclude: string[];
  fullHistory: boolean;
}

export interface Inspection {
  /** The roots, then the private git directories. */
  areas: Area[];
  /** What is on disk, in the order of the tar. */
  entries: Entry[];
  /** What git tracks and the disk lacks. */
  deleted: Entry[];
  git: GitState;
  fullHistory: boolean;
  project: string | undefined;
  createdAt: string;
  counts: Counts;
  bytes: number;
  diskBytes: number;
  /** The space of files that also have a name outside, which removal does not free. */
  linkedBytes: number;
  dropped: Dropped | undefined;
  notices: Notice[];
}

export async function inspect(context: Context, roots: Area[], options: InspectOptions): Promise<Inspection> {
  const { signal } = context;
  const createdAt = new Date().toISOString();
  // Before the walk: a write through a mapping that is older than this would leave no trace in a file's times.
  const holds = options.keep ? [] : await listHolds(signal);
  const work = beginPhase(context, "scan");
  const tree = await walk(work, roots, !options.keep);
  const layout = await findCheckouts(roots, tree.entries, signal);
  const cautions = await requireRemovable(context, roots, tree.entries, layout, options);

  const privateTree = await walk(work, layout.privateAreas, !options.keep);
  const ours = layout.privateAreas.filter(({ path }) => isOurLock(path)).map(({ name }) => `${name}/locked`);
  const areas = [...roots, ...layout.privateAreas];
  const entries = privateTree.entries.filter(({ path }) => !ours.includes(path)).concat(tree.entries);
  cautions.push(...(await waitForHolders(context, holds ?? [], areas, entries, options)));

  const git = await readGitState(layout, areas, entries, { fullHistory: options.fullHistory, signal });
  const deleted = await classifyEntries(
    git,
    areas,
    entries,
    (files, kind) => hashEntries(context, areas, files, kind),
    signal,
  );
  const { dropped, notices: excludeNotices } = await markExcluded(roots, tree.entries, options.exclude);
  await markHardLinks(tree);

  const { sockets, ...totals } = await tally(entries.concat(deleted), git.commits);
  const unread = [...tree.unreadXattrs, ...privateTree.unreadXattrs];
  const notices = [...layout.notices, ...git.notices, ...excludeNotices, ...blindSpots(areas, holds, unread, sockets)];
  const linkedBytes = options.keep ? 0 : await linkedToOutside(tree);
  notices.push(...cautions, ...freesNothing(linkedBytes));
  const diskBytes = tree.diskBytes + privateTree.diskBytes;
  return {
    areas,
    entries,
    deleted,
    git,
    fullHistory: options.fullHistory,
    project: layout.project,
    createdAt,
    ...totals,
    diskBytes,
    linkedBytes,
    dropped,
    notices,
  };
}

async function tally(entries: Entry[], commits: number): Promise<{ counts: Counts; bytes: number; sockets: string[] }> {
  const counts: Counts = { commits, changed: 0, untracked: 0, ignored: 0, files: 0 };
  const sockets: string[] = [];
  let bytes = 0;
  await eachPaced(entries, ({ type, path, git, staged, dropped, link, size }) => {
    if (dropped) return;
    if (git === "changed" || staged || type === "deleted") counts.changed++;
    if (type === "socket") sockets.push(path);
    if (type === "folder" || type === "deleted" || type === "socket") return;
    if (git === "untracked" || git === "ignored") counts[git]++;
    if (link === undefined) bytes += size;
    counts.files++;
  });
  return { counts, bytes, sockets };
}

/** Says what could not be saved or checked. */
function blindSpots(areas: Area[], holds: Hold[] | undefined, unreadXattrs: string[], sockets: string[]): Notice[] {
  const notices: Notice[] = [];
  function about(code: string, lead: string, members: string[]): void {
    const paths = members.map((path) => displayPath(areas, path));
    if (paths.length > 0) notices.push({ code, message: `${lead}: ${quoteSome(paths)}.`, paths: paths.slice(0, 100) });
  }
  if (!holds) {
    const message = "Processes with files open here could not be looked for: this system has neither /proc nor lsof.";
    notices.push({ code: "writers-unchecked", message });
  }
  if (!canUseXattrs()) {
    const message =
      "Extended attributes and ACLs, if any, are not saved: the optional package @napi-rs/xattr is missing.";
    notices.push({ code: "xattrs-unread", message });
  }
  about("xattrs-unread", "Extended attributes and ACLs, if any, could not be read and are not saved for", unreadXattrs);
  about("sockets", "Sockets hold no data and are not restored", sockets);
  return notices;
}
