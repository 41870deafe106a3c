// What a live worktree holds, as git sees it. Dependency folders hold most files and little of interest, so they are
// only counted, and only when that is asked for.
import { basename } from "node:path";
import type { Context } from "../call/context.js";
import { classifyEntries, findCheckouts, type GitState, readGitState } from "../git/index.js";
import { type Entry, homeOf } from "../snapshot/entry.js";
import { rootAreas } from "../snapshot/manifest.js";
import { parentOf } from "../system/names.js";
import { eachPaced } from "../system/threads/pace.js";
import type { Work } from "../system/threads/work.js";
import { measure, Space } from "../tree/measure.js";
import { hashEntries } from "../tree/read-file.js";

export interface Contents {
  git: GitState;
  /** All but what is in the closed folders; then what git tracks and the disk lacks. */
  entries: Entry[];
  /** The folders that were not entered. */
  closed: { dependencies: string[]; gitDirs: string[] };
  /** The space of the entries. */
  space: Space;
}

/** `skipped` are the worktrees that lie inside this one. */
export async function readContents(context: Context, work: Work, path: string, skipped: string[]): Promise<Contents> {
  const { signal, settings } = context;
  const roots = rootAreas([path]);
  const nameOf = (location: string): string => `files${location.slice(path.length)}`;
  const space = new Space();
  const entries: Entry[] = [];
  async function enter(folders: string[], stopAt: string[]): Promise<string[]> {
    const found = await measure(work, folders, { skipped, stopAt }, space);
    await eachPaced(found.entries, (entry) => entries.push(Object.assign(entry, { path: nameOf(entry.path) })));
    return found.stopped;
  }
  async function classify(): Promise<{ git: GitState; deleted: Entry[] }> {
    const layout = await findCheckouts(roots, entries, signal);
    const areas = [...roots, ...layout.privateAreas];
    const git = await readGitState(layout, areas, entries, { signal });
    const hash = (files: Entry[], kind: "sha1" | "sha256"): Promise<string[]> =>
      hashEntries(context, areas, files, kind);
    return { git, deleted: await classifyEntries(git, areas, entries, hash, signal) };
  }

  const stopped = await enter([path], [".git", ...settings.sharedFolders]);
  const isGitDir = (folder: string): boolean => basename(folder) === ".git";
  const gitDirs = stopped.filter(isGitDir);
  const named = new Set(stopped.filter((folder) => !isGitDir(folder)));
  let { git, deleted } = await classify();

  // A folder such as `build` or `vendor` may hold sources. It then is not ignored, or its tracked files seem deleted.
  const others: string[] = [];
  const open = (name: string): unknown => named.delete(homeOf(roots, name)) && others.push(homeOf(roots, name));
  await eachPaced(entries, (entry) => entry.type === "folder" && entry.git !== "ignored" && open(entry.path));
  await eachPaced(deleted, (entry) => {
    for (let folder = parentOf(entry.path); folder !== ""; folder = parentOf(folder)) open(folder);
  });
  if (others.length > 0) {
    for (const gitDir of await enter(others, [".git"])) gitDirs.push(gitDir);
    await eachPaced(entries, (entry) => Object.assign(entry, { git: undefined, staged: undefined }));
    ({ git, deleted } = await classify());
  }
  return { git, entries: entries.concat(deleted), closed: { dependencies: [...named], gitDirs }, space };
}
