import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { adoptCheckout, archive, changing, DEPENDENCIES, every, restoreAll, unarchive, withLayer } from "./steps.js";

const prune = () => ["prune", { keepLast: 1 }];
const repack = () => ["prune", {}];
const slim = () => ["slim", {}];
const forget = () => ["forget", { workspace: "other" }];

/** The workspace's first snapshot has been restored since, and is the only one to need the second layer. */
async function withOutdatedSnapshot(world) {
  // With the installer's mark, the file that goes is no work.
  world.sh("touch -t 202001010000 trees/task/node_modules/.package-lock.json");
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

/** The records and the cache are where releases before 0.3.0 kept them. */
function withOldLayout({ store }) {
  mkdirSync(`${store}/claims`);
  for (const id of readdirSync(`${store}/workspaces`)) {
    const { snapshots } = JSON.parse(readFileSync(`${store}/records/${id}.json`, "utf8"));
    writeFileSync(`${store}/claims/${id}`, JSON.stringify(snapshots));
    renameSync(`${store}/records/${id}.json`, `${store}/workspaces/${id}/record.json`);
  }
  rmSync(`${store}/records`, { recursive: true });
  renameSync(`${store}/cache`, `${store}/projects`);
}

/** Half of the first layer is only for a workspace that has been forgotten. Two snapshots need the other half. */
async function withPartlyUsedLayer(world) {
  const noise = (seed) => createHash("shake256", { outputLength: 60_000 }).update(seed).digest();
  world.sh(`git -C repo worktree add -q ../trees/other; for t in other task; do (cd trees/$t; ${DEPENDENCIES}); done`);
  for (const name of ["other/node_modules/both", "task/node_modules/both", "other/node_modules/own"])
    writeFileSync(`${world.root}/trees/${name}`, noise(name.split("/").at(-1)));
  await world.archiver.archive({ path: `${world.root}/trees/other`, workspaceId: "other" });
  world.rememberWork();
  await world.archiver.archive({ path: world.ws, keep: true });
  await world.run(archive);
  await world.run(forget);
}

/** The workspace's layer has lost its first frames, and a later workspace has stored the same content again. */
async function withDamagedLayer(world) {
  world.sh(`git -C repo worktree add -q ../trees/other; for t in other task; do (cd trees/$t; ${DEPENDENCIES}); done`);
  world.rememberWork();
  await world.run(archive);
  const layer = `${world.store}/shared/${readdirSync(`${world.store}/shared`)[0]}`;
  writeFileSync(layer, readFileSync(layer).fill(0, 500, 504));
  await world.archiver.archive({ path: `${world.root}/trees/other`, workspaceId: "other" });
}

/** The work to keep is the checkout without its dependencies. */
async function withDependenciesToDrop(world) {
  world.sh(`cd trees/task; ${DEPENDENCIES}; touch node_modules/.package-lock.json; touch -t 202001010000 .`);
  await world.run(archive);
}

/** Results lie in the checkpoints' layers. One is rewritten, and then both are wiped: the second is their last holder. */
async function withWipedResults(world) {
  const turn = () => world.archiver.checkpoint({ path: world.ws, workspaceId: "w" });
  world.sh("cd trees/task; for name in kept rewritten; do head -c 60000 /dev/urandom >$name; done");
  await turn();
  world.sh("head -c 60000 /dev/urandom >trees/task/rewritten");
  world.rememberWork();
  await turn();
  world.sh("cd trees/task; rm kept rewritten");
  await turn();
}

async function pruneAndRestoreResults(world) {
  const { spared } = await world.run(prune);
  assert.deepEqual(spared.at(-1).holds.paths, ["kept", "rewritten"]);
  assert.equal((await world.archiver.verify()).status, "intact");
  world.sh("rm -r trees/task; cd repo; git worktree prune; git prune");
  await world.archiver.unarchive({ workspace: "w", snapshot: "2" });
  world.requireWork();
}

const mend = () => ["doctor", { fix: true }];

async function mendAgain(world) {
  const { checks } = await world.run(mend);
  assert.deepEqual(
    checks.filter(({ status }) => status === "problem"),
    [],
  );
  await world.archiver.prune();
  assert.equal((await world.archiver.verify()).status, "intact");
  await restoreAll(world);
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
    name: "prune of checkpoints",
    prepare: [withWipedResults],
    afterCopy: adoptCheckout,
    operation: prune,
    errors: changing,
    ways: { again: pruneAndRestoreResults },
  },
  {
    name: "forget",
    prepare: [withLayer, withOtherToForget],
    operation: forget,
    errors: every,
    ways: afterDeletion(forget, { snapshots: 1, layers: 2 }),
  },
  {
    name: "forget in an old layout",
    prepare: [withLayer, withOtherToForget, withOldLayout],
    operation: forget,
    errors: every,
    ways: afterDeletion(forget, { snapshots: 1, layers: 2 }),
  },
  {
    name: "repack",
    prepare: [withPartlyUsedLayer],
    operation: repack,
    errors: every,
    ways: afterDeletion(repack, { snapshots: 2, layers: 1 }),
  },
  {
    name: "slim",
    prepare: [withDependenciesToDrop],
    operation: slim,
    errors: every,
    ways: afterDeletion(slim, { snapshots: 1, layers: 0 }),
  },
  {
    name: "mend",
    prepare: [withDamagedLayer],
    operation: mend,
    errors: (point) => /\/store\/(shared|workspaces|records|cache)\//.test(point),
    ways: { again: mendAgain },
  },
];
