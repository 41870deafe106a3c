// Content of any size, from a snapshot, a git object or the disk, and where it goes.
import { createHash } from "node:crypto";
import type { Transform } from "node:stream";
import { WsArchiveError } from "../report/errors.js";
import { formatBytes } from "../report/text.js";
import type { ObjectFormat } from "./git-record.js";

/** It can be read many times, and the caller may keep the chunks. */
export interface Content {
  size: number;
  chunks(): AsyncIterable<Buffer>;
}

/** Takes output a chunk at a time, and may keep the chunks. The next comes when its promise settles. */
export type Write = (chunk: Uint8Array) => unknown;

/** The most that is held in memory as one piece. */
export const LARGEST_WHOLE = 32 << 20;

export function contentOf(bytes: Buffer): Content {
  return {
    size: bytes.length,
    async *chunks() {
      yield bytes;
    },
  };
}

export async function readWhole({ chunks }: Pick<Content, "chunks">): Promise<Buffer> {
  const output = collector("an object");
  for await (const chunk of chunks()) output.write(chunk);
  return output.result();
}

export function collector(
  what: string,
  hint = "restore the workspace, and use git there",
): { write: Write; result(): Buffer } {
  const chunks: Uint8Array[] = [];
  let size = 0;
  return {
    write(chunk) {
      size += chunk.length;
      if (size > LARGEST_WHOLE) {
        throw new WsArchiveError("LIMIT", `${what} of over ${formatBytes(LARGEST_WHOLE)} is not held in memory`, hint);
      }
      chunks.push(chunk);
    },
    result: () => Buffer.concat(chunks),
  };
}

export const STREAM_IT = "leave out --json; in the library, pass write";

export async function digest(content: Content, algorithm: string, header = ""): Promise<string> {
  const hash = createHash(algorithm).update(header);
  for await (const chunk of content.chunks()) hash.update(chunk);
  return hash.digest("hex");
}

/** The id that git gives a file with this content. */
export function blobId(content: Content, format: ObjectFormat): Promise<string> {
  return digest(content, format, `blob ${content.size}\0`);
}

/** `size` bytes, after the first `skipped`. */
export async function* slice(chunks: AsyncIterable<Buffer>, skipped: number, size: number): AsyncGenerator<Buffer> {
  let at = 0;
  for await (const chunk of chunks) {
    const piece = chunk.subarray(Math.max(0, skipped - at), Math.max(0, skipped + size - at));
    at += chunk.length;
    if (piece.length > 0) yield piece;
  }
}

/** Runs chunks through zlib. Unlike a pipeline, it has stopped reading its source by the time that it ends. */
export async function* through(stream: Transform, chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let wake = (): void => undefined;
  stream.on("close", () => wake());
  async function feed(): Promise<void> {
    for await (const chunk of chunks) {
      if (stream.destroyed) return;
      await new Promise<void>((resolve) => {
        wake = resolve;
        stream.write(chunk, () => resolve());
      });
    }
    stream.end();
  }
  const fed = feed().catch((error) => stream.destroy(error));
  try {
    yield* stream;
  } finally {
    stream.destroy();
    await fed;
  }
}
