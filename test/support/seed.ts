/**
 * Parameters for fast-check. The seed is fixed, so that a run can be repeated; TEST_SEED picks another,
 * and TEST_RUNS another number of cases.
 */
export function seeded(runs) {
  return { seed: Number(process.env.TEST_SEED ?? 1), numRuns: Number(process.env.TEST_RUNS ?? runs) };
}
