// The disk that release 0.2.0 left. Its journals name absolute paths, so it is unpacked where it was made.

import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { join } from "node:path";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { describeCheckout } from "../../fixtures/format-1/describe.mjs";
import { readWorkspaces, updateWorkspace } from "../../src/store/records.js";
import * as seam from "../../src/system/fs.js";
import { archiverOf, failureOf, noticeOf } from "../support/library.js";
import { PROJECT } from "../support/sandbox.js";

const ROOT = "/tmp/ws-archive-release-0.2.0";
const STORE = `${ROOT}/store`;
const archiver = archiverOf({ store: STORE, identity: `${ROOT}/test-key.txt` });
const removeDisk = () => fs.rmSync(ROOT, { recursive: true, force: true });
const seen = (name) => JSON.parse(fs.readFileSync(`${ROOT}/seen/${name}.json`, "utf8"));
const inStore = (pattern) => fs.readdirSync(STORE, { recursive: true }).filter((name) => pattern.test(name));
const now = (name) => describeCheckout(`${ROOT}/trees/${name}`);
const textOf = async (options) => Buffer.from((await archiver.cat({ ...options, file: "plan.md" })).content).toString();

beforeEach(() => {
  removeDisk();
  fs.mkdirSync(ROOT);
  execFileSync("tar", ["-xpzf", join(PROJECT, "fixtures/release-0.2.0/disk.tar.gz"), "--no-same-owner", "-C", ROOT]);
  // Records and journals know a folder by its inode and birth time, which tar cannot bring back.
  const ids = new Map(
    Object.entries(seen("folder-ids")).map(([path, id]) => {
      const { ino, birthtimeNs } = fs.lstatSync(join(ROOT, path), { bigint: true });
      return [id, `${ino}-${birthtimeNs}`];
    }),
  );
  for (const file of inStore(/\.json$/).map((name) => join(STORE, name))) {
    const text = fs.readFileSync(file, "utf8");
    fs.writeFileSync(
      file,
      text.replace(/\d+-\d{19}/g, (id) => ids.get(id) ?? id),
    );
  }
});
afterEach(removeDisk);

test("its checkpoints verify, and its undo snapshot is chosen only by name", async () => {
  expect(await archiver.verify()).toMatchObject({ status: "intact", layers: { length: 1 } });
  expect(await textOf({ workspace: "history", snapshot: "2" })).toBe("second plan\n");
  expect(await textOf({ workspace: "history" })).toBe("plan\n");
  await archiver.unarchive({ workspace: "history", snapshot: "3", inPlace: true });
  expect(now("history").files["plan.md"]).toEqual(seen("undo").files["plan.md"]);
  expect(await textOf({ workspace: "history", snapshot: "4" })).toBe("plan\n");
});

test("its slimmed snapshot keeps its pin, and gives all but the packages", async () => {
  expect(await failureOf(archiver.forget({ workspace: "slimmed" }))).toMatchObject({ code: "PINNED" });
  await archiver.unarchive({ workspace: "slimmed" });
  const { files, ...git } = seen("slimmed");
  const work = Object.entries(files).filter(([name]) => !name.startsWith("node_modules"));
  expect(now("slimmed")).toEqual({ ...git, files: Object.fromEntries(work) });
});

test("its offloaded snapshot outlasts a prune and comes back, and its remote copies are known", async () => {
  await archiver.prune({ olderThanMs: 0 });
  await archiver.unarchive({ workspace: "offloaded" });
  expect(now("offloaded")).toEqual(seen("offloaded"));
  expect(noticeOf(await archiver.forget({ workspace: "offloaded" }), "remote-copies").paths).toHaveLength(2);
});

test("its forget that was killed is finished by the next deletion", async () => {
  const [snapshotId] = inStore(/forgotten\/.*\.deleting$/)[0].match(/\d{4}-\w{8}/);
  const ref = `${ROOT}/repo/.git/refs/ws-archive/${snapshotId}`;
  expect(fs.existsSync(ref)).toBe(true);
  await archiver.prune();
  expect([fs.existsSync(ref), inStore(/forgotten/)]).toEqual([false, ["records/forgotten.json"]]);
});

test("it moves to the present layout as it is used, and knows the same after a kill at any step", async () => {
  const known = async () => (await readWorkspaces(STORE)).map((workspace) => ({ ...workspace, bridges: undefined }));
  const before = await known();
  const saved = `${ROOT}/saved`;
  fs.cpSync(STORE, saved, { recursive: true });
  let kills = 0;
  // A call that throws, with every later one failing too, leaves on disk what a kill would.
  for (let survives = false; !survives; kills++) {
    fs.rmSync(STORE, { recursive: true });
    fs.cpSync(saved, STORE, { recursive: true });
    let left = kills;
    for (const name of ["mkdirs", "open", "writeAll", "rename", "unlink", "rmdirIfEmpty"]) {
      const real = { ...seam }[name];
      vi.spyOn(seam, name).mockImplementation((...args) => {
        if (left-- <= 0) throw new Error("killed");
        return real(...args);
      });
    }
    const move = async () => {
      for (const id of ["history", "forgotten", "offloaded"]) await updateWorkspace(STORE, id, () => undefined);
    };
    await move().catch(() => undefined);
    survives = left >= 0;
    vi.restoreAllMocks();
    expect(await known()).toEqual(before);
  }
  expect(kills).toBeGreaterThan(20);
  expect(inStore(/^workspaces\/slimmed\/record/)).toHaveLength(1);
  await archiver.prune();
  expect(inStore(/record\.json|\.(copies|deleting|bin)$|^(claims|projects)/)).toEqual([]);
  expect(inStore(/^cache\/.*\.json$/)).toHaveLength(1);
});

test.each(["capturing", "fencing", "releasing", "clearing", "unpacking", "placing"])(
  "its operation that was killed while %s is recovered",
  async (name) => {
    expect(inStore(/^journals\//)).toHaveLength(7);
    if (name === "capturing") await archiver.archive({ path: `${ROOT}/trees/${name}`, workspaceId: name });
    await archiver.unarchive({ workspace: name });
    expect(now(name)).toEqual(seen(name));
    expect(inStore(/^journals\//)).toHaveLength(6);
    expect(fs.existsSync(`${ROOT}/repo/.git/worktrees/${name}/locked`)).toBe(false);
  },
);

test("its going back that was killed half way can be run again, and the state before it is kept", async () => {
  await archiver.unarchive({ workspace: "replacing", snapshot: "1", inPlace: true });
  expect(now("replacing")).toEqual(seen("replacing"));
  expect(await textOf({ workspace: "replacing", snapshot: "2" })).toBe("newer\n");
  expect(inStore(/^journals\//)).toHaveLength(6);
});
