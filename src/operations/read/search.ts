// `search`: "where did I try that?". It looks in the work of every snapshot, and not in what can be had again.
import { type GoOn, grepFiles, type Searched, type SearchScope, searchSnapshots } from "../../browse/across.js";
import { GitSearch } from "../../browse/git-search.js";
import { type Hit, lenientNeedle, type Needle, textSearch } from "../../browse/grep.js";
import type { Context } from "../../call/context.js";
import type { View } from "../../call/view.js";
import { checkoutsOf, isGitInternal } from "../../git/saved/checkouts.js";
import { GitObjects } from "../../git/saved/objects.js";
import { areaOf, type Entry } from "../../snapshot/entry.js";
import { areasOf } from "../../snapshot/manifest.js";
import { eachPaced, filterPaced } from "../../system/threads/pace.js";
import { type Inventory, inventoryOf } from "../../work/inventory.js";

/** Options of {@link Archiver.search}. */
export interface SearchOptions extends SearchScope {
  /** Plain text, not a pattern, of up to 1,000 characters. Case is ignored unless it has capitals. */
  text: string;
}

/** A place where {@link Archiver.search} found the text. */
export interface SearchMatch {
  /** The workspace's id. */
  workspaceId: string;
  /** The snapshot's id. */
  snapshotId: string;
  /** When the snapshot was taken, in ISO 8601. */
  createdAt: string;
  /**
   * `note`: the snapshot's own. `branch`: a branch's name. `name`: that of a file or folder. `file`: a file on disk.
   * `staged`: its version in the index. `message`: that of a commit, a tag or a stash entry. `committed`: a file in one.
   */
  kind: "note" | "branch" | "name" | "file" | "staged" | "message" | "committed";
  /** Relative in the first root, absolute elsewhere. A folder's ends in a slash. */
  path?: string | undefined;
  /** The commit that holds it, if one does. */
  commit?: string | undefined;
  /** The number of the first line that holds the text. */
  line?: number | undefined;
  /** That line, or the part of it around the text. Absent for a name, and in binary content. */
  text?: string | undefined;
}

/** The result of {@link Archiver.search}. */
export interface SearchResult extends Searched<SearchMatch> {}

/** `path` is an entry's. */
type Finding = Omit<SearchMatch, "workspaceId" | "snapshotId" | "createdAt">;

/** What a person has written in a git directory, beside its objects: hooks, settings, and an operation's messages. */
const WRITTEN_IN_GIT = /\/(hooks\/[^/]+(?<!\.sample)|config(\.worktree)?|(MERGE|SQUASH)_MSG|rebase-apply\/\d+)$/;

export function search(context: Context, options: SearchOptions): Promise<SearchResult> {
  const { text } = options;
  const needle = lenientNeedle(text);
  const inText = textSearch(needle);
  const inGit = new GitSearch(needle);
  /** By the hash of the content, which the checkpoints of a workspace mostly share. */
  const known = new Map<string | undefined, Hit | undefined>();

  return searchSnapshots<SearchMatch>(context, options, async (view, addMatch, goOn) => {
    const { workspaceId, snapshotId } = view.selection;
    const { createdAt, message = "" } = view.manifest;
    const seen = new Set<string>();
    // A line that is on disk, staged and in five commits is one finding, and the first of them stands for it.
    function add({ kind, path, ...rest }: Finding): void {
      const shown = path && (kind === "name" ? nameThatMatches(view, path, inText) : displayOf(view, path));
      const key = JSON.stringify(path ? [kind === "name", shown, rest.text] : [kind, rest.text]);
      if (shown === "" || seen.has(key)) return;
      seen.add(key);
      addMatch({ workspaceId, snapshotId, createdAt, kind, path: shown, ...rest });
    }

    const inNote = inText(message);
    if (inNote) add({ kind: "note", ...inNote });
    const checkouts = checkoutsOf(view.manifest);
    for (const { branch } of checkouts) if (branch && inText(branch)) add({ kind: "branch", text: branch });
    const inventory = await inventoryOf(view);
    const files = await workOnDisk(inventory);
    await searchContent(view, files, needle, known, goOn);
    await eachPaced(files, ({ path, sha256 }) => {
      if (!isGitInternal(path)) add({ kind: "name", path });
      const hit = known.get(sha256);
      if (hit) add({ kind: "file", path, ...hit });
    });
    for (const checkout of checkouts) {
      try {
        for await (const { path, ...hit } of inGit.hitsIn(view, inventory, new GitObjects(view, checkout)))
          add({ ...hit, path: path && `${checkout.prefix}/${path}` });
      } catch (error) {
        goOn(error);
      }
    }
  });
}

/** Clean files are left out: those that unpushed commits changed are searched in those commits. */
async function workOnDisk({ entries, work }: Inventory): Promise<Entry[]> {
  const isWritten = ({ path, type, dropped }: Entry): boolean =>
    type === "file" && !dropped && isGitInternal(path) && WRITTEN_IN_GIT.test(path) && !/\/(refs|logs)\//.test(path);
  const files = await filterPaced(work.files, ({ path }) => !isGitInternal(path));
  return files.concat(await filterPaced(entries.values(), isWritten));
}

/** Reads each content that has not been searched yet, and adds it to `known`. */
async function searchContent(
  view: View,
  files: Entry[],
  needle: Needle,
  known: Map<string | undefined, Hit | undefined>,
  goOn: GoOn,
): Promise<void> {
  const unread = await filterPaced(files, ({ offset, sha256 }) => offset !== undefined && !known.has(sha256));
  let isWhole = true;
  const hits = await grepFiles(view, unread, needle, (error) => {
    isWhole = false;
    goOn(error);
  });
  // What is damaged here may be readable in another snapshot.
  await eachPaced(unread, (entry) => (isWhole || hits.has(entry)) && known.set(entry.sha256, hits.get(entry)));
}

/** A folder whose name matches stands for all that is in it. Empty if nothing in the path matches. */
function nameThatMatches(view: View, path: string, inText: (text: string) => Hit | undefined): string {
  const start = (areaOf(view.roots, path)?.name.length ?? 0) + 1;
  if (!inText(path.slice(start))) return "";
  for (let end = path.indexOf("/", start); end >= 0; end = path.indexOf("/", end + 1)) {
    if (inText(path.slice(start, end))) return `${view.display(path.slice(0, end))}/`;
  }
  return view.display(path);
}

/** A linked worktree's private git directory lies in no root. */
function displayOf(view: View, path: string): string {
  const area = path.startsWith("git/") ? areaOf(areasOf(view.manifest), path) : undefined;
  return area ? area.path + path.slice(area.name.length) : view.display(path);
}
