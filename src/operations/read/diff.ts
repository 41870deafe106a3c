// `diff`: a snapshot's uncommitted work, all its work, or what sets it apart from another snapshot or a folder, as a patch.

import {
  changesFromCommit,
  changesFromFolder,
  changesFromSnapshot,
  ignoredWork,
  isUncommitted,
  uncommittedChanges,
} from "../../browse/changes.js";
import { entryNameOf } from "../../browse/names.js";
import { type Change, type DiffFile, type PatchOutput, writeChange } from "../../browse/patch.js";
import { browse, type SnapshotOptions, type SnapshotResult } from "../../browse/view.js";
import type { Context } from "../../call/context.js";
import { givenPath } from "../../call/given.js";
import { type View, withView } from "../../call/view.js";
import { snapshotsNamed } from "../../catalog/names.js";
import { hasAgeHeader, type Selection, selectSnapshot } from "../../catalog/resolve.js";
import { checkoutsOf, isGitInternal, savedCheckoutAround } from "../../git/saved/checkouts.js";
import { forkPoint, localTrunk } from "../../git/saved/history.js";
import { GitObjects } from "../../git/saved/objects.js";
import { codeOf, throwIfAborted, WsArchiveError } from "../../report/errors.js";
import { formatBytes, plural, quote, quoteSome, shellWord } from "../../report/text.js";
import { collector, STREAM_IT, type Write } from "../../snapshot/content.js";
import { isWorkspaceId } from "../../store/layout.js";
import { readWorkspace, snapshotIdsOf } from "../../store/records.js";
import { sum } from "../../store/sizes.js";
import * as fs from "../../system/fs.js";
import { eachPaced } from "../../system/threads/pace.js";

/** Options of {@link Archiver.diff}. */
export interface DiffOptions extends SnapshotOptions {
  /**
   * What the patch starts from, in place of HEAD: another snapshot of the workspace by id or prefix, another
   * workspace, a snapshot file, or a folder on disk. Ignored files are then compared too, unless they are disposable.
   */
  against?: string | undefined;
  /** Start from the merge base with the remote's default branch, so that the patch has the commits too. */
  base?: boolean | undefined;
  /** The submodule, nested checkout or further root that the patch is for. The default is the first root. */
  checkout?: string | undefined;
  /** Only count; make no patch. */
  stat?: boolean | undefined;
  /** With `false`, binary files are only named, and the patch does not apply if it has any. */
  binary?: boolean | undefined;
  /** Takes the patch a chunk at a time, and is awaited. Without it the result has the patch, up to 32 MiB. */
  write?: Write | undefined;
}

/** The result of {@link Archiver.diff}. */
export interface DiffResult extends SnapshotResult {
  /** The files that differ, by path. */
  files: DiffFile[];
  /** The patch, unless `write` took it or `stat` was given. */
  patch?: Uint8Array | undefined;
}

/** How far back to look for the commit where a branch left the local trunk. */
const MOST_COMMITS = 2000;

export function diff(context: Context, options: DiffOptions): Promise<DiffResult> {
  const { against, base, checkout: folder, stat, binary = true, write } = options;
  if (base && against !== undefined)
    throw new WsArchiveError("USAGE", "--base and --against each say where the patch starts", "give one of them");
  return browse(context, options, async (view) => {
    const top = topOf(view, folder);
    const checkout = checkoutsOf(view.manifest).find(({ prefix }) => prefix === top);
    const objects = checkout && new GitObjects(view, checkout);
    const kept = collector("a patch", STREAM_IT);
    const format = checkout?.objectFormat ?? "sha1";
    const output: PatchOutput = { pool: context.pool, format, write: stat ? undefined : (write ?? kept.write), binary };
    const writeAll = (changes: Change[]): Promise<DiffFile[]> => writePatch(context, output, changes, objects);

    const other = against === undefined ? undefined : await selectOther(view, against);
    if (other) noteOtherRoots(view, top);
    else await noteLeftOut(view, top, base);
    let files: DiffFile[];
    if (base && objects) files = await writeAll(await changesFromCommit(view, objects, await baseOf(view, objects)));
    else if (other === undefined) files = await writeAll(await uncommittedChanges(view, top, objects));
    else if (typeof other === "string") files = await writeAll(await changesFromFolder(view, other, top));
    else files = await withView(context, other, async (older) => writeAll(await changesFromSnapshot(view, older, top)));
    return { files, patch: stat || write ? undefined : kept.result() };
  });
}

function topOf(view: View, folder = "."): string {
  const tops = new Set([
    ...view.roots.map(({ name }) => name),
    ...checkoutsOf(view.manifest).map(({ prefix }) => prefix),
  ]);
  const top = entryNameOf(view.roots, folder);
  if (tops.has(top)) return top;
  const names = [...tops].map((name) => view.display(name));
  const message = `the snapshot has no checkout at ${quote(folder)}`;
  throw new WsArchiveError("NO_SUCH_FILE", message, `it has ${quoteSome(names, 10)}`, { paths: [folder] });
}

