import { spawnSync } from "node:child_process";
import * as fs from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { createArchiver } from "../../src/index.js";
import { generateKey } from "../../src/keys/age.js";
import { journalFile, writeJournal } from "../../src/store/journal.js";
import { freeSpace } from "../../src/system/fs.js";
import { fingerprint } from "../support/fingerprint.js";
import { codesOf, cut, MIB, noise, spoil, stockedStore } from "../support/upkeep.js";

vi.mock("../../src/system/fs.js", async (original) => {
  const real = await original<typeof import("../../src/system/fs.js")>();
  return { ...real, freeSpace: vi.fn(real.freeSpace) };
});

/** Packages of one MiB of noise each, and enough zeros for them to go into a layer. */
function withPackages(box, name, packages) {
  const path = box.worktree(name);
  box.sh("mkdir node_modules; truncate -s 16M node_modules/blank", path);
  for (const seed of packages) fs.writeFileSync(join(path, "node_modules", seed), noise(seed, MIB));
  return path;
}

const mibOfLayers = (box) => Math.round(box.layers().reduce((sum, file) => sum + fs.statSync(file).size, 0) / MIB);

async function requireRestores(archiver, workspace, path, work) {
  await archiver.unarchive({ workspace });
  expect(fingerprint(path)).toEqual(work);
}

test("a layer that is partly unused shrinks, unless it is held or there is no room", async () => {
  const box = stockedStore();
  const spare = await generateKey();
  fs.writeFileSync(join(box.root, "spare.txt"), spare.secret);
  await box.archiver.addRecipient({ recipient: spare.recipient });
  await box.archive(withPackages(box, "one", "abc"));
  const path = withPackages(box, "two", "a");
  box.sh("ln node_modules/a node_modules/twin", path);
  const work = fingerprint(path);
  const { file, snapshotId } = await box.archive(path);
  await box.archiver.forget({ workspace: "one" });
  const before = box.layers();

  const ids = { token: "00000000", workspaceId: "two", snapshotId };
  await writeJournal(box.store, { phase: "releasing", ...ids, origin: "user", paths: [path] });
  await box.archiver.prune();
  fs.rmSync(journalFile(box.store, path));
  fs.renameSync(file, `${file}.away`);
  await box.archiver.prune();
  fs.renameSync(`${file}.away`, file);
  const cramped = () => box.archiver.prune().then((result) => expect(codesOf(result)).toContain("repack-no-space"));
  await freeSpace.withImplementation(() => MIB, cramped);
  const { repacked } = await box.archiver.prune({ dryRun: true });
  expect([box.layers(), repacked.layers, Math.round(repacked.freedBytes / MIB)]).toEqual([before, 1, 2]);

  // Whichever key does the repack, the same ones open the new files.
  const other = createArchiver({ ...box.where, identity: join(box.root, "spare.txt") });
  expect((await other.prune()).repacked.layers).toBe(1);
  expect(mibOfLayers(box)).toBe(1);
  expect((await other.verify()).status).toBe("intact");
  expect((await box.archiver.prune()).repacked.layers).toBe(0);
  await requireRestores(box.archiver, "two", path, work);
  await box.archive(path);
  expect(box.layers()).toHaveLength(1);
});

test("content that two layers hold is kept once, and copies in a remote stay good", async () => {
  const box = stockedStore();
  const remote = join(box.root, "usb");
  fs.mkdirSync(remote);
  const paths = [withPackages(box, "one", "ab"), withPackages(box, "two", "ac"), withPackages(box, "three", "cd")];
  const works = paths.map((path) => fingerprint(path));
  await box.archive(paths[0]);
  // As for two archives at once, which do not see each other's layer.
  fs.rmSync(join(box.store, "cache"), { recursive: true });
  await box.archive(paths[1]);
  await box.archive(paths[2]);
  await box.archiver.exportKey({ to: join(box.root, "backup.txt") });
  await box.archiver.push({ remote });
  await box.archiver.push({ remote, workspace: "three", offload: true });
  expect(mibOfLayers(box)).toBe(4);
  await box.archiver.prune();
  expect(mibOfLayers(box)).toBe(3);
  await box.archiver.push({ remote });
  await requireRestores(box.archiver, "three", paths[2], works[2]);
  fs.rmSync(box.store, { recursive: true });
  await box.archiver.pull({ remote });
  await requireRestores(box.archiver, "one", paths[0], works[0]);
  await requireRestores(box.archiver, "two", paths[1], works[1]);
});

