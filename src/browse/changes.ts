// Which paths a patch may have to cover, and their two versions. Paths are relative to the entry `top`.

import type { View } from "../call/view.js";
import { GITLINK } from "../git/files/index-file.js";
import { checkoutsOf, isGitInternal, savedCheckoutAround } from "../git/saved/checkouts.js";
import { requireCommit } from "../git/saved/history.js";
import type { GitObjects } from "../git/saved/objects.js";
import { treeChanges } from "../git/saved/trees.js";
import { quote, quoteSome } from "../report/text.js";
import { contentOf, digest } from "../snapshot/content.js";
import type { Entry, GitVersion } from "../snapshot/entry.js";
import { type LeftOut, leftOutTest, rootAreas } from "../snapshot/manifest.js";
import * as fs from "../system/fs.js";
import { eachPaced, filterPaced } from "../system/threads/pace.js";
import { walk } from "../tree/walk.js";
import { disposableInSnapshot, disposableOnDisk } from "../work/disposable/index.js";
import { contentOnDisk, markIgnored } from "./folder.js";
import type { Change, Version } from "./patch.js";

export function isUncommitted({ git, staged }: Entry): boolean {
  return git === "changed" || git === "untracked" || staged !== undefined;
}

/** From HEAD to the disk, in one checkout. Outside any, every file is new. */
export async function uncommittedChanges(view: View, top: string, objects: GitObjects | undefined): Promise<Change[]> {
  const checkouts = checkoutsOf(view.manifest);
  const changes: Change[] = [];
  await eachPaced(await entriesIn(await view.entries(), top), ([path, entry]) => {
    if (!(objects ? isUncommitted(entry) : hasContent(entry))) return;
    if (savedCheckoutAround(checkouts, entry.path) !== objects?.checkout) return;
    const { head, index } = entry;
    const isSubmodule =
      entry.type === "folder" && (index ?? (entry.staged === "conflict" ? head : undefined))?.mode === GITLINK;
    const commit = isSubmodule && (checkouts.find(({ prefix }) => prefix === entry.path)?.head ?? (index ?? head)?.oid);
    const after = commit
      ? submodule(commit)
      : hasContent(entry) && entry.git !== "ignored"
        ? saved(view, entry)
        : undefined;
    // Where git is told to ignore modes or has no links, the index knows better than the disk.
    if (after && index && entry.git === "clean") after.mode = index.mode;
    changes.push({ path, before: head && objects && committed(objects, path, head), after });
  });
  return changes;
}

/** From a commit, or from nothing, to the disk: what was committed since, with the uncommitted changes on top. */
export async function changesFromCommit(view: View, objects: GitObjects, start: string | undefined): Promise<Change[]> {
  const { prefix, head } = objects.checkout;
  const uncommitted = await uncommittedChanges(view, prefix, objects);
  if (head === undefined || head === start) return uncommitted;
  const from = start === undefined ? undefined : (await requireCommit(objects, start)).tree;
  const changes = new Map(uncommitted.map((change) => [change.path, change]));
  for await (const { path, before, after } of treeChanges(objects, from, (await requireCommit(objects, head)).tree)) {
    // Git's own version is taken, not the disk's, which a filter may have changed or a sparse checkout left out.
    const last = changes.has(path) ? changes.get(path)?.after : after && committed(objects, path, after);
    if (before || last) changes.set(path, { path, before: before && committed(objects, path, before), after: last });
    else changes.delete(path);
  }
  return [...changes.values()];
}

/** From the files of `other` to those of `view`. */
export async function changesFromSnapshot(view: View, other: View, top: string): Promise<Change[]> {
  const pairs = await pairFiles(view, await sideOfSnapshot(other, top), await sideOfSnapshot(view, top));
  const differs = ({ before, after }: Pair): boolean =>
    !before ||
    !after ||
    before.sha256 !== after.sha256 ||
    before.target !== after.target ||
    modeOf(before) !== modeOf(after);
  return (await filterPaced(pairs, differs)).map(({ path, before, after }) => ({
    path,
    before: before && saved(other, before),
    after: after && saved(view, after),
  }));
}

