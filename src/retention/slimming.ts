// A snapshot without its disposable files. They are recorded as excluded, as if a person had said so at the archive.
import { type Area, displayPath, type Entry } from "../snapshot/entry.js";
import { type Dropped, rootAreas } from "../snapshot/manifest.js";
import type { SnapshotReader } from "../snapshot/reader.js";
import type { Revision } from "../snapshot/rewrite.js";
import { isLive } from "../store/checkouts.js";
import { localSnapshotsOf, type SnapshotRecord, type Workspace } from "../store/records.js";
import { isWithin, parentOf } from "../system/names.js";
import { eachPaced } from "../system/threads/pace.js";
import { markExcluded } from "../tree/exclude.js";
import { disposableInSnapshot } from "../work/disposable/index.js";
import { withLayers } from "./repack/rewrite.js";

export interface Slimming extends Revision {
  /** The tools' folders that lose something, and the topmost paths that patterns take, as a person knows them. */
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

/** `exclude` has a person's patterns for further ignored files. */
export async function planSlimming(reader: SnapshotReader, exclude: string[]): Promise<Slimming> {
  const { manifest } = reader;
  const entries = await reader.entries();
  const roots = rootAreas(manifest.roots);
  const going = await disposableInSnapshot(reader, entries);
  const excluded = await findExcluded(roots, entries, exclude);
  await eachPaced(excluded, (entry) => going.entries.add(entry));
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
  const named = topmost.filter((path) => exclude.length > 0 && !folders.some((folder) => isWithin(path, folder)));
  const before: Dropped = manifest.dropped ?? { patterns: [], paths: [], files: 0, bytes: 0 };
  const { counts } = manifest;
  const revision = await withLayers({
    entries: kept,
    manifest: {
      ...manifest,
      counts: { ...counts, files: counts.files - files, ignored: counts.ignored - files },
      bytes: manifest.bytes - bytes,
      linkedBytes: manifest.linkedBytes && Math.max(0, manifest.linkedBytes - bytes),
      slimmed: folders.length > 0 ? [...new Set([...(manifest.slimmed ?? []), ...folders])] : manifest.slimmed,
      dropped: {
        patterns: [...new Set([...before.patterns, ...exclude])],
        paths: [...new Set([...before.paths, ...topmost])].slice(0, MOST_PATHS),
        files: before.files + files,
        bytes: before.bytes + bytes,
      },
    },
  });
  return { ...revision, folders: [...folders, ...named.slice(0, MOST_PATHS)], files, bytes };
}

async function findExcluded(roots: Area[], entries: Entry[], patterns: string[]): Promise<Entry[]> {
  if (patterns.length === 0) return [];
  const marked: Entry[] = [];
  await eachPaced(entries, (entry) => marked.push({ ...entry }));
  const deleted = entries.filter(({ type }) => type === "deleted");
  await markExcluded(roots, marked, patterns, deleted);
  return entries.filter(({ staged }, at) => marked[at]?.dropped && !staged);
}
