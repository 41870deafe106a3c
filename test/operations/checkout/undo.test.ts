import * as fs from "node:fs";
import { describe, expect, test } from "vitest";
import { updateWorkspace } from "../../../src/store/records.js";
import { goingBack, when } from "../../support/going-back.js";
import { failureOf, litter, noticeOf } from "../../support/library.js";
import { asOrdinaryUser } from "../../support/user.js";

const PACKAGES = `mkdir -p node_modules/a; echo {} >node_modules/a/package.json; echo code >node_modules/a/index.js
  echo {} >node_modules/.package-lock.json; find node_modules -exec touch -t 202001010000 {} +`;

/** A checkpoint after each of the edits. */
async function afterEdits(edits, isMain = false) {
  const box = goingBack({ isMain });
  for (const edit of edits) {
    box.sh(edit);
    await box.save();
  }
  return box;
}

describe("undo", () => {
  test("goes back along the line of parents, and passes over undo snapshots unless one is named", async () => {
    const box = await afterEdits(["echo 1 >n", "echo 2 >n", "echo 3 >n", "touch n; git status"], true);
    async function undone(options) {
      await box.undo(options);
      return box.sh("cat n");
    }
    expect(await box.undo({ dryRun: true })).toMatchObject({ status: "dry-run", replaced: ["n"] });
    expect([box.record().snapshots.length, await undone()]).toEqual([4, "2"]);
    box.sh("echo x >written-by-a-watcher");
    expect(await undone()).toBe("1");
    expect((await box.undo()).status).toBe("unchanged");
    expect(await undone({ snapshot: "5" })).toBe("3");

    await box.undo({ snapshot: "2" });
    expect((await box.save()).status).toBe("unchanged");
    box.sh("echo wreck >n");
    expect(await undone()).toBe("2");
    box.sh("echo 9 >n");
    await box.save();
    expect([await undone(), await undone(), litter(box)]).toEqual(["2", "1", []]);
  });

  test("does not stand still for a log, and leaves one to the process that is writing it", async () => {
    const box = await afterEdits(["mess; echo 1 | tee a.log >out.txt", "rm .env; echo 2 | tee -a a.log >>out.txt"]);
    const fd = fs.openSync(`${box.path}/out.txt`, "a");
    box.sh("echo 3 | tee -a a.log new.log >>out.txt");
    const onProgress = when("replace", () => box.sh("echo 4 >>new.log"));
    const result = await box.undo({ onProgress });
    expect(result).toMatchObject({ added: [".env"], replaced: ["a.log"], removed: [] });
    expect(noticeOf(result, "restless").paths).toEqual(["out.txt", "new.log"]);
    expect(box.sh("cat a.log new.log out.txt | xargs")).toBe("1 3 4 1 2 3");
    box.sh("touch -r . ../time; rm new.log; touch -r ../time .");
    expect((await box.back().finally(() => fs.closeSync(fd))).status).toBe("already-restored");
  });

  test("leaves disposable files alone and out of its snapshot, but puts back a hand edit among them", async () => {
    const box = await afterEdits([`${PACKAGES}; echo patched >node_modules/a/fix.js`]);
    box.sh(
      `rm node_modules/a/{fix,index}.js; mkdir -p build/__pycache__; echo x | tee build/junk >build/__pycache__/a.pyc`,
    );
    const result = await box.undo({ path: `${box.path}/lib` });
    expect(result).toMatchObject({ added: ["node_modules/a/fix.js"], removed: ["build/junk"] });
    expect(box.sh("find build node_modules/a -type f | sort | xargs")).toBe(
      "build/__pycache__/a.pyc node_modules/a/fix.js node_modules/a/package.json",
    );
    expect(box.record().snapshots[1]).toMatchObject({ purpose: "undo", counts: { ignored: 1 } });
  });

  test("with paths, takes each from the newest checkpoint in which it differs, as an edit", async () => {
    const box = await afterEdits([
      "mess; ln lib/code.js twin",
      "rm .env",
      "rm lib/code.js; echo junk >lib/code.js; save",
      "echo x >x",
    ]);
    const git = "git rev-parse HEAD; git ls-files -s";
    const [before, paths] = [box.sh(git), ["code.js", "../.env"]];
    const result = await box.undo({ path: `${box.path}/lib`, paths });
    expect(result).toMatchObject({ added: [".env"], replaced: ["lib/code.js"], gitState: false });
    expect(result.from.map(({ snapshotId }) => Number.parseInt(snapshotId, 10))).toEqual([2, 1]);
    expect([box.sh("cat lib/code.js x; ls .env"), box.sh(git)]).toEqual(["code\nx\n.env", before]);
    const { snapshots, checkouts } = box.record();
    expect([snapshots.at(-1).purpose, checkouts[0].parent]).toEqual(["save", snapshots.at(-1).id]);

    await box.undo({ path: `${box.path}/lib`, paths, snapshot: result.undoSnapshotId });
    expect(box.sh("cat lib/code.js; ls -A | grep -c '^.env' || true")).toBe("junk\n0");
  });

  test("after a restart, passes over the state that an earlier undo took back", async () => {
    const box = await afterEdits(["echo good >n", "echo wreck >n"]);
    await box.undo();
    await updateWorkspace(box.store, "w", ({ checkouts }) => Object.assign(checkouts[0], { unsynced: "another boot" }));
    box.sh("echo next >n");
    await box.save();
    await box.undo();
    expect(box.sh("cat n")).toBe("good");
  });

  test("goes through in a folder that it removes, and says how to take that back from there", async () => {
    const box = await afterEdits(["mess"]);
    const cwd = `${box.path}/new/deep`;
    box.sh("mkdir -p new/deep; for n in $(seq 300); do echo $n >new/deep/$n; done; rm .env");
    const { stdout, stderr } = box.run("ws-archive", ["undo"], { cwd });
    expect([stderr, box.sh("ls -d .env new* 2>/dev/null || true"), litter(box)]).toEqual(["", ".env", []]);
    expect(stdout).toContain(`cd ${box.path} && ws-archive undo --snapshot 2`);
    box.sh("mkdir -p new/deep; echo 1 >new/deep/1");
    expect(box.run("ws-archive", ["undo", ".."], { cwd })).toMatchObject({
      stderr: "",
      stdout: expect.stringContaining(`&& ws-archive undo ${box.path}/new --snapshot 3`),
    });
  });

  test("deletes no path for which checkpoints have nothing, and names what does not come back", async () => {
    const box = await afterEdits(["echo 1 >n", `${PACKAGES}; echo 2 >n`]);
    const refusal = await failureOf(box.undo({ paths: ["node_modules/a"] }));
    expect([refusal.code, refusal.message]).toEqual(["NO_SUCH_FILE", expect.stringContaining("left out")]);
    box.sh("mkdir build; truncate -s 3G build/model");
    await box.save();
    expect((await failureOf(box.undo({ paths: ["build/model"], dryRun: true }))).code).toBe("NO_SUCH_FILE");
    box.sh("rm -r build node_modules n");
    expect(noticeOf(await box.undo(), "left-out").paths.sort()).toEqual(["build", "node_modules"]);
  });

  test("with a path that the named snapshot left out, fails, unless that takes an undo back", async () => {
    const box = await afterEdits(["echo 1 >n", `${PACKAGES}; echo 2 >n`]);
    const paths = ["n", "node_modules"];
    const { undoSnapshotId } = await box.undo({ paths, snapshot: "1" });
    expect((await box.undo({ paths, snapshot: undoSnapshotId })).replaced).toEqual(["n"]);
    box.sh("rm -r node_modules");
    expect((await failureOf(box.undo({ paths: ["node_modules"], snapshot: "2" }))).code).toBe("NO_SUCH_FILE");
  });

  test("counts all that does not come back, however much that is", async () => {
    const box = await afterEdits([
      "echo __pycache__ >>.gitignore; mkdir -p {1..120}/__pycache__; echo x | tee {1..120}/__pycache__/a.pyc",
    ]);
    box.sh("rm -r */__pycache__; echo wreck >app.txt");
    expect(noticeOf(await box.undo(), "left-out").message).toContain("and 115 more");
  });

  test("with paths from several snapshots, takes all back with one, though the first had left one out", async () => {
    const box = goingBack({ script: `${PACKAGES}; echo 1 >n` });
    await box.keep();
    box.sh("echo 2 >n");
    await box.save();
    box.sh("echo 3 >n; echo edited >node_modules/a/index.js");
    const paths = ["n", "node_modules/a/index.js"];
    const { from, undoSnapshotId: snapshot } = await box.undo({ paths });
    expect([from.length, box.sh(`cat ${paths.join(" ")}`)]).toEqual([2, "2\ncode"]);
    await box.undo({ paths, snapshot });
    expect(box.sh(`cat ${paths.join(" ")}`)).toBe("3\nedited");
  });

  test("does not take a folder that can no longer be read for one that is unchanged", async () => {
    const box = goingBack({ isMain: true, script: 'git worktree remove "$WS"' });
    const runAs = asOrdinaryUser(box);
    const run = (...args) => runAs("ws-archive", args, { cwd: box.path });
    for (const turn of ["1", "2"]) {
      fs.writeFileSync(`${box.path}/app.txt`, turn);
      expect(run("checkpoint").status).toBe(0);
    }
    box.sh("chmod 0 lib");
    for (const args of [[], ["lib/code.js"], ["--snapshot", "2"]])
      expect(run("undo", ...args).stderr).toMatch(/^error: lib cannot be read/);
    expect(box.sh("cat app.txt")).toBe("2");
    box.sh("echo 3 >app.txt");
    expect([run("undo").stderr, box.sh("cat app.txt; chmod 755 lib")]).toEqual([
      expect.stringContaining("left as it is: lib."),
      "2",
    ]);
  });

  test("refuses what it cannot mean, and changes nothing", async () => {
    const box = await afterEdits(["mess; git worktree add -q .xum/trees/other"], true);
    box.sh('mv lib "$ROOT/outside"; echo file >lib; git init -q build/clone');
    const before = box.own();
    const codeOf = async (options) => (await failureOf(box.undo(options))).code;
    for (const path of ["../outside", ".git/config", ".xum/trees/other/app.txt", ""])
      expect([path, await codeOf({ paths: [path] })]).toEqual([path, "USAGE"]);
    expect(await codeOf({ paths: ["lib", "nothing"] })).toBe("NO_SUCH_FILE");
    expect(await codeOf({ paths: ["lib/code.js"] })).toBe("PATH_TAKEN");
    expect(await codeOf({ path: `${box.path}/build/clone` })).toBe("NO_SUCH_SNAPSHOT");
    expect(await codeOf({ path: box.home })).toBe("NOT_A_CHECKOUT");
    expect(await codeOf({ origin: "agent" })).toBe("NOT_ALLOWED");
    expect([box.own(), box.record().snapshots.length]).toEqual([before, 1]);
  });

  test("says what came back, from when, and how to take that back", async () => {
    const box = await afterEdits(["mess"], true);
    box.sh("git add -A; git commit -qm oops; git clean -qfx; echo x >junk");
    const { stdout } = box.run("ws-archive", ["undo"], { cwd: `${box.path}/lib` });
    expect(stdout.replace(/[0-9a-f]{8}/g, "ID").split("\n")).toEqual([
      "Went back to snapshot 1 (just now):",
      "  restored  .env",
      "  removed   junk",
      "  reverted  git state",
      "Branch main moved from ID to ID, losing 1 commit.",
      "Take this back with: ws-archive undo --snapshot 2",
      "",
    ]);
  });

  test("the command that takes it back names the store that was given", async () => {
    const box = await afterEdits(["mess"], true);
    const store = ["--store", `${box.home}/other store`];
    const run = (name, ...args) => box.run(name, [...args, ...store], { cwd: box.path }).stdout;
    run("ws-archive", "checkpoint", "--id", "o");
    box.sh("echo x >junk");
    expect(run("ws-archive", "undo")).toContain(`with: ws-archive undo --snapshot 2 --store '${store[1]}'\n`);
    expect(run("ws-unarchive", "o", "--in-place", "--snapshot", "2")).toContain(` --in-place --store '${store[1]}'\n`);
  });
});

