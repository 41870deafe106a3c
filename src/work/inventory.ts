// The work in a snapshot or a checkout, piece by piece: what neither a tool nor the repository can give back.
import type { Context } from "../call/context.js";
import { type View, type Viewed, viewStored } from "../call/view.js";
import { checkoutsOf, savedCheckoutAround } from "../git/saved/checkouts.js";
import { type GitFiles, readSmallFile } from "../git/saved/directory.js";
import type { Entry } from "../snapshot/entry.js";
import { type GitRecord, oidLength } from "../snapshot/git-record.js";
import type { Manifest } from "../snapshot/manifest.js";
import { isWithin, parentOf } from "../system/names.js";
import { eachPaced, filterPaced } from "../system/threads/pace.js";
import { disposableInSnapshot } from "./disposable/index.js";
import { findFiltered } from "./filters.js";
import { type GitFacts, readGitFacts } from "./git-facts.js";

export interface Pieces {
  /** Files and links, and tracked paths that were deleted. */
  files: Entry[];
  /** Paths whose version in the index is neither HEAD's nor the one on disk. */
  staged: Entry[];
  /** Own tags, notes and settings: see `GitFacts`. */
  marks: { gitDir: string; mark: string }[];
  /** Each with the entry of the git directory that names it. A reflog alone never keeps a head. */
  commits: { gitDir: string; oid: string; isHead: boolean }[];
}

/** What is known alike of a snapshot and of a checkout. */
export interface Stock {
  repositories: GitRecord;
  /** All that is not disposable, by path. */
  entries: Map<string, Entry>;
  /** By the entry of each git directory in it. */
  gitDirs: Map<string, GitFacts>;
  /** With every commit that it names. Which of them have been pushed changes with time: see commits.ts. */
  work: Pieces;
}

export interface Inventory extends Stock {
  snapshot: Viewed;
  manifest: Manifest;
}

export interface Source {
  repositories: GitRecord;
  /** With git's classes, each folder before what is in it. */
  entries: Entry[];
  disposable: ReadonlySet<Entry>;
  read: GitFiles["read"];
}

/** The files and refs in which git keeps an operation in progress. */
const OF_OPERATION =
  /[/ ]((MERGE|CHERRY_PICK|REVERT|BISECT|SQUASH)_[A-Z_]+(\0|$)|rebase-(merge|apply)\/|sequencer\/|refs\/(bisect|rewritten)\/)/;

export function countPieces({ files, staged, marks, commits }: Pieces): number {
  return files.length + staged.length + marks.length + commits.length;
}

/** `name` is a mark, or the entry of a file in a git directory. */
export function isOfOperation(name: string): boolean {
  return OF_OPERATION.test(name);
}

export function readInventory(context: Context, workspaceId: string, snapshotId: string): Promise<Inventory> {
  return viewStored(context, workspaceId, snapshotId, inventoryOf);
}

export async function inventoryOf(view: View): Promise<Inventory> {
  const { manifest, selection: snapshot } = view;
  const entries = await view.entries();
  const { entries: disposable } = await disposableInSnapshot(view.reader, entries);
  const read = (entry: Entry): Promise<Buffer | undefined> => readSmallFile(view, entry);
  return {
    snapshot,
    manifest,
    ...(await takeStock(view.context, { repositories: manifest.repositories, entries, disposable, read })),
  };
}

export async function takeStock(context: Context, source: Source): Promise<Stock> {
  const { repositories, disposable, read } = source;
  const entries = new Map<string, Entry>();
  await eachPaced(source.entries, (entry) => disposable.has(entry) || entries.set(entry.path, entry));
  const work: Pieces = { files: [], staged: [], marks: [], commits: [] };
  const stock: Stock = { repositories, entries, gitDirs: new Map(), work };
  const { inGitDirs, others } = await groupByGitDir(entries);
  await addFiles(stock, others, await findFiltered(context, repositories, entries, read));

  for (const [gitDir, files] of inGitDirs) {
    const record = repositories.find((checkout) => checkout.gitDir === gitDir);
    const facts = await readGitFacts({ files, read, oidLength: oidLength(record?.objectFormat ?? "sha1") }, record);
    stock.gitDirs.set(gitDir, facts);
    for (const file of facts.files) work.files.push(file);
    for (const [mark, isOwn] of facts.marks) if (isOwn) work.marks.push({ gitDir, mark });
    for (const oid of facts.tips) work.commits.push({ gitDir, oid, isHead: facts.heads.has(oid) });
  }
  return stock;
}

/** Sorts the regular files of git directories, each under the innermost one around it, from all other entries. */
async function groupByGitDir(
  entries: Map<string, Entry>,
): Promise<{ inGitDirs: Map<string, Map<string, Entry>>; others: Entry[] }> {
  const inGitDirs = new Map<string, Map<string, Entry>>();
  const around = new Map<string, string | undefined>();
  const has = (path: string): boolean => entries.has(path) && entries.get(path)?.git === undefined;
  const isGitDir = (path: string): boolean =>
    /^git\/\d+\/private$/.test(path) ||
    (has(`${path}/HEAD`) && (has(`${path}/commondir`) || (has(`${path}/objects`) && has(`${path}/refs`))));
  const others = await filterPaced(entries.values(), (entry) => {
    const { path, type, git, size, dropped } = entry;
    const gitDir = around.get(parentOf(path));
    if (type === "folder" && isGitDir(path)) inGitDirs.set(path, new Map());
    if (type === "folder") around.set(path, inGitDirs.has(path) ? path : gitDir);
    if (gitDir === undefined || type !== "file" || git !== undefined) return true;
    // Git leaves empty files behind, such as MERGE_RR.
    if (size > 0 && !dropped) inGitDirs.get(gitDir)?.set(path.slice(gitDir.length + 1), entry);
    return false;
  });
  return { inGitDirs, others };
}

async function addFiles(stock: Stock, others: Entry[], filtered: string[]): Promise<void> {
  const { repositories, entries, work } = stock;
  const checkouts = checkoutsOf(stock);
  const links = new Set(repositories.flatMap(({ links }) => links.map(({ file }) => file)));
  for (const { prefix } of repositories) links.add(`${prefix}/.git`);
  // Where the git directory is not in the snapshot, nothing shows that a remote has the tracked files.
  const unproven = [...filtered, ...repositories.flatMap(({ gitDir, prefix }) => (gitDir[0] === "/" ? prefix : []))];
  const stateFiles = new Set<Entry | undefined>();
  await eachPaced(others, (entry) => {
    const { path, type, git, staged, dropped } = entry;
    // The sides of a conflict are in the index alone, and the commit that a submodule was moved to is in its HEAD.
    if (staged === "conflict") stateFiles.add(entries.get(`${savedCheckoutAround(checkouts, path)?.gitDir}/index`));
    if (type === "folder" && git === "changed")
      stateFiles.add(entries.get(`${checkouts.find(({ prefix }) => prefix === path)?.gitDir}/HEAD`));
    if (staged && entry.index && (git !== "clean" || type === "folder")) work.staged.push(entry);
    if (dropped || type === "folder" || type === "socket" || links.has(path)) return;
    if (/^git\/\d+\/(pack\.|rr-cache\/)/.test(path)) return;
    const isCommitted = git === "clean" && !staged && !unproven.some((prefix) => isWithin(path, prefix));
    if (!isCommitted) work.files.push(entry);
  });
  for (const file of stateFiles) if (file) work.files.push(file);
}
