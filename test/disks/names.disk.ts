// What a disk that folds case and Unicode form does to paths, to git's index and to a restore.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import * as fs from "../../src/system/fs.js";
import { foldsNames, isSamePlace, liesWithin } from "../../src/system/same-place.js";
import { fingerprint } from "../support/fingerprint.js";
import { idleIn } from "../support/host.js";
import { archiverOf, failureOf, litter, plainBox, roundTrip } from "../support/library.js";
import { sandbox, scratch } from "../support/sandbox.js";
import { noise, plant } from "../support/trees.js";

const [COMPOSED, DECOMPOSED] = ["Caf\u00e9", "Cafe\u0301"];

/** A worktree with the settings that git chooses on a Mac. */
function macSandbox() {
  const box = sandbox();
  box.sh("git config core.ignoreCase true; git config core.precomposeUnicode true");
  return { ...box, archiver: archiverOf(box), shouted: join(box.root, "TREES/TASK") };
}

/** A folder on the usual disk, which tells all names apart. */
function onUsualDisk(make) {
  process.env.TMPDIR = "/tmp";
  onTestFinished(() => void Object.assign(process.env, { TMPDIR: process.env.FOLDING_DISK }));
  const made = make();
  process.env.TMPDIR = process.env.FOLDING_DISK;
  return made;
}

test("each spelling of a path leads to the one on disk", () => {
  const top = scratch();
  plant(top, { [`${COMPOSED}/Inner/file`]: "" });
  const [listed, typed] = [join(top, COMPOSED, "Inner"), join(top, DECOMPOSED.toUpperCase(), "iNNER")];
  expect([fs.canonical(typed), fs.canonical(`${typed}/New`)]).toEqual([listed, `${listed}/New`]);
  expect([isSamePlace(`${typed}/NEW`, `${listed}/new`), liesWithin(`${typed}/a/b`, `${listed}/A`)]).toEqual([
    true,
    true,
  ]);
  expect([foldsNames(top), foldsNames(onUsualDisk(scratch)), isSamePlace(typed, top)]).toEqual([true, false, false]);
});

test("a round trip of every kind of entry", () =>
  roundTrip(
    plainBox({
      [`${COMPOSED}/UPPER.txt`]: { content: "composed", mode: 0o640, mtime: "1700000000.000001" },
      [`other/${DECOMPOSED}`]: "decomposed",
      "closed/file": { content: "read only", mode: 0o444 },
      closed: { folder: true, mode: 0o555 },
      "empty/folder": { folder: true },
      ".DS_Store": "window positions",
      large: noise(1 << 20),
      twin: { hardLink: "large" },
      link: { symlink: "LARGE" },
    }),
  ));

test("a worktree that is named in another case keeps its git state through gc", async () => {
  const { archiver, sh, ws, repo, shouted } = macSandbox();
  sh("git checkout -q --detach; echo x >lonely; save; mess");
  const before = fingerprint(ws);
  expect(await archiver.archive({ path: shouted })).toMatchObject({ path: ws, checkouts: [{ path: ws }] });
  expect(sh("git reflog expire --expire=now --all; git gc -q --prune=now; git worktree list | wc -l", repo)).toBe("1");
  // Nothing on disk has the folder's own spelling any more.
  expect((await archiver.archive({ path: shouted })).status).toBe("already-archived");
  expect((await archiver.unarchive({ workspace: shouted })).path).toBe(ws);
  expect(fingerprint(ws)).toEqual(before);
  // zfs-fuse remembers that the first spelling was missing, so this takes another.
  expect((await archiver.unarchive({ workspace: join(ws, "../Task") })).status).toBe("already-restored");
});

test("a worktree that git registered in another case is still known as registered", async () => {
  const box = macSandbox();
  box.sh('git -C ../../REPO worktree add -q -b other "$ROOT/TREES/Other"; cd ../Other; mess');
  box.sh('echo "gitdir: $ROOT/REPO/.GIT/worktrees/OTHER" >../Other/.git');
  const path = join(box.root, "trees/Other");
  const status = box.sh("git status --porcelain", path);
  const { workspaceId } = await box.archiver.archive({ path });
  expect(box.sh("git worktree list | wc -l")).toBe("2");
  await box.archiver.unarchive({ workspace: workspaceId });
  expect(box.sh("git status --porcelain", path)).toBe(status);
});

