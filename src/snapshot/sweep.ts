// Reads a tar from front to back and goes on past damage, for `verify` and for salvage.
import { createHash, type Hash } from "node:crypto";
import { addTo } from "../system/lists.js";
import { eachPaced } from "../system/threads/pace.js";
import type { Work } from "../system/threads/work.js";
import type { ArchiveFile } from "./archive-file.js";
import type { Entry } from "./entry.js";
import type { Piece } from "./frames.js";
import { FRAME_BYTES } from "./limits.js";
import type { Frame } from "./seek-table.js";

/** Takes one member's content. `close` is called exactly once, and says whether that was all there and right. */
export interface Sink {
  write(bytes: Uint8Array): void;
  close(isIntact: boolean): void;
}

interface Reading {
  entry: Entry;
  hash: Hash;
  /** Where in the tar its next byte is. */
  next: number;
  sink: Sink | undefined;
}

/** The frames that hold the content of `entries`, in order. */
export async function framesHolding({ frames }: ArchiveFile, entries: Entry[]): Promise<Frame[]> {
  const wanted = new Set<number>();
  await eachPaced(entries, ({ offset = 0, size }) => {
    const last = frames.indexOf(offset + size - 1);
    for (let index = frames.indexOf(offset); index <= last; index++) wanted.add(index);
  });
  return [...wanted].sort((a, b) => a - b).map((index) => frames.at(index));
}

/**
 * Hands each entry's content from `pieces`, which come in order, to the sink that `open` gives. Returns the entries
 * that were not all there, or did not match their hash. Every entry has an `offset`.
 */
export async function sweepContent(
  pieces: AsyncIterable<Piece>,
  entries: Entry[],
  work: Work,
  open?: (entry: Entry) => Sink | undefined,
): Promise<Entry[]> {
  const queue = await byOffset(entries);
  const lost: Entry[] = [];
  const unfinished = new Set<Reading>();
  let taken = 0;

  function end(reading: Reading, isIntact: boolean): void {
    unfinished.delete(reading);
    reading.sink?.close(isIntact);
    if (!isIntact) lost.push(reading.entry);
    work.advance?.(1, 0);
  }

  function feed(reading: Reading, { offset, content }: Piece): void {
    const { entry, hash, next } = reading;
    const last = (entry.offset as number) + entry.size;
    if (next < offset) {
      end(reading, false);
      return;
    }
    const bytes = content.subarray(next - offset, last - offset);
    hash.update(bytes);
    reading.sink?.write(bytes);
    reading.next += bytes.length;
    work.advance?.(0, bytes.length);
    if (reading.next === last) end(reading, hash.digest("hex") === entry.sha256);
  }

  function* readingsIn({ offset, content }: Piece): Generator<Reading> {
    yield* [...unfinished];
    for (
      let entry = queue[taken];
      entry && (entry.offset as number) < offset + content.length;
      entry = queue[++taken]
    ) {
      const next = entry.offset as number;
      const reading = { entry, hash: createHash("sha256"), next, sink: next < offset ? undefined : open?.(entry) };
      unfinished.add(reading);
      yield reading;
    }
  }

  try {
    for await (const piece of pieces) await eachPaced(readingsIn(piece), (one) => feed(one, piece), work.signal);
  } finally {
    for (const reading of unfinished) end(reading, false);
  }
  return lost.concat(queue.slice(taken));
}

/** One sort of them all would block the event loop. */
async function byOffset(entries: Entry[]): Promise<Entry[]> {
  const groups = new Map<number, Entry[]>();
  await eachPaced(entries, (entry) => {
    const key = Math.floor((entry.offset as number) / FRAME_BYTES);
    addTo(groups, key, entry);
  });
  const sorted: Entry[] = [];
  await eachPaced(
    [...groups].sort(([a], [b]) => a - b),
    ([, group]) => {
      for (const entry of group.sort((a, b) => (a.offset as number) - (b.offset as number))) sorted.push(entry);
    },
  );
  return sorted;
}

/** The entries that have content of their own, by the index of their layer; under `undefined` those in no layer. */
export async function contentBySource(entries: Iterable<Entry>): Promise<Map<number | undefined, Entry[]>> {
  const sources = new Map<number | undefined, Entry[]>();
  await eachPaced(entries, (entry) => {
    if (entry.offset === undefined || entry.link !== undefined) return;
    addTo(sources, entry.layer, entry);
  });
  return sources;
}
