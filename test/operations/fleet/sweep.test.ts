import { writeFileSync } from "node:fs";
import { basename } from "node:path";
import { expect, test } from "vitest";
import { createArchiver } from "../../../src/index.js";
import { command, signalAt } from "../../faults/stage.js";
import { fingerprint } from "../../support/fingerprint.js";
import { DAY, fleet } from "../../support/fleet.js";
import { failureOf, noticeOf } from "../../support/library.js";

const namesOf = (list) => list.map(({ path }) => basename(path));
const reasonsOf = ({ skipped }) => Object.fromEntries(skipped.map(({ path, reason }) => [basename(path), reason]));

test("it takes the idle, says what it passes over, and goes on past a failure", async () => {
  const box = fleet(`
    old broken 60; old idle 50; mess; age 50; old pinned 40; old busy 40; old locked 40; git worktree lock .
    old outer 40; git worktree add -q inner; touch -r app.txt .; mkdir ../broken/keys; cd ../broken; age 60`);
  const archiver = createArchiver({
    store: box.store,
    identity: box.at("broken/keys/key"),
    config: false,
  });
  await archiver.pin({ workspace: box.at("pinned") });
  box.occupy("busy");
  const before = fingerprint(box.at("idle"));
  const rules = { dirs: box.dirs, idleMs: 30 * DAY };

  const plan = await archiver.sweep({ ...rules, dryRun: true });
  expect([plan.status, namesOf(plan.worktrees), box.snapshots()]).toEqual(["dry-run", ["broken", "idle"], []]);
  const result = await archiver.sweep(rules);
  expect(result).toMatchObject({
    status: "incomplete",
    failed: [{ path: box.at("broken"), error: { code: "KEY_INSIDE" } }],
  });
  expect(reasonsOf(result)).toEqual({ pinned: "pinned", busy: "in-use", locked: "locked", outer: "holds-worktree" });
  expect(box.left()).toEqual(["broken", "busy", "locked", "outer", "pinned", "task"]);
  const [{ workspaceId, snapshotId }] = result.worktrees;
  expect((await archiver.log({ workspace: "idle" })).entries).toMatchObject([
    { action: "archive", outcome: "archived", workspaceId, snapshotId },
  ]);
  await archiver.unarchive({ workspace: "idle" });
  expect(fingerprint(box.at("idle"))).toEqual(before);
});

test("every rule must hold, and --free takes the longest idle until it has enough", async () => {
  const box = fleet(`
    for days in 10 30 20; do old idle-$days $days; head -c 1000000 /dev/zero >large.log; age $days; done
    tree landed; work a; land git merge --no-ff landed`);
  const sweep = (rules) => box.archiver.sweep({ dirs: box.dirs, ...rules });
  expect(namesOf((await sweep({ merged: true, dryRun: true })).worktrees)).toEqual(["landed"]);
  expect((await sweep({ merged: true, idleMs: DAY })).status).toBe("nothing-to-sweep");
  expect(noticeOf(await sweep({ idleMs: 25 * DAY, freeBytes: 2e6, dryRun: true }), "not-enough-freed")).toBeDefined();
  expect(namesOf((await sweep({ freeBytes: 1.5e6 })).worktrees)).toEqual(["idle-30", "idle-20"]);
  expect((await sweep({ idleMs: 0, only: [] })).status).toBe("nothing-to-sweep");
  for (const rules of [{}, { merged: false }, { idleMs: "30d" }, { freeBytes: -1 }, { merged: true, dryRun: "yes" }])
    expect((await failureOf(sweep(rules))).code).toBe("USAGE");
  expect((await failureOf(sweep({ merged: true, origin: "agent" }))).code).toBe("NOT_ALLOWED");
  expect(box.left()).toEqual(["idle-10", "landed", "task"]);
});

test("it leaves trunks and living locks, and never deletes a trunk", async () => {
  const box = fleet(`
    old develop 40; old staging 40; git branch -m staging topic; old production 40; git worktree move . ../live
    old dead 40; git worktree lock --reason 'agent (pid 4194000)' .; old alive 40; git worktree lock --reason "pid ${process.pid}" .
    old far 40; git worktree lock --reason 'pid 4194000 on other-host' .; old usb 40; git worktree lock --reason 'on a USB disk' .
    find $REPO/.git/worktrees/staging -name HEAD -path '*/logs/*' -delete; cd ../live; age 40`);
  const result = await box.archiver.sweep({ dirs: box.dirs, idleMs: 30 * DAY, unlock: true });
  expect(namesOf(result.worktrees)).toEqual(["dead"]);
  expect(reasonsOf(result)).toEqual({
    ...{ develop: "trunk", staging: "trunk", live: "trunk" },
    ...{ alive: "locked", far: "locked", usb: "locked" },
  });
  const { deletedBranches } = await box.archiver.archive({ path: box.at("develop"), deleteBranch: true });
  expect([deletedBranches, box.sh("git branch --list develop")]).toEqual([[], "develop"]);
});

