import * as fs from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { createArchiver } from "../../../src/index.js";
import { writeJournal } from "../../../src/store/journal.js";
import { withSharedStore } from "../../../src/store/locks.js";
import { setPinned } from "../../../src/store/records.js";
import { runProgram } from "../../../src/system/programs.js";
import { codesOf, spoil, stockedStore } from "../../support/upkeep.js";

vi.mock("../../../src/system/programs.js", { spy: true });

const DAY = 86_400_000;
const numberOf = ({ snapshotId }) => Number.parseInt(snapshotId, 10);

/** What becomes of each snapshot of "one" when the rules pick them all. `list` must agree with `forget`. */
async function pruneAll(box) {
  const before = box.snapshots().length;
  const listed = (await box.archiver.list({ onlyCopies: true })).workspaces[0].snapshots;
  for (const { id, onlyCopy } of listed) {
    const plan = await box.archiver.forget({ workspace: "one", snapshot: id, dryRun: true }).catch(({ code }) => code);
    if (plan !== "PINNED" && plan !== "IN_USE") expect(plan.snapshots).toMatchObject([{ onlyCopy }]);
  }
  const { snapshots, spared } = await box.archiver.prune({ olderThanMs: 0 });
  expect(box.snapshots()).toHaveLength(before - snapshots.length);
  const withRef = listed.filter(({ id, branch }) => branch && spared.some((one) => one.snapshotId === id));
  expect(box.refs()).toEqual(withRef.map(({ id }) => id));
  expect(listed.filter(({ id, onlyCopy }) => onlyCopy && snapshots.some((one) => one.snapshotId === id))).toEqual([]);
  return [...snapshots, ...spared].sort((a, b) => numberOf(a) - numberOf(b)).map(({ reason }) => reason ?? "pruned");
}

const STEPS = {
  keep: (box, path) => box.archive(path, { keep: true }),
  archive: (box, path) => box.archive(path),
  "keep without .env": (box, path) => box.archive(path, { keep: true, exclude: [".env"] }),
  "archive without .env": (box, path) => box.archive(path, { exclude: [".env"] }),
  "archive as plain": (box, path) => box.archive(path, { plain: true }),
  edit: (box, path) => box.sh("echo $RANDOM$RANDOM >plan.md", path),
  clean: (box, path) => box.sh("git clean -qfdx", path),
  "forget the second": (box) => box.archiver.forget({ workspace: "one", snapshot: "2" }),
  restore: (box) => box.archiver.unarchive({ workspace: "one" }),
  "restore the files": (box) => box.archiver.unarchive({ workspace: "one", filesOnly: true }),
  "restore the first": (box) => box.archiver.unarchive({ workspace: "one", snapshot: "1" }),
  delete: (box, path) => box.sh(`rm -rf "${path}"; git worktree prune`, box.repo),
  empty: (box, path) => box.sh(`find "${path}" -mindepth 1 -delete`, box.repo),
  unregister: (box) => box.sh("rm -r .git/worktrees/one", box.repo),
  "check out anew": (box, path) => box.sh(`git worktree add -q "${path}" one`, box.repo),
  "lose the record": (box) => fs.rmSync(box.recordFile("one")),
  pin: (box) => setPinned(box.store, "one", true),
  "damage the newest": (box) => spoil(box.snapshots().at(-1), 5000),
  interrupt: (box, path) =>
    writeJournal(box.store, {
      phase: "fencing",
      token: "00000000",
      workspaceId: "one",
      snapshotId: "0009-00000000",
      origin: "user",
      paths: [path],
    }),
};

