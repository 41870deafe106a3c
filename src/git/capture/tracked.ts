// A checkout's index and HEAD's tree, read once for both the classification and the pack.
import type { GitVersion } from "../../snapshot/entry.js";
import { Malformed } from "../files/bytes.js";
import { FOLDER, readIndex } from "../files/index-file.js";
import { complaintOf, type GitCall, gitRecords } from "../run.js";
import { together } from "../together.js";
import type { CheckoutState, Tracked } from "./types.js";

export async function readTracked(checkout: CheckoutState, signal: AbortSignal | undefined): Promise<Tracked> {
  checkout.tracked ??= await read(checkout, signal);
  return checkout.tracked;
}

async function read({ gitDir, record }: CheckoutState, signal: AbortSignal | undefined): Promise<Tracked> {
  let problem: string | undefined;
  const note = (error: unknown): undefined => {
    problem = error instanceof Malformed ? `the index is not valid: ${error.message}` : complaintOf(error);
    if (problem === undefined) throw error;
  };
  const [head, index] = await together([
    record.head === undefined ? undefined : listTree({ gitDir, signal }, record.head).catch(note),
    readIndex(gitDir, record.objectFormat, signal).catch(note),
  ]);
  return { index, head: head ?? new Map(), problem };
}

export async function listTree(call: GitCall, tree: string): Promise<Map<string, GitVersion>> {
  const paths = new Map<string, GitVersion>();
  for await (const lines of gitRecords(["ls-tree", "-r", "-t", "-z", "--full-tree", tree], call, "\0")) {
    for (const line of lines) {
      const tab = line.indexOf("\t");
      const mode = line.startsWith("04") ? FOLDER : line.slice(0, 6);
      paths.set(line.slice(tab + 1), { mode, oid: line.slice(line.lastIndexOf(" ", tab) + 1, tab) });
    }
  }
  return paths;
}
