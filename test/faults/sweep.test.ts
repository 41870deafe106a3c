import { expect, test } from "vitest";
import { newSeed, sweep } from "./sweep/run.mjs";
import { SCENARIOS } from "./sweep/scenarios.js";

const seed = process.env.SWEEP_SEED ?? newSeed();
const sample = 3;

test.skipIf(process.platform !== "linux")(`a sample of the fault sweep loses nothing (seed ${seed})`, async () => {
  console.log(`To repeat this sample of the fault sweep, set SWEEP_SEED=${seed}`);
  const reports = await sweep({ seed, sample, jobs: 2 });
  expect(reports.filter(({ failure }) => failure)).toEqual([]);
  expect(reports).toHaveLength(SCENARIOS.length * sample);
});
