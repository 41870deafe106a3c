// Whose each path is when a checkout goes back. Its own are its files and what git keeps for each worktree, in a clone
// as in a linked worktree. All else in a repository, and every linked worktree inside, is other people's.
import { basename } from "node:path";
import { WsArchiveError } from "../../report/errors.js";
import { quote } from "../../report/text.js";
import { readWhole } from "../../snapshot/content.js";
import { type Area, type Entry, locate } from "../../snapshot/entry.js";
import { type CheckoutRecord, type GitRecord, oidLength } from "../../snapshot/git-record.js";
import type { SnapshotReader } from "../../snapshot/reader.js";
import * as fs from "../../system/fs.js";
import { isWithin, parentOf } from "../../system/names.js";
import { filterPaced } from "../../system/threads/pace.js";
import { heldRefs } from "../bases.js";
import { registrationsOf } from "../capture/obstacles.js";
import { hasValidHead, isRepository, readGitFile, readRepository } from "../files/disk.js";
import { presentObjects, resolveNames } from "../files/refs.js";
import { gitLines, ifDeclined } from "../run.js";
import { type GitFiles, readRefs } from "../saved/directory.js";

/** `own` is made equal to the snapshot, `missing` is put back only where nothing is, and `others` is never touched. */
export type Share = "own" | "missing" | "others";

/** The checkout as it is. Its private git directories have the names that they have in the snapshot. */
export interface OnDisk {
  areas: Area[];
  entries: Entry[];
  repositories: GitRecord;
}

/** The snapshot to go back to. */
export interface Saved {
  reader: SnapshotReader;
  entries: Entry[];
  repositories: GitRecord;
  createdAt: string;
}

export interface OwnState {
  shareOf(path: string): Share;
  /** The innermost git directory around a path, and the path's name in it. */
  inGit(path: string): { gitDir: string; name: string; fate: Fate } | undefined;
  /** The folders that are left alone whole: linked worktrees, and later clones that such worktrees need. */
  apart: string[];
  /** Those of them that stand where the snapshot has files of the checkout's own. */
  inTheWay: string[];
  /** The snapshot's checkouts that go back. */
  checkouts: CheckoutRecord[];
}

/**
 * What becomes of a git directory. `private` is a linked worktree's. One that `stays` is a repository that git is asked
 * to change. One that is `lost`, or bare, gets all that it lacks, and one that is `replaced` is files, but for its
 * objects. The snapshot lacks the last two: one `goes` with the nested clone that it is part of, or is `left`.
 */
type Fate = "private" | "stays" | "lost" | "replaced" | "goes" | "left";

/** What gitrepository-layout(5) keeps for each worktree. Other programs keep things in `.git` too, so this is a list. */
const PER_WORKTREE =
  /^([A-Z_]+|index|sharedindex\.\w+|config\.worktree|logs\/HEAD|info\/sparse-checkout|(rebase-merge|rebase-apply|sequencer|NOTES_MERGE_WORKTREE|(logs\/)?refs\/(bisect|worktree|rewritten))(\/.*)?)$/;
const AROUND_PER_WORKTREE = /^(|objects|info|refs|logs(\/refs)?|modules(\/.*)?)$/;
const LFS_OBJECTS = /^lfs(\/objects(\/.*)?)?$/;
const LOCK = /^(locked|gc\.pid)$|\.lock$/;
const ROOT = /^(files|roots\/\d+)$/;
/** The hidden name of a worktree that is being archived or restored at this moment. */
const IN_TRANSIT = /\/\.ws-(archive|restore)-[0-9a-f]{4}-[0-9a-f]{8}$/;

