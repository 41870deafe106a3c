// A reader and a writer made from docs/format.md alone. They import nothing from src/, and assert what the page says.
import assert from "node:assert/strict";
import { isUtf8 } from "node:buffer";
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { Decrypter, Encrypter, identityToRecipient } from "age-encryption";

const zstd = createRequire(import.meta.url)("@bokuweb/zstd-wasm");
await zstd.init();

const MOST = 16 << 20;
const FLAGS = { file: "0", symlink: "2", folder: "5", fifo: "6" };
export const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");
const secretIn = (keyFile) => /^AGE-SECRET-KEY-\w+/m.exec(readFileSync(keyFile, "utf8"))[0];

export async function decrypt(bytes, keyFile) {
  const decrypter = new Decrypter();
  decrypter.addIdentity(secretIn(keyFile));
  return Buffer.from(await decrypter.decrypt(bytes));
}

export async function encrypt(bytes, keyFile) {
  const encrypter = new Encrypter();
  encrypter.addRecipient(await identityToRecipient(secretIn(keyFile)));
  return Buffer.from(await encrypter.encrypt(bytes));
}

/** An entry's `path`, `target` or `link` as bytes. */
export function nameOf(entry, key = "path") {
  const encoded = entry[`${key}64`];
  return encoded === undefined ? Buffer.from(entry[key] ?? "") : Buffer.from(encoded, "base64");
}

/** From a decrypted snapshot: `{ manifest, entries, members, frames }`. Each file's entry gets its `content`. */
export function read(payload) {
  const { frames, locator } = readFrames(payload);
  const tar = Buffer.concat(frames);
  const members = readTar(tar);
  assert.equal(members[0].name.toString(), "manifest.json");
  assert.equal(members[0].offset, 512);

  const listAt = Number(locator.readBigUInt64LE(16));
  const starts = frames.map((_, index) => frames.slice(0, index).reduce((sum, frame) => sum + frame.length, 0));
  assert.ok(starts.includes(listAt), "a frame starts at the entry list");
  const parts = members.splice(members.findIndex(({ offset }) => offset === listAt + 512));
  for (const [index, { name, content, hasPax }] of parts.entries()) {
    assert.equal(name.toString(), `entries.${String(index).padStart(6, "0")}.jsonl`);
    assert.ok(!hasPax && content.length <= MOST && content.at(-1) === 10);
  }
  const list = Buffer.concat(parts.map(({ content }) => content));
  assert.equal(list.length, Number(locator.readBigUInt64LE(24)));
  assert.equal(sha256(list), locator.toString("hex", 32));

  const entries = list.toString().trimEnd().split("\n").map(JSON.parse);
  for (const entry of entries.filter(
    ({ type, dropped, layer }) => type === "file" && !dropped && layer === undefined,
  )) {
    assert.equal(entry.offset === undefined, entry.size === 0);
    entry.content = tar.subarray(entry.offset ?? 0, (entry.offset ?? 0) + entry.size);
    assert.equal(sha256(entry.content), entry.sha256);
  }
  return { manifest: JSON.parse(members[0].content), entries, members: members.slice(1), frames, parts };
}

function readFrames(payload) {
  assert.equal(payload.toString("hex", payload.length - 5), "00b1ea928f");
  const count = payload.readUInt32LE(payload.length - 9);
  const tableAt = payload.length - 17 - 8 * count;
  assert.equal(payload.readUInt32LE(tableAt), 0x184d2a5e);
  assert.equal(payload.readUInt32LE(tableAt + 4), 8 * count + 9);
  const frames = [];
  let at = 0;
  for (let row = tableAt + 8; frames.length < count - 1; row += 8) {
    const frame = payload.subarray(at, at + payload.readUInt32LE(row));
    assert.ok(frame[4] & 0xe0 && !(frame[4] & 3), "a frame states its size and uses no dictionary");
    frames.push(Buffer.from(zstd.decompress(frame)));
    assert.equal(frames.at(-1).length, payload.readUInt32LE(row + 4));
    at += frame.length;
  }
  assert.deepEqual(payload.subarray(-17, -9), words(64, 0));
  assert.equal(at + 64, tableAt);
  const locator = payload.subarray(at, tableAt);
  assert.deepEqual(locator.subarray(0, 16), Buffer.concat([words(0x184d2a50, 56), Buffer.from("ws-index")]));
  return { frames, locator };
}

function readTar(tar) {
  const members = [];
  let at = 0;
  while (tar.subarray(at, at + 512).some(Boolean)) {
    members.push(readHeaders(tar, at));
    at = members.at(-1).offset + padded(members.at(-1).size);
  }
  assert.deepEqual(tar.subarray(at), Buffer.alloc(1024));
  return members;
}

