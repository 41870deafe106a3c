// A folder as a remote.

import { execSync } from "node:child_process";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { createArchiver } from "../../src/index.js";
import { generateKey } from "../../src/keys/age.js";
import { requireLastingFolder } from "../../src/mirror/folder.js";
import { digestName } from "../../src/store/layout.js";
import { isInMemory } from "../../src/system/platform/disks.js";
import { fingerprint } from "../support/fingerprint.js";
import { archiverOf, failureOf, noticeOf, plainBox } from "../support/library.js";
import { sandbox } from "../support/sandbox.js";
import { plant } from "../support/trees.js";

const filesIn = (folder) =>
  fs
    .readdirSync(folder, { recursive: true })
    .filter((name) => fs.statSync(join(folder, name)).isFile())
    .sort();
const storedIn = (store) => filesIn(store).filter((name) => name.endsWith(".age"));

function flip(file, at) {
  const bytes = fs.readFileSync(file);
  bytes[at] ^= 1;
  fs.writeFileSync(file, bytes);
}

/** A plain folder that has been archived as "w", and a path for a remote. */
async function archived() {
  const box = plainBox();
  fs.writeFileSync(join(box.ws, "note.txt"), "an idea");
  const here = archiverOf(box);
  await here.archive({ path: box.ws, workspaceId: "w", plain: true });
  await here.exportKey({ to: join(box.root, "backup.txt") });
  return { ...box, here, there: archiverOf({ ...box, store: join(box.root, "there") }), remote: join(box.root, "usb") };
}

test("a workspace and its layer reach a new machine, past other files and a layer that is gone", async () => {
  const box = sandbox();
  const { root, ws, sh, json } = box;
  sh("mess; mkdir node_modules; head -c 17M /dev/zero >node_modules/big; head -c 99k /dev/urandom >node_modules/small");
  const before = fingerprint(ws);
  const [here, remote] = [archiverOf(box), join(root, "usb")];
  await here.archive({ path: ws, workspaceId: "Team/Task 1" });
  const pushed = await here.push({ remote: pathToFileURL(remote).href });
  expect(pushed).toMatchObject({ status: "pushed", remote: `${remote}/`, uploadedLayers: 1 });
  expect(noticeOf(pushed, "remote-on-same-disk")).toBeDefined();
  const [layer, snapshot] = filesIn(remote);
  expect([layer, snapshot].map((name) => name.replace(/\.[0-9a-f]{16}\./, "."))).toEqual(storedIn(box.store));
  expect((await here.push({ remote, verify: true })).status).toBe("up-to-date");

  for (const name of ["workspaces/.DS_Store", `${snapshot} (conflicted copy)`, `${layer}.0a0a0a0a.partial`])
    fs.writeFileSync(join(remote, name), "x");
  fs.rmSync(join(remote, layer));
  const there = archiverOf({ ...box, store: join(root, "there") });
  expect((await failureOf(there.pull({ remote }))).message).toMatch(/shared layer \w+ is missing from/);
  expect((await here.push({ remote })).uploadedLayers).toBe(1);
  expect(filesIn(join(remote, "shared"))).toHaveLength(1);

  expect(json("ws-archive", ["list", "--remote", "usb"]).workspaces).toMatchObject([{ id: "Team/Task 1", path: ws }]);
  await there.unarchive({ workspace: ws, remote });
  expect(fingerprint(ws)).toEqual(before);
});

test("a damaged copy enters no store, and is mended; an offloaded one waits for its disk", async () => {
  const { here, there, remote, store, ws } = await archived();
  await here.push({ remote });
  flip(join(remote, filesIn(remote)[0]), 400);
  expect((await failureOf(there.pull({ remote }))).code).toBe("DAMAGED");
  expect(storedIn(there.store)).toEqual([]);
  const offloaded = await here.push({ remote, offload: true });
  expect([offloaded.status, offloaded.notices[0].code, storedIn(store)]).toEqual(["offloaded", "remote-repaired", []]);

  fs.renameSync(remote, `${remote}-unplugged`);
  expect((await failureOf(here.unarchive({ workspace: "w" }))).hint).toContain("mounted");
  fs.renameSync(`${remote}-unplugged`, remote);
  await here.unarchive({ workspace: "w" });
  expect(fs.readFileSync(join(ws, "note.txt"), "utf8")).toBe("an idea");
  expect(noticeOf(await here.forget({ workspace: "w" }), "remote-copies").paths).toEqual([
    join(remote, filesIn(remote)[0]),
  ]);
});

