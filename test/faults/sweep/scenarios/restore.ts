import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { fingerprint } from "../../../support/fingerprint.js";
import {
  AFTER_TAKEN_PATH,
  aboutLayers,
  adoptCheckout,
  afterCheckpoint,
  archiveAndCollect,
  every,
  moving,
  unarchive,
  WITH_DOCTOR,
  withLayer,
  withSecondRoot,
} from "./steps.js";

const goBackTo = (snapshot) => () => ["unarchive", { workspace: "w", snapshot, inPlace: true }];
const checkpoint = ({ ws }) => ["archive", { path: ws, workspaceId: "w", keep: true }];

/** After a checkpoint, each kind of entry is added, replaced or removed, and the branch moves. */
async function checkpointAndGoAstray(world) {
  await world.run(checkpoint);
  world.sh(`cd trees/task; git reset -q --hard origin/main; rm -r notes; echo astray >notes; mkdir new; echo astray >new/file
    git add new; git commit -qm astray; find . ../../repo/.git/worktrees -exec touch -h -t 202101010000 {} +`);
  world.astray = fingerprint(world.ws);
}

/** Whichever command settles the interruption, each of the two states can then be had. */
function thenBothStates(operation) {
  return async (world) => {
    await world.run(operation);
    await world.run(goBackTo("1"));
    world.requireWork();
    await world.run(goBackTo("2"));
    assert.deepEqual(fingerprint(world.ws), world.astray);
  };
}

/** A salvage that was undone leaves room for a restore. One that went through is whole, since nothing was damaged. */
async function afterSalvage(world) {
  await world.archiver.doctor({ fix: true });
  if (!existsSync(world.ws)) await world.run(unarchive);
  world.requireWork();
}

export default [
  {
    name: "unarchive in place",
    prepare: [checkpointAndGoAstray],
    afterCopy: adoptCheckout,
    operation: goBackTo("1"),
    errors: afterCheckpoint,
    ways: { again: thenBothStates(goBackTo(undefined)), doctor: thenBothStates(() => ["doctor", { fix: true }]) },
  },
  {
    name: "salvage",
    prepare: [archiveAndCollect],
    operation: ({ ws }) => ["salvage", { workspace: ws }],
    errors: moving,
    ways: { doctor: afterSalvage },
  },
  { name: "unarchive", prepare: [archiveAndCollect], operation: unarchive, errors: every, kills: every },
  { name: "unarchive with layers", prepare: [withLayer, archiveAndCollect], operation: unarchive, errors: aboutLayers },
  {
    name: "unarchive of two roots",
    prepare: [withSecondRoot, archiveAndCollect],
    operation: unarchive,
    errors: moving,
    ways: WITH_DOCTOR,
  },
  {
    name: "unarchive, then a taken path",
    prepare: [archiveAndCollect],
    operation: unarchive,
    kills: moving,
    ways: AFTER_TAKEN_PATH,
  },
];
