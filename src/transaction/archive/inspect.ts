// Looks at a workspace and makes the refusals, changing nothing. A dry run is this step alone.
import { createHash } from "node:crypto";
import { beginPhase, type Context } from "../../call/context.js";
import {
  type BranchWish,
  classifyEntries,
  findCheckouts,
  type GitState,
  isOurLock,
  readGitState,
} from "../../git/index.js";
import { entryAt } from "../../git/places.js";
import { together } from "../../git/together.js";
import { type Notice, SYSTEM_LIMITS } from "../../report/errors.js";
import { formatBytes, quoteSome } from "../../report/text.js";
import { type Area, displayPath, type Entry } from "../../snapshot/entry.js";
import { type Counts, type Dropped, type LeftOut, leftOutTest } from "../../snapshot/manifest.js";
import * as fs from "../../system/fs.js";
import { isWithin } from "../../system/names.js";
import { type Hold, listHolds } from "../../system/platform/processes.js";
import { canUseXattrs } from "../../system/platform/xattrs.js";
import { eachPaced, filterPaced } from "../../system/threads/pace.js";
import type { Work } from "../../system/threads/work.js";
import { markExcluded } from "../../tree/exclude.js";
import { leaveOut, requireAllSaved, unsavedNotice } from "../../tree/left-out.js";
import { hashEntries } from "../../tree/read-file.js";
import { markHardLinks, readAttributes, type Tree, walk } from "../../tree/walk.js";
import { type Guards, requireRemovable, waitForHolders } from "./guards.js";
import { bulkyPaths, hugeNotices, innerWorktrees, registeredInside } from "./slim.js";

export interface InspectOptions extends Guards {
  /** The checkout is to be removed, so what cannot be saved is a refusal. Otherwise it is left out. */
  remove?: boolean | undefined;
  /** See `lacksAttributes`. */
  ifChanged?: boolean | undefined;
  exclude: string[];
  fullHistory: boolean;
  /** Further branches whose tips the snapshot must hold. */
  alsoBranches?: BranchWish[] | undefined;
  /** Leave out what a checkpoint does: see slim.ts. */
  slim?: boolean | undefined;
  /** Leave out these, and say in the manifest that it is `slimmed`. */
  leftOut?: LeftOut[] | undefined;
  slimmed?: string[] | undefined;
  /** An inspection of the same roots from a moment ago, whose walk the first attempt takes over. */
  earlier?: Inspection | undefined;
}

interface Walked {
  /** See `Manifest`. */
  createdAt: string;
  tree: Tree;
  holds: Hold[] | undefined;
}

export interface Inspection {
  roots: Area[];
  /** The roots, then the private git directories. */
  areas: Area[];
  /** What is on disk, in the order of the tar. */
  entries: Entry[];
  /** The last snapshot knows most of the entries' attributes, so `consultPrevious` sees to those. */
  lacksAttributes: boolean;
  /** What git tracks and the disk lacks. */
  deleted: Entry[];
  /** See `Manifest`. */
  leftOut: LeftOut[];
  slimmed: string[] | undefined;
  /** Our own `locked` files, which are left out of `entries`. */
  ours: string[];
  /** The inodes that were open or mapped for writing before any file was read; undefined if there is no way to look. */
  held: Set<number> | undefined;
  git: GitState;
  /** See `Manifest`. */
  indexes: Record<string, string>;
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
  /** Until a later inspection has taken it over. */
  walked: Walked | undefined;
  /** The files for which even a snapshot that otherwise reads every file may go by times. */
  trusted?: ReadonlySet<Entry> | undefined;
}

