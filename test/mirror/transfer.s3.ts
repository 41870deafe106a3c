import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { keyForReading } from "../../src/keys/index.js";
import { SnapshotReader } from "../../src/snapshot/reader.js";
import { SnapshotWriter } from "../../src/snapshot/writer.js";
import { snapshotFile, workspaceFolder } from "../../src/store/layout.js";
import { Pool } from "../../src/system/threads/pool.js";
import { fingerprint } from "../support/fingerprint.js";
import { codesOf, DEPENDENCIES, failure, mirrored, relay, storedFiles } from "./support.js";

test.each(["id", "path"])("the commands restore by %s from an empty store, against a fresh clone", (by) => {
  const { sh, json, run, ws, root, repo, store, url, home } = mirrored();
  sh(`echo more >>notes.txt; save; mess; ${DEPENDENCIES}`);
  const before = fingerprint(ws);
  json("ws-archive", [ws, "--id", "Team/task 1", "-m", "a note"]);
  expect(run("ws-archive", ["push", "--remote", url]).stdout).toMatch(/^Pushed 1 snapshot and 1 shared layer to /);
  for (const folder of [store, repo]) rmSync(folder, { recursive: true });
  sh('git clone -q "$REMOTE" fresh');

  if (by === "path") {
    mkdirSync(join(home, ".config/ws-archive"), { recursive: true });
    writeFileSync(join(home, ".config/ws-archive/config.json"), JSON.stringify({ remote: url }));
  }
  const naming = by === "id" ? ["Team/task 1", "--remote", url] : ["--remote", ws];
  expect(json("ws-archive", ["list", ...naming]).workspaces).toMatchObject([
    { id: "Team/task 1", path: ws, snapshots: [{ branch: "task", message: "a note", local: false }] },
  ]);
  expect(run("ws-archive", ["list", ...naming]).stdout).toMatch(/0001-.* task .* a note/);
  expect(storedFiles({ store })).toEqual([]);
  expect(json("ws-unarchive", [...naming, "--repo", join(root, "fresh")]).status).toBe("restored");
  expect(fingerprint(ws)).toEqual(before);
  expect(json("ws-unarchive", naming).status).toBe("already-restored");
  expect(run("ws-archive", ["pull", "--remote", url]).stdout).toMatch(/^Up to date: 1 snapshot/);
});

test("work goes back and forth between two stores, and only what is missing moves", async () => {
  const { sh, ws, here, machine, url: remote } = mirrored();
  const there = machine("there");
  sh(`mess; ${DEPENDENCIES}`);
  await here.archive({ path: ws, workspaceId: "w", keep: true });
  await here.push({ remote });
  sh("echo second >second.txt");
  await here.archive({ path: ws, workspaceId: "w" });
  const log = await relay();
  const pushed = await here.push({ remote });
  expect(pushed).toMatchObject({ uploadedLayers: 0, snapshots: [{ uploaded: false }, { uploaded: true }] });
  expect(log.filter(({ method }) => method !== "GET")).toHaveLength(1);
  expect((await here.push({ remote })).status).toBe("up-to-date");

  expect(await there.pull({ remote })).toMatchObject({ status: "pulled", downloadedLayers: 1 });
  expect(storedFiles(there)).toEqual(storedFiles(here));
  await there.unarchive({ workspace: ws });
  sh("echo third >third.txt");
  const before = fingerprint(ws);
  expect((await there.archive({ path: ws })).snapshotId).toMatch(/^0003-/);
  await there.push({ remote, workspace: ws });
  expect((await here.unarchive({ workspace: "w", remote })).snapshotId).toMatch(/^0003-/);
  expect(fingerprint(ws)).toEqual(before);
  expect(log.filter(({ method }) => method === "DELETE")).toEqual([]);
});

