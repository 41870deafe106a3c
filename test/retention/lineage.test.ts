// What `prune` takes from a line of checkpoints: earlier versions, and never the last holder of what was lost.
import fs from "node:fs";
import { expect, test, vi } from "vitest";
import { snapshotFile } from "../../src/store/layout.js";
import { readRecord, updateWorkspace } from "../../src/store/records.js";
import { cut, stockedStore } from "../support/upkeep.js";

const [HOUR, DAY] = [3_600_000, 86_400_000];
const numberOf = ({ snapshotId }) => Number.parseInt(snapshotId, 10);
const UPSTREAM = '(cd "$REPO"; echo theirs >app.txt; save; git push -q origin main)';
const CONFLICT = `echo ours >app.txt; save; ${UPSTREAM}; git rebase -q origin/main >/dev/null 2>&1 || true`;
const TWO_COMMITS = "echo 1 >f; save; echo 2 >f; save";
const TURNS = Array.from({ length: 9 }, (_, at) => `echo ${at} >g`);

/** Runs each script, and takes a checkpoint after it. */
async function lineOf(scripts, box = stockedStore()) {
  for (const script of scripts) {
    box.sh(script);
    await box.archive(box.ws, { keep: true });
  }
  return box;
}

const stayingOf = ({ spared }) => spared.map((one) => `${numberOf(one)} ${summaryOf(one.holds)}`);
const summaryOf = ({ paths, ...counts }) =>
  [...paths, ...["commits", "stash", "other"].filter((kind) => counts[kind] > 0)].join(" ");

test.each([
  ["rewritten", ["echo 1 >f", "echo 2 >f", "echo 3 >f"], []],
  ["moved", ["echo text >f", "mv f g"], []],
  ["committed, then removed", ["echo 1 >f", "echo 2 >f; save", "git rm -q f; save"], []],
  ["amended", ["echo 1 >f; save", "echo 2 >f; git commit -qa --amend -m again"], []],
  ["rebased to the end", [CONFLICT, "echo both >app.txt; git add .; GIT_EDITOR=true git rebase --continue"], []],
  ["deleted", ["echo 1 >.env", "echo 2 >.env", "rm .env", "echo 1 >f"], ["2 .env"]],
  ["emptied", ["echo text >f", "echo >f"], ["1 f"]],
  ["deleted and written anew", ["echo 1 >f", "rm f", "echo 2 >f", "echo 3 >f"], ["1 f"]],
  [
    "reverted, then changed by a pull",
    ["echo 1 >app.txt", `git checkout -q .; ${UPSTREAM}; git merge -q main`],
    ["1 app.txt"],
  ],
  ["put back to an earlier content", ["echo 1 >f", "echo 2 >f", "echo 1 >f", "echo 3 >f"], ["2 f"]],
  ["put back to what was staged", ["echo 1 >app.txt; git add .; echo 2 >app.txt", "git checkout -q ."], ["1 app.txt"]],
  ["put back to an old commit's", [`${TWO_COMMITS}; echo 3 >f`, "git checkout -q HEAD~ -- f"], ["1 f"]],
  ["overwritten with an old commit's", [`${TWO_COMMITS}; echo 3 >f`, "git show HEAD~:f >f"], ["1 f"]],
  ["rewritten, and that committed later", ["echo 1 >app.txt", "echo 2 >app.txt", "echo 3 >g", "save"], []],
  [
    "reset, then changed by a cherry-pick",
    [`${UPSTREAM}; echo 1 >app.txt`, "git checkout -q .; echo other >g; save; git cherry-pick main >/dev/null"],
    ["1 app.txt"],
  ],
  ["unstaged", ["echo 1 >app.txt; git add .; echo 2 >app.txt", "git reset -q"], ["1 app.txt"]],
  ["reset away", ["echo 1 >f; save", "git reset -q --hard HEAD~", "echo 2 >g; save"], ["1 commits"]],
  ["dropped from the stash", ["echo 1 >app.txt; git stash -q", "git stash drop -q"], ["1 stash"]],
  ["aborted", [CONFLICT, "git rebase --abort"], ["1 app.txt other"]],
])("work that was %s", async (_, scripts, staying) => {
  const { archiver } = await lineOf(scripts);
  const [{ snapshots }] = (await archiver.list({ onlyCopies: true })).workspaces;
  const marked = snapshots.flatMap(({ id, onlyCopy }) => (onlyCopy ? Number.parseInt(id, 10) : []));
  expect(marked).toEqual(staying.map((line) => Number.parseInt(line, 10)));
  // The second run lacks the steps that the first has taken.
  expect(stayingOf(await archiver.prune({ keepLast: 1 }))).toEqual(staying);
  const again = await archiver.prune({ keepLast: 1 });
  expect([stayingOf(again), again.snapshots]).toEqual([staying, []]);
});

