// Random histories of edits and calls. After each step, all work that a snapshot held can still be had, unless it was
// forgotten, or is an earlier version of a file that lives on.
import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import fc from "fast-check";
import { hideOtherProcesses } from "../faults/sweep/library.js";
import { CALLS, plansLike } from "./calls.js";
import { EDITS } from "./edits.js";
import { IN_MAIN } from "./main-checkout.js";
import { createModel, promised } from "./model.js";
import { createWorld, sh, stateOf } from "./world.js";

const { folder, seed, steps, without, shrink } = JSON.parse(process.argv[2]);
const WANTED = new RegExp(`^(?!.*(${without}))`);
const STEPS = { ...EDITS, ...CALLS, ...IN_MAIN };

const choice = fc.noBias(fc.nat(1199));
const kinds = Object.entries(STEPS).filter(([name]) => WANTED.test(name));
const name = fc.oneof(...kinds.map(([each, [weight]]) => ({ weight, arbitrary: fc.constant(each) })));
const history = fc.noBias(fc.array(fc.tuple(name, choice, choice, choice), { maxLength: 200, size: "max" }));

hideOtherProcesses();
const library = createRequire(join(folder, "library.cjs"))("./library.cjs");
/** How often each kind of step found something to do. */
const counts = { steps: 0, SIGKILL: 0, ...Object.fromEntries(kinds.map(([each]) => [each, 0])) };

async function play(history) {
  const world = createWorld(library, join(folder, `world-${seed}`));
  const run = { world, model: createModel(stateOf(world.repo)), folder, counts, killable: plansLike(WANTED) };
  for (const [each, ...choices] of [["add a worktree", 0], ...history]) {
    if ((await STEPS[each][1](run, choices)) === false) continue;
    counts[each]++;
    counts.steps++;
  }
  await requireRestorable(run);
}

/** With every checkout and branch gone, each snapshot that is left must bring back what it was taken of. */
async function requireRestorable({ world, model }) {
  for (const path of model.checkouts.keys()) rmSync(path, { recursive: true });
  model.checkouts.clear();
  EDITS.gc[1]({ world });
  const to = `${world.root}/last`;
  for (const each of model.snapshots) {
    await world.archiver.unarchive({ workspace: each.workspace, snapshot: each.snapshot, to });
    assert.deepEqual(promised(stateOf(to), each), promised(each.state, each), `${each.snapshot} came back changed`);
    sh(world.repo, `git worktree remove --force ${to}`);
  }
}

// Each history has a seed of its own, so that a failure repeats without those before it.
async function main() {
  for (let next = seed; counts.steps < steps; next++) {
    const parameters = { seed: next, numRuns: 1, endOnFailure: !shrink, includeErrorInReport: true };
    await fc.assert(fc.asyncProperty(history, play), parameters);
  }
}

main().then(
  () => console.log(JSON.stringify({ counts })),
  (error) => console.log(JSON.stringify({ counts, failure: error.message })),
);