describe("after a going back that stopped half way", () => {
  async function halfWay() {
    const box = await afterEdits(["echo 1 >n", "echo 2 >n; mess", "echo 3 >n; save"]);
    const lock = `${box.repo}/.git/refs/heads/task.lock`;
    const onProgress = when("replace", () => fs.writeFileSync(lock, ""));
    expect((await failureOf(box.undo({ onProgress }))).code).toBe("INTERRUPTED");
    fs.rmSync(lock);
    return box;
  }

  test("undo finishes that, and goes no further", async () => {
    const box = await halfWay();
    box.sh("git status");
    const result = await box.undo();
    expect([result.status, result.undoSnapshotId.slice(0, 4), box.sh("cat n")]).toEqual(["finished", "0004", "2"]);
    expect(noticeOf(result, "went-back").message).toMatch(/branch task moved, and lost 1 commit.*--snapshot 0004/);
  });

  test.each([
    ["a checkpoint", "", (box) => box.save()],
    ["an agent", "", (box) => box.archiver.unarchive({ workspace: "w", origin: "agent", acceptChanged: true })],
    ["a person, after an edit", "echo x >>app.txt", (box) => box.archiver.doctor({ fix: true })],
    ["a person, after a commit", "git commit -q --allow-empty -m x", (box) => box.archiver.doctor({ fix: true })],
  ])("%s changes nothing, and is told where the earlier state is", async (_, work, call) => {
    const box = await halfWay();
    box.sh(work);
    const before = box.own();
    const result = await call(box).catch((error) => error);
    expect([box.own(), litter(box)]).toEqual([before, []]);
    expect(noticeOf(result, "went-back-partly").message).toContain("--snapshot 0004");
  });
});

