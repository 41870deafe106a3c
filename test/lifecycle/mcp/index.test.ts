// The built command, through the SDK's own client.
import { existsSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect, onTestFinished, test } from "vitest";
import { fingerprint } from "../../support/fingerprint.js";
import { fleet } from "../../support/fleet.js";
import { PROJECT } from "../../support/sandbox.js";

async function connect({ env }, cwd, flags = [], { roots, mode } = {}) {
  const capabilities = roots ? { roots: {} } : {};
  const client = new Client({ name: "test", version: "1" }, { capabilities, versionNegotiation: { mode } });
  if (roots) client.setRequestHandler("roots/list", () => ({ roots: roots.map((uri) => ({ uri })) }));
  const args = [`${PROJECT}/bin/ws-archive.cjs`, "mcp", ...flags];
  await client.connect(new StdioClientTransport({ command: process.execPath, args, env, cwd, stderr: "ignore" }));
  onTestFinished(() => client.close());
  const answers = [];
  async function call(action, workspace, options, more) {
    const name = action.includes("_") ? action : `${action}_workspace`;
    const request = action === "list" ? { name: "list_workspaces" } : { name, arguments: { workspace, ...more } };
    const { content, structuredContent, isError } = await client.callTool(request, options);
    expect(JSON.parse(content[0].text)).toEqual(structuredContent);
    answers.push(content[0].text);
    return { ...structuredContent, isError };
  }
  return { client, call, answers };
}

test("a client lists, checkpoints, archives and restores, also the worktree that the server was started in", async () => {
  const box = fleet("mess; git branch -m fix/login");
  const before = fingerprint(box.ws);
  const { client, call, answers } = await connect(box, `${box.ws}/lib`);
  const { tools } = await client.listTools();
  expect(tools.map(({ name, annotations }) => [name, annotations.readOnlyHint, annotations.destructiveHint])).toEqual([
    ["list_workspaces", true, undefined],
    ["checkpoint_workspace", false, false],
    ["list_checkpoints", true, undefined],
    ["recover_files", false, false],
    ["archive_workspace", false, true],
    ["unarchive_workspace", false, false],
  ]);
  expect((await call("list")).workspaces).toMatchObject([{ path: box.ws, state: "live", counts: { untracked: 1 } }]);
  const { workspaceId, ...checkpoint } = await call("checkpoint", "fix/login");
  expect(checkpoint).toMatchObject({ status: "checkpointed", isError: false });
  expect((await call("unarchive", "..")).status).toBe("already_unarchived");

  const steps = [];
  const archived = await call("archive", box.ws, { onprogress: ({ progress }) => steps.push(progress) });
  expect([archived.status, archived.workspaceId, existsSync(box.ws)]).toEqual(["archived", workspaceId, false]);
  expect(steps.slice(0, 2)).toEqual([1, 2]);
  expect(await call("archive", "task")).toMatchObject({ status: "already_archived", isError: false });
  expect(await call("checkpoint", "task")).toMatchObject({ status: "not_found", isError: true });
  expect((await call("list")).workspaces).toMatchObject([{ workspaceId, branch: "fix/login" }]);
  box.sh("git -C $REPO worktree add -q -b later $WS");
  expect(await call("unarchive", "task")).toMatchObject({ error: expect.stringMatching(/^PATH_TAKEN/) });
  box.sh("git -C $REPO worktree remove $WS", box.root);
  expect((await call("unarchive", workspaceId)).status).toBe("unarchived");
  expect(fingerprint(box.ws)).toEqual(before);
  expect(answers.join()).not.toMatch(/swordfish|AGE-SECRET|plan\.md/);
  expect((await box.archiver.log({ by: "user" })).entries).toEqual([]);
});

