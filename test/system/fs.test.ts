import nodeFs, { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import * as fs from "../../src/system/fs.js";
import { isVacantFolder, rmdirIfVacant } from "../../src/system/platform/finder.js";
import { isSamePlace, liesWithin } from "../../src/system/same-place.js";
import { scratch } from "../support/sandbox.js";
import { plant } from "../support/trees.js";

test("paths are compared by where they lead, whether or not they exist", () => {
  const top = scratch();
  plant(top, {
    "a/b/file": "",
    "a/bc/x": "",
    link: { symlink: "a/b" },
    dangling: { symlink: "a/b/new" },
    loop: { symlink: "loop" },
  });
  const at = (name) => join(top, name);
  const same = ([a, b]) => isSamePlace(at(a), at(b));
  const within = ([a, b]) => liesWithin(at(a), at(b));
  expect(
    [
      ["link", "a/b"],
      ["dangling", "link/new"],
      ["loop/x", "loop/x"],
    ].map(same),
  ).toEqual([true, true, true]);
  expect(
    [
      ["link", "a"],
      ["a/new", "a/other"],
      ["a/b", "a/b/new"],
    ].map(same),
  ).toEqual([false, false, false]);
  expect(
    [
      ["link/file", "a"],
      ["dangling/x", "a/b/new"],
      ["a/b", "link"],
    ].map(within),
  ).toEqual([true, true, true]);
  expect(
    [
      ["a/bc", "a/b"],
      ["a", "link"],
      ["loop/x", "a"],
    ].map(within),
  ).toEqual([false, false, false]);
});

test("mkdirs names the first folder that it made, and what is made is usable under any umask", () => {
  const top = scratch();
  const before = process.umask(0o277);
  onTestFinished(() => void process.umask(before));
  expect([fs.mkdirs(join(top, "a/b")), fs.mkdirs(join(top, "a/b"))]).toEqual([join(top, "a"), undefined]);
  expect(statSync(join(top, "a")).mode & 0o777).toBe(0o700);
  fs.writeFile(join(top, "file"), "");
  expect(statSync(join(top, "file")).mode & 0o777).toBe(0o600);
  expect(() => fs.mkdirs(join(top, "file/a/b"))).toThrow(/ENOTDIR/);
  expect(() => fs.mkdirs(join(top, "file"))).toThrow(/EEXIST/);
});

test("a time lands in its own microsecond", () => {
  const file = join(scratch(), "file");
  fs.writeFile(file, "");
  const times = [0, 1, 999_999, 1_700_000_000_000_000, -86_400_250_000].flatMap((start) =>
    Array.from({ length: 200 }, (_, step) => start + step * 7919),
  );
  function lateBy(time) {
    fs.setMtime(file, time);
    return Number(fs.lstat(file).mtimeNs - BigInt(time) * 1000n);
  }
  expect(times.map(lateBy).filter((late) => late < 0 || late > 240)).toEqual([]);
});

test("a read-only folder is renamed where the system asks for write permission on it, and keeps its mode", () => {
  const top = scratch();
  plant(top, { closed: { folder: true, mode: 0o555 } });
  const { renameSync } = nodeFs;
  const asOnMacOs = vi.spyOn(nodeFs, "renameSync").mockImplementation((from, to) => {
    if (!(statSync(from).mode & 0o200)) throw Object.assign(new Error("denied"), { code: "EACCES" });
    renameSync(from, to);
  });
  onTestFinished(() => asOnMacOs.mockRestore());
  fs.rename(join(top, "closed"), join(top, "moved"));
  expect([asOnMacOs.mock.calls.length, statSync(join(top, "moved")).mode & 0o777]).toEqual([2, 0o555]);
});

test("only a plain file of the Finder's name, alone in its folder, counts for nothing", () => {
  const top = scratch();
  plant(top, {
    ...{ "finder/.DS_Store": "", "more/.DS_Store": "", "more/work": "", "folder/.DS_Store/work": "" },
    ...{ "link/.DS_Store": { symlink: "../more/work" }, "other/x.DS_Store": "", empty: { folder: true } },
  });
  const folders = ["finder", "empty", "more", "folder", "link", "other"].map((name) => join(top, name));
  const expected = [true, true, false, false, false, false];
  expect([folders.map(isVacantFolder), folders.map(rmdirIfVacant)]).toEqual([expected, expected]);
  expect(existsSync(join(top, "more/.DS_Store"))).toBe(true);
});
