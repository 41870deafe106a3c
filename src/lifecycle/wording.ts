// What a model is told. Names in a workspace are written by whoever worked there, so they arrive as quoted,
// escaped and bounded data. Hints are left out: they name commands that would lift the very rule that was met.
import type { Notice, WsArchiveError } from "../report/errors.js";
import { BUSY, isAmong } from "../report/expected.js";
import { formatCount, printable } from "../report/text.js";

const LONGEST_NAME = 200;
const LONGEST_SENTENCE = 600;
const MOST_NAMES = 10;
const MOST_NOTICES = 3;

/**
 * The status that xum's own tool should give for an error text of the adapter's, of which xum passes on nothing else:
 * `active` if a process is still working in the workspace. What xum has put before the text does not matter.
 */
export function statusOfError(text: string): "active" | "error" {
  // The first code is ours. Names, which could imitate one, come only after it.
  const code = /\b([A-Z_]+): (?:"|stopped)/.exec(text)?.[1];
  return BUSY.includes(code ?? "") ? "active" : "error";
}

/** Always in quotes, unlike `quote`. */
export function quoted(text: string, longest = LONGEST_NAME): string {
  return `"${shorten(text, longest, (character) => printable(character.replace(/["\\]/, "\\$&")))}"`;
}

/** For an id or a title that the host or the model itself gave. */
export function bounded(text: string, longest = LONGEST_NAME): string {
  return shorten(text, longest, printable);
}

/** The first few items, as `write` gives them; undefined if there are none. */
export function firstFew(items: readonly string[], write: (item: string) => string): string[] | undefined {
  return items.length === 0 ? undefined : items.slice(0, MOST_NAMES).map((item) => write(item));
}

/** A message holds names, and may hold the words of git or of the system, so all of it is quoted. */
export function describeError(error: WsArchiveError, next = "Tell the user."): string {
  const { code, kind, message } = error;
  if (kind === "aborted") return `${code}: stopped on request. Nothing was lost.`;
  const cause = `${code}: ${quoted(message, LONGEST_SENTENCE)}.`;
  if (kind !== "refused") return `${cause} ${next}`;
  return `${cause} Nothing was changed. ${isAmong(error, BUSY) ? "Try again when that has ended." : "Only the user can settle this."}`;
}

export function describeNotices(notices: Notice[]): string[] {
  const sentences = notices
    .slice(0, MOST_NOTICES)
    .map(({ code, message }) =>
      code === "key-created" || code === "key-not-backed-up"
        ? "Tell the user to back up the archive's key."
        : `Notice: ${quoted(message, LONGEST_SENTENCE)}`,
    );
  const more = notices.length - MOST_NOTICES;
  return more > 0 ? [...sentences, `Further notices: ${formatCount(more)}.`] : sentences;
}

/** Escapes, and drops the middle of what is then too long. No escape is cut in two. */
function shorten(text: string, longest: number, escaped: (character: string) => string): string {
  const take = (characters: string[], room: number): string[] => {
    const pieces = characters.map((character) => escaped(character));
    let used = pieces.join("").length;
    while (used > room) used -= (pieces.pop() as string).length;
    return pieces;
  };
  const whole = text.length <= longest ? [...text].map((character) => escaped(character)).join("") : undefined;
  if (whole !== undefined && whole.length <= longest) return whole;
  const half = Math.floor((longest - 3) / 2);
  const head = take([...text.slice(0, half + 1)], half);
  const tail = take([...text.slice(-half - 1)].reverse(), half).reverse();
  return `${head.join("")}...${tail.join("")}`;
}