test("it reaches only the linked worktrees of its repositories, and is held to an agent's rules", async () => {
  const box = fleet(`
    for name in other third; do git clone -q $REMOTE $ROOT/$name; done
    git -C $ROOT/other worktree add -q $ROOT/theirs; git -C $ROOT/other worktree add -q $ROOT/stored
    git -C $ROOT/third worktree add -q $ROOT/task -b elsewhere; git worktree add -q --detach $'../\\e[2J'`);
  // Its id was first used in this repository.
  box.sh("tree reused");
  const { workspaceId } = await box.archiver.archive({ path: box.at("reused") });
  await box.archiver.archive({ path: `${box.root}/stored`, workspaceId });
  await box.archiver.archive({ path: box.repo, keep: true, workspaceId: "main" });
  await box.archiver.pin({ workspace: box.ws });
  const { client, call } = await connect(box, `${box.root}/other`, ["--repo", box.repo, "--repo", `${box.root}/third`]);
  for (const name of [
    `${box.root}/theirs`,
    "theirs",
    "../theirs",
    box.repo,
    "main",
    `${box.ws}/lib`,
    workspaceId,
    "/\0",
  ])
    for (const action of ["archive", "unarchive"])
      expect(await call(action, name), name).toMatchObject({ status: "invalid_scope", isError: true });
  expect(await call("archive", "task")).toMatchObject({ error: expect.stringMatching(/^AMBIGUOUS/), isError: true });
  expect(await call("archive", box.ws)).toMatchObject({ error: expect.stringMatching(/^PINNED/), isError: true });
  const more = { workspace: box.ws, origin: "user", hook: {}, wait_for_previous: true };
  expect((await client.callTool({ name: "checkpoint_workspace", arguments: more })).content[0].text).toMatch(/PINNED/);
  const paths = (await call("list")).workspaces.map(({ path }) => path);
  expect(paths.sort()).toEqual([`${box.root}/task`, box.at("\\x1b[2J"), box.ws]);
  expect(box.run("ws-archive", ["mcp", "--repo", box.home], { input: "" }).stderr).toMatch(/is in no git repository/);
});

test.for(["legacy", { pin: "2026-07-28" }])("outside a repository it asks for the roots, in %j", async (mode) => {
  const box = fleet();
  const roots = ["file://elsewhere/app", pathToFileURL(box.home).href];
  const { call } = await connect(box, box.home, [], { roots, mode });
  const nowhere = { status: "invalid_scope", note: expect.stringContaining("--repo"), isError: true };
  expect(await call("list")).toMatchObject(nowhere);
  roots.push(pathToFileURL(box.repo).href);
  expect((await call("list")).workspaces).toMatchObject([{ path: box.ws }]);
  expect(await call("checkpoint", ".")).toMatchObject({ status: "checkpointed", path: box.repo });
  expect(await (await connect(box, box.home, [], { mode })).call("list")).toMatchObject(nowhere);
});

test("a name that was used again means the archived workspace for a restore, and else the one on disk", async () => {
  const box = fleet("mess");
  const { workspaceId } = await box.archiver.archive({ path: box.ws });
  box.sh("git worktree add -q -b later $ROOT/other/task", box.repo);
  const { call } = await connect(box, box.repo);
  expect(await call("checkpoint", "task")).toMatchObject({ path: `${box.root}/other/task` });
  expect(await call("unarchive", "task")).toMatchObject({ status: "unarchived", workspaceId });
});

test("a main checkout is reached from a subfolder, also with its git directory elsewhere, but never archived", async () => {
  const box = fleet("git clone -q --separate-git-dir $ROOT/apart.git $REMOTE $ROOT/apart; mkdir $ROOT/apart/sub");
  const { call } = await connect(box, `${box.root}/apart/sub`);
  for (const name of [".", "apart", "main"])
    expect(await call("checkpoint", name), name).toMatchObject({ status: "checkpointed", path: `${box.root}/apart` });
  for (const name of ["typo", "./typo"]) expect((await call("checkpoint", name)).status).toBe("invalid_scope");
  for (const name of [".", "..", "main"]) expect((await call("archive", name)).status).toBe("invalid_scope");
});

test("a worktree whose folder was emptied is gone, and comes back on its branch", async () => {
  const box = fleet("mess");
  const before = fingerprint(box.ws);
  const { call } = await connect(box, box.repo);
  await call("checkpoint", "task");
  box.sh("find . -mindepth 1 -delete");
  expect((await call("list")).workspaces).toMatchObject([{ path: box.ws, state: "gone" }]);
  expect((await call("unarchive", "task")).status).toBe("unarchived");
  expect(fingerprint(box.ws)).toEqual(before);
});

