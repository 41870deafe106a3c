// Writes a snapshot of an inspected workspace under a temporary name, reads it back, and only then gives it its name.
import { join } from "node:path";
import { beginPhase, type Context } from "../../call/context.js";
import { gitMembers, holdBases, repositoriesOf } from "../../git/index.js";
import type { Keyring } from "../../keys/index.js";
import { damaged } from "../../report/errors.js";
import { quote } from "../../report/text.js";
import { readEntryRuns, type Unwrap } from "../../snapshot/archive-file.js";
import type { Area, Entry } from "../../snapshot/entry.js";
import { FORMAT, type Manifest } from "../../snapshot/manifest.js";
import { LayerError, SnapshotReader } from "../../snapshot/reader.js";
import { SnapshotWriter } from "../../snapshot/writer.js";
import { identityOf, setCheckout } from "../../store/checkouts.js";
import { type Journal, writeJournal } from "../../store/journal.js";
import { layerFile, PARTIAL, sharedFolder, snapshotFile, workspaceFolder } from "../../store/layout.js";
import { noteLayers } from "../../store/projects.js";
import { recordOf, updateWorkspace } from "../../store/records.js";
import { mkdirDurably, renameDurably } from "../../system/durable.js";
import * as fs from "../../system/fs.js";
import { eachPaced, filterPaced } from "../../system/threads/pace.js";
import { packEntries } from "../../tree/pack.js";
import type { Inspection } from "./inspect.js";
import { type Shared, shareableFiles, shareFiles } from "./share.js";

/** A snapshot that is on disk and has been read back. */
export interface Captured {
  manifest: Manifest;
  /** Those that are on disk in the workspace. */
  entries: Entry[];
  /** What this capture added to the store. */
  storedBytes: number;
  /** See `Baseline`. */
  settledBefore: number;
}

interface Task {
  context: Context;
  keyring: Keyring;
  inspection: Inspection;
  journal: Journal;
  message: string | undefined;
  badLayers: Set<string>;
}

export async function capture(
  context: Context,
  keyring: Keyring,
  inspection: Inspection,
  journal: Journal,
  message?: string,
): Promise<Captured> {
  const task: Task = { context, keyring, inspection, journal, message, badLayers: new Set() };
  journal.repositories = repositoriesOf(inspection.git.record);
  await writeJournal(context.store, journal);
  await mkdirDurably(workspaceFolder(context.store, journal.workspaceId));
  await holdBases(inspection.git.record, journal.snapshotId, context.signal);
  for (;;) {
    try {
      const { manifest, shared } = await writeAndReadBack(task);
      const storedBytes = await commit(task, manifest, shared);
      const settledBefore = Date.parse(manifest.createdAt) * 1000;
      return { manifest, entries: inspection.entries, storedBytes, settledBefore };
    } catch (error) {
      if (!(error instanceof LayerError) || !fs.exists(layerFile(context.store, error.layer))) throw error;
      task.badLayers.add(error.layer);
      await removePartials(context.store, journal);
      await eachPaced(inspection.entries, (entry) => Object.assign(entry, { layer: undefined, offset: undefined }));
    }
  }
}

/**
 * An earlier capture, read back again so that a removal may rest on it. Nobody has watched for writers since,
 * so no file's times are trusted.
 */
export async function reloadCapture(context: Context, reader: SnapshotReader): Promise<Captured> {
  const { manifest } = reader;
  const listed = await reader.entries();
  await reader.verify(listed, beginPhase(context, "verify", manifest.counts.files, manifest.bytes));
  const isMemberOnly = (path: string): boolean => path.startsWith("git/") && !/^git\/\d+\/private(\/|$)/.test(path);
  const entries = await filterPaced(listed, ({ type, path }) => type !== "deleted" && !isMemberOnly(path));
  return { manifest, entries, storedBytes: 0, settledBefore: 0 };
}

export async function removePartials(store: string, journal: Journal): Promise<void> {
  for (const file of Object.values(partialFiles(store, journal))) if (fs.exists(file)) await fs.unlinkLarge(file);
}

function partialFiles(store: string, { workspaceId, snapshotId }: Journal): { snapshot: string; layer: string } {
  const stem = join(workspaceFolder(store, workspaceId), snapshotId);
  return { snapshot: stem + PARTIAL, layer: `${stem}.layer${PARTIAL}` };
}

