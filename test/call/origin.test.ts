import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createArchiver } from "../../src/index.js";
import { fingerprint } from "../support/fingerprint.js";
import { hostSandbox, ID, idleIn } from "../support/host.js";

const agent = { origin: "agent" };
const NOT_ALLOWED = { code: "NOT_ALLOWED", kind: "refused" };

test("every method that neither saves nor brings back is closed to an agent, and each attempt is logged", async () => {
  const { archiver, ws, snapshots, store, identity } = hostSandbox();
  await archiver.archive({ path: ws, workspaceId: ID });
  const open = ["archive", "capture", "release", "unarchive", "checkpoint", "recoverFiles"];
  const closed = Object.keys(archiver).filter((name) => archiver[name] instanceof Function && !open.includes(name));
  expect(closed).toEqual(expect.arrayContaining(["unpin", "forget", "prune", "exportKey", "log"]));
  const forAgent = createArchiver({ store, identity, ...agent });
  for (const name of closed) {
    await expect(archiver[name]({ ...agent, workspace: ID }), name).rejects.toMatchObject(NOT_ALLOWED);
    await expect(forAgent[name]({ origin: "user", workspace: ID }), name).rejects.toMatchObject(NOT_ALLOWED);
  }
  expect(snapshots()).toHaveLength(1);
  expect((await archiver.log({ by: "agent" })).entries).toHaveLength(2 * closed.length);
});

test("an agent can neither exclude nor redirect", async () => {
  const { archiver, ws, root, repo } = hostSandbox();
  await expect(archiver.archive({ ...agent, path: ws, exclude: ["*"] })).rejects.toMatchObject(NOT_ALLOWED);
  const { file } = await archiver.archive({ ...agent, path: ws, workspaceId: ID });
  const elsewhere = join(root, "elsewhere");
  for (const choice of [{ to: elsewhere }, { repo }, { snapshot: "1" }, { filesOnly: true }]) {
    await expect(archiver.unarchive({ ...agent, workspace: ID, ...choice })).rejects.toMatchObject(NOT_ALLOWED);
  }
  for (const workspace of [file, ws]) {
    await expect(archiver.unarchive({ ...agent, workspace })).rejects.toMatchObject({ code: "NO_SUCH_WORKSPACE" });
  }
  const expecting = archiver.unarchive({ ...agent, workspace: ID, expectedPath: elsewhere });
  await expect(expecting).rejects.toMatchObject({ code: "PATH_CHANGED" });
  expect([existsSync(ws), existsSync(elsewhere)]).toEqual([false, false]);
  expect((await archiver.list()).workspaces[0].snapshots).toMatchObject([agent]);
});

test("an agent's release does not rest on a capture from which a person excluded files", async () => {
  const { archiver, sh, ws } = hostSandbox();
  sh("mess");
  const before = fingerprint(ws);
  expect((await archiver.capture({ path: ws, workspaceId: ID, exclude: [".env"] })).dropped.files).toBe(1);
  await archiver.release({ ...agent, workspaceId: ID });
  await archiver.unarchive({ workspace: ID });
  expect(fingerprint(ws)).toEqual(before);
});

test("a working folder inside holds back an agent, and not a person", async () => {
  const { archiver, ws } = hostSandbox();
  await idleIn(join(ws, "lib"));
  await expect(archiver.archive({ ...agent, path: ws })).rejects.toMatchObject({ code: "IN_USE" });
  expect((await archiver.archive({ path: ws })).status).toBe("archived");
});
