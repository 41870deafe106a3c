// Looks for text in the work that git holds for a checkout: staged versions, tags, and commits with their files.

import type { View } from "../call/view.js";
import { GITLINK } from "../git/files/index-file.js";
import { checkoutsOf, commonOf, savedCheckoutAround } from "../git/saved/checkouts.js";
import { type Commit, localTrunk, readCommit, walkCommits } from "../git/saved/history.js";
import type { GitObjects } from "../git/saved/objects.js";
import { versionsAddedBy } from "../git/saved/trees.js";
import { noteOnce, throwIfAborted } from "../report/errors.js";
import { formatCount, quote } from "../report/text.js";
import type { GitVersion } from "../snapshot/entry.js";
import type { Inventory } from "../work/inventory.js";
import { type Hit, type Needle, Search, textSearch } from "./grep.js";

export interface GitHit extends Partial<Hit> {
  kind: "name" | "staged" | "message" | "committed";
  /** From the checkout's top folder. */
  path?: string | undefined;
  commit?: string | undefined;
}

const MOST_COMMITS = 1000;
/** Git's own messages on the inner commits of a stash entry, which only repeat HEAD's subject. */
const PART_OF_STASH = /^(index|untracked files) on .+: [0-9a-f]{4,} /;

/** One search. The checkpoints of a workspace share most commits, so it remembers what it has read. */
export class GitSearch {
  readonly #needle: Needle;
  readonly #inText: (text: string) => Hit | undefined;
  readonly #ranges = new Map<string, Commit[]>();
  readonly #commits = new Map<string, GitHit[]>();
  readonly #blobs = new Map<string, { hit: Hit | undefined }>();

  constructor(needle: Needle) {
    this.#needle = needle;
    this.#inText = textSearch(needle);
  }

  /** The staged versions first, then the tags, then the commits, newest first. */
  async *hitsIn(view: View, inventory: Inventory, objects: GitObjects): AsyncGenerator<GitHit> {
    const { checkout } = objects;
    const checkouts = checkoutsOf(view.manifest);
    // A staged version that is also the one on disk has been searched there.
    for (const { path, index } of inventory.work.staged) {
      if (!index || savedCheckoutAround(checkouts, path) !== checkout) continue;
      const hit = (await this.#inBlob(objects, index))?.hit;
      if (hit) yield { kind: "staged", path: path.slice(checkout.prefix.length + 1), ...hit };
    }
    for (const { gitDir, mark } of inventory.work.marks) {
      const [, oid] = (gitDir === checkout.gitDir && /^ref refs\/tags\/.*\0(\w+)$/.exec(mark)) || [];
      const tag = oid === undefined ? undefined : await objects.readSmall(oid);
      const hit = tag?.type === "tag" && this.#inText(tag.bytes.toString("utf8", tag.bytes.indexOf("\n\n") + 2));
      if (hit) yield { kind: "message", commit: (await readCommit(objects, oid as string))?.oid, ...hit };
    }
    for (const commit of await this.#ownCommits(view, inventory, objects)) {
      throwIfAborted(view.context.signal);
      const hits = this.#commits.get(commit.oid) ?? (await this.#inCommit(objects, commit));
      if (objects.obstacle === undefined) this.#commits.set(commit.oid, hits);
      yield* hits;
    }
  }

  /** All that the remote's default branch lacked. What was pushed and never merged is as easily forgotten. */
  async #ownCommits(view: View, { gitDirs }: Inventory, objects: GitObjects): Promise<Commit[]> {
    const { gitDir, base, shared } = objects.checkout;
    const tips = [...(gitDirs.get(gitDir)?.tips ?? [])];
    // With no remote, a linked worktree would otherwise claim the whole history of a repository that stays behind.
    const start = base ?? (shared && (await localTrunk(objects))?.tip);
    const hidden = [...(start ? [start] : []), ...(gitDirs.get(commonOf(gitDir))?.published ?? [])];
    const key = `${tips} ${hidden}`;
    const known = this.#ranges.get(key);
    if (known) return known;
    const commits = await walkCommits(objects, tips, hidden, MOST_COMMITS + 1);
    if (commits.splice(MOST_COMMITS).length > 0) {
      const message = `Only the newest ${formatCount(MOST_COMMITS)} commits of ${quote(view.selection.workspaceId)} were searched.`;
      noteOnce(view.context.notices, { code: "too-many-commits", message });
    }
    const { head } = objects.checkout;
    const isUnread =
      head !== undefined && !hidden.includes(head) && commits.length === 0 && !(await objects.read(head));
    if (isUnread) throw objects.missing("its history");
    if (objects.obstacle === undefined) this.#ranges.set(key, commits);
    return commits;
  }

  async #inCommit(objects: GitObjects, commit: Commit): Promise<GitHit[]> {
    const hits: GitHit[] = [];
    const inMessage = PART_OF_STASH.test(commit.subject) ? undefined : this.#inText(commit.message);
    if (inMessage) hits.push({ kind: "message", commit: commit.oid, ...inMessage });
    for (const [path, version] of await versionsAddedBy(objects, commit)) {
      const read = await this.#inBlob(objects, version);
      if (read && this.#inText(path)) hits.push({ kind: "name", path, commit: commit.oid });
      if (read?.hit) hits.push({ kind: "committed", path, commit: commit.oid, ...read.hit });
    }
    return hits;
  }

  /** Undefined if it is not to be had. */
  async #inBlob(objects: GitObjects, { mode, oid }: GitVersion): Promise<{ hit: Hit | undefined } | undefined> {
    const blob = this.#blobs.has(oid) || mode === GITLINK ? undefined : await objects.read(oid);
    if (blob) {
      const search = new Search(this.#needle);
      for await (const chunk of blob.chunks()) if (search.add(chunk)) break;
      this.#blobs.set(oid, { hit: search.hit });
    }
    return this.#blobs.get(oid);
  }
}
