import { expect, test } from "vitest";
import { archiverOf, failureOf, noticeOf } from "../../support/library.js";
import { gitSandbox } from "../support.js";

test("going back moves a branch that nobody uses, registers a lost worktree once, and can be undone", async () => {
  const box = gitSandbox();
  const archiver = archiverOf(box);
  const back = (snapshot) => archiver.unarchive({ workspace: "w", snapshot, inPlace: true });
  const first = box.sh("echo 1 >one; save; git worktree add -q build/inner; git rev-parse HEAD");
  await archiver.archive({ path: box.ws, workspaceId: "w", keep: true });
  const moved = box.sh(`rm -r build; git checkout -qb other; git branch -f task "$(git commit-tree -m only HEAD^{tree})"
    git -C "$REPO" checkout -q task; git rev-parse task`);
  expect((await failureOf(back("1"))).code).toBe("BRANCH_IN_USE");

  box.sh('git -C "$REPO" checkout -q main');
  expect(noticeOf(await back("1"), "registration-set-aside")).toBeDefined();
  expect(box.sh("git rev-parse task; git branch --show-current; git -C build/inner branch --show-current")).toBe(
    `${first}\ntask\ninner`,
  );
  expect(box.sh("sweep; git worktree list | grep -c build/inner")).toBe("1");
  await back(/(\d+)-[^/]*$/.exec(box.snapshots().at(-1))[1]);
  expect(box.sh("git rev-parse task; git branch --show-current")).toBe(`${moved}\nother`);
  box.expectSound();
});

test("lost worktrees come back with their branches, each registered apart, in the repository that the checkout has now", async () => {
  const box = gitSandbox();
  const archiver = archiverOf(box);
  box.sh('git worktree add -q -b p build/p/a; git worktree add -q -b q build/q/a; git clone -q "$REMOTE" "$ROOT/two"');
  await archiver.archive({ path: box.ws, workspaceId: "w" });
  await archiver.unarchive({ workspace: "w", repo: `${box.root}/two` });
  box.sh("git worktree remove build/q/a; git branch -qD q; rm -r build");
  await archiver.unarchive({ workspace: "w", inPlace: true });
  const names = box.sh("for one in p q; do git -C build/$one/a rev-parse --git-common-dir --abbrev-ref HEAD; done");
  expect(names).toBe(`${box.root}/two/.git\np\n${box.root}/two/.git\nq`);
});

test("undoing is refused while another worktree uses a branch that it would have to move", async () => {
  const box = gitSandbox();
  const archiver = archiverOf(box);
  const back = (snapshot) => archiver.unarchive({ workspace: "w", snapshot, inPlace: true });
  await archiver.archive({ path: box.ws, workspaceId: "w", keep: true });
  const tip = box.sh("echo only >only; save; git checkout -qb other main; git rev-parse task");
  const { undoSnapshotId } = (await back("1")).inPlace;
  box.sh('git checkout -q other; git -C "$REPO" checkout -q task');
  expect((await failureOf(back(undoSnapshotId))).code).toBe("BRANCH_IN_USE");

  await archiver.archive({ path: box.ws });
  const { spared } = await archiver.prune({ keepLast: 1 });
  expect(spared.map(({ snapshotId }) => snapshotId)).toEqual([undoSnapshotId]);
  box.sh("git checkout -q main", box.repo);
  await archiver.unarchive({ workspace: "w" });
  await back(undoSnapshotId);
  expect(box.sh("git rev-parse task")).toBe(tip);
});

test("a stash entry that is all that the checkout lacks is named, or put back once its commit has gone", async () => {
  const box = gitSandbox();
  const archiver = archiverOf(box);
  const back = () => archiver.unarchive({ workspace: "w", inPlace: true });
  const entry = box.sh("echo only >>app.txt; git stash -q; git rev-parse stash");
  box.sh("git gc -q");
  await archiver.archive({ path: box.ws, workspaceId: "w", keep: true });
  expect(await back()).toMatchObject({ status: "already-restored", notices: [] });
  box.sh("git stash drop -q");
  expect(await back()).toMatchObject({ status: "already-restored", notices: [{ code: "stash-dropped" }] });

  box.sh("git repack -qad; git prune", box.repo);
  expect(noticeOf(await back(), "stash-restored")).toBeDefined();
  expect(box.sh("git rev-parse stash")).toBe(entry);
  expect(await back()).toMatchObject({ status: "already-restored", notices: [] });
});
