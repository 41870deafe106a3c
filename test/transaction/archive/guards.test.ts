import { spawn } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { isInMemory } from "../../../src/system/platform/disks.js";
import { stage } from "../../faults/stage.js";
import { fingerprint } from "../../support/fingerprint.js";
import { archiverOf, failureOf, litter, noticeOf, plainBox, roundTrip } from "../../support/library.js";
import { PROJECT, sandbox } from "../../support/sandbox.js";
import { noise } from "../../support/trees.js";
import { canMount, withMounts, works } from "../../support/user.js";

const OVERLAY = `mkdir -p layers; mount -t tmpfs none layers; mkdir layers/up layers/work
  mount -t overlay none -o lowerdir=$LOWER,upperdir=layers/up,workdir=layers/work,userxattr trees`;
const canOverlay = works(`mkdir lower trees; LOWER=lower unshare -rm bash -ec '${OVERLAY}'`);

describe("a locked worktree", () => {
  test("goes with its lock for a person who says so, and for the harness that locked it", async () => {
    const box = stage();
    const { archiver, ws } = box;
    box.sh("git worktree lock --reason 'claude agent a1 (pid 999999999)' $WS");
    const work = fingerprint(ws);
    const refusal = await failureOf(archiver.archive({ path: ws }));
    expect(refusal.message).toContain("process 999999999 is not running");
    expect(refusal.hint).toContain("--unlock");
    const asAgent = (options) => archiver.archive({ path: ws, origin: "agent", ...options });
    expect(await failureOf(asAgent({ unlock: true }))).toMatchObject({ code: "NOT_ALLOWED" });
    expect(await failureOf(asAgent({ hook: { lockPrefix: "other " } }))).toMatchObject({ code: "WORKTREE_LOCKED" });

    for (const options of [{ origin: "user", unlock: true }, { hook: { lockPrefix: "claude " } }]) {
      expect((await asAgent(options)).status).toBe("archived");
      expect(box.sh("ls -A $REPO/.git/worktrees trees", box.root)).toMatch(/worktrees:\s+trees:$/);
      await archiver.unarchive({ workspace: ws });
      expect(fingerprint(ws)).toEqual(work);
      expect(readFileSync(join(box.repo, ".git/worktrees/task/locked"), "utf8")).toContain("claude agent a1");
    }
  });

  test("is archived from behind the fence when it has changed and its path is taken", async () => {
    const box = stage();
    box.sh("git worktree lock $WS");
    const takePath = () => box.sh("echo late >late.md; mkdir $WS; echo theirs >$WS/cache", box.place());
    const { workspaceId } = await box.at("recheck", "archive", { path: box.ws, unlock: true }, takePath);
    expect(box.sh("ls -A trees/* $REPO/.git/worktrees; rm -r $WS", box.root)).toMatch(
      /worktrees:\s+trees\/task:\s+cache$/,
    );
    await box.archiver.unarchive({ workspace: workspaceId });
    expect(box.sh("cat late.md; ls $REPO/.git/worktrees/task | grep -e locked -e ws-")).toBe("late\nlocked");
  });

  test("stays if the lock comes only after the checks", async () => {
    const box = stage();
    const lock = () => box.sh(`git worktree lock --reason 'mine, pid ${process.pid}' $WS`);
    const { code, message } = await failureOf(box.at("verify", "archive", { path: box.ws }, lock));
    expect([code, message.includes("not running")]).toEqual(["WORKTREE_LOCKED", false]);
    expect([existsSync(box.ws), box.snapshots()]).toEqual([true, []]);
  });
});

test("a person is told of a process inside and of links into a cache", async () => {
  const box = plainBox({ "node_modules/large": noise(2 << 20), own: "content" });
  const archiver = archiverOf(box);
  const inside = spawn("sh", ["-c", "ln node_modules/large ../../cache; echo; read line"], { cwd: box.ws });
  onTestFinished(() => void inside.kill());
  await new Promise((resolve) => inside.stdout.once("data", resolve));
  const archive = (options) => archiver.archive({ path: box.ws, plain: true, ...options });
  for (const result of [await archive({ dryRun: true }), await archive()]) {
    expect(noticeOf(result, "in-use").message).toContain(`process ${inside.pid}`);
    expect(noticeOf(result, "hard-links").message).toContain("--exclude");
    expect([result.linkedBytes >= 2 << 20, result.freedBytes < 1 << 20]).toEqual([true, true]);
  }
});

test("the process that called a hook does not count as working inside", () => {
  const box = sandbox();
  const script = `require("${PROJECT}").createArchiver({ origin: "agent" })
    .archive({ path: process.env.WS, hook: {} }).then(({ status }) => console.log(status))`;
  expect(box.sh(`${process.execPath} -e '${script}'; true`)).toBe("archived");
});

test("--delete-branch takes a branch that a restore brings back", async () => {
  const box = stage();
  const { archiver, ws } = box;
  box.sh("save unpushed");
  const work = fingerprint(ws);
  const asAgent = archiver.archive({ path: ws, deleteBranch: true, origin: "agent" });
  expect(await failureOf(asAgent)).toMatchObject({ code: "NOT_ALLOWED" });
  expect(box.run("ws-archive", [ws, "--delete-branch"]).stdout).toContain("Deleted the branch task");
  expect(box.sh("cd $REPO; git reflog expire --expire=now --all; git prune; git branch --list task")).toBe("");
  await archiver.unarchive({ workspace: ws });
  box.expectWhole(work);
});

