import { existsSync, mkdirSync, readdirSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { rootAreas } from "../../src/snapshot/manifest.js";
import { hiddenRoots, hiddenSibling } from "../../src/tree/hidden.js";
import { removeAreas } from "../../src/tree/remove.js";
import { walk } from "../../src/tree/walk.js";
import { watchCalls } from "../faults/calls.js";
import { archiverOf, plainBox } from "../support/library.js";
import { plant, upTo } from "../support/trees.js";

/** Runs every job on this thread, where its calls can be counted. */
const work = { pool: { window: 3, run: async (job, input) => job.run(input), expect() {} } };
const LATER = Number.MAX_SAFE_INTEGER;

test("the calls of a removal grow with the entries, whatever their depth", async () => {
  const { ws } = plainBox();
  for (const depth of upTo(400)) {
    mkdirSync(ws + "/d".repeat(depth + 1));
    writeFileSync(`${ws}${"/d".repeat(depth)}/${depth % 2 ? "a" : "z"}`, "content");
  }
  const areas = rootAreas([ws]);
  const { entries } = await walk(work, areas, true);
  const calls = [];
  const stop = watchCalls((call) => void calls.push(call));
  expect(await removeAreas(work, areas, entries, LATER).finally(stop)).toEqual([]);
  expect(existsSync(ws)).toBe(false);
  expect(calls.length).toBeLessThan(5 * entries.length);
  // realpath makes a call of its own for each part of its path.
  expect(calls.filter(({ name, path }) => name === "realpath" && path.startsWith(ws))).toEqual([]);
});

test("nothing is deleted through a link, however far above", async () => {
  const { ws, root } = plainBox({ "a/b/c/file": "content", "other/file": "content" });
  const areas = rootAreas([ws]);
  const { entries } = await walk(work, areas, true);
  renameSync(`${ws}/a`, `${root}/moved`);
  symlinkSync(`${root}/moved`, `${ws}/a`);
  writeFileSync(`${ws}/other/.DS_Store`, "window");
  expect(await removeAreas(work, areas, entries, LATER)).toEqual([`${ws}/a`]);
  expect(readdirSync(`${root}/moved/b/c`)).toEqual(["file"]);
});

test("two roots whose names give the same digits get two hidden names", async () => {
  const box = plainBox();
  const seen = new Map();
  const nameOf = (index) => hiddenSibling(`${box.ws}-${index}`, "archive", "0");
  let index = 0;
  while (!seen.has(nameOf(index))) seen.set(nameOf(index), index++);
  const [path, twin] = [seen.get(nameOf(index)), index].map((number) => `${box.ws}-${number}`);
  expect(new Set(hiddenRoots([path, twin], "archive", "0").map(({ location }) => location)).size).toBe(2);

  plant(path, { first: "content" });
  plant(twin, { second: "content" });
  const archiver = archiverOf(box);
  await archiver.archive({ path, extraPaths: [twin], plain: true });
  expect(readdirSync(`${box.ws}/..`)).toEqual(["plain"]);
  await archiver.unarchive({ workspace: path });
  expect([path, twin].map((folder) => readdirSync(folder))).toEqual([["first"], ["second"]]);
});
