// Everything that is printed passes through here. Results go to stdout; notices and errors go to stderr.
import { type ErrorKind, type Notice, toWsArchiveError, WsArchiveError } from "../report/errors.js";
import { printable } from "../report/text.js";
import { layOutTable, wrap } from "./table.js";

export const EXIT_CODES: Record<ErrorKind, number> = {
  failed: 1,
  usage: 2,
  refused: 3,
  "not-found": 4,
  key: 5,
  damaged: 6,
  aborted: 130,
};

const STYLES = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, cyan: 36 };
export type Style = keyof typeof STYLES;

/** A piece of a line: plain text, or text with a style. */
export type Styled = string | [Style, string];

export type Failure = Pick<WsArchiveError, "code" | "kind" | "message" | "hint" | "paths" | "notices">;

let heldResults: Styled[][] | undefined;

/** Prints a line of a result. All of it is escaped, so that no name or message can drive the terminal. */
export function say(...pieces: Styled[]): void {
  if (heldResults) heldResults.push(pieces);
  else writeLine(process.stdout, pieces);
}

/** As `say`, on stderr. */
export function warn(...pieces: Styled[]): void {
  writeLine(process.stderr, pieces);
}

export function sayJson(value: unknown): void {
  // JSON escapes only the ASCII control characters by itself.
  const escaped = (text: string): string =>
    text.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
  process.stdout.write(`${JSON.stringify(value, null, 2).replace(/[\x7f-\x9f\p{Cf}\p{Zl}\p{Zp}]/gu, escaped)}\n`);
}

/** Prints rows under a heading, fitted to the terminal; a pipe gets every cell whole. `right` names number columns. */
export function sayTable(heading: string[], rows: string[][], right: string[] = [], print = say): void {
  const cells = [heading, ...rows].map((row) => row.map(printable));
  for (const [index, line] of layOutTable(cells, right, roomFor(print)).entries())
    print(index === 0 ? ["bold", line] : line);
}

/** Prints a sentence, broken between words to fit the terminal. A command to paste needs `say`. */
export function sayWrapped(text: string, print = say): void {
  for (const line of wrap(printable(text), roomFor(print))) print(line);
}

/** For --quiet: results are printed only if the command ends in failure, which they then explain. */
export function holdResults(): void {
  const held: Styled[][] = [];
  heldResults = held;
  process.once("exit", (code) => {
    if (code !== 0) for (const pieces of held) writeLine(process.stdout, pieces);
  });
}

export function reportNotices(notices: Notice[]): void {
  for (const { message } of notices) warn(["yellow", "note: "], message);
}

/** Prints an error with its next step, and sets the exit code unless an earlier error has. */
export function reportError(error: unknown, json: boolean): void {
  const failure = asFailure(error);
  reportNotices(failure.notices);
  warn(["red", "error: "], failure.message, failure.kind === "refused" ? "; nothing was changed" : "");
  warn(["cyan", "hint: "], failure.hint);
  if (json) sayJson({ error: failure });
  process.exitCode ||= EXIT_CODES[failure.kind];
}

export function usageError(message: string, hint: string): WsArchiveError {
  return new WsArchiveError("USAGE", message, hint);
}

/** The library is another bundle, so its errors are known by their fields. */
export function asFailure(error: unknown): Failure {
  const known = error as Failure | undefined;
  const { code, kind, message, hint, paths, notices } = known?.kind ? known : toWsArchiveError(error);
  return { code, kind, message, hint, paths, notices };
}

/** A reader such as `head` may leave early. What is under way goes on, unseen, to its safe end. */
export function endQuietlyOnClosedPipe(): void {
  process.stderr.on("error", () => undefined);
  process.stdout.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code === "EPIPE" || error.code === "ERR_STREAM_DESTROYED" || process.exitCode) return;
    warn(["red", "error: "], `cannot write the output: ${error.message}`);
    process.exitCode = EXIT_CODES.failed;
  });
}

function roomFor(print: typeof say): number {
  const stream = print === warn ? process.stderr : process.stdout;
  return stream.isTTY ? stream.columns || 80 : Number.POSITIVE_INFINITY;
}

export function hasColour(stream: NodeJS.WriteStream): boolean {
  return stream.isTTY && !process.env.NO_COLOR && process.env.TERM !== "dumb";
}

function writeLine(stream: NodeJS.WriteStream, pieces: Styled[]): void {
  const colour = hasColour(stream);
  const texts = pieces.map((piece) => {
    if (typeof piece === "string") return printable(piece);
    return colour ? `\x1b[${STYLES[piece[0]]}m${printable(piece[1])}\x1b[0m` : printable(piece[1]);
  });
  stream.write(`${texts.join("")}\n`);
}
