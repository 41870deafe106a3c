// What a git directory holds that a fresh clone would not. The same code reads one in a snapshot and one on disk.
// A file that is not known here counts as work, so the state of a git command that is yet to be written does too.
import { parseGitConfig } from "../git/files/config.js";
import type { RefMove } from "../git/files/reftable.js";
import { defaultBranchRefs, remotesOf } from "../git/files/remotes.js";
import {
  type GitFiles,
  type GitRefs,
  parseReflog,
  readRefs,
  readSavedText,
  resolveRef,
} from "../git/saved/directory.js";
import type { Entry } from "../snapshot/entry.js";
import type { CheckoutRecord, StashEntry } from "../snapshot/git-record.js";
import { addTo } from "../system/lists.js";
import { eachPaced } from "../system/threads/pace.js";

export interface GitFacts {
  /** Every commit that it names, but for what only the remotes' refs do. */
  tips: Set<string>;
  /** Those of `tips` that HEAD, a branch, a tag or the like names. `git gc` lets a reflog's entries expire. */
  heads: Set<string>;
  /** Those of `tips` that only a file such as ORIG_HEAD names. `git gc` may have dropped these. */
  loose: Set<string>;
  /** Newest first. */
  stash: StashEntry[];
  /** The entries of its own reflogs. */
  moves: RefMove[];
  /** The tips of its remotes' default branches, as they were last seen. */
  published: string[];
  /** Its tags, notes, settings and exclude patterns, each as `NAME\0VALUE`, and whether it is the repository's own. */
  marks: Map<string, boolean>;
  /** The files that are work as they are: hooks, LFS objects, an operation in progress. */
  files: Entry[];
}

/** Git makes these again, or they are compared in another way. */
const DERIVED = new RegExp(
  `^(${[
    "index|sharedindex\\.\\w+|commondir|gitdir|locked|shallow|description|gc\\.(log|pid)|.*\\.lock",
    "HEAD|(FETCH|ORIG|REBASE)_HEAD|AUTO_MERGE|(COMMIT|TAG)_EDITMSG|packed-refs|(refs|logs|reftable)/.*",
    "hooks/[^/]+\\.sample|info/(refs|sparse-checkout)",
    "objects/([0-9a-f]{2}/[0-9a-f]+|info/.*|pack/(pack-|multi-pack-index).*)|lfs/(tmp|cache|logs)/.*",
  ].join("|")})$`,
);

/** What `git clone`, `git submodule update` and `git sparse-checkout` write. */
const USUAL_SETTING = new RegExp(
  `^(${[
    "core\\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|worktree)",
    "core\\.sparsecheckout(cone)?|index\\.sparse|extensions\\.\\w+|lfs\\.repositoryformatversion",
    "remote\\.origin\\.(url|fetch|promisor|partialclonefilter)|branch\\..+\\.(remote|merge)|submodule\\.(.+\\.)?(url|active)",
  ].join("|")})$`,
);

/** Refs that name what a remote has, or that go with our own snapshots. */
const NOT_OWN = /^(refs\/(remotes|prefetch|ws-archive)\/.*|FETCH_HEAD|AUTO_MERGE)$/;
const STASH = "refs/stash";
/** The moves that take the work before them along, unlike a reset, a checkout or an abort. */
const GOES_ON = /^(commit|merge|pull|cherry-pick|revert|am|rebase)\b(?![^:]*(abort|reset))/;

