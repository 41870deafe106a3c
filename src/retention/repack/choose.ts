// Which layers are worth repacking: the least used first, until the store is close to a fresh one.
import type { Context } from "../../call/context.js";
import { keyringOf, unwrapperOf } from "../../call/open.js";
import { countKeys } from "../../keys/age.js";
import { readRecipients } from "../../keys/recipients.js";
import { ignoring, UNOPENED } from "../../report/expected.js";
import { type ArchiveFile, withArchiveFile } from "../../snapshot/archive-file.js";
import { headerOfFile } from "../../snapshot/payload.js";
import { readLocator } from "../../snapshot/seek-table.js";
import { BLOCK, padded } from "../../snapshot/tar.js";
import { layerFile } from "../../store/layout.js";
import { sizeOf, sum, totalSize } from "../../store/sizes.js";
import { eachPaced } from "../../system/threads/pace.js";
import type { Blob, Census, UsedLayer } from "./census.js";

export interface Candidate extends UsedLayer {
  bytes: number;
  /** What it would keep, and about how large a layer of that would be. */
  kept: Blob[];
  keptBytes: number;
  /** For the rest of what is needed, the other layer that has it too. */
  doubled: Map<string, UsedLayer>;
}

interface Home extends UsedLayer {
  header: string;
  /** Whether exactly the present key and recipients open it. */
  isCurrent: boolean;
}

/** The promise is 1.15 times a fresh store. The rest is for what the estimate misses. */
const TOLERATED = 1.1;
/** Once it has begun it goes further, so that the next deletion does not have every snapshot rewritten again. */
const GOAL = 1.02;
/** A layer's manifest and ending take about this much, however little it holds. */
const LEAST_WASTE = 4096;

/** The least used first. */
export async function chooseLayers(context: Context, { layers, ownBytes }: Census): Promise<Candidate[]> {
  const neededOf = new Map([...layers.values()].map((one) => [one, totalSize([...one.blobs.values()])]));
  // Of two layers with the same content, the one that must stay anyway keeps it, or else the more needed.
  const byNeed = [...neededOf].sort(([a, x], [b, y]) => Number(b.isHeld) - Number(a.isHeld) || y - x);
  const homes: Home[] = [];
  const candidates: Candidate[] = [];
  for (const [layer] of byNeed) {
    const candidate = await weigh(context, layer, homes).catch(ignoring(UNOPENED));
    if (candidate) candidates.push(candidate);
  }
  const fresh = ownBytes + sum(candidates.map(({ isHeld, bytes, keptBytes }) => (isHeld ? bytes : keptBytes)));
  let total = ownBytes + sum(candidates.map(({ bytes }) => bytes));
  if (total <= fresh * TOLERATED) return [];
  const chosen: Candidate[] = [];
  for (const layer of candidates.sort((a, b) => a.keptBytes / a.bytes - b.keptBytes / b.bytes)) {
    const waste = layer.bytes - layer.keptBytes;
    if (total <= fresh * GOAL || layer.isHeld || waste < LEAST_WASTE) continue;
    chosen.push(layer);
    total -= waste;
  }
  return chosen;
}

/** Adds the layer to `homes`, with the content that no earlier one of them can give to its users. */
async function weigh(context: Context, layer: UsedLayer, homes: Home[]): Promise<Candidate> {
  const path = layerFile(context.store, layer.id);
  const header = headerOfFile(path);
  const isCurrent =
    (await (await keyringOf(context)).opensForAll(header)) &&
    countKeys(header) <= 1 + (await readRecipients(context.keys.identity)).length;
  const home: Home = { ...layer, blobs: new Map(), header: Buffer.from(header).toString("latin1"), isCurrent };
  const others = homes.filter((other) => mayShare(home, other));
  const doubled = new Map<string, UsedLayer>();
  await eachPaced(layer.blobs, ([sha256, blob]) => {
    const other = others.find(({ blobs }) => blobs.has(sha256));
    if (other) doubled.set(sha256, other);
    else home.blobs.set(sha256, blob);
  });
  const [kept, bytes] = [[...home.blobs.values()], sizeOf(path)];
  const share = await withArchiveFile(path, unwrapperOf(context), context, (file) => shareOf(file, kept));
  homes.push(home);
  return { ...layer, bytes, kept, keptBytes: Math.round(bytes * Math.min(1, share)), doubled };
}

/** The same keys must open both. And one project's content does not go into another's layers. */
function mayShare(a: Home, b: Home): boolean {
  return a.header === b.header || (a.isCurrent && b.isCurrent && [...a.projects].some((one) => b.projects.has(one)));
}

/** What part of the file the blobs take, supposing that all in one frame compresses alike. */
async function shareOf({ payload, frames }: ArchiveFile, blobs: Blob[]): Promise<number> {
  let taken = 0;
  await eachPaced(blobs, ({ offset, size }) => {
    const [start, end] = [Math.max(0, offset - BLOCK), offset + padded(size)];
    for (const frame of frames.covering(start, end - start))
      taken += ((Math.min(end, frame.offset + frame.size) - Math.max(start, frame.offset)) * frame.length) / frame.size;
  });
  return taken / frames.at(frames.indexOf(readLocator(payload, frames).offset)).position;
}
