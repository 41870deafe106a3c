// A snapshot's work, piece by piece: what neither a package manager nor the remote can give back.

import type { Context } from "../../call/context.js";
import { type View, withView } from "../../call/view.js";
import { LARGEST_WHOLE, readWhole } from "../../snapshot/content.js";
import type { Entry } from "../../snapshot/entry.js";
import { type CheckoutRecord, oidLength, sharedCheckouts } from "../../snapshot/git-record.js";
import type { Manifest } from "../../snapshot/manifest.js";
import { snapshotFile } from "../../store/layout.js";
import { isWithin, parentOf } from "../../system/names.js";
import { eachPaced, filterPaced } from "../../system/threads/pace.js";
import { findReinstallable } from "../../tree/reinstallable.js";
import { findFiltered } from "./filters.js";
import { type GitFacts, readGitFacts, reflogTips } from "./git-directory.js";

export interface Work {
  /** Files and links, and tracked paths that were deleted. */
  files: Entry[];
  /** Paths whose version in the index is neither HEAD's nor the one on disk. */
  staged: Entry[];
  /** Own tags, notes and settings: see `GitFacts`. */
  marks: { gitDir: string; mark: string }[];
  /** Each with the entry of the git directory that names it. Only another head, never a reflog, can keep a head. */
  commits: { gitDir: string; oid: string; isHead: boolean }[];
}

export interface Inventory {
  workspaceId: string;
  snapshotId: string;
  manifest: Manifest;
  /** All that it saved outside dependency folders, by path. */
  entries: Map<string, Entry>;
  /** By the entry of each git directory in it. */
  gitDirs: Map<string, GitFacts>;
  /** With every commit that it names. Which of them a remote has is asked in commits.ts. */
  work: Work;
}

export function countPieces({ files, staged, marks, commits }: Work): number {
  return files.length + staged.length + marks.length + commits.length;
}

export function viewStored<T>(
  context: Context,
  workspaceId: string,
  snapshotId: string,
  use: (view: View) => Promise<T>,
): Promise<T> {
  const file = snapshotFile(context.store, workspaceId, snapshotId);
  return withView(context, { workspaceId, snapshotId, file }, use);
}

export function readInventory(context: Context, workspaceId: string, snapshotId: string): Promise<Inventory> {
  return viewStored(context, workspaceId, snapshotId, async (view) => {
    const { manifest } = view;
    const listed = await view.entries();
    const reinstallable = await findReinstallable(listed, context.settings.sharedFolders);
    const entries = new Map<string, Entry>();
    await eachPaced(listed, (entry) => reinstallable.entries.has(entry) || entries.set(entry.path, entry));
    const work: Work = { files: [], staged: [], marks: [], commits: [] };
    const { inGitDirs, others } = await groupByGitDir(entries);
    await addFiles(work, view, entries, others);

    const gitDirs = new Map<string, GitFacts>();
    for (const [gitDir, files] of inGitDirs) {
      const facts = await factsOf(view, gitDir, files);
      gitDirs.set(gitDir, facts);
      for (const name of facts.files) work.files.push(files.get(name) as Entry);
      for (const [mark, isOwn] of facts.marks) if (isOwn) work.marks.push({ gitDir, mark });
      for (const oid of new Set([...facts.tips, ...facts.looseTips]))
        work.commits.push({ gitDir, oid, isHead: facts.heads.has(oid) });
    }
    return { workspaceId, snapshotId, manifest, entries, gitDirs, work };
  });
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
    const { path, type, git, size } = entry;
    const gitDir = around.get(parentOf(path));
    if (type === "folder" && isGitDir(path)) inGitDirs.set(path, new Map());
    if (type === "folder") around.set(path, inGitDirs.has(path) ? path : gitDir);
    if (gitDir === undefined || type !== "file" || git !== undefined) return true;
    // Git leaves empty files behind, such as MERGE_RR.
    if (size > 0) inGitDirs.get(gitDir)?.set(path.slice(gitDir.length + 1), entry);
    return false;
  });
  return { inGitDirs, others };
}

async function addFiles(work: Work, view: View, entries: Map<string, Entry>, others: Entry[]): Promise<void> {
  const { manifest } = view;
  const { repositories } = manifest;
  const links = new Set(repositories.flatMap(({ links }) => links.map(({ file }) => file)));
  for (const { prefix } of repositories) links.add(`${prefix}/.git`);
  // Where the git directory is not in the snapshot, nothing shows that a remote has the tracked files.
  const unproven = repositories.filter(({ gitDir }) => gitDir.startsWith("/")).map(({ prefix }) => prefix);
  unproven.push(...(await findFiltered(view, entries)));
  const inGitDirOf = (path: string, name: string): Entry[] => {
    const entry = entries.get(`${checkoutAround(manifest, path)?.gitDir}/${name}`);
    return entry ? [entry] : [];
  };
  const stateFiles = new Set<Entry>();
  await eachPaced(others, (entry) => {
    const { path, type, git, staged, dropped } = entry;
    // The sides of a conflict are in the index alone, and the commit that a submodule was moved to is in its HEAD.
    if (staged === "conflict") for (const index of inGitDirOf(parentOf(path), "index")) stateFiles.add(index);
    if (type === "folder" && git === "changed") for (const head of inGitDirOf(path, "HEAD")) stateFiles.add(head);
    if (staged && entry.index && (git !== "clean" || type === "folder")) work.staged.push(entry);
    if (dropped || type === "folder" || type === "socket" || links.has(path)) return;
    if (/^git\/\d+\/(pack\.|rr-cache\/)/.test(path)) return;
    const isCommitted = git === "clean" && !staged && !unproven.some((prefix) => isWithin(path, prefix));
    if (!isCommitted) work.files.push(entry);
  });
  work.files.push(...stateFiles);
}

/** The innermost checkout that an entry is the top of, or lies in. */
export function checkoutAround({ repositories }: Manifest, path: string): CheckoutRecord | undefined {
  return repositories.findLast(({ prefix, kind }) => kind !== "bare" && isWithin(path, prefix));
}

async function factsOf(view: View, gitDir: string, files: Map<string, Entry>): Promise<GitFacts> {
  const { repositories } = view.manifest;
  const read = async (entry: Entry): Promise<Buffer | undefined> =>
    entry.size > LARGEST_WHOLE ? undefined : readWhole(view.content(entry));
  const record = repositories.find((checkout) => checkout.gitDir === gitDir);
  const facts = await readGitFacts({
    names: [...files.keys()],
    read: (name) => read(files.get(name) as Entry),
    mtime: (name) => (files.get(name) as Entry).mtime / 1e6,
    oidLength: oidLength(record?.objectFormat ?? "sha1"),
  });
  // A linked worktree's branches, with their logs, and its stash entries live in the repository that stayed behind.
  const shared = sharedCheckouts(repositories).find((checkout) => checkout === record)?.shared;
  const { branches = [], stash = [] } = shared ?? {};
  for (const oid of [record?.head, ...branches.map(({ tip }) => tip)]) if (oid !== undefined) facts.heads.add(oid);
  const logged = reflogTips(branches.flatMap(({ reflog = [] }) => reflog).join("\n"));
  for (const oid of [...facts.heads, ...logged, ...stash.map((entry) => entry.oid)]) facts.tips.add(oid);
  return facts;
}
