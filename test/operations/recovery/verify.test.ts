import * as fs from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createArchiver } from "../../../src/index.js";
import { writeOffload } from "../../../src/store/markers.js";
import { cut, MIB, noise, spoil, stockedStore } from "../../support/upkeep.js";

const problemsOf = ({ snapshots }) =>
  Object.fromEntries(snapshots.map(({ workspaceId, problem }) => [workspaceId, problem?.code]));

test("a wrong byte is found wherever it is, also among headers that no restore reads", async () => {
  const box = stockedStore();
  const path = box.worktree("one");
  // Their frames hold no content, and their names do not compress.
  fs.mkdirSync(join(path, "empty"));
  for (let index = 0; index < 4000; index++)
    fs.writeFileSync(join(path, "empty", noise(index, 60).toString("base64url")), "");
  const { file } = await box.archive(path);
  const { size } = fs.statSync(file);
  expect((await box.archiver.verify()).status).toBe("intact");
  for (const position of [
    0,
    150,
    size - 1,
    ...Array.from({ length: size >> 16 }, (_, index) => (index << 16) + 1000),
  ]) {
    spoil(file, position);
    expect((await box.archiver.verify()).status, `byte ${position}`).toBe("damaged");
    spoil(file, position);
  }
});

test("it goes on past damage, names the files, and exits as damaged", async () => {
  const box = stockedStore();
  cut((await box.archive(box.worktree("cut"))).file, 20);
  const path = box.worktree("flipped");
  fs.writeFileSync(join(path, "large"), noise(1, 5 * MIB));
  spoil((await box.archive(path)).file, 3 * MIB);
  fs.rmSync((await box.archive(box.worktree("missing"))).file);
  const good = await box.archive(box.worktree("good"));

  const { status, stdout, stderr } = box.run("ws-archive", ["verify", "--json"]);
  const result = JSON.parse(stdout);
  expect(status).toBe(6);
  expect(stderr).toMatch(/damage in cut, flipped, missing\nhint: .*--partial/);
  expect(problemsOf(result)).toEqual({ cut: "DAMAGED", flipped: "DAMAGED", good: undefined, missing: "DAMAGED" });
  expect(result.snapshots[1]).toMatchObject({ lostFiles: 1, lostPaths: ["large"] });
  for (const name of ["good", good.path, good.file])
    expect(box.json("ws-archive", ["verify", name]).snapshots).toHaveLength(1);
  expect(box.run("ws-archive", ["verify", "flipped"]).stdout).toMatch(
    /^damaged +flipped 0001-.*corrupt\n {2}1 file does not read back: large\n/,
  );
});

test("it says whether the repository has the base", async () => {
  const box = stockedStore();
  await box.archive(box.worktree("one"));
  const base = box.sh("git rev-parse main", box.repo);
  const bases = async () => (await box.archiver.verify()).snapshots[0].bases;
  expect(await bases()).toEqual([{ repository: join(box.repo, ".git"), base, status: "present" }]);
  fs.rmSync(box.repo, { recursive: true });
  expect(await bases()).toMatchObject([{ status: "repository-missing" }]);
  box.sh('git init -q "$REPO"', box.root);
  expect(await bases()).toMatchObject([{ status: "base-missing" }]);
  expect(box.run("ws-archive", ["verify"])).toMatchObject({
    status: 0,
    stdout: expect.stringContaining("lacks the base"),
  });
});

test("an offloaded snapshot is not missing, and not passed off as verified", async () => {
  const box = stockedStore();
  const { file, snapshotId } = await box.archive(box.worktree("one"));
  await writeOffload(box.store, "one", snapshotId, { remote: `${box.root}/unplugged`, size: 1, record: {} });
  fs.rmSync(file);
  expect(await box.archiver.verify()).toMatchObject({ snapshots: [], notices: [{ code: "offloaded-unverified" }] });
  await expect(box.archiver.salvage({ workspace: "one" })).rejects.toThrow("unplugged");
});

test("another key is no damage, and no key is an error", async () => {
  const box = stockedStore();
  await box.archive(box.worktree("one"));
  const identity = join(box.root, "other.txt");
  expect(box.run("ws-archive", ["verify", "--identity", identity]).stderr).toContain("other.txt");
  await createArchiver({ ...box.where, store: join(box.root, "other"), identity }).archive({
    path: box.worktree("two"),
  });
  const { status, stdout } = box.run("ws-archive", ["verify", "--json", "--identity", identity]);
  expect([status, JSON.parse(stdout).status, problemsOf(JSON.parse(stdout))]).toEqual([
    5,
    "unverified",
    { one: "KEY_MISMATCH" },
  ]);
});
