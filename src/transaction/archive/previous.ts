// What the checkout's last snapshot tells the next: what has changed, and where the content of the rest lies. A write
// through a mapping can leave all times as they were, so nothing that removes or replaces goes by them.
import { beginPhase, type Context } from "../../call/context.js";
import { findLayerFor } from "../../call/open.js";
import type { Keyring } from "../../keys/index.js";
import type { Changes } from "../../report/changes.js";
import { ignoring, isAmong, KEYLESS, UNOPENED } from "../../report/expected.js";
import { readEntryRuns } from "../../snapshot/archive-file.js";
import { type Area, type Entry, hasOwnContent } from "../../snapshot/entry.js";
import { leftOutTest, type Manifest } from "../../snapshot/manifest.js";
import { readHeader } from "../../snapshot/payload.js";
import { SnapshotReader } from "../../snapshot/reader.js";
import { checkoutAt } from "../../store/checkouts.js";
import { layerFile, snapshotFile } from "../../store/layout.js";
import { lastSnapshot } from "../../store/order.js";
import { readWorkspace, type SnapshotRecord } from "../../store/records.js";
import * as fs from "../../system/fs.js";
import { eachPaced, filterPaced } from "../../system/threads/pace.js";
import { isSettled } from "../../tree/compare.js";
import { finderIn } from "../../tree/difference.js";
import { hashEntries } from "../../tree/read-file.js";
import { tallyChanges } from "./changes.js";
import { addAttributes, type Inspection, isMemberOnly } from "./inspect.js";
import { verifyContent } from "./read-back.js";
import type { Memory } from "./share.js";
import { eraOfTimes, isAsRecorded, likenessOf } from "./unchanged.js";

export interface Previous extends Memory {
  /** The last snapshot, if that was asked, the checkout equals it and it still reads back. */
  equal?: SnapshotRecord | undefined;
  /** For the manifest. */
  changes?: Changes | undefined;
  /** The last snapshot's. */
  told?: string[] | undefined;
}

export interface Question {
  keyring: Keyring;
  workspaceId: string;
  inspection: Inspection;
  /** Go by times, and say whether the checkout equals the last snapshot. Otherwise every file is read. */
  ifChanged: boolean;
  /** See `Writing`. Otherwise only `changes` is wanted, and the entries stay as they are. */
  frequent: boolean;
}

/** Only a label is at stake, which is not worth slowing the archive of a restored checkout for. */
const MOST_FILES_FOR_CHANGES = 20_000;

/** What the last snapshot makes of an entry that it lists. */
const [TOUCHED, UNTOUCHED] = [1, 2];

/** Sets `sha256` on the files that need not be read again, and `layer` and `offset` on those that a layer holds. */
export async function consultPrevious(context: Context, question: Question): Promise<Previous> {
  const { inspection } = question;
  async function complete(entries = inspection.entries): Promise<void> {
    if (inspection.lacksAttributes) await addAttributes(context, inspection, entries);
    inspection.lacksAttributes = false;
  }
  const previous = await consult(context, question, complete);
  if (!previous.equal) await complete();
  return previous;
}

/** Reads the attributes of the entries whose attributes are not remembered, by default all. Only its first call does. */
type Complete = (entries?: Entry[]) => Promise<void>;

async function consult(context: Context, question: Question, complete: Complete): Promise<Previous> {
  const { keyring, workspaceId, inspection, ifChanged, frequent } = question;
  const workspace = readWorkspace(context.store, workspaceId);
  const snapshotId = checkoutAt(workspace, (inspection.areas[0] as Area).location)?.snapshotId;
  const record = workspace.snapshots.find(({ id }) => id === snapshotId);
  const nothing: Previous = { layers: [], older: [...new Set(workspace.snapshots.flatMap(({ layers }) => layers))] };
  if (!record || (!frequent && record.counts.files > MOST_FILES_FOR_CHANGES)) return nothing;
  const isLast = ifChanged && workspace.unrecorded.length === 0 && lastSnapshot(workspace.snapshots) === record;
  const file = snapshotFile(context.store, workspaceId, record.id);
  try {
    if (keyring.locked) {
      const isEqual = isLast && (await isAsRecorded(context, inspection, file, record, { beforeReading: complete }));
      return { ...nothing, equal: isEqual ? record : undefined };
    }
    const options = { unwrap: keyring.open, layerFile: findLayerFor(context, file), work: context };
    return await SnapshotReader.with(file, options, async (reader) => {
      const { layers, told } = reader.manifest;
      const intact = await intactLayers(context, question, reader);
      if (isLast && (await isAsRecorded(context, inspection, file, record, { intact })))
        return { ...nothing, told, equal: record };
      const { isEqual, own, changes, members } = await recall(context, question, reader, isLast, complete);
      if (isEqual) {
        const work = beginPhase(context, "verify", inspection.counts.files, inspection.bytes);
        await verifyContent(context, work, reader, { entries: own, intact });
      }
      return { ...nothing, layers, intact, members, changes, told, equal: isEqual ? record : undefined };
    });
  } catch (error) {
    if (!isAmong(error, UNOPENED, KEYLESS, ["ACTIVE"])) throw error;
    await forgetPlaces(inspection.entries);
    return nothing;
  }
}

/**
 * The layers whose files nobody has touched since the last checkpoint was read back, and that a checkpoint therefore
 * does not read. The first of each day reads all, since a disk can spoil a file and leave its times.
 */