test.each([
  ["keep, keep", "pruned, pruned"],
  ["archive, restore", "pruned"],
  ["keep, clean", "unique-work"],
  ["keep, edit, keep", "pruned, successor"],
  ["archive, restore, edit", "unique-work"],
  ["keep, edit, archive, restore, edit, archive", "pruned, pruned, never-restored"],
  ["keep, edit, archive, restore the first, edit, archive", "pruned, never-restored, never-restored"],
  ["archive, restore the files", "never-restored"],
  ["archive, restore the files, edit, archive as plain", "never-restored, never-restored"],
  ["archive, check out anew, keep", "never-restored, pruned"],
  ["archive, restore, lose the record", "never-restored"],
  ["keep, edit, archive, lose the record", "pruned, never-restored"],
  ["archive, restore, delete", "newest"],
  ["archive, restore, empty", "newest"],
  ["archive, restore, unregister", "newest"],
  ["archive, restore, delete, check out anew", "newest"],
  ["archive, restore, delete, restore the files", "newest"],
  ["archive, restore, edit, archive, restore, delete, restore the first", "pruned, unique-work"],
  ["keep, keep, delete", "pruned, newest"],
  ["keep, keep, delete, check out anew, archive", "pruned, last-of-checkout, never-restored"],
  ["keep, delete, check out anew, keep", "unique-work, pruned"],
  ["keep, archive without .env, restore, archive", "unique-work, pruned, never-restored"],
  ["keep, edit, keep without .env, edit, archive", "pruned, pruned, never-restored"],
  ["keep, edit, keep, edit, archive, forget the second", "pruned, never-restored"],
  ["keep, archive without .env, restore, archive, forget the second", "unique-work, never-restored"],
  ["keep, keep, pin", "pinned, pinned"],
  ["keep, keep, interrupt", "busy, busy"],
  ["keep, archive, damage the newest", "successor-unreadable, never-restored"],
  ["keep, archive, damage the newest, lose the record", "never-restored, unreadable"],
])("after %s: %s", async (steps, outcome) => {
  const box = stockedStore();
  const path = box.worktree("one");
  for (const step of steps.split(", ")) await STEPS[step](box, path);
  expect((await pruneAll(box)).join(", ")).toBe(outcome);
});

test("a workspace that has lost a further root keeps its newest snapshot", async () => {
  const box = stockedStore();
  const extra = box.worktree("extra");
  await box.archive(box.worktree("one"), { extraPaths: [extra], keep: true });
  fs.rmSync(extra, { recursive: true });
  expect(await pruneAll(box)).toEqual(["newest"]);
});

test("a snapshot goes only if every rule lets it", async () => {
  const box = stockedStore();
  const path = box.worktree("one");
  const sizes = [];
  for (let count = 0; count < 4; count++) sizes.push((await box.archive(path, { keep: true })).storedBytes);
  box.editRecord("one", ({ snapshots }) => {
    for (const [index, days] of [40, 20, 10, 0].entries())
      snapshots[index].createdAt = new Date(Date.now() - days * DAY).toISOString();
  });
  const picked = async (rules) => (await box.archiver.prune({ ...rules, dryRun: true })).snapshots.map(numberOf);
  expect(await picked({})).toEqual([]);
  expect(await picked({ olderThanMs: 15 * DAY })).toEqual([1, 2]);
  expect(await picked({ keepLast: 1 })).toEqual([1, 2, 3]);
  expect(await picked({ keepLast: 5 })).toEqual([]);
  expect(await picked({ keepLast: 3, olderThanMs: 15 * DAY })).toEqual([1]);
  expect(await picked({ maxBytes: sizes[2] + sizes[3] })).toEqual([1, 2]);
  expect(await picked({ maxBytes: sizes[2] + sizes[3] - 1 })).toEqual([1, 2, 3]);
  expect(await picked({ maxBytes: 0, olderThanMs: 30 * DAY })).toEqual([1]);
  expect(codesOf(await box.archiver.prune({ maxBytes: 0, keepLast: 1, dryRun: true }))).toEqual(["over-max-size"]);
  for (const bad of [{ keepLast: -1 }, { olderThanMs: Number.NaN }, { maxBytes: "1" }, { keepLast: null }])
    await expect(box.archiver.prune(bad)).rejects.toMatchObject({ code: "USAGE" });
  expect(box.snapshots()).toHaveLength(4);
});

test("a layer counts towards the size until its last user has gone", async () => {
  const box = stockedStore();
  for (const [name, packages] of [["one", "a"], ["two", "a"], ["three"]])
    await box.archive(box.worktree(name, packages), { keep: true });
  const { snapshots, layers } = await box.archiver.prune({ maxBytes: 10e6 });
  expect(snapshots.map(({ workspaceId }) => workspaceId).sort()).toEqual(["one", "two"]);
  expect([layers.length, box.layers()]).toEqual([1, []]);
});

test("what was confirmed is judged again", async () => {
  const box = stockedStore();
  const path = box.worktree("one");
  await box.archive(path, { keep: true });
  const only = await box.archiver.prune({ keepLast: 0, dryRun: true });
  expect(only.snapshots).toHaveLength(1);
  fs.rmSync(path, { recursive: true });
  await box.archive(box.worktree("two"), { keep: true });
  expect((await box.archiver.prune({ keepLast: 0, only })).status).toBe("nothing-to-delete");
  expect(box.snapshots()).toHaveLength(2);
});

