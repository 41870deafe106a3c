// Compares a checkout with a snapshot, files and git state alike. It changes nothing.
import type { Context } from "../../call/context.js";
import type { Area, Entry } from "../../snapshot/entry.js";
import { type GitLink, type GitRecord, privateAreasOf, sharedCheckouts } from "../../snapshot/git-record.js";
import { isWithin, parentOf } from "../../system/names.js";
import { eachPaced, filterPaced } from "../../system/threads/pace.js";
import { byPath, type Difference, findChanges } from "../../tree/difference.js";
import { markExcluded } from "../../tree/exclude.js";
import { hashEntries } from "../../tree/read-file.js";
import { isRestorable } from "../../tree/unpack.js";
import { type Inspection, isMemberOnly } from "../archive/inspect.js";
import type { Wanted } from "./wanted.js";

/** A checkout, with its private git directories under the names that they have in the wanted snapshot. */
export interface Present {
  areas: Area[];
  entries: Entry[];
  repositories: GitRecord;
}

/**
 * `exact` also compares times, owners and attributes. `work` passes over the files in git directories, which a restore
 * may have had to adapt, and goes by each HEAD and index.
 */
export type Strictness = "exact" | "content" | "work";

export interface Likeness {
  strictness: Strictness;
  /** Only files with at least this ctime are read. The default is all. */
  hashFrom?: number;
  /** For a restore that brought back no git state. */
  filesOnly?: boolean;
}

/** Going back deletes no object, not even of a submodule that was added since, and no ref that holds a base. */
const KEPT_IN_GIT = /^(objects\/|(lfs|modules|refs\/ws-archive)(\/|$))/;
/** Files that hold one path and nothing else. */
const ONLY_A_LINK: GitLink["kind"][] = ["gitfile", "gitdir", "commondir"];

/** A file that has no hash yet counts by its metadata. */
export async function compare(present: Present, wanted: Wanted, strictness: Strictness): Promise<Difference> {
  const inGit = await gitPaths(wanted.entries);
  const isRelinked = relinkedFiles(present.repositories, wanted.manifest.repositories);
  const excluded = await excludedPaths(present, wanted);
  const isRoot = process.geteuid?.() === 0;
  const inPresentGit = await gitPaths(present.entries);
  // A repository that is there knows best which bases are still held. One that comes back brings its own.
  const isOurRef = (path: string): boolean => isWithin(inPresentGit(path) ?? "", "refs/ws-archive");
  const listed = await filterPaced(
    wanted.entries,
    (entry) => isRestorable(entry) && !isMemberOnly(entry.path) && !isOurRef(entry.path),
  );
  return findChanges(present.entries, listed, {
    isSpared: ({ path, type }) => type === "socket" || excluded.has(path) || KEPT_IN_GIT.test(inGit(path) ?? ""),
    isSame(now, saved) {
      const verdict = isRelinked(now, saved);
      if (verdict !== undefined) return verdict;
      if (now.size !== saved.size || now.target !== saved.target || now.mode !== saved.mode) return false;
      if (now.type === "file" && now.sha256 !== undefined && now.sha256 !== saved.sha256) return false;
      // Git touches an object that it finds it has already.
      if (strictness !== "exact" || KEPT_IN_GIT.test(inGit(saved.path) ?? "")) return true;
      // Only root can give a file another owner, so for anyone else a new copy would differ just the same.
      if (isRoot && (now.uid !== saved.uid || now.gid !== saved.gid)) return false;
      return now.mtime === saved.mtime && JSON.stringify(now.xattrs) === JSON.stringify(saved.xattrs);
    },
  });
}

/**
 * Whether the checkout has the snapshot's files and git state. What git does by itself, such as refreshing an index,
 * is no change. Files are read only if nothing else differs.
 */
export async function isEqual(
  context: Context,
  inspection: Inspection,
  wanted: Wanted,
  { strictness, hashFrom, filesOnly }: Likeness,
): Promise<boolean> {
  const present = await presentOf(inspection.areas, inspection.entries, inspection.git.record, wanted);
  const inGit = await gitPaths(wanted.entries);
  function isNoise({ path, type }: Entry): boolean {
    const name = inGit(path);
    if (strictness === "work") return name !== undefined || /^git\/|\/\.git(\/|$)/.test(path);
    return name !== undefined && (type === "folder" || /^(index|sharedindex\..*|FETCH_HEAD)$/.test(name));
  }
  const agrees = async (): Promise<boolean> => {
    const { remove, add, folders } = await compare(present, wanted, strictness);
    return [remove, add, folders].every((entries) => entries.every(isNoise));
  };
  if (!filesOnly) {
    if (headsOf(present.repositories) !== headsOf(wanted.manifest.repositories)) return false;
    if (!(await hasSameIndexes(inspection, wanted))) return false;
  }
  if (!(await agrees())) return false;
  await hashCandidates(context, present, wanted, hashFrom);
  return agrees();
}

/** Gives a hash to each file that only its content could tell from the snapshot's. */
export async function hashCandidates(context: Context, present: Present, wanted: Wanted, from = 0): Promise<void> {
  const saved = await byPath(wanted.entries);
  const files = await filterPaced(present.entries, ({ path, type, size, ctime, sha256 }) => {
    const other = saved.get(path);
    return type === "file" && sha256 === undefined && ctime >= from && other?.size === size && !other.dropped;
  });
  const hashes = await hashEntries(context, present.areas, files, "content");
  await eachPaced(files.entries(), ([index, file]) => Object.assign(file, { sha256: hashes[index] }));
}

