import * as fs from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readWorkspace } from "../../src/store/records.js";
import { archiverOf, noticeOf } from "../support/library.js";
import { isRoot } from "../support/programs.js";
import { sandbox } from "../support/sandbox.js";
import { asOrdinaryUser } from "../support/user.js";

test("--keep saves all but what it cannot read, names that, and fails; a restore names it too", () => {
  const box = sandbox();
  const run = asOrdinaryUser(box);
  box.sh("echo mine >notes.md; chmod 000 lib/code.js; mkdir -m 000 data");
  const kept = run("ws-archive", [box.ws, "--keep", "--if-changed", "--id", "w"]);
  expect(kept.status).not.toBe(0);
  expect(kept.stderr).toMatch(/data cannot be read, and 1 more .* the rest is in snapshot 0001/);
  expect(run("ws-archive", [box.ws, "--keep", "--if-changed"]).status).toBe(kept.status);
  expect(box.snapshots()).toHaveLength(1);

  const copy = join(box.root, "copy");
  const restored = run("ws-unarchive", ["w", "--to", copy]);
  expect([restored.status, fs.readFileSync(join(copy, "notes.md"), "utf8")]).toEqual([0, "mine\n"]);
  expect(restored.stderr).toMatch(/Not in the snapshot.*data.*lib\/code.js/s);
  // The tracked file is unknown, and not deleted.
  expect(readWorkspace(box.store, "w").snapshots[0].counts.changed).toBe(0);
});

test.skipIf(!isRoot)("no release rests on a capture that left something out", async () => {
  const box = sandbox();
  const archiver = archiverOf(box);
  box.sh("mknod lib/node c 1 3");
  await expect(archiver.capture({ path: box.ws, workspaceId: "w" })).rejects.toMatchObject({ code: "DEVICE_NODE" });
  expect(box.snapshots()).toHaveLength(1);
  await expect(archiver.release({ workspaceId: "w" })).rejects.toMatchObject({ code: "DEVICE_NODE" });
  const hooked = await archiver.archive({ path: box.ws, keep: true, hook: {} });
  expect(hooked.leftOut).toEqual([{ path: join(box.ws, "lib/node"), reason: "device" }]);
  expect(noticeOf(hooked, "left-out").paths).toEqual(["lib/node"]);

  box.sh("rm lib/node; echo now a file >lib/node");
  await archiver.release({ workspaceId: "w" });
  await archiver.unarchive({ workspace: "w" });
  expect(fs.readFileSync(join(box.ws, "lib/node"), "utf8")).toBe("now a file\n");
});
