import { spawnSync } from "node:child_process";
import * as fs from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { journalFile, writeJournal } from "../../../src/store/journal.js";
import { setPinned } from "../../../src/store/records.js";
import { fingerprint } from "../../support/fingerprint.js";
import { archiverOf } from "../../support/library.js";
import { PROJECT } from "../../support/sandbox.js";
import { codesOf, cut, stockedStore } from "../../support/upkeep.js";

const mayMount = spawnSync("unshare", ["-rm", "mount", "-t", "tmpfs", "none", process.env.HOME]).status === 0;

test("it takes the snapshots, their refs and the record, and nothing of another workspace", async () => {
  const box = stockedStore();
  const path = box.worktree("one");
  const first = await box.archive(path, { keep: true });
  const second = await box.archive(path);
  const other = await box.archive(box.worktree("two"));
  box.sh("git pack-refs --all", box.repo);

  const plan = await box.archiver.forget({ workspace: path, dryRun: true });
  expect(plan.snapshots).toMatchObject([
    { snapshotId: first.snapshotId, onlyCopy: false },
    { snapshotId: second.snapshotId, onlyCopy: true, branch: "one" },
  ]);
  expect(plan.freedBytes).toBe(first.storedBytes + second.storedBytes);
  expect(box.snapshots()).toHaveLength(3);

  expect(await box.archiver.forget({ workspace: "one" })).toEqual({ ...plan, status: "deleted" });
  expect(fs.readdirSync(join(box.store, "workspaces"))).toEqual(["two"]);
  expect(box.refs()).toEqual([other.snapshotId]);
  await expect(box.archiver.forget({ workspace: "one" })).rejects.toMatchObject({ code: "NO_SUCH_WORKSPACE" });
});

test("one snapshot goes with its message and any half-made copy", async () => {
  const box = stockedStore();
  const path = box.worktree("one");
  const leaky = await box.archive(path, { keep: true, message: "has the token" });
  const clean = await box.archive(path);
  fs.copyFileSync(leaky.file, `${leaky.file}.tmp`);
  await box.archiver.forget({ workspace: "one", snapshot: "1" });
  expect(fs.readdirSync(join(box.store, "workspaces/one"))).toEqual([`${clean.snapshotId}.tar.zst.age`]);
  expect(fs.readFileSync(box.recordFile("one"), "utf8")).not.toContain("token");
  expect(box.refs()).toEqual([clean.snapshotId]);
});

test("nothing goes that the confirmed list lacks", async () => {
  const box = stockedStore();
  const path = box.worktree("one");
  await box.archive(path, { keep: true });
  const only = await box.archiver.forget({ workspace: "one", dryRun: true });
  const later = await box.archive(path);
  fs.mkdirSync(join(box.store, "shared"), { recursive: true });
  fs.writeFileSync(join(box.store, "shared", `${"0".repeat(32)}.tar.zst.age`), "a layer that nothing needs");
  await box.archiver.forget({ workspace: "one", only });
  expect(box.snapshots()).toEqual([later.file]);
  expect(box.layers()).toHaveLength(1);
});

test("it refuses a pin, a journal, a damaged journal, an agent and a path that several had", async () => {
  const box = stockedStore();
  const path = box.worktree("one");
  const { snapshotId } = await box.archive(path);
  const refusal = (options) => box.archiver.forget({ workspace: "one", ...options }).catch(({ code }) => code);

  await setPinned(box.store, "one", true);
  expect(await refusal()).toBe("PINNED");
  await setPinned(box.store, "one", false);
  await writeJournal(box.store, {
    phase: "releasing",
    token: "00000000",
    workspaceId: "one",
    snapshotId,
    origin: "user",
    paths: [path],
  });
  expect(await refusal()).toBe("IN_USE");
  fs.writeFileSync(journalFile(box.store, path), "{");
  expect(await refusal()).toBe("IN_USE");
  fs.rmSync(journalFile(box.store, path));
  expect(await refusal({ origin: "agent" })).toBe("NOT_ALLOWED");
  expect(await refusal({ snapshot: "7" })).toBe("NO_SUCH_SNAPSHOT");
  for (const bad of [{ snapshot: "" }, { snapshot: null }, { dryRun: "yes" }, { only: [] }, { workspace: "" }])
    expect(await refusal(bad)).toBe("USAGE");
  box.sh(`git worktree add -q "${path}" one`, box.repo);
  await box.archive(path, { workspaceId: "again" });
  expect(await refusal({ workspace: path })).toBe("AMBIGUOUS");
  expect(box.snapshots()).toHaveLength(2);
});

test("a snapshot that has no record and does not open goes too, with its ref", async () => {
  const box = stockedStore();
  cut((await box.archive(box.worktree("one"))).file, 20);
  const other = await box.archive(box.worktree("two"));
  fs.rmSync(box.recordFile("one"));
  await box.archiver.forget({ workspace: "one" });
  expect([box.snapshots(), box.refs()]).toEqual([[other.file], [other.snapshotId]]);
});

