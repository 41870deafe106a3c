// Looks for bytes in content that comes in pieces.
import { type Span, withSpan } from "../snapshot/span.js";
import { encodeName } from "../system/names.js";
import type { Job } from "../system/threads/job.js";

export interface Hit {
  line: number;
  /** Absent in binary content. */
  text?: string | undefined;
}

export interface Needle {
  bytes: Uint8Array;
  /** Where other spellings count too: an expression for all of them, in which each character stands for one byte. */
  pattern?: string | undefined;
}

const NEWLINE = 10;
/** How much of the line is kept on either side. */
const MARGIN = 100;

/** For each entry of the span, its first hit. */
export const grepSpanJob: Job<{ span: Span; needle: Needle }, (Hit | undefined)[]> = {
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

/** Matches both Unicode forms of the text, and either case unless it has capitals. */
export function lenientNeedle(text: string): Needle {
  const isExact = text !== text.toLowerCase();
  function anySpelling(character: string): string {
    const cases = isExact ? [character] : [character, character.toUpperCase()];
    const spellings = new Set(cases.flatMap((one) => [one, one.normalize("NFD")]));
    return `(?:${[...spellings].map((one) => encodeName(one).toString("hex").replace(/../g, "\\x$&")).join("|")})`;
  }
  return { bytes: encodeName(text), pattern: [...text.normalize("NFC")].map(anySpelling).join("") };
}

/** Makes a function that gives the first hit in a text. */
export function textSearch(needle: Needle): (text: string) => Hit | undefined {
  const expression = expressionOf(needle);
  return (text) => {
    const bytes = encodeName(text);
    return locate(needle, expression, bytes) < 0 ? undefined : new Search(needle).add(bytes);
  };
}

export class Search {
  hit: Hit | undefined;
  readonly #needle: Needle;
  readonly #expression: RegExp | undefined;
  /** The end of the last piece, in which a hit may have begun, and the line that it starts in. */
  #tail: Buffer = Buffer.alloc(0);
  #line = 1;

  constructor(needle: Needle) {
    this.#needle = needle;
    this.#expression = expressionOf(needle);
  }

  add(piece: Uint8Array): Hit | undefined {
    if (this.hit) return this.hit;
    const { length } = this.#needle.bytes;
    const bytes = Buffer.concat([this.#tail, piece]);
    const at = locate(this.#needle, this.#expression, bytes);
    // Another spelling takes at most three times the bytes.
    const passed = at >= 0 ? at : Math.max(0, bytes.length - 3 * length - MARGIN);
    for (let end = bytes.indexOf(NEWLINE); end >= 0 && end < passed; end = bytes.indexOf(NEWLINE, end + 1))
      this.#line++;
    this.#tail = bytes.subarray(passed);
    if (at < 0) return undefined;
    const start = Math.max(at - MARGIN, bytes.subarray(0, at).lastIndexOf(NEWLINE) + 1);
    const around = bytes.subarray(start, at + length + MARGIN);
    this.hit = { line: this.#line, text: around.includes(0) ? undefined : around.toString().split("\n", 1)[0]?.trim() };
    return this.hit;
  }
}

function expressionOf({ pattern }: Needle): RegExp | undefined {
  return pattern === undefined ? undefined : new RegExp(pattern);
}

function locate(needle: Needle, expression: RegExp | undefined, bytes: Buffer): number {
  return expression ? bytes.toString("latin1").search(expression) : bytes.indexOf(needle.bytes);
}