/** With no remote to give a base, the local trunk does. With neither, all history is work, and every file is new. */
async function baseOf({ context: { notices } }: View, objects: GitObjects): Promise<string | undefined> {
  const { base, head, operation } = objects.checkout;
  if (operation === "rebase" || operation === "am") {
    const message = `In the middle of git ${operation}: the patch lacks the commits that were still to be applied.`;
    notices.push({ code: "operation-in-progress", message });
  }
  if (base !== undefined || head === undefined) return base;
  const trunk = await localTrunk(objects);
  const fork = trunk && (await forkPoint(objects, head, trunk.tip, MOST_COMMITS));
  const start = fork
    ? `the patch starts where it left ${trunk.name}, at ${fork.slice(0, 12)}`
    : "all its files are new";
  notices.push({
    code: "no-base",
    message: `The checkout shared no history with a remote's default branch, so ${start}.`,
  });
  return fork;
}

/** A snapshot of the same workspace comes first, then a workspace's id, then what is on disk. */
async function selectOther({ context, selection }: View, name: string): Promise<Selection | string> {
  const idsOf = (id: string): string[] => (isWorkspaceId(id) ? snapshotIdsOf(readWorkspace(context.store, id)) : []);
  const isSnapshot = /^-?\d[\da-f-]*$/.test(name) && idsOf(selection.workspaceId).length > 0;
  const own = (): Promise<Selection> => selectSnapshot(context, selection.workspaceId, name);
  if (isSnapshot && snapshotsNamed(readWorkspace(context.store, selection.workspaceId), name).length > 0) return own();
  if (idsOf(name).length > 0) return selectSnapshot(context, name);
  const path = givenPath(name);
  const stats = fs.ifPresent(() => fs.lstat(path));
  if (stats?.isDirectory()) return path;
  if (isSnapshot && !stats) return own();
  return selectSnapshot(context, name).catch((error) => {
    const isOtherFile = stats?.isFile() && codeOf(error) === "DAMAGED" && !hasAgeHeader(path);
    if (!isOtherFile && codeOf(error) !== "NO_SUCH_WORKSPACE") throw error;
    const hint = `give --against a folder, or a number from ws-archive list ${shellWord(selection.workspaceId)}`;
    throw new WsArchiveError("NO_SUCH_WORKSPACE", `${quote(name)} is no snapshot, workspace or folder`, hint);
  });
}

/** A file whose committed version is not to be had does not stop the rest, but the call fails in the end. */
async function writePatch(
  context: Context,
  output: PatchOutput,
  changes: Change[],
  objects?: GitObjects,
): Promise<DiffFile[]> {
  const files: DiffFile[] = [];
  const missing: string[] = [];
  for (const change of changes.sort((a, b) => (a.path < b.path ? -1 : 1))) {
    throwIfAborted(context.signal);
    try {
      const file = await writeChange(output, change);
      if (file) files.push(file);
    } catch (error) {
      if (codeOf(error) !== "OBJECT_MISSING") throw error;
      missing.push(change.path);
    }
  }
  if (objects && missing.length > 0)
    throw objects.missing(`the patch lacks ${quoteSome(missing)}, whose committed version`, missing);
  return files;
}

/** Each checkout has a HEAD of its own, so one patch cannot apply to two. */
async function noteLeftOut(view: View, top: string, withCommits: boolean | undefined): Promise<void> {
  const { notices } = view.context;
  const checkouts = checkoutsOf(view.manifest);
  const withOwnCommits = withCommits
    ? checkouts.filter(({ prefix, head, base }) => prefix !== top && head !== base)
    : [];
  const others = new Set(withOwnCommits.map(({ prefix }) => prefix));
  let isUnclassified = false;
  await eachPaced(await view.entries(), (entry) => {
    const isUnknown = entry.git === undefined && entry.type === "file" && !isGitInternal(entry.path);
    if (!isUnknown && !isUncommitted(entry)) return;
    const owner = savedCheckoutAround(checkouts, entry.path)?.prefix ?? /^(files|roots\/\d+)/.exec(entry.path)?.[0];
    if (owner === top) isUnclassified ||= isUnknown;
    else if (owner !== undefined) others.add(owner);
  });
  if (!checkouts.some(({ prefix }) => prefix === top)) {
    notices.push({ code: "no-checkout", message: "The folder was no git checkout, so all of its files are new." });
  } else if (isUnclassified) {
    const message =
      "Git had no view of some files, so the patch lacks them; ws-archive show lists them as other files.";
    notices.push({ code: "not-classified", message });
  }
  const ignored = await ignoredWork(view, top);
  if (ignored.length > 0) {
    const paths = ignored.slice(0, 100).map(({ path }) => view.display(path));
    const amount = `${plural(ignored.length, "ignored file")} (${formatBytes(sum(ignored.map(({ size }) => size)))})`;
    const message = `The patch leaves out ${amount}, such as ${quote(paths[0] as string)}. With --against DIR it has those too.`;
    notices.push({ code: "ignored-left-out", message, paths });
  }
  noteOtherCheckouts(view, [...others], withCommits ? "There is work" : "There is uncommitted work");
}

function noteOtherRoots(view: View, top: string): void {
  const others = view.roots.map(({ name }) => name).filter((name) => name !== top && top === "files");
  noteOtherCheckouts(view, others, "The workspace has files");
}

function noteOtherCheckouts(view: View, names: string[], what: string): void {
  if (names.length === 0) return;
  const paths = names.map((name) => view.display(name));
  const message = `${what} in ${quoteSome(paths, 5)} too. Each has a patch of its own: add --checkout with its path.`;
  view.context.notices.push({ code: "other-checkouts", message, paths });
}
