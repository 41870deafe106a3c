// What a checkpoint saves, what it leaves out, and what it costs.
import * as fs from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, onTestFinished, test } from "vitest";
import { createArchiver } from "../../../src/index.js";
import { describeChanges } from "../../../src/report/changes.js";
import { readWorkspace } from "../../../src/store/records.js";
import { fingerprint } from "../../support/fingerprint.js";
import { failureOf } from "../../support/library.js";
import { codesOf, MIB, noise, spoil, stockedStore } from "../../support/upkeep.js";
import { canMount, withMounts } from "../../support/user.js";

const PACKAGES = `mkdir -p node_modules/a; echo {} >node_modules/a/package.json; echo code >node_modules/a/index.js
  echo {} >node_modules/.package-lock.json; find node_modules -exec touch -t 202001010000 {} +`;

function setUp(script = "", config = undefined) {
  const box = stockedStore(config);
  box.sh(script);
  const save = (options) => box.archiver.checkpoint({ path: box.ws, workspaceId: "w", ...options });
  const write = (name, seed, size) => fs.writeFileSync(join(box.ws, name), noise(seed, size));
  function after(edit) {
    box.sh(edit);
    return save();
  }
  async function expectToRestore(path = box.ws) {
    const work = fingerprint(path);
    expect((await box.archiver.verify()).status).toBe("intact");
    fs.rmSync(path, { recursive: true });
    box.sh(
      "[ ! -d repo ] || (cd repo; git worktree prune; git reflog expire --expire=now --all; git gc -q --prune=now)",
      box.root,
    );
    await box.archiver.unarchive({ workspace: "w" });
    expect(fingerprint(path)).toEqual(work);
  }
  return { ...box, save, write, after, expectToRestore };
}

