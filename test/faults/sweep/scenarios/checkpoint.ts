import assert from "node:assert/strict";
import { archive, archiveAgain, withLayer } from "./steps.js";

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

export default [
  {
    name: "a further checkpoint",
    prepare: [withLayer, withEarlierCheckpoint],
    operation: checkpoint,
    errors: (point, { changes }) => aboutCaches(point) || (changes && /^rename /.test(point)),
    ways: { checkpoint: checkpointAgain },
  },
];
