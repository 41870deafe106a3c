import * as fs from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { keyForReading } from "../../../src/keys/index.js";
import { blankEntry } from "../../../src/snapshot/entry.js";
import { entryWire } from "../../../src/snapshot/wire.js";
import { SnapshotWriter } from "../../../src/snapshot/writer.js";
import { Pool } from "../../../src/system/threads/pool.js";
import { fingerprint } from "../../support/fingerprint.js";
import { codesOf, cut, MIB, noise, spoil, stockedStore } from "../../support/upkeep.js";

/** 120 files of 80 kB, half of each compressible, in five frames; then one of several frames, and a last one. */
async function archived(packages) {
  const box = stockedStore();
  const path = box.worktree("one", packages);
  fs.mkdirSync(join(path, "data"));
  for (let index = 100; index < 220; index++)
    fs.writeFileSync(join(path, `data/${index}`), noise(index, 40_000).toString("hex"));
  fs.writeFileSync(join(path, "large"), noise(1, 5 * MIB));
  box.sh(
    "echo z >zz; ln zz zz-hard; ln -s data/100 link; mkfifo pipe; touch empty; echo é >é; chmod 751 zz data",
    path,
  );
  const work = fingerprint(path, { filesOnly: true }).files;
  const { file } = await box.archive(path);

  /** Whatever is saved must be right. Gives the result, with the names of what is missing. */
  async function salvage(options) {
    const to = fs.mkdtempSync(join(box.root, "out"));
    const result = await box.archiver.salvage({ workspace: "one", to, filesOnly: true, ...options });
    const found = fingerprint(to, { filesOnly: true }).files;
    const essence = ({ mode, sha1, target, sameFileAs } = {}) => ({ mode, sha1, target, sameFileAs });
    for (const [name, entry] of Object.entries(found)) {
      if (!name.startsWith("./.git") && !entry.mode.startsWith("4"))
        expect(essence(entry), name).toEqual(essence(work[name]));
    }
    const missing = Object.keys(work).filter((name) => !found[name] && !work[name].mode.startsWith("4"));
    const lostWork = result.lost.filter((name) => !name.startsWith(".git/")).sort();
    return { ...result, found, lostWork, missing: missing.map((name) => name.slice(2)).sort() };
  }
  return { ...box, path, file, work, salvage };
}

test("with --files-only, an intact snapshot comes out whole at its old path, and no repository or record changes", async () => {
  const box = await archived();
  const before = [
    fs.readFileSync(box.recordFile("one"), "utf8"),
    box.sh("git worktree list; git for-each-ref", box.repo),
  ];
  expect(box.json("ws-unarchive", ["one", "--partial", "--files-only"])).toMatchObject({
    path: box.path,
    by: "entry-list",
    lost: [],
    unverified: [],
  });
  expect(fingerprint(box.path, { filesOnly: true }).files).toMatchObject(box.work);
  expect([
    fs.readFileSync(box.recordFile("one"), "utf8"),
    box.sh("git worktree list; git for-each-ref", box.repo),
  ]).toEqual(before);
  expect(box.run("ws-unarchive", ["one", "--partial"])).toMatchObject({
    status: 3,
    stderr: expect.stringContaining("--to"),
  });
});