export async function inspect(context: Context, roots: Area[], options: InspectOptions): Promise<Inspection> {
  const { signal } = context;
  const { keep, inPlace, slim, fullHistory, alsoBranches } = options;
  const forRemoval = !keep && !inPlace;
  const work = beginPhase(context, "scan");
  const earlier = options.earlier?.walked && (await takeOver(options.earlier));
  const walked = earlier ?? (await walkRoots(work, roots, forRemoval, options));
  const [{ createdAt, holds }, tree] = [walked, { ...walked.tree, leftOut: [...walked.tree.leftOut] }];
  if (options.remove) requireAllSaved(roots, tree.leftOut);
  await leaveOut(tree, options.leftOut ?? []);
  let layout = await findCheckouts(roots, tree.entries, signal);
  const inner = slim ? innerWorktrees(roots, layout) : [];
  await leaveOut(tree, inner);
  if (inner.length > 0) layout = await findCheckouts(roots, tree.entries, signal);
  const cautions = await requireRemovable(context, roots, tree.entries, layout, options);

  const privateTree = await walk(work, layout.privateAreas, forRemoval);
  const ours = layout.privateAreas.filter(({ path }) => isOurLock(path)).map(({ name }) => `${name}/locked`);
  const areas = [...roots, ...layout.privateAreas];
  if (options.remove) requireAllSaved(areas, privateTree.leftOut);
  const privateEntries = privateTree.entries.filter(({ path }) => !ours.includes(path));
  let entries = privateEntries.concat(tree.entries);
  cautions.push(...(await waitForHolders(context, keep ? [] : holds, areas, entries, options)));

  const localBase = slim || options.slimmed !== undefined;
  const git = await readGitState(layout, areas, entries, { fullHistory, localBase, keep, alsoBranches, signal });
  const absent = await classifyEntries(
    git,
    areas,
    entries,
    (files, kind) => hashEntries(context, areas, files, kind),
    signal,
  );
  const bulky = slim ? await bulkyPaths(context, roots, tree.entries) : undefined;
  if (bulky) {
    await leaveOut(tree, bulky.leftOut);
    entries = privateEntries.concat(tree.entries);
  }
  const leftOut = privateTree.leftOut.concat(tree.leftOut);
  const isLeftOut = leftOutTest(leftOut);
  const deleted = await filterPaced(absent, ({ path }) => !isLeftOut(path));
  const { dropped, notices: excludeNotices } = await markExcluded(roots, tree.entries, options.exclude, deleted);
  await markHardLinks(tree);

  const totals = await tally(entries.concat(deleted), git.commits);
  const notices = [
    ...layout.notices,
    ...git.notices,
    ...excludeNotices,
    ...unsavedNotice(areas, leftOut),
    ...hugeNotices(context, areas, bulky ? leftOut : []),
    ...attributesNotice(),
  ];
  const linkedBytes = forRemoval ? await linkedToOutside(tree) : 0;
  notices.push(...cautions, ...freesNothing(linkedBytes));
  const diskBytes = tree.diskBytes + privateTree.diskBytes;
  if (!options.ifChanged) await addAttributes(context, { areas, notices }, earlier ? privateEntries : entries);
  return {
    roots,
    areas,
    entries,
    lacksAttributes: options.ifChanged === true,
    deleted,
    leftOut,
    slimmed: bulky?.slimmed ?? options.slimmed,
    ours,
    held: holds && writtenInodes(holds, areas),
    git,
    indexes: await digestIndexes(git),
    fullHistory,
    project: layout.project,
    createdAt,
    ...totals,
    diskBytes,
    linkedBytes,
    dropped,
    notices,
    walked: slim ? undefined : walked,
    trusted: earlier && options.earlier?.trusted,
  };
}

async function walkRoots(work: Work, roots: Area[], forRemoval: boolean, options: InspectOptions): Promise<Walked> {
  const createdAt = new Date().toISOString();
  const unwanted = [...(options.leftOut ?? []), ...(options.slim ? await registeredInside(roots, work.signal) : [])];
  const skip = new Map(unwanted.map(({ path, reason }) => [path, reason]));
  // A write through a mapping that is older than `createdAt` leaves no trace in a file's times, so those mappings must
  // be known before any file is read. The threads walk meanwhile.
  const [tree, holds] = await together([walk(work, roots, forRemoval, skip), listHolds(work.signal)]);
  return { createdAt, tree, holds };
}

/** Its entries lose what was found out after the walk, but for their attributes. */
async function takeOver(earlier: Inspection): Promise<Walked> {
  const walked = earlier.walked as Walked;
  earlier.walked = undefined;
  await eachPaced(walked.tree.entries, (entry) => {
    entry.git = entry.sha256 = undefined;
    if (entry.link ?? entry.staged ?? entry.index ?? entry.head)
      entry.link = entry.staged = entry.index = entry.head = undefined;
  });
  return walked;
}

