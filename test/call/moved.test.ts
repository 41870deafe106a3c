import { expect, test } from "vitest";
import { stockedStore } from "../support/upkeep.js";

test("after --all with a map, every command finds the repository at its new place", async () => {
  const box = stockedStore();
  const { archiver, root } = box;
  box.sh("mkdir old; mv repo old; cd old/repo; git worktree prune; git worktree add -q -b one ../one", root);
  box.sh("echo first >>app.txt; save", `${root}/old/one`);
  await archiver.checkpoint({ path: `${root}/old/one`, workspaceId: "one" });
  box.sh("mess", `${root}/old/one`);
  await box.archive(`${root}/old/one`);
  box.sh("mv old new", root);
  await archiver.unarchiveAll({ map: { [`${root}/old`]: `${root}/new` } });

  const workspace = "one";
  expect(await archiver.fetch({ workspace, branch: "got" })).toMatchObject({ repository: `${root}/new/repo/.git` });
  expect(`${Buffer.from((await archiver.diff({ workspace, base: true })).patch)}`).toContain("+first");
  expect((await archiver.verify()).snapshots.flatMap(({ bases }) => bases)).toMatchObject(
    Array(2).fill({ status: "present" }),
  );
  await archiver.unarchive({ workspace, snapshot: "1", inPlace: true });
  expect(box.sh("git status --short; git log -1 --format=%s", `${root}/new/one`)).toBe("work");
  box.sh("rm .git app.txt", `${root}/new/one`);
  await archiver.undo({ path: `${root}/new/one` });
  expect(box.sh("git status --short; git log -1 --format=%s", `${root}/new/one`)).toBe("work");
  await archiver.forget({ workspace });
  expect(box.sh("git for-each-ref refs/ws-archive", `${root}/new/repo`)).toBe("");
});
