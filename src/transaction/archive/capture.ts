// Takes a snapshot of an inspected workspace. It gets its name only once it has been read back.
import { basename, dirname, join } from "node:path";
import { beginPhase, type Context } from "../../call/context.js";
import { holdBasesOrPackAll, PackAgain } from "../../git/index.js";
import type { Keyring } from "../../keys/index.js";
import { type Notice, WsArchiveError } from "../../report/errors.js";
import { formatBytes, quote } from "../../report/text.js";
import type { Area, Entry } from "../../snapshot/entry.js";
import { basesOf } from "../../snapshot/git-record.js";
import { FORMAT, FORMAT_WITH_GAPS, type Manifest } from "../../snapshot/manifest.js";
import { LayerError, type SnapshotReader } from "../../snapshot/reader.js";
import { checkoutAt, folderIdOf, noteCaptured, parentSnapshotOf } from "../../store/checkouts.js";
import { type ArchiveJournal, type Journal, writeJournal } from "../../store/journal.js";
import { digestName, layerFile, PARTIAL, sharedFolder, snapshotFile, workspaceFolder } from "../../store/layout.js";
import { nextOrder } from "../../store/order.js";
import { noteLayers } from "../../store/projects.js";
import { readWorkspace, recordOf, updateWorkspace } from "../../store/records.js";
import { mkdirDurably, renameDurably } from "../../system/durable.js";
import * as fs from "../../system/fs.js";
import { bootId } from "../../system/platform/disks.js";
import { filterPaced } from "../../system/threads/pace.js";
import { hasTrueTimes } from "../../tree/compare.js";
import { type Inspection, isMemberOnly } from "./inspect.js";
import { consultPrevious, forgetPlaces, timesOf } from "./previous.js";
import { verifyContent } from "./read-back.js";
import { changedNotice } from "./settle.js";
import { projectOf } from "./share.js";
import { hasLocalBase, stateOf } from "./unchanged.js";
import { type Writing, type Written, writeAndReadBack } from "./write.js";

/** A snapshot that is on disk and has been read back. */
export interface Captured {
  manifest: Manifest;
  /** Those that are on disk in the workspace. */
  entries: Entry[];
  /** What this capture added to the store. */
  storedBytes: number;
  /** See `Baseline`. */
  settledBefore: number;
  /** It is the last snapshot, which the checkout still equals. The entries then lack their hashes. */
  isUnchanged?: boolean;
  /** The entries that changed while a checkpoint was taken. */
  changed?: string[];
  /** See `Manifest`: those of the last snapshot. */
  told?: string[] | undefined;
}

export interface CaptureOptions {
  message?: string | undefined;
  /** The fence and its recheck will follow. Otherwise this is a checkpoint, which makes its own recheck. */
  remove: boolean;
  /** The checkout's files will be replaced on the strength of this checkpoint. */
  inPlace?: boolean | undefined;
  keep: boolean;
  /** See `Manifest`. */
  goingBackTo?: string | undefined;
  ifChanged?: boolean | undefined;
  /** A checkpoint that reads every file. A client may ask for many, so it shares as the others do. */
  whole?: boolean | undefined;
  /** A checkpoint then saves what keeps changing as it was read, and no longer fails as ACTIVE for it. */
  isLastAttempt?: boolean | undefined;
}

const SPARE_BYTES = 1e9;

