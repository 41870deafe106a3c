// Going back in a main checkout, while worktrees inside and outside it have work of their own.
import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { fingerprint } from "../../../support/fingerprint.js";
import { ownState } from "../../../support/own-state.js";
import { findLitter } from "../../litter.js";
import { adoptCheckout, afterCheckpoint } from "./steps.js";

const checkpoint = ({ repo }) => ["checkpoint", { path: repo, workspaceId: "w" }];
const undo = (options) => (world) => ["undo", { path: world.repo, ...options }];
const stamp = (year) => `find repo trees -exec touch -h -t ${year}01010000 {} +`;

/** The branch moves, a tag and a stash entry are lost with their objects, and the others go on working. */
async function checkpointAndGoAstray(world) {
  world.sh(`cd repo; mkdir .git/info; echo /.xum/ >.git/info/exclude; git worktree add -q -b inner .xum/trees/inner
    echo kept >kept; git add kept; git commit -qm kept; git tag v1; echo mine >>kept; git stash -q
    echo KEY=1 >.env; mkdir notes; echo idea >notes/idea; cd ..; ${stamp(2020)}`);
  world.good = ownState(world.repo);
  await world.run(checkpoint);
  world.sh(`cd repo; git tag -d v1; git stash drop -q; git reset -q --hard origin/main; rm -r .env notes; echo astray >app.txt
    git commit -qam astray; git branch later; git worktree add -q -b late .xum/trees/late
    (cd .xum/trees/inner; echo theirs >app.txt; git stash -q; echo theirs >theirs; git add theirs; git commit -qm theirs)
    git reflog expire --expire=now HEAD main; git reset -q; git repack -adq; git prune; cd ..; ${stamp(2021)}`);
  world.astray = ownState(world.repo);
  world.others = othersOf(world);
}

function othersOf({ repo, ws, sh }) {
  const shared = sh("cd repo; git rev-parse task inner late later stash@{0}; cat .git/config");
  return [shared, ...[ws, `${repo}/.xum/trees/inner`, `${repo}/.xum/trees/late`].map((path) => fingerprint(path))];
}

/** Whichever command settles the interruption, nobody else has noticed it, and both states can be had. */
function thenBothStates(goOn) {
  return async (world) => {
    assert.deepEqual(othersOf(world), world.others);
    await goOn(world);
    await world.run(undo({ snapshot: "1" }));
    assert.deepEqual(ownState(world.repo), world.good);
    assert.match(world.sh("cd repo; git fsck --no-dangling; git tag; git stash list"), /^v1\n.*inner.*\n.*main.*\n$/);
    await world.run(undo({ snapshot: "2" }));
    assert.deepEqual([ownState(world.repo), othersOf(world)], [world.astray, world.others]);
    assert.deepEqual([findLitter(world), findLitter({ ...world, ws: world.repo })], [[], []]);
  };
}

async function undoAgain(world) {
  await world.run(undo());
  assert.deepEqual(ownState(world.repo), world.good);
}

/** But for clearing away our own temporary files. */
async function checkpointThatChangesNothing(world) {
  const before = ownState(world.repo);
  const { state } = before.checkouts["."];
  for (const name of Object.keys(state)) if (/ws-archive-[0-9a-f]{8}-/.test(name)) delete state[name];
  await world.run(checkpoint);
  assert.deepEqual(ownState(world.repo), before);
}

const PATHS = [".env", "notes", "app.txt"];
const recover = ({ repo }) => ["recoverFiles", { path: repo, paths: PATHS, origin: "agent" }];

/** Only the named files have come back, and git's state is as it was. */
function thenOnlyPaths(operation, app) {
  return async (world) => {
    await world.run(operation);
    const read = (name) => existsSync(`${world.repo}/${name}`) && readFileSync(`${world.repo}/${name}`, "utf8");
    assert.deepEqual([".env", "notes/idea", "app.txt", "kept"].map(read), ["KEY=1\n", "idea\n", app, false]);
    const git = ({
      checkouts: {
        ".": { status, ...state },
      },
    }) => state;
    assert.deepEqual([git(ownState(world.repo)), othersOf(world)], [git(world.astray), world.others]);
    assert.deepEqual(findLitter({ ...world, ws: world.repo }), []);
    if (app !== "astray\n") assert.ok((await world.archiver.find({ pattern: "app.txt", grep: "astray" })).matches[0]);
  };
}

const common = { prepare: [checkpointAndGoAstray], afterCopy: (world) => adoptCheckout(world, world.repo) };

export default [
  {
    ...common,
    name: "undo in a main checkout",
    operation: undo(),
    errors: afterCheckpoint,
    ways: { again: thenBothStates(undoAgain), checkpoint: thenBothStates(checkpointThatChangesNothing) },
  },
  {
    ...common,
    name: "undo of some paths",
    operation: undo({ paths: PATHS }),
    errors: (point, { changes }) => changes && afterCheckpoint(point),
    ways: { again: thenOnlyPaths(undo({ paths: PATHS, snapshot: "1" }), "app\n") },
  },
  {
    ...common,
    name: "recovering files",
    operation: recover,
    errors: (point, { changes }) => changes && afterCheckpoint(point),
    ways: { again: thenOnlyPaths(recover, "astray\n") },
  },
];