async function writeAndReadBack(task: Task): Promise<{ manifest: Manifest; shared: Shared }> {
  const { context, keyring, inspection } = task;
  const { areas, entries, counts, bytes, project } = inspection;
  const partial = partialFiles(context.store, task.journal);
  const work = beginPhase(context, "capture", counts.files, bytes);
  const seal = await keyring.seal();
  // A locked key cannot open layers, so the snapshot is written whole and read back with the file key in memory.
  const unwrap: Unwrap = async (header) => {
    if (!keyring.locked) return keyring.open(header);
    if (Buffer.compare(header, seal.header) !== 0) throw damaged("its header is not the one that was written");
    return seal.fileKey;
  };

  let shared: Shared = { layers: [], created: undefined };
  const files = keyring.locked || project === undefined ? [] : await shareableFiles(context, entries);
  if (project !== undefined && files.length > 0) {
    const sharing = { project, unwrap, seal: () => keyring.seal(), bad: task.badLayers, partialFile: partial.layer };
    shared = await shareFiles(context, work, areas, files, sharing);
  }

  const manifest = manifestOf(task, shared.layers);
  let listed: Entry[] = [];
  await SnapshotWriter.write(partial.snapshot, { seal, manifest, work }, async (writer) => {
    const members: Entry[] = [];
    const known = inspection.git.notices.length;
    for await (const { name, size, chunks } of gitMembers(inspection.git, entries, context.signal)) {
      for (const member of await writer.addStream(name, size, chunks)) members.push(member);
    }
    context.notices.push(...inspection.git.notices.slice(known));
    await packOwnEntries(writer, areas, entries);
    listed = members.concat(entries, inspection.deleted);
    return listed;
  });

  const findLayer = (id: string): string => (id === shared.created ? partial.layer : layerFile(context.store, id));
  await SnapshotReader.with(partial.snapshot, { unwrap, layerFile: findLayer, work: context }, (reader) =>
    readBack(task, reader, listed),
  );
  return { manifest, shared };
}

function manifestOf({ inspection, journal, message }: Task, layers: string[]): Manifest {
  const { createdAt, git, counts, bytes, diskBytes, dropped } = inspection;
  return {
    format: FORMAT,
    kind: "snapshot",
    workspace: journal.workspaceId,
    snapshot: journal.snapshotId,
    createdAt,
    origin: journal.origin,
    message,
    branch: git.branch,
    roots: journal.paths,
    repositories: git.record,
    fullHistory: inspection.fullHistory || undefined,
    layers,
    counts,
    bytes,
    diskBytes,
    dropped,
  };
}

/** Packs what no layer holds. A hard link then gets its first name's hash and place. */
async function packOwnEntries(writer: SnapshotWriter, areas: Area[], entries: Entry[]): Promise<void> {
  const links = await filterPaced(entries, ({ link }) => link !== undefined);
  const firsts = new Map<string | undefined, Entry | undefined>();
  await eachPaced(links, ({ link }) => firsts.set(link, undefined));
  if (links.length > 0) await eachPaced(entries, (entry) => firsts.has(entry.path) && firsts.set(entry.path, entry));
  const own = await filterPaced(
    entries,
    (entry) => !entry.dropped && entry.type !== "socket" && (firsts.get(entry.link) ?? entry).layer === undefined,
  );
  await packEntries(writer, areas, own);
  await eachPaced(links, (entry) => {
    const { sha256, offset, layer } = firsts.get(entry.link) as Entry;
    Object.assign(entry, { sha256, offset, layer });
  });
}

const READ_BACK = ["path", "type", "sha256", "size", "offset", "layer", "target", "link", "dropped"] as const;

/** Once the stored list has proved equal to `listed`, the content can be checked against that: no copy is kept. */
async function readBack({ context, inspection }: Task, reader: SnapshotReader, listed: Entry[]): Promise<void> {
  const work = beginPhase(context, "verify", inspection.counts.files, inspection.bytes);
  let index = 0;
  for await (const run of readEntryRuns(reader.file, context)) {
    for (const entry of run) {
      const written = listed[index++];
      if (READ_BACK.every((key) => entry[key] === written?.[key])) continue;
      throw damaged(`${quote(entry.path)} did not read back as it was written`);
    }
  }
  if (index !== listed.length) throw damaged("its entry list did not read back whole");
  await reader.verify(listed, work);
}

/** The layer, then the record, then the snapshot: a snapshot that has its name has all that it needs. */
async function commit(
  { context, inspection, journal, badLayers }: Task,
  manifest: Manifest,
  shared: Shared,
): Promise<number> {
  const { store } = context;
  const partial = partialFiles(store, journal);
  let storedBytes = Number(fs.lstat(partial.snapshot).size);
  if (shared.created !== undefined) {
    storedBytes += Number(fs.lstat(partial.layer).size);
    await mkdirDurably(sharedFolder(store));
    await renameDurably(partial.layer, layerFile(store, shared.created));
  }
  if (shared.layers.length > 0) await noteLayers(store, inspection.project as string, shared.layers, badLayers);
  const { path, location } = inspection.areas[0] as Area;
  await updateWorkspace(store, manifest.workspace, (record) => {
    const identity = identityOf(location) ?? "";
    record.snapshots.push({ ...recordOf(manifest, journal.repositories ?? [], "kept"), checkout: identity });
    setCheckout(record, { path, identity, snapshotId: manifest.snapshot });
  });
  await renameDurably(partial.snapshot, snapshotFile(store, manifest.workspace, manifest.snapshot));
  for (const layer of badLayers) {
    const message = `The shared layer ${layer} is damaged, so its files were stored again. ws-archive verify names the snapshots that still need it.`;
    context.notices.push({ code: "layer-damaged", message });
  }
  return storedBytes;
}
