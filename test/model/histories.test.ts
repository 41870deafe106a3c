import { expect, test } from "vitest";
import { seeded } from "../support/seed.js";
import { playHistories } from "./run.mjs";

const { seed } = seeded();

test.runIf(process.platform === "linux")(`no history loses work (seed ${seed})`, async () => {
  const { counts, failures } = await playHistories({ seed, steps: 200 });
  expect(failures).toEqual([]);
  // A step that never finds anything to do would test nothing.
  const common = ["edit", "checkpoint", "archive", "restore here", "prune", "kill"];
  expect(common.filter((kind) => counts[kind] === 0)).toEqual([]);
});
