// What a live worktree holds, as git sees it.
import type { Context } from "../call/context.js";
import { classifyEntries, findCheckouts, type GitState, readGitState } from "../git/index.js";
import type { LinkedWorktree } from "../git/worktrees.js";
import { toWsArchiveError } from "../report/errors.js";
import { FATAL, FORBIDDEN, isAmong } from "../report/expected.js";
import type { Area, Entry } from "../snapshot/entry.js";
import type { ObjectFormat } from "../snapshot/git-record.js";
import { rootAreas } from "../snapshot/manifest.js";
import * as fs from "../system/fs.js";
import { eachPaced, filterPaced } from "../system/threads/pace.js";
import type { Work } from "../system/threads/work.js";
import { measure, Space } from "../tree/measure.js";
import { hashEntries } from "../tree/read-file.js";
import { entryOf } from "../tree/scan.js";
import { type Disposable, disposableOnDisk, TELLING_NAMES } from "../work/disposable/index.js";

interface GitView {
  git?: GitState;
  /** Why git's view is missing or incomplete. */
  problem?: string | undefined;
}

export interface Contents extends GitView {
  /** All but what is in git directories, and only some of each package; then what git tracks and the disk lacks. */
  entries: Entry[];
  disposable: Disposable;
  /** The files that have no entry: ignored ones in packages, those of them that are work, and those in git directories. */
  unlisted: { ignored: number; work: number; inGitDirs: number };
  /** The space of all of it. */
  space: Space;
}

/**
 * `skipped` are the worktrees that lie inside this one. Packages hold most files, so with `inodes` it first goes by a
 * sample of each, in which those inodes are. Then it lists the `doubtful` ones in full, and only at last everything.
 */
export async function readContents(
  context: Context,
  work: Work,
  worktree: LinkedWorktree,
  skipped: string[],
  inodes?: Set<number>,
  doubtful: string[] = [],
): Promise<Contents> {
  const { path, privateDir } = worktree;
  const [roots, space] = [rootAreas([path]), new Space()];
  const rules = { skipped, stopAt: [".git"], sample: inodes && { names: TELLING_NAMES, inodes, except: doubtful } };
  const { entries: found, stopped, samples } = await measure(work, [path], rules, space);
  const listed = [entryOf(path, fs.lstat(path)) as Entry].concat(found);
  await eachPaced(listed, (entry) => Object.assign(entry, { path: `files${entry.path.slice(path.length)}` }));
  const { deleted, ...view } = await classify(context, roots, listed);
  const entries = listed.concat(deleted);
  const disposable = await disposableOnDisk(work, roots, entries);

  const unlisted = { ignored: 0, work: 0, inGitDirs: 0 };
  const showsGitsInterest = ({ path, type, git }: Entry): boolean =>
    type === "deleted" ? path.includes("/node_modules/") : git !== "ignored" && path.endsWith("/node_modules");
  if (samples.length > 0 && entries.some(showsGitsInterest)) return readContents(context, work, worktree, skipped);
  const mixed = await filterPaced(samples, ({ listed: some, more }) => {
    const going = some.filter((entry) => disposable.entries.has(entry)).length;
    unlisted.ignored += more;
    if (going === 0) unlisted.work += more;
    return more > 0 && (some.some(({ git }) => git !== "ignored") || (going > 0 && going < some.length));
  });
  if (mixed.length > 0) {
    const tops = mixed.flatMap(({ top }) => top ?? []);
    const areKnown = doubtful.length === 0 && tops.length === mixed.length;
    return readContents(context, work, worktree, skipped, areKnown ? inodes : undefined, tops);
  }
  unlisted.inGitDirs = (await measure(work, [privateDir, ...stopped], { skipped: [] }, space)).files;
  return { ...view, entries, disposable, unlisted, space };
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
    if (FATAL.includes(code)) throw cause;
    return { deleted: [], problem: message };
  }
}

/** A file that cannot be read, or is being written, gets no hash and so counts as changed. */
async function hashIfReadable(work: Work, areas: Area[], files: Entry[], kind: ObjectFormat): Promise<string[]> {
  try {
    return await hashEntries(work, areas, files, kind);
  } catch (error) {
    if (!isAmong(error, FORBIDDEN, ["ACTIVE"])) throw error;
    if (files.length === 1) return [""];
    const half = files.length >> 1;
    const first = await hashIfReadable(work, areas, files.slice(0, half), kind);
    return first.concat(await hashIfReadable(work, areas, files.slice(half), kind));
  }
}