export async function takeSnapshot(
  context: Context,
  keyring: Keyring,
  inspection: Inspection,
  journal: ArchiveJournal,
  options: CaptureOptions,
): Promise<Captured> {
  const { store, signal } = context;
  const { workspaceId } = journal;
  const { entries, git } = inspection;
  const settledBefore = settledBeforeOf(inspection);
  // Whatever is removed or replaced is read first, and a script may remove the checkout after any other snapshot.
  const ifChanged = options.ifChanged === true && !options.remove && !options.inPlace;
  const frequent = ifChanged || options.inPlace === true || options.whole === true;
  const previous = await consultPrevious(context, { keyring, workspaceId, inspection, ifChanged, frequent });
  const { changes, told } = previous;
  if (previous.equal) {
    await endUndoing(store, workspaceId, (inspection.roots[0] as Area).location);
    const { id: snapshot, layers, bases } = previous.equal;
    // Somebody may have deleted its ref since.
    if (`${bases}` === `${basesOf(git.record)}`) await holdBasesOrPackAll(git, { store, workspaceId }, signal);
    const manifest = { ...(await manifestOf(context, inspection, journal, options)), snapshot, layers };
    return { manifest, entries, storedBytes: 0, settledBefore, isUnchanged: true };
  }

  const knownNotices = git.notices.length;
  await writeJournal(store, journal);
  await mkdirDurably(workspaceFolder(store, workspaceId));
  await holdBasesOrPackAll(git, { store, workspaceId }, signal);
  const manifest = await manifestOf(context, inspection, journal, options);
  const writing: Writing = {
    keyring,
    inspection,
    manifest: { ...manifest, changes: (manifest.parent && changes) || undefined, told: manifest.told ?? told },
    partial: partialFiles(store, journal),
    memory: previous,
    badLayers: new Set(),
    frequent,
    beforeWrite: ifChanged ? (bytes) => requireSpareRoom(store, bytes) : undefined,
    checkpoint: options.remove ? undefined : { isLastAttempt: options.isLastAttempt === true },
  };
  const written = await writeUntilSound(context, journal, writing);
  const storedBytes = await commit(context, journal, writing, written, !options.keep && !options.remove);
  context.notices.push(...git.notices.slice(knownNotices));
  const { changed } = written;
  if (frequent && keyring.locked) {
    const message =
      "The key has a passphrase and is locked, so this checkpoint cannot build on earlier ones and is stored whole. Set WS_ARCHIVE_PASSPHRASE_FILE to store only what changed.";
    context.notices.push({ code: "stored-whole", message });
  }
  if (changed.length > 0) context.notices.push(changedNotice(inspection.areas, changed));
  return { manifest: written.manifest, entries: written.entries, storedBytes, settledBefore, changed, told };
}

/** Where a write may leave no trace in a file's times, the recheck and the removal go by content alone. */
export function settledBeforeOf({ areas, createdAt }: Inspection): number {
  return hasTrueTimes(areas) ? Date.parse(createdAt) * 1000 : 0;
}

/** Nobody watches a checkpoint that is taken at every turn, and a full disk would stop the work that it protects. */
function requireSpareRoom(store: string, bytes: number): void {
  const { bavail, blocks, bsize } = fs.statfs(store);
  const spare = Math.min(SPARE_BYTES, (blocks * bsize) / 10);
  if (blocks === 0 || bavail * bsize - bytes >= spare) return;
  const message = `no checkpoint was taken, because it would leave less than ${formatBytes(spare)} free on the disk of ${quote(store)}`;
  const hint = "free some space there, for example with ws-archive prune --thin";
  throw new WsArchiveError("NO_ROOM", message, hint, { paths: [store] });
}

/** What a manifest's `told` holds of a notice. */
export function digestOfNotice({ message }: Notice): string {
  return digestName(message).slice(0, 12);
}

/**
 * An earlier capture, read back again so that a removal may rest on it. Nobody has watched for writers since, so no
 * times are trusted.
 */
export async function reloadCapture(context: Context, reader: SnapshotReader): Promise<Captured> {
  const { manifest } = reader;
  const listed = await reader.entries();
  const work = beginPhase(context, "verify", manifest.counts.files, manifest.bytes);
  await verifyContent(context, work, reader, { entries: listed }).catch(async (error) => {
    // The damage may be in a part of a layer that this snapshot does not need.
    if (!(error instanceof LayerError)) throw error;
    await reader.verify(listed, work);
  });
  const entries = await filterPaced(listed, ({ type, path }) => type !== "deleted" && !isMemberOnly(path));
  return { manifest, entries, storedBytes: 0, settledBefore: 0 };
}

/** A checkpoint that finds no change counts as one too: the next `undo` comes back here, and goes no further. */
async function endUndoing(store: string, workspaceId: string, path: string): Promise<void> {
  if (!checkoutAt(readWorkspace(store, workspaceId), path)?.wasUndone) return;
  await updateWorkspace(store, workspaceId, (record) =>
    Object.assign(checkoutAt(record, path) ?? {}, { wasUndone: undefined }),
  );
}

export async function removePartials(store: string, journal: Journal): Promise<void> {
  for (const file of Object.values(partialFiles(store, journal))) if (fs.exists(file)) await fs.unlinkLarge(file);
}

