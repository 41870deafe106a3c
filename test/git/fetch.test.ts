import { expect, test } from "vitest";
import { archiverOf, failureOf, noticeOf } from "../support/library.js";
import { gitSandbox, hasOldGit } from "./support.js";

test("the commits come back as a branch, without what was only staged, and no branch is moved", async () => {
  const box = gitSandbox();
  const archiver = archiverOf(box);
  const [tip, staged] = box.sh("echo 1 >one; save; mess; git rev-parse HEAD :app.txt").split("\n");
  await archiver.archive({ path: box.ws, workspaceId: "w" });
  box.sh('clone_again; git -C "$REPO" branch taken; git -C "$REPO" branch fix');
  const fetch = (options = {}) => archiver.fetch({ workspace: "w", ...options });

  for (const branch of ["taken", "fix/login"]) expect((await failureOf(fetch({ branch }))).code).toBe("BRANCH_EXISTS");
  for (const branch of ["-f", "a..b", "HEAD"]) expect((await failureOf(fetch({ branch }))).code).toBe("USAGE");
  expect((await failureOf(fetch({ repo: box.home }))).code).toBe("REPOSITORY_MISSING");
  expect((await failureOf(fetch({ origin: "agent" }))).code).toBe("NOT_ALLOWED");
  box.sh(`stops git cat-file -e ${tip}`, box.repo);

  const fetched = await fetch();
  expect(fetched).toMatchObject({ status: "fetched", branch: "task", tip, repository: `${box.repo}/.git` });
  expect(noticeOf(fetched, "uncommitted-not-fetched")).toBeDefined();
  expect((await fetch()).status).toBe("already-fetched");
  expect(box.sh(`stops git cat-file -e ${staged}; git show task:one; git rev-parse taken`, box.repo)).toBe(
    `1\n${box.sh("git rev-parse main", box.repo)}`,
  );
  box.expectSound();

  box.sh("git init -q other");
  expect((await failureOf(fetch({ repo: `${box.root}/other` }))).code).toBe("HISTORY_INCOMPLETE");
  expect(box.sh("git for-each-ref; find .git/objects -type f", `${box.root}/other`)).toBe("");
});

const CLONES = hasOldGit ? [""] : ["", "--ref-format=reftable"];

test.each(CLONES)(
  "a clone %s that was archived in the middle of a rebase gives its branch as it was",
  async (flags) => {
    const box = gitSandbox();
    const archiver = archiverOf(box);
    const tip = box.sh(`cd "$ROOT"; git clone -q --no-local ${flags} "$REMOTE" clone; cd clone; git checkout -qb side
    echo mine >app.txt; save; git checkout -q main; echo yours >app.txt; save; git checkout -q side
    stops git rebase main; git rev-parse side`);
    await archiver.archive({ path: `${box.root}/clone`, workspaceId: "w" });
    const fetched = await archiver.fetch({ workspace: "w", repo: box.repo });
    expect([fetched.tip, noticeOf(fetched, "operation-not-fetched")?.code]).toEqual([tip, "operation-not-fetched"]);
    expect(box.sh("git show side:app.txt")).toBe("mine");
    box.expectSound();
  },
);
