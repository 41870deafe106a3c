// `extract`: some files of a snapshot, into a folder that may hold others. They are unpacked and checked in a hidden
// folder inside it, and only then moved to their places, so a failure leaves no half of a file.
import { dirname, join } from "node:path";
import { contentOnDisk } from "../../browse/folder.js";
import { cluesOf, matcherOf } from "../../browse/names.js";
import { browse, type SnapshotOptions, type SnapshotResult } from "../../browse/view.js";
import { beginPhase, type Context } from "../../call/context.js";
import { givenPath } from "../../call/given.js";
import type { View } from "../../call/view.js";
import { WsArchiveError } from "../../report/errors.js";
import { OCCUPIED, succeeds, UNSUPPORTED } from "../../report/expected.js";
import { quote, quoteSome } from "../../report/text.js";
import { digest } from "../../snapshot/content.js";
import { type Area, type Entry, homeOf, locate } from "../../snapshot/entry.js";
import { rootAreas } from "../../snapshot/manifest.js";
import { newToken } from "../../store/journal.js";
import { removeOurs } from "../../system/discard.js";
import * as fs from "../../system/fs.js";
import { parentOf } from "../../system/names.js";
import { liesWithin } from "../../system/same-place.js";
import { eachPaced, filterPaced } from "../../system/threads/pace.js";
import { targetsOf } from "../../transaction/restore/places.js";
import { noteUnset } from "../../transaction/restore/steps.js";
import type { Unset } from "../../tree/create.js";
import { isRestorable, settleFolders, unpack } from "../../tree/unpack.js";

/** Options of {@link Archiver.extract}. */
export interface ExtractOptions extends SnapshotOptions {
  /** In gitignore syntax, from the top of each root. A folder that matches brings all that is in it. */
  patterns: string[];
  /** The folder to put them in, under the paths that they had. Each root of several becomes a folder in it. */
  to: string;
}

/** The result of {@link Archiver.extract}. */
export interface ExtractResult extends SnapshotResult {
  /** The folder, as an absolute path. */
  to: string;
  /** How many files were written. */
  files: number;
  /** Their length. */
  bytes: number;
  /** How many were there already, with the same content. */
  existing: number;
}

export function extract(context: Context, options: ExtractOptions): Promise<ExtractResult> {
  const { patterns } = options;
  const to = givenPath(options.to);
  if (liesWithin(to, context.store))
    throw new WsArchiveError("STORE_INSIDE", `${quote(to)} is inside the store`, "choose another --to", {
      paths: [to],
    });
  return browse(context, options, async (view) => {
    const { roots } = view.manifest;
    const places = roots.length === 1 ? [to] : targetsOf(roots, to);
    const staging = join(to, `.ws-extract-${newToken()}`);
    const areas = rootAreas(places).map((area, index) => ({ ...area, location: `${staging}/${index}` }));
    if (fs.ifPresent(() => fs.lstat(to))?.isDirectory() === false) throw taken([to]);
    const { entries, present } = await leaveOutPresent(view, areas, await select(view, patterns));
    const files = entries.filter(({ type }) => type !== "folder");
    const bytes = files.reduce((sum, { size }) => sum + size, 0);
    if (entries.some(({ path }) => !present.has(path))) {
      await withStaging(staging, async () => {
        const work = beginPhase(context, "extract", files.length, bytes);
        const unset: Unset = { owners: [], xattrs: [] };
        await unpack(work, view.reader, areas, relink(entries), unset);
        const isTop = (path: string): boolean => areas.some(({ name }) => name === path);
        const added = await filterPaced(entries, ({ path }) => !present.has(path) && !isTop(path));
        await eachPaced(
          added,
          (entry) => (present.has(parentOf(entry.path)) || isTop(parentOf(entry.path))) && place(areas, entry),
        );
        const folders = added.filter(({ type }) => type === "folder");
        await settleFolders({ pool: context.pool }, rootAreas(places), folders, unset);
        noteUnset(context, view.roots, unset);
      });
    }
    const existing = [...present.values()].filter((type) => type !== "folder").length;
    return { to, files: files.length, bytes, existing };
  });
}

