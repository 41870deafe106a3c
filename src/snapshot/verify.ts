// The one answer to "does it read back?": every frame of a file decodes, and all of its content matches its hash.
import { codeOf, damaged, type ErrorCode, toWsArchiveError } from "../report/errors.js";
import { DAMAGE, isAmong, KEYLESS } from "../report/expected.js";
import { quote } from "../report/text.js";
import { eachPaced, filterPaced } from "../system/threads/pace.js";
import type { Work } from "../system/threads/work.js";
import { type ArchiveFile, readEntries, readEntryRuns, readFrames, withArchiveFile } from "./archive-file.js";
import type { Entry } from "./entry.js";
import type { Manifest } from "./manifest.js";
import { blameLayer, type ReaderOptions } from "./reader.js";
import { compareHashes, contentBySource, type OnDamage } from "./span.js";

/** What is wrong with a snapshot or a layer. */
export interface Problem {
  /** `DAMAGED`, `NEWER_FORMAT`, `KEY_MISMATCH` if the key does not open it, or `IO` if it cannot be read. */
  code: ErrorCode;
  /** What was found. */
  message: string;
}

export interface Verification extends ReaderOptions {
  /** Whether to read on past what is wrong, and report it. Otherwise the first fault is thrown. */
  tolerant?: boolean;
  /** With this, a snapshot's layers are read too, each once however many need it. Without, only its own file is. */
  layers?: LayerChecks | undefined;
  /** What the file was just written with, and its entry list must equal. */
  written?: Entry[];
  /** Begins the progress of one file. */
  begin?(files: number, bytes: number): Work;
}

interface Check {
  problem?: Problem | undefined;
  /** The files that do not read back, where the entry list does. */
  lost: Entry[];
}

export interface SnapshotCheck extends Check {
  manifest?: Manifest | undefined;
}

export interface LayerCheck extends Check {
  /** The id that it states, if it does. */
  id?: string | undefined;
  /** A digest of each blob that was found intact, by its offset. */
  intact: Map<number | undefined, number>;
}

/** Holds what has been learnt of layers, by their files. */
export type LayerChecks = Map<string, LayerCheck>;

export async function verifySnapshot(path: string, how: Verification): Promise<SnapshotCheck> {
  const check: SnapshotCheck = { lost: [] };
  await withFile(path, how, check, async (file, onDamage) => {
    if (file.manifest.kind !== "snapshot") throw damaged("it is a shared layer, which has no names");
    check.manifest = file.manifest;
    const sources = await readOwn(file, how, onDamage);
    for (const [index, id] of how.layers ? file.manifest.layers.entries() : []) {
      const { problem, lost } = await readShared(id, sources.get(index) ?? [], how);
      check.lost = check.lost.concat(lost);
      check.problem ??= problem;
    }
  });
  return check;
}

export async function verifyLayer(path: string, how: Verification): Promise<LayerCheck> {
  const known = how.layers?.get(path);
  if (known && (how.tolerant || !known.problem)) return known;
  const check: LayerCheck = { lost: [], intact: new Map() };
  await withFile(path, how, check, async (file, onDamage) => {
    if (file.manifest.kind !== "layer") throw damaged("it is not a layer");
    check.id = file.manifest.layer;
    const blobs = (await readOwn(file, how, onDamage)).get(undefined) ?? [];
    await eachPaced(blobs, (blob) => check.intact.set(blob.offset, digest(blob)));
    await eachPaced(check.lost, (blob) => check.intact.delete(blob.offset));
  });
  how.layers?.set(path, check);
  return check;
}

/** The stored list must equal `entries`. It is read a run at a time, so no second copy is kept. */
export async function requireListed(file: ArchiveFile, entries: Entry[], work: Work): Promise<void> {
  let index = 0;
  for await (const run of readEntryRuns(file, work)) {
    for (const entry of run) {
      const written = entries[index++];
      if (!written || !isSameLine(entry, written))
        throw damaged(`${quote(entry.path)} did not read back as it was written`);
    }
  }
  if (index !== entries.length) throw damaged("its entry list did not read back whole");
}

