// The commits of a checkout that its remote lacks, wherever they are named: branches, reflogs, the stash and the like.

import type { View } from "../call/view.js";
import { reflogOids } from "../git/files/reftable.js";
import { type Commit, localTrunk, readCommit } from "../git/saved/history.js";
import type { GitObjects } from "../git/saved/objects.js";
import { isOnRemote } from "../git/saved/repository.js";
import { GITLINK, treeChanges } from "../git/saved/trees.js";
import { LARGEST_WHOLE, readWhole } from "../snapshot/content.js";
import type { Entry, GitVersion } from "../snapshot/entry.js";
import { oidLength } from "../snapshot/git-record.js";
import { filterPaced } from "../system/threads/pace.js";

/** What to hand to `walkCommits`. */
export interface Range {
  tips: string[];
  hidden: string[];
}

/** The files of a git directory that name commits. */
const NAMES_COMMITS =
  /^(logs\/(HEAD|refs\/(stash|heads\/.*))|refs\/.*|packed-refs|MERGE_AUTOSTASH|rebase-\w+\/autostash|reftable\/.*\.ref)$/;

export async function ownRange(view: View, objects: GitObjects): Promise<Range> {
  const { gitDir, head, base, upstream, shared, objectFormat } = objects.checkout;
  const tips = [
    head,
    ...(shared?.branches ?? []).map(({ tip }) => tip),
    ...(shared?.stash ?? []).map(({ oid }) => oid),
  ];
  // With no remote, a linked worktree would otherwise claim the whole history of a repository that stays behind.
  const hidden = [base ?? (shared && (await localTrunk(objects))?.tip)];
  // What was pushed is work again once its remote branch has been deleted or rewritten.
  if (upstream && upstream !== base && (!shared || (await isOnRemote(view, shared.repository, upstream))))
    hidden.push(upstream);
  const digits = oidLength(objectFormat);
  const leadingIds = new RegExp(`^([0-9a-f]{${digits}})(?: ([0-9a-f]{${digits}})\\b)?`);
  const nameOf = ({ path }: Entry): string => (path.startsWith(`${gitDir}/`) ? path.slice(gitDir.length + 1) : "");
  const isWanted = (entry: Entry): boolean =>
    entry.offset !== undefined && entry.size <= LARGEST_WHOLE && NAMES_COMMITS.test(nameOf(entry));
  for (const entry of await filterPaced(await view.entries(), isWanted)) {
    const name = nameOf(entry);
    const bytes = await readWhole(view.content(entry));
    if (name.startsWith("reftable/")) {
      for (const oid of reflogOids(bytes, digits / 2)) tips.push(oid);
      continue;
    }
    for (const line of bytes.toString("latin1").split("\n")) {
      const [, first, second] = leadingIds.exec(line) ?? [];
      const ref = name === "packed-refs" ? line.slice(digits + 1) : name;
      // Tags mostly come from the remote, and other workspaces' snapshots keep their bases under refs/ws-archive/.
      if (ref.startsWith("refs/remotes/")) hidden.push(first);
      else if (!/^refs\/(tags|ws-archive)\//.test(ref)) tips.push(first, second);
    }
  }
  return { tips: distinct(tips), hidden: distinct(hidden) };
}

/**
 * The versions of files that a commit brought in; of a merge, those that no parent had. Where a parent is not to be
 * had, that is every file, and the caller can tell the new ones only by finding them in the snapshot.
 */
export async function versionsAddedBy(objects: GitObjects, commit: Commit): Promise<Map<string, GitVersion>> {
  let added: Map<string, GitVersion> | undefined;
  for (const parent of commit.parents.length > 0 ? commit.parents : [undefined]) {
    const from = parent === undefined ? undefined : (await readCommit(objects, parent))?.tree;
    const changed = new Map<string, GitVersion>();
    for await (const { path, after } of treeChanges(objects, from, commit.tree, true)) {
      if (after && after.mode !== GITLINK && (added?.has(path) ?? true)) changed.set(path, after);
    }
    added = changed;
  }
  return added ?? new Map();
}

function distinct(oids: (string | undefined)[]): string[] {
  return [...new Set(oids)].filter((oid): oid is string => oid !== undefined && /[^0]/.test(oid));
}
