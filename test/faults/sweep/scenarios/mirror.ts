import assert from "node:assert/strict";
import { mkdirSync, readdirSync, rmSync } from "node:fs";
import { archive, changing, DEPENDENCIES, restoreAll, unarchive } from "./steps.js";

const offload = ({ root }) => ["push", { remote: `${root}/usb`, offload: true }];
const pull = ({ root }) => ["pull", { remote: `${root}/usb` }];

async function withArchivedLayer(world) {
  world.sh(`cd trees/task; ${DEPENDENCIES}`);
  world.rememberWork();
  await world.run(archive);
  await world.archiver.exportKey({ to: `${world.root}/backup.txt` });
  mkdirSync(`${world.root}/usb`);
}

/** The work comes back at once; or after another try, which leaves only whole objects in the remote. */
function waysAfter(operation) {
  async function restore(world) {
    await world.run(unarchive);
    // A mark means nothing beside its snapshot, and is no litter.
    for (const name of readdirSync(world.store, { recursive: true }))
      if (name.endsWith(".offloaded")) rmSync(`${world.store}/${name}`);
    await world.archiver.doctor({ fix: true });
    await restoreAll(world);
  }
  async function again(world) {
    await world.run(operation);
    const names = readdirSync(`${world.root}/usb`, { recursive: true });
    assert.deepEqual(
      names.flatMap((name) => /\.\w+$/.exec(name)?.[0] ?? []),
      [".age", ".age"],
    );
    await restore(world);
  }
  return { unarchive: restore, again };
}

export default [
  { name: "offload", prepare: [withArchivedLayer], operation: offload, errors: changing, ways: waysAfter(offload) },
  {
    name: "pull",
    prepare: [withArchivedLayer, (world) => world.run(offload)],
    operation: pull,
    errors: changing,
    ways: waysAfter(pull),
  },
];
