import assert from "node:assert/strict";
import { readdirSync, rmSync } from "node:fs";
import { archive, every, restoreAll, unarchive, withLayer } from "./steps.js";

const prune = () => ["prune", { keepLast: 1 }];
const forget = () => ["forget", { workspace: "other" }];

/** The workspace's first snapshot has been restored since, and is the only one to need the second layer. */
async function withOutdatedSnapshot(world) {
  await world.run(archive);
  await world.run(unarchive);
  world.sh("rm trees/task/node_modules/own.js");
  world.rememberWork();
  await world.run(archive);
}

/** The other workspace gets a second snapshot, which shares one layer with this workspace and has one to itself. */
async function withOtherToForget(world) {
  await world.run(archive);
  await world.archiver.unarchive({ workspace: "other" });
  world.sh("echo private >trees/other/node_modules/private.js");
  await world.archiver.archive({ path: `${world.root}/trees/other` });
}

/** Every snapshot that is still there is whole, and running it again leaves just what one run would have. */
function afterDeletion(operation, expected) {
  async function again(world) {
    for (const { id, snapshots } of (await world.archiver.list()).workspaces) {
      for (const { id: snapshot } of snapshots) {
        await world.archiver.unarchive({ workspace: id, snapshot, to: `${world.root}/copy`, filesOnly: true });
        rmSync(`${world.root}/copy`, { recursive: true });
      }
    }
    await world.run(operation).catch((error) => assert.equal(error.code, "NO_SUCH_WORKSPACE", error.message));
    // A snapshot that could not be read might have needed any layer. The notice says to prune.
    if (world.told.includes("layers-kept")) await world.archiver.prune();
    const files = readdirSync(world.store, { recursive: true }).filter((name) => name.endsWith(".age"));
    const count = (folder) => files.filter((name) => name.startsWith(folder)).length;
    assert.deepEqual({ snapshots: count("workspaces/"), layers: count("shared/") }, expected);
    await restoreAll(world);
  }
  return { again };
}

export default [
  {
    name: "prune",
    prepare: [withLayer, withOutdatedSnapshot],
    operation: prune,
    errors: every,
    ways: afterDeletion(prune, { snapshots: 2, layers: 1 }),
  },
  {
    name: "forget",
    prepare: [withLayer, withOtherToForget],
    operation: forget,
    errors: every,
    ways: afterDeletion(forget, { snapshots: 1, layers: 2 }),
  },
];
