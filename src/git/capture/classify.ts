// Says how git sees each entry, from the index's data and our own hashes: git's own answer would run filters.
import { type Area, blankEntry, type Entry, type GitVersion } from "../../snapshot/entry.js";
import { byParent, foldName, isPlainRelative, parentOf } from "../../system/names.js";
import { eachPaced, filterPaced } from "../../system/threads/pace.js";
import { isBare } from "../files/disk.js";
import { FOLDER, GITLINK, type Index, type IndexEntry } from "../files/index-file.js";
import { entryAt } from "../places.js";
import { ifDeclined } from "../run.js";
import { mapTogether, together } from "../together.js";
import { findChanged, type HashBlobs, type Pair } from "./changes.js";
import { findIgnored } from "./ignored.js";
import { matchSpellings } from "./spellings.js";
import { unclassified } from "./state.js";
import { listTree, readTracked } from "./tracked.js";
import type { CheckoutState, GitState, Known } from "./types.js";

interface Context {
  state: GitState;
  hashBlobs: HashBlobs;
  signal: AbortSignal | undefined;
  /** Folders that hold a tracked file, a checkout or a git directory. They are never `ignored`. */
  holders: Set<string>;
  /** Tracked paths that were not among their checkout's own entries. */
  absent: Entry[];
}

/** Sets `git`, `index`, `head` and `staged`, and returns entries for the tracked paths that the disk lacks. */
export async function classifyEntries(
  state: GitState,
  areas: Area[],
  entries: Entry[],
  hashBlobs: HashBlobs,
  signal?: AbortSignal,
): Promise<Entry[]> {
  if (state.checkouts.length === 0) return [];
  const context: Context = { state, hashBlobs, signal, holders: new Set(), absent: [] };
  const groups = await groupEntries(context, areas, entries);
  await mapTogether([...groups], ([checkout, own]) =>
    classifyCheckout(context, checkout, own).catch(
      ifDeclined((said) => state.notices.push(unclassified(checkout.path, said))),
    ),
  );
  return confirmDeleted(context, entries);
}

/** Gives each entry to the innermost checkout around it. Git directories, and folders of unknown kind, go to none. */
async function groupEntries(
  { state, holders, signal }: Context,
  areas: Area[],
  entries: Entry[],
): Promise<Map<CheckoutState, Entry[]>> {
  const groups = new Map<CheckoutState, Entry[]>();
  const owners = new Map<string, Entry[] | undefined>();
  const gitDirs = new Set(state.layout.repositories.map((path) => entryAt(areas, path) as string));
  for (const folder of [...state.layout.unknown, ...gitDirs]) owners.set(folder, undefined);
  for (const checkout of state.checkouts) {
    const { readable, record, repository } = checkout;
    if (readable && (record.kind === "linked" || !isBare(repository))) groups.set(checkout, []);
    owners.set(record.prefix, groups.get(checkout));
  }
  for (const folder of owners.keys()) addWithParents(holders, folder);
  const ownerOf = byParent((parent) => owners.get(parent));
  await eachPaced(
    entries,
    (entry) => {
      const { path, type } = entry;
      const around = ownerOf(path);
      const owner = path.endsWith("/.git") || (type !== "file" && gitDirs.has(path)) ? undefined : around;
      owner?.push(entry);
      if (type === "folder" && !owners.has(path)) owners.set(path, owner);
    },
    signal,
  );
  return groups;
}

function addWithParents(folders: Set<string>, folder: string): void {
  for (let path = folder; path && !folders.has(path); path = parentOf(path)) folders.add(path);
}

async function classifyCheckout(context: Context, checkout: CheckoutState, own: Entry[]): Promise<void> {
  const { state, holders, signal } = context;
  const { index, head, problem } = await readTracked(checkout, signal);
  if (!index || problem !== undefined) return void state.notices.push(unclassified(checkout.path, problem as string));
  const known = await knownPaths(checkout, index, head, signal);
  const mayBeKnown = await nearnessTest(known.keys());
  const near = await filterPaced(own, ({ path }) => mayBeKnown(path), signal);
  await matchSpellings(checkout, known, near, signal);
  const pairs: Pair[] = [];
  const others: Entry[] = [];
  let next = 0;
  await eachPaced(
    own,
    (entry) => {
      const versions = entry === near[next] && ++next ? known.get(entry.path) : undefined;
      if (versions?.index) pairs.push({ entry, cached: versions.index });
      else if (!versions?.conflict) others.push(entry);
      if (versions?.index || versions?.conflict) addWithParents(holders, parentOf(entry.path));
    },
    signal,
  );
  const [changed, ignored] = await together([
    findChanged(state, checkout, pairs, index.mtime, context.hashBlobs, signal),
    findIgnored(checkout, others, holders, signal),
  ]);
  await eachPaced(others, (entry) => entry.type !== "folder" && setClass(entry, "untracked"), signal);
  await eachPaced(ignored, (entry) => setClass(entry, "ignored"), signal);
  await eachPaced(
    near,
    (entry) => {
      const versions = known.get(entry.path);
      if (!versions) return;
      known.delete(entry.path);
      if (versions.conflict || changed.has(entry)) entry.git = "changed";
      else if (versions.index) entry.git = "clean";
      setVersions(checkout, entry, versions);
    },
    signal,
  );
  await eachPaced(
    known,
    ([path, versions]) => {
      if (versions.index?.skipWorktree || !isPlainRelative(path)) return;
      const entry = blankEntry(path, "deleted");
      entry.git = versions.index || versions.conflict ? "changed" : "clean";
      setVersions(checkout, entry, versions);
      context.absent.push(entry);
    },
    signal,
  );
}

