import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { fingerprint } from "../../support/fingerprint.js";
import { when } from "../../support/going-back.js";
import { archiverOf, failureOf, litter, noticeOf, plainBox } from "../../support/library.js";
import { ownState } from "../../support/own-state.js";
import { sandbox } from "../../support/sandbox.js";
import { plant } from "../../support/trees.js";

function withCalls(box, path = box.ws, more = {}) {
  const archiver = archiverOf(box);
  const checkpoint = (options) => archiver.archive({ path, workspaceId: "w", keep: true, ...more, ...options });
  const back = (snapshot, options) => archiver.unarchive({ workspace: "w", snapshot, inPlace: true, ...options });
  const record = (id = "w") => JSON.parse(fs.readFileSync(join(box.store, "records", `${id}.json`), "utf8"));

  /** Takes a checkpoint, runs `script`, goes back, and goes forward again. */
  async function thereAndBack(script) {
    const good = ownState(path);
    const { snapshotId } = await checkpoint();
    box.sh(script, path);
    const bad = ownState(path);
    const { inPlace } = await back(snapshotId);
    expect(ownState(path)).toEqual(good);
    await back(inPlace.undoSnapshotId);
    expect([ownState(path), litter(box)]).toEqual([bad, []]);
    return inPlace;
  }
  return { ...box, archiver, checkpoint, back, record, thereAndBack };
}

const plain = (tree) => withCalls(plainBox(tree), undefined, { plain: true });
/** Remembers the earliest mtime that each folder has been seen with, as its birth. */
const MOVING_BIRTHS = `const fs = require("node:fs"), lstat = fs.lstatSync;
fs.lstatSync = (...args) => {
  const stats = lstat(...args);
  if (typeof stats?.birthtimeNs !== "bigint" || !stats.isDirectory()) return stats;
  const note = __filename + stats.ino + stats.birthtimeNs;
  let born = fs.existsSync(note) ? BigInt(fs.readFileSync(note, "utf8")) : stats.birthtimeNs;
  if (stats.mtimeNs < born) fs.writeFileSync(note, String((born = stats.mtimeNs)));
  return Object.assign(stats, { birthtimeNs: born });
};`;
const EMPTY = "find . -mindepth 1 -delete";

test("it goes back and forward, touches only what differs, and says what that is", async () => {
  const box = withCalls(sandbox());
  box.sh("echo good >good; save; mess");
  const inodes = () => box.sh("stat -c %i . lib lib/code.js .git");
  const [good, before, tip] = [fingerprint(box.ws), inodes(), box.sh("git rev-parse HEAD")];
  const { snapshotId } = await box.checkpoint();
  box.sh("git reset -q --hard main; git clean -qfdx; mkdir new; echo bad >new/bad; save");
  const [bad, badTip] = [fingerprint(box.ws), box.sh("git rev-parse HEAD")];

  const changes = {
    added: [".env", ".xum/", "good", "plan.md"],
    replaced: ["app.txt"],
    removed: ["new/"],
    branches: [{ name: "task", from: badTip, to: tip }],
    gitState: true,
  };
  expect(await box.back(undefined, { dryRun: true })).toMatchObject({ status: "dry-run", inPlace: changes });
  expect([fingerprint(box.ws), box.snapshots().length]).toEqual([bad, 1]);

  const { inPlace } = await box.back();
  expect([inPlace, fingerprint(box.ws), inodes()]).toMatchObject([changes, good, before]);
  expect(box.record().checkouts).toMatchObject([{ parent: snapshotId }]);
  box.sh("git status");
  const again = await box.back();
  expect([again.status, box.snapshots().length]).toEqual(["already-restored", 2]);
  expect(noticeOf(again, "earlier-snapshot").message).toContain(`--snapshot ${inPlace.undoSnapshotId}`);

  box.sh("git reflog expire --expire=now --all; git gc -q --prune=now");
  const { stdout } = box.run("ws-unarchive", ["w", "--in-place", "--snapshot", inPlace.undoSnapshotId]);
  expect(stdout).toMatch(/1 added, 1 replaced, 4 removed, git state\n.*\nUndo with: ws-unarchive w --snapshot 0003/);
  expect([fingerprint(box.ws), litter(box)]).toEqual([bad, []]);
});

