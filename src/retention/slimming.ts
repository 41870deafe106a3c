// A snapshot without its dependency folders. They are recorded as excluded, as if a person had said so at the archive.
import { displayPath, type Entry } from "../snapshot/entry.js";
import { type Dropped, rootAreas } from "../snapshot/manifest.js";
import { isLive } from "../store/checkouts.js";
import { localSnapshotsOf, type SnapshotRecord, type Workspace } from "../store/records.js";
import { parentOf } from "../system/names.js";
import { eachPaced } from "../system/threads/pace.js";
import { findReinstallable } from "../tree/reinstallable.js";
import { type Revision, withLayers } from "./repack/rewrite.js";

export interface Slimming extends Revision {
  /** The dependency folders that lose something, as a person knows them. */
  folders: string[];
  files: number;
  bytes: number;
}

const MOST_PATHS = 100;

/** All of a workspace's snapshots that are in the store, but the checkpoints of one that is still being worked in. */
export function slimmableOf(workspace: Workspace): SnapshotRecord[] {
  const isWorkedIn = workspace.checkouts.some(isLive);
  return localSnapshotsOf(workspace).filter(({ fate }) => fate !== "kept" || !isWorkedIn);
}

/** It changes the entries that it is given. */
export async function planSlimming({ manifest, entries }: Revision, names: readonly string[]): Promise<Slimming> {
  const going = await findReinstallable(entries, names);
  const roots = rootAreas(manifest.roots);
  const kept: Entry[] = [];
  const topmost: string[] = [];
  const droppedFolders = new Set<string>();
  const firstNames = new Map<string, string | undefined>();
  let [files, bytes] = [0, 0];
  await eachPaced(entries, (entry) => {
    const { path, type, link, size, dropped } = entry;
    if (!going.entries.has(entry)) {
      kept.push(entry);
      // A hard link whose first name goes becomes the first name itself.
      if (link === undefined || !firstNames.has(link)) return;
      entry.link = firstNames.get(link);
      if (entry.link !== undefined) return;
      firstNames.set(link, path);
      bytes -= size;
      return;
    }
    if (type === "folder") droppedFolders.add(path);
    else if (link === undefined) firstNames.set(path, undefined);
    if (!dropped && type !== "folder" && type !== "socket") files++;
    if (!dropped && link === undefined) bytes += size;
    // The list would otherwise go on naming every file of every package.
    if (droppedFolders.has(parentOf(path))) return;
    if (!dropped) topmost.push(displayPath(roots, path));
    kept.push({ ...entry, dropped: true, sha256: undefined, offset: undefined, layer: undefined, link: undefined });
  });

  const folders = [...going.folders].map((path) => displayPath(roots, path)).sort();
  const before: Dropped = manifest.dropped ?? { patterns: [], paths: [], files: 0, bytes: 0 };
  const { counts } = manifest;
  const revision = await withLayers({
    entries: kept,
    manifest: {
      ...manifest,
      counts: { ...counts, files: counts.files - files, ignored: counts.ignored - files },
      bytes: manifest.bytes - bytes,
      slimmed: [...new Set([...(manifest.slimmed ?? []), ...folders])],
      dropped: {
        patterns: before.patterns,
        paths: [...new Set([...before.paths, ...topmost])].slice(0, MOST_PATHS),
        files: before.files + files,
        bytes: before.bytes + bytes,
      },
    },
  });
  return { ...revision, folders, files, bytes };
}