async function intactLayers(
  { store }: Context,
  { keyring, inspection, ifChanged }: Question,
  { manifest, file }: SnapshotReader,
): Promise<Set<string> | undefined> {
  const isSameDay = manifest.createdAt.slice(0, 10) === inspection.createdAt.slice(0, 10);
  if (!ifChanged || !inspection.slimmed || !isSameDay || manifest.layers.length === 0) return undefined;
  if (!(await keyring.opensForAll(readHeader(file.payload.fd)))) return undefined;
  const { mtimeNs, ctimeNs } = fs.fstat(file.payload.fd);
  const isIntact = (id: string): boolean => {
    const stats = fs.ifPresent(() => fs.lstat(layerFile(store, id)));
    return stats !== undefined && stats.mtimeNs <= mtimeNs && stats.ctimeNs <= ctimeNs;
  };
  return new Set(manifest.layers.filter(isIntact));
}

/** For the manifest. */
export async function timesOf(inspection: Inspection): Promise<Manifest["times"]> {
  const { entries, held } = inspection;
  const boot = await eraOfTimes(inspection);
  if (boot === undefined || !held) return undefined;
  return { boot, held: (await filterPaced(entries, ({ ino }) => held.has(ino))).map(({ ino }) => ino) };
}

/** Makes entries as the walk left them, so that they are read again. */
export function forgetPlaces(entries: Entry[]): Promise<void> {
  return eachPaced(entries, (entry) => {
    entry.sha256 = entry.layer = entry.offset = undefined;
  });
}

/** One pass over the snapshot's list. `own` is what its own tar holds, and `members` are git's that a layer holds. */
async function recall(
  context: Context,
  { inspection, ifChanged, frequent }: Question,
  { manifest, file }: SnapshotReader,
  mayBeEqual: boolean,
  complete: Complete,
): Promise<{ isEqual: boolean; changes: Changes; own: Entry[]; members: Entry[] }> {
  const { areas, entries, deleted, leftOut, trusted } = inspection;
  const likeness = likenessOf(inspection);
  const tally = tallyChanges(manifest, inspection);
  const isUntouched = ifChanged || trusted ? await untouchedTest(manifest, inspection) : () => false;
  // A whole snapshot holds all that a slim one of the same state would.
  const isSpared = leftOutTest(manifest.slimmed ? [] : leftOut);
  const present = entries.concat(deleted);
  const placeOf = finderIn(present);
  const fates = new Uint8Array(present.length);
  const touched: [now: Entry, saved: Entry][] = [];
  const unread: [file: Entry, saved: Entry][] = [];
  const [own, members]: [Entry[], Entry[]] = [[], []];
  let isEqual = mayBeEqual && likeness.hasSameOutline(manifest);
  let missing = entries.reduce((count, { dropped }) => (dropped ? count : count + 1), deleted.length);
  for await (const run of readEntryRuns(file, context)) {
    for (const saved of run) {
      if (saved.layer === undefined && saved.offset !== undefined) own.push(saved);
      if (isMemberOnly(saved.path)) {
        if (saved.layer !== undefined) members.push(saved);
        continue;
      }
      const place = placeOf(saved.path);
      const now = present[place];
      if (saved.type !== "deleted") fates[place] = TOUCHED;
      tally.see(saved, now);
      if (saved.dropped || (!now && isSpared(saved.path))) continue;
      isEqual &&= now !== undefined && !now.dropped && !saved.restless;
      missing--;
      if (!now) continue;
      if (isUntouched(saved, now) && (ifChanged || trusted?.has(now))) {
        fates[place] = UNTOUCHED;
        if (saved.xattrs) now.xattrs = saved.xattrs;
        if (hasOwnContent(now)) takeOver(now, saved);
        isEqual &&= likeness.isAlike(saved, now);
        continue;
      }
      if (isEqual) touched.push([now, saved]);
      const mayBeSame = hasOwnContent(now) && now.size === saved.size;
      if (mayBeSame && (frequent || now.mtime !== saved.mtime)) unread.push([now, saved]);
    }
  }
  await complete(entries.filter((_, place) => fates[place] !== UNTOUCHED));
  await eachPaced(touched, ([now, saved]) => {
    isEqual &&= likeness.isAlike(saved, now);
  });
  const files = unread.map(([now]) => now);
  const hashes = await hashEntries(context, areas, files, "content").catch(ignoring(["ACTIVE"]));
  await eachPaced(unread.entries(), ([index, [now, saved]]) => {
    if (hashes?.[index] === saved.sha256) return frequent && takeOver(now, saved);
    isEqual &&= !likeness.hasTellingContent(now);
    return saved.mode === now.mode && (hashes || now.mtime !== saved.mtime) && tally.rewritten(now);
  });
  const added = entries.filter((_, place) => fates[place] === 0);
  return { isEqual: isEqual && missing === 0, changes: await tally.conclude(added), own, members };
}

function takeOver(file: Entry, { sha256, layer, offset }: Entry): void {
  file.sha256 = sha256;
  file.layer = layer;
  file.offset = layer === undefined ? undefined : offset;
}

/** Makes a test of whether times alone show that an entry still has the content and attributes that were saved. */
async function untouchedTest(
  { times, createdAt }: Manifest,
  inspection: Inspection,
): Promise<(saved: Entry, now: Entry) => boolean> {
  const { held } = inspection;
  if (!times || !held || times.boot !== (await eraOfTimes(inspection))) return () => false;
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
