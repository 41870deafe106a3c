import { expect, test } from "vitest";
import { fleet } from "../../support/fleet.js";
import { PROJECT } from "../../support/sandbox.js";
import { works } from "../../support/user.js";

const LONG = "a-rather-long-name-for-the-login-redirect-fix";

test.skipIf(!works("script -qec true /dev/null"))("at a terminal, tables fit and sweep asks", () => {
  const box = fleet(`mess; old ${LONG} 40; tree landed; work a; land git merge --no-ff landed`);
  const shown = (line, answer = "") =>
    box
      .sh(
        `echo ${answer} | TERM=dumb script -qec 'stty cols 80 -echo; node ${PROJECT}/bin/ws-archive.cjs ${line}' /dev/null || true`,
        box.repo,
      )
      .split(/\r?\n/);
  const status = shown("status");
  expect(status.join("\n")).toMatch(/^landed +landed +\d+ kB +just now +clean +merged( \(origin\/main\))?$/m);
  expect(status.slice(-2).join()).toMatch(
    /^3 worktrees in \.\.\/trees, .*sweep --merged would take 1, free .* store up to /,
  );
  expect(Math.max(...status.map((line) => line.length))).toBeLessThanOrEqual(80);

  expect(shown("sweep --idle 30d", "n").join("\n")).toMatch(/5 weeks ago.*Archive 1 worktree.*nothing was archived/s);
  expect(box.left()).toEqual([LONG, "landed", "task"]);
  expect(shown("sweep --idle 30d", "y").join("\n")).toMatch(/Archived 1 worktree/);
  expect(box.left()).toEqual(["landed", "task"]);
});

test("away from a terminal it needs --yes, and --delete-branch is undone by a restore", async () => {
  const box = fleet("tree landed; work a; land git merge --squash landed");
  const tip = box.sh("git rev-parse landed");
  const refused = box.run("ws-archive", ["sweep", box.repo, "--merged"]);
  expect([refused.status, refused.stderr]).toEqual([2, expect.stringMatching(/landed.*--yes/s)]);
  const result = box.json("ws-archive", ["sweep", box.repo, "--merged", "--delete-branch", "--yes"]);
  expect(result).toMatchObject({ status: "swept", worktrees: [{ deletedBranches: ["landed"] }] });
  expect(box.sh("git branch --list landed")).toBe("");
  await box.archiver.unarchive({ workspace: "landed" });
  expect(box.sh("git rev-parse landed")).toBe(tip);
});

test("a file that is no snapshot does not hide the workspace of the same name", async () => {
  const box = fleet("echo 'make all' >$REPO/task");
  await box.archiver.archive({ path: box.ws });
  expect(box.run("ws-unarchive", ["./task"], { cwd: box.repo }).status).toBe(6);
  expect(box.run("ws-unarchive", ["task"], { cwd: box.repo }).status).toBe(0);
  expect(box.left()).toEqual(["task"]);
});

test("--delete-branch says so if it comes too late", async () => {
  const box = fleet();
  await box.archiver.archive({ path: box.ws });
  const again = await box.archiver.archive({ path: box.ws, deleteBranch: true });
  expect(again).toMatchObject({ status: "already-archived", notices: [{ code: "branch-kept" }] });
});