test("a dry run says at most how much will be stored, and a restore that links became copies", async () => {
  const box = fleet(`
    head -c 1000000 /dev/urandom >big; save; git rm -q big; save
    mkdir -p node_modules/a; for n in 1 2 3; do head -c 1000000 /dev/urandom >node_modules/a/$n; done; cp -al node_modules $ROOT/cache`);
  const sweep = (more) => box.archiver.sweep({ dirs: box.dirs, idleMs: 0, ...more });
  for (const [exclude, megabytes, codes] of [
    [[], 4, ["hard-links-copied"]],
    [["node_modules/"], 1, ["excluded"]],
  ]) {
    const plan = await sweep({ exclude, dryRun: true });
    const { storedBytes } = await sweep({ exclude });
    expect([Math.round(plan.storedBytes / 1e6), Math.round(storedBytes / 1e6)]).toEqual([megabytes, megabytes]);
    expect(plan.storedBytes).toBeGreaterThan(storedBytes);
    const { notices } = await box.archiver.unarchive({ workspace: box.ws });
    expect(notices.map(({ code }) => code)).toEqual(codes);
  }
});

test("a bare clone's worktree is based on what came from the remote, and a new machine is told what to clone", async () => {
  const box = fleet(`
    head -c 2000000 /dev/urandom >$REPO/old; GIT_COMMITTER_DATE=$(date -R -d yesterday) land git add old
    cd $ROOT; rm -rf $REPO $WS; git clone -q --bare $REMOTE $REPO; git -C $REPO worktree add -q $ROOT/trees/main main
    cd trees/main; work unpushed; for name in cloned packed fetched; do tree $name main; done`);
  const cloned = box.sh("git -C $REMOTE rev-parse main");
  const baseOf = async (name) => {
    const { checkouts, storedBytes } = await box.archiver.archive({ path: box.at(name), workspaceId: name });
    expect(storedBytes).toBeLessThan(3e6);
    return checkouts[0].base;
  };
  expect(await baseOf("cloned")).toBe(cloned);
  box.sh("git -C $REPO pack-refs --all");
  expect(await baseOf("packed")).toBe(cloned);
  const pushed = box.sh(
    "cd trees/main; git push -q origin main; git fetch -q origin main; git rev-parse HEAD; work more",
  );
  expect(await baseOf("fetched")).toBe(pushed);

  box.sh("rm -rf $REPO trees/main");
  const { stderr } = box.run("ws-unarchive", ["--all"]);
  expect(stderr.match(/is gone/g)).toHaveLength(1);
  box.sh(/run (git clone .*) and try/.exec(stderr)[1]);
  expect((await box.archiver.unarchiveAll()).restored).toHaveLength(3);
});

test("it decides again under the lock", async () => {
  const box = fleet("old edited 50; old entered 45; old locked 40; old late 35");
  let isFirst = true;
  function onProgress({ phase, files }) {
    if (phase === "verify" && files === 0) box.occupy("late");
    if (phase !== "scan" || !isFirst) return;
    isFirst = false;
    writeFileSync(box.at("edited/notes.txt"), "back at work");
    box.occupy("entered");
    box.sh("git worktree lock ../locked");
  }
  const result = await box.archiver.sweep({ dirs: box.dirs, idleMs: 30 * DAY, onProgress });
  expect(reasonsOf(result)).toEqual({ edited: "changed", entered: "in-use", locked: "locked", late: "in-use" });
  expect([result.status, box.snapshots(), box.left().length]).toEqual(["nothing-to-sweep", [], 5]);
});

test("a worktree inside another goes first, and a stop leaves the rest", async () => {
  const box = fleet(`
    old outer 50; GIT_COMMITTER_DATE=$(date -R -d '40 days ago') git worktree add -q inner; (cd inner; age 40); touch -r app.txt .; old last 35`);
  const stop = new AbortController();
  const onProgress = ({ phase }) => phase === "remove" && !box.left().includes("outer") && stop.abort();
  const result = await box.archiver.sweep({ dirs: box.dirs, idleMs: 30 * DAY, signal: stop.signal, onProgress });
  expect(namesOf(result.worktrees)).toEqual(["inner", "outer"]);
  expect(result.failed).toMatchObject([{ path: box.at("last"), error: { code: "ABORTED" } }]);
  expect(box.left()).toEqual(["last", "task"]);
});

test("status and sweep tell of an archive that was killed while the worktree was hidden", async () => {
  const box = fleet("mess");
  await command(box, "ws-archive", [box.ws], signalAt(box, "SIGKILL", "lstatSync", /\.ws-archive-.*plan\.md$/));
  const told = [{ code: "interrupted", paths: [box.ws] }];
  expect((await box.archiver.status(box)).notices).toMatchObject(told);
  expect((await box.archiver.sweep({ dirs: box.dirs, merged: true })).notices).toMatchObject(told);
  await box.archiver.doctor({ fix: true });
  expect(await box.archiver.status(box)).toMatchObject({ worktrees: [{ path: box.ws }], notices: [] });
});