test("types, modes, times and hard links come back, and nothing is written through a link of either kind", async () => {
  const box = plain({
    "folder/file": "one",
    file: "two",
    linked: "three",
    twin: { hardLink: "linked" },
    apart: { content: "same", mtime: "1000" },
    apart2: { content: "same", mtime: "1000" },
    shared: "four",
    quiet: { content: "five", mtime: "1000" },
    link: { symlink: "file" },
    pipe: { pipe: true },
    "closed/file": "six",
    closed: { folder: true, mode: 0o555 },
    "caf\udce9": "seven",
  });
  const outside = join(box.root, "outside");
  plant(outside, { file: "mine", other: "mine too" });
  const sh = (script) => execFileSync("bash", ["-ec", script], { cwd: box.ws });
  const good = fingerprint(box.ws);
  await box.checkpoint();
  sh(`rm -r folder file twin apart2 shared link pipe caf*; ln -s ${outside} folder; mkdir file; echo x >file/x
    cp -p linked twin; ln apart apart2; ln ${outside}/other shared; ln -s apart link; echo x >pipe
    printf FIVE >quiet; touch -d @1000 quiet; chmod u+w closed; echo x >closed/new; chmod 500 closed; setfattr -n user.a -v b .`);
  const [bad, untouched] = [fingerprint(box.ws), fingerprint(outside)];
  await box.back("1");
  expect([fingerprint(box.ws), fingerprint(outside)]).toEqual([good, untouched]);
  await box.back("2");
  expect([fingerprint(box.ws), litter(box)]).toEqual([bad, []]);
});

test("a rebase, a submodule's commit and a nested clone come and go", async () => {
  const box = withCalls(sandbox());
  box.sh(`git -c protocol.file.allow=always submodule -q add "$REMOTE" sub; echo mine >app.txt; save
    git clone -q "$REMOTE" build/gone; git clone -q "$REMOTE" build/stays`);
  const { branches } = await box.thereAndBack(`git -C sub commit -q --allow-empty -m later; rm -rf build/gone
    git clone -q "$REMOTE" build/new; (cd build/stays; git branch later; mess)
    (cd "$REPO"; echo theirs >app.txt; save); git commit -qam sub; git rebase main >/dev/null 2>&1 || true`);
  expect(branches.map(({ name, commitsLost }) => `${name} ${commitsLost}`)).toEqual(["task 1", "main 1"]);
  expect(box.sh("git fsck --no-dangling; git -C build/stays branch --list later")).toBe("later");
});

test("a clone keeps its objects and the refs that hold other snapshots' bases", async () => {
  const box = withCalls(sandbox());
  const clone = withCalls(box, box.repo);
  await box.archiver.archive({ path: box.ws, workspaceId: "first" });
  box.sh("git pack-refs --all", box.repo);
  await clone.checkpoint();
  box.sh("git worktree add -q ../trees/second", box.repo);
  await box.archiver.archive({ path: join(box.root, "trees/second") });
  const later = box.sh("echo x >x; save; git gc -q; git rev-parse HEAD", box.repo);
  const refs = box.sh("git for-each-ref refs/ws-archive", box.repo);
  await clone.back();
  expect(box.sh(`git for-each-ref refs/ws-archive; git cat-file -e ${later}; git fsck --no-dangling`, box.repo)).toBe(
    refs,
  );
  expect(box.sh("git log --format=%s; git status --porcelain; git branch --list second", box.repo)).toBe(
    "start\n  second",
  );
});

test("a submodule that was added since keeps its objects, and a clone that an archived worktree needs is not removed", async () => {
  const box = withCalls(sandbox());
  const good = fingerprint(box.ws);
  await box.checkpoint();
  box.sh(`git -c protocol.file.allow=always submodule -q add "$REMOTE" sub; git -C sub commit -q --allow-empty -m own
    git clone -q "$REMOTE" inner; git -C inner worktree add -q "$ROOT/of-inner"`);
  const [module, commit] = box.sh("git -C sub rev-parse --absolute-git-dir HEAD").split("\n");
  await box.archiver.archive({ path: join(box.root, "of-inner") });
  const inner = fingerprint(join(box.ws, "inner"));
  await box.back();
  expect(fingerprint(join(box.ws, "inner"))).toEqual(inner);
  box.sh("touch -r . ../time; mv inner ..; touch -r ../time .");
  expect([fingerprint(box.ws), box.sh(`git --git-dir="${module}" --work-tree=. cat-file -t ${commit}`)]).toEqual([
    good,
    "commit",
  ]);
});

test("what the snapshot excluded stays, and the first checkpoint excludes nothing", async () => {
  const box = withCalls(sandbox());
  box.sh("mkdir build; echo one >build/one; echo old >old.log");
  await box.checkpoint({ exclude: ["build/", "*.log"] });
  box.sh("echo changed | tee build/one build/two old.log new.log .env >app.txt");
  const { inPlace } = await box.back();
  expect(inPlace).toMatchObject({ added: [], replaced: ["app.txt"], removed: [".env"] });
  expect(box.sh("cat build/one build/two old.log new.log | uniq")).toBe("changed");
  expect(box.record().snapshots[1].counts.ignored).toBe(5);
});

