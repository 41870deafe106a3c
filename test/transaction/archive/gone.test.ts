// What is said of a checkout that is no longer there, or is no longer the one that a record knows.
import { existsSync, renameSync, statSync } from "node:fs";
import { expect, test } from "vitest";
import { command, signalAt, stage } from "../../faults/stage.js";
import { fingerprint } from "../../support/fingerprint.js";
import { failureOf } from "../../support/library.js";

test("a path is already archived only while nothing shows a later checkout there", async () => {
  const box = stage();
  const again = () => box.archiver.archive({ path: box.ws });
  const first = await again();
  expect(await again()).toMatchObject({ status: "already-archived", snapshotId: first.snapshotId });

  expect((await again()).notices).toEqual([]);

  box.sh("git -C $REPO worktree add -q --detach $WS; git -C $REPO worktree remove $WS", box.root);
  expect((await again()).notices).toMatchObject([{ code: "state-unknown" }]);
  expect(box.run("ws-archive", [box.ws]).stdout).toMatch(/^Nothing is there now/);

  box.sh("git -C $REPO worktree add -q -b second $WS; rm -r $WS");
  expect(await failureOf(again())).toMatchObject({ code: "NO_SUCH_PATH", hint: expect.stringContaining("registered") });

  box.sh("git -C $REPO worktree prune; git -C $REPO worktree add -q $WS second");
  const second = await again();
  renameSync(second.file, `${box.root}/away`);
  expect(await failureOf(again())).toMatchObject({ kind: "not-found" });
  renameSync(`${box.root}/away`, second.file);
  expect(await again()).toMatchObject({ status: "already-archived", snapshotId: second.snapshotId });

  await box.archiver.unarchive({ workspace: first.workspaceId });
  box.sh("git -C $REPO worktree remove --force $WS", box.root);
  expect(await failureOf(again())).toMatchObject({ code: "NO_SUCH_PATH" });
});

test("a later worktree that was only pinned is not taken for archived", async () => {
  const box = stage();
  await box.archiver.archive({ path: box.ws });
  box.sh("git -C $REPO worktree add -q -b second $WS");
  const hasBirthTimes = statSync(box.ws).birthtimeMs > 0;
  await box.archiver.pin({ workspace: box.ws });
  box.sh("git -C $REPO worktree remove $WS", box.root);
  if (hasBirthTimes) expect((await failureOf(box.archiver.archive({ path: box.ws }))).code).toBe("NO_SUCH_PATH");
});

test("a new worktree in an emptied folder does not make the old one's checkpoint mere history", async () => {
  const box = stage();
  const { file } = await box.archiver.archive({ path: box.ws, keep: true });
  box.sh("find -mindepth 1 -delete; cd $REPO; git worktree prune; git worktree add -q -b second $WS");
  await box.archiver.archive({ path: box.ws });
  await box.archiver.prune({ olderThanMs: 0 });
  expect(box.snapshots()).toContain(file);
});

test("nor does one in the emptied folder of a restore elsewhere", async () => {
  const box = stage();
  const { file, workspaceId } = await box.archiver.archive({ path: box.ws });
  const to = `${box.root}/elsewhere`;
  await box.archiver.unarchive({ workspace: workspaceId, to });
  box.sh(`find -mindepth 1 -delete; cd $REPO; git worktree prune; git worktree add -q -b second ${to}`, to);
  await box.archiver.archive({ path: to });
  await box.archiver.prune({ olderThanMs: 0 });
  expect(box.snapshots()).toContain(file);
});

test("a refused archive leaves the record as it was", async () => {
  const box = stage();
  const { archiver, ws } = box;
  const { workspaceId } = await archiver.archive({ path: ws });
  box.sh("git -C $REPO worktree add -q -b second $WS");
  const write = (moment) => moment === "recheck" && box.sh("echo more >>app.txt", box.place());
  expect(await failureOf(box.during("archive", { path: ws, workspaceId }, write))).toMatchObject({ code: "ACTIVE" });
  expect(box.snapshots()).toHaveLength(1);
  expect(await archiver.release({ workspaceId })).toMatchObject({ status: "already-archived" });
  const restore = archiver.unarchive({ workspace: workspaceId, acceptChanged: true });
  expect(await failureOf(restore)).toMatchObject({ code: "PATH_TAKEN" });
});

test("release holds the base again, and touches no root that is not the captured one", async () => {
  const box = stage();
  const { archiver, ws, root } = box;
  const second = `${root}/trees/second`;
  box.sh(`git worktree add -q ${second}`);
  const capture = () => archiver.capture({ path: ws, extraPaths: [second], workspaceId: "a" });
  // The second way keeps the folder itself.
  for (const [clear, path] of [
    ["rm -r", second],
    ["find -mindepth 1 -delete #", ws],
  ]) {
    await capture();
    box.sh(`${clear} ${path}\ncd $REPO; git worktree prune; git worktree add -q --detach ${path}`);
    const error = await failureOf(archiver.release({ workspaceId: "a" }));
    expect(error).toMatchObject({ code: "PATH_TAKEN", paths: [path] });
  }

  const { snapshotId } = await capture();
  const ref = box.sh("git for-each-ref --format='%(refname)' refs/ws-archive");
  box.sh(`git update-ref -d ${ref}`);
  expect(await archiver.release({ workspaceId: "a" })).toMatchObject({ status: "archived", snapshotId });
  box.sh(`git -C $REPO rev-parse --verify ${ref}`);
});

test("release allows what capture was allowed, but lifts no lock for an agent", async () => {
  const box = stage();
  const { archiver, ws, root } = box;
  box.sh("git worktree lock $WS; mkdir $ROOT/lost; echo 'gitdir: /nowhere' >$ROOT/lost/.git");
  await archiver.capture({ path: ws, workspaceId: "locked", unlock: true });
  await archiver.capture({ path: `${root}/lost`, workspaceId: "lost", plain: true });
  await archiver.checkpoint({ path: ws });
  const refusal = await failureOf(archiver.release({ workspaceId: "locked", origin: "agent" }));
  expect(refusal.code).toBe("WORKTREE_LOCKED");
  for (const workspaceId of ["locked", "lost"])
    expect((await archiver.release({ workspaceId })).status).toBe("archived");
});

test("a journal outlasts the absence of the folder in which it worked", async () => {
  const box = stage();
  const { archiver, ws } = box;
  const work = fingerprint(ws);
  await command(box, "ws-archive", [ws], signalAt(box, "SIGKILL", "unlinkSync", /\.ws-archive-.*plan\.md$/));
  expect(existsSync(ws)).toBe(false);
  // The second is what an empty mount point looks like.
  for (const script of ["mv trees unplugged", "mkdir trees"]) {
    box.sh(script);
    const { checks } = await archiver.doctor({ fix: true });
    expect(checks.find(({ name }) => name === "interrupted")).toMatchObject({ status: "problem" });
    expect(await failureOf(archiver.archive({ path: ws }))).toMatchObject({ hint: expect.stringContaining("mount") });
  }
  await archiver.unarchive({ workspace: ws, to: `${box.root}/look`, filesOnly: true });
  box.sh("rmdir trees; mv unplugged trees");
  await archiver.unarchive({ workspace: ws });
  box.expectWhole(work);
});
