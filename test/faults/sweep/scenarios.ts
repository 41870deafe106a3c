// What the sweep interrupts. Each scenario builds its starting point in a world, names one operation, and lists
// the ways to go on after it; every way must end with all work in place and no litter.
import assert from "node:assert/strict";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";

// Which calls get a fault. The first two scenarios take every call. The others take those in which they differ, and
// kill only before a call that changes the disk: a kill before any other leaves what a kill before the next one does.
const every = () => true;
const none = () => false;
const changing = (_, { changes }) => changes;
const moving = (point) => /^(rename|link) /.test(point);
const aboutLayers = (point) => /\/store\/(shared|projects)|\.layer\.|node_modules/.test(point);

const DEPENDENCIES = "mkdir node_modules; truncate -s 16M node_modules/blank; echo library >node_modules/lib.js";

const archive = ({ roots: [path, ...extraPaths] }) => ["archive", { path, extraPaths }];
const unarchive = ({ ws }) => ["unarchive", { workspace: ws }];

async function restoreAll(world) {
  try {
    await world.run(unarchive);
  } catch (error) {
    // The archive had not got as far as a snapshot. That the checkout is whole is checked next.
    if (error.code !== "NO_SUCH_WORKSPACE") throw error;
  }
  world.requireWork();
}

async function archiveAgain(world) {
  await world.run(archive);
  assert.deepEqual(world.roots.filter(existsSync), [], "archive left the checkout");
  world.requireTidy();
  assert.deepEqual(readdirSync(`${world.root}/keys`), ["identity.txt"], "litter beside the key");
  await restoreAll(world);
}

async function doctor(world) {
  const { checks } = await world.archiver.doctor({ fix: true });
  assert.deepEqual(
    checks.filter(({ status }) => status === "problem"),
    [],
  );
  world.requireTidy();
  await restoreAll(world);
}

const EITHER_COMMAND = { unarchive: restoreAll, archive: archiveAgain };
const WITH_DOCTOR = { ...EITHER_COMMAND, doctor };

/** A watcher makes the folder again. Whatever is run, its file stays, and the work comes back once it has gone. */
function afterTakenPath(operation) {
  return async (world) => {
    const { ws } = world;
    if (existsSync(ws)) return restoreAll(world);
    mkdirSync(ws);
    writeFileSync(`${ws}/cache`, "new");
    await world.run(operation).catch((error) => assert.equal(error.kind, "refused", error.message));
    assert.deepEqual(readdirSync(ws), ["cache"]);
    assert.equal(readFileSync(`${ws}/cache`, "utf8"), "new");
    world.requireTidy();
    rmSync(ws, { recursive: true });
    await restoreAll(world);
  };
}

const AFTER_TAKEN_PATH = { unarchive: afterTakenPath(unarchive), archive: afterTakenPath(archive) };

/** The branch and the workspace's objects are gone, so that a restore has to bring back everything. */
async function archiveAndCollect(world) {
  await world.run(archive);
  world.sh("cd repo; git branch -qD task; git reflog expire --expire=now --all; git prune");
}

/** The store has a layer with most of the dependencies, so that a capture both reuses one and writes one. */
async function withLayer(world) {
  world.sh(`git -C repo worktree add -q ../trees/other; cd trees/other; ${DEPENDENCIES}`);
  await world.archiver.archive({ path: `${world.root}/trees/other`, workspaceId: "other" });
  world.sh(`cd trees/task; ${DEPENDENCIES}; echo patched >node_modules/own.js`);
  world.rememberWork();
}

function withSecondRoot(world) {
  world.sh("git -C repo worktree add -q ../trees/second; echo more >trees/second/more.txt");
  world.roots.push(`${world.root}/trees/second`);
  world.rememberWork();
}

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

export const SCENARIOS = [
  { name: "archive", operation: archive, errors: every, kills: every },
  { name: "unarchive", prepare: [archiveAndCollect], operation: unarchive, errors: every, kills: every },
  { name: "archive with layers", prepare: [withLayer], operation: archive, errors: aboutLayers },
  { name: "unarchive with layers", prepare: [withLayer, archiveAndCollect], operation: unarchive, errors: aboutLayers },
  { name: "archive of two roots", prepare: [withSecondRoot], operation: archive, errors: moving, ways: WITH_DOCTOR },
  {
    name: "unarchive of two roots",
    prepare: [withSecondRoot, archiveAndCollect],
    operation: unarchive,
    errors: moving,
    ways: WITH_DOCTOR,
  },
  { name: "archive, then a taken path", operation: archive, kills: changing, ways: AFTER_TAKEN_PATH },
  {
    name: "unarchive, then a taken path",
    prepare: [archiveAndCollect],
    operation: unarchive,
    kills: moving,
    ways: AFTER_TAKEN_PATH,
  },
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
].map(({ errors = none, ...scenario }) => ({
  prepare: [],
  errors,
  kills: (point, call) => errors(point, call) && call.changes,
  ways: EITHER_COMMAND,
  ...scenario,
}));