test("in a checkout that was restored elsewhere, git's links stay right", async () => {
  const box = withCalls(sandbox());
  box.sh(`git -c protocol.file.allow=always submodule -q add "$REMOTE" sub; save; mess`);
  await box.checkpoint({ keep: false });
  const to = join(box.root, "deeper/than/before");
  await box.archiver.unarchive({ workspace: "w", to });
  expect((await box.back()).status).toBe("already-restored");
  const good = ownState(to);
  box.sh("git submodule -q deinit -f sub; git reset -q --hard", to);
  expect((await box.back()).path).toBe(to);
  expect([ownState(to), fs.existsSync(box.ws)]).toEqual([good, false]);
});

test("refusals leave the checkout as it was, and take no snapshot", async () => {
  const box = withCalls(sandbox());
  await box.checkpoint();
  box.sh(`echo x >x; save; git checkout -q -b other; git worktree add -q "$ROOT/second" task`);
  const before = fingerprint(box.ws);
  const codeOf = async (options) => (await failureOf(box.back("1", options))).code;
  const fd = fs.openSync(join(box.ws, "x"), "a");
  expect(await codeOf().finally(() => fs.closeSync(fd))).toBe("OPEN_FOR_WRITING");
  expect(await codeOf({ to: join(box.root, "second") })).toBe("OTHER_WORKSPACE");
  expect(await codeOf({ origin: "agent", snapshot: undefined })).toBe("NOT_ALLOWED");
  expect([fingerprint(box.ws), box.snapshots().length]).toEqual([before, 1]);

  const identity = join(box.ws, "key.txt");
  fs.copyFileSync(box.identity, identity);
  const call = archiverOf({ ...box, identity }).unarchive({ workspace: "w", inPlace: true });
  expect((await failureOf(call)).code).toBe("KEY_INSIDE");
});

test("a write before the last check stops it; one after it stays, is named, and leaves no parent", async () => {
  const box = plain({ a: "old", b: "old" });
  await box.checkpoint();
  plant(box.ws, { a: "new", b: "new", c: "new" });
  const write = (name) => () => fs.writeFileSync(join(box.ws, name), "late");
  const content = () => fs.readdirSync(box.ws).map((name) => fs.readFileSync(join(box.ws, name), "utf8"));
  expect((await failureOf(box.back("1", { onProgress: when("restore", write("a")) }))).code).toBe("ACTIVE");

  const held = [];
  const open = () => held.push(fs.openSync(join(box.ws, "b"), "a"));
  expect((await failureOf(box.back("1", { onProgress: when("restore", open) }))).code).toBe("OPEN_FOR_WRITING");
  fs.closeSync(held[0]);
  expect([content(), litter(box)]).toEqual([["late", "new", "new"], []]);

  const onProgress = when("replace", () => ["b", "c"].map((name) => write(name)()));
  expect(await failureOf(box.back("1", { onProgress }))).toMatchObject({ code: "INTERRUPTED", paths: ["b", "c"] });
  expect([content(), litter(box), box.record().checkouts[0].parent]).toEqual([["old", "late", "late"], [], undefined]);
});

test("a checkout with two ids that goes back under one no longer goes on from the other's snapshot", async () => {
  const box = withCalls(sandbox());
  const { snapshotId: bare } = await box.checkpoint();
  box.sh("echo only >only");
  const { snapshotId: only } = await box.checkpoint({ workspaceId: "other" });
  box.sh("echo later >later");
  await box.checkpoint({ workspaceId: "other" });
  box.sh("rm later");
  await box.archiver.unarchive({ workspace: "other", snapshot: only, inPlace: true });
  await box.back(bare);

  const asked = { workspace: "other", snapshot: only };
  expect((await failureOf(box.archiver.unarchive(asked))).code).toBe("PATH_TAKEN");
  await box.checkpoint({ workspaceId: "other" });
  const { snapshots } = box.record("other");
  expect(snapshots.map(({ parent }) => parent)).toEqual([undefined, only, snapshots[1].id, undefined]);
});

test("with no checkout there, it is an ordinary restore", async () => {
  const box = plain({ a: "one" });
  await box.checkpoint({ keep: false });
  expect(await box.back()).toMatchObject({ status: "restored", path: box.ws });
});

test("a worktree that was emptied comes back, and one of another repository in its folder is refused", async () => {
  const box = withCalls(sandbox());
  box.sh("echo a >a; save; mess");
  const good = fingerprint(box.ws);
  await box.checkpoint({ fullHistory: true });
  box.sh(`save; ${EMPTY}`);
  expect((await box.archiver.unarchiveAll({ dryRun: true })).present).toEqual([]);
  const later = box.sh('git -C "$REPO" rev-parse task');
  expect(noticeOf(await box.back(), "branch-renamed")).toBeDefined();
  expect(box.sh(`git rev-parse task; git branch --show-current; ${EMPTY}`)).toBe(`${later}\ntask-restored`);

  box.sh('git clone -q "$REMOTE" other; git -C other worktree add -q "$WS"', box.root);
  expect((await failureOf(box.back())).code).toBe("OTHER_WORKSPACE");

  box.sh(`${EMPTY}; git -C "$REPO" update-ref -d refs/heads/task; mv "$REPO" "$ROOT/moved"`);
  expect((await box.back("1", { map: { [box.repo]: join(box.root, "moved") } })).status).toBe("restored");
  expect([fingerprint(box.ws), litter(box)]).toEqual([good, []]);
});

