// Classification, the record, and the refs and locks that a capture leaves in a repository.
import { lstatSync, readdirSync, readlinkSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { refOf } from "../../../src/git/bases.js";
import * as git from "../../../src/git/index.js";
import { rewriteLink } from "../../../src/git/restore/relink.js";
import { complaintOf } from "../../../src/git/run.js";
import { blankEntry } from "../../../src/snapshot/entry.js";
import { isGitRecord } from "../../../src/snapshot/git-record.js";
import { gitSandbox } from "../support.js";

const ID = "0001-9f3a1c2e";

function walk(location, path) {
  const stats = lstatSync(location, { bigint: true });
  const type = stats.isDirectory() ? "folder" : stats.isSymbolicLink() ? "symlink" : stats.isFIFO() ? "fifo" : "file";
  const entry = {
    ...blankEntry(path, type),
    ...{ mode: Number(stats.mode), ino: Number(stats.ino), size: Number(stats.size) },
    ...{ mtime: Number(stats.mtimeNs / 1000n), ctime: Number(stats.ctimeNs / 1000n) },
    target: type === "symlink" ? readlinkSync(location) : undefined,
  };
  const names = type === "folder" ? readdirSync(location) : [];
  return [entry, ...names.flatMap((name) => walk(`${location}/${name}`, `${path}/${name}`))];
}

async function capture(box, location = box.ws) {
  const roots = [{ name: "files", path: box.ws, location }];
  const entries = walk(location, "files");
  const layout = await git.findCheckouts(roots, entries);
  const areas = [...roots, ...layout.privateAreas];
  const state = await git.readGitState(layout, areas, entries, {});
  const hash = async (files) =>
    files.map(({ path }) => box.sh(`git hash-object --no-filters '${path.slice(6)}'`, location));
  const deleted = await git.classifyEntries(state, areas, entries, hash);
  const classified = [...entries, ...deleted].filter((entry) => entry.git);
  const classes = Object.fromEntries(
    classified.map(({ path, type, git, staged }) => [
      path.slice(6),
      [type === "deleted" && "gone", git, staged].filter(Boolean).join(" "),
    ]),
  );
  return { ...state, roots, entries, classes };
}

test("each entry is classed as git sees it, also while the tree is fenced", async () => {
  const box = gitSandbox();
  box.sh(`mkdir build; for name in gone unstaged uncached exec same-size folder build/forced; do echo 1 >$name; done
    ln -s app.txt link; git add -f build; save; mess
    rm gone folder; mkdir folder; git rm -q unstaged; git rm -q --cached uncached; chmod +x exec; touch notes.txt
    cp -p same-size "$ROOT/times"; echo 2 >same-size; touch -r "$ROOT/times" same-size
    echo new >added; git add added; touch build/out ':(glob)x.log'; rm -r .xum
    mkdir node_modules; git init -q node_modules/own; git init -q --bare node_modules/bare.git; touch node_modules/x
    (cd node_modules/own; echo '*.tmp' >.gitignore; save; touch a.log a.tmp); mv "$WS" "$WS.fenced"`);
  const { classes, entries, commits } = await capture(box, `${box.ws}.fenced`);
  expect(classes).toEqual({
    ".env": "ignored",
    ".gitignore": "clean",
    ":(glob)x.log": "ignored",
    added: "clean added",
    "app.txt": "changed modified",
    "build/forced": "clean",
    "build/out": "ignored",
    exec: "changed",
    folder: "changed",
    gone: "gone changed",
    "lib/code.js": "clean",
    link: "clean",
    "node_modules/own/.gitignore": "clean",
    "node_modules/own/a.log": "untracked",
    "node_modules/own/a.tmp": "ignored",
    "node_modules/x": "ignored",
    "notes.txt": "clean",
    "plan.md": "untracked",
    "same-size": "changed",
    uncached: "untracked deleted",
    unstaged: "gone clean deleted",
  });
  const { head, index } = entries.find(({ path }) => path === "files/app.txt");
  expect(`${head.oid}\n${index.oid}`).toBe(box.sh("git rev-parse HEAD:app.txt :app.txt", `${box.ws}.fenced`));
  expect(commits).toBe(1);
});

test("a large tree is asked about level by level, with git's result", async () => {
  const box = gitSandbox();
  box.sh(
    `for top in node_modules/a a/b/c/d/e a/b/c/d/build; do mkdir -p $top; (cd $top; touch $(seq 1100) x.log); done`,
  );
  const { entries } = await capture(box);
  const ignored = entries
    .filter(({ git, type }) => git === "ignored" && type === "file")
    .map(({ path }) => path.slice(6));
  expect(ignored.sort()).toEqual(box.sh("git ls-files -oi --exclude-standard").split("\n").sort());
});

test("a converted file is clean, a sparse folder is not deleted, and a pipe does not hang", async () => {
  const box = gitSandbox();
  box.sh(`git config core.autocrlf true; rm app.txt; git checkout -q app.txt; git sparse-checkout set --sparse-index other
    chmod 644 app.txt; mkdir p; mkfifo p/.gitignore; touch p/x`);
  expect((await capture(box)).classes).toEqual({
    ".gitignore": "clean",
    "app.txt": "clean",
    "notes.txt": "clean",
    "p/.gitignore": "untracked",
    "p/x": "untracked",
  });
});

test("a record that could lead a restore astray is rejected", async () => {
  const box = gitSandbox();
  box.sh("git branch -qu origin/main");
  const { record } = await capture(box);
  expect(isGitRecord(record)).toBe(true);
  for (const bend of [
    (item) => Object.assign(item, { prefix: "files/../x" }),
    (item) => Object.assign(item, { base: "--all" }),
    (item) => Object.assign(item, { base: undefined }),
    (item) => Object.assign(item.links[0], { file: "/etc/.git" }),
    (item) => Object.assign(item.links[0], { file: "files/app.txt" }),
    (item) => Object.assign(item.shared, { privateDir: `${item.shared.repository}/hooks` }),
    (item) => Object.assign(item.shared, { rerere: ["../hooks/pre-commit"] }),
    (item) => Object.assign(item.shared, { shallow: ["0".repeat(64)] }),
    (item) => Object.assign(item.shared.branches[0], { name: "../../config" }),
    (item) => Object.assign(item.shared.branches[0], { name: "a 1\ndelete refs/heads/main" }),
    (item) => Object.assign(item.shared.branches[0].settings[0], { key: "a\n[core]\nfsmonitor" }),
  ]) {
    const bent = structuredClone(record);
    bend(bent[0]);
    expect(isGitRecord(bent), String(bend)).toBe(false);
  }
  expect(isGitRecord([...record, ...record])).toBe(false);
});

test("a link is never rewritten through a symbolic link", () => {
  const box = gitSandbox();
  box.sh('mkdir "$ROOT/out" b; echo mine >"$ROOT/out/.git"; ln -s "$ROOT/out" a; ln -s "$ROOT/out/.git" b/.git');
  const destination = { areas: [{ name: "files", path: "/new", location: box.ws }], moved: new Map() };
  for (const file of ["files/a/.git", "files/b/.git", "files/.git"]) {
    rewriteLink(destination, { file, kind: "gitfile", text: "/old/g", target: "files/g" });
  }
  expect(box.sh('cat "$ROOT/out/.git" .git')).toBe("mine\ngitdir: /new/g");
});

test("a base is held, checked and dropped, packed or not", async () => {
  const box = gitSandbox();
  const { record } = await capture(box);
  const repositories = git.repositoriesOf(record);
  const refs = () => box.sh("git for-each-ref --format='%(refname:lstrip=2)' refs/ws-archive");
  const [mine, theirs] = [box.root, box.home].map((store) => ({ store, workspaceId: "w" }));
  const [own, other] = [mine, theirs].map((owner) => refOf(owner, record[0].base));
  for (const meanwhile of ["git pack-refs --all", `touch "$REPO/.git/refs/ws-archive/${own}.lock"`]) {
    for (const owner of [mine, mine, theirs]) await git.holdBases(record, owner);
    box.sh(meanwhile);
    expect(refs()).toBe([own, other].sort().join("\n"));
    await git.dropBases(mine, [...repositories, `${box.root}/gone`], [ID]);
    expect(refs()).toBe(other);
  }
  box.expectSound();
  const status = async () => (await git.checkBases(record))[0].status;
  expect([await status(), await git.branchMoved(record)]).toEqual(["present", undefined]);
  box.sh('rm -rf "$REPO"; git init -q "$REPO"');
  expect([await status(), (await git.branchMoved(record))?.code]).toEqual(["base-missing", "ACTIVE"]);
  box.sh('rm -rf "$REPO"');
  expect(await status()).toBe("repository-missing");
});

test("our lock holds off a prune, and a person's lock is never taken or removed", async () => {
  const box = gitSandbox();
  const { record, roots } = await capture(box);
  const [{ path }] = git.privateAreasOf(record);
  await git.lockPrivate(path, "0a0a0a0a");
  box.sh('mv "$WS" "$ROOT/x"; git -C "$REPO" worktree prune; mv "$ROOT/x" "$WS"');
  expect([git.isOurLock(path), git.removalObstacles(record, roots)]).toEqual([true, []]);
  await git.unlockPrivate(path, "0a0a0a0a");
  box.sh('git worktree lock --reason mine "$WS"');
  await expect(git.lockPrivate(path, "0a0a0a0a")).rejects.toMatchObject({ code: "WORKTREE_LOCKED" });
  await git.unlockPrivate(path, "0a0a0a0a");
  expect(git.removalObstacles(record, roots)[0].message).toContain("mine");
});

test.for([
  ["echo git version 2.29.3", "GIT_TOO_OLD"],
  ["echo 'fatal: No space left on device' >&2; exit 128", "NO_SPACE"],
  ["echo 'fatal: Input/output error' >&2; exit 128", "GIT_FAILED"],
  ["kill -9 $$", "GIT_FAILED"],
  [undefined, "GIT_MISSING"],
])("a git that does %s gives %s, which says nothing about a repository", async ([script, code]) => {
  const box = gitSandbox();
  if (script) box.sh(`cat >git <<'END'\n#!/bin/sh\n${script}\nEND\nchmod +x git`);
  vi.stubEnv("PATH", box.ws);
  onTestFinished(() => void vi.unstubAllEnvs());
  const error = await git.requireGit().catch((thrown) => thrown);
  vi.unstubAllEnvs();
  expect([error.code, complaintOf(error)]).toEqual([code, undefined]);
});
