// These load the built package, so that Bun can run them too: npm run test:bun.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, existsSync, openSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { fingerprint } from "../../support/fingerprint.js";
import { takePatchSnapshot } from "../../support/xum.js";
import { createXumAdapter, DONE, ID, setUp, statusOfError, USER } from "./support.js";

test("in xum's order: stop the agent, capture, write the record, release, restore", async () => {
  const { xum, call, restore, record, ws, repo, sh, notices, archiver, snapshots } = setUp();
  // The local trunk is ahead of the remote's, and has moved on since the workspace left it.
  sh("git commit -q --allow-empty -m local", repo);
  sh(
    'git stash -q; git merge -q --no-edit main; git stash pop -q --index; git -C "$REPO" commit -q --allow-empty -m on',
  );
  const before = fingerprint(ws);
  const [baseSha, headSha] = sh("git rev-parse main~ HEAD").split("\n");
  expect(await call("getUnsupportedUntrackedPaths")).toEqual({ success: true, data: [] });

  expect(await xum.beginArchive(ID)).toEqual(DONE);
  const names = { projectPath: repo, projectName: "repo", storageKey: "repo", branchName: "task", trunkBranch: "main" };
  expect(record()).toEqual({
    ...{ version: 1, capturedAt: expect.stringMatching(/^\d{4}-.*Z$/), stateDirPath: "archive-state" },
    projects: [{ ...names, baseSha, headSha, stagedPatchPath: "archive-state/restore-with-ws-unarchive.patch" }],
  });
  expect(fingerprint(ws)).toEqual(before);
  expect(notices.get("key-created")).toMatch(/read without it\. Export the key, and keep the copy somewhere safe\.$/);

  expect(await xum.afterArchive(ID)).toEqual(DONE);
  expect([existsSync(ws), snapshots().length]).toEqual([false, 1]);
  expect(await call("release")).toEqual(DONE);
  expect(await call("captureSnapshotForArchive")).toEqual({ success: true, data: record() });

  expect(await restore()).toBe("restored");
  expect(fingerprint(ws)).toEqual(before);
  expect(record()).toBeUndefined();
  expect(await restore()).toBe("skipped");
  expect(new Set((await archiver.log()).entries.map(({ origin }) => origin))).toEqual(new Set(["agent"]));
});

test.each(["store", "identity", "getWorkspace", "clearRecord"])("is not made without %s", (name) => {
  const options = { store: "store", identity: "key", getWorkspace() {}, clearRecord() {}, [name]: undefined };
  expect(() => createXumAdapter(options)).toThrow("the adapter needs");
});

test("an unarchive wins over a release that is running, or that has not begun", async () => {
  const { xum, restore, record, sh, ws } = setUp();
  await xum.beginArchive(ID);
  sh("echo newer >plan.md");
  const before = fingerprint(ws);
  expect([await restore(), record()]).toEqual(["skipped", undefined]);
  expect([await xum.afterArchive(ID), fingerprint(ws)]).toEqual([DONE, before]);

  await xum.beginArchive(ID);
  let restoring = null;
  const onProgress = () => (restoring ??= restore());
  expect(await xum.afterArchive(ID, { onProgress })).toEqual(DONE);
  expect([await restoring, fingerprint(ws)]).toEqual(["restored", before]);
});

test("a failed release is reported, and a person's later one saves what was done since", async () => {
  const { xum, call, restore, failures, sh, ws, archiver } = setUp();
  await xum.beginArchive(ID);
  await archiver.pin({ workspace: ID });
  expect(await call("release")).toMatchObject({ code: "PINNED", error: expect.stringMatching(/^PINNED: /) });
  expect(failures).toEqual([`${ID} PINNED`]);
  sh("echo newer >plan.md");
  const before = fingerprint(ws);
  expect(await call("release", USER)).toEqual(DONE);
  expect(await restore()).toBe("PINNED");
  expect([await restore(USER), fingerprint(ws)]).toEqual(["restored", before]);
});

