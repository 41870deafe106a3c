import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { blankEntry } from "../../src/snapshot/entry.js";
import { rootAreas } from "../../src/snapshot/manifest.js";
import { replaceJob } from "../../src/tree/replace.js";
import { watchCalls } from "../faults/calls.js";
import { plainBox } from "../support/library.js";

test("a file that appears after the last look at its place is not overwritten", () => {
  const { ws, root } = plainBox();
  const [staged, place] = [`${root}/staged`, `${ws}/late`];
  mkdirSync(staged);
  writeFileSync(`${staged}/late`, "from the snapshot");
  const baseline = { areas: rootAreas([ws]), settledBefore: 0, ours: [] };
  const moves = [{ entry: blankEntry("files/late", "file") }];
  const stop = watchCalls(({ to }) => void (to === place && writeFileSync(place, "just written")));
  const left = replaceJob.run({ baseline, staging: rootAreas([staged]), moves });
  stop();
  expect([left, readFileSync(place, "utf8")]).toEqual([["files/late"], "just written"]);
});