function setClass(entry: Entry, git: Entry["git"]): void {
  entry.git = git;
}

/** Makes a quick test of whether a path is in the folder of any of `paths`, however spelt. Most of a large tree is not. */
async function nearnessTest(paths: Iterable<string>): Promise<(path: string) => boolean> {
  const folders = new Set<string>();
  await eachPaced(
    paths,
    byParent((parent) => folders.add(foldName(parent))),
  );
  return byParent((parent) => folders.has(foldName(parent)));
}

/** The paths of the index and of HEAD, by entry name. */
async function knownPaths(
  { record: { prefix }, gitDir }: CheckoutState,
  index: Index,
  head: Map<string, GitVersion>,
  signal: AbortSignal | undefined,
): Promise<Map<string, Known>> {
  const known = new Map<string, Known>();
  const sparse = new Map<string, IndexEntry>();
  const add = (entry: IndexEntry): void => {
    if (entry.mode === FOLDER) sparse.set(entry.path.slice(0, -1), entry);
    else known.set(`${prefix}/${entry.path}`, entry.stage === 0 ? { index: entry } : { conflict: true });
  };
  await eachPaced(index.entries, add, signal);
  // A sparse index has one entry for a whole folder, which is most often the same as in HEAD.
  const unchanged = new Map<string, IndexEntry>();
  for (const [folder, entry] of sparse) {
    if (head.get(folder)?.oid === entry.oid) unchanged.set(folder, entry);
    else {
      const paths = await listTree({ gitDir, signal }, entry.oid);
      const addFile = ([path, version]: [string, GitVersion]): unknown =>
        version.mode !== FOLDER && add({ ...entry, ...version, path: `${folder}/${path}` });
      await eachPaced(paths, addFile, signal);
    }
  }
  await eachPaced(
    head,
    ([path, version]) => {
      const folder = unchanged.get(parentOf(path));
      if (version.mode === FOLDER) return folder && unchanged.set(path, folder);
      const versions = known.get(`${prefix}/${path}`) ?? { index: folder && { ...folder, ...version, path } };
      versions.head = version;
      return known.set(`${prefix}/${path}`, versions);
    },
    signal,
  );
  return known;
}

function setVersions({ changedBlobs }: CheckoutState, entry: Entry, versions: Known): void {
  const staged = stagedChange(versions);
  if (staged === undefined && entry.git === "clean") return;
  if (staged) entry.staged = staged;
  for (const side of ["index", "head"] as const) {
    const version = versions[side];
    if (!version) continue;
    entry[side] = { mode: version.mode, oid: version.oid };
    if (version.mode !== GITLINK) changedBlobs.add(version.oid);
  }
}

function stagedChange({ index, head, conflict }: Known): Entry["staged"] {
  if (conflict) return "conflict";
  if (!index || index.intentToAdd) return head && "deleted";
  if (!head) return "added";
  return head.oid === index.oid && head.mode === index.mode ? undefined : "modified";
}

/** A tracked path may lie inside a nested repository. It is then on disk after all, and must not count as ignored. */
async function confirmDeleted({ absent, signal }: Context, entries: Entry[]): Promise<Entry[]> {
  if (absent.length === 0) return [];
  const deleted = new Map<string, Entry>();
  const holders = new Set<string>();
  await eachPaced(absent, (entry) => deleted.set(entry.path, entry), signal);
  const folded = new Set([...deleted.keys()].map(foldName));
  const isNear = await nearnessTest(deleted.keys());
  const isTracked = ({ path, git }: Entry): boolean =>
    isNear(path) && (deleted.delete(path) || (git === "ignored" && folded.has(foldName(path))));
  await eachPaced(entries, (entry) => isTracked(entry) && addWithParents(holders, entry.path), signal);
  const keep = (entry: Entry): unknown =>
    entry.git === "ignored" && holders.has(entry.path) && setClass(entry, undefined);
  if (holders.size > 0) await eachPaced(entries, keep, signal);
  return [...deleted.values()];
}