test("intact git state comes back: beside a damaged layer, and before a cut; with no repository it is set aside", async () => {
  const box = stockedStore();
  const path = box.worktree("one", "a");
  fs.writeFileSync(join(path, "zz"), noise(1, 3 * MIB));
  box.sh("git commit -qm unpushed; echo staged >>app.txt; git add app.txt", path);
  const stateOf = (folder) => box.sh("git log -1 --format=%H; git ls-files -s; git fsck", folder);
  const before = stateOf(path);
  const { file } = await box.archive(path);
  box.sh("git branch -qD one; git reflog expire --expire=now --all; git prune", box.repo);
  spoil(box.layers()[0], 9 * MIB);
  const { lost, checkouts } = await box.archiver.salvage({ workspace: "one" });
  expect([lost.length, checkouts[0].branch, stateOf(path)]).toEqual([1, "one", before]);
  expect(fs.readdirSync(path).filter((name) => name.startsWith(".ws"))).toEqual([]);
  const { checkouts: recorded, snapshots } = JSON.parse(fs.readFileSync(box.recordFile("one"), "utf8"));
  expect([recorded[0].parent, snapshots[0].fate]).toEqual([undefined, "removed"]);

  const salvage = (name) => box.archiver.salvage({ workspace: "one", to: join(box.root, name) });
  cut(file, MIB);
  expect(await salvage("cut")).toMatchObject({ by: "tar-headers", lost: ["zz"] });
  expect(stateOf(join(box.root, "cut"))).toBe(before);
  fs.renameSync(box.repo, `${box.repo}-away`);
  expect(codesOf(await salvage("alone"))).toEqual(["git-state-aside", "git-state-not-restored"]);
});

test("by the entry list, a wrong byte costs about one file, and a bad stretch the rest of its frame", async () => {
  const box = await archived();
  spoil(box.file, -2 * MIB);
  expect(await box.salvage()).toMatchObject({ by: "entry-list", lost: ["large"], missing: ["large"], unverified: [] });
  spoil(box.file, 1.5 * MIB, 100_000);
  const { lostWork, missing } = await box.salvage();
  expect(lostWork).toEqual(missing);
  expect(missing.length).toBeGreaterThan(2);
  expect(missing.length).toBeLessThan(26);
  const { status, stdout } = box.run("ws-unarchive", ["one", "--partial"]);
  expect([status, stdout.match(/^lost .*/gm).map((line) => line.split(/ +/)[1])]).toEqual([0, missing]);
});

test("a file that lacks only its last bytes loses nothing, layers included", async () => {
  const box = await archived("a");
  cut(box.file, 20);
  const { unverified, ...rest } = await box.salvage();
  expect(rest).toMatchObject({ by: "tar-headers", lost: [], missing: [] });
  // The last chunk has lost its tag. The last headers are in it, and so are the lines that lead to the layer.
  expect(unverified).toEqual(expect.arrayContaining(["zz", "node_modules/p0/addon.node"]));
  expect(unverified).not.toContain("data/100");
});

test("with the entry list gone it goes by headers, and picks up again after a bad stretch", async () => {
  const box = await archived();
  cut(box.file, 3 * MIB);
  const first = await box.salvage();
  expect(first).toMatchObject({ by: "tar-headers", lost: ["large"] });
  expect(first.missing.filter((name) => name < "large")).toEqual([]);
  // All but the empty file, which has nothing to check.
  expect(first.unverified).toHaveLength(first.files - 1);

  spoil(box.file, 1.5 * MIB, 100_000);
  const { found, missing } = await box.salvage();
  expect(Object.keys(found)).toEqual(expect.arrayContaining(["./data/100", "./data/219"]));
  expect(missing.length).toBeGreaterThan(first.missing.length);
});

test("wherever it is cut or spoiled, nothing wrong is saved", async () => {
  const box = await archived();
  const whole = fs.readFileSync(box.file);
  let fewest = 0;
  for (let length = 100_000; length < whole.length; length += 1_300_001) {
    fs.writeFileSync(box.file, whole.subarray(0, length));
    const { files } = await box.salvage();
    expect(files).toBeGreaterThanOrEqual(fewest);
    fewest = files;
    if (length < MIB) continue;
    spoil(box.file, length >> 1);
    expect((await box.salvage()).files).toBeGreaterThan(0);
  }
  expect(fewest).toBeGreaterThan(120);
});

