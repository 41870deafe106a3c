import { expect, test } from "vitest";
import { fleet } from "../support/fleet.js";
import { failureOf } from "../support/library.js";

test("a folder's name, a branch or the start of an id names a workspace, if it fits only one", async () => {
  const box = fleet("tree api; git branch -m fix/login; tree api-two; tree web; git branch -m api-two-x");
  const ids = {};
  for (const name of ["api", "api-two", "web"])
    ids[name] = (await box.archiver.archive({ path: box.at(name) })).workspaceId;
  const meant = (workspace) =>
    box.archiver.list({ workspace }).then(
      ({ workspaces }) => workspaces[0].id,
      ({ code }) => code,
    );
  const names = ["api", "fix/login", "api-two", "api-t", "api-two-x", "w"];
  expect(await Promise.all(names.map(meant))).toEqual(
    ["api", "api", "api-two", "api-two", "web", "web"].map((name) => ids[name]),
  );
  expect(await Promise.all(["./api", "/api", "login", "API"].map(meant))).toEqual(Array(4).fill("NO_SUCH_WORKSPACE"));
  const { code, message } = await failureOf(box.archiver.unarchive({ workspace: "ap" }));
  expect([code, message]).toEqual(["AMBIGUOUS", `ap could mean ${ids["api-two"]}, ${ids.api}`]);

  // Neither a command that discards nor an agent may guess.
  for (const workspace of ["web", "fix/login", "api-t"]) {
    expect((await failureOf(box.archiver.forget({ workspace }))).code).toBe("NO_SUCH_WORKSPACE");
    expect((await failureOf(box.archiver.unarchive({ workspace, origin: "agent" }))).code).toBe("NO_SUCH_WORKSPACE");
  }
  expect((await failureOf(box.archiver.forget({ workspace: "fix/login" }))).hint).toBe(`did you mean ${ids.api}?`);
  expect([box.snapshots().length, box.left()]).toEqual([3, ["task"]]);
});

test("of two workspaces with one name, a restore means the one that is not on disk, and going back the other", async () => {
  const box = fleet("mess");
  const archived = await box.archiver.archive({ path: box.ws });
  box.sh("git worktree add -q -b again $WS", box.repo);
  const live = await box.archiver.archive({ path: box.ws, keep: true });
  box.sh("echo later >app.txt");
  const meant = async (options) => (await box.archiver.unarchive({ workspace: "task", ...options })).workspaceId;
  expect(await meant({ inPlace: true })).toBe(live.workspaceId);
  expect(await meant({ to: `${box.root}/look` })).toBe(archived.workspaceId);
  await expect(box.archiver.show({ workspace: "task" })).rejects.toMatchObject({ code: "AMBIGUOUS" });
});