test("an exclude drops no tracked file that the index spells in another case or form", async () => {
  const { archiver, sh, ws } = macSandbox();
  const track = (name) => `git update-index --add --cacheinfo "100644,$(echo v1 | git hash-object -w --stdin),${name}"`;
  sh(`${track("Build/Keep.txt")}; ${track(`Build/${COMPOSED}`)}; ${track("Build/Same")}; git commit -qm keep`);
  plant(ws, { "build/keep.txt": "v2", [`build/${DECOMPOSED}`]: "v2", "build/same": "v1\n", "build/junk": "x" });
  const { workspaceId, counts } = await archiver.archive({ path: ws, exclude: ["build/"] });
  expect(counts).toMatchObject({ changed: 2, untracked: 0 });
  await archiver.unarchive({ workspace: workspaceId });
  expect(readdirSync(join(ws, "build")).sort()).toEqual([DECOMPOSED, "keep.txt", "same"]);
  expect(readFileSync(join(ws, "build/keep.txt"), "utf8")).toBe("v2");
});

test.each([
  ["in case", { Readme: "1", README: "2" }, "NAME_COLLISION", /Readme.*README|README.*Readme/],
  ["in form", { [COMPOSED]: "1", [DECOMPOSED]: "2" }, "NAME_COLLISION", /Caf.*Caf/],
  ["as folders", { "Lib/a": "1", "lib/b": "2" }, "NAME_COLLISION", /Lib.*lib|lib.*Lib/],
  ["not at all, one being no UTF-8", { "caf\udce9": "1" }, "NAME_REJECTED", /caf\\xe9/],
])("names that the disk folds %s are named, and the rest can be had", async (_, tree, code, named) => {
  const box = onUsualDisk(() => plainBox({ ...tree, rest: "kept" }));
  const archiver = archiverOf(box);
  const { workspaceId: workspace } = await archiver.archive({ path: box.ws, plain: true });
  const top = scratch();
  const to = join(top, "back");
  const error = await failureOf(archiver.unarchive({ workspace, to }));
  expect(error).toMatchObject({
    code,
    message: expect.stringMatching(named),
    hint: expect.stringContaining("--partial"),
  });
  expect(readdirSync(top)).toEqual([]);
  expect((await archiver.salvage({ workspace, to })).lost.length).toBeGreaterThan(0);
  expect(readFileSync(join(to, "rest"), "utf8")).toBe("kept");
});

test("the Finder's file blocks neither the end of a removal nor a restore", async () => {
  const box = macSandbox();
  const { archiver, sh, ws, root } = box;
  sh("mess");
  const before = fingerprint(ws);
  let isDropped = false;
  function onProgress({ phase }) {
    if (phase !== "remove" || isDropped) return;
    isDropped = sh('for d in trees/.ws-*; do touch "$d/.DS_Store" "$d/lib/.DS_Store"; echo yes; done', root) === "yes";
  }
  const { workspaceId, leftovers } = await archiver.archive({ path: ws, onProgress });
  expect([isDropped, leftovers, litter(box), existsSync(ws)]).toEqual([true, [], [], false]);
  plant(ws, { ".DS_Store": "window positions" });
  await archiver.unarchive({ workspace: workspaceId });
  expect(fingerprint(ws)).toEqual(before);
});

test("ids that differ only in case are two workspaces", async () => {
  const box = plainBox({ file: "first" });
  const archiver = archiverOf(box);
  await archiver.archive({ path: box.ws, plain: true, workspaceId: "Task" });
  plant(box.ws, { file: "second" });
  await archiver.archive({ path: box.ws, plain: true, workspaceId: "task" });
  await archiver.forget({ workspace: "task" });
  await archiver.unarchive({ workspace: "Task" });
  expect(readFileSync(join(box.ws, "file"), "utf8")).toBe("first");
});

test("going back in place undoes renames that changed only case or form", async () => {
  const { archiver, sh, ws } = macSandbox();
  plant(ws, { Readme: "old", "Docs/page": "page", [COMPOSED]: "same", Thing: "a file" });
  const { workspaceId: workspace, snapshotId: snapshot } = await archiver.archive({ path: ws, keep: true });
  const first = fingerprint(ws);
  const rename = (from, to) => `mv ${from} between; mv between ${to}`;
  sh([rename("Readme", "README"), rename("Docs", "docs"), rename(COMPOSED, DECOMPOSED)].join("; "));
  sh("echo new >README; echo more >docs/more; rm Thing; mkdir thing; echo inner >thing/inner");
  const second = fingerprint(ws);
  const later = await archiver.archive({ path: ws, keep: true });
  await archiver.unarchive({ workspace, snapshot, inPlace: true });
  expect(fingerprint(ws)).toEqual(first);
  await archiver.unarchive({ workspace, snapshot: later.snapshotId, inPlace: true });
  expect(fingerprint(ws)).toEqual(second);
});

test("status finds a worktree that is named in another case, and who works in it", async () => {
  const { archiver, sh, ws, root } = macSandbox();
  sh("mv app.txt between; mv between APP.txt");
  await idleIn(join(root, "TREES/Task/LIB"));
  const { worktrees } = await archiver.status({ dirs: [join(root, "REPO")] });
  expect(worktrees).toMatchObject([{ path: ws, inUse: true, counts: { changed: 0, untracked: 0 } }]);
});
