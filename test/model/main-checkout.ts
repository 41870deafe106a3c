// The main checkout, in which a person works and goes back while the history's worktrees are busy inside and outside
// it. It has a store of its own, so that the rest of the model can hold that nothing of theirs has changed.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { isDeepStrictEqual } from "node:util";
import { pick } from "./edits.js";
import { account } from "./model.js";
import { sh, stateOf, storedSnapshots } from "./world.js";

const FILES = ["tracked", "untracked", "ignored"];

/** `line` has the checkpoints that the checkout has come through, oldest first. */
function mainOf(run) {
  const where = { ...run.world.where, store: `${run.world.root}/main-store` };
  run.main ??= { where, archiver: run.world.createArchiver(where), snapshots: [], line: [], wasUndone: false };
  return run.main;
}

function work({ world, model }, [which, what]) {
  const edit = `echo ${model.made++} >${pick(FILES, what)}`;
  const scripts = [
    ...[edit, edit, edit, `${edit}; git add -A`, `${edit}; git add -A; git commit -q --allow-empty -m own`],
    ...["git clean -fdxq -e .trees", "git reset -q --hard main", `${edit}; git stash -q`, `git tag v${model.made++}`],
  ];
  sh(world.repo, pick(scripts, which));
}

/** Gives the new snapshots their states, in order. One that finishes a killed return holds a mixture, and gets none. */
function noteSnapshots(main, taken) {
  const fresh = storedSnapshots(main).filter(({ snapshot }) => !main.snapshots.some(({ id }) => id === snapshot));
  for (const [index, { snapshot: id }] of fresh.entries()) {
    const snapshot = { id, isUndo: true, ...taken[index], before: main.line };
    main.snapshots.push(snapshot);
    if (!snapshot.isUndo) main.line = [...main.line, snapshot];
    main.wasUndone = false;
  }
}

async function checkpoint(run, [which]) {
  const [main, path] = [mainOf(run), run.world.repo];
  await (which % 3 ? main.archiver.checkpoint({ path }) : main.archiver.archive({ path, keep: true }));
  noteSnapshots(main, [{ state: stateOf(path), isUndo: false }]);
  main.wasUndone = false;
}

/** Runs a call, and fails if anyone else could tell. A ref or a stash entry may come back, and none may move or go. */
async function unnoticed(run, call) {
  const script = "git for-each-ref | grep -v refs/heads/own$ | grep -v refs/stash$; git stash list --format=%H";
  const shared = () => sh(run.world.repo, script).split("\n");
  const before = shared();
  await call();
  const after = shared();
  assert.deepEqual(
    before.filter((line) => !after.includes(line)),
    [],
    "something shared was moved or deleted",
  );
  account(run.model, run.world, {});
}

async function undo(run, [which, what, when]) {
  const [main, path] = [mainOf(run), run.world.repo];
  const state = stateOf(path);
  const differs = (snapshot) => snapshot.state && !isDeepStrictEqual(snapshot.state, state);
  const named = what % 3 === 0 ? pick(main.snapshots.filter(differs), which) : undefined;
  const line = main.wasUndone ? [main.line.at(-1), ...main.line.slice(0, -1)] : main.line;
  const target = named ?? line.findLast(differs);
  if (!target) return false;
  const options = { path, snapshot: named?.id };
  const isKilled = when % 4 === 0;
  await unnoticed(run, async () => {
    if (!isKilled) return main.archiver.undo(options);
    const order = JSON.stringify({ where: main.where, action: "undo", options, changes: when >> 4 });
    const { status, signal, stderr } = spawnSync(process.execPath, [`${run.folder}/victim.js`, order]);
    assert.ok(signal === "SIGKILL" || status === 0, `${stderr}`);
    await main.archiver.doctor({ fix: true });
  });
  noteSnapshots(main, [{ state }]);
  if (isKilled && isDeepStrictEqual(stateOf(path), state)) return;
  assert.deepEqual(stateOf(path), target.state, `the main checkout is not ${target.id}`);
  Object.assign(main, { line: target.isUndo ? target.before : [...target.before, target], wasUndone: !target.isUndo });
}

async function undoOneFile(run, [which]) {
  const [main, path, name] = [mainOf(run), run.world.repo, pick(FILES, which)];
  const state = stateOf(path);
  const source = main.line.findLast((snapshot) => snapshot.state.files[name] !== state.files[name]);
  if (!source) return false;
  await unnoticed(run, () => main.archiver.undo({ path, paths: [name] }));
  const files = Object.entries({ ...state.files, [name]: source.state.files[name] }).filter(([, content]) => content);
  assert.deepEqual(stateOf(path), { ...state, files: Object.fromEntries(files) });
  noteSnapshots(main, [{ state }, { state: stateOf(path), isUndo: false }]);
}

/** Each with its weight. */
export const IN_MAIN = {
  "work in the main checkout": [8, work],
  "checkpoint of the main checkout": [4, checkpoint],
  "undo in the main checkout": [4, undo],
  "undo of one file in the main checkout": [1, undoOneFile],
};
