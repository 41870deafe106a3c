// Random histories of edits and calls. After each step, the end of every line of work can still be had, unless the
// history itself destroyed or forgot it. docs/development.md has the variables that steer it.
import assert from "node:assert/strict";
import { cpSync, existsSync, mkdtempSync, realpathSync, rmSync, symlinkSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buildSync } from "esbuild";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { PROJECT } from "../support/sandbox.js";
import { seeded } from "../support/seed.js";
import { CALLS, plansLike } from "./calls.js";
import { EDITS } from "./edits.js";
import { createModel, promised } from "./model.js";
import { createWorld, sh, stateOf } from "./world.js";

const { MODEL_PROJECT = PROJECT, MODEL_WITHOUT = "^$" } = process.env;
const WANTED = new RegExp(`^(?!.*(${MODEL_WITHOUT}))`);
const STEPS = { ...EDITS, ...CALLS };

const choice = fc.noBias(fc.nat(1199));
const kinds = Object.entries(STEPS).filter(([name]) => WANTED.test(name));
const name = fc.oneof(...kinds.map(([each, [weight]]) => ({ weight, arbitrary: fc.constant(each) })));
const history = fc.noBias(fc.array(fc.tuple(name, choice, choice, choice), { maxLength: 100, size: "max" }));

/** A copy of the build, so that a long run outlasts the next one. In memory, where a sync costs nothing. */
function prepare() {
  const folder = realpathSync(mkdtempSync(join(existsSync("/dev/shm") ? "/dev/shm" : tmpdir(), "ws-model-")));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  cpSync(join(MODEL_PROJECT, "dist"), folder, { recursive: true, filter: (path) => !path.endsWith("/types") });
  symlinkSync(join(MODEL_PROJECT, "node_modules"), join(folder, "node_modules"));
  process.env.MODEL_LIBRARY = folder;
  const victim = join(folder, "victim.cjs");
  buildSync({ entryPoints: [join(import.meta.dirname, "victim.ts")], outfile: victim, bundle: true, platform: "node" });
  return { folder, victim, library: createRequire(victim)("./library.cjs") };
}

/** With every checkout and branch gone, each snapshot that is left must bring back what it was taken of. */
async function requireRestorable({ world, model }) {
  for (const path of model.checkouts.keys()) rmSync(path, { recursive: true });
  model.checkouts.clear();
  EDITS.gc[1]({ world, model });
  const to = `${world.root}/last`;
  for (const each of model.snapshots) {
    await world.archiver.unarchive({ workspace: each.workspace, snapshot: each.snapshot, to });
    assert.deepEqual(promised(stateOf(to), each), promised(each.state, each), `${each.snapshot} came back changed`);
    sh(world.repo, `git worktree remove --force ${to}`);
  }
}

const parameters = { ...seeded(4), includeErrorInReport: true };

test.runIf(process.platform === "linux")(
  `no history loses work (seed ${parameters.seed})`,
  { timeout: 60_000 * (parameters.numRuns + 30) },
  async () => {
    const { folder, victim, library } = prepare();
    const counts = { steps: 0, SIGKILL: 0 };
    async function play(steps) {
      const world = createWorld(library, join(folder, "world"));
      const run = { world, model: createModel(stateOf(world.repo)), victim, counts, killable: plansLike(WANTED) };
      for (const [each, ...choices] of [["add a worktree", 0], ...steps]) {
        if ((await STEPS[each][1](run, choices)) === false) continue;
        counts[each] = (counts[each] ?? 0) + 1;
        counts.steps++;
      }
      await requireRestorable(run);
    }
    const endOnFailure = process.env.MODEL_SHRINK === "0";
    await fc
      .assert(fc.asyncProperty(history, play), { ...parameters, endOnFailure })
      .finally(() => console.log(JSON.stringify(counts)));
    // A step that never finds anything to do would test nothing. Only a long run is sure to meet the rare ones.
    const expected = parameters.numRuns < 40 ? ["edit", "archive"] : kinds.map(([each]) => each);
    expect(expected.filter((each) => !counts[each])).toEqual([]);
  },
);
