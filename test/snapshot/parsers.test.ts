import { closeSync, openSync, writeFileSync } from "node:fs";
import { join, posix } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { decodeEntry, encodeEntry, entryChecker } from "../../src/snapshot/entry-list.js";
import { LIMITS } from "../../src/snapshot/limits.js";
import { areasOf, parseManifest } from "../../src/snapshot/manifest.js";
import { createEncryptor, openPayload } from "../../src/snapshot/payload.js";
import { encodeEnding, FrameTable, readFrameTable, readLocator } from "../../src/snapshot/seek-table.js";
import { headerBound, memberHeader, sizeOfMember } from "../../src/snapshot/tar.js";
import { bytes, forAll, hex, name, orRejected, spoilt } from "../support/arbitraries.js";
import { scratch } from "../support/sandbox.js";
import { seeded } from "../support/seed.js";
import { bytesOf, noise } from "../support/trees.js";
import { manifestFor, readHeaders } from "./reference.js";

const path = fc.array(name, { minLength: 1, maxLength: 12 }).map((names) => `files/${names.join("/")}`);
const id = fc.nat(2 ** 32 - 2);
const common = { path, mode: fc.nat(0o7777), uid: id, gid: id, mtime: fc.maxSafeInteger(), ctime: id, ino: id };
const ofType = (type, more) => fc.record({ ...common, type: fc.constant(type), size: fc.constant(0), ...more });
const content = { size: fc.integer({ min: 1, max: 4e12 }), offset: fc.nat(), sha256: hex(64) };
const entry = fc.oneof(
  ofType("folder", { xattrs: fc.array(fc.tuple(fc.string(), fc.base64String())) }),
  ofType("fifo"),
  ofType("symlink", { target: name }),
  ofType("file", content),
  ofType("file", { ...content, link: path }),
);

test("an entry reads back from one line of valid UTF-8", () =>
  forAll(entry, (original) => {
    const line = encodeEntry(original);
    expect(line).not.toContain("\n");
    expect(decodeEntry(Buffer.from(line).toString())).toEqual(original);
  }));

test("a spoilt entry is rejected, or still has all that a restore relies on", () =>
  forAll(
    entry.chain((each) => spoilt(JSON.parse(encodeEntry(each)))),
    (value) => {
      const read = orRejected(() => decodeEntry(JSON.stringify(value)), "DAMAGED");
      if (!read) return;
      expect(read.path).toMatch(/./s);
      expect([read.mode, read.uid, read.gid, read.size].every((n) => Number.isSafeInteger(n) && n >= 0)).toBe(true);
      expect(read.type === "symlink").toBe(typeof read.target === "string");
      expect(read.size > 0).toBe(Number.isSafeInteger(read.offset));
    },
  ));

test("in a list that passes, all that is written or linked to lies in a folder that is made", () => {
  const parts = fc.array(fc.constantFrom("a", "a", "a", "b", "..", ""), { minLength: 1, maxLength: 2 });
  const near = parts.map((names) => `files/${names.join("/")}`);
  const some = { path: near, type: fc.constantFrom("folder", "folder", "file", "symlink") };
  const any = fc.record({ ...some, link: near, dropped: fc.constant(true) }, { requiredKeys: ["path", "type"] });
  const property = fc.property(fc.array(any, { maxLength: 12, size: "max" }), (entries) => {
    const [check, made] = [entryChecker(manifestFor("/ws")), new Set(["files"])];
    check({ path: "files", type: "folder" });
    for (const each of entries) {
      if (!orRejected(() => check(each) ?? true, "DAMAGED") || each.dropped) continue;
      for (const used of [each.path, each.link ?? each.path]) {
        expect(posix.normalize(used) === used && made.has(posix.dirname(used)), used).toBe(true);
      }
      if (each.type === "folder") made.add(each.path);
    }
  });
  fc.assert(property, seeded(3000));
});

test("a list is refused at the first entry past the limit", () => {
  const [check, gone] = [entryChecker(manifestFor("/ws")), { path: "files/a", type: "deleted" }];
  for (let count = 0; count < LIMITS.listEntries; count++) check(gone);
  expect(() => check(gone)).toThrow(/more entries than the format allows/);
});

