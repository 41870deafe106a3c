// Asking the person at the terminal.
import { createInterface } from "node:readline/promises";
import type { Command } from "commander";
import type { Archiver, CallOptions, WithNotices } from "../index.js";
import { WsArchiveError } from "../report/errors.js";
import { usageError } from "./output.js";
import { openSession, printResult } from "./session.js";

interface Confirmed<R> {
  /** Makes the call. Given the `plan` that was agreed to, it must do no more than that. */
  use(archiver: Archiver, options: CallOptions & { dryRun: boolean }, plan: R | undefined): Promise<R>;
  /** Shows the plan, and returns only if it is empty or a person agrees. */
  ask(plan: R, signal: AbortSignal): Promise<void>;
  print(result: R, wasShown: boolean): void;
}

/** The whole of a command that makes a dry run first and asks, unless it has --dry-run or --yes. */
export async function runConfirmed<R extends WithNotices>(
  command: Command,
  { use, ask, print }: Confirmed<R>,
): Promise<R> {
  const { dryRun = false, yes } = command.opts();
  const session = await openSession(command);
  const call = (dryRun: boolean, plan?: R): Promise<R> =>
    session.call((archiver, options) => use(archiver, { ...options, dryRun }, plan));
  const plan = dryRun || yes ? undefined : await call(true);
  if (plan) await ask(plan, session.signal);
  return printResult(session, await call(dryRun, plan), (result) => print(result, plan !== undefined));
}

/** `act` words what is asked about, as in "deleting 2 snapshots". */
export function requireTerminal(act: string, hint = "add --yes, or --dry-run"): void {
  if (!process.stdin.isTTY || !process.stderr.isTTY)
    throw usageError(`there is no terminal to ask before ${act}`, hint);
}

/** Returns only on a yes. Anything else, the end of input and Ctrl-C included, throws with the words of `declined`. */
export async function confirm(question: string, declined: string, signal: AbortSignal | undefined): Promise<void> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr, terminal: false });
  const ended = new Promise<string>((resolve) => terminal.once("close", () => resolve("")));
  const answer = await Promise.race([terminal.question(`${question} [y/N] `, { signal }).catch(() => ""), ended]);
  terminal.close();
  if (/^\s*y(es)?\s*$/i.test(answer)) return;
  throw new WsArchiveError("ABORTED", declined, "run it again, and answer y");
}
