import { rmSync } from "node:fs";
import { expect, test } from "vitest";
import { archiverOf, failureOf, noticeOf, roundTrip } from "../support/library.js";
import { lacks } from "../support/programs.js";
import { sandbox } from "../support/sandbox.js";

test.skipIf(lacks("jj"))("a jj workspace is a checkout, and the clone that it depends on stays", async () => {
  const box = sandbox();
  const [main, side] = [`${box.root}/main`, `${box.root}/side`];
  const jj = (script) => box.sh(`export JJ_USER=Test JJ_EMAIL=test@example.com; ${script}`, box.root);
  jj("git clone -q $REMOTE main; cd main; jj git init --colocate; jj workspace add ../side; jj workspace add inner");
  jj("rm -rf side/.git main/inner/.git; echo idea >side/notes.md");
  const archive = (path, options) => archiverOf(box).archive({ path, dryRun: true, ...options });
  expect(await failureOf(archive(main))).toMatchObject({ code: "HAS_WORKTREES", paths: [side] });
  expect(await failureOf(archive(`${side}/lib`, { plain: true }))).toMatchObject({ code: "INSIDE_CHECKOUT" });
  expect(await archive(`${side}/lib`, { keep: true })).toMatchObject({ path: side });
  const { archived } = await roundTrip({ ...box, ws: side }, {});
  expect(noticeOf(archived, "jj-repository-outside").paths).toEqual([`${main}/.jj/repo`]);
  expect(jj("jj -R side status")).toContain("notes.md");

  rmSync(side, { recursive: true });
  expect(await archive(main)).toMatchObject({ status: "dry-run" });
  // Older versions of jj do not record where a workspace is.
  rmSync(`${main}/.jj/repo/workspace_store`, { recursive: true });
  expect((await failureOf(archive(main))).hint).toContain("jj workspace forget -- side");
  jj("jj -R main workspace forget side");
  expect(await archive(main)).toMatchObject({ status: "dry-run" });
});
