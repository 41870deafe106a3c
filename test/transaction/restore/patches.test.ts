import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { fingerprint } from "../../support/fingerprint.js";
import { hostSandbox, ID } from "../../support/host.js";
import { takePatchSnapshot } from "../../support/xum.js";

const WORK = `
printf 'crlf\\r\\ntrailing  \\n' >dos.txt; head -c 3000 /dev/urandom >logo.bin; git add -A
git commit -qm $'[wip] Add a logo\\n\\nWith a body.' --author 'Zoë Å <zoe@example.com>' --date '2001-02-03 04:05:06 +0530'
git mv notes.txt 'nötes 2.txt'; chmod +x lib/code.js; ln -s app.txt link; save 'Move things'
echo 'staged  ' >>app.txt; echo new >added.txt; git rm -q link; git add -A
echo unstaged >>app.txt; head -c 10 /dev/urandom >>logo.bin; rm .gitignore`;
const FORGET_HEAD = "git branch -qD task; git reflog expire --expire=now --all; git gc -q --prune=now";
const STATE = `git log --format='%an %ae %ai %T %B'; git ls-files -s; git status --porcelain; git diff --binary`;

function setUp(work = WORK) {
  const box = hostSandbox();
  box.sh(work);
  const state = box.sh(STATE);
  const taken = takePatchSnapshot(box);
  const recover = (more = {}) => box.archiver.unarchive({ workspace: taken.stateDir, to: box.ws, ...more });
  return { ...box, ...taken, state, recover };
}

test("with the head in the repository, the command restores branch, index and files, and says what is missing", () => {
  const { run, sh, state, stateDir, sessionDir, ws, record } = setUp();
  const before = fingerprint(sessionDir);
  const { status, stdout, stderr } = run("ws-unarchive", [stateDir, "--to", ws]);
  expect([status, stdout]).toEqual([0, `Restored ${ID} to ${ws} on branch task\n`]);
  expect(stderr).toContain("never held untracked");
  expect(sh("git diff-files --name-only")).toBe(".gitignore\napp.txt\nlogo.bin");
  expect(sh(STATE)).toBe(state);
  expect(sh("git rev-parse HEAD; git fsck --no-dangling; git worktree prune -v")).toBe(record.projects[0].headSha);
  expect(fingerprint(sessionDir)).toEqual(before);
  expect(run("ws-unarchive", [stateDir, "--to", ws]).stdout).toContain("Already restored");
});

test("without it, the commits are made again from the mailbox, whatever git is set to do to patches", async () => {
  const { recover, sh, state, repo } = setUp();
  sh(`${FORGET_HEAD}; git config apply.whitespace fix; git config commit.gpgSign true`, repo);
  const { notices } = await recover();
  expect(sh(STATE)).toBe(state);
  expect(sh("git branch --show-current; git fsck --no-dangling")).toBe("task");
  expect(notices.map(({ code }) => code)).toEqual(["commits-rebuilt", "patch-snapshot"]);
});

test("a copy of the folder restores into another clone, and can be archived from there", async () => {
  const { archiver, sh, state, root, ws } = setUp();
  sh(`cp -r sessions/${ID}/archive-state copy; rm -rf repo; git clone -q "$REMOTE" clone`);
  const options = { workspace: join(root, "copy/metadata.json"), to: ws };
  await expect(archiver.unarchive(options)).rejects.toMatchObject({ code: "REPOSITORY_MISSING" });
  const { workspaceId } = await archiver.unarchive({ ...options, repo: join(root, "clone") });
  expect((await archiver.archive({ path: ws })).workspaceId).toBe(workspaceId);
  await archiver.unarchive({ workspace: ws });
  expect(sh(STATE)).toBe(state);
});

test.each([
  ["a clean checkout", "true"],
  ["a detached head", "git checkout -q --detach; echo more >>app.txt"],
])("%s comes back", async (_, work) => {
  const { recover, sh, state } = setUp(work);
  await recover();
  expect(sh(STATE)).toBe(state);
  expect(sh("git branch --show-current")).toBe(work === "true" ? "task" : "");
});

test("a branch that has moved stays where it is", async () => {
  const { recover, sh, state, repo } = setUp();
  sh("git branch -f task main", repo);
  expect((await recover()).checkouts).toMatchObject([{ branch: "task-restored", archivedBranch: "task" }]);
  expect([sh(STATE), sh("git rev-parse task")]).toEqual([state, sh("git rev-parse main")]);
});

test("no hook and no filter runs, from the repository's config or the user's", () => {
  const { run, sh, repo, root, stateDir, ws } = setUp(
    `printf '*.txt filter=own\\n*.js filter=user\\n' >.gitattributes\n${WORK}`,
  );
  const trap = `${root}/trap`;
  sh(
    `${FORGET_HEAD}; printf '#!/bin/sh\\ntouch "%s/ran"; cat\\n' "$ROOT" >${trap}; chmod +x ${trap}; mkdir -p .git/hooks
    for hook in post-checkout applypatch-msg pre-applypatch post-index-change reference-transaction; do cp ${trap} .git/hooks/$hook; done
    for step in clean smudge; do git config filter.own.$step ${trap}; git config --global filter.user.$step ${trap}; done
    git config --global core.fsmonitor ${trap}`,
    repo,
  );
  const { status, stderr } = run("ws-unarchive", [stateDir, "--to", ws]);
  expect([status, existsSync(join(root, "ran"))]).toEqual([0, false]);
  expect(stderr).toContain("No filter was run");
  sh("git hash-object lib/code.js");
  expect(existsSync(join(root, "ran"))).toBe(true);
});

