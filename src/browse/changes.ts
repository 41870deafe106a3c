// Which paths a patch may have to cover, and their two versions. Paths are relative to the entry `top`.

import type { View } from "../call/view.js";
import { checkoutAround, checkoutsOf, isGitInternal } from "../git/saved/checkouts.js";
import { requireCommit } from "../git/saved/history.js";
import type { GitObjects } from "../git/saved/objects.js";
import { GITLINK, treeChanges } from "../git/saved/trees.js";
import { quote } from "../report/text.js";
import { contentOf, digest } from "../snapshot/content.js";
import type { Entry, GitVersion } from "../snapshot/entry.js";
import type * as fs from "../system/fs.js";
import { parentOf } from "../system/names.js";
import { eachPaced } from "../system/threads/pace.js";
import { contentOnDisk, listFolder } from "./folder.js";
import type { Change, Version } from "./patch.js";

export function isUncommitted({ git, staged }: Entry): boolean {
  return git === "changed" || git === "untracked" || staged !== undefined;
}

/** From HEAD to the disk, in one checkout. Outside any, every file is new. */
export async function uncommittedChanges(view: View, top: string, objects: GitObjects | undefined): Promise<Change[]> {
  const checkouts = checkoutsOf(view.manifest);
  const changes: Change[] = [];
  await eachPaced(await entriesIn(view, top), ([path, entry]) => {
    if (!(objects ? isUncommitted(entry) : hasContent(entry))) return;
    if (checkoutAround(checkouts, entry.path) !== objects?.checkout) return;
    const { head, index } = entry;
    const isSubmodule =
      entry.type === "folder" && (index ?? (entry.staged === "conflict" ? head : undefined))?.mode === GITLINK;
    const commit = isSubmodule && (checkouts.find(({ prefix }) => prefix === entry.path)?.head ?? (index ?? head)?.oid);
    const after = commit ? submodule(commit) : isCompared(entry) ? saved(view, entry) : undefined;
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

/** From the files of `other` to those of `view`. What one ignores is compared only if the other has it and does not. */
export async function changesFromSnapshot(view: View, other: View, top: string): Promise<Change[]> {
  const [olds, news] = [await entriesIn(other, top), await entriesIn(view, top)];
  const changes: Change[] = [];
  function compare(path: string): void {
    const [before, after] = [olds.get(path), news.get(path)].map((entry) =>
      entry && hasContent(entry) ? entry : undefined,
    );
    const isDropped = olds.get(path)?.dropped || news.get(path)?.dropped;
    if (isDropped || ![before, after].some((entry) => entry && isCompared(entry))) return;
    const isSame = before?.sha256 === after?.sha256 && before?.target === after?.target;
    if (before && after && isSame && modeOf(before) === modeOf(after)) return;
    changes.push({ path, before: before && saved(other, before), after: after && saved(view, after) });
  }
  await eachPaced(news.keys(), compare, view.context.signal);
  await eachPaced(olds.keys(), (path) => news.has(path) || compare(path), view.context.signal);
  return changes;
}

/** From a folder on disk to the snapshot, less what either ignores. */
export async function changesFromFolder(view: View, folder: string, top: string): Promise<Change[]> {
  const { signal } = view.context;
  const entries = await entriesIn(view, top);
  const compared = new Set<string>();
  await eachPaced(entries, ([path, entry]) => {
    if (!isCompared(entry) && entry.type !== "deleted") return;
    for (let step = path; step !== "" && !compared.has(step); step = parentOf(step)) compared.add(step);
  });
  const files = await listFolder(folder, {
    exclude: checkoutsOf(view.manifest).find(({ prefix }) => prefix === top)?.shared?.exclude ?? [],
    overrule: (path) => compared.has(path) || (entries.get(path)?.git === "ignored" ? false : undefined),
    signal,
  });
  const changes: Change[] = [];
  for (const [path, stats] of files) {
    const entry = entries.get(path);
    const after = entry && isCompared(entry) ? saved(view, entry) : undefined;
    const content = contentOnDisk(`${folder}/${path}`, stats, signal);
    const before = { mode: modeOnDisk(stats), load: async () => content };
    const mayBeSame = before.mode === after?.mode && content.size === entry?.size;
    if (!mayBeSame || (await digest(content, "sha256")) !== entry?.sha256) changes.push({ path, before, after });
  }
  await eachPaced(
    entries,
    ([path, entry]) => isCompared(entry) && !files.has(path) && changes.push({ path, after: saved(view, entry) }),
  );
  return changes;
}

async function entriesIn(view: View, top: string): Promise<Map<string, Entry>> {
  const entries = new Map<string, Entry>();
  const start = `${top}/`;
  const add = (entry: Entry): unknown =>
    entry.path.startsWith(start) && !isGitInternal(entry.path) && entries.set(entry.path.slice(start.length), entry);
  await eachPaced(await view.entries(), add, view.context.signal);
  return entries;
}

function hasContent({ type, dropped }: Entry): boolean {
  return (type === "file" || type === "symlink") && !dropped;
}

function isCompared(entry: Entry): boolean {
  return hasContent(entry) && entry.git !== "ignored";
}

function modeOf({ type, mode }: Pick<Entry, "type" | "mode">): string {
  return type === "symlink" ? "120000" : mode & 0o100 ? "100755" : "100644";
}

function modeOnDisk(stats: fs.Stats): string {
  return modeOf({ type: stats.isSymbolicLink() ? "symlink" : "file", mode: Number(stats.mode) });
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
