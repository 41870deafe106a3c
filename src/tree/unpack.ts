// Writes entries into new folders. All folders are made first and everything exclusively, so no entry can pass
// through a link or replace another, whatever the snapshot says and however the disk compares names.

import { damaged, WsArchiveError } from "../report/errors.js";
import { quote } from "../report/text.js";
import { type Area, areaOf, displayPath, type Entry, locate } from "../snapshot/entry.js";
import type { SnapshotReader } from "../snapshot/reader.js";
import { type Span, withSpan } from "../snapshot/span.js";
import * as fs from "../system/fs.js";
import { foldName, parentOf } from "../system/names.js";
import { platform } from "../system/platform/current.js";
import { clearInheritedAcls } from "../system/platform/xattrs.js";
import { runProgram } from "../system/programs.js";
import type { Job } from "../system/threads/job.js";
import { eachPaced, filterPaced } from "../system/threads/pace.js";
import { batches, forEachAtOnce, type Work } from "../system/threads/work.js";
import { applyMetadata, createBare, createFile, exclusively, NewFile, takeOwnership, type Unset } from "./create.js";

interface Bare {
  areas: Area[];
  entries: Entry[];
}

const OR_THE_REST = "or get all the rest with ws-unarchive --partial";

export const unpackSpanJob: Job<{ areas: Area[]; span: Span }, Unset> = {
  name: "unpack-span",
  changesDisk: true,
  run: ({ areas, span }) =>
    withSpan(span, (read) => forEach(span.entries, (entry, unset) => createFile(areas, entry, read(entry), unset))),
};

export const createBareJob: Job<Bare, Unset> = {
  name: "create-bare",
  changesDisk: true,
  isLean: true,
  run: ({ areas, entries }) => forEach(entries, (entry, unset) => createBare(areas, entry, unset)),
};

export const settleFoldersJob: Job<Bare, Unset> = {
  name: "settle-folders",
  changesDisk: true,
  isLean: true,
  run: ({ areas, entries }) =>
    forEach(entries, (entry, unset) => {
      const location = locate(areas, entry.path);
      // Attaching git may have moved or replaced some of what was unpacked.
      if (fs.ifPresent(() => fs.lstat(location))?.isDirectory()) applyMetadata(entry, location, unset);
    }),
};

function forEach(entries: Entry[], act: (entry: Entry, unset: Unset) => void): Unset {
  const unset: Unset = { owners: [], xattrs: [] };
  for (const entry of entries) act(entry, unset);
  return unset;
}

/** Whether a restore creates the entry. */
export function isRestorable(entry: Entry): boolean {
  return !entry.dropped && entry.type !== "deleted" && entry.type !== "socket";
}

/**
 * Creates each area's `location` and the entries in it, checking every hash. The entries are restorable, and hold
 * the folders that they lie in. Folders stay private and writable until `settleFolders`.
 */
export async function unpack(
  work: Work,
  reader: SnapshotReader,
  areas: Area[],
  entries: Entry[],
  unset: Unset,
): Promise<void> {
  const groups = await groupByStep(areas, entries);
  try {
    for (const level of await folderLevels(groups.folders)) await runBare(work, createBareJob, areas, level, unset);
    await reader.visitContent(groups.content, work, {
      span: async (span, load) => addTo(unset, await work.pool.run(unpackSpanJob, { areas, span }, load)),
      stream: (entry, chunks) => createFromStream(areas, entry, chunks, unset),
    });
    await runBare(work, createBareJob, areas, groups.bare, unset);
    for (const entry of groups.pipes) await createPipe(areas, entry, unset);
    await runBare(work, createBareJob, areas, groups.links, unset);
  } catch (error) {
    if (!(error instanceof WsArchiveError)) throw error;
    if (error.code === "NAME_COLLISION") throw collision(areas, entries, error.paths[0] as string);
    throw error.code === "NAME_REJECTED" ? rejection(areas, entries, error.paths[0] as string) : error;
  }
}

/** Gives folders their owners, modes and times, the deepest first. Nothing may be made in them afterwards. */
export async function settleFolders(work: Work, areas: Area[], entries: Entry[], unset: Unset): Promise<void> {
  const folders = await filterPaced(entries, ({ type, path }) => type === "folder" && !!areaOf(areas, path));
  for (const level of (await folderLevels(folders)).reverse())
    await runBare(work, settleFoldersJob, areas, level, unset);
}