test("an agent gets back what is missing, and nothing is overwritten, followed or put into a git directory", async () => {
  const box = await afterEdits([
    "mess; echo a >lib/a; git init -q lib/clone; echo b >lib/clone/b; mkdir d; echo c >d/c",
    "rm .env",
  ]);
  box.sh('rm -r lib/a lib/clone d; echo mine | tee lib/code.js >lib/new; ln -s "$HOME" d');
  const recover = (...paths) => box.archiver.recoverFiles({ path: box.path, paths, origin: "agent" });
  const { restored, skipped } = await recover("lib", ".env", "app.txt", "d", "nothing");
  expect(restored.map(({ path, snapshotId }) => `${path} ${snapshotId[3]}`)).toEqual([
    "lib/a 2",
    "lib/clone/ 2",
    ".env 1",
  ]);
  expect(skipped.map(({ path, reason }) => `${path} ${reason}`)).toEqual([
    "app.txt present",
    "d present",
    "nothing not-found",
  ]);
  expect(box.sh('cat lib/code.js lib/new; ls -A lib/clone; ls "$HOME"')).toBe("mine\nmine\nb");
  expect([box.record().snapshots.length, litter(box)]).toEqual([2, []]);
  for (const path of ["d/c", "lib/clone/.GIT/config"]) expect((await failureOf(recover(path))).code).toBe("USAGE");
  await box.archiver.pin({ workspace: "w" });
  expect((await failureOf(recover("lib"))).code).toBe("PINNED");
});
