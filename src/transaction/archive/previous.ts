// What the checkout's last snapshot tells a checkpoint: whether anything has changed, and the hashes of the files that
// have not. A write through a mapping can leave all times as they were, so nothing that removes or replaces asks here.
import { beginPhase, type Context } from "../../call/context.js";
import { findLayerFor } from "../../call/open.js";
import type { Keyring } from "../../keys/index.js";
import { codeOf, WsArchiveError } from "../../report/errors.js";
import { readEntryRuns } from "../../snapshot/archive-file.js";
import { type Area, type Entry, hasOwnContent } from "../../snapshot/entry.js";
import type { Manifest } from "../../snapshot/manifest.js";
import { SnapshotReader } from "../../snapshot/reader.js";
import { checkoutAt } from "../../store/checkouts.js";
import { snapshotFile } from "../../store/layout.js";
import { lastSnapshot } from "../../store/order.js";
import { readWorkspace, type SnapshotRecord } from "../../store/records.js";
import * as fs from "../../system/fs.js";
import { bootId } from "../../system/platform/disks.js";
import { eachPaced, filterPaced } from "../../system/threads/pace.js";
import { hasTrueTimes, isSettled } from "../../tree/compare.js";
import { hashEntries } from "../../tree/read-file.js";
import { type Inspection, isMemberOnly } from "./inspect.js";
import { verifyContent } from "./read-back.js";
import { isAsRecorded, likenessOf } from "./unchanged.js";

export interface Previous {
  /** The layers that the `layer` of a remembered entry refers to. */
  layers: string[];
  /** The last snapshot, if the checkout equals it and it still reads back. */
  equal?: SnapshotRecord | undefined;
}

/** Sets `sha256` on the files that need not be read, and `layer` and `offset` on those that a layer holds. */
export async function consultPrevious(
  context: Context,
  keyring: Keyring,
  workspaceId: string,
  inspection: Inspection,
): Promise<Previous> {
  const workspace = readWorkspace(context.store, workspaceId);
  const snapshotId = checkoutAt(workspace, (inspection.areas[0] as Area).location)?.snapshotId;
  if (snapshotId === undefined) return { layers: [] };
  const last = workspace.unrecorded.length === 0 ? lastSnapshot(workspace.snapshots) : undefined;
  const candidate = last?.id === snapshotId ? last : undefined;
  const file = snapshotFile(context.store, workspaceId, snapshotId);
  try {
    if (keyring.locked) {
      const isEqual = candidate && (await isAsRecorded(context, inspection, file, candidate));
      return { layers: [], equal: isEqual ? candidate : undefined };
    }
    const options = { unwrap: keyring.open, layerFile: findLayerFor(context, file), work: context };
    return await SnapshotReader.with(file, options, async (reader) => {
      const isEqual = await recall(context, reader, inspection, candidate !== undefined);
      return { layers: reader.manifest.layers, equal: isEqual ? candidate : undefined };
    });
  } catch (error) {
    const isUnusable = error instanceof WsArchiveError && ["damaged", "key"].includes(error.kind);
    if (!isUnusable && !fs.isMissing(error) && !["ACTIVE", "NEWER_FORMAT"].includes(codeOf(error) ?? "")) throw error;
    await forgetPlaces(inspection.entries);
    return { layers: [] };
  }
}

/** For the manifest. The boot counts because a power cut can keep a file's times and lose its content. */
export async function timesOf({ areas, entries, held }: Inspection): Promise<Manifest["times"]> {
  const boot = await bootId();
  if (boot === undefined || !held || !hasTrueTimes(areas)) return undefined;
  return { boot, held: (await filterPaced(entries, ({ ino }) => held.has(ino))).map(({ ino }) => ino) };
}

/** Makes entries as the walk left them, so that they are read again. */
export function forgetPlaces(entries: Entry[]): Promise<void> {
  return eachPaced(entries, (entry) => {
    entry.sha256 = entry.layer = entry.offset = undefined;
  });
}

/** One pass over the snapshot's list. Returns whether the checkout equals it. */
async function recall(
  context: Context,
  reader: SnapshotReader,
  inspection: Inspection,
  mayBeEqual: boolean,
): Promise<boolean> {
  const { areas, entries, deleted, counts, bytes } = inspection;
  const likeness = likenessOf(inspection);
  const isUntouched = await untouchedTest(reader.manifest, inspection);
  const present = await filterPaced(entries.concat(deleted), ({ dropped }) => !dropped);
  const counterpart = finderIn(present);
  const unread: [file: Entry, saved: Entry][] = [];
  const own: Entry[] = [];
  let isEqual = mayBeEqual && likeness.hasSameOutline(reader.manifest);
  let found = 0;
  for await (const run of readEntryRuns(reader.file, context)) {
    for (const saved of run) {
      if (saved.layer === undefined && saved.offset !== undefined) own.push(saved);
      if (saved.dropped || isMemberOnly(saved.path)) continue;
      const now = counterpart(saved.path);
      isEqual &&= now !== undefined && !saved.restless && likeness.isAlike(saved, now);
      found++;
      if (!now || !hasOwnContent(now)) continue;
      if (isUntouched(saved, now)) takeOver(now, saved);
      else if (isEqual && likeness.hasTellingContent(now)) unread.push([now, saved]);
    }
  }
  if (!isEqual || found !== present.length) return false;
  const files = unread.map(([file]) => file);
  const hashes = await hashEntries(context, areas, files, "content");
  if (unread.some(([, saved], index) => hashes[index] !== saved.sha256)) return false;
  await verifyContent(context, beginPhase(context, "verify", counts.files, bytes), reader, { entries: own });
  return true;
}

function takeOver(file: Entry, { sha256, layer, offset }: Entry): void {
  file.sha256 = sha256;
  file.layer = layer;
  file.offset = layer === undefined ? undefined : offset;
}

/** Makes a test of whether times alone show that a file still has the content that was saved. */
async function untouchedTest(
  { times, createdAt }: Manifest,
  { held }: Inspection,
): Promise<(saved: Entry, now: Entry) => boolean> {
  if (!times || !held || times.boot !== (await bootId())) return () => false;
  const [readFrom, written] = [Date.parse(createdAt) * 1000, new Set([...times.held, ...held])];
  return (saved, { ino, ctime, mtime, size }) =>
    saved.ino === ino &&
    saved.ctime === ctime &&
    saved.mtime === mtime &&
    saved.size === size &&
    !saved.restless &&
    isSettled(ctime, readFrom) &&
    !written.has(ino);
}

/** Finds entries by path. It is quickest when they are asked for in about their own order. */
function finderIn(entries: Entry[]): (path: string) => Entry | undefined {
  const passed = new Map<string, Entry>();
  let next = 0;
  return (path) => {
    if (entries[next]?.path === path) return entries[next++];
    for (let entry = entries[next]; entry && !passed.has(path); entry = entries[++next]) passed.set(entry.path, entry);
    return passed.get(path);
  };
}
