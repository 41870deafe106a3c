// On a disk that folds case or Unicode form, the index may spell a path otherwise than the folder lists it.
import { UNREACHABLE, unless } from "../../report/expected.js";
import type { Entry } from "../../snapshot/entry.js";
import * as fs from "../../system/fs.js";
import { foldName, isPlainRelative } from "../../system/names.js";
import { eachPaced } from "../../system/threads/pace.js";
import { isOn } from "../files/config.js";
import type { CheckoutState, Known } from "./types.js";

/**
 * Renames the keys of `known` to the entries that they stand for. Two spellings match if the disk finds the one under
 * the other, which is what git goes by, or if `core.ignoreCase` or `core.precomposeUnicode` says that they do.
 */
export async function matchSpellings(
  { record, workTree, repository: { settings } }: CheckoutState,
  known: Map<string, Known>,
  own: Entry[],
  signal: AbortSignal | undefined,
): Promise<void> {
  const isTracked = (versions: Known | undefined): boolean => Boolean(versions?.index || versions?.conflict);
  const unmatched = new Set<string>();
  await eachPaced(known, ([path, versions]) => isTracked(versions) && unmatched.add(path), signal);
  await eachPaced(own, ({ path }) => unmatched.delete(path), signal);
  if (unmatched.size === 0) return;

  const [ignoresCase, composes] = [isOn(settings, "core.ignorecase"), isOn(settings, "core.precomposeunicode")];
  const asGitSees = (path: string): string => {
    const composed = composes ? path.normalize("NFC") : path;
    return ignoresCase ? composed.toLowerCase() : composed;
  };
  const isOnDisk = (path: string): boolean =>
    isPlainRelative(path) &&
    unless(UNREACHABLE, () => fs.lstat(workTree + path.slice(record.prefix.length))) !== undefined;
  const byFold = new Map<string, string[]>();
  await eachPaced(
    unmatched,
    (path) => byFold.set(foldName(path), [...(byFold.get(foldName(path)) ?? []), path]),
    signal,
  );

  function match({ path }: Entry): void {
    for (const spelling of byFold.get(foldName(path)) ?? []) {
      const versions = known.get(spelling);
      if (!versions) continue;
      if (isTracked(known.get(path))) {
        // The index has both README and readme, and the disk one file for the two: neither is deleted.
        if (versions.index?.oid === versions.head?.oid && isOnDisk(spelling)) known.delete(spelling);
      } else if (asGitSees(spelling) === asGitSees(path) || isOnDisk(spelling)) {
        known.set(path, { ...versions, head: versions.head ?? known.get(path)?.head });
        known.delete(spelling);
      }
    }
  }
  await eachPaced(own, match, signal);
}
