import * as fs from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { fingerprint } from "../../support/fingerprint.js";
import { archiverOf, failureOf, litter, plainBox } from "../../support/library.js";
import { PROJECT, sandbox } from "../../support/sandbox.js";
import { codesOf } from "../../support/upkeep.js";

function setUp() {
  const box = sandbox();
  const archiver = archiverOf(box);
  box.sh("mess");
  const unarchive = (options) => archiver.unarchive({ workspace: "w", ...options });
  const outcome = (options) =>
    unarchive(options).then(
      (result) => [result.status, ...codesOf(result)].join(" "),
      ({ code }) => code,
    );
  return { ...box, archiver, unarchive, outcome };
}

test("the checkout that a checkpoint was taken of counts as its restore only while it equals it", async () => {
  const box = setUp();
  await box.archiver.archive({ path: box.ws, workspaceId: "w", keep: true });
  box.sh("touch app.txt lib; git status");
  expect(await box.outcome()).toBe("already-restored");

  box.sh("cp -p plan.md ../plan; echo 'A PLAN' >plan.md; touch -r ../plan plan.md");
  expect((await failureOf(box.unarchive())).hint).toMatch(/--in-place.*--to/);
  expect(await box.outcome({ acceptChanged: true, origin: "agent" })).toBe("already-restored checkout-changed");
  box.sh("cp -p ../plan plan.md; git reset -q");
  expect(await box.outcome()).toBe("PATH_TAKEN");
});

test("a restore counts as one, and is said to have changed; its files alone do not", async () => {
  const box = setUp();
  const { snapshotId } = await box.archiver.archive({ path: box.ws, workspaceId: "w" });
  const checkouts = () => JSON.parse(fs.readFileSync(join(box.store, "records/w.json"), "utf8")).checkouts;
  await box.unarchive({ filesOnly: true });
  expect(checkouts()[0].parent).toBeUndefined();
  expect([await box.outcome({ filesOnly: true }), await box.outcome()]).toEqual(["already-restored", "PATH_TAKEN"]);

  box.sh(
    "cd ..; rm -r task; mkdir task; echo view >task/.DS_Store; git -C ../repo branch -f task $(git -C ../repo commit-tree -m other main^{tree})",
  );
  expect([await box.outcome({ dryRun: true }), fs.readdirSync(box.ws)]).toEqual(["dry-run", [".DS_Store"]]);
  expect((await box.unarchive()).checkouts[0].archivedBranch).toBe("task");
  expect(checkouts()).toMatchObject([{ parent: snapshotId, unsynced: expect.any(String) }]);
  expect(await box.outcome()).toBe("already-restored");
  box.sh("mv .git ../link");
  expect(await box.outcome()).toBe("already-restored checkout-changed");
  box.sh("mv ../link .git; git clean -qfdx");
  expect(await box.outcome()).toBe("already-restored checkout-changed");
});

test("a folder that no record knows counts if it equals the snapshot", async () => {
  const box = plainBox({ "a/b": "one" });
  const archiver = archiverOf(box);
  await archiver.archive({ path: box.ws, workspaceId: "w", plain: true, keep: true });
  const to = join(box.root, "copy");
  fs.cpSync(box.ws, to, { recursive: true });
  expect((await archiver.unarchive({ workspace: "w", to })).status).toBe("already-restored");
  fs.writeFileSync(join(to, "a/b"), "two");
  expect((await failureOf(archiver.unarchive({ workspace: "w", to }))).code).toBe("PATH_TAKEN");
});

test("--all restores a clone before its worktree, at mapped paths, and goes on past a failure", async () => {
  const box = setUp();
  box.sh("mkdir $ROOT/here $ROOT/blocked; echo x | tee $ROOT/here/x >$ROOT/blocked/x");
  const before = fingerprint(box.ws);
  await box.archiver.archive({ path: box.ws, workspaceId: "a-worktree", fullHistory: true });
  await box.archiver.archive({ path: box.repo, workspaceId: "clone" });
  await box.archiver.archive({ path: join(box.root, "blocked"), workspaceId: "blocked", plain: true });
  await box.archiver.archive({ path: join(box.root, "here"), workspaceId: "here", plain: true, keep: true });
  box.sh("mkdir -p new/blocked; echo mine >new/blocked/mine");

  const run = (...flags) => box.run("ws-unarchive", ["--all", "--map", `${box.root}/=${box.root}/new`, ...flags]);
  const { status, stdout, stderr } = run();
  expect([status, stdout.split("\n").at(-2)]).toEqual([3, "2 workspaces restored, 1 failed, 1 already on disk"]);
  expect(stderr).toMatch(/error: blocked: something else is at/);
  const moved = join(box.root, "new/trees/task");
  expect(fingerprint(moved)).toEqual(before);
  expect(box.sh("git rev-parse --git-common-dir", moved)).toBe(join(box.root, "new/repo/.git"));

  const map = { [box.root]: "/nowhere", [join(box.root, "blocked")]: join(box.root, "free") };
  expect(await box.archiver.unarchiveAll({ map })).toMatchObject({
    restored: [{ path: join(box.root, "free") }],
    failed: [],
    present: ["a-worktree", "clone", "here"],
  });
  expect((await failureOf(box.unarchive({ workspace: "here", map, origin: "agent" }))).code).toBe("NOT_ALLOWED");
});

test("--agent finds a workspace by its path, chooses nothing, and is logged", async () => {
  const box = setUp();
  await box.archiver.archive({ path: box.ws, workspaceId: "w" });
  expect(box.run("ws-unarchive", [box.ws, "--agent", "--to", "elsewhere"]).status).toBe(3);
  expect(box.json("ws-unarchive", [box.ws, "--agent"]).status).toBe("restored");
  const { entries } = await box.archiver.log();
  expect(
    entries
      .filter(({ origin }) => origin === "agent")
      .map(({ outcome }) => outcome)
      .sort(),
  ).toEqual(["refused", "restored"]);
});

test("a restore is exact under a umask that takes the owner's own rights", async () => {
  const box = setUp();
  box.sh("save; mess; setfattr -n user.note -v x plan.md; mkfifo pipe");
  const before = fingerprint(box.ws);
  await box.archiver.archive({ path: box.ws, workspaceId: "w" });
  box.sh("rmdir trees; git -C repo branch -qD task; git -C repo reflog expire --expire=now --all; git -C repo prune");
  box.sh(`umask 777; "${process.execPath}" "${join(PROJECT, "bin/ws-unarchive.cjs")}" w`);
  expect([fingerprint(box.ws), litter(box)]).toEqual([before, []]);
  expect(box.sh('find "$ROOT" -not -perm -u+r -o -type d -not -perm -u+wx')).toBe("");
  await box.archiver.archive({ path: box.ws });
});
