// The fault sweep: `npm run sweep -- [--scenarios REGEX] [--match REGEX] [--sample COUNT --seed TEXT] [--jobs COUNT]`.
// --match picks trials by title, "SCENARIO: FAULT CALL #COUNT"; --sample takes that many from each scenario,
// picked by the seed, which is random unless it is given.
import { spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import {
  copyFileSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { parseArgs } from "node:util";
import { build } from "esbuild";

const PROJECT = resolve(import.meta.dirname, "../../..");
const GIT_CONFIG = "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n";

export const newSeed = () => String(randomInt(1e9));

/** Runs the sweep on the built library. Resolves with a report for each trial; one that failed has a `failure`. */
export async function sweep({ jobs = availableParallelism(), onReport, ...choice }) {
  // In memory a sync costs nothing. No fault here depends on the kind of disk.
  const folder = realpathSync(mkdtempSync(join(existsSync("/dev/shm") ? "/dev/shm" : tmpdir(), "ws-sweep-")));
  const reports = [];
  async function runShard(shard) {
    const order = JSON.stringify({ folder, shard, ...choice });
    // Each start of git copies the map of the process's memory, so that is kept small.
    const env = { PATH: process.env.PATH, HOME: folder, GIT_CONFIG_NOSYSTEM: "1", MALLOC_MMAP_THRESHOLD_: "65536" };
    const args = ["--max-semi-space-size=1", "--expose-gc", "--no-opt", join(folder, "shard.js"), order];
    const child = spawn(process.execPath, args, { env, stdio: ["ignore", "pipe", 2] });
    createInterface(child.stdout).on("line", (line) => {
      reports.push(JSON.parse(line));
      onReport?.(reports.at(-1));
    });
    const [status] = await once(child, "close");
    return status;
  }
  try {
    const entryPoints = ["shard.ts", "victim.ts"].map((name) => join(import.meta.dirname, name));
    await build({ entryPoints, outdir: folder, bundle: true, platform: "node", logLevel: "error" });
    // A copy, so that a build meanwhile changes nothing.
    copyFileSync(join(PROJECT, "dist/library.cjs"), join(folder, "library.cjs"));
    symlinkSync(join(PROJECT, "node_modules"), join(folder, "node_modules"));
    writeFileSync(join(folder, ".gitconfig"), GIT_CONFIG);
    mkdirSync(join(folder, "claims"));
    const statuses = await Promise.all(Array.from({ length: jobs }, (_, shard) => runShard(shard)));
    if (statuses.some((status) => status !== 0)) throw new Error("a process of the sweep ended early");
    return reports;
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

async function main() {
  const text = { type: "string" };
  const { values } = parseArgs({ options: { scenarios: text, match: text, sample: text, seed: text, jobs: text } });
  const { seed = newSeed() } = values;
  if (values.sample) console.log(`seed ${seed}`);
  const began = performance.now();
  const reports = await sweep({
    ...values,
    seed,
    sample: values.sample && Number(values.sample),
    jobs: values.jobs && Number(values.jobs),
    onReport({ title, way, failure }) {
      if (failure) console.log(`FAILED ${title}${way ? `, then ${way}` : ""}\n${failure.replace(/^/gm, "    ")}\n`);
    },
  });
  const names = [...new Set(reports.map(({ scenario }) => scenario))];
  const rows = names.map((name) => [name, tally(reports.filter(({ scenario }) => scenario === name))]);
  console.table(Object.fromEntries(rows));
  const { calls, faults, states, failed } = tally(reports);
  const seconds = Math.round((performance.now() - began) / 1000);
  console.log(`${faults} fault points at ${calls} calls, ${states} distinct states, ${failed} failed, in ${seconds} s`);
  process.exitCode = failed === 0 && faults > 0 ? 0 : 1;
}

function tally(reports) {
  return {
    calls: new Set(reports.map(({ scenario, point }) => scenario + point)).size,
    faults: reports.length,
    states: reports.filter(({ isNewState }) => isNewState).length,
    failed: reports.filter(({ failure }) => failure).length,
  };
}

if (process.argv[1] === import.meta.filename) await main();
