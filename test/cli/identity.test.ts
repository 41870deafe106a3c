// Which workspace a path or an id means. The commands pass both to the library as they are.
import { mkdirSync, readFileSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { archiverOf, failureOf, noticeOf, plainBox } from "../support/library.js";
import { plant } from "../support/trees.js";

function workspace() {
  const box = plainBox({ file: "first" });
  const archiver = archiverOf(box);
  return {
    ...box,
    archive: (options) => archiver.archive({ path: box.ws, plain: true, ...options }),
    unarchive: (options) => archiver.unarchive({ workspace: box.ws, ...options }),
    states: async () => (await archiver.list()).workspaces.map(({ state }) => state),
    content: (folder = box.ws) => readFileSync(join(folder, "file"), "utf8"),
  };
}

test("a checkout keeps its id through snapshots, restores and moves", async () => {
  const { ws, root, archive, unarchive, states } = workspace();
  const results = [await archive({ keep: true }), await archive()];
  expect(await states()).toEqual(["archived"]);
  await unarchive({ to: join(root, "elsewhere") });
  expect(await states()).toEqual(["live"]);
  renameSync(join(root, "elsewhere"), `${ws}-moved`);
  results.push(await archive({ path: `${ws}-moved` }));
  expect(results.map(({ snapshotId }) => snapshotId.slice(0, 4))).toEqual(["0001", "0002", "0003"]);
  expect([...new Set(results.map(({ workspaceId }) => workspaceId))]).toEqual([expect.stringMatching(/^plain-\w+$/)]);
});

test("a new folder at an old path is a new workspace; the path means the newest, and the others are named", async () => {
  const { ws, root, archive, unarchive, content } = workspace();
  const first = await archive();
  plant(ws, { file: "second" });
  expect(await failureOf(unarchive())).toMatchObject({ code: "PATH_TAKEN" });
  const second = await archive();
  expect(second.status).toBe("archived");
  expect(second.workspaceId).not.toBe(first.workspaceId);
  expect(await archive()).toMatchObject({ status: "already-archived", workspaceId: second.workspaceId });

  expect(noticeOf(await unarchive(), "other-workspaces").message).toContain(first.workspaceId);
  expect(await failureOf(unarchive({ workspace: first.workspaceId }))).toMatchObject({ code: "PATH_TAKEN" });
  await unarchive({ workspace: first.workspaceId, to: join(root, "older") });
  expect([content(), content(join(root, "older"))]).toEqual(["second", "first"]);
});

test("a folder that is there gets captured, whatever the record says of its id", async () => {
  const { ws, archive, unarchive, content } = workspace();
  const first = await archive({ workspaceId: "host" });
  plant(ws, { file: "second" });
  const second = await archive({ workspaceId: "host" });
  expect(noticeOf(second, "id-reused").message).toContain(first.snapshotId);
  await unarchive({ workspace: "host" });
  expect(content()).toBe("second");
});

test("a path that is empty gets restored, whatever the record says", async () => {
  const { ws, archive, unarchive, content, states } = workspace();
  await archive();
  await unarchive();
  rmSync(join(ws, "file"));
  expect(await unarchive()).toMatchObject({ status: "restored" });
  rmSync(ws, { recursive: true });
  expect(await states()).toEqual(["gone"]);
  expect(await failureOf(archive())).toMatchObject({
    code: "NO_SUCH_PATH",
    hint: expect.stringContaining("unarchive"),
  });
  mkdirSync(ws);
  expect(await unarchive()).toMatchObject({ status: "restored" });
  expect(content()).toBe("first");
});

test("a restored checkout is left as it is, and an older snapshot does not replace it", async () => {
  const { ws, archive, unarchive, content } = workspace();
  await archive({ keep: true });
  await archive();
  await unarchive();
  plant(ws, { file: "newer work" });
  expect(await unarchive()).toMatchObject({ status: "already-restored" });
  expect(await failureOf(unarchive({ snapshot: "1" }))).toMatchObject({ code: "PATH_TAKEN" });
  expect(await failureOf(unarchive({ snapshot: "000" }))).toMatchObject({ code: "AMBIGUOUS" });
  expect(content()).toBe("newer work");
});

test("every spelling of a path is one workspace", async () => {
  const { ws, root, archive, unarchive } = workspace();
  symlinkSync(ws, join(root, "link"));
  symlinkSync("trees", join(root, "parent"));
  const { workspaceId } = await archive({ path: join(root, "link") });
  for (const path of [`${root}/link`, `${root}/parent/plain/`, `${root}/trees/../trees//plain/.`]) {
    expect(await archive({ path })).toMatchObject({ status: "already-archived", workspaceId, path: ws });
  }
  expect(await unarchive({ workspace: join(root, "link") })).toMatchObject({ status: "restored", path: ws });
});

test("ids that differ in case, or look like paths, stay apart and inside the store", async () => {
  const { ws, store, root, archive, unarchive, content } = workspace();
  const ids = ["a", "A", "..", ".", "../a", "a/", "%41", "日本"];
  for (const workspaceId of ids) {
    plant(ws, { file: workspaceId });
    expect((await archive({ workspaceId })).file).toMatch(new RegExp(`^${store}/workspaces/[^/.][^/]*/[^/]+$`));
  }
  for (const [index, id] of ids.entries()) {
    expect(content((await unarchive({ workspace: id, to: join(root, `${index}`) })).path)).toBe(id);
  }
});