test("a ref that cannot be dropped now is dropped later, though the record was rewritten meanwhile", async () => {
  const box = stockedStore();
  const path = box.worktree("one");
  await box.archive(path, { keep: true });
  box.sh("git pack-refs --all; touch .git/packed-refs.lock", box.repo);
  expect(codesOf(await box.archiver.forget({ workspace: "one" }))).toEqual(["refs-left"]);
  fs.rmSync(join(box.repo, ".git/packed-refs.lock"));
  box.sh("save; git push -q origin HEAD:main", path);
  const later = await box.archive(path);
  expect(box.refs()).toHaveLength(2);
  await box.archiver.prune();
  expect(box.refs()).toEqual([later.snapshotId]);
  expect(fs.readdirSync(join(box.store, "workspaces/one"))).toHaveLength(1);
});

test("several go together, and one bad name or one pin deletes nothing", async () => {
  const box = stockedStore();
  const paths = ["one", "two", "three"].map((name) => box.worktree(name));
  for (const path of paths) await box.archive(path);
  await setPinned(box.store, "three", true);
  const refusal = (options) => box.archiver.forget(options).catch(({ code }) => code);
  expect(await refusal({ workspaces: ["one", "tw"] })).toBe("NO_SUCH_WORKSPACE");
  expect(await refusal({ workspaces: ["one", "three"] })).toBe("PINNED");
  for (const bad of [{}, { workspaces: [] }, { workspaces: "one" }, { workspaces: ["one", "two"], snapshot: "1" }])
    expect(await refusal(bad)).toBe("USAGE");
  expect(box.snapshots()).toHaveLength(3);
  expect((await box.archiver.forget({ workspaces: ["one", paths[0], paths[1]] })).snapshots).toHaveLength(2);
  expect(fs.readdirSync(join(box.store, "workspaces"))).toEqual(["three"]);
});

test.each(["file", "folder"])("a snapshot whose %s is away keeps its layer and ref until forgotten", async (what) => {
  const box = stockedStore();
  const path = box.worktree("one", "a");
  const { file, snapshotId } = await box.archive(path);
  fs.rmSync(what === "file" ? file : join(file, ".."), { recursive: true });
  await box.archive(box.worktree("two"));
  await box.archiver.forget({ workspace: "two" });
  await box.archiver.prune({ keepLast: 0 });
  expect([box.layers().length, box.refs()]).toEqual([1, [snapshotId]]);
  expect((await box.archiver.list()).workspaces).toMatchObject([{ id: "one", path, missing: [snapshotId] }]);
  expect((await box.archiver.doctor()).checks).toContainEqual(
    expect.objectContaining({ status: "warning", paths: [file] }),
  );
  await box.archiver.forget(what === "file" ? { workspace: path, snapshot: "1" } : { workspace: "one" });
  const left = fs.readdirSync(join(box.store, "workspaces"));
  expect([box.layers(), box.refs(), left]).toEqual([[], [], []]);
});

test.skipIf(!mayMount).each([
  ["blocks", 'cat /dev/zero >"$STORE/filler" || true'],
  ["inodes", 'n=0; while touch "$STORE/filler$n"; do n=$((n + 1)); done'],
])("forget and prune work on a disk with no free %s", async (_, fill) => {
  const box = stockedStore();
  const path = box.worktree("two");
  await box.archive(box.worktree("one"));
  await box.archive(path, { keep: true });
  const work = fingerprint(path);
  const last = await box.archive(path);
  fs.rmSync(box.recordFile("one"));
  const script = `set -eu; cp -a "$STORE" before; mount -t tmpfs -o size=1m,nr_inodes=60 none "$STORE"; cp -a before/. "$STORE"
    fill() { ${fill}; }
    fill; "$NODE" "$BIN" forget one --yes
    mkdir "$STORE/more"; fill; "$NODE" "$BIN" prune --keep-last 1 --yes
    cp -a "$STORE/workspaces" after`;
  const env = { ...box.env, STORE: box.store, NODE: process.execPath, BIN: join(PROJECT, "bin/ws-archive.cjs") };
  const { status, stderr } = spawnSync("unshare", ["-rm", "bash", "-c", script], {
    cwd: box.root,
    env,
    encoding: "utf8",
  });
  expect(status, stderr).toBe(0);
  box.sh("rm -r store/workspaces; mv after store/workspaces", box.root);
  expect(box.snapshots()).toEqual([last.file]);
  await box.archiver.unarchive({ workspace: "two" });
  expect(fingerprint(path)).toEqual(work);
});

test("a forgotten snapshot that comes back does not hide later work", async () => {
  const box = stockedStore();
  const path = box.worktree("one");
  await box.archive(path, { keep: true });
  const { file } = await box.archive(path, { keep: true });
  const copy = fs.readFileSync(file);
  await box.archiver.forget({ workspace: "one" });
  const later = await box.archive(path);
  fs.writeFileSync(file, copy);
  await box.archiver.list();
  expect(await box.archiver.unarchive({ workspace: "one" })).toMatchObject({ snapshotId: later.snapshotId });
});

test("a copy of the store drops no ref of the first one's", async () => {
  const box = stockedStore();
  const { snapshotId } = await box.archive(box.worktree("one"));
  fs.cpSync(box.store, `${box.root}/copy`, { recursive: true });
  await archiverOf({ ...box, store: `${box.root}/copy` }).forget({ workspace: "one" });
  expect(box.refs()).toEqual([snapshotId]);
});
