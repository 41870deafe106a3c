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

test.skipIf(process.platform !== "linux")("a new layer that cannot be read is the disk's failure", async () => {
  const reports = await sweep({ scenarios: "^archive with layers$", match: "EIO fstat .*layer.partial", jobs: 1 });
  expect(reports.length).toBeGreaterThan(0);
  expect(reports.filter(({ failure }) => failure)).toEqual([]);
});
