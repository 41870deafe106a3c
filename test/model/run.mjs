// The model-based test: `npm run test:model -- [--steps COUNT] [--seed NUMBER] [--jobs COUNT] [--shrink]
// [--project DIR] [--without REGEX]`. --project names another built checkout to try, and --without the kinds of step
// that it lacks. The seed is random unless it is given; a failure names the seed of its own history.
import { execFile } from "node:child_process";
import { randomInt } from "node:crypto";
import { cpSync, existsSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { parseArgs, promisify } from "node:util";
import { build } from "esbuild";

const PROJECT = resolve(import.meta.dirname, "../..");
const GIT_CONFIG = "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n";

/** Plays at least `steps` steps. Resolves with how often each kind ran, and with the failures. */
export async function playHistories({ steps, seed, jobs = 1, shrink = false, project = PROJECT, without = "^$" }) {
  // In memory a sync costs nothing. The build is copied, so that a long run outlasts the next one.
  const folder = realpathSync(mkdtempSync(join(existsSync("/dev/shm") ? "/dev/shm" : tmpdir(), "ws-model-")));
  async function runShard(_, shard) {
    const order = JSON.stringify({ folder, seed: seed + shard * 100_000, steps: steps / jobs, without, shrink });
    const env = { PATH: process.env.PATH, HOME: folder, GIT_CONFIG_NOSYSTEM: "1" };
    // A small heap makes each start of git much cheaper.
    const args = ["--max-semi-space-size=1", join(folder, "histories.js"), order];
    return JSON.parse((await promisify(execFile)(process.execPath, args, { env })).stdout);
  }
  try {
    cpSync(join(project, "dist"), folder, { recursive: true, filter: (path) => !path.endsWith("/types") });
    symlinkSync(join(project, "node_modules"), join(folder, "node_modules"));
    writeFileSync(join(folder, ".gitconfig"), GIT_CONFIG);
    const entryPoints = ["histories.ts", "victim.ts"].map((name) => join(import.meta.dirname, name));
    await build({ entryPoints, outdir: folder, bundle: true, platform: "node", logLevel: "error" });
    const shards = await Promise.all(Array.from({ length: jobs }, runShard));
    const total = (kind) => shards.reduce((sum, { counts }) => sum + counts[kind], 0);
    const counts = Object.fromEntries(Object.keys(shards[0].counts).map((kind) => [kind, total(kind)]));
    return { counts, failures: shards.flatMap(({ failure }) => failure ?? []) };
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

if (process.argv[1] === import.meta.filename) {
  const text = { type: "string" };
  const options = { steps: text, seed: text, jobs: text, project: text, without: text, shrink: { type: "boolean" } };
  const { values } = parseArgs({ options });
  const { steps = 20_000, seed = randomInt(1e9), jobs = availableParallelism(), project = PROJECT } = values;
  console.log(`seed ${seed}`);
  const numbers = { steps: Number(steps), seed: Number(seed), jobs: Number(jobs) };
  const { counts, failures } = await playHistories({ ...values, ...numbers, project: resolve(project) });
  console.log([JSON.stringify(counts), ...failures].join("\n"));
  process.exitCode = failures.length > 0 ? 1 : 0;
}
