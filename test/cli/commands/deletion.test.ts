import { spawn } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { lacks } from "../../support/programs.js";
import { PROJECT } from "../../support/sandbox.js";
import { stockedStore } from "../../support/upkeep.js";

/** Runs ws-archive on a terminal, and types what `answer` gives once it has asked. */
function converse({ root, env }, args, answer) {
  const command = `"${process.execPath}" "${join(PROJECT, "bin/ws-archive.cjs")}" ${args}`;
  const child = spawn("script", ["-qefc", command, "/dev/null"], { cwd: root, env: { ...env, NO_COLOR: "1" } });
  let shown = "";
  child.stdout.setEncoding("utf8").on("data", async (text) => {
    const wasAsked = shown.includes("[y/N]");
    shown += text;
    if (!wasAsked && shown.includes("[y/N]")) child.stdin.write(await answer());
  });
  return new Promise((resolve) => child.on("close", (status) => resolve({ status, shown })));
}

test("without a terminal they show what would go, and need --yes", async () => {
  const box = stockedStore();
  const { snapshotId } = await box.archive(box.worktree("one"), { keep: true });
  for (const args of [
    ["forget", "one"],
    ["prune", "--keep-last", "0"],
  ]) {
    const { status, stderr } = box.run("ws-archive", args, { input: "y\n" });
    expect([status, stderr]).toEqual([2, expect.stringMatching(new RegExp(`${snapshotId}.*add --yes`, "s"))]);
    expect(box.run("ws-archive", [...args, "--dry-run", "--yes"]).stdout).toContain("Would delete 1 snapshot");
  }
  expect(box.snapshots()).toHaveLength(1);
  expect(box.run("ws-archive", ["prune", "--older-than", "1d"])).toMatchObject({
    status: 0,
    stdout: "Nothing to delete.\n",
  });
  expect(box.json("ws-archive", ["forget", "one", "--yes"])).toMatchObject({
    status: "deleted",
    snapshots: [{ snapshotId }],
  });
});

test.skipIf(process.platform !== "linux" || lacks("script"))(
  "at a terminal only a yes deletes, and only what was shown",
  async () => {
    const box = stockedStore();
    const path = box.worktree("one");
    await box.archive(path, { keep: true });
    for (const no of ["\n", "no\n", "\x03", "\x04"])
      expect((await converse(box, "forget one", () => no)).status).toBe(130);
    expect(box.snapshots()).toHaveLength(1);
    let later = "";
    const { status, shown } = await converse(box, "forget one", async () => {
      later = (await box.archive(path)).file;
      return "y\n";
    });
    expect([status, shown]).toEqual([0, expect.stringContaining("Deleted 1 snapshot")]);
    expect(box.snapshots()).toEqual([later]);
  },
);
