// Asks git which untracked entries are ignored.
import type { Entry } from "../../snapshot/entry.js";
import { byParent } from "../../system/names.js";
import { eachPaced } from "../../system/threads/pace.js";
import { asInput, gitRecords } from "../run.js";
import type { CheckoutState } from "./types.js";

/** Asking about this many paths costs less than starting git once more. */
const FEW = 2000;
const ROUNDS = 4;

/**
 * The ignored ones among `untracked`, which lists parents first. It asks from the top down, so that an ignored
 * folder answers for everything in it. The folders in `holders` are left out, and what they hold is asked about.
 */
export async function findIgnored(
  checkout: CheckoutState,
  untracked: Entry[],
  holders: Set<string>,
  signal: AbortSignal | undefined,
): Promise<Entry[]> {
  let ignored: Entry[] = [];
  const children = new Map<string, Entry[]>();
  const siblingsOf = byParent((parent) => children.get(parent));
  let level: Entry[] = [];
  let left = 0;
  let hasPipe = false;
  await eachPaced(
    untracked,
    (entry) => {
      const siblings = siblingsOf(entry.path);
      if (entry.type !== "file" && holders.has(entry.path)) return;
      hasPipe ||= entry.type === "fifo" && entry.path.endsWith("/.gitignore");
      (siblings ?? level).push(entry);
      if (entry.type === "folder") children.set(entry.path, []);
      left++;
    },
    signal,
  );
  // Git would wait for ever to read it.
  if (hasPipe) return ignored;

  /** Appends to `list` everything beneath its folders. */
  const descend = (list: Entry[]): Promise<void> =>
    eachPaced(list, (entry) => {
      if (entry.type === "folder") for (const child of children.get(entry.path) ?? []) list.push(child);
    });

  for (let round = 1; level.length > 0; round++) {
    const isLast = left <= FEW || round === ROUNDS;
    if (isLast) await descend(level);
    const matches = await checkIgnore(checkout, level, signal);
    const matched = new Set(matches);
    if (!isLast) await descend(matches);
    ignored = ignored.concat(matches);
    left -= level.length + matches.length - matched.size;
    level = isLast ? [] : level.flatMap((entry) => (matched.has(entry) ? [] : (children.get(entry.path) ?? [])));
  }
  return ignored;
}

async function checkIgnore(
  { gitDir, workTree, record }: CheckoutState,
  entries: Entry[],
  signal: AbortSignal | undefined,
): Promise<Entry[]> {
  const asked = new Map<string, Entry>();
  // The leading dot keeps a name such as `:(glob)x` from being read as a pattern.
  await eachPaced(entries, (entry) => asked.set(`.${entry.path.slice(record.prefix.length)}`, entry), signal);
  const call = { gitDir, workTree, signal, accept: [1], input: asInput(asked.keys(), "\0") };
  const matches: Entry[] = [];
  for await (const paths of gitRecords(["check-ignore", "--no-index", "--stdin", "-z"], call, "\0")) {
    matches.push(...paths.flatMap((path) => asked.get(path) ?? []));
  }
  return matches;
}