test("the disk of a checkout is synced before its snapshot goes, and if that fails the snapshot stays", async () => {
  const box = stockedStore();
  const { file } = await box.archive(box.worktree("one"));
  await box.archiver.unarchive({ workspace: "one" });
  const real = (await vi.importActual("../../../src/system/programs.js")).runProgram;
  const failure = { status: 1, stdout: Buffer.alloc(0), stderr: "Input/output error" };
  await runProgram.withImplementation(
    async (name, ...rest) => (name === "sync" ? failure : real(name, ...rest)),
    async () => {
      await expect(box.archiver.prune({ keepLast: 0 })).rejects.toMatchObject({ code: "IO" });
      await expect(box.archiver.forget({ workspace: "one" })).rejects.toMatchObject({ code: "IO" });
    },
  );
  expect(box.snapshots()).toEqual([file]);
  expect((await box.archiver.prune({ keepLast: 0 })).status).toBe("deleted");
  expect(fs.readFileSync(join(box.store, "log.jsonl"), "utf8")).toMatch(
    /"prune","outcome":"deleted","workspaceId":"one"/,
  );
});

test("it takes only snapshots of the workspaces that are named", async () => {
  const box = stockedStore();
  const path = box.worktree("one");
  await box.archive(path, { keep: true });
  const other = await box.archive(box.worktree("two"), { keep: true });
  await expect(box.archiver.prune({ keepLast: 0, workspaces: [path, "on"] })).rejects.toMatchObject({
    code: "NO_SUCH_WORKSPACE",
  });
  expect((await box.archiver.prune({ keepLast: 0, workspaces: [] })).snapshots).toEqual([]);
  await box.archiver.prune({ keepLast: 0, workspaces: [path] });
  expect(box.snapshots()).toEqual([other.file]);
});

test("a clock that was once ahead changes no order, and keeps no snapshot young", async () => {
  const box = stockedStore();
  const path = box.worktree("one");
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 400 * DAY });
  await box.archive(path, { keep: true }).finally(() => vi.useRealTimers());
  await box.archive(path);
  box.sh(`git worktree add -q "${path}" one`, box.repo);
  await box.archive(path, { workspaceId: "later" });
  for (const id of ["one", "later"]) fs.rmSync(box.recordFile(id));
  expect((await box.archiver.list()).workspaces.map(({ id }) => id)).toEqual(["later", "one"]);
  expect((await box.archiver.prune({ olderThanMs: 1 })).snapshots.map(numberOf)).toEqual([1]);
  expect((await box.archiver.unarchive({ workspace: path })).workspaceId).toBe("later");
});

test("with no store there is nothing to do, and none is made", async () => {
  const box = stockedStore();
  expect((await box.archiver.prune({ keepLast: 0 })).status).toBe("nothing-to-delete");
  expect((await box.archiver.slim({ dryRun: true })).snapshots).toEqual([]);
  expect(fs.existsSync(box.store)).toBe(false);
});

test("a checkout that was restored from a file keeps its id through a prune", async () => {
  const box = stockedStore();
  const path = box.worktree("one");
  const { file } = await box.archive(path);
  const other = createArchiver({ ...box.where, store: join(box.root, "other-store") });
  await other.unarchive({ workspace: file });
  await other.prune();
  expect(await other.checkpoint({ path })).toMatchObject({
    workspaceId: "one",
    snapshotId: expect.stringMatching(/^0002-/),
  });
});

test("a commit that a later snapshot left to a repository is work once that has gone", async () => {
  const box = stockedStore();
  for (const script of ["echo 1 >f; save", "git push -q origin HEAD:main"]) {
    box.sh(script);
    await box.archiver.checkpoint({ path: box.ws });
    box.sh("echo more >>g");
  }
  fs.rmSync(box.repo, { recursive: true });
  expect((await box.archiver.prune({ keepLast: 1 })).spared).toMatchObject([{ holds: { commits: 2 } }]);
});

test("no checkpoint waits for a passphrase that prune or forget asks for, nor for a dry run", async () => {
  const box = stockedStore();
  await box.archive(box.ws, { keep: true });
  // It would never end if a call held the store alone meanwhile.
  await withSharedStore(box.where, () => box.archiver.prune({ keepLast: 0, dryRun: true }));
  await box.archiver.protectKey({ newPassphrase: "correct horse" });
  const passphrase = vi.fn(() => box.archive(box.ws, { keep: true }).then(() => "correct horse"));
  const asking = createArchiver({ ...box.where, passphrase });
  expect((await asking.prune({ keepLast: 1 })).snapshots.map(numberOf)).toEqual([1]);
  expect((await asking.forget({ workspace: "task" })).snapshots.map(numberOf)).toEqual([2, 3]);
});
