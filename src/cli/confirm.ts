// Asking the person at the terminal.
import { createInterface } from "node:readline/promises";
import { WsArchiveError } from "../report/errors.js";
import { usageError } from "./output.js";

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