/** From a folder on disk to the snapshot. */
export async function changesFromFolder(view: View, folder: string, top: string): Promise<Change[]> {
  const { context } = view;
  const snapshot = await sideOfSnapshot(view, top);
  const areas = rootAreas([folder]);
  const { entries, leftOut } = await walk(context, areas, false);
  const exclude = checkoutsOf(view.manifest).find(({ prefix }) => prefix === top)?.shared?.exclude ?? [];
  await markIgnored(folder, entries, exclude, (path) => {
    const git = snapshot.entries.get(path.slice("files/".length))?.git;
    return git && git === "ignored";
  });
  const disk = await sideOf(entries, "files", (await disposableOnDisk(context, areas, entries)).entries, leftOut);
  const changes: Change[] = [];
  for (const { path, before, after } of await pairFiles(view, disk, snapshot)) {
    const content = before && contentOnDisk(`${folder}/${path}`, fs.lstat(`${folder}/${path}`), context.signal);
    const mayBeSame = before && after && modeOf(before) === modeOf(after) && before.size === after.size;
    if (content && mayBeSame && (before.target ?? (await digest(content, "sha256"))) === (after.target ?? after.sha256))
      continue;
    const onDisk = before && content && { mode: modeOf(before), load: async () => content };
    changes.push({ path, before: onDisk, after: after && saved(view, after) });
  }
  return changes;
}

/** The files in one checkout that git ignores and that are work. A patch from a commit lacks them. */
export async function ignoredWork(view: View, top: string): Promise<Entry[]> {
  const { entries, disposable } = await sideOfSnapshot(view, top);
  return filterPaced(
    entries.values(),
    (one) => one.git === "ignored" && !one.staged && hasContent(one) && !disposable.has(one),
  );
}

interface Side {
  entries: Map<string, Entry>;
  disposable: Set<Entry>;
  /** Whether a path was excluded or left out, so that nothing is known of it. */
  lacks(path: string): boolean;
  /** The topmost of those paths that may hold work. */
  unknown: string[];
}

interface Pair {
  path: string;
  before: Entry | undefined;
  after: Entry | undefined;
}

async function sideOfSnapshot(view: View, top: string): Promise<Side> {
  const entries = await view.entries();
  return sideOf(entries, top, (await disposableInSnapshot(view.reader, entries)).entries, view.manifest.leftOut);
}

async function sideOf(all: Entry[], top: string, disposable: Set<Entry>, leftOut: LeftOut[] = []): Promise<Side> {
  const excluded = (await filterPaced(all, ({ dropped }) => !!dropped)).map(
    ({ path }): LeftOut => ({ path, reason: "disposable" }),
  );
  const isLeftOut = leftOutTest([...leftOut, ...excluded]);
  const unknown = leftOut
    .filter(({ path, reason }) => reason !== "disposable" && reason !== "worktree" && path.startsWith(`${top}/`))
    .map(({ path }) => path.slice(top.length + 1));
  return { entries: await entriesIn(all, top), disposable, lacks: (path) => isLeftOut(`${top}/${path}`), unknown };
}

/** The files that either side has and that a tool cannot make again, ignored or not. */
async function pairFiles({ context }: View, olds: Side, news: Side): Promise<Pair[]> {
  const paths = [...new Set([...olds.unknown, ...news.unknown])];
  const message = `Not compared, because it was too large for a checkpoint or could not be read: ${quoteSome(paths, 5)}.`;
  if (paths.length > 0) context.notices.push({ code: "left-out", message, paths: paths.slice(0, 100) });
  const pairs: Pair[] = [];
  function add(path: string): void {
    const [before, after] = [olds, news]
      .map(({ entries }) => entries.get(path))
      .map((one) => (one && hasContent(one) ? one : undefined));
    const counts = (before && !olds.disposable.has(before)) || (after && !news.disposable.has(after));
    if (counts && !olds.lacks(path) && !news.lacks(path)) pairs.push({ path, before, after });
  }
  await eachPaced(news.entries.keys(), add);
  await eachPaced(olds.entries.keys(), (path) => news.entries.has(path) || add(path));
  return pairs;
}

async function entriesIn(all: Entry[], top: string): Promise<Map<string, Entry>> {
  const entries = new Map<string, Entry>();
  const start = `${top}/`;
  const add = (entry: Entry): unknown =>
    entry.path.startsWith(start) && !isGitInternal(entry.path) && entries.set(entry.path.slice(start.length), entry);
  await eachPaced(all, add);
  return entries;
}

export function hasContent({ type, dropped }: Entry): boolean {
  return (type === "file" || type === "symlink") && !dropped;
}

function modeOf({ type, mode }: Pick<Entry, "type" | "mode">): string {
  return type === "symlink" ? "120000" : mode & 0o100 ? "100755" : "100644";
}

function saved(view: View, entry: Entry): Version {
  return { mode: modeOf(entry), load: async () => view.content(entry) };
}

function submodule(oid: string): Version {
  return { mode: GITLINK, oid, load: async () => contentOf(Buffer.from(`Subproject commit ${oid}\n`)) };
}

function committed(objects: GitObjects, path: string, { mode, oid }: GitVersion): Version {
  if (mode === GITLINK) return submodule(oid);
  return { mode, oid, load: async () => (await objects.read(oid)) ?? Promise.reject(objects.missing(quote(path))) };
}