function isSameLine(a: Entry, b: Entry): boolean {
  const isSameContent = a.sha256 === b.sha256 && a.size === b.size && a.offset === b.offset && a.layer === b.layer;
  const isSameKind = a.type === b.type && a.target === b.target && a.link === b.link && a.dropped === b.dropped;
  return a.path === b.path && isSameContent && isSameKind;
}

/** Reads all of one file, and returns its entries by where their content is. */
async function readOwn(file: ArchiveFile, how: Verification, onDamage: OnDamage | undefined) {
  const { frames } = file;
  if (how.written) await requireListed(file, how.written, how.work);
  const sources = await contentBySource(how.written ?? (await readEntries(file, how.work)));
  const own = sources.get(undefined) ?? [];
  const unread = new Set(Array(frames.count).keys());
  let bytes = 0;
  await eachPaced(own, ({ offset = 0, size, link }) => {
    for (let index = frames.indexOf(offset + size - 1); index >= frames.indexOf(offset); index--) unread.delete(index);
    if (link === undefined) bytes += size;
  });
  await compareHashes(file, own, how.begin?.(own.length, bytes) ?? how.work, onDamage);
  // A restore does without the frames that hold only headers, and tar does not.
  const rest = [...unread].map((index) => frames.at(index));
  const passOver = (_: unknown, cause: unknown): Uint8Array => {
    onDamage?.([], cause);
    return new Uint8Array(0);
  };
  for await (const _ of readFrames(file, rest, how.work, onDamage && passOver));
  return sources;
}

/** A snapshot needs only its own content of a layer, so damage to the rest, or to the layer's list, costs it nothing. */
async function readShared(id: string, needed: Entry[], how: Verification): Promise<Check> {
  const { written: _, ...ofLayer } = how;
  const path = how.layerFile(id);
  const { problem, intact } = await verifyLayer(path, { ...ofLayer, tolerant: true });
  const doubtful = await filterPaced(needed, (entry) => intact.get(entry.offset) !== digest(entry));
  const check: Check = { lost: [] };
  if (doubtful.length === 0) return check;
  let lost = doubtful;
  await withFile(path, how, check, async (file, onDamage) => {
    await compareHashes(file, doubtful, how.work, onDamage);
    lost = check.lost;
  }).catch((error) => Promise.reject(blameLayer(id, path, doubtful[0] as Entry, error)));
  const message = `the shared layer ${id} lacks what it needs${problem ? ` (${problem.message})` : ""}`;
  return { lost, problem: check.problem && { code: problem?.code ?? "DAMAGED", message } };
}

/** The one place where tolerance counts: what goes wrong in `use` is thrown, or else noted in `check`. */
async function withFile(
  path: string,
  { unwrap, work, tolerant }: Verification,
  check: Check,
  use: (file: ArchiveFile, onDamage: OnDamage | undefined) => Promise<void>,
): Promise<void> {
  function note(entries: Entry[], cause: unknown): void {
    for (const entry of entries) if (entry.link === undefined) check.lost.push(entry);
    check.problem ??= problemOf(cause);
  }
  try {
    await withArchiveFile(path, unwrap, work, (file) => use(file, tolerant ? note : undefined));
  } catch (error) {
    // Without a usable key no file can be judged.
    if (!tolerant || isAmong(toWsArchiveError(error), KEYLESS, ["ABORTED", "LIMIT", "INTERNAL"])) throw error;
    note([], error);
  }
}

function problemOf(error: unknown): Problem {
  if (codeOf(error) === "ENOENT") return { code: "DAMAGED", message: "its file is missing" };
  const { code, message, problem = message } = toWsArchiveError(error);
  return { code: isAmong(error, DAMAGE) ? "DAMAGED" : code, message: problem };
}

/** Small enough to keep for every blob of a store, and long enough that two do not match by chance. */
function digest({ sha256 = "", size }: Entry): number {
  return Number.parseInt(sha256.slice(0, 12), 16) + size;
}
