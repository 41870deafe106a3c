import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { hostSandbox, ID } from "../../support/host.js";

const agent = { origin: "agent" };
const PINNED = { code: "PINNED" };

test("a checkout that was never archived is pinned by its path, under any id and after a move", async () => {
  const { archiver, json, run, sh, ws, root, identity } = hostSandbox();
  const { status, workspaceId } = json("ws-archive", ["pin", ws]);
  expect([status, existsSync(identity)]).toEqual(["pinned", false]);
  expect(run("ws-archive", ["pin", "."], { cwd: ws }).stdout).toBe(`Already pinned: ${workspaceId}\n`);
  await expect(archiver.archive({ ...agent, path: ws, workspaceId: ID })).rejects.toMatchObject(PINNED);
  sh('git worktree move "$WS" "$ROOT/moved"');
  const path = join(root, "moved");
  await expect(archiver.capture({ ...agent, path })).rejects.toMatchObject(PINNED);
  expect(run("ws-archive", ["unpin", path]).stdout).toBe(`Unpinned ${workspaceId}\n`);
  expect((await archiver.list()).workspaces).toEqual([]);
  expect((await archiver.unpin({ workspace: path })).status).toBe("not-pinned");
  expect((await archiver.archive({ ...agent, path })).status).toBe("archived");
});

test("a pin stops an agent's release and restore, never a person's, and outlasts both", async () => {
  const { archiver, ws } = hostSandbox();
  await archiver.capture({ path: ws, workspaceId: ID });
  await archiver.pin({ workspace: ID });
  await expect(archiver.release({ ...agent, workspaceId: ID })).rejects.toMatchObject(PINNED);
  await archiver.release({ workspaceId: ID });
  await expect(archiver.unarchive({ ...agent, workspace: ID })).rejects.toMatchObject(PINNED);
  await archiver.unarchive({ workspace: ID });
  await expect(archiver.archive({ ...agent, path: ws })).rejects.toMatchObject(PINNED);
});

test("a pin by path stays with the checkout when a person archives it under the host's id", async () => {
  const { archiver, ws } = hostSandbox();
  await archiver.pin({ workspace: ws });
  await archiver.archive({ path: ws, workspaceId: ID });
  expect((await archiver.list()).workspaces).toMatchObject([{ id: ID, pinned: true }]);
  await expect(archiver.unarchive({ ...agent, workspace: ID })).rejects.toMatchObject(PINNED);
});

test("a path means the checkout that is there now, and otherwise the one archived from it", async () => {
  const { archiver, sh, ws, repo } = hostSandbox();
  await archiver.archive({ path: ws, workspaceId: ID });
  expect(await archiver.pin({ workspace: ws })).toMatchObject({ status: "pinned", workspaceId: ID });
  sh('git worktree add -q -b next "$WS"', repo);
  const { status, workspaceId } = await archiver.pin({ workspace: ws });
  expect([status, workspaceId === ID]).toEqual(["pinned", false]);
  sh('git worktree remove "$WS"', repo);
  expect(await archiver.unpin({ workspace: ws })).toMatchObject({ status: "unpinned", workspaceId });
});

test("any checkout of a workspace of several names it", async () => {
  const { archiver, addProject, ws } = hostSandbox();
  const { path } = addProject("api");
  await archiver.capture({ path: ws, extraPaths: [path], workspaceId: ID });
  expect((await archiver.pin({ workspace: path })).workspaceId).toBe(ID);
  await expect(archiver.archive({ ...agent, path })).rejects.toMatchObject(PINNED);
});

test("a slip pins nothing and makes no store", () => {
  const { run, ws, store } = hostSandbox();
  const statuses = ["no-such-id", join(ws, "lib"), ""].map((name) => run("ws-archive", ["pin", name]).status);
  expect([statuses, existsSync(store)]).toEqual([[4, 3, 2], false]);
});