test("doctor mends a layer from other layers and from a remote, and names what it cannot", async () => {
  const box = stockedStore();
  const remote = join(box.root, "usb");
  fs.mkdirSync(remote);
  const path = withPackages(box, "one", "ab");
  // So many names that the layer's last chunk, which a cut spoils, holds only its entry list.
  for (let index = 0; index < 2100; index++) fs.writeFileSync(join(path, "node_modules", `n${index}`), `${index}`);
  const work = fingerprint(path);
  await box.archive(path);
  const mend = async () => (await box.archiver.doctor({ fix: true })).checks.filter(({ name }) => name === "layers");
  expect(await mend()).toMatchObject([{ status: "ok" }]);
  cut(box.layers()[0], 100);
  await box.archiver.doctor({ fix: true });
  expect((await box.archiver.verify()).status).toBe("intact");
  const [layer] = box.layers();
  spoil(layer, MIB / 2);
  expect(await mend()).toMatchObject([{ status: "problem", message: expect.stringContaining("one") }]);
  expect(box.layers()).toEqual([layer]);

  await box.archive(withPackages(box, "two", "ab"));
  expect(await mend()).toMatchObject([{ status: "fixed" }]);
  expect(box.layers()).not.toContain(layer);

  await box.archiver.push({ remote });
  for (const file of box.layers()) fs.rmSync(file);
  expect((await box.archiver.doctor()).status).toBe("problem");
  expect(await mend()).toMatchObject([{ status: "fixed" }]);
  await requireRestores(box.archiver, "one", path, work);
});

test("slim drops what was installed, what a person names, and nothing else", async () => {
  const box = stockedStore();
  const path = withPackages(box, "one", "ab");
  box.sh(
    `echo fix >node_modules/patch.js; git add -f node_modules/patch.js
    git clone -q "$REMOTE" node_modules/fork; echo secret >node_modules/fork/.env
    mkdir node_modules/p lib/build; truncate -s 16M node_modules/p/addon.node; echo 2 >lib/build/out.o
    ln node_modules/a z-first; ln node_modules/a z-second; ln plan.md node_modules/p/plan
    touch node_modules/.package-lock.json; touch -d '1 minute' node_modules/mine.js`,
    path,
  );
  const work = fingerprint(path);
  await box.archive(path, { keep: true });
  const slim = (options) => box.archiver.slim(options);
  expect(await slim()).toMatchObject({ status: "nothing-to-slim", spared: [{ reason: "checkpoint" }] });
  const { file } = await box.archive(path);
  await box.archiver.pin({ workspace: "one" });
  expect((await slim()).spared).toMatchObject([{ reason: "pinned" }, { reason: "pinned" }]);
  await expect(slim({ workspaces: ["one"] })).rejects.toMatchObject({ code: "PINNED" });
  await box.archiver.unpin({ workspace: "one" });
  await expect(slim({ origin: "agent" })).rejects.toMatchObject({ code: "NOT_ALLOWED" });
  expect((await slim({ olderThanMs: 1e9 })).snapshots).toEqual([]);
  expect((await box.archiver.list()).totals.slimBytes).toBe(fs.statSync(box.layers()[0]).size);

  expect((await slim({ dryRun: true })).snapshots[1]).toMatchObject({ folders: ["node_modules"], files: 6 });
  const exclude = ["build/", "*.md"];
  const named = (await slim({ dryRun: true, exclude })).snapshots.slice(1);
  expect(named).toMatchObject([{ folders: ["node_modules", "lib/build"], files: 7 }]);
  expect((await slim({ only: { snapshots: named }, exclude })).snapshots).toEqual(named);
  expect((await slim({ exclude })).freedBytes).toBeGreaterThan(0.9 * MIB);
  expect([box.layers(), (await slim()).status]).toEqual([[], "nothing-to-slim"]);
  const tar = spawnSync("sh", ["-c", 'age -d -i "$0" "$1" | zstd -d | tar -t', box.identity, file], {
    encoding: "utf8",
  });
  expect([tar.status, tar.stdout]).toEqual([0, expect.stringContaining("files/z-second")]);

  const { notices } = await box.archiver.unarchive({ workspace: "one" });
  expect(notices.map(({ message }) => message).join()).toContain("node_modules");
  expect(box.sh("ls node_modules lib | xargs; stat -c %h z-first; cat node_modules/fork/.env", path)).toBe(
    "lib: code.js node_modules: fork mine.js patch.js\n2\nsecret",
  );
  expect(fs.readFileSync(join(path, "z-second")).equals(noise("a", MIB))).toBe(true);
  const gone = /^\.\/(node_modules\/(a|b|blank|p|\.package-lock\.json)|lib\/build)(\/|$)/;
  const contents = ({ files }) =>
    Object.entries(files).flatMap(([name, { sha1, mode }]) => (gone.test(name) ? [] : [[name, sha1, mode]]));
  expect(contents(fingerprint(path))).toEqual(contents(work));
  const gitState = ({ checkouts }) =>
    JSON.stringify(checkouts)
      .replace(/"! [^"]*",?/g, "")
      .replaceAll(",]", "]");
  expect(gitState(fingerprint(path))).toEqual(gitState(work));
});

test("slim takes nothing of a repository in a dependency folder but its own packages", async () => {
  const box = stockedStore();
  const path = box.worktree("one");
  box.sh(
    `git init -q --bare node_modules/bare.git; cd node_modules
    for folder in hg/{.hg/store/data/{build,.next},build,node_modules} bare.git/.next; do
      mkdir -p $folder; echo source >$folder/make.js
    done; touch hg/node_modules/.package-lock.json`,
    path,
  );
  await box.archive(path);
  const { snapshots } = await box.archiver.slim({ dryRun: true });
  expect(snapshots).toMatchObject([{ folders: ["node_modules/hg/node_modules"], files: 2 }]);
});
