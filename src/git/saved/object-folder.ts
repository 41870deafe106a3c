// The objects of a repository that is among a snapshot's files, as a standalone clone's or a submodule's is.
// Its packs come with indexes, so one object is read by seeking, whatever the pack's size or hash function.
import { createInflate } from "node:zlib";
import type { View } from "../../call/view.js";
import { damaged } from "../../report/errors.js";
import { formatBytes } from "../../report/text.js";
import { contentOf, LARGEST_WHOLE, readWhole, slice, through } from "../../snapshot/content.js";
import type { Entry } from "../../snapshot/entry.js";
import { type ObjectFormat, oidLength } from "../../snapshot/git-record.js";
import { applyDelta, deltaTarget, LONGEST_CHAIN, LONGEST_ENTRY_HEADER, parsePackEntry } from "../files/pack-entry.js";
import { type GitObject, type ObjectSource, Unavailable } from "./source.js";

interface Pack {
  view: View;
  data: Entry;
  index: Entry;
  idBytes: number;
}

const INDEX_VERSION_2 = "ff744f6300000002";
const FANOUT = 8;
const IDS = FANOUT + 256 * 4;
const LARGE_OFFSET = 2 ** 31;

export async function openSavedObjects(view: View, folder: string, format: ObjectFormat): Promise<ObjectSource> {
  const entries = (await view.startingWith(`${folder}/`)).filter(({ offset }) => offset !== undefined);
  const files = new Map(entries.map((entry) => [entry.path.slice(folder.length + 1), entry]));
  const packs = [...files].flatMap(([name, data]): Pack[] => {
    const index = /^pack\/[^/]+\.pack$/.test(name) && files.get(name.replace(/pack$/, "idx"));
    return index ? [{ view, data, index, idBytes: oidLength(format) / 2 }] : [];
  });
  const looseName = (oid: string): string => `${oid.slice(0, 2)}/${oid.slice(2)}`;
  return {
    async expand(start) {
      const loose = [...files.keys()].filter((name) => name.startsWith(looseName(start)));
      const oids = loose.map((name) => name.replace("/", ""));
      for (const pack of packs) oids.push(...(await search(pack, start)).map(({ oid }) => oid));
      return oids;
    },
    async read(oid) {
      const loose = files.get(looseName(oid));
      if (loose) return readLoose(view, loose);
      for (const pack of packs) {
        const [found] = await search(pack, oid);
        if (found) return readPacked(pack, found.position);
      }
      return undefined;
    },
  };
}

async function readLoose(view: View, entry: Entry): Promise<GitObject> {
  let start = "";
  for await (const chunk of inflate(view, entry, 0)) {
    start += chunk.toString("latin1", 0, LONGEST_ENTRY_HEADER);
    if (start.length >= LONGEST_ENTRY_HEADER) break;
  }
  const [header, type, size] = /^([a-z]+) (\d+)\0/.exec(start) ?? [];
  if (!header || !type) throw damaged("a git object in it is not valid");
  return { type, size: Number(size), chunks: () => slice(inflate(view, entry, 0), header.length, Number(size)) };
}

async function search({ view, index, idBytes }: Pack, start: string): Promise<{ oid: string; position: number }[]> {
  const read = (at: number, size: number): Promise<Buffer> =>
    readWhole({ chunks: () => view.readFrom(index, at, size) });
  const head = await read(0, IDS);
  if (head.toString("hex", 0, FANOUT) !== INDEX_VERSION_2)
    throw new Unavailable("a pack's index has an unknown format");
  const countUpTo = (byte: number): number => (byte < 0 ? 0 : head.readUInt32BE(FANOUT + byte * 4));
  const byte = Number.parseInt(start.slice(0, 2), 16);
  const [first, total] = [countUpTo(byte - 1), countUpTo(255)];
  const ids = await read(IDS + first * idBytes, (countUpTo(byte) - first) * idBytes);
  const offsets = IDS + total * (idBytes + 4);
  const found = [];
  for (let at = 0; at * idBytes < ids.length; at++) {
    const oid = ids.toString("hex", at * idBytes, (at + 1) * idBytes);
    if (!oid.startsWith(start)) continue;
    const short = (await read(offsets + (first + at) * 4, 4)).readUInt32BE();
    const long = short < LARGE_OFFSET ? undefined : await read(offsets + total * 4 + (short - LARGE_OFFSET) * 8, 8);
    found.push({ oid, position: Number(long?.readBigUInt64BE() ?? short) });
  }
  return found;
}

async function readPacked(pack: Pack, start: number): Promise<GitObject> {
  const { view, data, idBytes } = pack;
  const deltas: GitObject[] = [];
  for (let position: number | undefined = start; position !== undefined && position > 0; ) {
    const at: number = position;
    const header = await readWhole({ chunks: () => view.readFrom(data, at, LONGEST_ENTRY_HEADER) });
    const { type = "delta", size, base, headerBytes } = parsePackEntry(header, idBytes);
    const object = { type, size, chunks: () => inflate(view, data, at + headerBytes) };
    if (base === undefined) return deltas.length === 0 ? object : resolve(object, deltas.reverse());
    if (deltas.push(object) > LONGEST_CHAIN) break;
    position = typeof base === "number" ? at - base : (await search(pack, base))[0]?.position;
  }
  throw damaged("a git delta in it has no base");
}

async function resolve(base: GitObject, deltas: GitObject[]): Promise<GitObject> {
  for (const { size } of [base, ...deltas]) requireModest(size);
  let bytes = await readWhole(base);
  for (const object of deltas) {
    const delta = await readWhole(object);
    requireModest(deltaTarget(delta)[0]);
    bytes = applyDelta(bytes, delta);
  }
  return { type: base.type, ...contentOf(bytes) };
}

function requireModest(size: number): void {
  if (size <= LARGEST_WHOLE) return;
  throw new Unavailable(`git keeps it as a delta over ${formatBytes(size)}, which is too much to resolve in memory`);
}

function inflate(view: View, entry: Entry, position: number): AsyncGenerator<Buffer> {
  return through(createInflate({ chunkSize: 1 << 16 }), view.readFrom(entry, position));
}
