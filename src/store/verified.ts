// The digests that layers' files had when all their content was verified, the most recent first.
// Losing them costs time, never data: a layer whose digest is not here is unpacked and verified again.
import { isText, listOf } from "../system/shape.js";
import { readCache, writeCache } from "./cache.js";

const MOST_DIGESTS = 500;

export function verifiedDigests(store: string): string[] {
  return readCache(store, "verified", listOf(isText)) ?? [];
}

export function noteVerified(store: string, digests: string[]): void {
  const known = verifiedDigests(store);
  const recent = known.slice(0, MOST_DIGESTS / 2);
  if (digests.some((digest) => !recent.includes(digest)))
    writeCache(store, "verified", [...new Set([...digests, ...known])].slice(0, MOST_DIGESTS));
}