test("--delete-branch keeps the branch that a bare repository's HEAD names", async () => {
  const box = stage();
  box.sh("cd $REMOTE; git branch -m main develop; git worktree add -q $ROOT/develop develop");
  const result = await box.archiver.archive({ path: `${box.root}/develop`, deleteBranch: true });
  expect(result).toMatchObject({ status: "archived", deletedBranches: [] });
});

test("a root whose repository has moved goes only with plain", async () => {
  const box = stage();
  box.sh("mv $REPO $ROOT/moved");
  expect(await failureOf(box.archiver.archive({ path: box.ws }))).toMatchObject({ code: "GIT_STATE_UNSAVED" });
  expect(await box.archiver.archive({ path: box.ws, plain: true })).toMatchObject({ status: "archived" });
});

test("a checkpoint from a subfolder is of the checkout around it, but not one that a removal may follow", async () => {
  const { archiver, ws } = stage();
  const path = join(ws, "lib");
  expect(await archiver.archive({ path, keep: true })).toMatchObject({ status: "captured", path: ws });
  expect(await failureOf(archiver.capture({ path, keep: true }))).toMatchObject({ code: "INSIDE_CHECKOUT" });
  expect(await failureOf(archiver.archive({ path: `${path}/typo`, keep: true }))).toMatchObject({ kind: "not-found" });
});

test("options of the wrong kind change nothing", async () => {
  const box = plainBox({ "inner/file": "content" });
  const wrong = [
    ...[{ extraPaths: "/" }, { extraPaths: [7] }, { extraPaths: [""] }, { extraPaths: [`${box.ws}/inner`] }],
    ...[{ extraPaths: [`${box.ws}/.`] }, { keep: "false" }, { unlock: "" }, { hook: { lockPrefix: "" } }],
    ...[{ ifChanged: true }, { keep: true, deleteBranch: true }, { extraPaths: Array(1e6).fill("a") }],
  ];
  for (const options of wrong) {
    const error = await failureOf(archiverOf(box).archive({ path: box.ws, plain: true, ...options }));
    expect(error.code).toBe("USAGE");
  }
  expect([existsSync(box.ws), existsSync(box.store)]).toEqual([true, false]);
});

describe("the key and the store", () => {
  test("are refused behind a link that lies inside, in the middle of a chain", async () => {
    const box = plainBox({ hop: { symlink: "../../safe" }, "../../keys": { symlink: "trees/plain/hop" } });
    const error = await failureOf(archiverOf(box).archive({ path: box.ws, plain: true }));
    expect(error.code).toBe("KEY_INSIDE");
  });

  test.skipIf(!canMount)("are found inside through a bind mount", () => {
    const box = sandbox();
    box.sh("mkdir data $ROOT/keys $ROOT/store");
    for (const [place, code] of Object.entries({ keys: "KEY_INSIDE", store: "STORE_INSIDE" })) {
      const { stdout } = withMounts(box, `mount --bind $WS/data ${place}`)("ws-archive", [box.ws, "--json"]);
      expect(JSON.parse(stdout).results[0].error.code).toBe(code);
    }
  });

  test.skipIf(!isInMemory("/dev/shm"))("in memory are refused, unless the checkout is too", async () => {
    const memory = mkdtempSync("/dev/shm/ws-test-");
    onTestFinished(() => rmSync(memory, { recursive: true }));
    const onDisk = plainBox({ file: "content" });
    const inMemory = { store: `${memory}/store`, identity: `${memory}/key` };
    for (const [name, place] of Object.entries(inMemory)) {
      const archiver = archiverOf({ ...onDisk, [name]: place });
      const refusal = await failureOf(archiver.archive({ path: onDisk.ws, plain: true }));
      expect(refusal).toMatchObject({ code: "IN_MEMORY", paths: [place] });
      const kept = await archiver.archive({ path: onDisk.ws, plain: true, keep: true });
      expect(noticeOf(kept, "in-memory").paths).toEqual([place]);
    }
    const backedUp = { ...onDisk, identity: inMemory.identity };
    await archiverOf(backedUp).exportKey({ to: `${onDisk.root}/backup` });
    await roundTrip(backedUp);
    mkdirSync(`${memory}/folder`);
    await roundTrip({ ...inMemory, store: `${memory}/other`, root: memory, ws: `${memory}/folder` });
  });
});

test.skipIf(!canOverlay)("a worktree in an overlay's lower layer is refused, also where the layers are hidden", () => {
  const box = sandbox();
  box.sh("mv trees lower; mkdir trees", box.root);
  for (const hide of ["true", "mount -t tmpfs none lower"]) {
    const run = withMounts(box, `LOWER=$ROOT/lower; ${OVERLAY}; ${hide}`);
    const { error } = JSON.parse(run("ws-archive", [box.ws, "--json"]).stdout).results[0];
    expect(error).toMatchObject({ code: "LOWER_LAYER", hint: expect.stringContaining("--keep") });
    expect([...box.snapshots(), ...litter(box)]).toEqual([]);
  }
});