describe("what it saves", () => {
  test("the checkout around a subfolder, once for each change, with an account of that", async () => {
    const box = setUp("mess; mkdir -p build/run1 build/run2; echo 1 >build/run1/a; echo 2 >build/run1/b");
    expect(await box.save({ path: `${box.ws}/lib` })).toMatchObject({
      status: "captured",
      path: box.ws,
      changes: undefined,
    });
    expect(await box.after("git status")).toMatchObject({ status: "unchanged", storedBytes: 0, notices: [] });
    const said = async (edit) => describeChanges((await box.after(edit)).changes);
    expect(await said("rm -r .env build/run1; echo | tee -a app.txt notes.txt >>plan.md")).toBe(
      "deleted .env, build/run1/; changed 3",
    );
    expect(await said("echo CODE >lib/code.js; mkdir new; touch new/{a,b}; rm notes.txt")).toBe(
      "deleted notes.txt; changed lib/code.js; added new/",
    );
    expect(await said("git add plan.md")).toBe("git state");
    expect(await said("touch app.txt")).toBe("no content changed");
    await box.expectToRestore();
  });

  test("no packages, but a file that was written among them by hand; and a new cache is no change", async () => {
    const box = setUp(`${PACKAGES}; echo __pycache__ >>.gitignore`);
    expect((await box.save()).leftOut).toEqual([{ path: `${box.ws}/node_modules`, reason: "disposable" }]);
    expect((await box.after("mkdir __pycache__; touch __pycache__/a.pyc")).status).toBe("unchanged");
    const { changes } = await box.after("echo patched >node_modules/a/index.js");
    expect(describeChanges(changes)).toBe("changed node_modules/a/index.js");
    const kept = await box.archiver.archive({ path: box.ws, keep: true, ifChanged: true });
    expect(kept).toMatchObject({ status: "captured", leftOut: undefined });
    expect((await box.save()).status).toBe("unchanged");
    expect(await box.save({ whole: true })).toMatchObject({ status: "captured", leftOut: undefined });
  });

  test("no huge ignored path, which it names once, and which no release then deletes", async () => {
    const box = setUp("mkdir build; truncate -s 2M build/weights untracked.bin", { hugeGigabytes: 0.001 });
    const first = await box.save();
    expect(first.leftOut).toEqual([{ path: `${box.ws}/build`, reason: "huge" }]);
    expect(codesOf(first)).toEqual(["key-created", "left-out"]);
    await box.save({ whole: true });
    expect((await box.after("echo >>app.txt")).notices).toEqual([]);
    expect((await box.after("truncate -s 2M big.log")).notices).toMatchObject([{ paths: ["big.log"] }]);
    const work = fingerprint(box.ws);
    await box.archiver.release({ workspaceId: "w" });
    await box.archiver.unarchive({ workspace: "w" });
    expect(fingerprint(box.ws)).toEqual(work);
  });

  test("of a main checkout no inner worktree, and other worktrees' commits never fail it", async () => {
    const box = setUp("cd $REPO; git worktree add -q .xum/agent; echo mine >plan.md");
    const commit = ({ phase, files }) => phase === "recheck" && files === 0 && box.sh("echo $RANDOM >>app.txt; save");
    await box.archiver.pin({ workspace: `${box.repo}/.xum/agent` });
    const { leftOut, notices } = await box.save({ path: box.repo, origin: "agent", onProgress: commit });
    expect(leftOut.map(({ path }) => path.slice(box.repo.length))).toEqual(["/.git/worktrees/agent", "/.xum/agent"]);
    expect(codesOf({ notices })).toEqual(["key-created"]);
    const { path } = await box.archiver.unarchive({ workspace: "w", to: `${box.root}/copy` });
    expect(box.sh("git fsck --no-dangling; git status --short", path)).toBe("?? plan.md");
  });

  test("from a submodule its superproject, and from one root all of a workspace's", async () => {
    const box = setUp("git -c protocol.file.allow=always submodule -q add $REMOTE sub; git worktree add -q ../second");
    const paths = [box.ws, `${box.root}/trees/second`];
    expect((await box.save({ path: `${box.ws}/sub/lib` })).paths).toEqual([box.ws]);
    await box.archiver.capture({ path: paths[0], extraPaths: [paths[1]], workspaceId: "w" });
    box.sh("echo >>../second/app.txt");
    expect(await box.archiver.checkpoint({ path: paths[1] })).toMatchObject({
      status: "captured",
      workspaceId: "w",
      paths,
    });
  });

  test("nothing, and makes no store, outside a checkout", async () => {
    const box = setUp();
    expect(await failureOf(box.save({ path: box.home }))).toMatchObject({ code: "NOT_A_CHECKOUT" });
    expect(await failureOf(box.save({ path: `${box.ws}/none` }))).toMatchObject({ code: "NO_SUCH_PATH" });
    expect(fs.existsSync(box.store)).toBe(false);
  });
});