test.each([
  ["a prune", ({ archiver }) => archiver.prune({ keepLast: 2 })],
  ["a forget", ({ archiver }) => archiver.forget({ workspace: "task", snapshot: "1" })],
])("a revert is still known once %s has taken what it went back to", async (_, take) => {
  const box = await lineOf(["echo 1 >f", "echo 2 >f", "echo 1 >f"]);
  expect((await take(box)).snapshots.map(numberOf)).toEqual([1]);
  expect(stayingOf(await box.archiver.prune({ keepLast: 1 }))).toEqual(["2 f"]);
});

test.each([
  ["to a far earlier content", ["echo 1 >f", "echo 2 >f", ...TURNS, "echo 1 >f"], ["11 f"]],
  ["twice", ["echo 1 >f", "echo 2 >f", "echo 3 >f", "echo 2 >f", "echo 1 >f"], ["3 f", "4 f"]],
  ["and forth", [1, 2, 1, 2, 1, 2].map((n) => `echo ${n} >f`), ["5 f"]],
])("a file that went back %s keeps one holder of each content that it lost", async (_, scripts, staying) => {
  const { archiver } = await lineOf(scripts);
  await archiver.prune({ keepLast: 2 });
  expect(stayingOf(await archiver.prune({ keepLast: 1 }))).toEqual(staying);
});

const firstFileOf = ({ store }) => snapshotFile(store, "task", readRecord(store, "task").snapshots[0].id);

test.each([
  ["all through a prune", () => true],
  ["once, as its versions are read", (count) => count === 1],
])("a revert outlasts a disk that fails %s, on what it went back to", async (_, fails) => {
  const box = await lineOf(["echo 1 >f", "echo 2 >f", "echo 1 >f"]);
  const [file, { openSync }] = [firstFileOf(box), fs];
  let count = 0;
  const spy = vi.spyOn(fs, "openSync").mockImplementation((path, ...rest) => {
    if (path === file && fails(++count)) throw Object.assign(new Error("EIO"), { code: "EIO", syscall: "open" });
    return openSync(path, ...rest);
  });
  const first = await box.archiver.prune({ keepLast: 1 }).finally(() => spy.mockRestore());
  expect([first.snapshots, first.spared.map(({ reason }) => reason)]).toEqual([[], ["unreadable", "unique-work"]]);
  const second = await box.archiver.prune({ keepLast: 1 });
  expect([second.snapshots.map(numberOf), stayingOf(second)]).toEqual([[1], ["2 f"]]);
});

test("a snapshot that is damaged for good does not keep the earlier versions after it", async () => {
  const box = await lineOf(["echo 1 >f", "echo 2 >f", "echo 3 >f"]);
  cut(firstFileOf(box), 100);
  expect((await box.archiver.prune({ keepLast: 1 })).snapshots.map(numberOf)).toEqual([2]);
});

test("in a clone too, a file that is overwritten with an old commit's has been reverted", async () => {
  const box = stockedStore();
  for (const script of [`${TWO_COMMITS}; echo 3 >f`, "echo 4 >f", "git show HEAD~:f >f"]) {
    box.sh(script, box.repo);
    await box.archiver.checkpoint({ path: box.repo });
  }
  expect(stayingOf(await box.archiver.prune({ keepLast: 1 }))).toEqual(["2 f"]);
});

test("a file that goes to and fro does not end the line at each gap", async () => {
  const box = await lineOf([1, 2, 1, 2, 1, 2, 1].map((n, at) => `echo ${n} >f; echo ${at} >g`));
  for (const snapshot of ["3", "5"]) await box.archiver.forget({ workspace: "task", snapshot });
  expect(stayingOf(await box.archiver.prune({ keepLast: 1 }))).toEqual(["6 f"]);
});