export async function findOwnState(present: OnDisk, saved: Saved, signal?: AbortSignal): Promise<OwnState> {
  const apart = await innerWorktrees(present, saved);
  const isApart = (path: string): boolean => apart.some((folder) => isWithin(path, folder));
  const checkouts = saved.repositories.filter(({ kind, prefix }) => kind !== "bare" && !isApart(prefix));
  const privateDirs = checkouts.filter(({ kind }) => kind === "linked").map(({ gitDir }) => gitDir);
  const [had, has] = [await gitDirsIn(saved.entries), await gitDirsIn(present.entries)];
  const all = [...new Set([...had, ...has, ...privateDirs])].sort((a, b) => b.length - a.length);
  const isOfOtherWorktree = (gitDir: string): boolean =>
    !privateDirs.some((own) => isWithin(gitDir, own)) &&
    (gitDir.startsWith("git/") || all.some((outer) => isWithin(gitDir, `${outer}/worktrees`)));

  async function fateOf(gitDir: string): Promise<Fate> {
    if (privateDirs.includes(gitDir)) return "private";
    const location = locate(present.areas, gitDir);
    if (!has.includes(gitDir) || !isRepository(location)) return had.includes(gitDir) ? "lost" : "left";
    if (had.includes(gitDir) && !hasValidHead(location)) return "lost";
    // A worktree that has been archived still needs the ref that holds its base.
    const isNeeded = async (): Promise<boolean> =>
      registrationsOf([], location).length > 0 ||
      (await heldRefs(location, signal).catch(ifDeclined(() => []))).length > 0;
    const isModule = all.some((outer) => isWithin(gitDir, `${outer}/modules`));
    if (had.includes(gitDir)) {
      const checkout = checkouts.find((one) => one.gitDir === gitDir);
      // A bare repository has no state of this checkout's, so none of its branches moves.
      if (!checkout) return isModule || (await isNeeded()) ? "stays" : "lost";
      return (await isMadeAnew(location, checkout, saved, signal)) && !(await isNeeded()) ? "replaced" : "stays";
    }
    const before = saved.entries.find(({ path }) => path === gitDir)?.type;
    const top = basename(gitDir) === ".git" ? parentOf(gitDir) : gitDir;
    if (isModule || before === "folder" || (ROOT.test(top) && before === undefined)) return "left";
    if (!(await isNeeded())) return "goes";
    if (ROOT.test(top)) throw othersNeed(location);
    apart.push(top);
    return "left";
  }

  const fates = new Map<string, Fate>();
  for (const gitDir of all.filter((one) => !one.startsWith("/") && !isApart(one) && !isOfOtherWorktree(one)))
    if (!(await isFixture(present, saved, gitDir, signal))) fates.set(gitDir, await fateOf(gitDir));
  const going = [...fates].filter(([, fate]) => fate === "goes").map(([gitDir]) => gitDir);
  for (const gitDir of fates.keys()) if (going.some((outer) => isWithin(gitDir, outer))) fates.set(gitDir, "goes");
  const gitDirs = [...fates.keys()];
  const needed = new Set<string>();
  for (const gitDir of gitDirs.filter((one) => fates.get(one) === "stays"))
    for (const path of await neededObjects(present, saved, gitDir, signal)) needed.add(path).add(parentOf(path));
  const inGit: OwnState["inGit"] = (path) => {
    const gitDir = gitDirs.find((folder) => isWithin(path, folder));
    return gitDir ? { gitDir, name: path.slice(gitDir.length + 1), fate: fates.get(gitDir) as Fate } : undefined;
  };
  const marks = await filterPaced(saved.entries, ({ path, size }) => size > 0 && path.endsWith("/MERGE_RR"));
  const hasPackedSince = (gitDir: string): boolean =>
    (fs.ifPresent(() => fs.lstat(locate(present.areas, `${gitDir}/packed-refs`)).mtimeMs) ?? 0) >
    Date.parse(saved.createdAt);

  function shareOf(path: string): Share {
    if (isApart(path)) return "others";
    const place = inGit(path);
    if (!place) return path.startsWith("git/") ? "others" : "own";
    const { gitDir, name, fate } = place;
    if (fate === "goes") return "own";
    if (fate === "left" || LOCK.test(name)) return "others";
    if (fate === "private") return name.startsWith("modules") ? "missing" : "own";
    if (PER_WORKTREE.test(name))
      return checkouts.some((one) => one.gitDir === gitDir) || fate !== "stays" ? "own" : "others";
    if (fate === "replaced") return /^(objects|lfs|modules)(\/|$)/.test(name) ? "missing" : "own";
    // A ref's old file would hide the newer value that is packed.
    if (fate === "lost")
      return name === "" ? "own" : /^refs\/.+\//.test(name) && hasPackedSince(gitDir) ? "others" : "missing";
    // Without the files that MERGE_RR names, git 2.39 crashes on the next commit.
    const isRerere = isWithin(name, "rr-cache") && marks.some((mark) => parentOf(mark.path) === gitDir);
    return isRerere || needed.has(path) || LFS_OBJECTS.test(name) || AROUND_PER_WORKTREE.test(name)
      ? "missing"
      : "others";
  }
  const wasApart = (folder: string): boolean =>
    saved.repositories.some(({ kind, prefix }) => kind === "linked" && !ROOT.test(prefix) && isWithin(folder, prefix));
  const inTheWay = await coveringFiles(
    apart.filter((folder) => !wasApart(folder)),
    saved,
  );
  return { shareOf, inGit, apart, inTheWay, checkouts };
}

