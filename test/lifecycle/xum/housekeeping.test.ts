import { existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { DONE, ID, setUp, USER } from "./support.js";

test("sizes, retention and forget, of which only a person may delete", async () => {
  const { xum, call, restore, record, snapshots, sh } = setUp();
  await xum.beginArchive(ID);
  sh("echo more >>plan.md");
  await xum.afterArchive(ID);
  const ownBytes = snapshots().reduce((sum, file) => sum + statSync(file).size, 0);
  const { data } = await xum.service.sizes();
  expect(data).toMatchObject({ totalBytes: ownBytes, workspaces: [{ workspaceId: ID, branch: "task", ownBytes }] });

  expect((await xum.service.prune({ keepLast: 0 })).code).toBe("NOT_ALLOWED");
  expect((await xum.service.prune({ ...USER, keepLast: 0 })).data.snapshots).toHaveLength(1);
  expect((await call("forget")).code).toBe("NOT_ALLOWED");
  expect(await call("forget", { ...USER, workspaceId: "never-archived" })).toEqual(DONE);
  expect([snapshots().length, record().version]).toEqual([1, 1]);
  expect([await call("forget", USER), snapshots(), await restore()]).toEqual([DONE, [], "skipped"]);
});

test("a sweep lists first, and deletes only what was listed and is still unknown", async () => {
  const { xum, root, archiver, snapshots } = setUp();
  const ids = ["gone", "back", "pinned", "unlisted"];
  for (const id of ids) {
    xum.create(id, join(root, "trees", id));
    await xum.beginArchive(id);
  }
  await archiver.pin({ workspace: "pinned" });
  for (const id of ids.slice(0, 3)) xum.dropEntry(id);
  expect((await xum.service.sweep({})).code).toBe("NOT_ALLOWED");
  const { status, workspaces: confirmed } = (await xum.service.sweep(USER)).data;
  const idsOf = (workspaces) => workspaces.map(({ workspaceId }) => workspaceId).sort();
  expect([status, idsOf(confirmed), snapshots().length]).toEqual(["listed", ["back", "gone"], 4]);

  xum.create("back", join(root, "trees/back"));
  xum.dropEntry("unlisted");
  expect((await xum.service.sweep({ ...USER, confirmed: true })).code).toBe("USAGE");
  expect(idsOf((await xum.service.sweep({ ...USER, confirmed })).data.workspaces)).toEqual(["gone"]);
  expect(idsOf((await xum.service.sizes()).data.workspaces)).toEqual(["back", "pinned", "unlisted"]);
});

test("a lost key: a new one lets archiving go on, and the backup opens the old snapshot", async () => {
  const { xum, restore, sh, root, ws } = setUp();
  await xum.archive(ID);
  const [backup, second] = [join(root, "backup.txt"), join(root, "second.txt")];
  for (const method of ["exportKey", "importKey", "replaceLostKey"])
    expect((await xum.service[method]({ to: backup, from: backup })).code).toBe("NOT_ALLOWED");
  expect((await xum.service.exportKey({ ...USER, to: backup })).success).toBe(true);
  expect((await xum.service.replaceLostKey({ ...USER, to: second })).code).toBe("PATH_TAKEN");
  sh("rm -r keys", root);
  const lost = await xum.unarchive(ID, USER);
  expect(lost).toMatchObject({ code: "KEY_MISSING", error: expect.not.stringMatching(/--[a-z]|ws-archive key/) });
  xum.create("other", join(root, "trees/other"));
  expect((await xum.archive("other")).code).toBe("KEY_MISSING");

  expect((await xum.service.replaceLostKey({ ...USER, to: second })).success).toBe(true);
  expect([await xum.archive("other"), await restore(), existsSync(second)]).toEqual([DONE, "KEY_MISMATCH", true]);
  expect((await xum.service.importKey({ ...USER, from: readFileSync(backup) })).success).toBe(true);
  expect([await restore(), existsSync(ws), (await xum.unarchive("other")).data]).toEqual([
    "restored",
    true,
    "restored",
  ]);
});

test("a locked key opens with what the person then types", async () => {
  const { xum, restore, archiver } = setUp();
  await xum.archive(ID);
  await archiver.protectKey({ newPassphrase: "four random words" });
  expect([await restore(), await restore({ passphrase: "four random words" })]).toEqual(["KEY_LOCKED", "restored"]);
});