test('under "keep", "delete worktree" loses nothing; under "delete", no outdated snapshot comes back', async () => {
  const { xum, call, restore, ws } = setUp("keep");
  const before = fingerprint(ws);
  await xum.archive(ID);
  expect(await restore()).toBe("skipped");
  await xum.archive(ID);
  expect([await call("release", USER), existsSync(ws)]).toEqual([DONE, false]);
  expect([await restore(), fingerprint(ws)]).toEqual(["restored", before]);

  xum.policy = "delete";
  await xum.archive(ID);
  expect([await restore(), existsSync(ws)]).toEqual(["skipped", false]);
});

test("a newcomer at the path is neither captured nor removed, and the workspace can come back elsewhere", async () => {
  const { xum, call, restore, record, sh, ws, root, snapshots } = setUp();
  const before = fingerprint(ws);
  await xum.archive(ID);
  xum.create("newcomer", ws, "theirs");
  sh("echo theirs >theirs.md");
  const theirs = fingerprint(ws);
  const refusal = { success: false, code: "OTHER_WORKSPACE", paths: [ws] };
  const { archivedAt, worktreeArchiveSnapshot } = xum.findEntry(ID);
  // The store alone must be enough to tell.
  xum.editEntry(ID, { archivedAt: undefined, worktreeArchiveSnapshot: undefined });
  for (const method of ["release", "captureSnapshotForArchive", "preflightSnapshotForArchive"])
    expect(await call(method, USER)).toMatchObject(refusal);
  expect(await restore(USER)).toBe("PATH_TAKEN");
  xum.editEntry(ID, { archivedAt, worktreeArchiveSnapshot });
  expect([await restore(USER), await restore({ adopt: true })]).toEqual(["PATH_TAKEN", "NOT_ALLOWED"]);
  expect([snapshots().length, record()]).toEqual([1, worktreeArchiveSnapshot]);
  await xum.beginArchive("newcomer");
  expect(await restore({ ...USER, adopt: true })).toBe("OTHER_WORKSPACE");

  const path = join(root, "trees/other");
  xum.editEntry(ID, { path });
  expect([await restore(USER), await restore({ relocate: true })]).toEqual(["PATH_CHANGED", "NOT_ALLOWED"]);
  expect(await restore({ ...USER, relocate: true })).toBe("restored");
  expect([fingerprint(path), fingerprint(ws)]).toEqual([before, theirs]);
});

test("a taken path asks to rename the live workspace, and a relocated one reaches the branch map", async () => {
  const { xum, restore, root, ws } = setUp();
  await xum.archive(ID);
  xum.create("newcomer", ws, "theirs");
  expect((await xum.unarchive(ID, USER)).error).toContain("rename that one, never the archived one");
  xum.editEntry(ID, { name: "other", path: join(root, "trees/other") });
  expect(await restore({ ...USER, relocate: true })).toBe("restored");
  expect(xum.branches()).toEqual({ task: "theirs", other: "task" });
});

test("an archive gives each notice once, and the next archive gives it again", async () => {
  const { xum, host, restore, sh } = setUp();
  sh("mkdir lost; echo 'gitdir: /nowhere' >lost/.git");
  const codes = [];
  host.onNotice = (_id, { code }) => codes.push(code);
  await xum.beginArchive(ID, USER);
  const atCapture = codes.splice(0);
  expect(atCapture.length).toBeGreaterThan(1);
  expect([await xum.afterArchive(ID, USER), codes]).toEqual([DONE, []]);
  await restore();
  codes.length = 0;
  await xum.archive(ID, USER);
  for (const code of atCapture.filter((each) => each !== "key-created"))
    expect(codes.filter((each) => each === code)).toHaveLength(1);
});

test("xum's tool can tell from the text alone that a workspace is in use", async () => {
  const { xum, ws } = setUp();
  const shell = spawn("sleep", ["100"], { cwd: ws });
  onTestFinished(() => shell.kill());
  await once(shell, "spawn");
  expect(statusOfError(`Failed to archive: ${(await xum.archive(ID)).error}`)).toBe("active");
  xum.editEntry(ID, { path: join(ws, 'IN_USE: "x') });
  expect(statusOfError((await xum.archive(ID)).error)).toBe("error");
});