/** The folders among the entries that are git directories. A `.git` counts even if it has lost its refs. */
export async function gitDirsIn(entries: Entry[]): Promise<string[]> {
  const marks = await filterPaced(entries, ({ path }) => /\/(HEAD|objects|refs|commondir)$/.test(path));
  const has = new Set(marks.map(({ path }) => path));
  const isWhole = (folder: string): boolean =>
    has.has(`${folder}/objects`) && (has.has(`${folder}/refs`) || folder.endsWith("/.git"));
  return [...new Set(marks.map(({ path }) => parentOf(path)))].filter(
    (folder) => has.has(`${folder}/HEAD`) && (isWhole(folder) || has.has(`${folder}/commondir`)),
  );
}

/** A bare repository that the snapshot's commit tracked, as tests have them, is files like any other. */
async function isFixture(present: OnDisk, saved: Saved, gitDir: string, signal?: AbortSignal): Promise<boolean> {
  const holds = ({ kind, prefix }: CheckoutRecord): boolean => kind !== "bare" && isWithin(gitDir, prefix);
  const around = saved.repositories.findLast(holds);
  const now = present.repositories.find(({ prefix }) => prefix === around?.prefix);
  if (!around?.head || !now || /\/\.git(\/|$)|\n/.test(gitDir)) return false;
  if (registrationsOf([], locate(present.areas, gitDir)).length > 0) return false;
  const call = { gitDir: now.gitDir.startsWith("/") ? now.gitDir : locate(present.areas, now.gitDir), signal };
  const name = `${around.head}:${gitDir.slice(around.prefix.length + 1)}/HEAD`;
  return (await resolveNames(call, [name]).catch(ifDeclined(() => [])))[0] !== undefined;
}

/** Those of the folders that are left alone where the snapshot has ordinary files. */
async function coveringFiles(apart: string[], { entries }: Saved): Promise<string[]> {
  const folders = apart.filter((folder) => !IN_TRANSIT.test(folder));
  const isCovered = ({ path, type, dropped }: Entry): boolean =>
    type !== "folder" && type !== "deleted" && !dropped && folders.some((folder) => isWithin(path, folder));
  const files = folders.length === 0 ? [] : await filterPaced(entries, isCovered);
  const wasCheckout = (folder: string): boolean => files.some(({ path }) => path === `${folder}/.git`);
  return folders.filter((folder) => !wasCheckout(folder) && files.some(({ path }) => isWithin(path, folder)));
}

/** The files of a git directory in the snapshot. */
export async function savedGitFiles(
  { reader, entries }: Saved,
  gitDir: string,
  checkout: CheckoutRecord,
): Promise<GitFiles> {
  const files = await filterPaced(entries, ({ path, offset }) => offset !== undefined && isWithin(path, gitDir));
  return {
    files: new Map(files.map((entry) => [entry.path.slice(gitDir.length + 1), entry])),
    read: (entry) => readWhole({ chunks: () => reader.readJoined([entry], entry.path) as AsyncIterable<Buffer> }),
    oidLength: oidLength(checkout.objectFormat),
  };
}

