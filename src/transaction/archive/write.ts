// Writes a snapshot, and a layer for what no layer has yet, under temporary names, and reads them back.
import { beginPhase, type Context } from "../../call/context.js";
import { gitMembers } from "../../git/index.js";
import { damaged } from "../../report/errors.js";
import type { Unwrap } from "../../snapshot/archive-file.js";
import type { Area, Entry } from "../../snapshot/entry.js";
import type { Manifest } from "../../snapshot/manifest.js";
import { SnapshotReader } from "../../snapshot/reader.js";
import { SnapshotWriter } from "../../snapshot/writer.js";
import { layerFile } from "../../store/layout.js";
import { collectSoon } from "../../system/threads/garbage.js";
import { eachPaced, filterPaced } from "../../system/threads/pace.js";
import { packEntries } from "../../tree/pack.js";
import { keepsChanging } from "../../tree/read-file.js";
import type { Inspection } from "./inspect.js";
import { readBack } from "./read-back.js";
import { filesToPostpone, isUnread, type Settled, settle } from "./settle.js";
import { type Shared, type Sharing, shareableFiles, shareFiles } from "./share.js";

export interface Writing extends Sharing {
  /** All of the manifest but its layers. */
  manifest: Omit<Manifest, "layers">;
  /** Present when no fence will follow, so that the recheck is made here. */
  checkpoint: { isLastAttempt: boolean } | undefined;
}

export interface Written extends Settled {
  manifest: Manifest;
  /** The layer that is in `partial.layer`. */
  created: string | undefined;
}

const MANY_FILES = 50_000;

export async function writeAndReadBack(context: Context, writing: Writing): Promise<Written> {
  const { keyring, inspection, partial, checkpoint, frequent, beforeWrite } = writing;
  const { areas, entries, counts, bytes, project } = inspection;
  const work = beginPhase(context, "capture", counts.files, bytes);
  collectSoon(entries.length);
  const postponed = checkpoint
    ? await filesToPostpone(inspection, checkpoint.isLastAttempt, frequent)
    : new Set<Entry>();
  const prompt = postponed.size === 0 ? entries : await filterPaced(entries, (entry) => !postponed.has(entry));

  // A locked key cannot open layers, so the snapshot is written whole and read back with the file key in memory.
  const mayShare = !keyring.locked && (frequent || project !== undefined);
  const files = mayShare ? await shareableFiles(context, prompt, frequent) : [];
  await forgetUnshared(entries, files);
  let shared: Shared = { layers: [], created: undefined, read: [] };
  if (files.length > 0) shared = await shareFiles(context, work, files, writing);

  collectSoon(shared.read.length);
  const seal = await keyring.seal();
  const manifest = { ...writing.manifest, layers: shared.layers };
  let settled: Settled = { entries, changed: [] };
  let listed: Entry[] = [];
  await SnapshotWriter.write(partial.snapshot, { seal, manifest, work, beforeWrite }, async (writer) => {
    const members = await packGitMembers(context, writer, inspection, shared.members);
    const own = await packOwnEntries(writer, areas, prompt);
    if (checkpoint) {
      const read = own.concat(await filterPaced(shared.read, ({ layer }) => layer !== undefined));
      settled = await settle(context, writer, inspection, { read, postponed, ...checkpoint });
    } else {
      const missed = own.find(isUnread);
      if (missed) throw keepsChanging(areas, missed.path);
    }
    listed = members.concat(settled.entries, inspection.deleted);
    return listed;
  });

  // Decoding needs other buffers than encoding did.
  if (shared.read.length > MANY_FILES) await context.pool.shed();
  collectSoon(entries.length);
  const unwrap: Unwrap = async (header) => {
    if (Buffer.compare(header, seal.header) === 0 && keyring.locked) return seal.fileKey;
    if (keyring.locked) throw damaged("its header is not the one that was written");
    return keyring.open(header);
  };
  const findLayer = (id: string): string => (id === shared.created ? partial.layer : layerFile(context.store, id));
  await SnapshotReader.with(partial.snapshot, { unwrap, layerFile: findLayer, work: context }, async (reader) => {
    // A file that was read again no longer names its first content in the new layer.
    const created = settled.changed.length === 0 ? shared.created : undefined;
    const verifying = beginPhase(context, "verify", counts.files, bytes);
    await readBack(context, verifying, reader, { entries: listed, created, intact: writing.memory.intact });
  });
  return { ...settled, manifest, created: shared.created };
}

/** What goes into the snapshot's own tar is read anyway. `shared` is in the order of `entries`. */
function forgetUnshared(entries: Entry[], shared: Entry[]): Promise<void> {
  let next = 0;
  return eachPaced(entries, (entry) => {
    if (entry === shared[next]) next++;
    else if (entry.sha256 !== undefined) entry.sha256 = entry.layer = entry.offset = undefined;
  });
}

/** Packs those that no layer holds, and returns all. */
async function packGitMembers(
  context: Context,
  writer: SnapshotWriter,
  { git }: Inspection,
  shared: Shared["members"],
): Promise<Entry[]> {
  const members: Entry[] = [];
  for await (const member of shared ?? gitMembers(git, context.signal)) {
    if ("path" in member) members.push(member);
    else for (const part of await writer.addStream(member.name, member.size, member.chunks)) members.push(part);
  }
  return members;
}

/** Packs what no layer holds, and returns that. A hard link then gets its first name's hash and place. */
async function packOwnEntries(writer: SnapshotWriter, areas: Area[], entries: Entry[]): Promise<Entry[]> {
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
  return own;
}
