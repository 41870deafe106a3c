// What counts as a change of a checkout, in files and git state, for a checkpoint that is taken only after one.
import { createHash } from "node:crypto";
import type { Context } from "../../call/context.js";
import { gitEssence } from "../../git/index.js";
import { type Entry, hasOwnContent } from "../../snapshot/entry.js";
import { digestOf } from "../../snapshot/file-digest.js";
import type { Manifest } from "../../snapshot/manifest.js";
import { layerFile } from "../../store/layout.js";
import type { SnapshotRecord } from "../../store/records.js";
import { verifiedDigests } from "../../store/verified.js";
import * as fs from "../../system/fs.js";
import { encodeName } from "../../system/names.js";
import { eachPaced, filterPaced } from "../../system/threads/pace.js";
import { batches } from "../../system/threads/work.js";
import { hashEntries } from "../../tree/read-file.js";
import { gitPathTest, type Inspection } from "./inspect.js";

interface Likeness {
  hasSameOutline(manifest: Manifest): boolean;
  /** Of two entries with one path, in all but content. */
  isAlike(saved: Entry, now: Entry): boolean;
  hasTellingContent(entry: Entry): boolean;
  hasTellingTime(entry: Entry): boolean;
  isIndex(entry: Entry): boolean;
}

/**
 * A folder's mtime moves with any temporary file, and git writes its own files anew with the same content. An index
 * counts by what it says, which is in the outline.
 */
export function likenessOf(inspection: Inspection): Likeness {
  const isGitPath = gitPathTest(inspection);
  const isIndex = ({ path }: Entry): boolean => path.endsWith("/index") && path in inspection.indexes;
  const hasTellingTime = ({ type, path }: Entry): boolean => type !== "folder" && !isGitPath(path);
  return {
    hasSameOutline: (manifest) =>
      outlineOf(manifest) === outlineNow(inspection) && (manifest.fullHistory === true || !inspection.fullHistory),
    isAlike: (saved, now) =>
      (saved.type === now.type &&
        saved.mode === now.mode &&
        saved.uid === now.uid &&
        saved.gid === now.gid &&
        saved.size === now.size &&
        saved.target === now.target &&
        saved.link === now.link &&
        (saved.mtime === now.mtime || !hasTellingTime(now)) &&
        (saved.xattrs === now.xattrs || `${saved.xattrs}` === `${now.xattrs}`)) ||
      isIndex(now),
    hasTellingContent: (entry) => hasOwnContent(entry) && !isIndex(entry),
    hasTellingTime,
    isIndex,
  };
}

/** A cache or an inner worktree that comes or goes is no change. Anything else that is left out must be named. */
function outlineOf(of: Pick<Manifest, "roots" | "indexes" | "leftOut" | "repositories">): string {
  const lacking = of.leftOut?.filter(({ reason }) => reason !== "disposable" && reason !== "worktree");
  return JSON.stringify([of.roots, lacking ?? []]) + gitOutlineOf(of);
}

export function gitOutlineOf({ indexes, repositories }: Pick<Manifest, "indexes" | "repositories">): string {
  return JSON.stringify([indexes, gitEssence(repositories)]);
}

function outlineNow({ roots, indexes, leftOut, git }: Inspection): string {
  return outlineOf({ roots: roots.map(({ path }) => path), indexes, leftOut, repositories: git.record });
}

/**
 * The `state` of a snapshot's record: a digest of the inspected checkout, whose files have their hashes, and of the
 * snapshot's file. Times to the microsecond are in it, so that no content can be guessed from it.
 */
export async function stateOf(context: Context, inspection: Inspection, file: string): Promise<string> {
  const { hasTellingContent, hasTellingTime, isIndex } = likenessOf(inspection);
  const digest = createHash("sha256").update(await digestAt(context, file, "snapshot"));
  digest.update(`${outlineNow(inspection)}${inspection.fullHistory}`);
  await eachPaced(
    batches(inspection.entries.concat(inspection.deleted), 100, Number.POSITIVE_INFINITY),
    ({ items }) => {
      const [texts, numbers]: [string[], number[]] = [[], []];
      for (const entry of items) {
        const { path, type, mode, uid, gid, size, target = "", link = "", mtime, xattrs = "", sha256 = "" } = entry;
        if (entry.dropped || isIndex(entry)) continue;
        texts.push(path, type, target, link, `${xattrs}`, hasTellingContent(entry) ? sha256 : "");
        numbers.push(mode, uid, gid, size, hasTellingTime(entry) ? mtime : 0);
      }
      digest.update(encodeName(texts.join("\0"))).update(Float64Array.from(numbers));
    },
  );
  return digest.digest("hex");
}

/**
 * For a locked key, which opens no snapshot. Every file is read, and the snapshot and its layers must be the very
 * files that were read back.
 */
export async function isAsRecorded(
  context: Context,
  inspection: Inspection,
  file: string,
  { state, counts, layers }: SnapshotRecord,
): Promise<boolean> {
  if (state === undefined || counts.files !== inspection.counts.files) return false;
  const files = await filterPaced(inspection.entries, hasOwnContent);
  const hashes = await hashEntries(context, inspection.areas, files, "content");
  await eachPaced(files.entries(), ([index, entry]) => Object.assign(entry, { sha256: hashes[index] }));
  if (state !== (await stateOf(context, inspection, file))) return false;
  const verified = verifiedDigests(context.store);
  for (const id of layers)
    if (!verified.includes(await digestAt(context, layerFile(context.store, id), id))) return false;
  return true;
}

async function digestAt(context: Context, file: string, name: string): Promise<string> {
  const fd = fs.open(file, "r");
  return digestOf(fd, name, context).finally(() => fs.close(fd));
}
