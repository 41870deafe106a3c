// The one engine that delivers the content of many entries. A span is a few frames and the files in them: what one job
// decodes and checks without help.

import { createHash, type Hash, hash } from "node:crypto";
import { damaged, toWsArchiveError, WsArchiveError } from "../report/errors.js";
import { DAMAGE, isAmong } from "../report/expected.js";
import { quote } from "../report/text.js";
import { addTo } from "../system/lists.js";
import type { Job } from "../system/threads/job.js";
import { eachPaced, filterPaced } from "../system/threads/pace.js";
import type { Load } from "../system/threads/pool.js";
import { forEachAtOnce, type Work } from "../system/threads/work.js";
import { type ArchiveFile, readRange } from "./archive-file.js";
import type { Entry } from "./entry.js";
import { overlap, type Piece, readFrame } from "./frames.js";
import type { Payload } from "./payload.js";
import type { Frame } from "./seek-table.js";
import { decompressor } from "./zstd.js";

export interface Span {
  payload: Payload;
  frames: Frame[];
  /** By offset. */
  entries: Entry[];
}

/** What to do with the content of entries: most come a span at a time, and very large ones as a stream. */
export interface ContentVisitor {
  span(span: Span, load: Load): Promise<void>;
  stream(entry: Entry, chunks: AsyncIterable<Uint8Array>): Promise<void>;
}

/** Told of entries that do not read back, so that the others can go on. */
export type OnDamage = (entries: Entry[], cause: unknown) => void;

/** A larger file is decoded by all threads together, which also keeps progress moving and Ctrl-C quick. */
const LARGEST_IN_SPAN = 32 << 20;
const MOST_IN_SPAN = 1000;

/** Hands `visitor` the content of entries that all have some in `file`, decoding each frame about once, on all cores. */
export async function visitSpans(
  file: ArchiveFile,
  entries: Entry[],
  work: Work,
  visitor: ContentVisitor,
): Promise<void> {
  const large: Entry[] = [];
  const small = await filterPaced(entries, (entry) => entry.size <= LARGEST_IN_SPAN || !large.push(entry));
  await forEachAtOnce(work, await spansOf(file, small), async (span) => {
    const load = { entries: span.entries.length, bytes: span.entries.reduce((sum, { size }) => sum + size, 0) };
    await visitor.span(span, load);
    work.advance?.(load.entries, load.bytes);
  });
  for (const entry of large) {
    await visitor.stream(entry, readContent(file, entry, work));
    work.advance?.(1, 0);
  }
}

/** Compares the hash of every entry. Without `onDamage`, the first that does not read back is thrown. */
export async function compareHashes(
  file: ArchiveFile,
  entries: Entry[],
  work: Work,
  onDamage?: OnDamage,
): Promise<void> {
  function isWithin(entry: Entry): boolean {
    if ((entry.offset as number) + entry.size <= file.frames.tarSize) return true;
    onDamage?.([entry], damaged("it points past its own end"));
    return false;
  }
  await visitSpans(file, onDamage ? await filterPaced(entries, isWithin) : entries, work, {
    async span(span, load) {
      const { lost, message } = await work.pool.run(verifySpanJob, { span, tolerant: onDamage !== undefined }, load);
      if (message !== undefined)
        onDamage?.(
          lost.map((index) => span.entries[index] as Entry),
          new WsArchiveError("DAMAGED", message, ""),
        );
    },
    async stream(entry, chunks) {
      try {
        for await (const _ of chunks);
      } catch (error) {
        if (!onDamage || !isAmong(error, DAMAGE)) throw error;
        onDamage([entry], error);
      }
    },
  });
}

/** One file's content. Each chunk is valid only until the next is asked for. Throws at the end if the hash differs. */
export async function* readContent(file: ArchiveFile, entry: Entry, work: Work): AsyncGenerator<Uint8Array> {
  const running = createHash("sha256");
  for await (const chunk of readRange(file, entry.offset ?? 0, entry.size, work)) {
    running.update(chunk);
    yield chunk;
    work.advance?.(0, chunk.length);
  }
  if (running.digest("hex") !== entry.sha256) throw wrongHash(entry);
}