test("a wipe is still known to a checkout that went back to the step which showed it", async () => {
  const box = await lineOf(["echo 1 >f", "rm f", "touch app.txt"]);
  await box.archiver.unarchive({ workspace: "task", snapshot: "2", inPlace: true });
  await box.archiver.forget({ workspace: "task", snapshot: "2" });
  await lineOf(["echo 2 >f"], box);
  expect(stayingOf(await box.archiver.prune({ keepLast: 1 }))).toEqual(["1 f"]);
});

test("what a descendant left out is not superseded there", async () => {
  const box = await lineOf(["echo 1 >.env"]);
  box.sh("echo 2 >.env");
  await box.archive(box.ws, { keep: true, exclude: [".env"] });
  expect(stayingOf(await box.archiver.prune({ keepLast: 1 }))).toEqual(["1 .env"]);
});

test("an undo snapshot supersedes nothing", async () => {
  const box = await lineOf(["echo 1 >f", "echo good >f"]);
  box.sh("echo wreck >f");
  await box.archiver.unarchive({ workspace: "task", snapshot: "1", inPlace: true });
  expect(stayingOf(await box.archiver.prune({ keepLast: 0 }))).toEqual(["2 f", "3 f"]);
});

test("the table says what goes with each snapshot, and what those that stay hold", async () => {
  const { run } = await lineOf(["echo 1 >f; echo 1 >.env", "echo 2 >f", "touch f", "rm .env"]);
  const said = (...args) => run("ws-archive", [...args, "--dry-run"]).stdout;
  expect(said("prune", "--keep-last", "1")).toMatch(
    /0001-.* earlier version of f\n.*0002-.* nothing\n.*\nKept 0003-\w+ of task: the last to hold \.env\n$/,
  );
  expect(said("forget", "task", "--snapshot", "-2")).toMatch(/0003-.* nothing\n/);
  expect(said("forget", "task")).toMatch(/0003-.* THE ONLY COPY of \.env\n/);
});

test("--no-work takes a last snapshot only with all the others, and no number comes twice", async () => {
  const box = await lineOf(["echo draft >app.txt", "echo final >app.txt; save; git push -q origin HEAD:main"]);
  const { archiver } = box;
  await box.archive(box.ws);
  const first = await archiver.prune({ noWork: true });
  expect([first.snapshots.map(numberOf), first.spared]).toMatchObject([[2], [{ reason: "others-stay" }]]);
  expect((await archiver.prune({ noWork: true, keepLast: 0 })).snapshots.map(numberOf)).toEqual([1]);
  expect((await archiver.prune({ noWork: true })).snapshots.map(numberOf)).toEqual([3]);
  box.sh('git worktree add -q "$WS" task', box.repo);
  expect(numberOf(await box.archive(box.ws, { keep: true }))).toBe(4);
  await archiver.forget({ workspace: "task" });
  expect(await archiver.archive({ path: box.ws })).toMatchObject({
    workspaceId: "task",
    snapshotId: expect.stringMatching(/^0005-/),
  });
});

test("thinning leaves the last day, then one an hour, then one a day, and list says what it would free", async () => {
  const noon = (days) => Math.floor(Date.now() / DAY) * DAY - days * DAY + 12 * HOUR;
  const times = [noon(9), noon(9) + HOUR, noon(3), noon(3) + 1, noon(3) + 2, noon(3) + HOUR, Date.now(), Date.now()];
  const scripts = times.map((_, at) => `echo ${at} >f; ${at === 3 ? "echo 1 >.env" : "rm -f .env"}`);
  scripts[0] += "; head -c 17M /dev/urandom >f";
  const box = await lineOf(scripts);
  await updateWorkspace(box.store, "task", ({ snapshots }) => {
    for (const [at, time] of times.entries()) snapshots[at].createdAt = new Date(time).toISOString();
  });
  expect(box.run("ws-archive", ["list"]).stdout).toContain("ws-archive prune --thin would free about 18 MB");
  const thinned = await box.archiver.prune({ thin: true });
  expect([thinned.snapshots.map(numberOf), stayingOf(thinned)]).toEqual([[1, 3], ["4 .env"]]);
  expect((await box.archiver.prune({ thin: true })).snapshots).toEqual([]);
});
