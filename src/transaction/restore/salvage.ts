// The two ways to get files out of a damaged snapshot: by its entry list, and failing that by its tar headers.
import { createHash } from "node:crypto";
import type { Context } from "../../call/context.js";
import { findLayerFor, unwrapperOf } from "../../call/open.js";
import { codeOf } from "../../report/errors.js";
import { closeArchiveFile, openArchiveFile } from "../../snapshot/archive-file.js";
import type { Entry } from "../../snapshot/entry.js";
import { decodeEntry } from "../../snapshot/entry-list.js";
import { LIMITS } from "../../snapshot/limits.js";
import { MANIFEST_NAME, type Manifest, parseManifest } from "../../snapshot/manifest.js";
import { type MemberSink, readMembers } from "../../snapshot/members.js";
import { openCutPayload, readHeader } from "../../snapshot/payload.js";
import { rescueFrame, Wreck, walkFrames } from "../../snapshot/salvage.js";
import {
  contentBySource,
  framesHolding,
  isDamage,
  type Piece,
  readFrames,
  sweepContent,
} from "../../snapshot/sweep.js";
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
export interface Findings {
  /** Everything but folders that the snapshot is known to hold. */
  known: Set<string>;
  /** The files that were saved with no hash to compare. */
  unverified: Set<string>;
}

export async function salvageByList(task: Task, listed: Entry[]): Promise<Findings> {
  const known = new Set<string>();
  const entries = await filterPaced(listed, (entry) => isRestorable(entry) && !task.isLeftOut(entry));
  await eachPaced(entries, ({ path, type }) => type !== "folder" && known.add(path));
  await saveEntries(task, entries);
  return { known, unverified: new Set() };
}

/** Whatever of the entry list turns up at the end checks the files, names those that are lost, and leads to layers. */
export async function salvageByHeaders(task: Task): Promise<Findings> {
  const { context, work, file, target } = task;
  const known = new Set<string>();
  const written = new Map<string, { entry: Entry; sha256: string; isSound: boolean }>();
  const listed: Entry[] = [];
  const hashes = new Map<string, string | undefined>();

  function readListPart(): MemberSink {
    const parts: Uint8Array[] = [];
    let isSound = true;
    return {
      write(bytes, sound) {
        parts.push(bytes);
        isSound &&= sound;
      },
      close() {
        for (const entry of Buffer.concat(parts).toString().split("\n").flatMap(decodeIfValid)) {
          hashes.set(entry.path, entry.sha256);
          if (isSound && isMember(entry.path) && isRestorable(entry) && !task.isLeftOut(entry)) listed.push(entry);
        }
      },
    };
  }

  function open(entry: Entry): MemberSink | undefined {
    if (/^entries\.\d+\.jsonl$/.test(entry.path)) return entry.size <= LIMITS.partBytes ? readListPart() : undefined;
    if (entry.path === MANIFEST_NAME || task.isLeftOut(entry)) return undefined;
    if (entry.type !== "folder") known.add(entry.path);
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

  await withWreck(context, file, (wreck) => readMembers(walkFrames(wreck, context.signal), open));
  const unverified = new Set<string>();
  const isListed = new Set<string>();
  await eachPaced(listed, ({ path }) => isListed.add(path));
  await eachPaced(written, ([path, { entry, sha256, isSound }]) => {
    if (hashes.get(path) === sha256) return;
    if (isSound && !isListed.has(path)) unverified.add(path);
    else target.remove(entry);
  });
  // A spoiled header hides the rest of its frame from tar, and not from the list.
  const rest = await filterPaced(listed, ({ path, size, link }) =>
    size > 0 && link === undefined ? !target.saved.has(path) : !known.has(path),
  );
  await eachPaced(rest, ({ path, type }) => type !== "folder" && known.add(path));
  await saveEntries(task, rest);
  return { known, unverified };
}

/** The manifest of a file that may not open in the usual way, if its bytes are sound. */
export function salvageManifest(context: Context, file: string): Promise<Manifest | undefined> {
  return withWreck(context, file, async (wreck) => {
    const { content, sound } = await rescueFrame(wreck, 0);
    try {
      const end = BLOCK + sizeOfMember(content, MANIFEST_NAME);
      const manifest = end <= sound ? parseManifest(content.subarray(BLOCK, end)) : undefined;
      return manifest?.kind === "snapshot" ? manifest : undefined;
    } catch (error) {
      if (isDamage(error)) return undefined;
      throw error;
    }
  });
}

async function saveEntries(task: Task, entries: Entry[]): Promise<void> {
  const { context, work, file, manifest, target } = task;
  await eachPaced(entries, (entry) => (entry.size === 0 || entry.link !== undefined) && target.add(entry), work.signal);
  for (const [index, group] of await contentBySource(entries)) {
    const layer = index === undefined ? undefined : manifest?.layers[index];
    if (index !== undefined && layer === undefined) continue;
    const source = layer === undefined ? file : findLayerFor(context, file)(layer);
    await sweepContent(piecesOf(task, source, group), group, work, (entry) => target.open(entry));
  }
}

/** As much of a tar as has a known offset. Nothing, from a layer that is missing or does not open. */
async function* piecesOf({ context, work }: Task, path: string, entries: Entry[]): AsyncGenerator<Piece> {
  const file = await openArchiveFile(path, unwrapperOf(context), context).catch(passOverBadFile);
  if (file) {
    try {
      const wreck = new Wreck(file.payload);
      const frames = await framesHolding(file, entries);
      yield* readFrames(file, frames, work, async ({ position, size }) =>
        (await rescueFrame(wreck, position)).content.subarray(0, size),
      );
    } finally {
      closeArchiveFile(file);
    }
    return;
  }
  const opened = await openWreck(context, path).catch(passOverBadFile);
  if (!opened) return;
  try {
    let offset = 0;
    for await (const { content, follows } of walkFrames(opened.wreck, work.signal)) {
      if (!follows) return;
      yield { offset, content };
      offset += content.length;
    }
  } finally {
    fs.close(opened.fd);
  }
}

async function withWreck<T>(context: Context, path: string, use: (wreck: Wreck) => Promise<T>): Promise<T> {
  const { fd, wreck } = await openWreck(context, path);
  return use(wreck).finally(() => fs.close(fd));
}

async function openWreck(context: Context, path: string): Promise<{ fd: number; wreck: Wreck }> {
  const fd = fs.open(path, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK);
  try {
    const header = readHeader(fd);
    return { fd, wreck: new Wreck(openCutPayload(fd, header.length, await unwrapperOf(context)(header))) };
  } catch (error) {
    fs.close(fd);
    throw error;
  }
}

function passOverBadFile(error: unknown): undefined {
  if (isDamage(error) || fs.isMissing(error) || codeOf(error) === "KEY_MISMATCH") return undefined;
  throw error;
}

function decodeIfValid(line: string): Entry[] {
  try {
    return [decodeEntry(line)];
  } catch {
    return [];
  }
}
