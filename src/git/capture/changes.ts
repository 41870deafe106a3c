// Compares tracked entries with the index.
import { createHash } from "node:crypto";
import type { Entry } from "../../snapshot/entry.js";
import type { ObjectFormat } from "../../snapshot/git-record.js";
import { encodeName } from "../../system/names.js";
import { eachPaced } from "../../system/threads/pace.js";
import { isOn } from "../files/config.js";
import { GITLINK, type IndexEntry } from "../files/index-file.js";
import { presentObjects } from "../files/refs.js";
import { asInput, gitLines } from "../run.js";
import type { CheckoutState, GitState } from "./types.js";

/** The blob ids of regular files, with no filter applied. */
export type HashBlobs = (files: Entry[], algorithm: ObjectFormat) => Promise<string[]>;

export interface Pair {
  entry: Entry;
  cached: IndexEntry;
}

const LINK = "120000";
const LOW_BITS = 2 ** 32;

/** The entries that differ from the index. Only files that its stat data does not settle are read. */
export async function findChanged(
  state: GitState,
  checkout: CheckoutState,
  pairs: Pair[],
  indexTime: number,
  hashBlobs: HashBlobs,
  signal: AbortSignal | undefined,
): Promise<Set<Entry>> {
  const { settings, objectFormat } = checkout.repository;
  const hasModes = isOn(settings, "core.filemode", true);
  const hasLinks = isOn(settings, "core.symlinks", true);
  const changed = new Set<Entry>();
  const unsettled: Pair[] = [];

  function differs({ entry, cached }: Pair): boolean | undefined {
    if (cached.intentToAdd) return true;
    if (cached.mode === GITLINK) {
      const head = state.record.find(({ prefix }) => prefix === entry.path)?.head;
      return entry.type !== "folder" || (head !== undefined && head !== cached.oid);
    }
    if (entry.type === "symlink") return cached.mode !== LINK || linkBlob(entry, objectFormat) !== cached.oid;
    if (entry.type !== "file") return true;
    const mode = entry.mode & 0o100 ? "100755" : "100644";
    if (cached.mode === LINK ? hasLinks : hasModes && mode !== cached.mode) return true;
    // Git writes a size of 0 where it has not looked.
    if (cached.size !== entry.size % LOW_BITS) return cached.size === 0 ? undefined : true;
    const isSameFile = cached.ctime === entry.ctime && cached.ino === entry.ino % LOW_BITS;
    return isSameFile && cached.mtime === entry.mtime && entry.mtime < indexTime ? false : undefined;
  }

  await eachPaced(
    pairs,
    (pair) => {
      const answer = differs(pair);
      if (answer === undefined) unsettled.push(pair);
      else if (answer) changed.add(pair.entry);
    },
    signal,
  );
  if (unsettled.length === 0) return changed;
  const files = unsettled.map(({ entry }) => entry);
  const oids = await hashBlobs(files, objectFormat);
  const different = unsettled.filter(({ cached }, at) => oids[at] !== cached.oid);
  const converted = await findConverted(checkout, different, signal);
  for (const pair of different) if (!converted.has(pair)) changed.add(pair.entry);
  return changed;
}

function linkBlob(entry: Entry, format: ObjectFormat): string {
  const target = encodeName(entry.target ?? "");
  return createHash(format).update(`blob ${target.length}\0`).update(target).digest("hex");
}

/**
 * A file that went through a filter or a line-ending conversion never hashes to its blob. It shows by a blob of
 * another size, and counts as unchanged if it has the size and mtime that git saw, as it does after a restore.
 */
async function findConverted(
  { gitDir, repository }: CheckoutState,
  pairs: Pair[],
  signal: AbortSignal | undefined,
): Promise<Set<Pair>> {
  const untouched = pairs.filter(({ entry, cached }) => cached.mtime === entry.mtime && cached.size === entry.size);
  const wanted = untouched.map(({ cached }) => cached.oid);
  const oids = await presentObjects({ gitDir, signal }, repository.partial, wanted);
  if (oids.length === 0) return new Set();
  const args = ["cat-file", "--batch-check=%(objectsize)", "--buffer"];
  const lines = await gitLines(args, { gitDir, signal, input: asInput(oids) });
  const sizes = new Map(oids.map((oid, at) => [oid, Number(lines[at])]));
  return new Set(untouched.filter(({ entry, cached }) => (sizes.get(cached.oid) ?? entry.size) !== entry.size));
}
