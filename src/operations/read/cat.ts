// `cat`: one file of a snapshot, as it was on disk, in the index or in a commit.
import { basename } from "node:path";
import { hasContent } from "../../browse/changes.js";
import { entryNameOf } from "../../browse/names.js";
import { browse, type SnapshotOptions, type SnapshotResult } from "../../browse/view.js";
import type { Context } from "../../call/context.js";
import type { View } from "../../call/view.js";
import { GITLINK } from "../../git/files/index-file.js";
import { checkoutsOf, isGitInternal, savedCheckoutAround } from "../../git/saved/checkouts.js";
import { resolveCommit } from "../../git/saved/history.js";
import { GitObjects } from "../../git/saved/objects.js";
import { TREE, versionIn } from "../../git/saved/trees.js";
import { codeOf, throwIfAborted, WsArchiveError } from "../../report/errors.js";
import { nearest } from "../../report/near.js";
import { printable, quote, quoteSome } from "../../report/text.js";
import { blobId, type Content, collector, STREAM_IT, type Write } from "../../snapshot/content.js";
import type { Entry, GitVersion } from "../../snapshot/entry.js";
import { filterPaced } from "../../system/threads/pace.js";

/** Options of {@link Archiver.cat}. */
export interface CatOptions extends SnapshotOptions {
  /** A path from the workspace's top folder, or the whole path that the file had. */
  file: string;
  /** Read the version in git's index. */
  staged?: boolean | undefined;
  /** Read the version in this commit: an id or its prefix, `HEAD`, a branch or a tag, with any `~N` and `^N`. */
  commit?: string | undefined;
  /** Takes the content a chunk at a time, and is awaited. Without it the result has the content, up to 32 MiB. */
  write?: Write | undefined;
}

/** The result of {@link Archiver.cat}. */
export interface CatResult extends SnapshotResult {
  /** The file's path: relative in the first root, absolute in the others. */
  path: string;
  /** A symbolic link's content is its target. */
  type: "file" | "symlink";
  /** The length of the content. */
  size: number;
  /** The content, unless `write` took it. */
  content?: Uint8Array | undefined;
}

interface Found {
  name: string;
  isLink: boolean;
  content: Content;
}

const LINK = "120000";

export function cat(context: Context, options: CatOptions): Promise<CatResult> {
  const { file, staged, commit, write } = options;
  if (staged && commit !== undefined)
    throw new WsArchiveError("USAGE", "--staged and --commit are two versions", "give one");
  return browse(context, options, async (view) => {
    const given = entryNameOf(view.roots, file);
    const entry = (await view.entry(given)) ?? (await spelledOtherwise(view, given));
    const { name, isLink, content } =
      commit !== undefined
        ? await committed(view, entry?.path ?? given, entry, commit)
        : await (staged ? inIndex : onDisk)(view, entry ?? (await notInSnapshot(view, given)));
    const path = view.display(name);
    const message = `${quote(path)} is a symbolic link; that is its target.`;
    if (isLink) context.notices.push({ code: "symbolic-link", message });
    const kept = collector("a file", STREAM_IT);
    for await (const chunk of content.chunks()) {
      throwIfAborted(context.signal);
      await (write ?? kept.write)(chunk);
    }
    const type: CatResult["type"] = isLink ? "symlink" : "file";
    return { path, type, size: content.size, content: write ? undefined : kept.result() };
  });
}

/** A command line cannot carry every name. Such a one is taken as `show` prints it, or as Node passes it on. */
async function spelledOtherwise(view: View, given: string): Promise<Entry | undefined> {
  if (!/[\\\ufffd]/.test(given)) return undefined;
  const isMeant = ({ path }: Entry): boolean => printable(path) === given || path.toWellFormed() === given;
  const [entry, another] = await filterPaced(await view.entries(), isMeant);
  return another ? undefined : entry;
}

async function notInSnapshot(view: View, name: string): Promise<never> {
  const isNear = ({ path, type }: Entry): boolean =>
    type !== "folder" && !isGitInternal(path) && nearest(basename(name), [basename(path)]).length > 0;
  const rank = ({ path, git }: Entry): number =>
    (basename(path) === basename(name) ? 0 : 1) + (git === "ignored" ? 2 : 0);
  const near = (await filterPaced(await view.entries(), isNear, view.context.signal)).sort((a, b) => rank(a) - rank(b));
  const names = near.map(({ path }) => view.display(path));
  const hint =
    names.length > 0 ? `did you mean ${quoteSome(names, 5)}?` : "ws-archive show WORKSPACE --all lists its files";
  throw noFile(view, name, "is not in the snapshot", hint);
}

