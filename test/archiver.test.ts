// The library as a guest in a host's process.
import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { WsArchiveError } from "../src/index.js";
import { fingerprint } from "./support/fingerprint.js";
import { hostSandbox, ID } from "./support/host.js";

const OPEN = 'import { createArchiver } from "ws-archive"; const archiver = createArchiver();';
const SILENT = { status: 0, stdout: "", stderr: "" };
const MANY_FILES = "mkdir build; head -c 3000000 /dev/urandom | split -b 5000 - build/";

test.each([
  ["an unchanged tree needs no second snapshot", "true", 1],
  ["a new file is captured first", "echo late >late.txt", 2],
  ["so is a commit", "git commit -qm late", 2],
  ["so is an edit that keeps size and time", "touch -r plan.md ../t; echo 'b plan' >plan.md; touch -r ../t plan.md", 2],
])("release in a later process: %s", async (_, change, count) => {
  const { archiver, node, sh, ws, snapshots } = hostSandbox();
  sh("mess");
  expect(node(`${OPEN} await archiver.capture({ path: process.env.WS, workspaceId: "${ID}" })`)).toEqual(SILENT);
  sh(change);
  const before = fingerprint(ws);
  expect(node(`${OPEN} await archiver.release({ workspaceId: "${ID}" })`)).toEqual(SILENT);
  expect([existsSync(ws), snapshots().length]).toEqual([false, count]);
  await archiver.unarchive({ workspace: ID });
  expect(fingerprint(ws)).toEqual(before);
});

test("release leaves alone another checkout at the captured path", async () => {
  const { archiver, sh, ws, repo } = hostSandbox();
  await archiver.capture({ path: ws, workspaceId: ID });
  sh('git worktree remove "$WS"; git worktree add -q -b next "$WS"', repo);
  await expect(archiver.release({ workspaceId: ID })).rejects.toMatchObject({ code: "PATH_TAKEN" });
  expect(sh("git branch --show-current")).toBe("next");
});

test("several checkouts are archived and restored all or nothing", async () => {
  const { archiver, addProject, sh, ws, root, repo, snapshots } = hostSandbox();
  const { path } = addProject("api");
  sh("mess");
  const look = () => [ws, path].map((each) => fingerprint(each));
  const before = look();
  const options = { path: ws, extraPaths: [path], workspaceId: ID };
  sh("git worktree lock .", path);
  await expect(archiver.archive(options)).rejects.toMatchObject({ code: "WORKTREE_LOCKED" });
  sh("git worktree unlock .", path);
  expect([look(), snapshots()]).toEqual([before, []]);

  await archiver.archive(options);
  for (const [spoil, mend, code] of [
    ["mkdir trees/api; touch trees/api/x", "rm -r trees/api", "PATH_TAKEN"],
    ["mv api away", "mv away api", "REPOSITORY_MISSING"],
  ]) {
    sh(spoil, root);
    await expect(archiver.unarchive({ workspace: ID })).rejects.toMatchObject({ code });
    sh(mend, root);
    expect([sh("ls -A trees", root), sh("git worktree list | wc -l", repo)]).toEqual(["", "1"]);
  }
  await archiver.unarchive({ workspace: ID });
  expect(look()).toEqual(before);
});

function abortAt(wanted) {
  const stop = new AbortController();
  return { signal: stop.signal, onProgress: ({ phase }) => phase === wanted && stop.abort() };
}

test("an abort before removal leaves the checkout as it was; one during removal lets it finish", async () => {
  const { archiver, sh, ws, root, snapshots } = hostSandbox();
  sh(`mess; ${MANY_FILES}`);
  const before = fingerprint(ws);
  for (const stopped of [{ signal: AbortSignal.abort() }, ...["scan", "capture", "verify"].map(abortAt)]) {
    const error = await archiver.archive({ path: ws, ...stopped }).catch((thrown) => thrown);
    expect([error instanceof WsArchiveError, error.code]).toEqual([true, "ABORTED"]);
    expect([fingerprint(ws), snapshots()]).toEqual([before, []]);
  }
  // By now the snapshot has been read back, and it stays.
  await expect(archiver.archive({ path: ws, ...abortAt("recheck") })).rejects.toMatchObject({ code: "ABORTED" });
  expect([fingerprint(ws), snapshots().length]).toEqual([before, 1]);
  expect((await archiver.archive({ path: ws, ...abortAt("remove") })).status).toBe("archived");
  await expect(archiver.unarchive({ workspace: ws, ...abortAt("restore") })).rejects.toMatchObject({ code: "ABORTED" });
  expect(sh("ls -A trees", root)).toBe("");
  await archiver.unarchive({ workspace: ws });
  expect(fingerprint(ws)).toEqual(before);
});