test("a workspace that was never captured does not take a newcomer's checkout for its own", async () => {
  const { xum, call, ws, snapshots } = setUp("delete");
  await xum.archive(ID);
  xum.editEntry(ID, { archivedAt: new Date(Date.now() - 60_000).toISOString() });
  xum.create("newcomer", ws, "theirs");
  expect(await call("release", USER)).toMatchObject({ code: "OTHER_WORKSPACE" });
  expect([existsSync(ws), snapshots()]).toEqual([true, []]);
});

test("release follows a rename, and a link to xum's home is the same place", async () => {
  const { xum, restore, sh, root } = setUp();
  await xum.beginArchive(ID);
  sh('git worktree move "$WS" "$ROOT/trees/renamed"; ln -s trees "$ROOT/link"');
  const path = join(root, "trees/renamed");
  const before = fingerprint(path);
  xum.editEntry(ID, { path: join(root, "link/renamed") });
  expect([await xum.afterArchive(ID), sh("ls -A trees")]).toEqual([DONE, ""]);
  xum.editEntry(ID, { path });
  expect([await restore(), fingerprint(path)]).toEqual(["restored", before]);
});

test("a restore onto another branch reaches xum's branch map, and a busy config is only a notice", async () => {
  const { xum, host, restore, record, notices, sh, repo } = setUp();
  await xum.archive(ID);
  sh("git branch -f task main", repo);
  const { clearRecord } = host;
  host.clearRecord = () => Promise.reject(new Error("config is busy"));
  expect(await restore()).toBe("restored");
  expect(xum.branches().task).toBe(sh("git branch --show-current"));
  expect(xum.branches().task).not.toBe("task");
  expect([notices.has("branch-renamed"), record().version]).toEqual([true, 1]);
  expect(notices.get("record-not-cleared")).toContain("config is busy");
  host.clearRecord = clearRecord;
  expect([await restore(), record()]).toEqual(["skipped", undefined]);
});

test("a workspace whose snapshot file is away is still archived, though it has no record", async () => {
  const { xum, call, restore, sh, ws, root, snapshots } = setUp("keep");
  await call("release", USER);
  sh(`mv "${snapshots()[0]}" away`, root);
  expect(await restore()).toBe("DAMAGED");
  xum.editEntry(ID, { unarchivedAt: undefined });
  xum.create("newcomer", ws, "theirs");
  expect([(await call("release", USER)).code, existsSync(ws)]).toEqual(["OTHER_WORKSPACE", true]);
});

test("a record stays while the store is away, whatever is at the path", async () => {
  const { xum, restore, record, sh, root } = setUp();
  await xum.archive(ID);
  sh("mv store away", root);
  expect(await restore()).toBe("NO_SUCH_WORKSPACE");
  sh('mkdir "$WS"; touch "$WS/other"', root);
  expect([await restore(), record().version]).toEqual(["NO_SUCH_WORKSPACE", 1]);
});

test("a person is given a step that a window can offer, and a model none", async () => {
  const { call, sh, ws } = setUp();
  const log = openSync(join(ws, "--a.log"), "a");
  const agent = spawn("sleep", ["600"], { cwd: ws, stdio: ["ignore", log, "ignore"] });
  closeSync(log);
  onTestFinished(() => void agent.kill());
  await once(agent, "spawn");
  expect(await call("preflightSnapshotForArchive")).toEqual(DONE);
  const released = await call("release", USER);
  expect(released.error).toMatch(/^--a\.log is open for writing in .*; stop that process, then try again$/);
  agent.kill();
  sh("git worktree lock .");
  expect((await call("preflightSnapshotForArchive")).error).toMatch(/^WORKTREE_LOCKED: (?!.*unlock)/);
  expect((await call("preflightSnapshotForArchive", USER)).error).toMatch(/git worktree unlock$/);
  expect((await call("preflightSnapshotForArchive", { workspaceId: "other" })).code).toBe("NO_SUCH_WORKSPACE");
});

