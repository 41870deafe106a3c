import { expect, test } from "vitest";
import { blankEntry } from "../../src/snapshot/entry.js";
import { entryWire } from "../../src/snapshot/wire.js";

const version = { mode: "100644", oid: "a".repeat(40) };
const VARIANTS = [
  {},
  { path: "files/caf\udce9", mode: 0o7777, uid: 2 ** 32 - 1, gid: 2 ** 31, mtime: -1.5e15, ino: 2 ** 63 },
  { size: 2 ** 41, sha256: "0f".repeat(32), offset: 2 ** 40, layer: 0, git: "ignored" },
  { size: 1, sha256: "a1".repeat(32), offset: 0, git: "clean" },
  { type: "symlink", target: "elsewhere" },
  { type: "deleted", git: "changed", staged: "deleted", head: version, index: version },
  { link: "files/first", sparse: 0, sha256: "b2".repeat(32) },
  { xattrs: [["user.a", "Yg=="]] },
  { restless: true },
  { dropped: true, sha256: "short" },
  { path: "files/a\0b" },
];

test("a run of entries crosses threads unchanged, whatever its entries and their order", () => {
  const all = VARIANTS.map((more) => ({ ...blankEntry("files/a", "file"), ...more }));
  for (const entries of [[], all, all.toReversed(), ...all.map((entry) => [entry])]) {
    const message = { span: { entries, frames: [1] }, tolerant: true };
    expect(entryWire.receive(structuredClone(entryWire.send(message)))).toEqual(message);
  }
});