test("the repository's own attributes decide line endings, as in any checkout", async () => {
  const { recover, sh, repo } = setUp("true");
  sh("git config core.autocrlf true; printf 'app.txt -text' >.git/info/attributes", repo);
  await recover();
  expect(sh("cat app.txt notes.txt | tr '\\r' R")).toBe("app\nnotesR");
});

test("a checkout made of patches does not pass for the restore of a snapshot", async () => {
  const { archiver, recover, sh, ws } = setUp();
  await recover();
  sh("echo new >untracked.txt");
  await archiver.archive({ path: ws, workspaceId: ID });
  await recover();
  await expect(archiver.unarchive({ workspace: ID })).rejects.toMatchObject({ code: "PATH_TAKEN" });
});

const edit = (change) => (box) => {
  Object.assign(box.record.projects[0], change);
  writeFileSync(join(box.stateDir, "metadata.json"), JSON.stringify(box.record));
};
const inState = (script) => (box) => box.sh(script, box.stateDir);

test.each([
  ["a patch that does not apply", inState("sed -i 's/^ app$/ other/' repo.unstaged.patch"), "DAMAGED"],
  ["a patch that leaves the checkout", inState("sed -i 's|added.txt|../added.txt|g' repo.staged.patch"), "DAMAGED"],
  ["a mailbox that is none", inState("echo text >repo.series.mbox"), "DAMAGED"],
  ["a missing patch", inState("rm repo.staged.patch"), "DAMAGED"],
  ["a record that is cut", inState("truncate -s 50 metadata.json"), "DAMAGED"],
  ["a patch outside the folder", edit({ stagedPatchPath: "../../repo/app.txt" }), "DAMAGED"],
  ["a base that is gone", edit({ baseSha: "1".repeat(40) }), "HISTORY_INCOMPLETE"],
  ["a record of the adapter's", edit({ stagedPatchPath: "archive-state/restore-with-ws-unarchive.patch" }), "USAGE"],
  ["a place that is taken", inState('mkdir -p "$ROOT/new/place"; touch "$ROOT/new/place/mine"'), "PATH_TAKEN"],
])("%s fails and leaves nothing behind", async (_, spoil, code) => {
  const box = setUp();
  box.sh(FORGET_HEAD, box.repo);
  spoil(box);
  const listing = () =>
    box.sh("find . -path ./store -prune -o -print | sort; ls store/journals 2>/dev/null || true", box.root);
  const before = listing();
  await expect(box.recover({ to: join(box.root, "new/place") })).rejects.toMatchObject({ code });
  expect(listing()).toBe(before);
});

test("it needs a place, and a person to choose it", async () => {
  const { recover, ws } = setUp("true");
  await expect(recover({ to: undefined })).rejects.toMatchObject({
    code: "USAGE",
    hint: expect.stringContaining("--to"),
  });
  await expect(recover({ origin: "agent" })).rejects.toMatchObject({ code: "NOT_ALLOWED" });
  expect(existsSync(ws)).toBe(false);
});

test("a record of several projects restores each into a folder, or none", async () => {
  const { addProject, recover, record, root, sh, stateDir, state } = setUp();
  const { projectPath, path } = addProject("api");
  sh(`git diff --cached >"${stateDir}/api.patch"; git worktree remove --force .`, path);
  const { baseSha } = record.projects[0];
  const names = { projectPath, projectName: "api", storageKey: "api", branchName: "task", trunkBranch: "main" };
  record.projects.push({ ...names, baseSha, headSha: baseSha, stagedPatchPath: "archive-state/api.patch" });
  writeFileSync(join(stateDir, "metadata.json"), JSON.stringify(record));
  const to = join(root, "both");
  sh("mv api.patch whole; echo text >api.patch", stateDir);
  await expect(recover({ to })).rejects.toMatchObject({ code: "DAMAGED" });
  expect([existsSync(to), sh("ls repo/.git | grep -cE 'worktrees|ws-archive' || true")]).toEqual([false, "0"]);
  sh("mv whole api.patch", stateDir);
  await recover({ to });
  expect([sh(STATE, join(to, "repo")), sh("git status --porcelain", join(to, "api"))]).toEqual([state, "M  app.txt"]);
});

test("a run that was killed is undone by the next, which then restores", async () => {
  const { node, recover, root, sh, state, stateDir, ws } = setUp();
  const options = `workspace: ${JSON.stringify(stateDir)}, to: process.env.WS`;
  node(`
    import fs from "node:fs";
    const { renameSync } = fs;
    fs.renameSync = (from, to) => (to === process.env.WS ? process.kill(process.pid, "SIGKILL") : renameSync(from, to));
    await (await import("ws-archive")).createArchiver().unarchive({ ${options} });`);
  expect([existsSync(ws), sh("ls -A trees")]).toEqual([false, expect.stringMatching(/^\.ws-restore-/)]);
  expect((await recover()).notices[0].code).toBe("recovered");
  expect([sh(STATE), sh("git branch --show-current"), sh("ls -A trees", root)]).toEqual([state, "task", "task"]);
});

test("a repository that names objects by SHA-256 works too", async () => {
  const box = hostSandbox();
  box.sh(
    `rm -rf repo trees; git clone -q "$REMOTE" repo; rm -rf repo/.git; cd repo
    git init -q --object-format=sha256; save; git worktree add -q -b task "$WS"`,
    box.root,
  );
  box.sh(WORK);
  const state = box.sh(STATE);
  const { stateDir } = takePatchSnapshot(box);
  box.sh(FORGET_HEAD, box.repo);
  await box.archiver.unarchive({ workspace: stateDir, to: box.ws });
  expect(box.sh(STATE)).toBe(state);
});
