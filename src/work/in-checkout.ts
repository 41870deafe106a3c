// Which pieces of a snapshot's work a checkout on disk lacks. Every file is read: no remembered hash is used.
import { resolve } from "node:path";
import type { Context } from "../call/context.js";
import { Malformed } from "../git/files/bytes.js";
import { hasValidHead, readGitFile, readRepository, readValue } from "../git/files/disk.js";
import { GITLINK, readIndex } from "../git/files/index-file.js";
import { endsOf, reflogText, STASH } from "../git/files/ref-history.js";
import { branchesHeld, HEADS, headRef, presentObjects } from "../git/files/refs.js";
import { lfsObjectPath, lfsStorage } from "../git/lfs.js";
import { asInput, git, ifDeclined } from "../git/run.js";
import { checkoutsOf, savedCheckoutAround } from "../git/saved/checkouts.js";
import { ignoring, isAmong, UNANSWERED, UNSEEN } from "../report/expected.js";
import { type Area, areaOf, type Entry, locate } from "../snapshot/entry.js";
import { oidLength, sharedCheckouts } from "../snapshot/git-record.js";
import { rootAreas } from "../snapshot/manifest.js";
import * as fs from "../system/fs.js";
import { eachPaced, filterPaced } from "../system/threads/pace.js";
import { hashEntries } from "../tree/read-file.js";
import { gitFilesOnDisk } from "./checkout.js";
import { repositoryOf, unreachedOnDisk } from "./commits.js";
import { readGitFacts } from "./git-facts.js";
import { isSameMode } from "./in-snapshot.js";
import type { Inventory, Pieces } from "./inventory.js";

/** Those of a repository inside the checkout. Our own go with their snapshots, and a tracking ref may go at any fetch. */
const ALL_REFS = ["--exclude=refs/ws-archive/*", "--exclude=refs/remotes/*", "--exclude=refs/prefetch/*", "--all"];
/** A checkout that changes, or cannot be read, while it is compared proves nothing. */
const NO_PROOF = [...UNSEEN, "ACTIVE", "EIO"];

/** What remains of `work`, which is part of `source`'s, once all that the checkout at `path` has is crossed off. */
export async function notInCheckout(context: Context, source: Inventory, work: Pieces, path: string): Promise<Pieces> {
  try {
    const areas = areasAt(source, path);
    const left: Pieces = { ...work, files: await filesNotThere(context, areas, work.files) };
    left.staged = await stagedNotThere(context, source, areas, work.staged);
    for (const gitDir of new Set([...work.marks, ...work.commits].map((piece) => piece.gitDir))) {
      const place = placeOf(areas, gitDir);
      if (place !== undefined && hasValidHead(place)) await crossOffGitState(context, source, left, gitDir, place);
    }
    return left;
  } catch (error) {
    if (error instanceof Malformed || isAmong(error, NO_PROOF)) return work;
    throw error;
  }
}

/** Where each part of the snapshot would be in that checkout. Further roots are known only at their first paths. */
function areasAt({ manifest, entries }: Inventory, path: string): Area[] {
  const roots = rootAreas(path === manifest.roots[0] ? manifest.roots : [path]);
  const areas = [...roots];
  const add = (name: string, place: string): unknown => areas.push({ name, path: place, location: place });
  for (const { prefix, gitDir, shared } of sharedCheckouts(manifest.repositories)) {
    const top = placeOf(roots, prefix);
    if (top === undefined) continue;
    const place = resolve(top, readGitFile(`${top}/.git`) ?? ".git");
    if (!hasValidHead(place)) continue;
    add(gitDir, fs.realpath(place));
    const storage = lfsStorage(readRepository(commonDirOf(place)));
    const lfs = `${shared.members}/lfs/`;
    for (const name of entries.keys())
      if (name.startsWith(lfs)) add(name, lfsObjectPath(storage, name.slice(lfs.length)));
  }
  return areas;
}

function placeOf(areas: Area[], path: string): string | undefined {
  return areaOf(areas, path) && locate(areas, path);
}

function commonDirOf(gitDir: string): string {
  return resolve(fs.realpath(gitDir), readValue(`${gitDir}/commondir`) ?? ".");
}

