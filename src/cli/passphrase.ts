// Passphrases come from a file that the environment names, or else from the terminal. Never from an argument or
// from the environment itself, which other processes can see.
import { on } from "node:events";
import { createReadStream, openSync } from "node:fs";
import { addAbortSignal, type Readable } from "node:stream";
import { ReadStream } from "node:tty";
import { expandHome } from "../call/settings.js";
import type { ErrorCode } from "../index.js";
import { quote } from "../report/text.js";
import { decodeSaved } from "../system/saved.js";

const FILE = "WS_ARCHIVE_PASSPHRASE_FILE";
const NEW_FILE = "WS_ARCHIVE_NEW_PASSPHRASE_FILE";
const LARGEST_INPUT = 1024 * 1024;

/** What has been typed so far, and whether the person has ended the line or given up. */
export interface Typing {
  text: string;
  end?: "entered" | "cancelled";
}

/** The archiver's `passphrase`. It asks once for each key file; `beforePrompt` clears the line. */
export function passphraseSource(signal: AbortSignal, beforePrompt?: () => void): (file: string) => Promise<string> {
  const answers = new Map<string, Promise<string>>();
  async function ask(file: string): Promise<string> {
    if (process.env[FILE]) return readPassphraseFile(FILE, signal);
    beforePrompt?.();
    const hint = `run it at a terminal, or name a file that holds the passphrase in ${FILE}`;
    const answer = await prompt(`Passphrase for ${quote(file)}: `, signal);
    return answer ?? fail("KEY_LOCKED", `the key ${quote(file)} needs its passphrase`, hint);
  }
  return (file) => {
    // The named file may be a pipe, which can be read only once.
    const name = process.env[FILE] ? "" : file;
    const answer = answers.get(name) ?? ask(file);
    answers.set(name, answer);
    return answer;
  };
}

export async function askNewPassphrase(signal?: AbortSignal): Promise<string> {
  const variable = [NEW_FILE, FILE].find((name) => process.env[name]);
  if (variable) return readPassphraseFile(variable, signal);
  const first = await prompt("New passphrase: ", signal);
  if (first === undefined) {
    return fail("USAGE", "there is no terminal to ask for a passphrase", `name a file that holds it in ${FILE}`);
  }
  if (first === "" || (await prompt("Once more: ", signal)) === first) return first;
  return fail("USAGE", "the two passphrases differ; nothing was changed", "run it again");
}

/** All of a small input, or undefined if it is too large to be a key or a passphrase. */
export async function readSmall(stream: Readable, signal?: AbortSignal): Promise<Buffer | undefined> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of signal ? addAbortSignal(signal, stream) : stream) {
    size += chunk.length;
    if (size > LARGEST_INPUT) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** The line editing that a terminal does by itself when it echoes. */
export function typeKeys(before: string, keys: string): Typing {
  let text = before;
  // biome-ignore lint/suspicious/noControlCharactersInRegex: arrow keys and paste markers are escape sequences
  for (const key of keys.replace(/\x1b(\[[0-?]*[ -/]*[@-~]|O.)/g, "")) {
    if (key === "\r" || key === "\n") return { text, end: "entered" };
    if (key === "\x03" || (key === "\x04" && text === "")) return { text: "", end: "cancelled" };
    if (key === "\x7f" || key === "\b") text = text.replace(/.$/su, "");
    else if (key === "\x15") text = "";
    else if (key === "\x17") text = text.replace(/\S*\s*$/, "");
    else if (key >= " " || key === "\t") text += key;
  }
  return { text };
}

/** The first line, with its spaces. */
async function readPassphraseFile(variable: string, signal?: AbortSignal): Promise<string> {
  const path = expandHome(process.env[variable] as string);
  // The path is not repeated: by a slip, it may be the passphrase.
  const hint = "set it to the path of a file whose first line is the passphrase";
  const unusable = (problem: string) => fail("KEY_LOCKED", `the file that ${variable} names ${problem}`, hint);
  const bytes = await readSmall(createReadStream(path), signal).catch((error) => {
    if (signal?.aborted) throw error;
    return unusable(`cannot be read (${error.code})`);
  });
  if (bytes === undefined) return unusable("is too large");
  return decodeSaved(bytes).split("\n", 1)[0] || unusable("has an empty first line");
}

/** Reads a line without echo from the terminal itself, so that stdin stays free. Undefined if there is none. */
async function prompt(question: string, signal?: AbortSignal): Promise<string | undefined> {
  const terminal = openTerminal();
  if (terminal === undefined) return undefined;
  let typing: Typing = { text: "" };
  try {
    // Echo goes off before the question shows, or a quick answer would be seen.
    terminal.setRawMode(true).setEncoding("utf8");
    process.stderr.write(question);
    for await (const [keys] of on(terminal, "data", { signal, close: ["end"] })) {
      typing = typeKeys(typing.text, keys);
      if (typing.end) break;
    }
  } finally {
    terminal.setRawMode(false).destroy();
    process.stderr.write("\n");
  }
  if (typing.end === "entered") return typing.text;
  return fail("ABORTED", "no passphrase was given; nothing was lost", "run it again when ready");
}

function openTerminal(): ReadStream | undefined {
  try {
    return process.stderr.isTTY ? new ReadStream(openSync("/dev/tty", "r")) : undefined;
  } catch {
    return undefined;
  }
}

/** These errors pass through the library, which keeps only its own as they are. */
async function fail(code: ErrorCode, message: string, hint: string): Promise<never> {
  const { WsArchiveError } = await import("../index.js");
  throw new WsArchiveError(code, message, hint);
}