async function groupByStep(
  areas: Area[],
  entries: Entry[],
): Promise<Record<"folders" | "content" | "bare" | "pipes" | "links", Entry[]>> {
  const devices = new Map(areas.map((area) => [area, createTop(area.location)]));
  const groups = {
    folders: [] as Entry[],
    content: [] as Entry[],
    bare: [] as Entry[],
    pipes: [] as Entry[],
    links: [] as Entry[],
  };
  const deviceOf = (path: string): bigint | undefined => devices.get(areaOf(areas, path) as Area);
  // Linking to a symbolic link follows it on some systems, and no link crosses from one disk to another.
  const canLink = ({ path, link, type }: Entry): boolean =>
    deviceOf(path) === deviceOf(link as string) && (type !== "symlink" || platform.canLinkToSymlink);
  await eachPaced(entries, (listed) => {
    const entry = listed.link === undefined || canLink(listed) ? listed : { ...listed, link: undefined };
    if (entry.link !== undefined) groups.links.push(entry);
    else if (entry.type === "fifo") groups.pipes.push(entry);
    else if (entry.type !== "folder") groups[entry.size > 0 ? "content" : "bare"].push(entry);
    else if (!areas.some((area) => area.name === entry.path)) groups.folders.push(entry);
  });
  return groups;
}

/** Makes a folder that hands nothing down from its parent: no group, no ACL. Returns its device. */
export function createTop(location: string): bigint {
  fs.mkdir(location, 0o700);
  clearInheritedAcls(location);
  takeOwnership(location);
  fs.chmod(location, 0o700);
  return fs.lstat(location).dev;
}

async function runBare(
  work: Work,
  job: Job<Bare, Unset>,
  areas: Area[],
  entries: Entry[],
  unset: Unset,
): Promise<void> {
  await forEachAtOnce(work, batches(entries, 200), async (batch) => {
    addTo(unset, await work.pool.run(job, { areas, entries: batch.items }, { entries: batch.entries }));
    if (batch.items[0]?.type !== "folder") work.advance?.(batch.entries, batch.bytes);
  });
}

async function createFromStream(
  areas: Area[],
  entry: Entry,
  chunks: AsyncIterable<Uint8Array>,
  unset: Unset,
): Promise<void> {
  const file = new NewFile(areas, entry);
  try {
    for await (const chunk of chunks) file.write(chunk);
    file.finish(unset);
  } finally {
    file.close();
  }
}

/** Node cannot make a pipe, nor pass a name that is not UTF-8 to a program: it gets a plain name first. */
export async function createPipe(areas: Area[], entry: Entry, unset: Unset): Promise<void> {
  const location = locate(areas, entry.path);
  const temporary = `${(areaOf(areas, entry.path) as Area).location}/.pipe-${crypto.randomUUID().slice(0, 8)}`;
  const { status, stderr } = await runProgram("mkfifo", ["-m", "600", temporary]);
  if (status !== 0) {
    const message = `cannot make the named pipe ${quote(displayPath(areas, entry.path))}: ${quote(stderr)}`;
    if (/not (permitted|supported|implemented)/i.test(stderr)) throw rejection(areas, [entry], entry.path);
    throw new WsArchiveError("IO", message, `restore onto another disk with --to DIR, ${OR_THE_REST}`);
  }
  try {
    exclusively(entry, () => fs.link(temporary, location));
  } finally {
    fs.unlink(temporary);
  }
  applyMetadata(entry, location, unset);
}

function addTo(unset: Unset, more: Unset): void {
  unset.owners.push(...more.owners);
  unset.xattrs.push(...more.xattrs);
}

function rejection(areas: Area[], entries: Entry[], path: string): WsArchiveError {
  const { type, link } = entries.find((entry) => entry.path === path) as Entry;
  const kinds: Partial<Record<Entry["type"], string>> = { symlink: "symbolic link", fifo: "named pipe" };
  const what = link === undefined ? (kinds[type] ?? "name") : "hard link";
  const name = displayPath(areas, path);
  const hint = `restore onto another disk with --to DIR, ${OR_THE_REST}`;
  return new WsArchiveError("NAME_REJECTED", `this disk rejects the ${what} ${quote(name)}`, hint, { paths: [name] });
}

function collision(areas: Area[], entries: Entry[], path: string): WsArchiveError {
  const siblings = entries.filter((entry) => parentOf(entry.path) === parentOf(path)).map((entry) => entry.path);
  if (siblings.indexOf(path) !== siblings.lastIndexOf(path)) return damaged(`it lists ${quote(path)} twice`);
  const inodeOf = (name: string): bigint | undefined => fs.ifPresent(() => fs.lstat(locate(areas, name)).ino);
  const others = siblings.filter((name) => name !== path);
  const other =
    others.find((name) => foldName(name) === foldName(path)) ?? others.find((name) => inodeOf(name) === inodeOf(path));
  const names = [other ?? path, path].map((name) => displayPath(areas, name));
  return new WsArchiveError(
    "NAME_COLLISION",
    `${names.map(quote).join(" and ")} would be one name on this disk`,
    `restore with --to DIR onto a disk that tells them apart, ${OR_THE_REST}`,
    { paths: names },
  );
}

/** The folders among `entries` by depth, shallowest first. Those of one level can be handled in any order. */
async function folderLevels(entries: Iterable<Entry>): Promise<Entry[][]> {
  const levels: Entry[][] = [];
  await eachPaced(entries, (entry) => {
    if (entry.type !== "folder") return;
    const depth = entry.path.split("/").length;
    levels[depth] ??= [];
    levels[depth].push(entry);
  });
  return levels.filter(Boolean);
}
