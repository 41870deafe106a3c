// How much is read is taken from the kernel's count for this process, which includes its threads. The packages
// compress to almost nothing, so that reading a layer does not count for much.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { SnapshotWriter } from "../../../src/snapshot/writer.js";
import { hasTrueCtime, isInMemory } from "../../../src/system/platform/disks.js";
import { canUseXattrs, readXattrs, writeXattrs } from "../../../src/system/platform/xattrs.js";
import { fingerprint } from "../../support/fingerprint.js";
import { archiverOf, noticeOf } from "../../support/library.js";
import { lacks } from "../../support/programs.js";
import { sandbox } from "../../support/sandbox.js";
import { spoil } from "../../support/upkeep.js";

const MIB = 1 << 20;
const testHere = test.skipIf(!fs.existsSync("/proc/self/io") || !hasTrueCtime(process.env.TMPDIR ?? "/tmp"));

/** A write that is too close to its reading is not remembered. */
const letTimesSettle = () => sleep(80);

/** 24 MiB of packages, and 8 MiB of tracked files. */
async function stocked() {
  const box = sandbox();
  fs.mkdirSync(join(box.ws, "node_modules"));
  for (let n = 0; n < 24; n++) fs.writeFileSync(join(box.ws, `node_modules/${n}`), Buffer.alloc(MIB, `package ${n}`));
  for (let n = 0; n < 8; n++) fs.writeFileSync(join(box.ws, `lib/${n}`), Buffer.alloc(MIB, `asset ${n}`));
  box.sh("touch -d 2020-01-01 lib/*; save");
  await letTimesSettle();
  const archiver = archiverOf(box);
  const options = { path: box.ws, workspaceId: "w" };
  return { ...box, archiver, options, checkpoint: () => archiver.archive({ ...options, keep: true, ifChanged: true }) };
}

/** The result of an action, with the MiB that it read. */
async function measured(action) {
  const count = () => Number(/rchar: (\d+)/.exec(fs.readFileSync("/proc/self/io", "utf8"))[1]);
  const before = count();
  return { ...(await action()), read: (count() - before) / MIB };
}

const editKeepingTimes = (file) =>
  `cp -p ${file} old; printf X | dd of=${file} conv=notrunc status=none; touch -r old ${file}; rm old`;

testHere("further checkpoints read only what changed, an edit that keeps size and mtime included", async () => {
  const box = await stocked();
  expect((await measured(box.checkpoint)).read).toBeGreaterThan(32);
  const unchanged = await measured(box.checkpoint);
  expect([unchanged.status, unchanged.read < 6]).toEqual(["unchanged", true]);
  box.sh(editKeepingTimes("node_modules/3"));
  const edited = await measured(box.checkpoint);
  expect([edited.status, edited.read < 8]).toEqual(["captured", true]);

  const work = fingerprint(box.ws);
  expect((await measured(() => box.archiver.archive(box.options))).read).toBeGreaterThan(32);
  await box.archiver.unarchive({ workspace: "w" });
  expect(fingerprint(box.ws)).toEqual(work);
});

testHere.each([
  ["a rename", "mv lib/0 lib/zero"],
  ["a folder's mode", "chmod 700 node_modules"],
  ["a new empty folder in git's directory", 'mkdir "$(git rev-parse --git-dir)/rebase-merge"'],
  ["a staged change", "git rm -q --cached lib/1"],
])("times that have not moved tell of no change, but %s is one", async (_, change) => {
  const box = await stocked();
  await box.checkpoint();
  box.sh("git status");
  expect((await box.checkpoint()).status).toBe("unchanged");
  box.sh(change);
  await letTimesSettle();
  expect((await box.checkpoint()).status).toBe("captured");
});

testHere.skipIf(!canUseXattrs())(
  "attributes are taken over from the last checkpoint, and read where they may differ",
  async () => {
    const box = await stocked();
    const set = (file, value) => writeXattrs(join(box.ws, file), [["user.note", btoa(value)]]);
    set("lib/0", "old");
    await letTimesSettle();
    await box.checkpoint();
    set("lib/1", "new");
    expect((await box.checkpoint()).status).toBe("captured");
    const { path } = await box.archiver.unarchive({ workspace: "w", to: join(box.root, "copy"), filesOnly: true });
    expect(["lib/0", "lib/1"].map((file) => atob(readXattrs(join(path, file))[0][1]))).toEqual(["old", "new"]);
  },
);

