// What a person or an agent does in a history. Each step returns false if there is nothing to do it to.
import { createCipheriv } from "node:crypto";
import { existsSync, mkdirSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { noteAmend, noteCommit, notePush } from "./model.js";
import { filesOf, sh, stateOf } from "./world.js";

export const pick = ([...items], choice) => items[choice % items.length];
export const freePlaces = ({ world, model }) => world.places.filter((path) => !model.checkouts.has(path));

/** A step that changes one checkout. `change` returns what is new in its state. */
const inCheckout =
  (change) =>
  ({ model }, [which, what]) => {
    const path = pick(model.checkouts.keys(), which);
    if (!path) return false;
    const checkout = model.checkouts.get(path);
    checkout.state = { ...checkout.state, ...change(path, what, model) };
    noteCommit(model, checkout.state);
  };

const git = (script) => inCheckout((path) => stateOf(path, script));

const NAMES = ["tracked", "untracked", "ignored", "folder/deep"];

function wipe(path, what) {
  const file = `${path}/${pick(NAMES, what)}`;
  if (what % 3 > 0) rmSync(file, { force: true });
  else if (existsSync(file)) truncateSync(file);
  return filesOf(path);
}

function amend(path, _, model) {
  const before = model.checkouts.get(path).state;
  if (before.commits.length === 1) return {};
  const after = stateOf(path, `git commit -qa --allow-empty --amend -m amended-${model.made++}`);
  noteAmend(model, before, after);
  return after;
}

/** Every edit has the same length, so that only a true comparison can tell two apart. */
function edit(path, what, model) {
  const name = pick(NAMES, what);
  mkdirSync(`${path}/folder`, { recursive: true });
  writeFileSync(`${path}/${name}`, `${String(model.made++).padStart(5)}\n`);
  return filesOf(path);
}

/** Packages that other checkouts have too, and that do not compress, so that layers are shared and repacked. */
function install(path, what) {
  rmSync(`${path}/node_modules`, { recursive: true, force: true });
  mkdirSync(`${path}/node_modules`);
  writeFileSync(`${path}/node_modules/blank`, "");
  truncateSync(`${path}/node_modules/blank`, 16 << 20);
  for (const version of [what % 4, (what % 4) + 1]) {
    const key = Buffer.alloc(16, version);
    writeFileSync(
      `${path}/node_modules/v${version}`,
      createCipheriv("aes-128-ctr", key, key).update(Buffer.alloc(3e5)),
    );
  }
  writeFileSync(`${path}/node_modules/.package-lock.json`, "{}");
  return filesOf(path);
}

function addWorktree(run, [which]) {
  const path = pick(freePlaces(run), which);
  if (!path || run.model.checkouts.size >= 3) return false;
  sh(run.world.repo, `git worktree prune; git worktree add -q -b task-${run.model.made++} ${path} main`);
  edit(path, which, run.model);
  run.model.checkouts.set(path, { state: stateOf(path), parents: new Set(), sources: new Set() });
}

function deleteByHand({ world, model }, [which, what]) {
  const path = pick(model.checkouts.keys(), which);
  if (!path) return false;
  sh(world.repo, what % 2 ? `rm -rf ${path}` : `git worktree remove --force ${path}`);
  model.checkouts.delete(path);
}

/** Leaves in the repository only what a checkout, the remote or one of our refs holds. */
function collect({ world }) {
  const unused = "git for-each-ref --format='%(if)%(worktreepath)%(then)%(else)delete %(refname)%(end)' refs/heads";
  const steps = `git worktree prune; ${unused} | sed -e /^$/d -e /heads.main$/d | git update-ref --stdin`;
  sh(world.repo, `${steps}; git reflog expire --expire=now --all; git repack -adq; git prune`);
}

function push(path, _, model) {
  sh(path, `git update-ref refs/remotes/origin/pushed-${model.made++} HEAD`);
  notePush(model, model.checkouts.get(path).state);
}

/** Each with its weight. */
export const EDITS = {
  "add a worktree": [6, addWorktree],
  edit: [40, inCheckout(edit)],
  install: [1, inCheckout(install)],
  stage: [6, git("git add -A")],
  commit: [5, git("git commit -q --allow-empty -m work")],
  amend: [2, inCheckout(amend)],
  "delete or empty a file": [4, inCheckout(wipe)],
  "revert the files": [2, git("git checkout -q HEAD -- .")],
  clean: [4, git("git clean -fdxq")],
  reset: [2, git("git reset -q --hard main")],
  push: [1, inCheckout(push)],
  "delete a checkout by hand": [2, deleteByHand],
  gc: [1, collect],
};