test.each(["another workspace's", "the project's main"])("%s checkout is left alone", async (whose) => {
  const { xum, restore, record, repo, snapshots } = setUp();
  xum.editEntry(ID, whose.includes("main") ? { path: repo } : { taskIsolation: "none" });
  const before = fingerprint(xum.findEntry(ID).path);
  expect([await xum.beginArchive(ID), await xum.afterArchive(ID, USER)]).toEqual([DONE, DONE]);
  expect([fingerprint(xum.findEntry(ID).path), snapshots()]).toEqual([before, []]);
  expect([await restore(), record()]).toEqual(["skipped", undefined]);
});

test("a multi-project workspace goes and comes back with its folder of links", async () => {
  const { xum, restore, record, sh, ws, repo, root } = setUp();
  sh('git clone -q "$REMOTE" api; git -C api worktree add -q -b task ../trees/api; cd trees/api; mess', root);
  const api = { path: join(root, "trees/api"), projectPath: join(root, "api"), projectName: "api" };
  const [path, projects] = [join(root, "trees/both"), [{ path: ws, projectPath: repo, projectName: "repo" }, api]];
  xum.editEntry(ID, { path, projects });
  sh('cd ..; mkdir both; ln -s "$WS" both/repo; ln -s ../api both/api; ln -s "$REPO" both/stray');
  const look = () => [path, ws, api.path].map((each) => fingerprint(each));
  const [before, heads] = [look(), sh("git rev-parse HEAD main").split("\n")];
  await xum.archive(ID);
  expect(record().projects.map(({ headSha }) => headSha)).toEqual(heads);
  expect([sh("ls -A trees"), existsSync(join(repo, "app.txt"))]).toEqual(["", true]);
  expect([await restore(), look()]).toEqual(["restored", before]);

  sh("git -C api worktree remove -f ../trees/api; git -C api worktree add -q -b theirs ../trees/api", root);
  xum.create("theirs", api.path);
  await xum.service.captureSnapshotForArchive(xum.call("theirs"));
  const capture = await xum.service.captureSnapshotForArchive(xum.call(ID));
  expect(capture).toMatchObject({ code: "OTHER_WORKSPACE", paths: [api.path] });
});

test("a patch snapshot of xum's own is restored; its record stays while that fails", async () => {
  const box = setUp();
  const { xum, restore, record, sh, ws } = box;
  const status = sh("git status --porcelain -uno");
  const patches = takePatchSnapshot(box);
  xum.editEntry(ID, { worktreeArchiveSnapshot: patches.record });

  const staged = join(patches.stateDir, "repo.staged.patch");
  sh(`mv "${staged}" good; echo 'diff --git nonsense' >"${staged}"`);
  expect([await restore(), record(), existsSync(ws)]).toEqual(["DAMAGED", patches.record, false]);
  sh(`mv good "${staged}"; git -C "$REPO" worktree add -q -b theirs "$WS"`);
  expect([await restore(), record()]).toEqual(["PATH_TAKEN", patches.record]);
  expect(await box.call("release", USER)).toMatchObject({ code: "OTHER_WORKSPACE" });
  sh('git worktree remove "$WS"', box.repo);

  const files = fingerprint(patches.sessionDir);
  expect([await restore(), sh("git status --porcelain")]).toEqual(["restored", status]);
  expect([fingerprint(patches.sessionDir), record()]).toEqual([files, undefined]);
  expect(box.notices.has("patch-snapshot")).toBe(true);
  const logged = { origin: "agent", outcome: "restored", workspaceId: ID };
  expect((await box.archiver.log()).entries.at(-1)).toMatchObject(logged);
});

test("where xum's own hook had left the checkout, a person can adopt it", async () => {
  const box = setUp();
  const { xum, restore, record, sh, ws } = box;
  xum.editEntry(ID, { worktreeArchiveSnapshot: takePatchSnapshot(box).record });
  sh('git -C "$REPO" worktree add -q "$WS" task; echo mine >"$WS/mine.md"');
  expect([await restore({ ...USER, adopt: true }), record()]).toEqual(["skipped", undefined]);
  expect(box.notices.get("checkout-kept")).toContain("archive-state");
  expect([await xum.archive(ID), existsSync(ws), await restore()]).toEqual([DONE, false, "restored"]);
  expect(readFileSync(join(ws, "mine.md"), "utf8")).toBe("mine\n");
});