test("progress goes through the steps in order, and each count rises to its total", async () => {
  const { archiver, sh, ws } = hostSandbox();
  sh(MANY_FILES);
  const events = [];
  const onProgress = (event) => events.push(event);
  const { counts, bytes } = await archiver.archive({ path: ws, onProgress });
  await archiver.unarchive({ workspace: ws, onProgress });
  const phases = [...new Set(events.map(({ phase }) => phase))];
  expect(phases).toEqual(["scan", "capture", "verify", "recheck", "remove", "restore"]);
  for (const name of ["capture", "verify", "remove", "restore"]) {
    const own = events.filter(({ phase }) => phase === name);
    expect(own.map(({ files }) => files)).toEqual(own.map(({ files }) => files).sort((a, b) => a - b));
    expect(own.at(-1)).toEqual({
      phase: name,
      path: ws,
      files: counts.files,
      totalFiles: counts.files,
      bytes,
      totalBytes: bytes,
    });
  }
});

test("many calls under one signal print nothing, leave the process as it was, and let it end", () => {
  const { node, sh } = hostSandbox();
  sh(`${MANY_FILES}; for n in {1..16}; do git worktree add -q "$ROOT/trees/$n"; done`);
  const program = `
    import assert from "node:assert";
    import { readdirSync } from "node:fs";
    const environment = JSON.stringify(process.env);
    const look = () => [process.cwd(), process.umask(), JSON.stringify(process.env) === environment, process.exitCode,
      Object.getOwnPropertyNames(globalThis).join(),
      ...["SIGINT", "SIGTERM", "exit", "uncaughtException", "unhandledRejection"].map((name) => process.listenerCount(name))];
    const before = look();
    const archiver = (await import("ws-archive")).createArchiver();
    const { signal } = new AbortController();
    const paths = readdirSync("trees").map((name) => "trees/" + name);
    const running = new Set();
    let most = 0;
    await Promise.all(paths.map(async (path) => {
      await archiver.archive({ path, signal, onProgress: () => (most = Math.max(most, running.add(path).size)) });
      running.delete(path);
    }));
    assert.deepEqual(readdirSync("trees"), []);
    assert(most > 1 && most <= 4, most + " ran at once");
    await Promise.all(paths.map((workspace) => archiver.unarchive({ workspace, signal })));
    await assert.rejects(archiver.archive({ path: "nothing" }), { name: "WsArchiveError", code: "NO_SUCH_PATH" });
    assert.deepEqual(look(), before);`;
  expect(node(program)).toEqual(SILENT);
});

test("under Electron, whose fs takes an asar file for a folder, it is a plain file", () => {
  const { node, sh, ws } = hostSandbox();
  sh("head -c 5000 /dev/urandom >app.asar");
  const before = fingerprint(ws);
  const program = (isElectron) => `
    const [fs, Module] = [require("node:fs"), require("node:module")];
    const original = { ...fs };
    const load = Module._load;
    Module._load = (name, ...rest) => (name === "original-fs" ? original : load(name, ...rest));
    for (const [name, call] of Object.entries(original).filter(([name]) => /^[a-z]+Sync$/.test(name))) {
      fs[name] = Object.assign((path, ...rest) => {
        if (/\\.asar$/.test(path)) throw new Error("taken for a folder");
        return call(path, ...rest);
      }, call);
    }
    if (${isElectron}) process.versions.electron = "38.0.0";
    const archiver = require("ws-archive").createArchiver();
    archiver.archive({ path: process.env.WS }).then(({ workspaceId }) => archiver.unarchive({ workspace: workspaceId }));`;
  expect(node(program(false), "host.cjs").stderr).toContain("taken for a folder");
  expect(node(program(true), "host.cjs")).toEqual(SILENT);
  expect(fingerprint(ws)).toEqual(before);
});