test("a spoilt manifest is rejected, or names only absolute and normal paths", () =>
  forAll(spoilt({ ...manifestFor("/a"), roots: ["/a", "/b"], layers: ["0".repeat(32)] }), (value) => {
    const read = orRejected(() => parseManifest(Buffer.from(JSON.stringify(value))), "DAMAGED", "NEWER_FORMAT");
    if (!read) return;
    expect(read).toMatchObject({ format: 1, snapshot: "0001-0123abcd", origin: "user" });
    for (const area of areasOf(read)) expect(posix.resolve("/x", area.path)).toBe(area.path);
    for (const layer of read.layers) expect(layer).toMatch(/^[0-9a-f]{32}$/);
  }));

test("noise is damage to every parser", () =>
  forAll(bytes, (junk) => {
    const block = Buffer.concat([junk], 512);
    for (const parse of [
      () => parseManifest(junk),
      () => decodeEntry(`${junk}`),
      () => sizeOfMember(block, "manifest.json"),
    ]) {
      expect(parse).toThrow(expect.objectContaining({ code: "DAMAGED" }));
    }
  }));

test("a tar header holds any entry, within its bound", () =>
  forAll(entry, ({ path, link, target, mode, uid, gid, size, mtime, type }) => {
    const given = { path, link, target, mode, uid, gid, size, mtime, type };
    const header = memberHeader(given);
    expect(header.length).toBeLessThanOrEqual(headerBound(given));
    expect(readHeaders(header, 0)).toMatchObject({
      ...{ name: bytesOf(path), linkName: bytesOf(link ?? target ?? ""), mode, uid, gid },
      ...{ size: link ? 0 : size, mtime: Math.floor(mtime / 1e6), offset: header.length },
    });
  }));

function withPayload(file, plain, use) {
  const key = noise(16);
  const encryptor = createEncryptor(key);
  writeFileSync(file, Buffer.concat([encryptor.nonce, ...encryptor.push(plain), ...encryptor.finish()]));
  const fd = openSync(file, "r");
  try {
    return use(openPayload(fd, 0, key));
  } finally {
    closeSync(fd);
  }
}

const sizes = fc.array(fc.tuple(fc.integer({ min: 1, max: 50 }), fc.integer({ min: 1, max: 16 << 20 })), {
  minLength: 1,
});

function ending(rows) {
  const frames = new FrameTable();
  for (const [length, size] of rows) frames.add(length, size);
  const locator = { offset: frames.at(frames.count - 1).offset, length: 1, sha256: "ab".repeat(32) };
  return {
    frames,
    locator,
    plain: Buffer.concat([Buffer.alloc(frames.compressedSize), encodeEnding(frames, locator)]),
  };
}

test("a seek table reads back, and finds just the frames of any range", () => {
  const file = join(scratch(), "payload");
  forAll(sizes, fc.nat(), fc.nat(), (rows, a, b) => {
    const { frames, locator, plain } = ending(rows);
    withPayload(file, plain, (payload) => {
      const read = readFrameTable(payload);
      expect(readLocator(payload, read)).toEqual(locator);
      const [start, last] = [a % frames.tarSize, b % frames.tarSize].sort((x, y) => x - y);
      const all = rows.map((_, index) => frames.at(index));
      const wanted = all.filter(({ offset, size }) => offset <= last && offset + size > start);
      expect([...read.covering(start, last + 1 - start)]).toEqual(wanted);
    });
  });
});

test("a seek table with a changed byte is rejected, or still describes frames within the file", () => {
  const file = join(scratch(), "payload");
  forAll(sizes, fc.nat(), fc.integer({ min: 1, max: 255 }), (rows, place, change) => {
    const { frames, plain } = ending(rows);
    plain[plain.length - 1 - (place % (plain.length - frames.compressedSize))] ^= change;
    withPayload(file, plain, (payload) => {
      const read = orRejected(() => readFrameTable(payload), "DAMAGED");
      const locator = read && orRejected(() => readLocator(payload, read), "DAMAGED");
      if (!locator) return;
      expect([read.count, read.compressedSize]).toEqual([frames.count, frames.compressedSize]);
      expect(locator.offset + locator.length).toBeLessThanOrEqual(read.tarSize);
    });
  });
});
