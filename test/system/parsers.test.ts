import { isUtf8 } from "node:buffer";
import { posix } from "node:path";
import { Readable } from "node:stream";
import fc from "fast-check";
import { expect, test } from "vitest";
import { ChunkReader } from "../../src/system/chunks.js";
import { decodeName, encodeName, isPlainAbsolute, isPlainRelative, isWithin } from "../../src/system/names.js";
import { parseLsof } from "../../src/system/platform/lsof.js";
import { parseMountInfo } from "../../src/system/platform/mounts.js";
import { parseMaps } from "../../src/system/platform/processes.js";
import { decodeSaved } from "../../src/system/saved.js";
import { isCount, isText, listOf, optional, shape, tryJson } from "../../src/system/shape.js";
import { bytes, forAll, name } from "../support/arbitraries.js";
import { SAVED_AS } from "../support/saved.js";
import { seeded } from "../support/seed.js";
import { bytesOf } from "../support/trees.js";

const path = fc.array(name, { minLength: 1, maxLength: 3 }).map((names) => `/${names.join("/")}`);
const octal = (character) => `\\${character.charCodeAt(0).toString(8).padStart(3, "0")}`;

test("any bytes survive as a name, and UTF-8 is left as it is", () =>
  forAll(bytes, (original) => {
    const decoded = decodeName(original);
    expect(encodeName(decoded)).toEqual(original);
    expect(decoded.isWellFormed()).toBe(isUtf8(original));
  }));

test("a path is plain exactly if its bytes stay beneath a folder as they are", () => {
  const part = fc.constantFrom("a", ".", "..", "/", "/", "\0", "\n", "\udc2e", "\udc2f", "\ud800", "\udcff");
  forAll(fc.array(part, { maxLength: 6 }), (parts) => {
    const text = parts.join("");
    const seen = decodeName(encodeName(text));
    const stays = text !== "" && posix.resolve(`/top/${seen}`) === `/top/${text}` && !seen.includes("\0");
    expect([isPlainRelative(text), isPlainAbsolute(`/${text}`)]).toEqual([stays, stays]);
  });
});

test("a path is within a folder exactly if the way there does not go up", () => {
  const short = fc.array(fc.constantFrom("a", "ab", "b"), { maxLength: 3 }).map((names) => `/${names.join("/")}`);
  forAll(short, short, (inner, outer) => isWithin(inner, outer) === !posix.relative(outer, inner).startsWith(".."));
});

test("mount points are read as the kernel escapes them", () =>
  forAll(fc.array(path), (points) => {
    const rows = points.map((point) => `36 35 98:0 /a ${point.replace(/[ \t\n\\]/g, octal)} rw - ext4 /dev/a rw\n`);
    expect(parseMountInfo(bytesOf(rows.join(""))).map(({ point }) => point)).toEqual(points);
  }));

test("of all mappings, only shared and writable ones of files that still exist are holds", () => {
  const access = fc.constantFrom("rw-s", "rwxs", "-w-s", "r--s", "rw-p");
  const row = fc.record({ path, access, ino: fc.nat(), deleted: fc.boolean() });
  forAll(fc.array(row), (given) => {
    const rows = given.map((each) => ({ ...each, path: each.path.replaceAll("\n", octal) }));
    const text = rows.map((m) => `10-20 ${m.access} 0 103:1ff ${m.ino}   ${m.path}${m.deleted ? " (deleted)" : ""}\n`);
    const held = rows.filter(({ access, deleted }) => access[1] === "w" && access[3] === "s" && !deleted);
    expect(parseMaps(7, bytesOf(text.join("")))).toEqual(
      held.map(({ path, ino }) => ({ kind: "write", pid: 7, path, ino, dev: 0x1103ffn })),
    );
  });
});

test("lsof's output gives each process's working folder and files open for writing", () => {
  const kinds = { "fcwd\0a \0tDIR": "cwd", "f3\0aw\0tREG": "write", "f4\0au\0tREG": "write" };
  const fields = fc.constantFrom(...Object.keys(kinds), "f5\0ar\0tREG", "f1\0aw\0tCHR");
  const spell = (text) => bytesOf(text).toString("hex").replace(/../g, "\\x$&");
  forAll(fc.array(fc.tuple(fc.nat(), fc.array(fc.tuple(fields, path), { maxLength: 3 }))), (processes) => {
    const text = processes.map(
      ([pid, files]) => `p${pid}\0\n${files.map(([f, at]) => `${f}\0n${spell(at)}\0\n`).join("")}`,
    );
    expect(parseLsof(Buffer.from(text.join(""))).holds).toEqual(
      processes.flatMap(([pid, files]) =>
        files.flatMap(([f, path]) => (kinds[f] ? { kind: kinds[f], pid, path } : [])),
      ),
    );
  });
});

test("saved text has the same lines, however it was saved", () => {
  const line = fc.string({ unit: "grapheme" }).map((text) => `#${text}#`);
  forAll(fc.array(line, { minLength: 1 }), fc.constantFrom(...Object.values(SAVED_AS)), (lines, save) => {
    const read = decodeSaved(save(`${lines.join("\n")}\n`)).split("\n");
    expect(read.map((each) => each.trim()).filter(Boolean)).toEqual(lines);
  });
});

test("noise makes no parser throw", () =>
  forAll(bytes, (noise) => {
    expect([...parseMaps(1, noise), ...parseLsof(noise).holds].filter(({ path }) => !path.startsWith("/"))).toEqual([]);
    expect(parseMountInfo(noise).every(({ point }) => isText(point))).toBe(true);
    expect(decodeSaved(noise)).not.toContain("\r");
  }));

test("a shape takes what has its fields, whatever else is there", () => {
  const check = shape({ count: isCount, names: optional(listOf(isText)) });
  const any = fc.oneof(fc.jsonValue(), fc.nat(), fc.array(fc.string()));
  forAll(fc.oneof(any, fc.record({ count: any, names: any, other: any }, { requiredKeys: [] })), (value) => {
    const { count, names = [] } = value ?? {};
    const fits =
      Number.isSafeInteger(count) && count >= 0 && names?.every?.((each) => typeof each === "string") === true;
    expect(check(tryJson(JSON.stringify(value)))).toBe(fits);
  });
});

test("chunks of any sizes are read in pieces of any size", () => {
  const property = fc.asyncProperty(fc.array(bytes), fc.integer({ min: 1, max: 40 }), async (chunks, size) => {
    const reader = new ChunkReader(Readable.from(chunks));
    const pieces = [];
    do {
      const piece = Buffer.alloc(size);
      pieces.push(piece.subarray(0, await reader.read(piece)));
    } while (pieces.at(-1).length === size);
    expect(Buffer.concat(pieces)).toEqual(Buffer.concat(chunks));
  });
  return fc.assert(property, seeded(100));
});