describe("what it costs", () => {
  test("large content is stored once: kept, moved, or back after many checkpoints", async () => {
    const box = setUp("mkdir build");
    box.write("build/first", "first", 400_000);
    box.sh("mv build/first $ROOT");
    await box.save();
    await box.after("cp $ROOT/first build");
    box.sh("rm build/first");
    for (let turn = 0; turn < 12; turn++) {
      box.write(`build/${turn}`, turn, 300_000);
      expect((await box.save()).storedBytes).toBeLessThan(330_000);
    }
    expect((await box.after("mv $ROOT/first build/back; mv build/3 three; touch build/*")).storedBytes).toBeLessThan(
      30_000,
    );
    await box.expectToRestore();
  });

  test("but an archive holds its own work, also when it follows a checkpoint that shared it", async () => {
    const box = setUp();
    box.write("thesis", "thesis", MIB);
    await box.archiver.capture({ path: box.ws, workspaceId: "w", ifChanged: true });
    const work = fingerprint(box.ws);
    await box.archiver.release({ workspaceId: "w" });
    for (const layer of box.layers()) fs.rmSync(layer);
    await box.archiver.unarchive({ workspace: "w" });
    expect(fingerprint(box.ws)).toEqual(work);
  });

  test.for([200_000, 2 * MIB])(
    "a file of %i bytes that is open for writing and at rest is stored once",
    async (size) => {
      const box = setUp();
      box.write("database", "database", size);
      const fd = fs.openSync(join(box.ws, "database"), "r+");
      onTestFinished(() => fs.closeSync(fd));
      await sleep(200);
      await box.save();
      expect((await box.after("echo >>app.txt")).storedBytes).toBeLessThan(30_000);
    },
  );

  test("so is all that a whole one saves, and each still reads every file", async () => {
    const box = setUp("mkdir build", { hugeGigabytes: 0.001 });
    box.write("build/weights", "weights", 2 * MIB);
    expect((await box.save({ whole: true })).storedBytes).toBeGreaterThan(2 * MIB);
    await box.after("echo >>app.txt");
    expect((await box.save({ whole: true })).storedBytes).toBeLessThan(30_000);
    box.sh("cp -p build/weights $ROOT; echo x 1<>build/weights; touch -r $ROOT/weights build/weights");
    await box.save({ whole: true });
    await box.expectToRestore();
  });

  test("many small turns leave a checkpoint resting on few layers", async () => {
    const box = setUp();
    for (let turn = 0; turn < 28; turn++) {
      box.write(`file-${turn}`, turn, 33_000);
      await box.save();
    }
    const { snapshots } = readWorkspace(box.store, "w");
    expect(snapshots.at(-1).layers.length).toBeLessThan(10);
    await box.expectToRestore();
  });

  test("a large file in an unpushed commit is not stored again with the next commit", async () => {
    const box = setUp();
    box.write("asset", "asset", 4 * MIB);
    await box.after("save");
    for (const edit of ["echo 1 >>app.txt", "save", "mess"])
      expect((await box.after(edit)).storedBytes).toBeLessThan(150_000);
    await box.expectToRestore();
  });

  test("with no remote, the default branch gives the base, and one ref holds it", async () => {
    const box = setUp("cd $REPO; head -c 2M /dev/urandom >old; save; git rm -q old; save; git remote remove origin");
    for (const edit of ["git merge -q main", "mess", "save"])
      expect((await box.after(edit)).storedBytes).toBeLessThan(150_000);
    expect(box.sh("git for-each-ref refs/ws-archive").split("\n")).toHaveLength(1);
    await box.expectToRestore();
  });

  test("but such a checkpoint does not stand in for a snapshot that holds all history", async () => {
    const box = setUp("git remote remove origin");
    await sleep(80);
    await box.save();
    expect((await box.archiver.archive({ path: box.ws, keep: true, ifChanged: true })).status).toBe("captured");
    expect((await box.save()).status).toBe("unchanged");
  });

  test("one that finds no change puts back the ref that holds the last one's base", async () => {
    const box = setUp();
    await box.save();
    const refs = box.sh("git for-each-ref refs/ws-archive");
    const { status } = await box.after("git update-ref -d $(git for-each-ref --format='%(refname)' refs/ws-archive)");
    expect([status, refs]).toEqual(["unchanged", expect.stringContaining("refs/ws-archive/")]);
    expect(box.sh("git for-each-ref refs/ws-archive")).toBe(refs);
  });

  test("a layer that was spoiled since the last checkpoint is not built on", async () => {
    const box = setUp();
    box.write("asset", "asset", MIB);
    await box.save();
    const [spoiled] = box.layers();
    spoil(spoiled, 5000);
    expect(codesOf(await box.after("echo >>app.txt"))).toEqual(["layer-damaged"]);
    await box.archiver.forget({ workspace: "w", snapshot: "1" });
    await box.expectToRestore();
  });

  test("with a locked key, none if nothing changed, and otherwise a whole one that says why", async () => {
    const box = setUp();
    box.write("asset", "asset", MIB);
    await box.save();
    await box.archiver.protectKey({ newPassphrase: "correct horse" });
    const save = () => createArchiver(box.where).checkpoint({ path: box.ws });
    expect((await save()).status).toBe("unchanged");
    box.sh("echo >>app.txt");
    expect(codesOf(await save())).toEqual(["stored-whole"]);
  });

  test.skipIf(!canMount)("it stops while the disk still has room", () => {
    const box = setUp();
    box.write("asset", "asset", 9.5 * MIB);
    const run = withMounts(box, "mkdir -p store; mount -t tmpfs -o size=10m,mode=700 none store");
    expect(JSON.parse(run("ws-archive", ["checkpoint", box.ws, "--json"]).stdout).error).toMatchObject({
      code: "NO_ROOM",
    });
  });
});
