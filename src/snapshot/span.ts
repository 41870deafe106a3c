// A span is a few frames and the files in them: what one job decodes and checks without help.
import { createHash, type Hash, hash } from "node:crypto";
import { damaged, type WsArchiveError } from "../report/errors.js";
import { quote } from "../report/text.js";
import type { Job } from "../system/threads/job.js";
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

/** Gives an entry's content in pieces, each valid until the next, and throws at its end if the hash differs. */
export type SpanReader = (entry: Entry) => Generator<Uint8Array>;

/** The reader shares the thread's decoder: finish with it before awaiting anything else. */
export async function withSpan<T>({ payload, frames }: Span, use: (read: SpanReader) => T): Promise<T> {
  const codec = await decompressor();
  let current: Piece | undefined;
  return use(function* read(entry) {
    const offset = entry.offset as number;
    let running: Hash | undefined;
    let digest: string | undefined;
    for (const frame of frames) {
      if (frame.offset + frame.size <= offset || frame.offset >= offset + entry.size) continue;
      if (current?.offset !== frame.offset) {
        current = undefined;
        current = { offset: frame.offset, content: readFrame(codec, payload, frame) };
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

export const verifySpanJob: Job<Span, void> = {
  name: "verify-span",
  run: (span) =>
    withSpan(span, (read) => {
      let last: Entry | undefined;
      for (const entry of span.entries) {
        const isRepeat = entry.offset === last?.offset && entry.size === last?.size && entry.sha256 === last.sha256;
        if (!isRepeat) for (const _ of read(entry));
        last = entry;
      }
    }),
};