test("a model reads the timeline, and puts back only what is missing outside git's directories", async () => {
  const box = fleet(
    "cd $REPO; mess; echo x >$'\\e[2J'; echo x >.git/hooks/pre-commit; mkdir build; truncate -s 3G build/x",
  );
  const { call, answers } = await connect(box, box.repo);
  const recover = (paths, snapshot) =>
    call("recover_files", "repo", {}, { paths, snapshot, to: box.root, force: true });
  expect((await call("list_checkpoints", ".")).checkpoints).toEqual([]);
  const { snapshotId } = await call("checkpoint", ".", {}, { message: "before the cleanup" });
  box.sh("rm .env $'\\e[2J' .git/hooks/pre-commit; echo new >plan.md", box.repo);
  expect((await call("checkpoint", ".")).paths).toEqual([expect.stringContaining("/build")]);
  expect((await call("list_checkpoints", "main")).checkpoints).toMatchObject([
    { changes: expect.stringMatching(/^"deleted \P{Cc}*\.env; changed plan\.md"$/u) },
    { snapshotId, message: '"before the cleanup"' },
  ]);

  expect(await recover([".env", "plan.md"], snapshotId)).toMatchObject({ status: "recovered", paths: ['".env"'] });
  expect(await recover(["plan.md"])).toMatchObject({ status: "already_present", isError: false });
  expect(await recover(["never"])).toMatchObject({ status: "not_found", isError: true });
  for (const path of [".git/hooks/pre-commit", "../elsewhere"]) expect((await recover([path])).isError).toBe(true);
  expect(box.sh("cat .env plan.md; test ! -e .git/hooks/pre-commit", box.repo)).toBe("PASSWORD=swordfish\nnew");
  expect(answers.join()).not.toContain("swordfish");

  await box.archiver.pin({ workspace: box.repo });
  for (const answer of [await recover(["\x1b[2J"]), await call("list_checkpoints", ".")])
    expect(answer.error).toMatch(/^PINNED/);
});

test("the main checkout's name never passes for the start of a worktree's id", async () => {
  const box = fleet("tree repo-fix; tree main-fix");
  const { call } = await connect(box, box.repo);
  for (const name of ["repo", "main"]) {
    await call("checkpoint", `${name}-fix`);
    const refusal = { status: "invalid_scope", note: expect.stringContaining("main checkout") };
    expect(await call("archive", name)).toMatchObject(refusal);
    expect(existsSync(box.at(`${name}-fix`))).toBe(true);
  }
});

test('"." is the worktree in which the client started, from a subfolder too', async () => {
  const box = fleet("mess");
  const { call } = await connect(box, `${box.ws}/lib`);
  expect(await call("archive", ".")).toMatchObject({ status: "archived", path: box.ws });
  expect(await call("unarchive", ".")).toMatchObject({ status: "unarchived", path: box.ws });
});

test("a model's slip gets a step that the model can take, and null stands for no value", async () => {
  const box = fleet("mess");
  const { client, call } = await connect(box, box.ws);
  const { inputSchema } = (await client.listTools()).tools.find(({ name }) => name === "checkpoint_workspace");
  expect(inputSchema).toMatchObject({ properties: { message: { type: "string" } }, required: ["workspace"] });
  expect((await call("checkpoint", ".", {}, { message: null })).status).toBe("checkpointed");
  expect((await call("list_checkpoints", `./${"n".repeat(300)}`)).status).toBe("invalid_scope");
  box.sh("rm .env");
  const recover = (paths, snapshot) => call("recover_files", ".", {}, { paths, snapshot });
  expect((await recover([".env"], "9")).error).toMatch(/^NO_SUCH_SNAPSHOT.*list_checkpoints/);
  expect((await recover(["../.env"])).error).toMatch(/^USAGE.*top folder/);
  expect((await recover([".env"], null)).status).toBe("recovered");
});
