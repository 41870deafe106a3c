// A failure here is a fault in the reader, never in the fixture.
import { join } from "node:path";
import { expect, test } from "vitest";
import { PROJECT, sandbox } from "../support/sandbox.js";

test("format 2: a restore brings back what was saved, and names what was left out", () => {
  const box = sandbox();
  box.sh(`install -D -m 600 "${PROJECT}/fixtures/format-1/test-key.txt" "${box.identity}"`);
  const file = join(PROJECT, "fixtures/format-2/left-out.tar.zst.age");
  const { path, notices } = box.json("ws-unarchive", [file, "--to", "copy"]);
  expect(box.sh("ls data; cat data/*", path)).toBe("saved.txt\nsaved");
  expect(notices.find(({ code }) => code === "left-out").paths).toEqual(["data/device"]);
});

test("format 2: a checkpoint on a local base, whose pack lies in a layer, restores and says what it changed", () => {
  const box = sandbox();
  const fixture = join(PROJECT, "fixtures/format-2");
  box.sh(`install -D -m 600 "${fixture}/../format-1/test-key.txt" "${box.identity}"`);
  box.sh(
    `cp -r "${fixture}/checkpoints" store; chmod 700 store; git clone -q "${fixture}/checkpoints.bundle" clone`,
    box.root,
  );
  const { path } = box.json("ws-unarchive", ["turns", "--to", "copy", "--repo", "clone"]);
  expect(box.sh("ls; git status --short; git log --format=%s; git show HEAD:numbers | tail -n 1", path)).toBe(
    "app.txt\nnumbers\n M app.txt\nNumbers\nStart\n30000",
  );
  expect(box.run("ws-archive", ["list", "turns"]).stdout).toContain("deleted plan.md");
});