test("--partial gets what is intact of an offloaded snapshot whose layer is damaged", async () => {
  const box = sandbox();
  const { root, ws, sh, store } = box;
  sh("mess; mkdir node_modules; head -c 17M /dev/zero >node_modules/a; head -c 300k /dev/urandom >node_modules/b");
  const [here, remote] = [archiverOf(box), join(root, "usb")];
  await here.archive({ path: ws, workspaceId: "w" });
  await here.exportKey({ to: join(root, "backup.txt") });
  fs.mkdirSync(remote);
  await here.push({ remote, offload: true });
  flip(join(remote, filesIn(remote)[0]), 150_000);
  expect((await failureOf(here.push({ remote, verify: true }))).message).toMatch(/shared.* is damaged/);
  expect(await failureOf(here.unarchive({ workspace: "w" }))).toMatchObject({
    code: "DAMAGED",
    hint: expect.stringContaining("--partial"),
  });
  expect((await here.salvage({ workspace: "w" })).lost).toEqual(["node_modules/b"]);
  expect(sh("cat plan.md; wc -c <node_modules/a")).toBe(`a plan\n${17 << 20}`);
  expect(storedIn(store)).toEqual([]);
});

test("what a killed --partial leaves goes with the next call, or failing its lock with the next prune", async () => {
  const { here, store } = await archived();
  const [left, lock] = ["salvage/workspaces/w/0001-0a0a0a0a.tar.zst.age", `locks/${digestName("salvage")}`];
  plant(store, { [left]: "", [lock]: "" });
  await here.verify();
  expect(fs.existsSync(join(store, "salvage"))).toBe(false);
  plant(store, { [left]: "" });
  await here.prune();
  expect(fs.existsSync(join(store, "salvage"))).toBe(false);
});

test("a place that cannot serve is refused, and nothing is made", async () => {
  const { here, root, remote, store } = await archived();
  fs.symlinkSync(store, join(root, "alias"));
  const codeOf = async (call) => (await failureOf(call)).code;
  expect(await codeOf(here.pull({ remote }))).toBe("NO_SUCH_PATH");
  expect(await codeOf(here.listRemote({ remote }))).toBe("NO_SUCH_PATH");
  expect(await codeOf(here.push({ remote: join(remote, "archives") }))).toBe("NO_SUCH_PATH");
  expect(await codeOf(here.push({ remote, offload: true }))).toBe("NO_SUCH_PATH");
  expect(await codeOf(here.push({ remote: join(root, "backup.txt") }))).toBe("NOT_A_FOLDER");
  for (const inside of ["alias", "alias/copy"])
    expect(await codeOf(here.push({ remote: join(root, inside), offload: true }))).toBe("STORE_INSIDE");
  expect([fs.existsSync(remote), storedIn(store).length]).toEqual([false, 1]);
});

test("a remote that was used and is now missing or empty is an error, until it is started afresh", async () => {
  const { here, remote, store } = await archived();
  await here.push({ remote });
  fs.rmSync(remote, { recursive: true });
  for (const _ of ["missing", "empty"]) {
    for (const call of [here.push({ remote }), here.pull({ remote }), here.push({ remote, offload: true })].map(
      failureOf,
    ))
      expect((await call).code).toBe("NO_SUCH_PATH");
    fs.mkdirSync(remote, { recursive: true });
  }
  expect([filesIn(remote), storedIn(store).length]).toEqual([[], 1]);
  execSync((await failureOf(here.push({ remote }))).hint.replace(/.* run /, ""));
  expect((await here.push({ remote })).status).toBe("pushed");
});

test("a push notices a lost offloaded snapshot, and with verify reads it and keeps nothing", async () => {
  const { here, remote, store } = await archived();
  fs.mkdirSync(remote);
  await here.push({ remote, offload: true });
  expect([(await here.push({ remote, verify: true })).verifiedOffloaded, storedIn(store)]).toEqual([1, []]);
  const object = join(remote, filesIn(remote)[0]);
  flip(object, 400);
  expect(await failureOf(here.push({ remote, verify: true }))).toMatchObject({ code: "DAMAGED" });
  fs.rmSync(object);
  expect((await failureOf(here.push({ remote }))).message).toMatch(/offloaded snapshot .* is missing from/);
});

test("a change of keys is incomplete until the offloaded snapshots have been pulled", async () => {
  const { here, remote, root } = await archived();
  fs.mkdirSync(remote);
  await here.push({ remote, offload: true });
  const { secret, recipient } = await generateKey();
  const identity = join(root, "recovery.txt");
  fs.writeFileSync(identity, secret, { mode: 0o600 });
  const unchanged = [{ code: "OFFLOADED", hint: expect.stringContaining(`pull w --remote ${remote}/`) }];
  expect(await here.addRecipient({ recipient })).toMatchObject({ status: "incomplete", unchanged });
  await here.pull({ remote });
  expect((await here.addRecipient({ recipient })).status).toBe("done");
  await here.push({ remote, offload: true });
  expect((await archiverOf({ store: here.store, identity }).unarchive({ workspace: "w" })).status).toBe("restored");
});

