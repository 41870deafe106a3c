// The lines of the entry list, and the rules that keep an untrusted one inside its target.
import { damaged } from "../report/errors.js";
import { quote } from "../report/text.js";
import { byParent, decodeName, encodeName, isPlainRelative, parentOf } from "../system/names.js";
import { isCount, isNumber, isText, listOf, oneOf, optional, shape, textWhere, tryJson } from "../system/shape.js";
import type { Job } from "../system/threads/job.js";
import type { Entry, GitVersion } from "./entry.js";
import { LIMITS, requireHeapRoom } from "./limits.js";
import { areasOf, type LayerManifest, type Manifest } from "./manifest.js";

const NAME_KEYS = ["path", "target", "link"] as const;
const EMPTY_SHA256 = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";
const GIT_MEMBER = /^git\/\d+\/(pack\.\d{6,}|lfs\/[0-9a-f]{64}|rr-cache\/[0-9a-f]{40,64}\/[a-z]+(\.\d+)?)$/;

/** Gives the lines of a run of entries. */
export const encodeRunJob: Job<{ entries: Entry[] }, Uint8Array> = {
  name: "encode-run",
  run: ({ entries }) => Buffer.from(entries.map((entry) => `${encodeEntry(entry)}\n`).join("")),
};

/** Gives the entries of a part of the list. Their places are still to be checked. */
export const decodeRunJob: Job<Uint8Array, { entries: Entry[] }> = {
  name: "decode-run",
  run: (part) => ({ entries: linesOf(Buffer.from(part.buffer, part.byteOffset, part.length)).map(decodeEntry) }),
};

export function linesOf(part: Buffer): string[] {
  const lines = part.toString().split("\n");
  if (lines.pop() !== "") throw damaged("a part of its entry list ends within a line");
  return lines;
}

export function encodeEntry(entry: Entry): string {
  if (entry.path.isWellFormed() && (entry.link ?? "").isWellFormed() && (entry.target ?? "").isWellFormed()) {
    return JSON.stringify(entry);
  }
  const stored: Record<string, unknown> = { ...entry };
  for (const key of NAME_KEYS) {
    if (entry[key]?.isWellFormed() !== false) continue;
    stored[key] = undefined;
    stored[`${key}64`] = encodeName(entry[key]).toString("base64");
  }
  return JSON.stringify(stored);
}

export function decodeEntry(line: string): Entry {
  const value = tryJson(line) as Record<string, unknown> | null | undefined;
  // A lone surrogate would be a second spelling of some bytes, "/" among them.
  if (isIllFormed(value?.path) || isIllFormed(value?.target) || isIllFormed(value?.link))
    throw damaged("an entry's name is not valid");
  if (value && (value.path64 ?? value.target64 ?? value.link64) !== undefined) {
    for (const key of NAME_KEYS) {
      const encoded = value[`${key}64`];
      if (isText(encoded)) value[key] = decodeName(Buffer.from(encoded, "base64"));
      delete value[`${key}64`];
    }
  }
  if (!isEntry(value)) throw damaged("an entry is not valid");
  return value;
}

const isIllFormed = (name: unknown): boolean => typeof name === "string" && !name.isWellFormed();
const isType = oneOf("file", "folder", "symlink", "fifo", "socket", "deleted");
const isClass = optional(oneOf("clean", "changed", "untracked", "ignored"));
const isStaged = oneOf("added", "modified", "deleted", "conflict");
const isVersion = shape<GitVersion>({
  mode: textWhere(/^[0-7]{5,6}$/),
  oid: textWhere(/^([0-9a-f]{40}|[0-9a-f]{64})$/),
});
const isXattrs = listOf((pair): pair is string[] => listOf(isText)(pair) && pair.length === 2);
const isSha256 = textWhere(/^[0-9a-f]{64}$/);
const isTarget = textWhere((target) => target !== "" && target.length <= LIMITS.pathBytes && !target.includes("\0"));
const isId = (id: unknown): boolean => isCount(id) && id < 2 ** 32;
const isName = (name: unknown): name is string => isText(name) && name !== "" && name.length <= LIMITS.pathBytes + 32;