testHere("whatever is removed or replaced is read first, and so is what a script may remove", async () => {
  const box = await stocked();
  await box.checkpoint();
  const calls = [
    () => box.archiver.unarchive({ workspace: "w", inPlace: true }),
    () => box.archiver.archive({ ...box.options, keep: true }),
    () => box.archiver.capture(box.options),
    () => box.archiver.release({ workspaceId: "w" }),
  ];
  box.sh("echo more >>lib/0");
  for (const call of calls) expect((await measured(call)).read).toBeGreaterThan(32);
  expect(fs.existsSync(box.ws)).toBe(false);
});

testHere("going back reads all work and all that it replaces, and no installed file that stays", async () => {
  const box = await stocked();
  box.sh("mkdir node_modules/p; mv node_modules/[0-9]* node_modules/p; echo {} >node_modules/p/package.json");
  box.sh("touch node_modules/p/*; touch node_modules/.package-lock.json");
  await letTimesSettle();
  await box.checkpoint();
  const work = fingerprint(box.ws);
  box.sh(`${editKeepingTimes("node_modules/p/3")}; echo more >>lib/0`);
  const { read } = await measured(() => box.archiver.unarchive({ workspace: "w", inPlace: true }));
  expect([read > 8, read < 24]).toEqual([true, true]);
  expect(fingerprint(box.ws).files).toEqual(work.files);
});

testHere("a write through a mapping that was open at the last checkpoint is saved", async () => {
  const box = await stocked();
  const script = `import mmap, sys
with open("node_modules/7", "r+b") as file: view = mmap.mmap(file.fileno(), 0)
for line in sys.stdin: view[0:3] = line[:3].encode(); print(flush=True)`;
  const child = spawn("python3", ["-c", script], { cwd: box.ws });
  onTestFinished(() => void child.kill());
  for (const text of ["one", "two"]) {
    child.stdin.write(`${text}\n`);
    await once(child.stdout, "data");
    await letTimesSettle();
    expect((await box.checkpoint()).status).toBe("captured");
    const { content } = await box.archiver.cat({ workspace: "w", file: "node_modules/7" });
    expect(Buffer.from(content).toString("latin1", 0, 3)).toBe(text);
  }
});

testHere("a damaged layer is never taken for proof that nothing needs saving", async () => {
  const box = await stocked();
  await box.checkpoint();
  const layer = join(box.store, "shared", fs.readdirSync(join(box.store, "shared"))[0]);
  spoil(layer, 1000);
  expect(noticeOf(await box.checkpoint(), "layer-damaged")).toBeDefined();
  fs.rmSync(layer);
  await box.archiver.unarchive({ workspace: "w", to: join(box.root, "copy"), filesOnly: true });
  box.sh('diff -r -x .git . "$ROOT/copy"');
});

test("with a locked key, only a change or a damaged snapshot leads to a new checkpoint", async () => {
  const box = await stocked();
  const first = await box.checkpoint();
  await box.archiver.protectKey({ newPassphrase: "correct horse battery" });
  const locked = () => archiverOf(box).archive({ ...box.options, keep: true, ifChanged: true });
  expect(await locked()).toMatchObject({ status: "unchanged", snapshotId: first.snapshotId });
  box.sh(editKeepingTimes("node_modules/3"));
  const second = await locked();
  box.sh("git status");
  expect([second.status, (await locked()).status]).toEqual(["captured", "unchanged"]);
  spoil(second.file, 1000);
  expect((await locked()).status).toBe("captured");
});