test.each([".%.icloud", "%.cloud", ".syncthing.%.tmp"])("the placeholder %j hides no newer snapshot", async (form) => {
  const { here, there, remote, ws } = await archived();
  await here.unarchive({ workspace: "w" });
  fs.writeFileSync(join(ws, "note.txt"), "a better idea");
  await here.archive({ path: ws, plain: true });
  await here.push({ remote });
  function evict(file) {
    fs.rmSync(file);
    fs.writeFileSync(join(dirname(file), form.replace("%", basename(file))), "");
  }
  evict(join(remote, filesIn(remote)[1]));
  for (const call of [there.unarchive, there.pull])
    expect((await failureOf(call({ workspace: "w", remote }))).code).toBe("REMOTE_COLD");
  expect(fs.existsSync(ws)).toBe(false);
  expect((await here.push({ remote })).snapshots).toMatchObject([{ uploaded: false }, { uploaded: true }]);

  // The store itself is synced, and the newer snapshot's record has not come either.
  const newer = storedIn(here.store)[1];
  fs.copyFileSync(join(here.store, newer), join(there.store, newer));
  evict(join(there.store, newer));
  expect((await failureOf(there.unarchive({ workspace: "w" }))).code).toBe("REMOTE_COLD");
  expect((await there.unarchive({ workspace: "w", snapshot: "1" })).status).toBe("restored");
});

const isBareMountPoint = fs.statSync("/mnt", { throwIfNoEntry: false })?.dev === fs.statSync("/").dev;

test.runIf(isBareMountPoint)("an empty mount point is no place to offload to, though it exists", () => {
  expect(() => requireLastingFolder("/mnt/", plainBox().root)).toThrow("no disk is mounted");
});

test.runIf(fs.existsSync("/dev/shm") && !isInMemory(tmpdir()))("nothing is offloaded into memory", async () => {
  const { here } = await archived();
  const remote = fs.mkdtempSync("/dev/shm/ws-test-");
  const error = await failureOf(here.push({ remote, offload: true })).finally(() =>
    fs.rmSync(remote, { recursive: true }),
  );
  expect(error.message).toContain("in memory");
});

test("the config file's folder is relative to that file, and two pushes at once agree", async () => {
  const { root, store, identity, remote } = await archived();
  const config = join(root, "config.json");
  fs.writeFileSync(config, '{ "remote": "usb" }');
  await Promise.all([0, 1].map(() => createArchiver({ store, identity, config }).push({ verify: true })));
  expect(filesIn(remote)).toHaveLength(1);
});

test("a snapshot that was pushed before and after a repack comes back from either object", async () => {
  const box = sandbox();
  const { root, ws, sh, store } = box;
  const [here, remote] = [archiverOf(box), join(root, "usb")];
  sh("mkdir node_modules; head -c 17M /dev/zero >node_modules/kept; head -c 18M /dev/urandom >node_modules/gone");
  await here.archive({ path: ws, workspaceId: "old", keep: true });
  sh("rm node_modules/gone; mess");
  const before = fingerprint(ws);
  await here.archive({ path: ws, workspaceId: "w" });
  await here.push({ remote, workspace: "w" });
  const [oldLayer] = filesIn(join(remote, "shared"));
  await here.forget({ workspace: "old" });
  await here.prune();
  await here.exportKey({ to: join(root, "backup.txt") });
  expect(await here.push({ remote, offload: true })).toMatchObject({ status: "offloaded", uploadedLayers: 1 });
  expect(filesIn(remote)).toHaveLength(4);
  const small = { downloadedBytes: expect.toSatisfy((bytes) => bytes < 1e6) };
  expect(await archiverOf({ ...box, store: join(root, "there") }).pull({ remote })).toMatchObject(small);

  fs.rmSync(
    join(
      remote,
      "shared",
      filesIn(join(remote, "shared")).find((name) => name !== oldLayer),
    ),
  );
  await here.pull({ remote });
  // The store's record still names the newer layer. The one that the file needs must outlast a prune.
  await here.prune();
  expect([(await here.verify()).status, storedIn(store).length]).toEqual(["intact", 2]);
  fs.rmSync(remote, { recursive: true });
  await here.unarchive({ workspace: "w" });
  expect(fingerprint(ws)).toEqual(before);
});
