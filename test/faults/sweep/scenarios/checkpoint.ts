import assert from "node:assert/strict";
import { aboutLayers, adoptCheckout, archive, archiveAgain, changing, restoreAll, withLayer } from "./steps.js";

const checkpoint = (world) => ["archive", { ...archive(world)[1], keep: true, ifChanged: true }];
const aboutCaches = (point) => /cache\/verified/.test(point);

/** The edit after the first checkpoint keeps the file's size and mtime. */
async function withEarlierCheckpoint(world) {
  await world.run(checkpoint);
  world.sh(
    "cd trees/task/node_modules; cp -p own.js ../../old; echo PATCHED >own.js; touch -r ../../old own.js; rm ../../old",
  );
  world.rememberWork();
}

async function checkpointAgain(world) {
  await world.run(checkpoint);
  assert.equal((await world.archiver.verify()).status, "intact");
  await archiveAgain(world);
}

const turn = ({ ws }) => ["checkpoint", { path: ws, workspaceId: "w" }];
/** Enough that both the files and the pack go into a layer. */
const results = (name) => `cd trees/task; head -c 40000 /dev/urandom >${name}; git add ${name}`;

async function withEarlierTurn(world) {
  world.sh(results("first"));
  await world.run(turn);
  world.sh(results("second"));
  world.rememberWork();
}

/** Nothing here is disposable, so the checkpoint alone must bring all of it back. */
async function turnAgain(world) {
  await world.run(turn);
  assert.equal((await world.archiver.verify()).status, "intact");
  world.sh("rm -r trees/task; cd repo; git worktree prune; git prune");
  await restoreAll(world);
}

export default [
  {
    name: "a turn's checkpoint",
    prepare: [withEarlierTurn],
    afterCopy: adoptCheckout,
    operation: turn,
    errors: (point, call) => aboutLayers(point) || changing(point, call),
    ways: { checkpoint: turnAgain, archive: archiveAgain },
  },
  {
    name: "a further checkpoint",
    prepare: [withLayer, withEarlierCheckpoint],
    operation: checkpoint,
    errors: (point, { changes }) => aboutCaches(point) || (changes && /^rename /.test(point)),
    ways: { checkpoint: checkpointAgain },
  },
];
