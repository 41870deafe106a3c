// After a kill, a person finds the hidden checkout and goes on working in it before the next run.
import { join } from "node:path";
import { expect, test } from "vitest";
import { fingerprint } from "../support/fingerprint.js";
import { findLitter } from "./litter.js";
import { command, signalAt, stage } from "./stage.js";

test.each([
  ["back in its place", "task", "true"],
  ["to another place", "rescued", "git worktree repair"],
])("a checkout that is moved %s keeps its git directory when the removal is finished", async (_, name, repair) => {
  const box = stage();
  const { archiver, place, root, sh, ws } = box;
  const path = join(root, "trees", name);
  const kill = signalAt(box, "SIGKILL", "unlinkSync", /\/\.ws-archive-/);
  expect(await command(box, "ws-archive", [ws], kill)).toMatchObject({ status: "SIGKILL" });
  sh(`mv "${place()}" "${path}"; cd "${path}"; ${repair}; git checkout -q --detach; save rescued`);
  const files = fingerprint(path, { filesOnly: true });

  await archiver.doctor({ fix: true });
  expect(fingerprint(path, { filesOnly: true })).toEqual(files);
  expect(sh("git log -1 --format=%s; git status --short", path)).toBe("rescued");
  expect(findLitter(box)).toEqual([]);
});
