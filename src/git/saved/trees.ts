// Trees: what `git ls-tree` and `git diff-tree` would answer.
import { setImmediate as nextTurn } from "node:timers/promises";
import { damaged } from "../../report/errors.js";
import { quote } from "../../report/text.js";
import type { GitVersion } from "../../snapshot/entry.js";
import { oidLength } from "../../snapshot/git-record.js";
import { LIMITS } from "../../snapshot/limits.js";
import { decodeName } from "../../system/names.js";
import { GITLINK } from "../files/index-file.js";
import { type Commit, readCommit } from "./history.js";
import type { GitObjects } from "./objects.js";

export const TREE = "40000";

/** A path that is no folder, and its versions in two trees. */
export interface TreeChange {
  path: string;
  before: GitVersion | undefined;
  after: GitVersion | undefined;
}

type Tree = Map<string, GitVersion>;

/** What a commit has at a path. Undefined if it has nothing there. */
export async function versionIn(objects: GitObjects, commit: Commit, path: string): Promise<GitVersion | undefined> {
  let version: GitVersion | undefined = { mode: TREE, oid: commit.tree };
  for (const name of path.split("/")) {
    if (version?.mode !== TREE) return undefined;
    const tree = await readTree(objects, version.oid);
    if (!tree) throw objects.missing(`the folder of ${quote(path)} in ${commit.oid.slice(0, 12)}`, [path]);
    version = tree.get(name);
  }
  return version;
}

/**
 * Where two trees differ. An absent one is empty. So, with `skipMissing`, is a tree that is not to be had; without
 * it, that is an error.
 */
export async function* treeChanges(
  objects: GitObjects,
  from: string | undefined,
  to: string | undefined,
  skipMissing = false,
): AsyncGenerator<TreeChange> {
  const queue = [{ folder: "", from, to }];
  async function read(oid: string | undefined, folder: string): Promise<Tree> {
    const tree = oid === undefined ? new Map() : await readTree(objects, oid);
    if (tree || skipMissing) return tree ?? new Map();
    throw objects.missing(`a committed version of the folder ${quote(folder || ".")}`);
  }
  for (let next = queue.pop(), seen = 0; next; next = queue.pop()) {
    if (next.from === next.to) continue;
    // A few small trees that name each other many times over can stand for billions of files.
    if (seen > LIMITS.listEntries || next.folder.length > LIMITS.pathBytes)
      throw damaged("a git tree in it is too large");
    await nextTurn();
    const [olds, news] = [await read(next.from, next.folder), await read(next.to, next.folder)];
    for (const name of new Set([...news.keys(), ...olds.keys()])) {
      seen++;
      const pair = [olds.get(name), news.get(name)];
      if (pair[0]?.oid === pair[1]?.oid && pair[0]?.mode === pair[1]?.mode) continue;
      const path = next.folder + name;
      const [before, after] = pair.map((version) => (version?.mode === TREE ? undefined : version));
      const [oldTree, newTree] = pair.map((version) => (version?.mode === TREE ? version.oid : undefined));
      if (oldTree ?? newTree) queue.push({ folder: `${path}/`, from: oldTree, to: newTree });
      if (before ?? after) yield { path, before, after };
    }
  }
}

async function readTree(objects: GitObjects, oid: string): Promise<Tree | undefined> {
  const bytes = (await objects.readSmall(oid))?.bytes;
  if (!bytes) return undefined;
  const idBytes = oidLength(objects.checkout.objectFormat) / 2;
  const tree: Tree = new Map();
  for (let at = 0, end = bytes.indexOf(0); end >= 0; at = end + 1 + idBytes, end = bytes.indexOf(0, at)) {
    const space = bytes.indexOf(" ", at);
    const mode = bytes.toString("latin1", at, space).replace(/^0+/, "");
    tree.set(decodeName(bytes.subarray(space + 1, end)), {
      mode,
      oid: bytes.toString("hex", end + 1, end + 1 + idBytes),
    });
  }
  return tree;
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
