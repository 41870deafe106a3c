import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { command, signalAt } from "../../faults/stage.js";
import { fingerprint } from "../../support/fingerprint.js";
import { fleet } from "../../support/fleet.js";
import { PROJECT } from "../../support/sandbox.js";
import { canMount, withMounts } from "../../support/user.js";

const HOOK = ["hook", "worktree-remove"];
const send = (box, event) => box.run("ws-archive", HOOK, { input: JSON.stringify(event) });

test("it archives a harness's worktree from inside it, lock and all, while the pipe stays open", async () => {
  const box = fleet(`
    git worktree add -q --lock --reason 'claude agent a1' "$REPO/.claude/worktrees/a}1"; cd $REPO/.claude/worktrees/*; mess`);
  const path = `${box.repo}/.claude/worktrees/a}1`;
  const before = fingerprint(path);
  const line = `"$0" "$1" ${HOOK.join(" ")}; exit $?`;
  const child = spawn("sh", ["-c", line, process.execPath, `${PROJECT}/bin/ws-archive.cjs`], {
    env: box.env,
    cwd: path,
  });
  child.stdin.write(`\ufeff ${JSON.stringify({ note: '"}\\', more: {}, worktree_path: path }, null, 1)}`);
  expect(await once(child, "exit")).toEqual([0, null]);
  expect(existsSync(path)).toBe(false);

  expect(send(box, { worktree_path: path })).toMatchObject({ status: 0, stdout: expect.stringMatching(/^Already/) });
  await vi.waitUntil(() => readdirSync(`${box.repo}/.claude/worktrees`).length === 0, { timeout: 60_000 });
  await box.archiver.unarchive({ workspace: path });
  expect(fingerprint(path)).toEqual(before);
  expect((await box.archiver.log({ by: "agent" })).entries[0]).toMatchObject({ outcome: "archived", path });
});

test("when it must refuse it takes a checkpoint first", async () => {
  const box = fleet("mess; tree locked; mess; git worktree lock --reason 'claudette was here' .");
  await box.archiver.pin({ workspace: box.ws });
  // The locked one is behind the fence of an archive that was killed.
  const kill = signalAt(box, "SIGKILL", "lstatSync", /\.ws-archive-.*plan\.md$/);
  await command(box, "ws-archive", [box.at("locked"), "--unlock"], kill);
  expect(box.left()).toEqual(["task"]);
  for (const [path, cause] of [
    [box.ws, "is pinned"],
    [box.at("locked"), "is locked"],
    [box.repo, "is not a linked worktree"],
  ]) {
    const { status, stderr } = send(box, { worktree_path: path });
    expect([status, stderr]).toEqual([3, expect.stringMatching(new RegExp(`A checkpoint was taken.*${cause}`, "s"))]);
    expect(existsSync(`${path}/app.txt`)).toBe(true);
  }
  box.sh("git -C $REPO worktree remove -ff $ROOT/trees/locked", box.root);
  await box.archiver.unarchive({ workspace: "locked" });
  expect(box.sh("cat ../locked/plan.md")).toBe("a plan");
  expect(box.snapshots()).toHaveLength(4);

  box.sh("mv $REPO $ROOT/moved", box.root);
  expect(send(box, { worktree_path: box.at("locked") }).stderr).toContain("A checkpoint was taken");
});

test("a path that is gone is success, and an event that is none is a usage error", () => {
  const box = fleet("mkdir $ROOT/empty");
  for (const path of [box.at("never"), `${box.root}/empty`])
    expect(send(box, { worktree_path: path })).toMatchObject({
      status: 0,
      stderr: expect.stringContaining("nothing was saved"),
    });
  const other = JSON.stringify({ hook_event_name: "WorktreeCreate", worktree_path: box.ws });
  for (const input of ["", box.ws, '{"worktree_path": 7}', other, `{"a":"${"x".repeat(2 << 20)}`])
    expect(box.run("ws-archive", HOOK, { input }).status, input.slice(0, 40)).toBe(2);
  expect(box.left()).toEqual(["task"]);
});

test("of a worktree that has lost its .git, the files are saved", async () => {
  const box = fleet("mess; rm .git");
  expect(send(box, { worktree_path: box.ws })).toMatchObject({
    status: 3,
    stderr: expect.stringContaining("A checkpoint was taken"),
  });
  box.sh("rm -r $WS", box.root);
  await box.archiver.unarchive({ workspace: box.ws });
  expect(box.sh("cat plan.md")).toBe("a plan");
});

test("of a worktree that went unsaved, it names the workspace that has an earlier snapshot", async () => {
  const box = fleet("mess");
  await box.archiver.checkpoint({ path: box.ws, workspaceId: "earlier" });
  box.sh("git -C $REPO worktree remove -f $WS", box.root);
  expect(send(box, { worktree_path: box.ws }).stderr).toMatch(/nothing was saved .*ws-unarchive earlier\)/);
});

test.skipIf(!canMount)("where all of a worktree does not fit, its work is still saved", () => {
  const box = fleet(
    "mess; mkdir node_modules; cd node_modules; head -c 12M /dev/urandom >a; touch -t 202001010000 a .package-lock.json",
  );
  box.sh(`echo '{"worktree_path": "${box.ws}"}' >$ROOT/event`);
  const run = withMounts(box, `mkdir -p store; mount -t tmpfs -o size=10m,mode=700 none store; exec <event`);
  expect(run("ws-archive", HOOK).stderr).toContain("A checkpoint was taken");
});
