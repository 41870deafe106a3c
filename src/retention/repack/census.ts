// Which content of which layer the snapshots need, read from the snapshots themselves.
import { beginPhase, type Context } from "../../call/context.js";
import { withSnapshot } from "../../call/open.js";
import { isAmong, UNOPENED } from "../../report/expected.js";
import { readEntryRuns } from "../../snapshot/archive-file.js";
import type { Manifest } from "../../snapshot/manifest.js";
import { snapshotFile } from "../../store/layout.js";
import { localSnapshotIdsOf, localSnapshotsOf, type Workspace } from "../../store/records.js";
import { sizeOf } from "../../store/sizes.js";
import * as fs from "../../system/fs.js";
import { journalFinder } from "../deletion.js";
import { possibleSnapshots } from "../unneeded-layers.js";

/** One content in a layer. */
export interface Blob {
  sha256: string;
  offset: number;
  size: number;
}

export interface Stored {
  workspaceId: string;
  snapshotId: string;
  file: string;
}

export interface UsedLayer {
  id: string;
  /** What is needed of it, by hash. */
  blobs: Map<string, Blob>;
  /** The snapshots that need it and can be rewritten. */
  users: Stored[];
  /** Their remotes or repositories. */
  projects: Set<string>;
  /** Whether it must stay as it is, for a snapshot that is missing, busy, or not a plain file of ours. */
  isHeld: boolean;
}

export interface Census {
  layers: Map<string, UsedLayer>;
  /** The size of the snapshots' own files. */
  ownBytes: number;
  /** The files that did not open, and so may need any layer. */
  unreadable: string[];
  /** The snapshots whose record names other layers than their file does. A kill during a repack leaves such. */
  misrecorded: (Stored & { manifest: Manifest })[];
}

/**
 * As the store will be once the files in `going` have gone. With `newestOnly`, a workspace's older snapshots are not
 * read, and seem to need nothing of their layers: such a census is good for an estimate alone.
 */
export async function takeCensus(
  context: Context,
  workspaces: Workspace[],
  { going = new Set(), newestOnly = false }: { going?: ReadonlySet<string> | undefined; newestOnly?: boolean } = {},
): Promise<Census> {
  const { store } = context;
  const census: Census = { layers: new Map(), ownBytes: 0, unreadable: [], misrecorded: [] };
  const ours = new Map<string, Stored & { recorded: string[] | undefined }>();
  const unread = new Set<string>();
  const hasJournal = journalFinder(store);
  for (const workspace of workspaces) {
    const isGoing = (id: string): boolean => going.has(snapshotFile(store, workspace.id, id));
    for (const id of workspace.missing.flatMap(({ id, layers }) => (isGoing(id) ? [] : layers)))
      layerOf(census, id).isHeld = true;
    const staying = localSnapshotsOf(workspace).filter(({ id }) => !isGoing(id));
    for (const { id, layers } of newestOnly ? staying.slice(0, -1) : []) {
      unread.add(snapshotFile(store, workspace.id, id));
      for (const layer of layers) layerOf(census, layer);
    }
    for (const snapshotId of hasJournal(workspace) ? [] : localSnapshotIdsOf(workspace)) {
      const file = snapshotFile(store, workspace.id, snapshotId);
      const recorded = workspace.snapshots.find(({ id }) => id === snapshotId)?.layers;
      if (fs.lstat(file).isFile()) ours.set(file, { workspaceId: workspace.id, snapshotId, file, recorded });
    }
  }

  const files = (await possibleSnapshots(store)).filter((file) => !going.has(file));
  const work = beginPhase(context, "scan", files.length);
  for (const file of files) {
    census.ownBytes += sizeOf(file);
    if (unread.has(file)) continue;
    const stored = ours.get(file);
    try {
      const manifest = await addNeeds(context, census, file, stored);
      if (stored?.recorded && stored.recorded.join() !== manifest.layers.join())
        census.misrecorded.push({ ...stored, manifest });
    } catch (error) {
      if (!isAmong(error, UNOPENED)) throw error;
      census.unreadable.push(file);
    }
    work.advance?.(1, 0);
  }
  return census;
}

/** Adds what one snapshot needs. With no `stored`, it cannot be rewritten. */
export function addNeeds(context: Context, census: Pick<Census, "layers">, file: string, stored?: Stored) {
  return withSnapshot(context, file, async (reader): Promise<Manifest> => {
    const { manifest } = reader;
    const layers = manifest.layers.map((id) => layerOf(census, id));
    if (layers.length === 0) return manifest;
    for await (const run of readEntryRuns(reader.file, context)) {
      for (const { layer, sha256 = "", offset, size } of run) {
        const blobs = layers[layer ?? -1]?.blobs;
        if (offset !== undefined && !blobs?.has(sha256)) blobs?.set(sha256, { sha256, offset, size });
      }
    }
    const shared = manifest.repositories[0]?.shared;
    for (const layer of layers) {
      layer.projects.add(shared?.remote?.url ?? shared?.repository ?? manifest.roots[0]);
      if (stored) layer.users.push(stored);
      else layer.isHeld = true;
    }
    return manifest;
  });
}

function layerOf({ layers }: Pick<Census, "layers">, id: string): UsedLayer {
  const layer = layers.get(id) ?? { id, blobs: new Map(), users: [], projects: new Set(), isHeld: false };
  layers.set(id, layer);
  return layer;
}
