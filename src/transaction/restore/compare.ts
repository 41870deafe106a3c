// Compares a checkout with a snapshot, files and git state alike. It changes nothing.
import type { Context } from "../../call/context.js";
import { gitDirsIn, type OnDisk, type OwnState, type Share } from "../../git/restore/own-state.js";
import { type Area, type Entry, hasSameAttributes } from "../../snapshot/entry.js";
import { type GitLink, type GitRecord, privateAreasOf, sharedCheckouts } from "../../snapshot/git-record.js";
import { type LeftOut, leftOutTest, type Manifest } from "../../snapshot/manifest.js";
import { isWithin, parentOf } from "../../system/names.js";
import { eachPaced, filterPaced } from "../../system/threads/pace.js";
import { byPath, type Difference, findChanges, withoutTwins } from "../../tree/difference.js";
import { markExcluded } from "../../tree/exclude.js";
import { hashEntries } from "../../tree/read-file.js";
import { isRestorable } from "../../tree/unpack.js";
import { type Inspection, isMemberOnly } from "../archive/inspect.js";
import type { Wanted } from "./wanted.js";

/** A checkout, with its private git directories under the names that they have in the wanted snapshot. */
export interface Present extends OnDisk {
  leftOut: LeftOut[];
  /** See `Manifest`. */
  indexes: Record<string, string>;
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

export interface Comparison extends Difference {
  /** The folders that the checkout is to have, and more. One that is only on the way there is the checkout's entry. */
  wanted: Entry[];
  /** The paths where something that must stay is in the way. */
  blocked: string[];
}

/** Git packs objects anew, and a submodule that was added since keeps its own. */
const KEPT_IN_GIT = /^(objects\/|(lfs|modules|refs\/ws-archive)(\/|$))/;
/** Files that hold one path and nothing else. */
const ONLY_A_LINK: GitLink["kind"][] = ["gitfile", "gitdir", "commondir"];

/** A file that has no hash yet counts by its metadata. The `stale` paths differ whatever is in them. */
export async function compare(
  present: Present,
  { manifest, entries }: Wanted,
  strictness: Strictness,
  shareOf: OwnState["shareOf"],
  stale: string[] = [],
): Promise<Comparison> {
  const isRelinked = relinkedFiles(present.repositories, manifest.repositories);
  const isRoot = process.geteuid?.() === 0;
  function isSame(now: Entry, saved: Entry): boolean {
    if (stale.includes(now.path)) return false;
    const verdict = isRelinked(now, saved);
    if (verdict !== undefined) return verdict;
    if (now.size !== saved.size || now.target !== saved.target || now.mode !== saved.mode) return false;
    if (now.type === "file" && now.sha256 !== undefined && now.sha256 !== saved.sha256) return false;
    if (strictness !== "exact") return true;
    // Only root can give a file another owner, so for anyone else a new copy would differ just the same.
    if (isRoot && (now.uid !== saved.uid || now.gid !== saved.gid)) return false;
    return now.mtime === saved.mtime && hasSameAttributes(now, saved);
  }
  const [mine, theirs] = await withoutTwins(present.entries, entries, isSame);
  const { have, wanted, blocked } = await narrow({ ...present, entries: mine }, theirs, shareOf);
  const difference = await findChanges(await withOwnLinks(have), wanted, isSame);
  return { ...difference, wanted, blocked };
}

/** Takes out of both lists what is not to be touched. A folder that holds any of that stays. */
async function narrow(
  present: Present,
  saved: Entry[],
  shareOf: OwnState["shareOf"],
): Promise<{ have: Entry[]; wanted: Entry[]; blocked: string[] }> {
  const onDisk = await byPath(present.entries);
  const staying = new Set<string>();
  function keep({ path }: { path: string }): void {
    for (let at = path; at !== "" && !staying.has(at); at = parentOf(at)) staying.add(at);
  }
  present.leftOut.forEach(keep);
  await eachPaced(present.entries, (entry) => shareOf(entry.path) !== "own" && keep(entry));
  const [wanted, blocked, folders] = [[] as Entry[], [] as string[], new Set([""])];
  await eachPaced(saved, (entry) => {
    const { path, type } = entry;
    if (!isRestorable(entry) || isMemberOnly(path)) return;
    if (!folders.has(parentOf(path)) && !present.areas.some(({ name }) => name === path)) return;
    const [share, now] = [shareOf(path), onDisk.get(path)];
    const isTaken = share === "own" ? type === "folder" || !staying.has(path) : share === "missing" && !now;
    const isOnTheWay = type === "folder" && now?.type === "folder";
    if (isTaken || isOnTheWay) wanted.push(isTaken ? entry : (now as Entry));
    else if (share === "own" || (share === "missing" && type === "folder")) blocked.push(path);
    if (type === "folder" && (isTaken || isOnTheWay)) folders.add(path);
  });
  const have = await filterPaced(
    present.entries,
    ({ path, type }) => !staying.has(path) || (type === "folder" && folders.has(path)),
  );
  return { have, wanted: await withOwnLinks(wanted), blocked };
}

/** Where the first name of a file is not in the list, the next one that is takes its place. */
async function withOwnLinks(entries: Entry[]): Promise<Entry[]> {
  const firstNames = new Map<string, string | undefined>();
  await eachPaced(entries, ({ link }) => link !== undefined && firstNames.set(link, undefined));
  if (firstNames.size === 0) return entries;
  const result: Entry[] = [];
  await eachPaced(entries, (entry) => {
    const first = entry.link ?? entry.path;
    const link = firstNames.get(first);
    if (link === undefined && firstNames.has(first)) firstNames.set(first, entry.path);
    result.push(link === entry.link ? entry : { ...entry, link });
  });
  return result;
}

/**
 * Whether the checkout has all the snapshot's files and git state. What git does by itself, such as refreshing an
 * index, is no change. Files are read only if nothing else differs.
 */
export async function isEqual(
  context: Context,
  inspection: Inspection,
  wanted: Wanted,
  { strictness, hashFrom, filesOnly }: Likeness,
): Promise<boolean> {
  const present = await presentIn(inspection, wanted);
  const gitDirs = (await gitDirsIn(wanted.entries)).sort((a, b) => b.length - a.length);
  function inGit(path: string): string | undefined {
    const gitDir = gitDirs.find((folder) => isWithin(path, folder));
    return gitDir === undefined ? undefined : path.slice(gitDir.length + 1);
  }
  function isNoise({ path, type }: Entry): boolean {
    const name = inGit(path);
    if (strictness === "work") return name !== undefined || /^git\/|\/\.git(\/|$)/.test(path);
    return name !== undefined && (type === "folder" || isRefreshed(name));
  }
  const isLeftOut = await leftAloneTest(present, wanted);
  function shareOf(path: string): Share {
    const name = inGit(path) ?? "";
    if (isLeftOut(path) || isWithin(name, "refs/ws-archive")) return "others";
    return KEPT_IN_GIT.test(name) ? "missing" : "own";
  }
  const agrees = async (): Promise<boolean> => {
    const { remove, add, folders, blocked } = await compare(present, wanted, strictness, shareOf);
    return blocked.length === 0 && [remove, add, folders].every((entries) => entries.every(isNoise));
  };
  if (!filesOnly) {
    const isListed = ({ kind, prefix }: GitRecord[number]): boolean => kind !== "bare" && !isLeftOut(prefix);
    const checkouts = present.repositories.filter(isListed);
    if (headsOf(checkouts) !== headsOf(wanted.manifest.repositories.filter(isListed))) return false;
    if (!(await hasSameIndexes(inspection, present, checkouts, wanted))) return false;
  }
  if (!(await agrees())) return false;
  await hashCandidates(context, present, wanted, shareOf, hashFrom);
  return agrees();
}

/** Whether git writes this file of a git directory anew without being asked to change anything. */
export function isRefreshed(name: string): boolean {
  return /^(index|sharedindex\..*|FETCH_HEAD)$/.test(name);
}

/** Gives a hash to each file that only its content could tell from the snapshot's. */
export async function hashCandidates(
  context: Context,
  present: Present,
  wanted: Wanted,
  shareOf: OwnState["shareOf"],
  from = 0,
): Promise<void> {
  const saved = await byPath(wanted.entries);
  const files = await filterPaced(present.entries, ({ path, type, size, ctime, sha256 }) => {
    const isCandidate = type === "file" && sha256 === undefined && ctime >= from && saved.get(path)?.size === size;
    return isCandidate && shareOf(path) === "own";
  });
  const hashes = await hashEntries(context, present.areas, files, "content");
  await eachPaced(files.entries(), ([index, file]) => Object.assign(file, { sha256: hashes[index] }));
}

type State = Pick<Manifest, "repositories" | "leftOut" | "indexes">;

export function presentIn({ roots, entries, git, leftOut, indexes }: Inspection, wanted: Wanted): Promise<Present> {
  return presentOf(roots, entries, { repositories: git.record, leftOut, indexes }, wanted);
}

/** Private directories are numbered in the order found, so one worktree can have two numbers in two snapshots. */
export async function presentOf(roots: Area[], listed: Entry[], state: State, wanted: Wanted): Promise<Present> {
  const others = sharedCheckouts(wanted.manifest.repositories);
  const unused = Math.max(0, ...others.map(({ gitDir }) => Number(gitDir.split("/")[1]) + 1));
  const names = sharedCheckouts(state.repositories).map(({ prefix, gitDir }, index) => ({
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
  const repositories = state.repositories.map((checkout) => ({
    ...checkout,
    gitDir: rename(checkout.gitDir),
    links: checkout.links.map((link) => ({ ...link, file: rename(link.file), target: rename(link.target) })),
  }));
  return {
    ...{ areas: [...roots, ...privateAreasOf(repositories)], entries, repositories },
    leftOut: (state.leftOut ?? []).map((one) => ({ ...one, path: rename(one.path) })),
    indexes: Object.fromEntries(Object.entries(state.indexes ?? {}).map(([path, digest]) => [rename(path), digest])),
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

/** What either side has left out, and what the snapshot's patterns would leave out of the checkout as it is now. */
export async function leftAloneTest(
  present: Present,
  { manifest: { dropped, leftOut = [] }, entries }: Wanted,
): Promise<(path: string) => boolean> {
  const copies: Entry[] = [];
  if (dropped?.patterns.length) {
    await eachPaced(present.entries, (entry) => copies.push({ ...entry }));
    const roots = present.areas.filter(({ name }) => !name.startsWith("git/"));
    await markExcluded(roots, copies, dropped.patterns);
  }
  const excluded = dropped ? await filterPaced(entries.concat(copies), (entry) => entry.dropped === true) : [];
  return leftOutTest([...leftOut, ...present.leftOut, ...excluded]);
}

function headsOf(checkouts: GitRecord): string {
  return JSON.stringify(checkouts.map(({ prefix, head }) => [prefix, head]).sort());
}

/** The snapshots of release 0.1.0 have no digests of their indexes. */
async function hasSameIndexes(
  { entries, deleted }: Inspection,
  { indexes }: Present,
  checkouts: GitRecord,
  wanted: Wanted,
): Promise<boolean> {
  const saved = wanted.manifest.indexes;
  if (!saved) return (await stagedIn(entries.concat(deleted))) === (await stagedIn(wanted.entries));
  const digests = checkouts.flatMap(({ gitDir }) => indexes[`${gitDir}/index`] ?? []);
  return Object.values(saved).sort().join() === digests.sort().join();
}

/** What the indexes hold, as far as it differs from HEAD. */
async function stagedIn(entries: Entry[]): Promise<string> {
  const staged = await filterPaced(entries, ({ staged }) => staged !== undefined);
  return staged
    .map(({ path, staged, index }) => `${path}\0${staged} ${index?.mode} ${index?.oid}`)
    .sort()
    .join("\0");
}
