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
    old outer 40; git worktree add -q inner; mkdir $ROOT/trees/broken/keys`);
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
    old outer 50; GIT_COMMITTER_DATE=$(date -R -d '40 days ago') git worktree add -q inner; (cd inner; age 40); old last 35`);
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