/** The matching entries and the folders that they lie in, in the snapshot's order. */
async function select(view: View, patterns: string[]): Promise<Entry[]> {
  const { notices, signal } = view.context;
  const entries = await view.entriesWith(cluesOf(view.roots, patterns));
  const matching = await filterPaced(entries, await matcherOf(view.roots, patterns), signal);
  const saved = matching.filter(isRestorable);
  const excluded = matching.filter(({ dropped }) => dropped).map(({ path }) => view.display(path));
  if (excluded.length > 0) {
    notices.push({ code: "excluded", message: `Excluded, and so not in the snapshot: ${quoteSome(excluded)}.` });
  }
  if (saved.length === 0) {
    const hint = "ws-archive show WORKSPACE --all lists its files; a part of a name needs stars, as in '*part*'";
    throw new WsArchiveError("NO_SUCH_FILE", `nothing in the snapshot matches ${quoteSome(patterns)}`, hint);
  }
  for (const pattern of patterns.length > 1 ? patterns : []) {
    if (pattern.startsWith("!") || saved.some(await matcherOf(view.roots, [pattern]))) continue;
    notices.push({ code: "no-match", message: `Nothing in the snapshot matches ${quote(pattern)}.` });
  }
  const wanted = new Set<string>();
  await eachPaced(saved, (entry) => {
    for (let { path } = entry; path !== "" && !wanted.has(path); path = parentOf(path)) wanted.add(path);
  });
  return filterPaced(entries, (entry) => wanted.has(entry.path) && isRestorable(entry), signal);
}

/** Refuses if anything else is in an entry's place. A link to a folder is such a thing: nothing passes through it. */
async function leaveOutPresent(
  view: View,
  areas: Area[],
  all: Entry[],
): Promise<{ entries: Entry[]; present: Map<string, string> }> {
  const { signal } = view.context;
  const present = new Map<string, string>();
  const occupied: [Entry, fs.Stats][] = [];
  function look(entry: Entry): void {
    const canExist = present.has(parentOf(entry.path)) || areas.some(({ name }) => name === entry.path);
    const stats = canExist ? fs.ifPresent(() => fs.lstat(homeOf(areas, entry.path))) : undefined;
    if (stats?.isDirectory() && entry.type === "folder") present.set(entry.path, entry.type);
    else if (stats) occupied.push([entry, stats]);
  }
  await eachPaced(all, look, signal);
  const different: string[] = [];
  for (const [entry, stats] of occupied) {
    const path = homeOf(areas, entry.path);
    if (await isSame(entry, path, stats, signal)) present.set(entry.path, entry.type);
    else different.push(path);
  }
  if (different.length > 0) throw taken(different);
  return { entries: all.filter(({ path, type }) => type === "folder" || !present.has(path)), present };
}

async function isSame(entry: Entry, path: string, stats: fs.Stats, signal: AbortSignal | undefined): Promise<boolean> {
  if (stats.isSymbolicLink()) return fs.readlink(path) === entry.target;
  if (stats.isFIFO()) return entry.type === "fifo";
  if (!stats.isFile() || Number(stats.size) !== entry.size) return false;
  return (await digest(contentOnDisk(path, stats, signal), "sha256")) === entry.sha256;
}

/** Of a file's hard links, the first that is taken carries the content. */
function relink(entries: Entry[]): Entry[] {
  const firsts = new Map<string, string>();
  return entries.map((entry) => {
    const link = firsts.get(entry.link ?? entry.path);
    if (link === undefined) firsts.set(entry.link ?? entry.path, entry.path);
    return entry.link === undefined ? entry : { ...entry, link };
  });
}

async function withStaging(staging: string, action: () => Promise<void>): Promise<void> {
  const existing = fs.nearestExisting(staging);
  try {
    fs.mkdirs(dirname(staging));
    fs.mkdir(staging, 0o700);
    await action();
  } finally {
    await removeOurs(staging);
    for (let made = dirname(staging); made !== existing && fs.rmdirIfEmpty(made); ) made = dirname(made);
  }
}

/** A hard link fails on a name that has been taken since the check, where a rename would replace it. */
function place(areas: Area[], { path, type }: Entry): void {
  const [from, to] = [locate(areas, path), homeOf(areas, path)];
  fs.mkdirs(dirname(to));
  if (type === "file" && succeeds([...UNSUPPORTED, ...OCCUPIED], () => fs.link(from, to))) return;
  if (!fs.exists(to) && fs.renameUnlessTaken(from, to)) return;
  const message = `${quote(to)} appeared meanwhile, and was left as it is`;
  throw new WsArchiveError("IO", message, "extract to an empty folder", { paths: [to] });
}

function taken(paths: string[]): WsArchiveError {
  const message = `something else is already at ${quoteSome(paths)}`;
  return new WsArchiveError("PATH_TAKEN", message, "extract to another folder with --to", {
    paths: paths.slice(0, 100),
  });
}
