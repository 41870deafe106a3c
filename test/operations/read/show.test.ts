import { expect, test } from "vitest";
import { browsing, WITH_SUBMODULE } from "../../support/browse.js";

const show = (box, options = {}) => box.archiver.show({ workspace: "w", ...options });
const subjects = async (box) => (await show(box)).checkouts[0].unpushed.map(({ subject }) => subject);
/** Commits a minute apart, as real ones are. */
const STEP = `step() { n=$(($(cat "$ROOT/n" 2>/dev/null || echo 0) + 60)); echo $n >"$ROOT/n"
  export GIT_COMMITTER_DATE="$(($(date +%s) + n)) +0000"; touch "$1"; save "$1"; }`;

test("gives the status and the log, with no repository and no git", async () => {
  const box = browsing();
  box.sh(`echo x >x; save 'Try a parser'; mess; git rm -q notes.txt; rm x; touch later; git add -N later; echo new >new; git add new
    mkdir -p node_modules/a build; echo 123 | tee node_modules/a/1 node_modules/2 build/o`);
  const head = box.sh("git rev-parse HEAD");
  await box.keep({ message: "before lunch", exclude: ["build/"] });
  box.sh('rm -rf "$REPO"');
  expect(JSON.parse(box.alone("show", "w", "--json").stdout)).toMatchObject({
    workspaceId: "w",
    message: "before lunch",
    checkouts: [
      {
        path: ".",
        branch: "task",
        head,
        unpushed: [{ oid: head, subject: "Try a parser", author: "Test" }],
        moreUnpushed: false,
      },
    ],
    staged: [
      { path: "app.txt", status: "modified" },
      { path: "new", status: "added" },
      { path: "notes.txt", status: "deleted" },
    ],
    changed: [
      { path: "app.txt", status: "modified" },
      { path: "later", status: "added" },
      { path: "x", status: "deleted" },
    ],
    untracked: ["plan.md"],
    ignored: [
      { path: ".env" },
      { path: ".xum/", files: 1, bytes: 40000 },
      { path: "node_modules/", files: 2, bytes: 8 },
    ],
    other: [],
    notices: [],
  });
  const { stdout } = box.alone("show", "w");
  for (const part of [
    "Message: before lunch",
    "On branch task",
    "Staged:\n  modified  app.txt",
    "node_modules/  2 files, 8 B",
    "not saved:\n  build",
  ])
    expect(stdout).toContain(part);
  expect(stdout).not.toContain("node_modules/a/1");
  expect(box.alone("show", "w", "--all").stdout).toMatch(/file +0\d{3} +4 B .* ignored +node_modules\/a\/1\n/);
});

test("leaves out what the default branch has, and what was pushed while the repository has its branch", async () => {
  const box = browsing();
  box.sh(`${STEP}; step pushed; git push -qu origin task; step one
    (cd "$REPO"; step trunk1; step trunk2; git push -q origin main); git merge -q --no-commit origin/main 2>&1; step merge; step two`);
  await box.keep();
  expect(await subjects(box)).toEqual(["two", "merge", "one"]);
  for (const script of ["git checkout -q --detach; git branch -qD task", 'rm -rf "$REPO"']) {
    box.sh(script);
    expect(await subjects(box)).toEqual(["two", "merge", "one", "pushed"]);
  }
});

test("in a rebase it gives the operation, the conflict and the commits still to be replayed", async () => {
  const box = browsing();
  box.sh(`echo ours >app.txt; save ours; touch b; save later
    (cd "$REPO"; echo theirs >app.txt; save theirs; git push -q origin main); git rebase main >/dev/null 2>&1 || true`);
  await box.keep();
  expect(await subjects(box)).toEqual(["later", "ours"]);
  expect(box.alone("show", "w").stdout).toMatch(
    /On branch task.*In the middle of git rebase.*Conflicts:\n {2}conflict {2}app.txt/s,
  );
});

test("bounds long lists, and says so", async () => {
  const box = browsing();
  box.sh("for n in $(seq 101); do git commit -q --allow-empty -m $n; done; touch $(seq 45)");
  await box.keep();
  const { checkouts } = await show(box);
  expect([checkouts[0].unpushed.length, checkouts[0].moreUnpushed]).toEqual([100, true]);
  expect(box.alone("show", "w").stdout).toContain("and 5 more; --all lists them");
});

test("covers submodules, further roots, new repositories and plain folders", async () => {
  const box = browsing();
  const plain =
    box.sh(`${WITH_SUBMODULE}; (cd sub; echo two >s.txt; save 'Fix the library'; git switch -q --detach; touch new)
    mkdir -p "$ROOT/plain/d"; cd "$ROOT/plain"; echo 1 | tee d/a d/b f >/dev/null; git init -q fresh; pwd`);
  await box.keep({ extraPaths: [plain], plain: true });
  expect(await show(box)).toMatchObject({
    checkouts: [
      { path: ".", unpushed: [{ subject: "Add the library" }] },
      { path: "sub", detached: true, unpushed: [{ subject: "Fix the library" }] },
      { path: `${plain}/fresh`, head: undefined, unpushed: [] },
    ],
    changed: [{ path: "sub", status: "modified" }],
    untracked: ["sub/new"],
    other: [
      { path: `${plain}/d/`, files: 2, bytes: 4 },
      { path: `${plain}/f`, files: 1 },
    ],
  });
  expect(box.alone("show", "w").stdout).toMatch(/sub: Detached HEAD at .*with no commit yet/s);
});

test("says when the history cannot be read", async () => {
  const box = browsing();
  box.sh("head -c 33M /dev/zero >big; save big; git rm -q big; save small; touch new");
  await box.keep();
  expect(await subjects(box)).toEqual(["small", "big"]);
  expect(box.alone("show", "w")).toMatchObject({
    status: 0,
    stdout: expect.stringContaining("new"),
    stderr: expect.stringContaining("too much to read in memory"),
  });
});

test("names and messages are text, in any encoding", async () => {
  const box = browsing();
  box.sh(
    `git -c i18n.commitEncoding=latin1 commit -q --allow-empty -m $'caf\\xe9\\e[2J'; touch $'a\\e[2J'; ln -s $'\\e[2J' link`,
  );
  await box.keep({ message: "\x1b[2J" });
  const { stdout } = box.alone("show", "w", "--all");
  expect(stdout).toContain("café\\x1b[2J");
  expect(stdout).not.toContain("\x1b");
});

test("names the earlier workspaces of a path", async () => {
  const box = browsing();
  await box.keep({ workspaceId: "early", keep: false });
  box.sh('git -C "$REPO" worktree add -q "$WS" task');
  await box.keep();
  expect(await show(box, { workspace: box.ws })).toMatchObject({
    workspaceId: "w",
    notices: [{ code: "other-workspaces" }],
  });
});
