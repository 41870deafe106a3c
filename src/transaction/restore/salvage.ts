// The two ways to get files out of a damaged snapshot: by its entry list, and failing that by its tar headers.

import { createHash } from "node:crypto";
import type { Context } from "../../call/context.js";
import { findLayerFor, unwrapperOf } from "../../call/open.js";
import { DAMAGE, ignoring, isAmong, MISSING } from "../../report/expected.js";
import { type ArchiveFile, closeArchiveFile, partReader } from "../../snapshot/archive-file.js";
import type { Entry } from "../../snapshot/entry.js";
import { decodeEntry } from "../../snapshot/entry-list.js";
import { LIMITS } from "../../snapshot/limits.js";
import { MANIFEST_NAME, type Manifest, parseManifest } from "../../snapshot/manifest.js";
import { type MemberSink, readMembers } from "../../snapshot/members.js";
import { openCutPayload, readHeader } from "../../snapshot/payload.js";
import { openRemains, salvageFrame, type WalkedFrame, Wreck, walkFrames } from "../../snapshot/salvage.js";
import { contentBySource, spansOf } from "../../snapshot/span.js";
import { BLOCK, sizeOfMember } from "../../snapshot/tar.js";
import * as fs from "../../system/fs.js";
import { eachPaced, filterPaced } from "../../system/threads/pace.js";
import type { Work } from "../../system/threads/work.js";
import { isMember, type Salvaged } from "../../tree/salvaged.js";
import { isRestorable } from "../../tree/unpack.js";

export interface Task {
  context: Context;
  work: Work;
  file: string;
  manifest: Manifest | undefined;
  target: Salvaged;
  /** Whether an entry is left out on purpose. */
  isLeftOut(entry: Entry): boolean;
}

/** Paths in the snapshot. */
export interface SalvageFindings {
  /** Everything but folders that the snapshot is known to hold. */
  known: Set<string>;
  /** What was saved with no proof that its name and content are right. */
  unverified: Set<string>;
  /** Whether `known` is sure to have all of git's members, and those that were saved are sure to be right. */
  vouchesForGit: boolean;
}

export async function salvageByList(task: Task, listed: Entry[]): Promise<SalvageFindings> {
  const known = new Set<string>();
  const entries = await filterPaced(listed, (entry) => isRestorable(entry) && !task.isLeftOut(entry));
  await eachPaced(entries, ({ path, type }) => type !== "folder" && known.add(path));
  await saveEntries(task, entries);
  return { known, unverified: new Set(), vouchesForGit: true };
}

/** Whatever of the entry list turns up at the end checks the files, names those that are lost, and leads to layers. */
export async function salvageByHeaders(task: Task): Promise<SalvageFindings> {
  const { context, work, file, target } = task;
  const known = new Set<string>();
  const written = new Map<string, { entry: Entry; sha256: string; isSound: boolean }>();
  const list: ListRemains = { entries: [], hashes: new Map(), authentic: new Set() };
  const authenticHeaders = new Set<string>();
  let isUnbroken = true;
  let vouchesForGit = false;

  function open(entry: Entry, isAuthentic: boolean): MemberSink | undefined {
    if (/^entries\.\d+\.jsonl$/.test(entry.path))
      return entry.size <= LIMITS.partBytes ? readListPart(list) : undefined;
    // Git's members all come before this one.
    if (entry.path === "files") vouchesForGit = isAuthentic && isUnbroken;
    if (entry.path === MANIFEST_NAME || task.isLeftOut(entry)) return undefined;
    if (entry.type !== "folder") known.add(entry.path);
    if (isAuthentic) authenticHeaders.add(entry.path);
    if (entry.size === 0) target.add(entry);
    const sink = entry.size === 0 ? undefined : target.open(entry);
    if (!sink) return undefined;
    const hash = createHash("sha256");
    let isSound = true;
    return {
      write(bytes, sound) {
        sink.write(bytes);
        hash.update(bytes);
        isSound &&= sound;
        work.advance?.(0, bytes.length);
      },
      close(isWhole) {
        sink.close(isWhole);
        if (isWhole) written.set(entry.path, { entry, sha256: hash.digest("hex"), isSound });
        work.advance?.(1, 0);
      },
    };
  }

  async function* frames(wreck: Wreck): AsyncGenerator<WalkedFrame> {
    for await (const frame of walkFrames(wreck, context.signal)) {
      isUnbroken &&= frame.follows;
      yield frame;
      isUnbroken &&= frame.authentic === frame.content.length;
    }
  }

  await withWreck(context, file, (wreck) => readMembers(frames(wreck), open));
  const unverified = new Set<string>();
  const listed = await filterPaced(
    list.entries,
    (entry) => isMember(entry.path) && isRestorable(entry) && !task.isLeftOut(entry),
  );
  const isListed = new Set<string>();
  await eachPaced(listed, ({ path }) => isListed.add(path));
  await eachPaced(written, ([path, { entry, sha256, isSound }]) => {
    const hasItsName = authenticHeaders.has(path) || list.authentic.has(path);
    if (list.hashes.get(path) === sha256 && hasItsName) return;
    if (list.hashes.get(path) === sha256 || (isSound && !isListed.has(path))) unverified.add(path);
    else target.remove(entry);
  });
  // A spoiled header hides the rest of its frame from tar, and not from the list.
  const rest = await filterPaced(listed, ({ path, size, link }) =>
    size > 0 && link === undefined ? !target.saved.has(path) : !known.has(path),
  );
  // A link or an empty file has no hash: its header is all there is to it.
  await eachPaced(known, (path) => written.has(path) || authenticHeaders.has(path) || unverified.add(path));
  await eachPaced(rest, ({ path, type }) => {
    if (type !== "folder") known.add(path);
    if (list.authentic.has(path)) unverified.delete(path);
    else unverified.add(path);
  });
  await saveEntries(task, rest);
  return { known, unverified, vouchesForGit };
}