/** Reads the extended attributes of some of the inspection's entries. */
export async function addAttributes(
  work: Work,
  { areas, notices }: Pick<Inspection, "areas" | "notices">,
  entries: Entry[],
): Promise<void> {
  const paths = (await readAttributes(work, areas, entries)).map((path) => displayPath(areas, path));
  const message = `Extended attributes and ACLs, if any, could not be read and are not saved for: ${quoteSome(paths)}.`;
  if (paths.length > 0) notices.push({ code: SYSTEM_LIMITS.readingXattrs, message, paths: paths.slice(0, 100) });
}

/** Whether a path of a snapshot's list is a member that was never on disk in the workspace, such as the pack. */
export function isMemberOnly(path: string): boolean {
  return path.startsWith("git/") && !/^git\/\d+\/private(\/|$)/.test(path);
}

/** Makes a test of whether an entry is one of git's own: in a git directory, or a `.git` that links to one. */
export function gitPathTest({ areas, git }: Inspection): (path: string) => boolean {
  const repositories = git.layout.repositories.flatMap((path) => entryAt(areas, path) ?? []);
  return (path) => path.startsWith("git/") || path.endsWith("/.git") || repositories.some((top) => isWithin(path, top));
}

/** `lsof` gives a path and no inode. A file on another disk may share an inode number, which only costs a read. */
function writtenInodes(holds: Hold[], areas: Area[]): Set<number> {
  const inodeAt = (path: string): number =>
    Number(areas.some(({ location }) => isWithin(path, location)) && (fs.ifPresent(() => fs.lstat(path).ino) ?? 0));
  return new Set(holds.filter(({ kind }) => kind === "write").map(({ ino, path }) => ino ?? inodeAt(path)));
}

async function digestIndexes({ checkouts }: GitState): Promise<Record<string, string>> {
  const digests: Record<string, string> = {};
  for (const { record, tracked } of checkouts) {
    if (!tracked?.index) continue;
    const digest = createHash("sha256");
    await eachPaced(tracked.index.entries, ({ path, mode, oid, stage, skipWorktree, intentToAdd, assumeValid }) =>
      digest.update(`${mode} ${oid} ${stage} ${skipWorktree} ${intentToAdd} ${assumeValid} ${path}\0`),
    );
    digests[`${record.gitDir}/index`] = digest.digest("hex");
  }
  return digests;
}

async function tally(entries: Entry[], commits: number): Promise<{ counts: Counts; bytes: number }> {
  const counts: Counts = { commits, changed: 0, untracked: 0, ignored: 0, files: 0 };
  let bytes = 0;
  await eachPaced(entries, ({ type, git, staged, dropped, link, size }) => {
    if (dropped) return;
    if (git === "changed" || staged || type === "deleted") counts.changed++;
    if (type === "folder" || type === "deleted" || type === "socket") return;
    if (git === "untracked" || git === "ignored") counts[git]++;
    if (link === undefined) bytes += size;
    counts.files++;
  });
  return { counts, bytes };
}

function attributesNotice(): Notice[] {
  const message =
    "Extended attributes and ACLs, if any, are not saved: the optional package @napi-rs/xattr is missing.";
  return canUseXattrs() ? [] : [{ code: SYSTEM_LIMITS.readingXattrs, message }];
}

/** Less is not worth a person's attention. */
export const NOTEWORTHY_BYTES = 1 << 20;

/**
 * The disk space of files that also have a name outside, as the packages that pnpm, bun and uv link from their cache do;
 * less those that a person has excluded, and those of git's that a clone shares.
 */
async function linkedToOutside({ entries, inodes }: Tree): Promise<number> {
  const sizes = new Map<string, number>();
  await eachPaced(inodes, ([first, ...rest]) => {
    if (first && rest.length + 1 < first.names && !first.path.includes("/.git/"))
      sizes.set(first.path, first.diskBytes);
  });
  let bytes = 0;
  if (sizes.size === 0) return 0;
  await eachPaced(entries, ({ path, dropped }) => {
    if (!dropped) bytes += sizes.get(path) ?? 0;
  });
  return bytes;
}

function freesNothing(linkedBytes: number): Notice[] {
  if (linkedBytes < NOTEWORTHY_BYTES) return [];
  const message = `${formatBytes(linkedBytes)} of files are hard links to files elsewhere, such as a package manager's cache. Removing them frees no disk, and storing them takes some. If they can be installed again, leave them out with --exclude (such as --exclude node_modules/), or drop them later with ws-archive slim.`;
  return [{ code: "hard-links", message }];
}