test("only ciphertext and ids go up: layers first, in parts, with checksums and progress", async () => {
  const { sh, ws, here, store, url: remote, bucket } = mirrored();
  sh(`mess; ${DEPENDENCIES}`);
  await here.archive({ path: ws, workspaceId: "w", message: "confidential" });
  const log = await relay();
  const progress = [];
  const { uploadedBytes } = await here.push({ remote, onProgress: (step) => progress.push(step) });

  const puts = log.filter(({ method }) => method === "PUT");
  expect(puts.map(({ url }) => /\/(shared|workspaces)\//.exec(url)[1]).join()).toBe("shared,shared,shared,workspaces");
  expect(log.findLastIndex(({ method }) => method === "POST")).toBeLessThan(log.indexOf(puts[3]));
  for (const { headers } of puts) expect(headers).toHaveProperty("content-md5");
  for (const { url, headers, body } of log) {
    expect(url + JSON.stringify(headers) + body.toString("latin1")).not.toMatch(
      /swordfish|confidential|trees|plan\.md/,
    );
  }
  const names = await bucket.names();
  expect(names.map((name) => name.replace(/\.[0-9a-f]{16}\./, "."))).toEqual(storedFiles(here));
  for (const [index, name] of storedFiles(here).entries()) {
    expect((await bucket.get(names[index])).equals(readFileSync(join(store, name)))).toBe(true);
  }
  const ends = progress.filter(({ phase, files }) => phase === "upload" && files === 1);
  expect(ends.reduce((sum, { bytes }) => sum + bytes, 0)).toBe(uploadedBytes);
  expect(progress.some(({ bytes, totalBytes }) => bytes > 0 && bytes < totalBytes)).toBe(true);
});

test("several stores push to one prefix at once, the same files among them", async () => {
  const { sh, ws, root, here, machine, url: remote, bucket } = mirrored();
  sh(DEPENDENCIES);
  await here.archive({ path: ws, workspaceId: "common", keep: true });
  const machines = ["a", "b", "c"].map((name) => machine(name));
  for (const [index, one] of machines.entries()) {
    sh(`cp -a "$ROOT/store" ${one.store}; mkdir "$ROOT/own${index}"; echo ${index} >"$ROOT/own${index}/file"`);
    await one.archive({ path: join(root, `own${index}`), plain: true });
  }
  await Promise.all([...machines, machines[0]].map((one) => one.push({ remote })));
  expect(await bucket.names()).toHaveLength(5);
  const reader = machine("reader");
  const pulls = await Promise.all([reader.pull({ remote }), reader.pull({ remote })]);
  expect(pulls.flatMap(({ snapshots }) => snapshots).filter(({ downloaded }) => downloaded)).toHaveLength(4);
});

test("where two stores gave out the same numbers, the latest is restored and the other is named", async () => {
  const { sh, ws, here, machine, url: remote } = mirrored();
  const there = machine("there");
  for (const _ of [1, 2]) await here.archive({ path: ws, workspaceId: "w", keep: true });
  sh("echo latest >latest.txt");
  const { snapshotId } = await there.archive({ path: ws, workspaceId: "w" });
  for (const one of [here, there]) await one.push({ remote });
  const restored = await machine("third").unarchive({ workspace: "w", remote });
  expect(restored.snapshotId).toBe(snapshotId);
  expect(codesOf(restored)).toContain("diverged");
  expect(codesOf(await here.pull({ remote }))).toContain("diverged");
});

test("a newer snapshot that was never pushed is not passed over", async () => {
  const { ws, here, url: remote } = mirrored();
  await here.archive({ path: ws, workspaceId: "w", keep: true });
  await here.push({ remote });
  const { snapshotId } = await here.archive({ path: ws, workspaceId: "w" });
  expect((await here.unarchive({ workspace: "w", remote })).snapshotId).toBe(snapshotId);
});

test("snapshots for other keys, and objects that are not ours, are passed over", async () => {
  const { ws, root, here, machine, url: remote, bucket } = mirrored();
  const stranger = machine("stranger", join(root, "other-key.txt"));
  await stranger.archive({ path: ws, workspaceId: "theirs", keep: true });
  await stranger.push({ remote });
  await here.archive({ path: ws, workspaceId: "ours", keep: true });
  await here.push({ remote });
  for (const name of ["workspaces/ours/notes.txt", "shared/x.tar.zst.age"]) await bucket.put(name, "x");

  const there = machine("there");
  const listed = await there.listRemote({ remote });
  expect(listed.workspaces.map(({ id, path }) => [id, path])).toEqual([
    ["ours", ws],
    ["theirs", undefined],
  ]);
  const pulled = await there.pull({ remote });
  expect(pulled.snapshots).toMatchObject([{ workspaceId: "ours" }]);
  expect(codesOf(pulled)).toEqual(["other-keys"]);
  expect((await failure(there.pull({ remote, workspace: "theirs" }))).code).toBe("KEY_MISMATCH");
  expect(await failure(there.pull({ remote, workspace: "oups" }))).toMatchObject({ hint: "did you mean ours?" });

  const keyless = machine("keyless", join(root, "none.txt"));
  expect((await keyless.listRemote({ remote })).workspaces).toHaveLength(2);
  for (const workspace of ["ours", ws])
    expect((await failure(keyless.unarchive({ remote, workspace }))).code).toBe("KEY_MISSING");
});

test("pull puts back a layer that the store has lost", async () => {
  const { sh, ws, here, store, root, url: remote } = mirrored();
  sh(DEPENDENCIES);
  await here.archive({ path: ws });
  await here.push({ remote });
  const files = storedFiles(here);
  renameSync(join(store, "shared"), join(root, "lost"));
  expect((await failure(here.push({ remote }))).message).toMatch(/shared layer \w+, which is missing/);
  expect(await here.pull({ remote })).toMatchObject({ downloadedLayers: 1, snapshots: [{ downloaded: false }] });
  expect(storedFiles(here)).toEqual(files);
});

test("more than 1,000 objects", async () => {
  const { root, here, machine, identity, store, url: remote } = mirrored();
  mkdirSync(join(root, "empty"));
  const { file } = await here.archive({ path: join(root, "empty"), plain: true });
  // Copies under other ids are much quicker to make than archives.
  const keyring = await keyForReading({ identity });
  const work = { pool: new Pool((await import("embedded:worker")).default) };
  await work.pool.use(async () => {
    const options = { unwrap: keyring.open, work };
    const [model, entries] = await SnapshotReader.with(file, options, async (it) => [it.manifest, await it.entries()]);
    for (let index = 0; index < 1049; index++) {
      const manifest = { ...model, workspace: `w${index % 30}`, snapshot: `${1000 + index}-00000000` };
      mkdirSync(workspaceFolder(store, manifest.workspace), { recursive: true });
      const path = snapshotFile(store, manifest.workspace, manifest.snapshot);
      await SnapshotWriter.write(path, { seal: await keyring.seal(), manifest, work }, async () => entries);
    }
  });

  expect((await here.push({ remote })).snapshots.filter(({ uploaded }) => uploaded)).toHaveLength(1050);
  const log = await relay();
  expect((await here.push({ remote })).status).toBe("up-to-date");
  expect(log.filter(({ url }) => url.includes("continuation-token"))).toHaveLength(1);
  const there = machine("there");
  await there.pull({ remote });
  expect(storedFiles(there)).toEqual(storedFiles(here));
  expect((await there.listRemote({ remote })).workspaces.flatMap(({ snapshots }) => snapshots)).toHaveLength(1050);
});
