// A snapshot as a restore brings it back.
import type { Context } from "../../call/context.js";
import { manifestNow } from "../../call/moved.js";
import { withSnapshot } from "../../call/open.js";
import { staleLocks } from "../../git/index.js";
import { fetchIfOffloaded } from "../../mirror/offloaded.js";
import { damaged } from "../../report/errors.js";
import type { Entry } from "../../snapshot/entry.js";
import { mapRepositories } from "../../snapshot/git-record.js";
import type { Manifest } from "../../snapshot/manifest.js";
import type { SnapshotReader } from "../../snapshot/reader.js";
import type { JournalHead } from "../../store/journal.js";
import * as fs from "../../system/fs.js";
import { filterPaced } from "../../system/threads/pace.js";
import type { PathMap } from "./places.js";

/** Which snapshot of which workspace is restored, and where. */
export type Target = Pick<JournalHead, "workspaceId" | "snapshotId" | "paths">;

export interface Source extends Target {
  file: string;
  map?: PathMap | undefined;
}

export interface Wanted {
  /** With each repository where it is now. */
  manifest: Manifest;
  /** The lock files that a git which was long dead had left. They would block git again. */
  locks: Entry[];
  /** The entry list without those. */
  entries: Entry[];
}

/** The snapshot to go back to. */
export interface Destination extends Source {
  reader: SnapshotReader;
  wanted: Wanted;
  /** Only these entries, with what is in them, and no git state. */
  only?: string[] | undefined;
  /** Of those, only what is missing, and nothing in a git directory. */
  onlyMissing?: boolean | undefined;
}

export async function withSource<T>(
  context: Context,
  { workspaceId, snapshotId, file, paths, map }: Source,
  use: (reader: SnapshotReader, manifest: Manifest) => Promise<T>,
): Promise<T> {
  if (!fs.exists(file)) await fetchIfOffloaded(context, workspaceId, snapshotId);
  return withSnapshot(context, file, (reader) => {
    const manifest = manifestNow(context, reader.manifest);
    if (manifest.roots.length !== paths.length) throw damaged("it is not the snapshot that its record describes");
    return use(reader, map ? { ...manifest, repositories: mapRepositories(manifest.repositories, map) } : manifest);
  });
}

export function withDestination<T>(
  context: Context,
  source: Source,
  use: (destination: Destination) => Promise<T>,
): Promise<T> {
  return withSource(context, source, async (reader, manifest) =>
    use({ ...source, reader, wanted: await readWanted(reader, manifest) }),
  );
}

export async function readWanted(reader: SnapshotReader, manifest = reader.manifest): Promise<Wanted> {
  const listed = await reader.entries();
  const locks = await staleLocks(manifest.repositories, listed, manifest.createdAt);
  const entries = locks.length === 0 ? listed : await filterPaced(listed, (entry) => !locks.includes(entry));
  return { manifest, locks, entries };
}
