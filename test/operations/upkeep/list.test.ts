import * as fs from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { setPinned } from "../../../src/store/records.js";
import { codesOf, cut, stockedStore } from "../../support/upkeep.js";

test("it shows each workspace, and the history of one", async () => {
  const box = stockedStore();
  const path = box.worktree("one");
  await box.archive(path, { keep: true, message: "before\nthe \x1b[2Jrebase" });
  await box.archive(path, { origin: "agent" });
  await box.archive(box.worktree("two"), { keep: true, message: "still here" });
  await setPinned(box.store, "two", true);
  fs.rmSync((await box.archive(box.worktree("three"), { keep: true })).path, { recursive: true });

  const rows = (...args) =>
    box
      .run("ws-archive", ["list", ...args])
      .stdout.trim()
      .split("\n")
      .map((line) => line.split(/ {2,}/));
  const [age, size] = [expect.stringMatching(/^just now$|minutes? ago$/), expect.stringMatching(/^\d+ kB$/)];
  const work = expect.stringMatching(/^1 changed, 1 untracked, 2 ignored$/);
  expect(rows()).toEqual([
    ["WORKSPACE", "STATE", "BRANCH", "SAVED", "STORED", "WORK", "PATH", "MESSAGE"],
    ["three", "gone", "three", age, size, work, join(box.root, "trees/three")],
    ["two", "live, pinned", "two", age, size, work, join(box.root, "trees/two"), "still here"],
    ["one", "archived", "one", age, size, work, path],
    [expect.stringMatching(/^3 workspaces, 4 snapshots: .* of files in \d+ kB$/)],
  ]);
  expect(rows(path).slice(2, 4)).toEqual([
    [
      expect.stringMatching(/^0002-/),
      "archived",
      "one",
      age,
      "agent",
      size,
      // The checkpoint before it has the same.
      "no",
      "no content changed",
    ],
    [expect.stringMatching(/^0001-/), "checkpoint", "one", age, "user", size, "no", work, "before the \\x1b[2Jrebase"],
  ]);

  box.sh("git clone -q $REMOTE $ROOT/other; git -C $ROOT/other worktree add -q $ROOT/theirs");
  await box.archive(join(box.root, "theirs"));
  const here = (cwd) => box.run("ws-archive", ["list", "--here"], { cwd });
  expect(here(join(box.root, "other")).stdout).toMatch(
    /^WORKSPACE.*\ntheirs +archived, no work .* clean .*\n1 workspace,/,
  );
  expect(here(box.root)).toMatchObject({ status: 2, stderr: expect.stringContaining("in no git repository") });
});

test("it counts a layer once, and says what is saved", async () => {
  const box = stockedStore();
  const results = [await box.archive(box.worktree("one", "a")), await box.archive(box.worktree("two", "a"))];
  const sharedBytes = fs.statSync(box.layers()[0]).size;
  const [own, otherOwn] = results.map(({ file }) => fs.statSync(file).size);
  const bytes = results[0].bytes + results[1].bytes;
  const { workspaces, totals } = await box.archiver.list();
  expect(workspaces).toMatchObject(
    [otherOwn, own].map((ownBytes) => ({ ownBytes, sharedBytes, snapshots: [{ ownBytes, sharedBytes }] })),
  );
  const ownBytes = own + otherOwn;
  expect(totals).toMatchObject({
    snapshots: 2,
    bytes,
    ownBytes,
    sharedBytes,
    savedBytes: bytes - ownBytes - sharedBytes,
  });
  expect(box.run("ws-archive", ["list"]).stdout).toMatch(
    /38 MB of files in 19 MB, of which 19 MB is shared among them\nws-archive slim would free up to 19 MB/,
  );
});

test("it rebuilds damaged records, and still shows a snapshot that does not open", async () => {
  const box = stockedStore();
  await box.archive(box.worktree("one"), { message: "a note" });
  cut((await box.archive(box.worktree("two"))).file, 20);
  for (const id of ["one", "two"]) fs.writeFileSync(box.recordFile(id), '{"id":');
  expect((await box.archiver.list()).workspaces).toMatchObject([
    { id: "one", state: "unknown", snapshots: [{ branch: "one", message: "a note" }] },
    { id: "two", state: "unknown", snapshots: [{ createdAt: undefined }] },
  ]);
  expect(box.run("ws-archive", ["list"]).stdout).toMatch(/\ntwo +unknown +- +\? /);
});

test("it warns until the key has a backup", async () => {
  const box = stockedStore();
  await box.archive(box.worktree("one"));
  expect(codesOf(await box.archiver.list())).toEqual(["key-not-backed-up"]);
  box.json("ws-archive", ["key", "export", "backup.txt"]);
  expect(codesOf(await box.archiver.list())).toEqual([]);
});

test("from a subfolder it gives the timeline, and judges only the newest of a long one", async () => {
  const box = stockedStore();
  for (const script of ["echo 1 >.env", "rm .env", "echo more >>lib/code.js"]) {
    box.sh(script);
    await box.archiver.checkpoint({ path: box.ws });
  }
  expect(box.run("ws-archive", ["list", "."], { cwd: join(box.ws, "lib") }).stdout).toMatch(
    /\n0003-.* no +changed lib\/code.js\n0002-.* no +deleted .env\n0001-.* yes +1 ignored\nWork in 0003-\w+: 1 changed\n/,
  );
  const { workspaces } = await box.archiver.list({ onlyCopies: true, judgeLast: 1 });
  expect(workspaces[0].snapshots.map(({ onlyCopy }) => onlyCopy)).toEqual([undefined, undefined, false]);
});