/** Private directories are numbered in the order found, so one worktree can have two numbers in two snapshots. */
export async function presentOf(areas: Area[], listed: Entry[], record: GitRecord, wanted: Wanted): Promise<Present> {
  const others = sharedCheckouts(wanted.manifest.repositories);
  const unused = Math.max(0, ...others.map(({ gitDir }) => Number(gitDir.split("/")[1]) + 1));
  const names = sharedCheckouts(record).map(({ prefix, gitDir }, index) => ({
    from: gitDir,
    to: others.find((other) => other.prefix === prefix)?.gitDir ?? `git/${unused + index}/private`,
  }));
  function rename(path: string): string {
    const name = names.find(({ from }) => isWithin(path, from));
    return name ? name.to + path.slice(name.from.length) : path;
  }
  const entries: Entry[] = [];
  await eachPaced(listed, (entry) => {
    entries.push(entry.path.startsWith("git/") ? { ...entry, path: rename(entry.path) } : entry);
  });
  const repositories = record.map((checkout) => ({
    ...checkout,
    gitDir: rename(checkout.gitDir),
    links: checkout.links.map((link) => ({ ...link, file: rename(link.file), target: rename(link.target) })),
  }));
  const roots = areas.filter(({ name }) => !name.startsWith("git/"));
  return { areas: [...roots, ...privateAreasOf(repositories)], entries, repositories };
}

/** Gives a function that says where a path lies in the innermost git directory around it, if there is one. */
export async function gitPaths(entries: Entry[]): Promise<(path: string) => string | undefined> {
  const marks = await filterPaced(entries, ({ path }) => /\/(HEAD|objects|commondir)$/.test(path));
  const has = new Set(marks.map(({ path }) => path));
  const gitDirs = [...new Set(marks.map(({ path }) => parentOf(path)))]
    .filter((folder) => has.has(`${folder}/HEAD`) && (has.has(`${folder}/objects`) || has.has(`${folder}/commondir`)))
    .sort((a, b) => b.length - a.length);
  return (path) => {
    const gitDir = gitDirs.find((folder) => isWithin(path, folder));
    return gitDir === undefined ? undefined : path.slice(gitDir.length + 1);
  };
}

/**
 * A restore to another place rewrites git's links, and keeps each file's mtime. For a file that holds such links, the
 * function says whether it is the snapshot's; for any other it gives undefined.
 */
function relinkedFiles(present: GitRecord, wanted: GitRecord): (now: Entry, saved: Entry) => boolean | undefined {
  const linksOf = (record: GitRecord): GitLink[] => record.flatMap(({ links }) => links);
  const [have, want] = [linksOf(present), linksOf(wanted)];
  const files = new Set(want.map(({ file }) => file));
  // A path outside the workspace is the repository's, which may have moved.
  const targetOf = ({ kind, target }: GitLink): string => (kind === "commondir" && target[0] === "/" ? "" : target);
  return (now, saved) => {
    if (!files.has(saved.path)) return undefined;
    const ours = have.filter(({ file }) => file === saved.path);
    const theirs = want.filter(({ file }) => file === saved.path);
    if (ours.map(targetOf).join("\0") !== theirs.map(targetOf).join("\0")) return false;
    if (theirs.every(({ text }, index) => text === ours[index]?.text)) return undefined;
    return theirs.every(({ kind }) => ONLY_A_LINK.includes(kind)) || now.mtime === saved.mtime;
  };
}

/** What the snapshot left out, and what its patterns would leave out of the checkout as it is now. */
async function excludedPaths(present: Present, { manifest: { dropped }, entries }: Wanted): Promise<Set<string>> {
  const paths = new Set(dropped?.paths.map((path) => `files/${path}`));
  if (!dropped) return paths;
  const copies: Entry[] = [];
  await eachPaced(present.entries, (entry) => copies.push({ ...entry }));
  const roots = present.areas.filter(({ name }) => !name.startsWith("git/"));
  await markExcluded(roots, copies, dropped.patterns);
  for (const list of [entries, copies]) await eachPaced(list, (entry) => entry.dropped && paths.add(entry.path));
  return paths;
}

function headsOf(record: GitRecord): string {
  const checkouts = record.filter(({ kind }) => kind !== "bare");
  return JSON.stringify(checkouts.map(({ prefix, head }) => [prefix, head]).sort());
}

/** The snapshots of release 0.1.0 have no digests of their indexes. */
async function hasSameIndexes({ indexes, entries, deleted }: Inspection, wanted: Wanted): Promise<boolean> {
  const saved = wanted.manifest.indexes;
  if (saved) return Object.values(saved).sort().join() === Object.values(indexes).sort().join();
  return (await stagedIn(entries.concat(deleted))) === (await stagedIn(wanted.entries));
}

/** What the indexes hold, as far as it differs from HEAD. */
async function stagedIn(entries: Entry[]): Promise<string> {
  const staged = await filterPaced(entries, ({ staged }) => staged !== undefined);
  return staged
    .map(({ path, staged, index }) => `${path}\0${staged} ${index?.mode} ${index?.oid}`)
    .sort()
    .join("\0");
}