/** One whose repository is gone is in no record, and is told by its `.git` file. */
async function innerWorktrees(present: OnDisk, saved: Saved): Promise<string[]> {
  const recorded = [...present.repositories, ...saved.repositories].filter(({ kind }) => kind === "linked");
  const isSignOfOne = ({ path, type }: Entry): boolean =>
    IN_TRANSIT.test(path) ||
    (type === "file" &&
      path.endsWith("/.git") &&
      !present.repositories.some(({ prefix }) => prefix === parentOf(path)) &&
      /\/worktrees\/[^/]+$/.test(readGitFile(locate(present.areas, path)) ?? ""));
  const signs = await filterPaced(present.entries, isSignOfOne);
  const folders = [...recorded.map(({ prefix }) => prefix), ...signs.map(({ path }) => path.replace(/\/\.git$/, ""))];
  return [...new Set(folders)].filter((folder) => !ROOT.test(folder));
}

/** Whether the repository was made since, as by `rm -rf .git; git init`, and has nothing of the snapshot's. */
async function isMadeAnew(
  gitDir: string,
  checkout: CheckoutRecord,
  saved: Saved,
  signal?: AbortSignal,
): Promise<boolean> {
  if (fs.lstat(gitDir).birthtimeMs <= Date.parse(saved.createdAt) || checkout.head === undefined) return false;
  const { refs } = await readRefs(await savedGitFiles(saved, checkout.gitDir, checkout));
  const oids = [...refs.values()].filter((value) => !value.startsWith("ref: "));
  const { partial } = readRepository(gitDir);
  return (await presentObjects({ gitDir, signal }, partial, oids).catch(ifDeclined(() => oids))).length === 0;
}

/** The snapshot's files of objects that the repository lacks. After `git gc` it has the objects in other files. */
async function neededObjects(
  { areas }: OnDisk,
  { reader, entries }: Saved,
  gitDir: string,
  signal: AbortSignal | undefined,
): Promise<string[]> {
  const call = { gitDir: locate(areas, gitDir), signal };
  const { partial, objectFormat } = readRepository(call.gitDir);
  const folder = `${gitDir}/objects/`;
  const isGone = ({ path, type }: Entry): boolean =>
    type === "file" && path.startsWith(folder) && !fs.exists(locate(areas, path));
  const gone = (await filterPaced(entries, isGone)).map(({ path }) => path.slice(folder.length));
  async function lacking(oids: string[]): Promise<string[]> {
    const there = new Set(await presentObjects(call, partial, oids).catch(ifDeclined(() => [])));
    return oids.filter((oid) => !there.has(oid));
  }
  const loose = gone.filter((name) => /^[0-9a-f]{2}\/[0-9a-f]{38,}$/.test(name)).map((name) => name.replace("/", ""));
  const names = (await lacking(loose)).map((oid) => `${oid.slice(0, 2)}/${oid.slice(2)}`);
  for (const pack of new Set(gone.flatMap((name) => /^(pack\/pack-\w+)\.(pack|idx)$/.exec(name)?.[1] ?? []))) {
    const input = reader.readJoined(entries, `${folder}${pack}.idx`);
    const args = ["show-index", `--object-format=${objectFormat}`];
    const lines = await gitLines(args, { ...call, input }).catch(ifDeclined(() => []));
    if ((await lacking(lines.map((line) => line.split(" ")[1] ?? ""))).length === 0) continue;
    names.push(...["pack", "idx", "rev", "promisor", "mtimes"].map((extension) => `${pack}.${extension}`));
  }
  return names.map((name) => folder + name);
}

function othersNeed(gitDir: string): WsArchiveError {
  const message = `${quote(gitDir)} is now a repository that other worktrees need, so it is not replaced`;
  return new WsArchiveError("HAS_WORKTREES", message, "restore beside it with --to DIR", { paths: [gitDir] });
}