test("a clone that was emptied gets back the refs that hold other snapshots' bases", async () => {
  const box = withCalls(sandbox());
  const clone = withCalls(box, box.repo);
  await box.archiver.archive({ path: box.ws, workspaceId: "first" });
  await clone.checkpoint();
  const refs = box.sh(`git for-each-ref refs/ws-archive; ${EMPTY}`, box.repo);
  await clone.back();
  expect([refs, box.sh("git for-each-ref refs/ws-archive", box.repo)]).toEqual([
    expect.stringMatching(/ws-archive/),
    refs,
  ]);
});

test("a second root that is another folder by now is refused", async () => {
  const box = plain({ a: "one" });
  const second = join(box.root, "second");
  plant(second, { b: "two" });
  await box.checkpoint({ extraPaths: [second] });
  fs.renameSync(second, `${second}-old`);
  plant(second, { mine: "three" });
  expect(await failureOf(box.back())).toMatchObject({ code: "OTHER_WORKSPACE", paths: [second] });
});

test("a snapshot that is named by its file is the one meant, even if going back took it", async () => {
  const box = plain({ a: "old" });
  await box.checkpoint();
  plant(box.ws, { a: "new" });
  const { undoSnapshotId } = (await box.back()).inPlace;
  await box.back(undefined, { workspace: join(box.store, `workspaces/w/${undoSnapshotId}.tar.zst.age`) });
  expect(fs.readFileSync(join(box.ws, "a"), "utf8")).toBe("new");
});

test("an interrupted one owns up to a checkout that has been moved", async () => {
  const box = withCalls(sandbox());
  const lock = join(box.repo, ".git/refs/heads/task.lock");
  await box.checkpoint();
  box.sh("echo x >>app.txt; save");
  const onProgress = when("replace", () => fs.writeFileSync(lock, ""));
  expect((await failureOf(box.back("1", { onProgress }))).code).toBe("INTERRUPTED");
  fs.rmSync(lock);
  box.sh('git worktree move "$WS" "$ROOT/moved"; git -C "$REPO" worktree add -q -b other "$WS"');
  const before = fingerprint(box.ws);
  const result = await box.archiver.doctor({ fix: true });
  expect(noticeOf(result, "went-back-partly").message).toMatch(/moved or deleted.*--snapshot 0002/);
  expect(fingerprint(box.ws)).toEqual(before);
});

test("another id's line ends only if files go back under it, here or in a nested clone", async () => {
  const box = withCalls(sandbox());
  box.sh('for name in changed same; do git clone -q "$REMOTE" build/$name; done');
  await box.checkpoint();
  box.sh("echo x >build/changed/x");
  const places = { twin: box.ws, changed: join(box.ws, "build/changed"), same: join(box.ws, "build/same") };
  for (const [workspaceId, path] of Object.entries(places)) await box.checkpoint({ workspaceId, path });
  const haveParents = () => Object.keys(places).map((id) => box.record(id).checkouts[0].parent !== undefined);
  const onProgress = when("restore", () => box.sh("echo late >build/changed/x"));
  expect((await failureOf(box.back("1", { onProgress }))).code).toBe("ACTIVE");
  expect(haveParents()).toEqual([true, true, true]);
  await box.back("1");
  expect(haveParents()).toEqual([false, false, true]);
});

test("where a birth time moves back with the mtime, as on macOS, the checkout keeps its identity and its pin", async () => {
  const box = withCalls(sandbox());
  const preload = join(box.root, "births.cjs");
  fs.writeFileSync(preload, MOVING_BIRTHS);
  const env = { NODE_OPTIONS: `--require ${preload}` };
  const run = (command, ...args) => box.run(command, args, { env }).status;
  box.sh("touch -t 202001010000 .");
  await box.checkpoint();
  box.sh("echo later >later");
  await box.checkpoint({ keep: false });
  const statuses = [run("ws-unarchive", "w"), run("ws-archive", "pin", "w")];
  statuses.push(run("ws-unarchive", "w", "--in-place", "--snapshot", "1"), run("ws-archive", box.ws, "--agent"));
  expect([statuses, fs.readdirSync(box.ws).includes("later")]).toEqual([[0, 0, 0, 3], false]);
});