/** Spelled out, not a `shape`: it runs for every entry of every snapshot that is opened. */
function isEntry(value: unknown): value is Entry {
  if (typeof value !== "object" || value === null) return false;
  const entry = value as Entry;
  const hasContent = entry.type === "file" && entry.dropped === undefined;
  return (
    isName(entry.path) &&
    isType(entry.type) &&
    isCount(entry.mode) &&
    entry.mode <= 0o7777 &&
    isId(entry.uid) &&
    isId(entry.gid) &&
    isNumber(entry.mtime) &&
    isNumber(entry.ctime) &&
    isNumber(entry.ino) &&
    isCount(entry.size) &&
    (entry.type === "file" || entry.size === 0) &&
    (!hasContent || (entry.size === 0 ? entry.sha256 === EMPTY_SHA256 : isSha256(entry.sha256))) &&
    (hasContent && entry.size > 0 ? isCount(entry.offset) : entry.offset === undefined) &&
    (entry.layer === undefined || isCount(entry.layer)) &&
    (entry.type === "symlink" ? isTarget(entry.target) : entry.target === undefined) &&
    (entry.link === undefined || (isName(entry.link) && entry.type !== "folder")) &&
    (entry.sparse === undefined || isCount(entry.sparse)) &&
    (entry.dropped === undefined || entry.dropped === true) &&
    isClass(entry.git) &&
    (entry.xattrs === undefined || isXattrs(entry.xattrs)) &&
    (entry.staged === undefined || isStaged(entry.staged)) &&
    (entry.index === undefined || isVersion(entry.index)) &&
    (entry.head === undefined || isVersion(entry.head))
  );
}

/**
 * A check to call on each entry in order, and with nothing after the last. Two entries with one path, and a hard
 * link to an entry of another type, are caught where they are written, by exclusive creation.
 */
export function entryChecker(manifest: Manifest | LayerManifest): (entry?: Entry) => void {
  if (manifest.kind === "layer") return (entry) => entry && checkBlob(entry);
  const tops = new Set(areasOf(manifest).map((area) => area.name));
  const longestTop = Math.max(...[...tops].map(({ length }) => length));
  /** Whether each folder so far was excluded. */
  const folders = new Map<string, boolean>();
  const isInDropped = byParent((parent) => folders.get(parent));
  let count = 0;
  function isPlaced(entry: Entry): boolean {
    const parentDropped = isInDropped(entry.path);
    if (!isPlainRelative(entry.path) || (entry.layer ?? -1) >= (manifest as Manifest).layers.length) return false;
    if (entry.path.length <= longestTop && tops.has(entry.path)) return entry.type === "folder" && !entry.dropped;
    if (entry.type === "deleted") return /^(files|roots\/\d+)\//.test(entry.path);
    // An excluded folder is never made, so a symbolic link could stand in its place.
    const { link } = entry;
    if (link !== undefined && !(isPlainRelative(link) && folders.get(parentOf(link)) === false)) return false;
    if (parentDropped === undefined) return entry.type === "file" && GIT_MEMBER.test(entry.path);
    return !parentDropped || entry.dropped === true;
  }
  return (entry) => {
    if (!entry) {
      const missing = [...tops].find((top) => !folders.has(top));
      if (missing !== undefined) throw damaged(`its entry list lacks the folder ${missing}`);
      return;
    }
    if (++count > LIMITS.listEntries) throw damaged("it has more entries than the format allows");
    if (count % 50_000 === 0) requireHeapRoom(count);
    if (!isPlaced(entry)) throw damaged(`the entry ${quote(entry.path)} leads outside the workspace or through a link`);
    if (entry.type === "folder") folders.set(entry.path, entry.dropped === true);
  };
}

function checkBlob(entry: Entry): void {
  if (entry.type !== "file" || entry.path !== `blobs/${entry.sha256}` || entry.layer !== undefined) {
    throw damaged(`a layer holds ${quote(entry.path)}`);
  }
}
