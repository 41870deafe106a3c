// Looks for bytes in content that comes in pieces.
import { type Span, withSpan } from "../snapshot/span.js";
import type { Job } from "../system/threads/job.js";

export interface Hit {
  line: number;
  /** Absent in binary content. */
  text?: string | undefined;
}

const NEWLINE = 10;
/** How much of the line is kept on either side. */
const MARGIN = 100;

/** For each entry of the span, its first hit. */
export const grepSpanJob: Job<{ span: Span; needle: Uint8Array }, (Hit | undefined)[]> = {
  name: "grep-span",
  run: ({ span, needle }) =>
    withSpan(span, (read) =>
      span.entries.map((entry) => {
        const search = new Search(needle);
        for (const piece of read(entry)) search.add(piece);
        return search.hit;
      }),
    ),
};

export class Search {
  hit: Hit | undefined;
  readonly #needle: Uint8Array;
  /** The end of the last piece, in which a hit may have begun, and the line that it starts in. */
  #tail: Buffer = Buffer.alloc(0);
  #line = 1;

  constructor(needle: Uint8Array) {
    this.#needle = needle;
  }

  add(piece: Uint8Array): void {
    if (this.hit) return;
    const bytes = Buffer.concat([this.#tail, piece]);
    const at = bytes.indexOf(this.#needle);
    const passed = at >= 0 ? at : Math.max(0, bytes.length - this.#needle.length - MARGIN);
    for (let end = bytes.indexOf(NEWLINE); end >= 0 && end < passed; end = bytes.indexOf(NEWLINE, end + 1))
      this.#line++;
    this.#tail = bytes.subarray(passed);
    if (at < 0) return;
    const start = Math.max(at - MARGIN, bytes.subarray(0, at).lastIndexOf(NEWLINE) + 1);
    const around = bytes.subarray(start, at + this.#needle.length + MARGIN);
    this.hit = { line: this.#line, text: around.includes(0) ? undefined : around.toString().split("\n", 1)[0]?.trim() };
  }
}
