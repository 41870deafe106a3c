import { expect, test } from "vitest";
import { sweep } from "./sweep/run.mjs";
import { SCENARIOS } from "./sweep/scenarios.js";

const seed = process.env.SWEEP_SEED ?? "1";
const sample = 3;

test.skipIf(process.platform !== "linux")(`a sample of the fault sweep loses nothing (seed ${seed})`, async () => {
  const reports = await sweep({ seed, sample, jobs: 2 });
  expect(reports.filter(({ failure }) => failure)).toEqual([]);
  expect(reports).toHaveLength(SCENARIOS.length * sample);
});
