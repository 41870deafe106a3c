import assert from "node:assert/strict";
import { archive, changing, restoreAll, unarchive } from "./steps.js";

const fetch = ({ ws }) => ["fetch", { workspace: ws, branch: "rescued" }];
const inRepository = (point, call) =>
  changing(point, call) && /\/repo\/\.git\/(objects|logs|ws-archive-\w+-file)/.test(point);

/** Only the snapshot has the branch, its commits and its stash entry. */
async function stashArchiveAndCollect(world) {
  world.stash = world.sh("cd trees/task; git stash store -m kept $(git stash create kept); git rev-parse stash").trim();
  world.tip = world.sh("git -C repo rev-parse task");
  world.rememberWork();
  await world.run(archive);
  world.sh("cd repo; git stash clear; git branch -qD task; git reflog expire --expire=now --all; git prune");
}

async function fetchAgain(world) {
  await world.run(fetch);
  assert.equal(world.sh("cd repo; git fsck --no-dangling; git rev-parse rescued"), world.tip);
  world.requireTidy();
}

async function restoreWithStash(world) {
  await restoreAll(world);
  world.sh(`cd repo; git fsck --no-dangling; git cat-file -e ${world.stash}:app.txt`);
  assert.ok(world.sh("git -C repo stash list").split("\n").length <= 2, "the stash entry came back twice");
}

export default [
  {
    name: "fetch",
    prepare: [stashArchiveAndCollect],
    operation: fetch,
    errors: inRepository,
    ways: { again: fetchAgain },
  },
  {
    name: "unarchive with a stash",
    prepare: [stashArchiveAndCollect],
    operation: unarchive,
    errors: inRepository,
    ways: { again: restoreWithStash },
  },
];
