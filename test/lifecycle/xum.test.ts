import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createXumAdapter } from "../../src/lifecycle/xum/index.js";
import { fingerprint } from "../support/fingerprint.js";
import { hostSandbox, ID, idleIn } from "../support/host.js";
import { takePatchSnapshot } from "../support/xum.js";

const DONE = { success: true, data: undefined };

/** Each call gets a new adapter, as after a restart. `entry` is the workspace in xum's config. */
function setUp() {
  const box = hostSandbox();
  box.sh("echo more >>notes.txt; save; mess");
  const entry = { path: box.ws, trunkBranch: "main" };
  const [notices, failures] = [[], []];
  const workspaceMetadata = { id: ID, name: "task", projectName: "repo", projectPath: box.repo, runtimeConfig: {} };
  function call(method, more = {}) {
    const adapter = createXumAdapter({
      ...{ store: box.store, identity: box.identity },
      getWorkspace: async (id) => (id === ID ? entry : null),
      clearRecord: async () => delete entry.record,
      onNotice: (id, { code }) => notices.push(`${id} ${code}`),
      onReleaseFailed: (id, { code }) => failures.push(`${id} ${code}`),
    });
    return adapter[method]({ workspaceId: ID, workspaceMetadata, ...more });
  }
  async function capture() {
    const captured = await call("captureSnapshotForArchive");
    expect(captured).toMatchObject({ success: true });
    entry.record = JSON.parse(JSON.stringify(captured.data));
  }
  async function restore() {
    const result = await call("restoreSnapshotAfterUnarchive");
    return result.data ?? result.error;
  }
  return { ...box, entry, notices, failures, call, capture, restore };
}

test("in xum's order: check, stop the agent, capture, write the record, release, restore", async () => {
  const { call, capture, restore, entry, ws, repo, sh, notices, archiver, snapshots } = setUp();
  const before = fingerprint(ws);
  const [baseSha, headSha] = sh("git rev-parse main HEAD").split("\n");
  const stopAgent = await idleIn(ws);
  expect(await call("preflightSnapshotForArchive")).toEqual(DONE);
  expect(await call("getUnsupportedUntrackedPaths")).toEqual({ success: true, data: [] });
  expect(snapshots()).toEqual([]);
  await stopAgent();

  await capture();
  const names = { projectPath: repo, projectName: "repo", storageKey: "repo", branchName: "task", trunkBranch: "main" };
  expect(entry.record).toEqual({
    ...{ version: 1, capturedAt: expect.stringMatching(/^\d{4}-.*Z$/), stateDirPath: "archive-state" },
    projects: [{ ...names, baseSha, headSha, stagedPatchPath: "archive-state/restore-with-ws-unarchive.patch" }],
  });
  expect(fingerprint(ws)).toEqual(before);
  expect(notices).toContain(`${ID} key-created`);

  expect(await call("release")).toEqual(DONE);
  expect([existsSync(ws), snapshots().length]).toEqual([false, 1]);
  expect(await call("release")).toEqual(DONE);
  expect(await call("captureSnapshotForArchive")).toEqual({ success: true, data: entry.record });

  expect(await restore()).toBe("restored");
  expect(fingerprint(ws)).toEqual(before);
  expect(entry.record).toBeUndefined();
  expect(await restore()).toBe("skipped");
  expect(new Set((await archiver.log()).entries.map(({ origin }) => origin))).toEqual(new Set(["agent"]));
});

test.each(["store", "identity", "getWorkspace", "clearRecord"])("is not made without %s", (name) => {
  const options = { store: "store", identity: "key", getWorkspace() {}, clearRecord() {}, [name]: undefined };
  expect(() => createXumAdapter(options)).toThrow(expect.objectContaining({ code: "USAGE" }));
});

test("if release never happened, the live checkout is kept with its newer work", async () => {
  const { capture, restore, entry, sh, ws } = setUp();
  await capture();
  sh("echo newer >plan.md");
  const before = fingerprint(ws);
  expect(await restore()).toBe("skipped");
  expect(fingerprint(ws)).toEqual(before);
  expect(entry.record).toBeUndefined();
});

test("a failed release is reported, and a person's later one saves what was done since", async () => {
  const { call, capture, restore, failures, sh, ws, archiver } = setUp();
  await capture();
  await archiver.pin({ workspace: ID });
  expect(await call("release")).toEqual({ success: false, error: expect.stringMatching(/^PINNED: /) });
  expect(failures).toEqual([`${ID} PINNED`]);
  sh("echo newer >plan.md");
  const before = fingerprint(ws);
  expect(await call("release", { origin: "user" })).toEqual(DONE);
  expect(await restore()).toMatch(/^PINNED: /);
  expect(await call("restoreSnapshotAfterUnarchive", { origin: "user" })).toEqual({ success: true, data: "restored" });
  expect(fingerprint(ws)).toEqual(before);
});

test('"delete worktree" without a capture loses nothing', async () => {
  const { call, restore, ws } = setUp();
  const before = fingerprint(ws);
  expect(await restore()).toBe("skipped");
  expect(await call("release", { origin: "user" })).toEqual(DONE);
  expect(existsSync(ws)).toBe(false);
  expect(await restore()).toBe("restored");
  expect(fingerprint(ws)).toEqual(before);
});