/** The member whose header, or whose pax header, is at `at`. */
export function readHeaders(tar, at, pax = undefined) {
  const field = (start, length) => tar.toString("latin1", at + start, at + start + length).split("\0")[0];
  const number = (key, start, length) => (pax?.[key] ? Number(pax[key]) : Number.parseInt(field(start, length), 8));
  assert.equal(field(257, 6), "ustar");
  assert.equal(number("", 148, 8), checksum(tar.subarray(at, at + 512)));
  const [flag, offset, size] = [field(156, 1), at + 512, number("size", 124, 12)];
  const content = tar.subarray(offset, offset + size);
  if (flag === "x") return readHeaders(tar, offset + padded(size), readPax(content.toString("latin1")));
  const isText = [pax?.path, pax?.linkpath].every((value = "") => isUtf8(Buffer.from(value, "latin1")));
  assert.equal(pax?.hdrcharset, isText ? undefined : "BINARY");
  const name = pax?.path ?? [field(345, 155), field(0, 100)].filter(Boolean).join("/");
  return {
    ...{ flag, offset, size, content, hasPax: pax !== undefined, mode: number("", 100, 8) & 0o7777 },
    ...{ uid: number("uid", 108, 8), gid: number("gid", 116, 8), mtime: number("mtime", 136, 12) },
    name: Buffer.from(name.replace(/\/$/, ""), "latin1"),
    linkName: Buffer.from(pax?.linkpath ?? field(157, 100), "latin1"),
  };
}

function readPax(text) {
  if (text === "") return {};
  const length = Number.parseInt(text, 10);
  const [, key, value] = /^\d+ (hdrcharset|path|linkpath|size|uid|gid|mtime)=(.*)\n$/s.exec(text.slice(0, length));
  return { [key]: value, ...readPax(text.slice(length)) };
}

export const flagOf = (entry) => (nameOf(entry, "link").length > 0 ? "1" : FLAGS[entry.type]);

/** A manifest for a plain folder. */
export function manifestFor(root) {
  return {
    ...{ format: 1, kind: "snapshot", workspace: "foreign", snapshot: "0001-0123abcd", origin: "user" },
    ...{ createdAt: "2020-01-01T00:00:00Z", roots: [root], repositories: [], layers: [], bytes: 0, diskBytes: 0 },
    counts: { commits: 0, changed: 0, untracked: 0, ignored: 0, files: 0 },
  };
}

/**
 * The plain text of a snapshot. An entry needs only `path`, `type` and a file's `content`; what else it states is
 * written as it is, right or wrong. `frameBytes` and `partLines` say where to cut, and `list` may change the list's text.
 */
export function write({ manifest, entries, frameBytes = 1 << 20, partLines = 1000, list = (text) => text }) {
  const text = typeof manifest === "string" ? manifest : JSON.stringify(manifest);
  const blocks = [member("manifest.json", Buffer.from(text))];
  let length = blocks[0].length;
  const lines = entries.map(({ content = "", ...stated }) => {
    const bytes = Buffer.from(content);
    const entry = { mode: stated.type === "folder" ? 0o755 : 0o644, uid: process.geteuid(), gid: process.getegid() };
    Object.assign(entry, { mtime: 1e15, ctime: 0, ino: 0, size: bytes.length });
    if (stated.type === "file") entry.sha256 = sha256(bytes);
    if (bytes.length > 0) entry.offset = length + 512;
    // Only the list counts, so a name is simply cut to what a header holds.
    blocks.push(member(nameOf(stated).subarray(0, 100), bytes, FLAGS[stated.type]));
    length += blocks.at(-1).length;
    return `${JSON.stringify({ ...entry, ...stated })}\n`;
  });
  const parts = cut(lines, partLines).map((some) => Buffer.from(list(some.join(""))));
  const ending = parts.map((part, index) => member(`entries.${String(index).padStart(6, "0")}.jsonl`, part));
  const contents = [blocks, [...ending, Buffer.alloc(1024)]].flatMap((half) => cut(Buffer.concat(half), frameBytes));
  const frames = contents.map((content) => zstd.compress(content, 1));
  const joined = Buffer.concat(parts);
  const count = frames.length + 1;
  return Buffer.concat([
    ...frames,
    ...[words(0x184d2a50, 56), Buffer.from("ws-index"), words(length, 0, joined.length, 0)],
    Buffer.from(sha256(joined), "hex"),
    words(0x184d2a5e, 8 * count + 9),
    ...frames.map((frame, index) => words(frame.length, contents[index].length)),
    ...[words(64, 0, count), Buffer.of(0), words(0x8f92eab1)],
  ]);
}

function member(name, content, flag = "0") {
  const block = Buffer.alloc(512 + padded(content.length));
  Buffer.from(name).copy(block);
  block.write(`0000644\x000000000\x000000000\0${content.length.toString(8).padStart(11, "0")}\x0000000000000`, 100);
  block.write(flag, 156);
  block.write("ustar\x0000", 257);
  block.write(`${checksum(block.subarray(0, 512)).toString(8).padStart(6, "0")}\0 `, 148);
  content.copy(block, 512);
  return block;
}

const padded = (size) => Math.ceil(size / 512) * 512;
const checksum = (header) => header.reduce((sum, byte, at) => sum + (at >= 148 && at < 156 ? 32 : byte), 0);
const cut = (all, each) =>
  Array.from({ length: Math.ceil(all.length / each) }, (_, index) => all.slice(index * each, (index + 1) * each));

function words(...values) {
  const bytes = Buffer.alloc(4 * values.length);
  for (const [index, value] of values.entries()) bytes.writeUInt32LE(value, 4 * index);
  return bytes;
}
