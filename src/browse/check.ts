// Reads all of a snapshot, and each layer once however many snapshots need it. Damage is a finding, not an error.

import { beginPhase, type Context } from "../call/context.js";
import { findLayerFor, unwrapperOf } from "../call/open.js";
import { codeOf, damaged, type ErrorCode, toWsArchiveError } from "../report/errors.js";
import { quote } from "../report/text.js";
import { type ArchiveFile, readEntries, readFrames, withArchiveFile } from "../snapshot/archive-file.js";
import type { Entry } from "../snapshot/entry.js";
import type { Manifest } from "../snapshot/manifest.js";
import { contentBySource, framesHolding, sweepContent } from "../snapshot/sweep.js";
import { eachPaced, filterPaced } from "../system/threads/pace.js";

/** What is wrong with a snapshot or a layer. */
export interface Problem {
  /** `DAMAGED`, `NEWER_FORMAT`, `KEY_MISMATCH` if the key does not open it, or `IO` if it cannot be read. */
  code: ErrorCode;
  /** What was found. */
  message: string;
}

export interface SnapshotCheck {
  problem?: Problem | undefined;
  manifest?: Manifest | undefined;
  /** The files that do not read back, where the entry list does. */
  lost: Entry[];
}

export interface LayerCheck {
  problem?: Problem | undefined;
  /** A digest of each blob that was found intact, by its offset. */
  intact: Map<number, number>;
}

/** Holds what has been learnt of layers, by their files. */
export type LayerChecks = Map<string, LayerCheck>;

const NOTHING = new Uint8Array(0);
/** Without a usable key no file can be judged. */
const ENDS_THE_RUN = ["ABORTED", "KEY_MISSING", "KEY_INVALID", "KEY_LOCKED", "LIMIT", "INTERNAL"];

export async function checkSnapshot(context: Context, path: string, layers: LayerChecks): Promise<SnapshotCheck> {
  const check: SnapshotCheck = { lost: [] };
  const thrown = await withFile(context, path, async (file) => {
    if (file.manifest.kind !== "snapshot") throw damaged("it is a shared layer, which has no names");
    check.manifest = file.manifest;
    const sources = await contentBySource(await readEntries(file, context));
    Object.assign(check, await readAll(context, file, sources.get(undefined) ?? []));
    for (const [index, id] of file.manifest.layers.entries()) {
      const layer = findLayerFor(context, path)(id);
      const { problem, intact } = await checkLayer(context, layer, layers);
      const doubtful = await filterPaced(
        sources.get(index) ?? [],
        (one) => intact.get(one.offset ?? 0) !== digest(one),
      );
      const lost = await findLost(context, layer, doubtful);
      if (lost.length === 0) continue;
      check.lost = check.lost.concat(lost);
      const message = `the shared layer ${id} lacks what it needs${problem ? ` (${problem.message})` : ""}`;
      check.problem ??= { code: problem?.code ?? "DAMAGED", message };
    }
  });
  return { ...check, problem: thrown ?? check.problem };
}

export async function checkLayer(context: Context, path: string, layers: LayerChecks): Promise<LayerCheck> {
  const check: LayerCheck = layers.get(path) ?? { intact: new Map() };
  if (layers.has(path)) return check;
  const thrown = await withFile(context, path, async (file) => {
    if (file.manifest.kind !== "layer") throw damaged("it is not a layer");
    const blobs = (await contentBySource(await readEntries(file, context))).get(undefined) ?? [];
    const { problem, lost } = await readAll(context, file, blobs);
    check.problem = problem;
    await eachPaced(blobs, (blob) => check.intact.set(blob.offset as number, digest(blob)));
    await eachPaced(lost, (blob) => check.intact.delete(blob.offset as number));
  });
  check.problem = thrown ?? check.problem;
  layers.set(path, check);
  return check;
}

/** Every frame, also those that hold only headers: a restore does without them, and tar does not. */
async function readAll(context: Context, file: ArchiveFile, entries: Entry[]): Promise<SnapshotCheck> {
  const bytes = entries.reduce((sum, { size }) => sum + size, 0);
  const work = beginPhase(context, "verify", entries.length, bytes);
  let first: unknown;
  const pieces = readFrames(file, file.frames.covering(0, file.frames.tarSize), work, (_, error) => {
    first ??= error;
    return NOTHING;
  });
  const lost = await sweepContent(pieces, entries, work);
  if (lost[0]) first ??= damaged(`${quote(lost[0].path)} does not match its hash`);
  return { lost, problem: first === undefined ? undefined : problemOf(first) };
}

/** A restore needs only a layer's content, so damage to its entry list loses nothing. */
async function findLost(context: Context, layer: string, entries: Entry[]): Promise<Entry[]> {
  let lost = entries;
  if (entries.length === 0) return lost;
  await withFile(context, layer, async (file) => {
    const pieces = readFrames(file, await framesHolding(file, entries), context, () => NOTHING);
    lost = await sweepContent(pieces, entries, context);
  });
  return lost;
}

/** Returns what kept `use` from its end, if anything did. */
async function withFile(
  context: Context,
  path: string,
  use: (file: ArchiveFile) => Promise<void>,
): Promise<Problem | undefined> {
  try {
    await withArchiveFile(path, unwrapperOf(context), context, use);
    return undefined;
  } catch (error) {
    if (ENDS_THE_RUN.includes(toWsArchiveError(error).code)) throw error;
    return problemOf(error);
  }
}

function problemOf(error: unknown): Problem {
  if (codeOf(error) === "ENOENT") return { code: "DAMAGED", message: "its file is missing" };
  const { code, message } = toWsArchiveError(error);
  return {
    code: codeOf(error) === "EIO" ? "DAMAGED" : code,
    message: message.replace(/^the snapshot is damaged: /, ""),
  };
}

/** Small enough to keep for every blob of a store, and long enough that two do not match by chance. */
function digest({ sha256 = "", size }: Entry): number {
  return Number.parseInt(sha256.slice(0, 12), 16) + size;
}
