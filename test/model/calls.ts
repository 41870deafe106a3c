// What the product is asked in a history. Each step plans one call, which is then made here or in a process that is
// killed half way. Either way the model accounts for what it did.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { freePlaces, pick } from "./edits.js";
import { account, isStateOf } from "./model.js";
import { storedFiles } from "./world.js";

const idsOf = ({ workspace, snapshot }) => ({ workspace, snapshot });

const capturing =
  (options) =>
  ({ model }, [which, what]) => {
    const path = pick(model.checkouts.keys(), which);
    // Now and then a host gives an id, which another checkout may have had.
    const workspaceId = what % 5 === 0 ? "given" : undefined;
    return path && { action: "archive", options: { path, workspaceId, ...options }, subject: path };
  };

function turn({ model }, [which, what]) {
  const path = pick(model.checkouts.keys(), which);
  const whole = what % 6 === 0;
  return path && { action: "checkpoint", options: { path, whole }, subject: path, isSlim: !whole };
}

function sweep({ model, world }, [which]) {
  const subject = pick(model.checkouts.keys(), which);
  return subject && { action: "sweep", options: { dirs: [world.repo], idleMs: 0, only: [subject] }, subject };
}

function restoreHere({ model }, [which]) {
  const source = pick(model.snapshots, which);
  return source && { action: "unarchive", options: idsOf(source), source, subject: source.path };
}

function restoreElsewhere(run, [which, what]) {
  const [source, to] = [pick(run.model.snapshots, which), pick(freePlaces(run), what)];
  return source && to && { action: "unarchive", options: { ...idsOf(source), to }, source, subject: to };
}

/** Mostly to a snapshot of the checkout's own workspace. Another's must be refused. */
function restoreInPlace({ model }, [which, what]) {
  const to = pick(model.checkouts.keys(), which);
  const own = [...(model.checkouts.get(to)?.parents ?? [])].map(({ workspace }) => workspace);
  const source = pick(
    model.snapshots.filter(({ workspace }) => which % 7 === 0 || own.includes(workspace)),
    what,
  );
  return to && source && { action: "unarchive", options: { ...idsOf(source), to, inPlace: true }, source, subject: to };
}

const pruning =
  (rules) =>
  (_, [which]) => ({ action: "prune", options: pick(rules, which) });

function forget({ model }, [which, what]) {
  const one = pick(model.snapshots, which);
  if (!one) return undefined;
  if (what % 3 > 0) return { action: "forget", options: idsOf(one), forgotten: [one] };
  const forgotten = model.snapshots.filter(({ workspace }) => workspace === one.workspace);
  return { action: "forget", options: { workspace: one.workspace }, forgotten };
}

function slim({ model }) {
  for (const snapshot of model.snapshots) snapshot.maybeSlim = true;
  return { action: "slim", options: {} };
}

const PLANS = {
  checkpoint: [4, turn],
  keep: [3, capturing({ keep: true })],
  "keep if changed": [2, capturing({ keep: true, ifChanged: true })],
  archive: [5, capturing({})],
  "archive and delete the branch": [1, capturing({ deleteBranch: true })],
  "archive in the background": [1, capturing({ background: true })],
  sweep: [1, sweep],
  "restore here": [4, restoreHere],
  "restore elsewhere": [3, restoreElsewhere],
  "restore in place": [5, restoreInPlace],
  prune: [5, pruning([{ olderThanMs: 0 }, { keepLast: 1 }, { keepLast: 2 }, { maxBytes: 1 }])],
  "prune what has no work": [1, pruning([{ olderThanMs: 0, noWork: true }, { noWork: true }])],
  forget: [1, forget],
  slim: [1, slim],
};

/** A call may be refused, or find nothing. It may not fail. */
async function attempt({ world }, { action, options }) {
  try {
    return await world.archiver[action](options);
  } catch (error) {
    if (!["refused", "not-found"].includes(error.kind)) throw error;
  }
}

async function settle(run, plan, result) {
  const { model, world } = run;
  account(model, world, plan);
  for (const snapshot of model.snapshots) snapshot.path ??= plan.subject;
  if (result) requireTrueAnswer(model, plan, result);
  // What is left must still open, after every call that deleted or rewrote a file of the store.
  const [before, now] = [run.storedFiles ?? [], storedFiles(world)];
  run.storedFiles = now;
  if (before.some((file) => !now.includes(file))) assert.equal((await world.archiver.verify()).status, "intact");
}

function requireTrueAnswer(model, { action, options, subject, source }, { status, notices, worktrees }) {
  const checkout = model.checkouts.get(subject);
  if (action === "archive" && !options.keep) assert.ok(!existsSync(subject), `${status}, and the checkout is there`);
  if (action === "sweep") assert.equal(worktrees.length, existsSync(subject) ? 0 : 1, "the sweep's list is not true");
  if (action === "checkpoint" || options.keep) {
    const isSaved = model.snapshots.some((snapshot) => isStateOf(snapshot, checkout.state));
    assert.ok(isSaved, `${status}, and no snapshot holds the checkout`);
  }
  if (action !== "unarchive") return;
  const isChangedRestore = !options.inPlace && checkout?.sources.has(source) && notices.length > 0;
  assert.ok(checkout && (isStateOf(source, checkout.state) || isChangedRestore), `${status}, and the checkout is not`);
}

const called = (makePlan) => async (run, choices) => {
  const plan = makePlan(run, choices);
  if (!plan) return false;
  await settle(run, plan, await attempt(run, plan));
};

/** Kills a call before one of its changes to the disk, perhaps prunes, and then lets `doctor` recover. */
async function kill(run, [which, what, when]) {
  const plan = pick(run.killable, when)(run, [which, what]);
  if (!plan) return false;
  const order = { where: run.world.where, action: plan.action, options: plan.options, changes: when >> 5 };
  const { status, signal, stderr } = spawnSync(process.execPath, [`${run.folder}/victim.js`, JSON.stringify(order)]);
  assert.ok(signal === "SIGKILL" || status === 0, `${stderr}`);
  run.counts.SIGKILL += signal ? 1 : 0;
  // Each deletion is judged by what stayed after it. A call about a checkout cannot be judged until it is recovered.
  if (!plan.subject) account(run.model, run.world, plan);
  if (what % 2) await attempt(run, { action: "prune", options: { olderThanMs: 0 } });
  await run.world.archiver.doctor({ fix: true });
  await settle(run, plan);
}

export const plansLike = (pattern) =>
  Object.entries(PLANS).flatMap(([name, [, plan]]) => (pattern.test(name) ? plan : []));

/** Each with its weight. */
export const CALLS = {
  ...Object.fromEntries(Object.entries(PLANS).map(([name, [weight, plan]]) => [name, [weight, called(plan)]])),
  kill: [3, kill],
};
