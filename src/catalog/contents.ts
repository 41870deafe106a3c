// What a live worktree holds, as git sees it. Dependency folders hold most files and little of interest, so they are
// only counted, and only when that is asked for.
import { basename } from "node:path";
import type { Context } from "../call/context.js";
import { classifyEntries, findCheckouts, type GitState, readGitState } from "../git/index.js";
import { codeOf, toWsArchiveError } from "../report/errors.js";
import { type Area, type Entry, homeOf } from "../snapshot/entry.js";
import type { ObjectFormat } from "../snapshot/git-record.js";
import { rootAreas } from "../snapshot/manifest.js";
import { parentOf } from "../system/names.js";
import { eachPaced } from "../system/threads/pace.js";
import type { Work } from "../system/threads/work.js";
import { measure, Space } from "../tree/measure.js";
import { hashEntries } from "../tree/read-file.js";

interface GitView {
  git?: GitState;
  /** Why git's view is missing or incomplete. */
  problem?: string | undefined;
}

export interface Contents extends GitView {
  /** All but what is in the closed folders; then what git tracks and the disk lacks. */
  entries: Entry[];
  /** The folders that were not entered. */
  closed: { dependencies: string[]; gitDirs: string[] };
  /** The space of the entries. */
  space: Space;
}

/** `skipped` are the worktrees that lie inside this one. */
export async function readContents(context: Context, work: Work, path: string, skipped: string[]): Promise<Contents> {
  const roots = rootAreas([path]);
  const nameOf = (location: string): string => `files${location.slice(path.length)}`;
  const space = new Space();
  const entries: Entry[] = [];
  async function enter(folders: string[], stopAt: string[]): Promise<string[]> {
    const found = await measure(work, folders, { skipped, stopAt }, space);
    await eachPaced(found.entries, (entry) => entries.push(Object.assign(entry, { path: nameOf(entry.path) })));
    return found.stopped;
  }

  const stopped = await enter([path], [".git", ...context.settings.sharedFolders]);
  const isGitDir = (folder: string): boolean => basename(folder) === ".git";
  const gitDirs = stopped.filter(isGitDir);
  const named = new Set(stopped.filter((folder) => !isGitDir(folder)));
  let view = await classify(context, roots, entries);

  // A folder such as `build` or `vendor` may hold sources. It then is not ignored, or its tracked files seem deleted.
  const others: string[] = [];
  const open = (name: string): unknown => named.delete(homeOf(roots, name)) && others.push(homeOf(roots, name));
  await eachPaced(entries, (entry) => entry.type === "folder" && entry.git !== "ignored" && open(entry.path));
  await eachPaced(view.deleted, (entry) => {
    for (let folder = parentOf(entry.path); folder !== ""; folder = parentOf(folder)) open(folder);
  });
  if (others.length > 0) {
    for (const gitDir of await enter(others, [".git"])) gitDirs.push(gitDir);
    await eachPaced(entries, (entry) => Object.assign(entry, { git: undefined, staged: undefined }));
    view = await classify(context, roots, entries);
  }
  const { deleted, ...seen } = view;
  return { ...seen, entries: entries.concat(deleted), closed: { dependencies: [...named], gitDirs }, space };
}

async function classify(context: Context, roots: Area[], entries: Entry[]): Promise<GitView & { deleted: Entry[] }> {
  const { signal } = context;
  try {
    const layout = await findCheckouts(roots, entries, signal);
    const areas = [...roots, ...layout.privateAreas];
    const git = await readGitState(layout, areas, entries, { signal });
    const hash = (files: Entry[], kind: ObjectFormat): Promise<string[]> => hashIfReadable(context, areas, files, kind);
    const deleted = await classifyEntries(git, areas, entries, hash, signal);
    const isWhole =
      git.checkouts[0]?.record.prefix === "files" && !git.notices.some(({ code }) => code === "git-unreadable");
    return {
      git,
      deleted,
      problem: isWhole ? undefined : "its index, its HEAD or its link to the repository is not valid",
    };
  } catch (cause) {
    const { code, message } = toWsArchiveError(cause);
    if (["ABORTED", "INTERNAL", "GIT_MISSING"].includes(code)) throw cause;
    return { deleted: [], problem: message };
  }
}

/** A file that cannot be read, or is being written, gets no hash and so counts as changed. */
async function hashIfReadable(work: Work, areas: Area[], files: Entry[], kind: ObjectFormat): Promise<string[]> {
  try {
    return await hashEntries(work, areas, files, kind);
  } catch (error) {
    if (!["ACTIVE", "EACCES", "EPERM"].includes(codeOf(error) ?? "")) throw error;
    if (files.length === 1) return [""];
    const half = files.length >> 1;
    const first = await hashIfReadable(work, areas, files.slice(0, half), kind);
    return first.concat(await hashIfReadable(work, areas, files.slice(half), kind));
  }
}
