// A snapshot as a restore brings it back.
import { staleLocks } from "../../git/index.js";
import type { Entry } from "../../snapshot/entry.js";
import type { Manifest } from "../../snapshot/manifest.js";
import type { SnapshotReader } from "../../snapshot/reader.js";
import { filterPaced } from "../../system/threads/pace.js";

export interface Wanted {
  manifest: Manifest;
  /** The lock files that a git which was long dead had left. They would block git again. */
  locks: Entry[];
  /** The entry list without those. */
  entries: Entry[];
}

export async function readWanted(reader: SnapshotReader): Promise<Wanted> {
  const { manifest } = reader;
  const listed = await reader.entries();
  const locks = await staleLocks(manifest.repositories, listed, manifest.createdAt);
  const entries = locks.length === 0 ? listed : await filterPaced(listed, (entry) => !locks.includes(entry));
  return { manifest, locks, entries };
}
