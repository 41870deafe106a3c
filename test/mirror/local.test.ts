// What the mirror does with no S3 server. The rest is in the *.s3.ts files: npm run test:s3.
import { spawnSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createArchiver } from "../../src/index.js";
import { updatePending } from "../../src/keys/facts.js";
import { chooseRemote } from "../../src/mirror/connect.js";
import { parseName, stemOf } from "../../src/mirror/names.js";
import { parseAddress } from "../../src/mirror/s3/address.js";
import { PROJECT } from "../support/sandbox.js";
import { freePorts } from "./seaweed.mjs";
import { aimAt, failure, mirrored, serve, storedFiles } from "./support.js";

/** A sandbox whose endpoint is a web server that answers everything with a page. */
async function withoutS3() {
  const requests = [];
  const endpoint = await serve((request, response) => {
    requests.push(request.url);
    response.end("<html><body>Welcome</body></html>");
  });
  return { ...mirrored(endpoint), requests };
}

test.each([
  ["s3://bucket", "s3://bucket/"],
  ["S3://bucket/a//b/", "s3://bucket/a/b/"],
  [" s3://my.bucket/ä b", "s3://my.bucket/ä b/"],
])("the remote %s is %s", (given, url) => expect(parseAddress(given).url).toBe(url));

test.each([
  "",
  " ",
  "host:archives",
  "gs://bucket",
  "/mnt/a\nb",
  "file:///a%2Fb",
  "s3://",
  "s3:/bucket",
  "https://host/b",
  "s3://host:9000/b",
  "s3://bucket/../a",
  7,
])("%j is no remote", (given) => expect(() => chooseRemote({ origin: "user" }, given)).toThrow("s3://BUCKET/PREFIX"));

test("a secret in a remote's URL is not repeated", () => {
  expect(() => parseAddress("s3://key:sword/fish@bucket/a")).toThrow("the remote s3://...@bucket/a is not");
});

test("any workspace id survives as an object's name, and no other name leads into the store", () => {
  const end = "0123456789abcdef.tar.zst.age";
  for (const workspaceId of ["a", "..", "A/b c", "ü%"]) {
    const file = { workspaceId, id: "0001-0123abcd" };
    expect(parseName(stemOf(file) + end)).toEqual(file);
  }
  for (const stem of [
    "workspaces/../0001-0123abcd.",
    "workspaces/a/b/0001-0123abcd.",
    "workspaces/a/x.",
    "shared/x.",
  ]) {
    expect(parseName(stem + end)).toBeUndefined();
  }
});

test("a remote in the config file is used by nothing that was not asked to", async () => {
  const { root, ws, store, identity, url, requests } = await withoutS3();
  const config = join(root, "config.json");
  writeFileSync(config, JSON.stringify({ remote: url }));
  const archiver = createArchiver({ store, identity, config });
  await archiver.archive({ path: ws, workspaceId: "w" });
  await archiver.list();
  await archiver.unarchive({ workspace: "w" });
  await archiver.rotateKey();
  await archiver.forget({ workspace: "w" });
  expect((await failure(archiver.unarchive({ workspace: "w" }))).code).toBe("NO_SUCH_WORKSPACE");
  expect(requests).toEqual([]);
  expect((await failure(archiver.pull())).message).toMatch(/is no S3 listing/);
  expect(requests).toHaveLength(1);
});

test("what is refused is refused before any request", async () => {
  const { here, ws, store, identity, url: remote, requests, run } = await withoutS3();
  await here.archive({ path: ws, workspaceId: "w" });
  const calls = (options) => [here.push, here.pull, here.listRemote, here.unarchive].map((call) => call(options));
  const codes = (options) => Promise.all(calls(options).map(async (call) => (await failure(call)).code));
  expect(await codes({ workspace: "w", remote, origin: "agent" })).toEqual(Array(4).fill("NOT_ALLOWED"));
  expect(await codes({ workspace: "w", remote: true })).toEqual(Array(4).fill("USAGE"));
  expect(await codes({ workspace: "w", remote: "" })).toEqual(Array(4).fill("USAGE"));
  expect((await failure(here.push({ remote, offload: true }))).code).toBe("KEY_NOT_BACKED_UP");
  expect((await failure(here.push({ remote, workspace: "x" }))).code).toBe("NO_SUCH_WORKSPACE");
  await updatePending(identity, () => [{ store, command: "rotate" }]);
  expect((await failure(here.push({ remote }))).hint).toContain("ws-archive key rotate");
  for (const args of [["--remote"], ["--remote", remote], ["--remote", "w"]])
    expect(run("ws-unarchive", args).status).toBe(2);
  expect(requests).toEqual([]);
});

test("a dead endpoint is named, loses nothing and makes no store", async () => {
  const { here, ws, root, machine, url: remote } = await withoutS3();
  await here.archive({ path: ws });
  await here.exportKey({ to: join(root, "backup.txt") });
  const endpoint = `http://127.0.0.1:${(await freePorts(1))[0]}`;
  aimAt(endpoint);
  const there = machine("there");
  for (const error of await Promise.all([here.push({ remote, offload: true }), there.pull({ remote })].map(failure))) {
    expect(error).toMatchObject({ code: "REMOTE_UNREACHABLE", message: expect.stringContaining(endpoint) });
  }
  expect(storedFiles(here)).toHaveLength(1);
  expect(existsSync(there.store)).toBe(false);
});

test("the build holds no SDK, and without one the error gives the install command", async () => {
  const { root, env, url } = await withoutS3();
  expect(readFileSync(join(PROJECT, "dist/library.cjs"), "utf8")).not.toMatch(/(require|import)\("@aws-sdk|@smithy/);
  mkdirSync(join(root, "bare"));
  for (const name of ["bin", "dist"]) cpSync(join(PROJECT, name), join(root, "bare", name), { recursive: true });
  const args = [join(root, "bare/bin/ws-archive.cjs"), "pull", "--remote", url];
  const { status, stderr } = spawnSync(process.execPath, args, { env: { ...env, NODE_PATH: "" }, encoding: "utf8" });
  expect([status, stderr]).toEqual([1, expect.stringContaining("npm install @aws-sdk/client-s3")]);
});
