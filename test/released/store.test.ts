// The disk that release 0.1.0 left. Its journals name absolute paths, so it is unpacked where it was made.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeEach, expect, test } from "vitest";
import { describeCheckout } from "../../fixtures/format-1/describe.mjs";
import { archiverOf, failureOf } from "../support/library.js";
import { PROJECT } from "../support/sandbox.js";

const FIXTURE = join(PROJECT, "fixtures/release-0.1.0");
const ROOT = "/tmp/ws-archive-release-0.1.0";
const archiver = archiverOf({ store: `${ROOT}/store`, identity: `${ROOT}/test-key.txt` });
const removeDisk = () => rmSync(ROOT, { recursive: true, force: true });

beforeEach(() => {
  removeDisk();
  mkdirSync(ROOT);
  execFileSync("tar", ["-xpzf", join(FIXTURE, "disk.tar.gz"), "--no-same-owner", "-C", ROOT]);
  // A record knows a checkout by its inode and birth time, which tar cannot bring back.
  const whole = readdirSync(`${ROOT}/trees`).find((name) => existsSync(`${ROOT}/trees/${name}/.git`));
  const { ino, birthtimeNs } = statSync(`${ROOT}/trees/${whole}`, { bigint: true });
  const record = `${ROOT}/store/workspaces/fencing/record.json`;
  writeFileSync(record, readFileSync(record, "utf8").replace(/"\d+-\d{19}"/g, `"${ino}-${birthtimeNs}"`));
});
afterEach(removeDisk);

async function expectToRestore(name) {
  await archiver.unarchive({ workspace: name });
  expect(describeCheckout(`${ROOT}/trees/${name}`)).toEqual(JSON.parse(readFileSync(join(FIXTURE, `${name}.json`))));
}

test("its records, pin and log are read", async () => {
  const [{ pinned, state, snapshots }] = (await archiver.list({ workspace: "pinned" })).workspaces;
  expect({ pinned, state }).toEqual({ pinned: true, state: "archived" });
  expect(snapshots.map(({ fate, message }) => `${fate} ${message}`).sort()).toEqual([
    "kept first try",
    "removed undefined",
  ]);
  expect(await failureOf(archiver.forget({ workspace: "pinned" }))).toMatchObject({ code: "PINNED" });
  const { entries } = await archiver.log({ workspace: "pinned" });
  expect(entries.map(({ outcome }) => outcome)).toEqual(expect.arrayContaining(["captured", "archived", "pinned"]));
});

test("its snapshots and layers verify, and restore after a prune", async () => {
  await archiver.prune({ olderThanMs: 0 });
  expect(await archiver.verify()).toMatchObject({ status: "intact", snapshots: { length: 4 } });
  const { content } = await archiver.cat({ workspace: "pinned", snapshot: "1", file: "plan.md" });
  expect(Buffer.from(content).toString()).toBe("plan\n");
  await expectToRestore("pinned");
});

test("the line that it left of a refused archive blocks nothing", async () => {
  const file = `${ROOT}/store/workspaces/pinned/record.json`;
  const record = JSON.parse(readFileSync(file, "utf8"));
  record.snapshots.push({ ...record.snapshots.at(-1), id: "0003-00000000", fate: "kept" });
  writeFileSync(file, JSON.stringify(record));
  expect((await archiver.verify({ workspace: `${ROOT}/trees/pinned` })).status).toBe("intact");
  expect((await archiver.show({ workspace: `${ROOT}/trees/pinned` })).snapshotId).toMatch(/^0002/);
  await expectToRestore("pinned");
});

test.each(["fencing", "releasing"])("its archive that was killed while %s is recovered", async (name) => {
  expect(readdirSync(`${ROOT}/store/journals`)).toHaveLength(2);
  await expectToRestore(name);
  expect(readdirSync(`${ROOT}/store/journals`)).toHaveLength(1);
  expect(existsSync(`${ROOT}/repo/.git/worktrees/${name}/locked`)).toBe(false);
});
