// Asking the person at the terminal.
import { createInterface } from "node:readline/promises";

export function canAsk(): boolean {
  return process.stdin.isTTY && process.stderr.isTTY;
}

/** Anything but a yes, the end of input and Ctrl-C included, is a no. */
export async function confirm(question: string, signal: AbortSignal | undefined): Promise<boolean> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr, terminal: false });
  const ended = new Promise<string>((resolve) => terminal.once("close", () => resolve("")));
  const answer = await Promise.race([terminal.question(`${question} [y/N] `, { signal }).catch(() => ""), ended]);
  terminal.close();
  return /^\s*y(es)?\s*$/i.test(answer);
}