async function onDisk(view: View, entry: Entry): Promise<Found> {
  const { path, type } = entry;
  if (type === "deleted") {
    const hint = `git's version is there: add ${entry.index ? "--staged" : "--commit HEAD"}`;
    throw noFile(view, path, "had been deleted", hint);
  }
  if (entry.dropped) throw noFile(view, path, "was excluded from the snapshot", "ws-archive find looks in the others");
  if (type !== "file" && type !== "symlink") throw notAFile(view, path, type);
  return { name: path, isLink: type === "symlink", content: view.content(entry) };
}

async function inIndex(view: View, entry: Entry): Promise<Found> {
  const { path, index, staged } = entry;
  const objects = objectsAround(view, path);
  if (index) return fromGit(view, objects, path, index, entry);
  if (staged === "conflict") {
    throw noFile(view, path, "has a conflict, so no version is staged", "leave out --staged, or use --commit HEAD");
  }
  if (entry.type === "folder") throw notAFile(view, path, "folder");
  if (entry.git !== "clean" || staged) {
    throw noFile(view, path, "is not in git's index", staged ? "use --commit HEAD" : "leave out --staged");
  }
  try {
    return await committed(view, path, entry, "HEAD");
  } catch (error) {
    if (codeOf(error) !== "OBJECT_MISSING") throw error;
    const message = `Git's copy is not at hand. This is the unchanged file on disk, which differs from it only by a filter or line endings, if at all.`;
    view.context.notices.push({ code: "from-disk", message });
    return onDisk(view, entry);
  }
}

async function committed(view: View, name: string, entry: Entry | undefined, revision: string): Promise<Found> {
  const objects = objectsAround(view, name);
  const path = name.slice(objects.checkout.prefix.length + 1);
  const version =
    (revision === "HEAD" && entry?.head) || (await versionIn(objects, await resolveCommit(objects, revision), path));
  if (!version)
    throw noFile(view, name, `is not in the commit ${quote(revision)}`, "check the path, or try another commit");
  return fromGit(view, objects, name, version, entry);
}

/** A version that the base has is not in the pack, but the file on disk is most often the same. */
async function fromGit(
  view: View,
  objects: GitObjects,
  name: string,
  version: GitVersion,
  entry?: Entry,
): Promise<Found> {
  const { mode, oid } = version;
  if (mode === TREE || mode === GITLINK) throw notAFile(view, name, mode === TREE ? "folder" : "submodule");
  const isSaved = entry && hasContent(entry);
  const saved = isSaved && entry.git === "clean" && entry.layer === undefined ? view.content(entry) : undefined;
  const isSame = async (content: Content): Promise<boolean> =>
    (await blobId(content, objects.checkout.objectFormat)) === oid;
  let content = saved && (await isSame(saved)) ? saved : await objects.read(oid);
  if (!content && !saved && isSaved && (await isSame(view.content(entry)))) content = view.content(entry);
  if (!content) throw objects.missing(`that version of ${quote(view.display(name))}`, [view.display(name)]);
  return { name, isLink: mode === LINK, content };
}

function objectsAround(view: View, name: string): GitObjects {
  const checkout = savedCheckoutAround(checkoutsOf(view.manifest), name);
  if (checkout) return new GitObjects(view, checkout);
  throw noFile(view, name, "was in no git checkout", "leave out --staged and --commit");
}

function noFile(view: View, name: string, problem: string, hint: string): WsArchiveError {
  const path = view.display(name);
  return new WsArchiveError("NO_SUCH_FILE", `${quote(path)} ${problem}`, hint, { paths: [path] });
}

function notAFile(view: View, name: string, type: string): WsArchiveError {
  const path = view.display(name);
  const hint = "name a file, or take many with ws-archive extract";
  return new WsArchiveError("USAGE", `${quote(path)} is a ${type}`, hint, { paths: [path] });
}