test("in a snapshot of one chunk, where nothing is authentic after a wrong byte, the hashes decide and nothing is verified", async () => {
  const box = stockedStore();
  const path = box.worktree("one");
  const work = fingerprint(path, { filesOnly: true }).files;
  const { file, storedBytes } = await box.archive(path);
  expect(storedBytes).toBeLessThan(65_536);
  for (let position = 1000; position < storedBytes; position += position < 5000 || position > 40_000 ? 701 : 17_000) {
    spoil(file, position);
    const to = join(box.root, `out${position}`);
    const { files, unverified, checkouts } = await box.archiver.salvage({ workspace: "one", to });
    const found = Object.entries(fingerprint(to, { filesOnly: true }).files);
    expect(files).toBeGreaterThan(0);
    expect([unverified.length, checkouts]).toEqual([files, []]);
    for (const [name, { sha1 }] of found) if (work[name]) expect(sha1, `${name} at ${position}`).toBe(work[name].sha1);
    spoil(file, position);
  }
});

test("a lone file whose start is spoiled needs a place, and gives the rest", async () => {
  const box = await archived();
  const workspace = join(box.root, "lone.age");
  fs.renameSync(box.file, workspace);
  fs.rmSync(box.store, { recursive: true });
  spoil(workspace, 300, 100);
  await expect(box.archiver.salvage({ workspace })).rejects.toMatchObject({ code: "USAGE" });
  expect(await box.salvage({ workspace })).toMatchObject({
    by: "tar-headers",
    workspaceId: undefined,
    lostWork: [],
    missing: [],
  });
});

test("a layer that is cut, and then missing, costs only its files", async () => {
  const box = await archived("a");
  cut(box.layers()[0], 4.5 * MIB);
  const { lost, missing } = await box.salvage();
  expect([lost.sort(), missing.length]).toEqual([missing, 5]);
  fs.rmSync(box.layers()[0]);
  expect((await box.salvage()).missing).toEqual(
    Object.keys(box.work)
      .filter((name) => /node_modules\/.*\//.test(name))
      .map((name) => name.slice(2))
      .sort(),
  );
});

test("if nothing can be saved it fails, and leaves nothing", async () => {
  const box = await archived();
  for (const length of [1000, 100, 0]) {
    fs.truncateSync(box.file, length);
    const { status, stderr } = box.run("ws-unarchive", ["one", "--partial", "--to", "new/place"]);
    expect([status, fs.existsSync(join(box.root, "new"))], stderr).toEqual([6, false]);
    expect(stderr).toContain("nothing could be saved");
  }
});

test("no header leads outside the target or through a link", async () => {
  const box = stockedStore();
  await box.archive(box.worktree("one"));
  const outside = join(box.root, "outside");
  box.sh("mkdir outside; echo mine >outside/mine", box.root);
  const untouched = fingerprint(outside);
  const file = (path, more) => ({ ...blankEntry(path, "file"), size: more ? 0 : 1, ...more });
  const members = [
    file("files/door", { type: "symlink", target: outside }),
    file("files/window", { type: "symlink", target: join(outside, "mine") }),
    file("files/door", { type: "folder", mode: 0o777 }),
    ...["files/door/new", "files/window", "files/../outside/new", join(outside, "new"), "other"].map((path) =>
      file(path),
    ),
    file("files/hard", { link: "files/door/mine" }),
    file("files/hard2", { link: "../outside/mine" }),
    file("files/.git", { type: "symlink", target: outside }),
    file("git/0/pack.000000"),
    file("files/fine"),
    file("files/fine/below"),
  ];
  const workspace = join(box.root, "odd.age");
  const seal = await (await keyForReading({ identity: box.identity })).seal();
  const manifest = { format: 1, kind: "snapshot", createdAt: new Date().toISOString() };
  await SnapshotWriter.write(workspace, { seal, manifest, work: { pool: new Pool("", entryWire) } }, async (writer) => {
    for (const member of members) await writer.addFrames(writer.memberFrames(member, (into) => void into.fill("x")));
    return [];
  });
  const { path, lost } = await box.archiver.salvage({ workspace, to: join(box.root, "out") });
  expect(fs.readdirSync(path).sort()).toEqual([".git", "door", "fine", "window"]);
  expect(lost).toEqual(expect.arrayContaining(["door/new", "hard", "hard2", "fine/below"]));
  expect([fingerprint(outside), fs.statSync(join(outside, "mine")).nlink]).toEqual([untouched, 1]);
});
