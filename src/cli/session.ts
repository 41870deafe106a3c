// What every command shares: its common options, an archiver, Ctrl-C, the progress bar and --json.
import type { Command } from "commander";
import type { Archiver, CallOptions, Progress, WithNotices } from "../index.js";
import { shellWord } from "../report/text.js";
import { reportNotices, sayJson, warn } from "./output.js";
import { passphraseSource } from "./passphrase.js";
import { createProgressBar } from "./progress.js";

export interface Session {
  archiver: Archiver;
  json: boolean;
  signal: AbortSignal;
  /** Makes a library call that Ctrl-C stops and that the progress bar follows. */
  call<R>(use: (archiver: Archiver, options: CallOptions) => Promise<R>): Promise<R>;
}

export interface CommonFlags {
  json?: boolean;
  quiet?: boolean;
  store?: string;
  identity?: string;
}

type Example = [command: string, meaning: string];

const HELP_WIDTH = 80;
const examplesByCommand = new WeakMap<Command, Example[]>();

export function withExamples(command: Command, examples: Example[]): Command {
  examplesByCommand.set(command, examples);
  const width = Math.max(...examples.map(([text]) => text.length));
  const beside = examples.map(([text, meaning]) => `  ${text.padEnd(width)}  # ${meaning}`);
  const above = examples.map(([text, meaning]) => `  # ${meaning}\n  ${text}`);
  const lines = beside.every((line) => line.length <= HELP_WIDTH) ? beside : above;
  return command.addHelpText("after", `\nExamples:\n${lines.join("\n")}`);
}

export function examplesOf(command: Command): Example[] {
  return examplesByCommand.get(command) ?? [];
}

/** An `unattended` command runs beneath a program that owns the terminal, so it draws no bar and asks nothing there. */
export async function openSession(command: Command, { unattended = false } = {}): Promise<Session> {
  const { json = false, quiet, store, identity } = command.optsWithGlobals<CommonFlags>();
  const { createArchiver } = await import("../index.js");
  const bar = quiet || unattended ? undefined : createProgressBar();
  const stop = new AbortController();
  const canUnlock = !unattended || process.env.WS_ARCHIVE_PASSPHRASE_FILE;
  const passphrase = canUnlock ? passphraseSource(stop.signal, bar?.clear) : undefined;
  const archiver = createArchiver({ store, identity, passphrase });
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
    // Only once: a second signal kills, which the journal makes safe too.
    process.once(name, () => {
      bar?.clear();
      warn("stopping at the next safe point");
      stop.abort();
    });
  }
  function onProgress(progress: Progress): void {
    if (progress.waitingFor === undefined) bar?.update(progress);
    else {
      bar?.clear();
      warn(`waiting for ${progress.waitingFor}`);
    }
    collectEagerlyIfLarge(progress);
  }
  const options: CallOptions = { signal: stop.signal, onProgress };
  return { archiver, json, signal: stop.signal, call: (use) => use(archiver, options).finally(bar?.clear) };
}

/** The whole of a command that makes one call. */
export async function runCall<R extends WithNotices>(
  command: Command,
  use: (archiver: Archiver, options: CallOptions) => Promise<R>,
  print: (result: R) => void,
): Promise<R> {
  const session = await openSession(command);
  return printResult(session, await session.call(use), print);
}

/** Prints a result as JSON or with `print`, and then its notices. */
export function printResult<R extends WithNotices>({ json }: Session, result: R, print: (result: R) => void): R {
  if (json) sayJson(result);
  else print(result);
  reportNotices(result.notices);
  return result;
}

/** The --store and --identity that were given, for a command that is offered as the next step. */
export function placeWords(command: Command): string[] {
  const flags = command.optsWithGlobals<CommonFlags>();
  return (["store", "identity"] as const).flatMap((name) =>
    flags[name] === undefined ? [] : [`--${name}`, flags[name]],
  );
}

/** The command that restores a workspace from the same store. */
export function unarchiveWords(command: Command, workspaceId: string, ...options: string[]): string {
  const all = [...options, ...placeWords(command)];
  const words = workspaceId.startsWith("-") ? [...all, "--", workspaceId] : [workspaceId, ...all];
  return `ws-unarchive ${words.map(shellWord).join(" ")}`;
}

// On a machine with much memory, V8 lets the heap grow to four times its live size before it collects, and gives the
// young generation 32 MB. The commands own their process and can ask for less; the library cannot.
/** Changing a flag voids the runtime's cache of compiled code, which a small job would feel. */
const MANY_FILES = 8000;

/** Call it again and again: each new thread resets the second flag. */
function collectEagerlyIfLarge({ files, totalFiles }: Progress): void {
  if (Math.max(files, totalFiles) < MANY_FILES || process.versions.bun) return;
  process.getBuiltinModule("node:v8").setFlagsFromString("--heap-growing-percent=35 --semi-space-growth-factor=1");
}