test("an outdated snapshot does not replace a checkout that xum deleted", async () => {
  const { call, capture, restore, sh, ws, repo } = setUp();
  await capture();
  await call("release");
  await restore();
  sh('git worktree remove --force "$WS"', repo);
  expect([await restore(), existsSync(ws)]).toEqual(["skipped", false]);
});

test("release follows a rename, and a link to xum's home is the same place", async () => {
  const { call, capture, restore, entry, sh, root } = setUp();
  await capture();
  sh('git worktree move "$WS" "$ROOT/trees/renamed"; ln -s trees "$ROOT/link"');
  const before = fingerprint(join(root, "trees/renamed"));
  entry.path = join(root, "link/renamed");
  expect(await call("release")).toEqual(DONE);
  expect(sh("ls -A trees")).toBe("");
  entry.path = join(root, "trees/renamed");
  expect(await restore()).toBe("restored");
  expect(fingerprint(entry.path)).toEqual(before);
});

test("a restore onto another branch is announced", async () => {
  const { call, capture, restore, notices, sh, repo } = setUp();
  await capture();
  await call("release");
  sh("git branch -f task main", repo);
  expect(await restore()).toBe("restored");
  expect(notices).toContain(`${ID} branch-renamed`);
});

test("a restore that fails keeps the record", async () => {
  const { call, capture, restore, entry, sh, root } = setUp();
  await capture();
  await call("release");
  sh("mv store away", root);
  expect(await restore()).toMatch(/^NO_SUCH_WORKSPACE: /);
  sh('rm -rf store; mv away store; mkdir "$WS"; touch "$WS/other"', root);
  expect(await restore()).toMatch(/^PATH_TAKEN: /);
  expect(entry.record).toBeDefined();
});

test("preflight refuses what removal would, with a hint only for a person", async () => {
  const { call, sh } = setUp();
  sh("git worktree lock .");
  expect((await call("preflightSnapshotForArchive")).error).toMatch(/^WORKTREE_LOCKED: (?!.*worktree unlock)/);
  expect((await call("preflightSnapshotForArchive", { origin: "user" })).error).toContain("git worktree unlock");
  expect((await call("preflightSnapshotForArchive", { workspaceId: "other" })).error).toMatch(/^NO_SUCH_WORKSPACE: /);
});

test.each(["another workspace's", "the project's main"])("%s checkout is left alone", async (whose) => {
  const { call, capture, restore, entry, repo, snapshots } = setUp();
  Object.assign(entry, whose.includes("main") ? { path: repo } : { taskIsolation: "none" });
  const before = fingerprint(entry.path);
  await capture();
  expect(await call("release", { origin: "user" })).toEqual(DONE);
  expect([fingerprint(entry.path), snapshots()]).toEqual([before, []]);
  expect([await restore(), entry.record]).toEqual(["skipped", undefined]);
});

test("a multi-project workspace goes and comes back with its folder of links", async () => {
  const { call, capture, restore, entry, sh, ws, repo, root, addProject } = setUp();
  entry.projects = [{ path: ws, projectPath: repo, projectName: "repo" }, addProject("api")];
  entry.path = join(root, "trees/both");
  sh('cd ..; mkdir both; ln -s "$WS" both/repo; ln -s ../api both/api; ln -s "$REPO" both/stray');
  const look = () => [entry, ...entry.projects].map(({ path }) => fingerprint(path));
  const [before, heads] = [look(), sh("git rev-parse HEAD main").split("\n")];
  await capture();
  expect(entry.record.projects.map(({ headSha }) => headSha)).toEqual(heads);
  expect(await call("release")).toEqual(DONE);
  expect([sh("ls -A trees"), existsSync(join(repo, "app.txt"))]).toEqual(["", true]);
  expect(await restore()).toBe("restored");
  expect(look()).toEqual(before);
});

test("a patch snapshot of xum's own is restored, and logged as the agent's", async () => {
  const box = setUp();
  const status = box.sh("git status --porcelain -uno");
  const { record, sessionDir } = takePatchSnapshot(box);
  const files = fingerprint(sessionDir);
  box.entry.record = record;
  expect(await box.restore()).toContain("gave no sessionDir");
  box.entry.sessionDir = sessionDir;
  expect(await box.restore()).toBe("restored");
  expect(box.sh("git status --porcelain")).toBe(status);
  expect([fingerprint(sessionDir), box.entry.record]).toEqual([files, undefined]);
  expect(box.notices).toContain(`${ID} patch-snapshot`);
  expect((await box.archiver.log()).entries.at(-1)).toMatchObject({
    origin: "agent",
    outcome: "restored",
    workspaceId: ID,
  });

  box.entry.record = record;
  expect(await box.restore()).toBe("skipped");
  expect(box.notices).toContain(`${ID} checkout-kept`);
});

test("only a person's deletion forgets the snapshots", async () => {
  const { call, capture, snapshots } = setUp();
  await capture();
  await call("release");
  expect((await call("forget")).error).toMatch(/^NOT_ALLOWED: /);
  expect(await call("forget", { origin: "user", workspaceId: "never-archived" })).toEqual(DONE);
  expect(snapshots()).toHaveLength(1);
  expect(await call("forget", { origin: "user" })).toEqual(DONE);
  expect(snapshots()).toEqual([]);
});
