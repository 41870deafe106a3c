import { createHash } from "node:crypto";
import nodeFs, * as fs from "node:fs";
import { basename, join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { createArchiver } from "../../../src/index.js";
import { generateKey } from "../../../src/keys/age.js";
import { fingerprint } from "../../support/fingerprint.js";
import { codesOf, cut, MIB, noise, spoil, stockedStore } from "../../support/upkeep.js";

/** Archives a new worktree. `restores` checks that it comes back as it was. */
async function add(box, name, packages, script = "") {
  const path = box.worktree(name, packages);
  box.sh(script, path);
  const work = fingerprint(path);
  const result = await box.archive(path);
  async function restores() {
    await box.archiver.unarchive({ workspace: name });
    expect(fingerprint(path)).toEqual(work);
  }
  return { ...result, restores };
}

/** Counts how often each layer is opened during an action. */
async function countOpenings(action) {
  const spy = vi.spyOn(nodeFs, "openSync");
  onTestFinished(() => spy.mockRestore());
  await action();
  const opened = spy.mock.calls.map(([path]) => String(path)).filter((path) => path.endsWith(".tar.zst.age"));
  spy.mockRestore();
  return opened.map((path) => (path.includes("/shared/") ? "layer" : "snapshot"));
}

describe("sharing", () => {
  test("dependencies are stored once, and a hand edit is just new content", async () => {
    const box = stockedStore();
    const one = await add(box, "one", "a");
    const two = await add(
      box,
      "two",
      "a",
      "chmod 755 node_modules/p1/addon.node; mv node_modules/p2 node_modules/moved",
    );
    expect([one.storedBytes > 18 * MIB, two.storedBytes < 0.1 * MIB, box.layers().length]).toEqual([true, true, 1]);
    const three = await add(
      box,
      "three",
      "a",
      "printf edit | dd of=node_modules/p7/addon.node conv=notrunc status=none",
    );
    expect([three.storedBytes < 1.1 * MIB, box.layers().length]).toEqual([true, 2]);
    for (const workspace of [one, two, three]) await workspace.restores();
  });

  test.for([
    ["a tracked file", "echo mine >node_modules/kept.js; git add -f node_modules/kept.js"],
    ["a repository", "git init -q node_modules/fork"],
  ])("%s in node_modules does not stop the sharing of its packages", async ([, script]) => {
    const box = stockedStore();
    await add(box, "one", "a");
    const two = await add(box, "two", "a", script);
    expect(two.storedBytes).toBeLessThan(0.1 * MIB);
    await two.restores();
  });

  test("no name and no hash can be read without the key", async () => {
    const box = stockedStore();
    await add(box, "one", "a");
    const hash = createHash("sha256").update(noise("a 0", MIB)).digest();
    const names = fs.readdirSync(box.store, { recursive: true });
    const files = names.map((name) => join(box.store, name)).filter((path) => fs.statSync(path).isFile());
    const all = Buffer.concat([Buffer.from(names.join()), ...files.map((path) => fs.readFileSync(path))]);
    expect(all.length).toBeGreaterThan(18 * MIB);
    for (const secret of [
      "node_modules",
      "addon.node",
      "blobs/",
      hash.toString("hex", 0, 8),
      hash.subarray(0, 8),
      noise("a 0", 16),
    ])
      expect(all.includes(secret)).toBe(false);
  });

  test("losing a layer loses no tracked file and nothing outside the listed folders", async () => {
    const box = stockedStore();
    const script =
      "mkdir build; echo mine >build/tracked; git add -f build/tracked; ln node_modules/p1/addon.node linked";
    const { path } = await add(box, "one", "a", script);
    const content = async (file) => Buffer.from((await box.archiver.cat({ workspace: "one", file })).content);
    expect((await content("node_modules/p5/addon.node")).equals(noise("a 5", MIB))).toBe(true);
    await box.archiver.extract({ workspace: "one", patterns: ["node_modules/p6/"], to: join(box.root, "out") });
    expect(fs.readFileSync(join(box.root, "out/node_modules/p6/addon.node")).equals(noise("a 6", MIB))).toBe(true);

    fs.rmSync(box.layers()[0]);
    expect([String(await content("build/tracked")), String(await content(".env"))]).toEqual([
      "mine\n",
      "PASSWORD=swordfish\n",
    ]);
    expect((await content("linked")).equals(noise("a 1", MIB))).toBe(true);
    for (const reading of [
      () => content("node_modules/p5/addon.node"),
      () => box.archiver.unarchive({ workspace: "one" }),
    ])
      await expect(reading()).rejects.toMatchObject({
        code: "DAMAGED",
        message: expect.stringMatching(/layer.*node_modules.*missing/),
      });
    expect(fs.readdirSync(join(path, ".."))).toEqual(["task"]);
  });

  test("too little, or a folder that is not listed, makes no layer", async () => {
    const box = stockedStore();
    await add(box, "small", "a", "rm -r node_modules/p1[0-9]");
    const unlisted = stockedStore({ sharedFolders: ["build"] });
    await add(unlisted, "one", "a");
    expect([box.layers(), unlisted.layers()]).toEqual([[], []]);
    await add(unlisted, "two", "a", "mv node_modules build");
    expect(unlisted.layers()).toHaveLength(1);
  });

  test("shareTracked shares unchanged tracked files, and never changed or staged ones", async () => {
    const box = stockedStore({ shareTracked: true });
    for (let index = 0; index < 18; index++) fs.writeFileSync(join(box.repo, `asset${index}`), noise(index, MIB));
    box.sh("save; git push -q origin main", box.repo);
    await add(box, "one");
    const two = await add(box, "two", undefined, "echo changed >>notes.txt; echo staged >>lib/code.js; git add lib");
    expect([two.storedBytes < 0.1 * MIB, box.layers().length]).toEqual([true, 1]);
    await two.restores();
    fs.rmSync(box.layers()[0]);
    const { lost } = await box.archiver.salvage({ workspace: "two", to: join(box.root, "out") });
    expect(lost.filter((name) => !name.startsWith("asset"))).toEqual([".gitignore"]);
  });

  test("an archive opens no more files as snapshots pile up", async () => {
    const box = stockedStore();
    const path = box.worktree("one", "a");
    const openings = [];
    for (let count = 0; count < 5; count++)
      openings.push(await countOpenings(() => box.archive(path, { keep: true, workspaceId: `w${count}` })));
    expect(openings[1]).toContain("layer");
    expect(openings[4]).toEqual(openings[1]);
  });
});

describe("relying on a layer", () => {
  test.each([
    ["has a wrong byte", (layer) => spoil(layer, 9 * MIB)],
    ["is cut short", (layer) => cut(layer, 20)],
    ["has a spoiled header", (layer) => spoil(layer, 60)],
  ])("one that %s is passed over, and its content stored again", async (_, harm) => {
    const box = stockedStore();
    await add(box, "one", "a");
    const [layer] = box.layers();
    harm(layer);
    const two = await add(box, "two", "a");
    expect(codesOf(two)).toContain("layer-damaged");
    fs.rmSync(layer);
    await two.restores();
  });

  test("one that is damaged between capture and release is found before the checkout goes", async () => {
    const box = stockedStore();
    const path = box.worktree("one", "a");
    const work = fingerprint(path);
    await box.archiver.capture({ path, workspaceId: "one" });
    spoil(box.layers()[0], 9 * MIB);
    await box.archiver.release({ workspaceId: "one" });
    await box.archiver.unarchive({ workspace: "one" });
    expect(fingerprint(path)).toEqual(work);
  });

  test("with a locked key the snapshot is written whole, and no layer is freed", async () => {
    const box = stockedStore();
    await add(box, "one", "a");
    await box.archiver.protectKey({ newPassphrase: "correct horse battery" });
    const path = box.worktree("two", "a");
    const work = fingerprint(path);
    expect((await box.archive(path)).storedBytes).toBeGreaterThan(18 * MIB);
    expect(codesOf(await box.archiver.forget({ workspace: "one" }))).toEqual(["layers-kept"]);
    const unlocked = createArchiver({ ...box.where, passphrase: async () => "correct horse battery" });
    await unlocked.prune();
    expect(box.layers()).toEqual([]);
    await unlocked.unarchive({ workspace: "two" });
    expect(fingerprint(path)).toEqual(work);
  });

  test("one that a recipient who was added by hand cannot open is not reused", async () => {
    const box = stockedStore();
    await add(box, "one", "a");
    const { secret, recipient } = await generateKey();
    const identity = join(box.root, "spare.txt");
    fs.writeFileSync(identity, `${secret}\n`, { mode: 0o600 });
    fs.appendFileSync(`${box.identity}.recipients`, `${recipient}\n`);
    expect(codesOf(await add(box, "two", "a"))).not.toContain("layer-damaged");
    const spare = createArchiver({ ...box.where, identity });
    expect((await spare.verify({ workspace: "two" })).status).toBe("intact");
  });

  test("a new key opens the layers too", async () => {
    const box = stockedStore();
    const one = await add(box, "one", "a");
    const retired = fs.readFileSync(box.identity, "utf8").match(/AGE-SECRET-KEY-\w+/)[0];
    await box.archiver.rotateKey();
    fs.writeFileSync(box.identity, fs.readFileSync(box.identity, "utf8").replace(retired, ""));
    await one.restores();
  });

  test("verify reads a layer once, and blames only the snapshots that need its damaged part", async () => {
    const box = stockedStore();
    await add(box, "one", "a");
    await add(box, "two", "a", "rm -r node_modules/p9");
    expect(await countOpenings(() => box.archiver.verify())).toEqual(["snapshot", "layer", "snapshot"]);
    spoil(box.layers()[0], -MIB / 2);
    expect(await box.archiver.verify()).toMatchObject({
      status: "damaged",
      layers: [{ problem: { code: "DAMAGED" } }],
      snapshots: [{ lostPaths: ["node_modules/p9/addon.node"] }, { problem: undefined }],
    });
  });
});

describe("freeing layers", () => {
  test("a layer goes with the last snapshot that needs it", async () => {
    const box = stockedStore();
    await add(box, "one", "a");
    const two = await add(box, "two", "a");
    const [shared] = box.layers();
    await add(box, "three", "a", "echo edit >>node_modules/p1/LICENSE");
    expect((await box.archiver.forget({ workspace: "one" })).layers).toEqual([]);
    await box.archiver.forget({ workspace: "three" });
    expect(box.layers()).toEqual([shared]);
    await two.restores();
    expect((await box.archiver.prune({ keepLast: 0 })).layers).toMatchObject([
      { id: basename(shared, ".tar.zst.age") },
    ]);
    expect(box.layers()).toEqual([]);
  });

  test.each([
    ["has lost its record", (box) => fs.rmSync(box.recordFile("two"))],
    ["has a record that leaves it out", (box) => box.editRecord("two", ({ snapshots }) => snapshots[0].layers.pop())],
    ["has another name", (_, file) => fs.renameSync(file, file.replace(".tar", " (copy).tar"))],
    [
      "cannot be read and has no record",
      (box, file) => {
        cut(file, 20);
        fs.rmSync(box.recordFile("two"));
      },
    ],
    [
      "is on a disk that is not mounted",
      (box, file) => {
        fs.rmSync(join(file, ".."), { recursive: true });
        fs.symlinkSync(join(box.root, "unmounted"), join(file, ".."));
      },
    ],
  ])("it stays for a snapshot that %s", async (_, change) => {
    const box = stockedStore();
    await box.archive(box.worktree("one", "a"));
    change(box, (await box.archive(box.worktree("two", "a"))).file);
    expect((await box.archiver.forget({ workspace: "one" })).snapshots).toHaveLength(1);
    expect(box.layers()).toHaveLength(1);
  });

  test("a forget waits for an archive that has begun to rely on a layer, and for a restore", async () => {
    const box = stockedStore();
    await add(box, "one", "a");
    const path = box.worktree("two", "a");
    const work = fingerprint(path);
    const forgetting = new Map();
    const forgetAt =
      (wanted, workspace) =>
      ({ phase }) => {
        if (phase === wanted && !forgetting.has(workspace))
          forgetting.set(workspace, createArchiver(box.where).forget({ workspace }));
      };
    await box.archive(path, { onProgress: forgetAt("capture", "one") });
    expect(await forgetting.get("one")).toMatchObject({ status: "deleted", layers: [] });
    await box.archiver.unarchive({ workspace: "two", onProgress: forgetAt("restore", "two") });
    expect((await forgetting.get("two")).layers).toHaveLength(1);
    expect(fingerprint(path)).toEqual(work);
  });
});
