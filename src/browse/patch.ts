// One file's part of a patch, in the form that `git apply` reads.
import { createDeflate } from "node:zlib";
import { blobId, type Content, contentOf, readWhole, through, type Write } from "../snapshot/content.js";
import { type ObjectFormat, oidLength } from "../snapshot/git-record.js";
import { encodeName } from "../system/names.js";
import type { Pool } from "../system/threads/pool.js";
import { hunksJob } from "./hunks.js";

/** One side of a change. */
export interface Version {
  /** Git's mode in octal digits. */
  mode: string;
  /** Its id in git, where that is known without reading it. */
  oid?: string | undefined;
  /** It is asked for only if the patch needs it. */
  load(): Promise<Content>;
}

export interface Change {
  path: string;
  before?: Version | undefined;
  after?: Version | undefined;
}

/** What a patch does to one file. */
export interface DiffFile {
  /** Its path in the patch. */
  path: string;
  /** `modified` covers content, mode and type. */
  status: "added" | "modified" | "deleted";
  /** Lines added. */
  added: number;
  /** Lines removed. */
  removed: number;
  /** Whether it is given whole and not by lines: it holds a NUL, or is over 8 MiB. */
  binary: boolean;
}

export interface PatchOutput {
  pool: Pool;
  format: ObjectFormat;
  /** Absent if only the counts are wanted. */
  write: Write | undefined;
  binary: boolean;
}

interface Side {
  mode: string | undefined;
  oid: string;
  content: Content;
  /** Absent if it is binary. */
  text: string | undefined;
}

const LARGEST_TEXT = 8 << 20;
const BASE85 = Buffer.from("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~");
/** A line of binary data starts with a letter for its length in bytes. */
const LENGTHS = Buffer.from("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz");

/** Undefined if the two sides are the same. Nothing is written until both have been found. */
export async function writeChange(output: PatchOutput, { path, before, after }: Change): Promise<DiffFile | undefined> {
  const nothing: Side = {
    mode: undefined,
    oid: "0".repeat(oidLength(output.format)),
    content: contentOf(Buffer.alloc(0)),
    text: "",
  };
  const to = after ? await readSide(after, output.format) : nothing;
  const isKept = before?.oid === to.oid;
  const from = !before ? nothing : isKept ? { ...to, mode: before.mode } : await readSide(before, output.format);
  if (from.oid === to.oid && from.mode === to.mode) return undefined;
  const file: DiffFile = {
    path,
    status: !before ? "added" : !after ? "deleted" : "modified",
    added: 0,
    removed: 0,
    binary: false,
  };
  // Git turns a file into a link by deleting the one and adding the other.
  const changesType = before && after && before.mode.slice(0, 2) !== after.mode.slice(0, 2);
  if (changesType) await writeStep(output, file, from, nothing);
  await writeStep(output, file, changesType ? nothing : from, to);
  return file;
}

async function readSide({ mode, oid, load }: Version, format: ObjectFormat): Promise<Side> {
  const loaded = await load();
  const bytes = loaded.size > LARGEST_TEXT ? undefined : await readWhole(loaded);
  const content = bytes ? contentOf(bytes) : loaded;
  const text = bytes?.includes(0) ? undefined : bytes?.toString("latin1");
  return { mode, oid: oid ?? (await blobId(content, format)), content, text };
}

async function writeStep({ pool, write, binary }: PatchOutput, file: DiffFile, from: Side, to: Side): Promise<void> {
  const put = async (text: string): Promise<unknown> => write?.(Buffer.from(text, "latin1"));
  const [a, b] = [quoteName(`a/${file.path}`), quoteName(`b/${file.path}`)];
  const [oldName, newName] = [from.mode ? a : "/dev/null", to.mode ? b : "/dev/null"];
  const header = `diff --git ${a} ${b}\n${describeModes(from, to)}`;
  if (from.oid === to.oid || from.content.size + to.content.size === 0) {
    await put(header);
  } else if (from.text !== undefined && to.text !== undefined) {
    // Comparing takes far longer for each byte than the work that a load is measured by.
    const load = { bytes: Math.min(from.text.length, to.text.length) * 32 + (from.text.length + to.text.length) / 4 };
    const { text, added, removed } = await pool.run(hunksJob, { before: from.text, after: to.text }, load);
    file.added += added;
    file.removed += removed;
    await put(`${header}--- ${oldName}\n+++ ${newName}\n${text}`);
  } else {
    file.binary = true;
    await put(header + (binary ? "GIT binary patch\n" : `Binary files ${oldName} and ${newName} differ\n`));
    if (write && binary) for (const { content } of [to, from]) await writeLiteral(write, content);
  }
}

function describeModes(from: Side, to: Side): string {
  const index =
    from.oid === to.oid ? "" : `index ${from.oid}..${to.oid}${from.mode === to.mode ? ` ${to.mode}` : ""}\n`;
  if (!from.mode) return `new file mode ${to.mode}\n${index}`;
  if (!to.mode) return `deleted file mode ${from.mode}\n${index}`;
  return from.mode === to.mode ? index : `old mode ${from.mode}\nnew mode ${to.mode}\n${index}`;
}

/** As a C string where it holds anything but plain ASCII. A space counts: without quotes, names would run together. */
function quoteName(name: string): string {
  const bytes = encodeName(name).toString("latin1");
  if (!/[^!-~]|["\\]/.test(bytes)) return bytes;
  const octal = (byte: string): string => `\\${byte.charCodeAt(0).toString(8).padStart(3, "0")}`;
  return `"${bytes.replace(/["\\]/g, "\\$&").replace(/[^ -~]/g, octal)}"`;
}

async function writeLiteral(write: Write, content: Content): Promise<void> {
  await write(Buffer.from(`literal ${content.size}\n`));
  let rest = Buffer.alloc(0);
  for await (const chunk of through(createDeflate({ level: 1, chunkSize: 1 << 16 }), content.chunks())) {
    const bytes = Buffer.concat([rest, chunk]);
    const end = bytes.length - (bytes.length % LENGTHS.length);
    await write(encodeLines(bytes.subarray(0, end)));
    rest = bytes.subarray(end);
  }
  await write(Buffer.concat([encodeLines(rest), Buffer.from("\n")]));
}

function encodeLines(bytes: Buffer): Buffer {
  const padded = Buffer.concat([bytes], Math.ceil(bytes.length / 4) * 4);
  const lines = Buffer.alloc((padded.length / 4) * 5 + Math.ceil(bytes.length / LENGTHS.length) * 2);
  let out = 0;
  for (let start = 0; start < bytes.length; start += LENGTHS.length) {
    const length = Math.min(LENGTHS.length, bytes.length - start);
    lines[out++] = LENGTHS[length - 1] as number;
    for (let at = start; at < start + length; at += 4, out += 5) {
      for (let digit = 4, value = padded.readUInt32BE(at); digit >= 0; digit--, value = Math.floor(value / 85)) {
        lines[out + digit] = BASE85[value % 85] as number;
      }
    }
    lines[out++] = 10;
  }
  return lines;
}