/** `record` is that of the checkout whose own git directory this is, if there is one. */
export async function readGitFacts(directory: GitFiles, record?: CheckoutRecord): Promise<GitFacts> {
  const saved = await readRefs(directory);
  const { refs, logs } = saved;
  const [heads, loose] = [new Set<string>(), new Set<string>()];
  const marks = new Map<string, boolean>();
  const files = [...saved.unread];
  const published: string[] = [];
  for (const [name, entry] of directory.files) {
    if (DERIVED.test(name)) continue;
    const text = /^(config(\.worktree)?|info\/exclude)$/.test(name) ? await readSavedText(directory, name) : undefined;
    if (text === undefined) files.push(entry);
    else if (name === "info/exclude") {
      for (const line of text.split("\n")) if (!/^#|^\s*$/.test(line)) marks.set(`exclude ${line}\0`, true);
    } else {
      const settings = parseGitConfig(text);
      for (const { name: key, value } of settings) marks.set(`setting ${key}\0${value}`, !USUAL_SETTING.test(key));
      for (const remote of remotesOf(settings))
        published.push(
          ...defaultBranchRefs(remote)
            .flatMap((ref) => resolveRef(refs, ref) ?? [])
            .slice(0, 1),
        );
    }
  }

  const fetched = await findFetched(directory, saved);
  await eachPaced(refs, ([name, oid]) => {
    if (NOT_OWN.test(name) || oid.startsWith("ref: ") || name === STASH) return;
    const isOwn = fetched.get(name) !== oid;
    if (isOwn) (name.endsWith("_HEAD") ? loose : heads).add(oid);
    // A branch is its commits. A tag or a note is work even on a commit that was pushed.
    if (
      !/^((ORIG_|REBASE_)?HEAD|refs\/heads\/.*)$/.test(name) &&
      !(name.endsWith("_HEAD") && directory.files.has(name))
    )
      marks.set(`ref ${name}\0${oid}`, isOwn);
  });

  // A linked worktree's branches, with their logs, and its stash entries live in the repository that stays behind.
  const { branches = [], stash = stashOf(saved) } = record?.shared ?? {};
  if (record?.shared) for (const oid of [record.head, ...branches.map(({ tip }) => tip)]) if (oid) heads.add(oid);
  const moves = [...logs].flatMap(([name, log]) => (NOT_OWN.test(name) || name === STASH ? [] : log));
  const ofBranches = await parseReflog(branches.flatMap(({ reflog = [] }) => reflog).join("\n"));
  for (const move of ofBranches) moves.push(move);
  const tips = new Set([...heads, ...stash.map(({ oid }) => oid)]);
  await eachPaced(moves, ({ from, to }) => tips.add(from).add(to));
  tips.delete("0".repeat(directory.oidLength));
  for (const oid of loose) tips.has(oid) ? loose.delete(oid) : tips.add(oid);
  return { tips, heads, loose, stash, moves, published, marks, files };
}

/** The heads, and the commits that they have gone on from: by committing, amending, merging or rebasing. */
export function commitsInLine({ heads, moves }: GitFacts): Set<string> {
  const earlier = new Map<string, string[]>();
  for (const { from, to, message } of moves) if (GOES_ON.test(message)) addTo(earlier, to, from);
  const line = new Set(heads);
  for (const oid of line) for (const from of earlier.get(oid) ?? []) line.add(from);
  return line;
}

/** Newest first. The stash is a reflog, and its ref outlasts a log that has expired. */
function stashOf({ refs, logs }: GitRefs): StashEntry[] {
  const entries = (logs.get(STASH) ?? []).map(({ to: oid, message, time }) => ({ oid, message, time })).reverse();
  const oid = refs.get(STASH);
  return oid === undefined || entries[0]?.oid === oid ? entries : [{ oid, message: "", time: 0 }, ...entries];
}

/**
 * The refs that came from a remote. Git does not record that of a tag, except in FETCH_HEAD. But `git clone` packs the
 * remote's refs, and no local branch, just before it begins HEAD's log. While that file has not been written again, all
 * its tags are the remote's.
 */
async function findFetched(directory: GitFiles, { packed, logs }: GitRefs): Promise<Map<string, string>> {
  const lines = ((await readSavedText(directory, "FETCH_HEAD")) ?? "").matchAll(/^(\w+)\t[a-z-]*\ttag '(\S+)' of /gm);
  const [first] = logs.get("HEAD") ?? [];
  const isAsCloned =
    first?.message.startsWith("clone: ") &&
    (directory.files.get("packed-refs")?.mtime ?? 0) / 1e6 < first.time + 1 &&
    [...packed.keys()].every((ref) => /^refs\/(tags|remotes)\//.test(ref));
  const tags = [...lines].map(([, oid = "", tag]): [string, string] => [`refs/tags/${tag}`, oid]);
  return new Map([...tags, ...(isAsCloned ? packed : [])]);
}
