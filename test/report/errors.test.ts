import { mkdirSync, openSync, readFileSync, rmdirSync, symlinkSync, writeFileSync, writeSync } from "node:fs";
import { expect, test } from "vitest";
import { toWsArchiveError } from "../../src/report/errors.js";
import { sandbox, scratch } from "../support/sandbox.js";
import { canMount, withMounts } from "../support/user.js";

function failureOf(act) {
  const folder = scratch();
  writeFileSync(`${folder}/file`, "");
  symlinkSync("loop", `${folder}/loop`);
  try {
    act(folder);
  } catch (error) {
    return toWsArchiveError(error);
  }
}

test.each([
  [/^cannot make \S+\/file\/x: a part of that path is a file/, (at) => mkdirSync(`${at}/file/x`)],
  [/^cannot remove \S+: that folder is not empty/, (at) => rmdirSync(at)],
  [/^cannot use \S+\/loop: links on that path lead in a circle/, (at) => readFileSync(`${at}/loop`)],
  [/^cannot use "\S+\\x1b": it is not there/, (at) => readFileSync(`${at}/\x1b`)],
])("a system error names its path and cause: %s", (message, act) => {
  const error = failureOf(act);
  expect(error).toMatchObject({ code: "IO", message: expect.stringMatching(message), paths: { length: 1 } });
  expect(error.hint).not.toMatch(/run it again/);
});

test.runIf(process.platform === "linux")("a full disk is called so", () => {
  const error = failureOf(() => writeSync(openSync("/dev/full", "w"), "x"));
  expect(error).toMatchObject({ code: "NO_SPACE", message: "the disk is full" });
});

test.skipIf(!canMount)("a read-only store is named, with a way out", () => {
  const box = sandbox();
  const run = withMounts(box, `mkdir "${box.store}"; mount -t tmpfs -o ro none "${box.store}"`);
  const { status, stderr } = run("ws-archive", [box.ws]);
  expect(status).not.toBe(0);
  expect(stderr).toMatch(/store.*read-only.*sandbox.*mount its disk for writing/s);
  expect(stderr).not.toMatch(/EROFS/);
});