async function filesNotThere(context: Context, areas: Area[], files: Entry[]): Promise<Entry[]> {
  const there = new Set<Entry>();
  const toRead: Entry[] = [];
  await eachPaced(files, (entry) => {
    const place = placeOf(areas, entry.path);
    if (place === undefined) return;
    const stats = fs.ifPresent(() => fs.lstat(place));
    if (entry.type === "file") {
      const mayMatch = stats?.isFile() && Number(stats.size) === entry.size && isSameMode(entry, Number(stats.mode));
      if (mayMatch) toRead.push(entry);
    } else if (entry.type === "symlink") {
      if (stats?.isSymbolicLink() && fs.readlink(place) === entry.target) there.add(entry);
    } else if (entry.type === "fifo" ? stats?.isFIFO() : stats === undefined) there.add(entry);
  });
  const hashes = await hashEntries(context, areas, toRead, "content");
  await eachPaced(toRead.entries(), ([index, entry]) => hashes[index] === entry.sha256 && there.add(entry));
  return filterPaced(files, (entry) => !there.has(entry));
}

async function stagedNotThere({ signal }: Context, { manifest }: Inventory, areas: Area[], staged: Entry[]) {
  const there = new Set<Entry>();
  const checkouts = checkoutsOf(manifest);
  const checkoutOf = ({ path }: Entry) => savedCheckoutAround(checkouts, path);
  for (const checkout of new Set(staged.map(checkoutOf))) {
    const gitDir = checkout && placeOf(areas, checkout.gitDir);
    if (!checkout || gitDir === undefined || !hasValidHead(gitDir)) continue;
    const { objectFormat, partial } = readRepository(commonDirOf(gitDir));
    const versions = new Set<string>();
    const { entries } = await readIndex(gitDir, objectFormat, signal);
    await eachPaced(entries, ({ path, oid }) => versions.add(`${oid} ${checkout.prefix}/${path}`));
    const listed = staged.filter(({ path, index }) => versions.has(`${index?.oid} ${path}`));
    const oids = listed.map(({ index }) => index?.oid as string);
    const present = new Set(await presentObjects({ gitDir, signal }, partial, oids).catch(ignoring(UNANSWERED)));
    for (const entry of listed)
      if (entry.index?.mode === GITLINK || present.has(entry.index?.oid ?? "")) there.add(entry);
  }
  return staged.filter((entry) => !there.has(entry));
}

async function crossOffGitState({ signal }: Context, source: Inventory, left: Pieces, gitDir: string, place: string) {
  const { objectFormat, partial } = readRepository(commonDirOf(place));
  const { marks, tips, heads } = await readGitFacts(await gitFilesOnDisk(place, oidLength(objectFormat)));
  left.marks = left.marks.filter((piece) => piece.gitDir !== gitDir || !marks.has(piece.mark));

  const commits = left.commits.filter((piece) => piece.gitDir === gitDir);
  if (commits.length === 0) return;
  const call = { gitDir: place, signal };
  // A shared repository's other branches and reflogs belong to other worktrees, and may go with them.
  const isShared = repositoryOf(source, gitDir) !== undefined && fs.exists(`${place}/commondir`);
  const own = isShared ? await historyOfWorktree(place, signal) : undefined;
  const reached = new Set<string>();
  async function reach(isHead: boolean, kept: string[], options: string[]): Promise<void> {
    const oids = commits.filter((piece) => piece.isHead === isHead).map(({ oid }) => oid);
    const unreached = new Set(oids.length === 0 ? [] : await unreachedOnDisk(call, oids, kept, options));
    for (const oid of oids) if (!unreached.has(oid)) reached.add(oid);
  }
  if (own) {
    await reach(true, [...heads, ...own.refs], []);
    await reach(false, [...tips, ...own.refs, ...own.logged], []);
  } else {
    await reach(true, [], ALL_REFS);
    await reach(false, [...tips], ALL_REFS);
  }
  // A commit is worth nothing without its trees and files.
  const args = ["rev-list", "--objects", "--quiet", ...(partial ? ["--missing=allow-promisor"] : []), "--stdin"];
  const walk = () => git([...args, "--not", "--remotes"], { ...call, input: asInput(reached), slow: true });
  if (reached.size > 0 && (await walk().catch(ignoring(UNANSWERED))))
    left.commits = left.commits.filter((piece) => piece.gitDir !== gitDir || !reached.has(piece.oid));
}

/** HEAD, the branches that a linked worktree holds and the stash; and what their reflogs name. */
async function historyOfWorktree(
  gitDir: string,
  signal: AbortSignal | undefined,
): Promise<Record<"refs" | "logged", string[]>> {
  const repository = readRepository(commonDirOf(gitDir));
  const branches = branchesHeld(gitDir, await headRef(gitDir, repository.refFormat, signal));
  const refs = [...branches.map((name) => HEADS + name), STASH];
  const logs: string[] = [];
  for (const ref of refs) logs.push(await reflogText(repository, ref, signal).catch(ifDeclined(() => "")));
  return { refs: ["HEAD", ...refs], logged: [...new Set(logs.join("\n").split("\n").flatMap(endsOf))] };
}
