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
