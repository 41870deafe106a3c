// What counts as a change of a checkout, in files and git state, for a checkpoint that is taken only after one.
import { createHash } from "node:crypto";
import type { Context } from "../../call/context.js";
import { gitEssence } from "../../git/index.js";
import { type Entry, hasOwnContent, hasSameAttributes } from "../../snapshot/entry.js";
import { digestOf } from "../../snapshot/file-digest.js";
import type { Manifest } from "../../snapshot/manifest.js";
import { layerFile } from "../../store/layout.js";
import type { SnapshotRecord } from "../../store/records.js";
import { verifiedDigests } from "../../store/verified.js";
import * as fs from "../../system/fs.js";
import { byParent, encodeName } from "../../system/names.js";
import { bootId } from "../../system/platform/disks.js";
import { canUseXattrs } from "../../system/platform/xattrs.js";
import { eachPaced, filterPaced } from "../../system/threads/pace.js";
import { batches } from "../../system/threads/work.js";
import { hasTrueTimes, isSettled } from "../../tree/compare.js";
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
      outlineOf(manifest) === outlineNow(inspection) &&
      (manifest.fullHistory === true || !inspection.fullHistory) &&
      (!hasLocalBase(manifest.repositories) || inspection.slimmed !== undefined),
    isAlike: (saved, now) =>
      (saved.type === now.type &&
        saved.mode === now.mode &&
        saved.uid === now.uid &&
        saved.gid === now.gid &&
        saved.size === now.size &&
        saved.target === now.target &&
        saved.link === now.link &&
        (saved.mtime === now.mtime || !hasTellingTime(now)) &&
        hasSameAttributes(saved, now)) ||
      isIndex(now),
    hasTellingContent: (entry) => hasOwnContent(entry) && !isIndex(entry),
    hasTellingTime,
    isIndex,
  };
}

/** A cache or an inner worktree that comes or goes is no change. Anything else that is left out must be named. */
function outlineOf(of: Pick<Manifest, "indexes" | "leftOut" | "repositories"> & { roots: string[] }): string {
  const lacking = of.leftOut?.filter(({ reason }) => reason !== "disposable" && reason !== "worktree");
  return JSON.stringify([of.roots, lacking ?? []]) + gitOutlineOf(of);
}

/** Such a checkpoint lacks history that no remote has, and that any other snapshot would hold. */
export function hasLocalBase(record: Manifest["repositories"]): boolean {
  return record.some(({ shared }) => shared?.localBase);
}

export function gitOutlineOf({ indexes, repositories }: Pick<Manifest, "indexes" | "repositories">): string {
  return JSON.stringify([indexes, gitEssence(repositories)]);
}

function outlineNow({ roots, indexes, leftOut, git }: Inspection): string {
  return outlineOf({ roots: roots.map(({ path }) => path), indexes, leftOut, repositories: git.record });
}

/** A power cut can keep a file's times and lose its content, and the addon that reads attributes can come or go. */
export async function eraOfTimes({ areas, held }: Inspection): Promise<string | undefined> {
  const boot = held && hasTrueTimes(areas) ? await bootId() : undefined;
  return boot && (canUseXattrs() ? boot : `${boot} without attributes`);
}

/**
 * The `state` of a snapshot's record: two digests of the inspected checkout, whose files have their hashes, each with
 * the snapshot's file. One is of its times, and one of what it holds. Times to the microsecond are in that too, so that
 * no content can be guessed from it.
 */
export async function stateOf(context: Context, inspection: Inspection, file: string): Promise<string> {
  const start = await startOf(context, inspection, file);
  return `${(await digestTimes(inspection, start)) ?? ""} ${await digestContent(inspection, start)}`;
}

/**
 * Whether the checkout is as a snapshot's record says, and that snapshot and its layers are the very files that were
 * read back. It needs no key and no entry list. If times do not show it, it gives up, or with `beforeReading` reads all.
 */
export async function isAsRecorded(
  context: Context,
  inspection: Inspection,
  file: string,
  { state, counts, layers }: SnapshotRecord,
  { intact, beforeReading }: { intact?: ReadonlySet<string> | undefined; beforeReading?: () => Promise<void> },
): Promise<boolean> {
  if (state === undefined || counts.files !== inspection.counts.files) return false;
  const [times, content] = state.split(" ");
  const start = await startOf(context, inspection, file);
  if (times !== (await digestTimes(inspection, start))) {
    if (!beforeReading) return false;
    await beforeReading();
    const files = await filterPaced(inspection.entries, hasOwnContent);
    const hashes = await hashEntries(context, inspection.areas, files, "content");
    await eachPaced(files.entries(), ([index, entry]) => Object.assign(entry, { sha256: hashes[index] }));
    if (content !== (await digestContent(inspection, start))) return false;
  }
  const verified = verifiedDigests(context.store);
  for (const id of layers.filter((layer) => !intact?.has(layer)))
    if (!verified.includes(await digestAt(context, layerFile(context.store, id), id))) return false;
  return true;
}

async function startOf(context: Context, inspection: Inspection, file: string): Promise<string> {
  const history = hasLocalBase(inspection.git.record) ? "local" : inspection.fullHistory;
  return `${await digestAt(context, file, "snapshot")} ${outlineNow(inspection)} ${history}`;
}

/**
 * Undefined where times prove nothing. No names are needed, since a folder's ctime moves when a name in it does. But
 * git's own folders count by the names in them: a mere `git status` makes a lock file there.
 */
async function digestTimes(inspection: Inspection, start: string): Promise<string | undefined> {
  const { entries, held, createdAt } = inspection;
  const era = await eraOfTimes(inspection);
  if (era === undefined) return undefined;
  const [{ isIndex }, isGitPath] = [likenessOf(inspection), gitPathTest(inspection)];
  const isInGit = byParent(isGitPath);
  const digest = createHash("sha256").update(`${start} ${era}`);
  const [numbers, readFrom] = [new Float64Array(4 * entries.length), Date.parse(createdAt) * 1000];
  let [at, isTelling] = [0, true];
  await eachPaced(entries, (entry) => {
    const { path, type, ino, ctime, mtime, mode, size, dropped } = entry;
    if (type === "folder" ? isGitPath(path) : isInGit(path)) {
      digest.update(encodeName(`${path}\0${mode}\0`));
      if (type === "folder" || isIndex(entry)) return;
    }
    isTelling &&= isSettled(ctime, readFrom) && !held?.has(ino);
    numbers[at++] = ino;
    numbers[at++] = ctime;
    numbers[at++] = mtime;
    numbers[at++] = dropped ? -1 : size;
  });
  return isTelling ? digest.update(numbers).digest("hex") : undefined;
}

async function digestContent(inspection: Inspection, start: string): Promise<string> {
  const { hasTellingContent, hasTellingTime, isIndex } = likenessOf(inspection);
  const digest = createHash("sha256").update(start);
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

async function digestAt(context: Context, file: string, name: string): Promise<string> {
  const fd = fs.open(file, "r");
  return digestOf(fd, name, context).finally(() => fs.close(fd));
}