testHere("a sound layer under another's name is not taken for that one", async () => {
  const box = sandbox();
  const archiver = archiverOf(box);
  const checkpoint = () => archiver.archive({ path: box.ws, keep: true, ifChanged: true });
  box.sh("mkdir node_modules; truncate -s 16M node_modules/blank");
  await checkpoint();
  box.sh("cp $ROOT/store/shared/* $ROOT/first; rm $ROOT/store/shared/*; echo more >>node_modules/blank");
  await letTimesSettle();
  await checkpoint();
  box.sh("cp $ROOT/first $ROOT/store/shared/*");
  expect((await checkpoint()).status).toBe("captured");
});

testHere("nor is one that does not state its id, after another workspace has verified it there", async () => {
  const { write } = SnapshotWriter;
  const asReleased = vi
    .spyOn(SnapshotWriter, "write")
    .mockImplementation((file, to, add) => write(file, { ...to, manifest: { ...to.manifest, layer: undefined } }, add));
  onTestFinished(() => asReleased.mockRestore());
  const box = sandbox();
  const archiver = archiverOf(box);
  const checkpoint = (path) => archiver.archive({ path, keep: true, ifChanged: true });
  box.sh("mkdir node_modules; truncate -s 16M node_modules/blank");
  box.sh("git worktree add -q $ROOT/other; cp -r node_modules $ROOT/other");
  await checkpoint(box.ws);
  box.sh("cp $ROOT/store/shared/* $ROOT/first; rm $ROOT/store/shared/*; echo more >>node_modules/blank");
  await letTimesSettle();
  await checkpoint(box.ws);
  box.sh("cp $ROOT/first $ROOT/store/shared/*");
  await checkpoint(join(box.root, "other"));
  expect(fs.readdirSync(join(box.root, "store/shared"))).toHaveLength(1);
  expect((await checkpoint(box.ws)).status).toBe("captured");
});

const WRITE_THROUGH_MAPPING = `import mmap, sys
with open(sys.argv[1], "r+b") as file, mmap.mmap(file.fileno(), 0) as memory: memory[0] = memory[0] ^ 1`;

test.skipIf(!isInMemory("/dev/shm") || lacks("python3"))(
  "where a write need not move times, each file is read once more before it is deleted",
  async () => {
    const box = sandbox();
    const around = fs.mkdtempSync("/dev/shm/ws-test-");
    onTestFinished(() => fs.rmSync(around, { recursive: true }));
    box.sh(`mkdir ${around}/task; echo draft >${around}/task/plan`);
    await letTimesSettle();
    let file = "";
    function onProgress({ phase }) {
      if (phase !== "remove" || file) return;
      file = join(around, fs.readdirSync(around)[0], "plan");
      execFileSync("python3", ["-c", WRITE_THROUGH_MAPPING, file]);
    }
    const { leftovers } = await archiverOf(box).archive({ path: `${around}/task`, plain: true, onProgress });
    expect(leftovers).toEqual([file]);
    expect(fs.readFileSync(file, "utf8")).toBe("eraft\n");
  },
);

testHere("what is staged between the walk and the reading of git's state is in the checkpoint", async () => {
  const box = sandbox();
  box.sh("head -c 40000 /dev/urandom >asset; mkdir many; touch many/file-{1..600}; git add many");
  await letTimesSettle();
  const checkpoint = (env) => JSON.parse(box.run("ws-archive", ["checkpoint", box.ws, "--json"], { env }).stdout);
  const { workspaceId } = checkpoint();
  // The first question about this checkout's commits comes after the walk, and before the index is read.
  const git = box.sh("command -v git");
  const stage = `mkdir ${box.root}/once 2>/dev/null && env -i ${git} -C ${box.ws} add asset`;
  fs.mkdirSync(`${box.root}/bin`);
  const script = `#!/bin/sh\ncase "$*" in *cat-file*) ${stage};; esac\nexec ${git} "$@"\n`;
  fs.writeFileSync(`${box.root}/bin/git`, script, { mode: 0o755 });
  checkpoint({ PATH: `${box.root}/bin:${process.env.PATH}` });
  checkpoint();
  const { path } = await archiverOf(box).unarchive({ workspace: workspaceId, to: `${box.root}/copy` });
  expect(box.sh("git status --short asset", path)).toBe("A  asset");
});
