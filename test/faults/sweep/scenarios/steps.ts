// The steps that scenarios are made of.
import assert from "node:assert/strict";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";

// Which calls get a fault. A plain archive and a plain restore take every call. The others take those in which they differ, and
// kill only before a call that changes the disk: a kill before any other leaves what a kill before the next one does.
export const every = () => true;
export const none = () => false;
export const changing = (_, { changes }) => changes;
export const moving = (point) => /^(rename|link) /.test(point);
export const aboutLayers = (point) => /\/store\/(shared|cache)|\.layer\.|node_modules/.test(point);
/** The calls of an undo snapshot are an archive's, and have had their faults. */
export const afterCheckpoint = (point) =>
  !/\.partial|\/store\/locks|^(lstat|access|readdir|realpath|read|fstat|close)\w* /.test(point);

/** Makes the record of the workspace `w` know the copy of its checkout. */
export function adoptCheckout({ store, ws }, path = ws) {
  const file = `${store}/records/w.json`;
  const text = readFileSync(file, "utf8");
  const { ino, birthtimeNs } = statSync(path, { bigint: true });
  writeFileSync(file, text.replaceAll(JSON.parse(text).checkouts[0].identity, `${ino}-${birthtimeNs}`));
}

export const DEPENDENCIES = "mkdir node_modules; truncate -s 16M node_modules/blank; echo library >node_modules/lib.js";

export const archive = ({ roots: [path, ...extraPaths] }) => ["archive", { path, extraPaths }];
export const unarchive = ({ ws }) => ["unarchive", { workspace: ws }];

export async function restoreAll(world) {
  try {
    await world.run(unarchive);
  } catch (error) {
    // The archive had not got as far as a snapshot. That the checkout is whole is checked next.
    if (error.code !== "NO_SUCH_WORKSPACE") throw error;
  }
  world.requireWork();
}

export async function archiveAgain(world) {
  await world.run(archive);
  assert.deepEqual(world.roots.filter(existsSync), [], "archive left the checkout");
  world.requireTidy();
  assert.deepEqual(readdirSync(`${world.root}/keys`), ["identity.txt"], "litter beside the key");
  await restoreAll(world);
}

export async function doctor(world) {
  const { checks } = await world.archiver.doctor({ fix: true });
  assert.deepEqual(
    checks.filter(({ status }) => status === "problem"),
    [],
  );
  world.requireTidy();
  await restoreAll(world);
}

export const EITHER_COMMAND = { unarchive: restoreAll, archive: archiveAgain };
export const WITH_DOCTOR = { ...EITHER_COMMAND, doctor };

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

export const AFTER_TAKEN_PATH = { unarchive: afterTakenPath(unarchive), archive: afterTakenPath(archive) };

/** The branch and the workspace's objects are gone, so that a restore has to bring back everything. */
export async function archiveAndCollect(world) {
  await world.run(archive);
  world.sh("cd repo; git branch -qD task; git reflog expire --expire=now --all; git prune");
}

/** The store has a layer with most of the dependencies, so that a capture both reuses one and writes one. */
export async function withLayer(world) {
  world.sh(`git -C repo worktree add -q ../trees/other; cd trees/other; ${DEPENDENCIES}`);
  await world.archiver.archive({ path: `${world.root}/trees/other`, workspaceId: "other" });
  world.sh(`cd trees/task; ${DEPENDENCIES}; echo patched >node_modules/own.js`);
  world.rememberWork();
}

export function withSecondRoot(world) {
  world.sh("git -C repo worktree add -q ../trees/second; echo more >trees/second/more.txt");
  world.roots.push(`${world.root}/trees/second`);
  world.rememberWork();
}
