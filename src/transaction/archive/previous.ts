// What the checkout's last snapshot can tell a new capture: the hashes of files that have not changed since, and
// whether anything has changed at all. One pass over its entry list serves both.
import type { Context } from "../../call/context.js";
import { findLayerFor } from "../../call/open.js";
import { codeOf, WsArchiveError } from "../../report/errors.js";
import { readEntryRuns, type Unwrap } from "../../snapshot/archive-file.js";
import type { Area, Entry } from "../../snapshot/entry.js";
import type { Manifest } from "../../snapshot/manifest.js";
import { SnapshotReader } from "../../snapshot/reader.js";
import { checkoutAt } from "../../store/checkouts.js";
import { hasStamps, readStamps } from "../../store/hashes.js";
import { snapshotFile } from "../../store/layout.js";
import { lastSnapshot } from "../../store/order.js";
import { readWorkspace } from "../../store/records.js";
import * as fs from "../../system/fs.js";
import { eachPaced, filterPaced } from "../../system/threads/pace.js";
import { dependencyTest } from "../../tree/dependencies.js";
import { matcherOf } from "../knowledge.js";
import type { Inspection } from "./inspect.js";
import { type Comparison, compareWith } from "./unchanged.js";

export interface Previous {
  /** The layers that the `layer` of a remembered entry refers to. */
  layers: string[];
  /** The last snapshot, if it was asked for and the checkout equals it. */
  equal?: Manifest | undefined;
}

interface Question {
  workspaceId: string;
  inspection: Inspection;
  unwrap: Unwrap;
  ifChanged: boolean;
  /** Before a removal or a replacement, all but the dependency folders is read again. */
  onlyDependencies: boolean;
}

/** Sets `sha256` on the files that need not be read, and `layer` and `offset` on those that a layer holds. */
export async function consultPrevious(context: Context, question: Question): Promise<Previous> {
  const { workspaceId, inspection, unwrap } = question;
  const workspace = readWorkspace(context.store, workspaceId);
  const snapshotId = checkoutAt(workspace, (inspection.areas[0] as Area).location)?.snapshotId;
  const mayBeEqual =
    question.ifChanged && workspace.unrecorded.length === 0 && snapshotId === lastSnapshot(workspace.snapshots)?.id;
  if (snapshotId === undefined || !(mayBeEqual || hasStamps(context.store, workspaceId))) return { layers: [] };
  const file = snapshotFile(context.store, workspaceId, snapshotId);
  try {
    return await SnapshotReader.with(
      file,
      { unwrap, layerFile: findLayerFor(context, file), work: context },
      (reader) => readPrevious(context, question, reader, mayBeEqual ? compareWith(reader, inspection) : undefined),
    );
  } catch (error) {
    const isUnusable = error instanceof WsArchiveError && ["damaged", "key"].includes(error.kind);
    if (!isUnusable && !fs.isMissing(error) && !["ACTIVE", "NEWER_FORMAT"].includes(codeOf(error) ?? "")) throw error;
    await forgetPlaces(inspection.entries);
    return { layers: [] };
  }
}

/**
 * Gives every entry a ctime that no file has, so that it is compared by content, except the files in dependency folders
 * that are remembered as they are listed. False, with nothing changed, if nothing is remembered of this snapshot.
 */
export async function distrustUnremembered(
  context: Context,
  reader: SnapshotReader,
  listed: Entry[],
): Promise<boolean> {
  const { workspace: workspaceId, roots } = reader.manifest;
  const stamps = await readStamps({
    store: context.store,
    workspaceId,
    snapshot: reader.file,
    location: roots[0] as string,
  });
  if (!stamps) return false;
  const isDependency = dependencyTest(context.settings.sharedFolders);
  await eachPaced(listed.entries(), ([index, entry]) => {
    const isRemembered = stamps[2 * index] === entry.ino && stamps[2 * index + 1] === entry.ctime;
    if (!isDependency(entry) || !isRemembered) entry.ctime = -1;
  });
  return true;
}

/** Makes entries as the walk left them, so that they are read again. */
export function forgetPlaces(entries: Entry[]): Promise<void> {
  return eachPaced(entries, (entry) => {
    entry.sha256 = entry.layer = entry.offset = undefined;
  });
}

async function readPrevious(
  context: Context,
  { workspaceId, inspection, onlyDependencies }: Question,
  reader: SnapshotReader,
  comparison: Comparison | undefined,
): Promise<Previous> {
  const { entries, areas } = inspection;
  const location = (areas[0] as Area).location;
  const stamps = await readStamps({ store: context.store, workspaceId, snapshot: reader.file, location });
  if (!stamps && !comparison) return { layers: [] };
  const files = onlyDependencies ? await filterPaced(entries, dependencyTest(context.settings.sharedFolders)) : entries;
  const match = stamps && (await matcherOf(stamps, files));
  for await (const run of readEntryRuns(reader.file, context)) {
    for (const saved of run) {
      const file = match?.(saved);
      if (file) {
        file.sha256 = saved.sha256;
        file.layer = saved.layer;
        file.offset = saved.layer === undefined ? undefined : saved.offset;
      }
      comparison?.see(saved);
    }
  }
  const isEqual = await comparison?.conclude(context, workspaceId);
  return { layers: reader.manifest.layers, equal: isEqual ? reader.manifest : undefined };
}