function partialFiles(store: string, { workspaceId, snapshotId }: Journal): Writing["partial"] {
  const stem = join(workspaceFolder(store, workspaceId), snapshotId);
  return { snapshot: stem + PARTIAL, layer: `${stem}.layer${PARTIAL}` };
}

/** If a layer or a git object turns out to be damaged, the snapshot is written again without it. */
async function writeUntilSound(context: Context, journal: Journal, writing: Writing): Promise<Written> {
  for (;;) {
    try {
      return await writeAndReadBack(context, writing);
    } catch (error) {
      const isBadLayer = error instanceof LayerError && fs.exists(layerFile(context.store, error.layer));
      if (isBadLayer) writing.badLayers.add(error.layer);
      else if (!(error instanceof PackAgain)) throw error;
      await removePartials(context.store, journal);
      await forgetPlaces(writing.inspection.entries);
    }
  }
}

async function manifestOf(
  { store }: Context,
  inspection: Inspection,
  journal: Journal,
  { message, remove, inPlace, goingBackTo }: CaptureOptions,
): Promise<Writing["manifest"]> {
  const { roots, createdAt, git, counts, bytes, diskBytes, dropped, leftOut, slimmed, indexes } = inspection;
  const { name, location } = roots[0] as Area;
  const commonDir = git.layout.checkouts.find(({ prefix }) => prefix === name)?.commonDir;
  return {
    format: leftOut.length > 0 || hasLocalBase(git.record) ? FORMAT_WITH_GAPS : FORMAT,
    kind: "snapshot",
    workspace: journal.workspaceId,
    snapshot: journal.snapshotId,
    createdAt,
    origin: journal.origin,
    purpose: inPlace ? "undo" : "save",
    goingBackTo,
    message,
    branch: git.branch,
    parent: parentSnapshotOf(readWorkspace(store, journal.workspaceId), location, await bootId()),
    repository: commonDir !== undefined && basename(commonDir) === ".git" ? dirname(commonDir) : commonDir,
    order: await nextOrder(store),
    roots: journal.paths,
    repositories: git.record,
    fullHistory: inspection.fullHistory || undefined,
    counts,
    bytes,
    diskBytes,
    linkedBytes: inspection.linkedBytes || undefined,
    dropped,
    slimmed,
    told: slimmed && inspection.notices.map(digestOfNotice),
    leftOut: leftOut.length > 0 ? leftOut : undefined,
    times: remove ? undefined : await timesOf(inspection),
    indexes,
  };
}

/** The layer, then the record, then the snapshot: a snapshot that has its name has all that it needs. */
async function commit(
  context: Context,
  journal: ArchiveJournal,
  { inspection, partial, badLayers, checkpoint, frequent }: Writing,
  { manifest, created, changed }: Written,
  mayBeReleased: boolean,
): Promise<number> {
  const { store, notices } = context;
  const state = checkpoint && changed.length === 0 ? await stateOf(context, inspection, partial.snapshot) : undefined;
  let storedBytes = Number(fs.lstat(partial.snapshot).size);
  if (created !== undefined) {
    storedBytes += Number(fs.lstat(partial.layer).size);
    await mkdirDurably(sharedFolder(store));
    await renameDurably(partial.layer, layerFile(store, created));
  }
  // A checkpoint's many small layers must not crowd out those that a sibling could use.
  const useful = frequent ? manifest.layers.slice(0, 3) : manifest.layers;
  if (useful.length > 0) noteLayers(store, projectOf(inspection), useful, badLayers);
  const { path, location } = inspection.roots[0] as Area;
  const boot = await bootId();
  await updateWorkspace(store, manifest.workspace, (record) => {
    const identity = folderIdOf(location) ?? "";
    const allowed = mayBeReleased ? { unlock: journal.unlock, plain: journal.plain } : undefined;
    record.snapshots.push({
      ...recordOf(manifest, journal.repositories ?? [], "kept"),
      checkout: identity,
      state,
      allowed,
    });
    noteCaptured(record, { path, identity, snapshotId: manifest.snapshot }, boot);
  });
  await renameDurably(partial.snapshot, snapshotFile(store, manifest.workspace, manifest.snapshot));
  for (const layer of badLayers) {
    const message = `The shared layer ${layer} is damaged, so its files were stored again. ws-archive verify names the snapshots that still need it.`;
    notices.push({ code: "layer-damaged", message });
  }
  return storedBytes;
}
