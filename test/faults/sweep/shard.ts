// One process's share of the sweep. Errors are injected here and kills happen in a process of their own.
// Many faults leave the disk in the same state, so the ways to go on are tried once from each distinct state.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { closeSync, mkdirSync, openSync, readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { hashOf, readTree, signatureOf, writeTree } from "./disk.js";
import { loadLibrary, shareCompiledCode } from "./library.js";
import { watchPoints } from "./points.js";
import { SCENARIOS } from "./scenarios.js";
import { createWorld } from "./world.js";

const { folder, shard, sample, seed, scenarios = "", match = "" } = JSON.parse(process.argv[2]);
const library = loadLibrary(__dirname);
const root = `${folder}/world-${shard}`;
/** V8 does not count shared buffers towards a collection. */
const ROOMY = 95 << 20;

async function main() {
  mkdirSync(root);
  for (const scenario of SCENARIOS) {
    if (!new RegExp(scenarios).test(scenario.name)) continue;
    // Setting a scenario up costs as much as its sample.
    if (sample && !claim(scenario.name)) continue;
    const world = createWorld(library, root);
    for (const step of scenario.prepare) await step(world);
    const run = { scenario, world, start: readTree(root) };
    const trials = await listTrials(run);
    shareCompiledCode(folder);
    for (const trial of trials) {
      if (!claim(trial.title)) continue;
      const report = { scenario: scenario.name, ...trial, isNewState: false };
      await runTrial(run, report).catch((error) => Object.assign(report, { failure: error.stack }));
      console.log(JSON.stringify(report));
      if (process.memoryUsage.rss() > ROOMY) gc();
    }
  }
}

/** Whether no process has been here before. */
function claim(name) {
  try {
    closeSync(openSync(`${folder}/claims/${hashOf(name)}`, "wx"));
    return true;
  } catch (error) {
    if (error.code === "EEXIST") return false;
    throw error;
  }
}

async function listTrials({ scenario, world, start }) {
  const all = [];
  reset({ scenario, world, start });
  const stop = watchPoints(root, (point, call) => {
    const faults = [
      scenario.errors(point, call) ? ["ENOSPC", "EIO"] : [],
      scenario.kills(point, call) ? "SIGKILL" : [],
    ];
    for (const fault of faults.flat()) all.push({ point, fault, title: `${scenario.name}: ${fault} ${point}` });
  });
  await world.run(scenario.operation).finally(stop);
  assert.notEqual(all.length, 0, `${scenario.name} has no fault point`);
  const trials = all.filter(({ title }) => new RegExp(match).test(title));
  const rank = ({ title }) => hashOf(`${seed} ${title}`);
  return sample ? trials.sort((a, b) => (rank(a) < rank(b) ? -1 : 1)).slice(0, sample) : trials;
}

async function runTrial(run, report) {
  const { scenario, world } = run;
  const isUntainted = await interrupt(run, report);
  report.isNewState = claim(scenario.name + world.told + signatureOf(root, readTree(root), isUntainted));
  if (!report.isNewState) return;
  for (const [index, [name, goOn]] of Object.entries(scenario.ways).entries()) {
    if (index > 0) await interrupt(run, report);
    report.way = name;
    // Anyone may run this at any time, and it takes every private directory that is not locked.
    if (index === 0) world.sh("git -C repo worktree prune");
    await goOn(world);
  }
}

/** The copy has other inodes, by which records know a checkout: a scenario that needs that mends it in `afterCopy`. */
function reset({ scenario, world, start }) {
  writeTree(root, start);
  scenario.afterCopy?.(world);
}

/** Runs the operation from the start with the fault. Returns a test for bytes that were on disk before it struck. */
function interrupt(run, { point, fault }) {
  reset(run);
  run.world.told = [];
  return fault === "SIGKILL" ? kill(run, point) : fail(run, point, fault);
}

async function fail({ scenario, world }, point, fault) {
  const descriptors = readdirSync("/proc/self/fd").length;
  let earlier = null;
  const stop = watchPoints(root, (reached) => {
    if (reached !== point) return undefined;
    earlier = new Set(readTree(root).map(({ bytes }) => bytes && hashOf(bytes)));
    return fault;
  });
  const [{ value, reason: error }] = await Promise.allSettled([world.run(scenario.operation).finally(stop)]);
  world.told = value?.notices.map(({ code }) => code) ?? [];
  assert.ok(earlier, "the point was not reached");
  if (error) {
    // A failing disk is no bug of ours, no damaged snapshot, no wrong key and no missing workspace.
    const isFitting = error instanceof library.WsArchiveError && error.kind === "failed" && error.code !== "INTERNAL";
    assert.ok(isFitting && error.hint, `it was reported as ${error.code}: ${error.stack}`);
  }
  for (let tries = 0; readdirSync("/proc/self/fd").length > descriptors; tries++) {
    assert.ok(tries < 200, "a descriptor stayed open");
    await sleep(5);
  }
  return (bytes) => earlier.has(hashOf(bytes));
}

async function kill({ scenario, world }, point) {
  const [action, options] = scenario.operation(world);
  const order = JSON.stringify({ root, where: world.where, action, options, point });
  const args = [...process.execArgv, `${folder}/victim.js`, order];
  const { signal, stdout, stderr } = spawnSync(process.execPath, args, { encoding: "utf8" });
  assert.equal(signal, "SIGKILL", `the point was not reached ${stderr}`);
  for (const pid of JSON.parse(stdout)) while (isRunning(pid)) await sleep(2);
  return () => true;
}

function isRunning(pid) {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

main();
