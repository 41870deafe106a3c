import { once } from "node:events";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { watchCalls } from "../../faults/calls.js";
import { findLitter } from "../../faults/litter.js";
import { stage } from "../../faults/stage.js";
import { fingerprint } from "../../support/fingerprint.js";
import { archiverOf, noticeOf, plainBox } from "../../support/library.js";
import { treeOf, upTo } from "../../support/trees.js";

const MANY_FILES = "mkdir data; for n in $(seq 210); do echo $n >data/$n; done";

/** Archives in the background, and stops the detached process before it has done anything. */
async function archiveAndPause(box, options) {
  let child = null;
  const stop = watchCalls((call) => {
    if (call.name !== process.execPath) return;
    queueMicrotask(() => {
      child = call.result;
      child.kill("SIGSTOP");
    });
  });
  const result = await box.archiver.archive({ path: box.ws, background: true, ...options }).finally(stop);
  onTestFinished(() => void child.kill("SIGKILL"));
  async function end(signal) {
    child.ref();
    child.kill(signal);
    await once(child, "exit");
  }
  return { result, hidden: box.place(), end };
}

test("the path and branch are free at once, and a restore and a second archive do not wait", async () => {
  const box = stage();
  const { archiver, ws } = box;
  box.sh(MANY_FILES);
  const work = fingerprint(ws);
  const { result, hidden, end } = await archiveAndPause(box);
  expect(result).toMatchObject({ status: "archived", removing: true, leftovers: [] });
  expect([existsSync(ws), readdirSync(join(hidden, "data")).length]).toEqual([false, 210]);
  expect(existsSync(join(hidden, ".git"))).toBe(false);
  box.sh("cd $REPO; git worktree add -q $WS task; git worktree remove $WS");
  // The worktree that came and went was never saved.
  const notices = [{ code: "state-unknown" }];
  expect(await archiver.archive({ path: ws })).toMatchObject({ status: "already-archived", notices });

  expect(await archiver.unarchive({ workspace: ws })).toMatchObject({ status: "restored", notices: [] });
  expect(fingerprint(ws)).toEqual(work);
  await archiver.prune({ olderThanMs: 0 });
  expect(box.snapshots()).toEqual([result.file]);
  expect((await archiver.doctor()).checks.filter(({ status }) => status === "problem")).toEqual([]);
  await archiver.archive({ path: ws });
  await archiver.unarchive({ workspace: ws });

  await end("SIGCONT");
  box.expectWhole(work);
});

test("what changes behind it stays, and the next commands say so until one has changed the store", async () => {
  const box = stage();
  box.sh(MANY_FILES);
  const { hidden, end } = await archiveAndPause(box);
  box.sh("echo late >data/7; echo new >new.md; echo window >lib/.DS_Store", hidden);
  await end("SIGCONT");
  expect(readdirSync(hidden, { recursive: true }).sort()).toEqual(["data", "data/7", "new.md"]);
  expect(readFileSync(join(hidden, "data/7"), "utf8")).toBe("late\n");
  box.sh("git worktree add -q $WS-next; git worktree add -q $ROOT/far/away", box.repo);
  const asAgent = (path) => box.archiver.archive({ path, origin: "agent", background: true });
  expect(noticeOf(await asAgent(`${box.ws}-next`), "leftovers").paths).toEqual([hidden]);
  expect(noticeOf(await asAgent(`${box.root}/far/away`), "leftovers")).toBeUndefined();
  expect(noticeOf(await box.archiver.list(), "leftovers").paths).toEqual([hidden]);
  expect(noticeOf(await box.archiver.pin({ workspace: box.ws }), "leftovers").paths).toEqual([hidden]);
  expect(noticeOf(await box.archiver.list(), "leftovers")).toBeUndefined();
});

test("a removal that was killed is reported, and the next restore finishes it", async () => {
  const box = stage();
  box.sh(MANY_FILES);
  const work = fingerprint(box.ws);
  const { end } = await archiveAndPause(box);
  await end("SIGKILL");
  expect(noticeOf(await box.archiver.list(), "removal-unfinished").message).toContain("doctor --fix");
  const { notices } = await box.archiver.unarchive({ workspace: box.ws });
  expect(notices.map(({ code }) => code)).toEqual(["recovered"]);
  box.expectWhole(work);
});

test("a removal whose snapshot has been damaged since deletes nothing more", async () => {
  const box = stage();
  box.sh(MANY_FILES);
  const { result, hidden, end } = await archiveAndPause(box);
  await end("SIGKILL");
  box.sh(`printf XXXX | dd of=${result.file} bs=1 seek=9000 conv=notrunc status=none`);
  expect(noticeOf(await box.archiver.doctor({ fix: true }), "leftovers").paths).toEqual([hidden]);
  expect(readdirSync(join(hidden, "data"))).toHaveLength(210);
});

test("an archive of the folder around it waits, and saves none of its files", async () => {
  const box = stage();
  box.sh(`${MANY_FILES}; echo own >../own.txt`);
  const { end } = await archiveAndPause(box);
  let ended = null;
  // It stays paused until the second archive turns to its lock.
  const resume = watchCalls(({ name, path }) => {
    if (name === "flock" && path.includes("/journals/removal-")) ended ??= end("SIGCONT");
  });
  const outer = await box.archiver.archive({ path: join(box.ws, ".."), plain: true }).finally(resume);
  expect(outer).toMatchObject({ status: "archived", counts: { files: 1 } });
  await ended;
});

test("a key with a passphrase is not asked for", async () => {
  const box = stage();
  box.sh(MANY_FILES);
  await box.archiver.archive({ path: box.ws, keep: true });
  await box.archiver.protectKey({ newPassphrase: "open sesame" });
  const { end } = await archiveAndPause(box);
  await end("SIGCONT");
  expect(findLitter(box)).toEqual([]);
});

test("where the remover's bundle is not beside the library, the call removes the files itself", async () => {
  const box = plainBox(treeOf(upTo(210), (index) => [`data/${index}`, "content"]));
  const result = await archiverOf(box).archive({ path: box.ws, plain: true, background: true });
  expect(result).toMatchObject({ status: "archived", removing: undefined, leftovers: [] });
  expect([...readdirSync(join(box.ws, "..")), ...readdirSync(join(box.store, "journals"))]).toEqual([]);
});
