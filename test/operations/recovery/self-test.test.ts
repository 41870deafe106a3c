import { existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { selfTest } from "../../../src/operations/recovery/self-test.js";
import { fingerprint } from "../../support/fingerprint.js";
import { archiverOf, failureOf, plainBox } from "../../support/library.js";
import { sandbox, scratch } from "../../support/sandbox.js";

const statuses = ({ checks }) => checks.map(({ name, status }) => `${name} ${status}`);

test("the command tries each check inside a checkout, and touches neither that nor the user's store and key", () => {
  const { json, ws, store, identity, sh } = sandbox();
  sh("git config --global commit.gpgSign true");
  const { checkouts } = fingerprint(ws);
  const result = json("ws-archive", ["doctor", "--self-test", ws]);
  expect(statuses(result)).toEqual(["disk ok", "round-trip ok", "lock ok", "writer ok", "key-inside ok"]);
  expect([result.status, result.folder, fingerprint(ws).checkouts]).toEqual(["ok", ws, checkouts]);
  expect([existsSync(store), existsSync(identity)]).toEqual([false, false]);
});

test("it finds an archiver that changes a file and has no guards", async () => {
  const folder = scratch();
  const careless = (options) => ({
    async archive({ path }) {
      return path.endsWith("round-trip") ? archiverOf(options).archive({ path }) : { notices: [] };
    },
    async unarchive(call) {
      const result = await archiverOf(options).unarchive(call);
      mkdirSync(join(result.path, "build/empty/extra"));
      return result;
    },
  });
  const result = await selfTest({ notices: [] }, { folder }, careless);
  expect(statuses(result)).toEqual([
    "disk ok",
    "round-trip problem",
    "lock ok",
    "writer problem",
    "key-inside problem",
  ]);
  expect([result.status, result.checks[1].message]).toEqual(["problem", expect.stringContaining("build/empty/extra")]);
  expect(readdirSync(folder)).toEqual([]);
});

test("a folder that is not there is not made", async () => {
  const root = scratch();
  const archiver = archiverOf({ store: join(root, "store"), identity: join(root, "key") });
  expect((await failureOf(archiver.selfTest({ folder: join(root, "none") }))).code).toBe("NO_SUCH_PATH");
  expect(readdirSync(root)).toEqual([]);
});

test.runIf(existsSync("/dev/shm"))("the doctor warns of a store and a key in memory", async () => {
  const memory = mkdtempSync("/dev/shm/ws-test-");
  onTestFinished(() => rmSync(memory, { recursive: true }));
  const archiver = archiverOf({ store: join(memory, "store"), identity: join(memory, "keys/key") });
  await archiver.archive({ path: plainBox({ file: "" }).ws, plain: true, keep: true });
  const { checks } = await archiver.doctor();
  expect(checks.filter(({ message }) => message.includes("in memory")).map(({ name }) => name)).toEqual([
    "key",
    "store",
  ]);
});
