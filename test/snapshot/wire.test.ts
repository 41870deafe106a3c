import { expect, test } from "vitest";
import { blankEntry } from "../../src/snapshot/entry.js";
import { entryWire } from "../../src/snapshot/wire.js";

test("entries come out of another thread as they went in", () => {
  const entries = [
    { ...blankEntry("files/link", "symlink"), target: "a" },
    { ...blankEntry("files/a", "file"), size: 1, sha256: "a".repeat(64), offset: 0, layer: 0, git: "ignored" },
    { ...blankEntry("files/holes", "file"), size: 9000, sparse: 0 },
    blankEntry("files/folder", "folder"),
  ];
  expect(entryWire.receive(structuredClone(entryWire.send({ entries })))).toEqual({ entries });
});