/** The lines of a damaged entry list that still parse. */
interface ListRemains {
  /** Those of the parts in which nothing is known to be spoiled. */
  entries: Entry[];
  hashes: Map<string, string | undefined>;
  /** The paths whose lines age has authenticated. */
  authentic: Set<string>;
}

function readListPart(list: ListRemains): MemberSink {
  const parts: Uint8Array[] = [];
  let isSound = true;
  let authenticParts = 0;
  const decode = (bytes: Uint8Array[]): Entry[] => Buffer.concat(bytes).toString().split("\n").flatMap(decodeIfValid);
  return {
    write(bytes, sound, isAuthentic) {
      if (isAuthentic && authenticParts === parts.length) authenticParts++;
      parts.push(bytes);
      isSound &&= sound;
    },
    close() {
      for (const { path } of decode(parts.slice(0, authenticParts))) list.authentic.add(path);
      for (const entry of decode(parts)) {
        list.hashes.set(entry.path, entry.sha256);
        if (isSound) list.entries.push(entry);
      }
    },
  };
}

/** The manifest of a file that may not open in the usual way. One that is not authentic is no more than a hint. */
export function salvageManifest(
  context: Context,
  file: string,
): Promise<{ manifest?: Manifest; isAuthentic: boolean }> {
  return withWreck(context, file, async (wreck) => {
    const { content, sound, authentic } = await salvageFrame(wreck, 0);
    try {
      const end = BLOCK + sizeOfMember(content, MANIFEST_NAME);
      const manifest = end <= sound ? parseManifest(content.subarray(BLOCK, end)) : undefined;
      if (manifest?.kind === "snapshot") return { manifest, isAuthentic: end <= authentic };
    } catch (error) {
      if (!isAmong(error, DAMAGE)) throw error;
    }
    return { isAuthentic: false };
  });
}

async function saveEntries(task: Task, entries: Entry[]): Promise<void> {
  const { context, work, file, manifest, target } = task;
  await eachPaced(entries, (entry) => (entry.size === 0 || entry.link !== undefined) && target.add(entry), work.signal);
  for (const [index, group] of await contentBySource(entries)) {
    const layer = index === undefined ? undefined : manifest?.layers[index];
    if (index !== undefined && layer === undefined) continue;
    const path = layer === undefined ? file : findLayerFor(context, file)(layer);
    const source = await openRemains(path, unwrapperOf(context), work.signal).catch(
      ignoring(DAMAGE, MISSING, ["KEY_MISMATCH"]),
    );
    if (source) await saveContent(task, source, group).finally(() => closeArchiveFile(source));
  }
}

/** Takes what is left of a damaged frame too: the hashes say what of it is right. */
async function saveContent({ work, target }: Task, source: ArchiveFile, entries: Entry[]): Promise<void> {
  const wreck = new Wreck(source.payload);
  const read = partReader(work, 1, async ({ position, size }) =>
    (await salvageFrame(wreck, position)).content.subarray(0, size),
  );
  const within = await filterPaced(
    entries,
    ({ offset = 0, size, link }) => link === undefined && offset + size <= source.frames.tarSize,
  );
  for (const span of await spansOf(source, within)) {
    for (const entry of span.entries) {
      const sink = target.open(entry);
      if (!sink) continue;
      const hash = createHash("sha256");
      try {
        for await (const part of read(source, entry.offset as number, entry.size)) {
          hash.update(part);
          sink.write(part);
          work.advance?.(0, part.length);
        }
      } finally {
        sink.close(hash.digest("hex") === entry.sha256);
      }
      work.advance?.(1, 0);
    }
  }
}

async function withWreck<T>(context: Context, path: string, use: (wreck: Wreck) => Promise<T>): Promise<T> {
  const fd = fs.open(path, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK);
  try {
    const header = readHeader(fd);
    return await use(new Wreck(openCutPayload(fd, header.length, await unwrapperOf(context)(header))));
  } finally {
    fs.close(fd);
  }
}

function decodeIfValid(line: string): Entry[] {
  try {
    return [decodeEntry(line)];
  } catch {
    return [];
  }
}