/** The entries that have content, by the index of their layer; under `undefined` those in no layer. */
export async function contentBySource(entries: Iterable<Entry>): Promise<Map<number | undefined, Entry[]>> {
  const sources = new Map<number | undefined, Entry[]>();
  await eachPaced(entries, (entry) => entry.offset !== undefined && addTo(sources, entry.layer, entry));
  return sources;
}

/** In the order of the tar. Each frame's entries are sorted as they are drawn: one sort would block the event loop. */
export async function spansOf({ payload, frames }: ArchiveFile, all: Entry[]): Promise<Iterable<Span>> {
  const byFrame = new Map<number, Entry[]>();
  await eachPaced(all, (entry) => addTo(byFrame, frames.indexOf(entry.offset as number), entry));
  function* spans(): Generator<Span> {
    for (const [, group] of [...byFrame].sort(([a], [b]) => a - b)) {
      group.sort((a, b) => (a.offset as number) - (b.offset as number));
      for (let at = 0; at < group.length; at += MOST_IN_SPAN) {
        const entries = group.slice(at, at + MOST_IN_SPAN);
        const start = entries[0]?.offset as number;
        const end = entries.reduce((most, entry) => Math.max(most, (entry.offset as number) + entry.size), 0);
        yield { payload, entries, frames: [...frames.covering(start, end - start)] };
      }
    }
  }
  return spans();
}

/** Gives an entry's content in pieces, each valid until the next, and throws at its end if the hash differs. */
export type SpanReader = (entry: Entry) => Generator<Uint8Array>;

/** The reader shares the thread's decoder: finish with it before awaiting anything else. */
export async function withSpan<T>({ payload, frames }: Span, use: (read: SpanReader) => T): Promise<T> {
  const codec = await decompressor();
  let current: Piece | undefined;
  /** So that a damaged frame is not decoded again for each of its files. */
  let failed: { frame: Frame; error: unknown } | undefined;
  return use(function* read(entry) {
    const offset = entry.offset as number;
    let running: Hash | undefined;
    let digest: string | undefined;
    for (const frame of frames) {
      if (frame.offset + frame.size <= offset || frame.offset >= offset + entry.size) continue;
      if (current?.offset !== frame.offset) {
        if (failed?.frame === frame) throw failed.error;
        current = undefined;
        try {
          current = { offset: frame.offset, content: readFrame(codec, payload, frame) };
        } catch (error) {
          failed = { frame, error };
          throw error;
        }
      }
      const piece = overlap(current, offset, entry.size);
      // Most files are one piece, and a hash object costs more than hashing one of those.
      if (piece.length === entry.size) digest = hash("sha256", piece);
      else running = (running ?? createHash("sha256")).update(piece);
      yield piece;
    }
    if ((digest ?? running?.digest("hex")) !== entry.sha256) throw wrongHash(entry);
  });
}

export function wrongHash(entry: Entry): WsArchiveError {
  return damaged(`${quote(entry.path)} does not match its hash`);
}

/** If it is `tolerant`, it gives the indexes of the entries that do not read back, and why the first does not. */
export const verifySpanJob: Job<{ span: Span; tolerant: boolean }, { lost: number[]; message?: string | undefined }> = {
  name: "verify-span",
  run: ({ span, tolerant }) =>
    withSpan(span, (read) => {
      const lost: number[] = [];
      let message: string | undefined;
      let last: Entry | undefined;
      for (const [index, entry] of span.entries.entries()) {
        try {
          const isRepeat = entry.offset === last?.offset && entry.size === last?.size && entry.sha256 === last.sha256;
          if (!isRepeat) for (const _ of read(entry));
          last = entry;
        } catch (error) {
          if (!tolerant || !isAmong(error, DAMAGE)) throw error;
          lost.push(index);
          message ??= toWsArchiveError(error).message;
        }
      }
      return { lost, message };
    }),
};
