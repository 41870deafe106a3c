// Repositories as agents, containers and other tools leave them.
import { existsSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { deleteBranches } from "../../src/git/index.js";
import { archiverOf, failureOf, noticeOf } from "../support/library.js";
import { isRoot } from "../support/programs.js";
import { PROJECT } from "../support/sandbox.js";
import { asOrdinaryUser, NOBODY, works } from "../support/user.js";
import { gitSandbox } from "./support.js";

function setUp(script) {
  const box = gitSandbox();
  const archiver = archiverOf(box);
  return {
    ...box,
    archiver,
    said: box.sh(script),
    archive: (options = {}) => archiver.archive({ path: box.ws, workspaceId: "w", ...options }),
    unarchive: (options = {}) => archiver.unarchive({ workspace: "w", ...options }),
  };
}

test("the worktree's stash entries return to a repository that lacks them, and a dropped one stays dropped", async () => {
  const box = setUp(`stash() { echo "$1" >>app.txt; touch "$1.new"; git stash -qum "$1"; }
    stash first; (cd "$REPO"; stash theirs); stash second`);
  const list = () => box.sh("git stash list --format=%gs", box.repo).split("\n");
  expect(noticeOf(await box.archive(), "stash-saved").message).toContain("2 stash entries");
  box.sh('git -C "$REPO" stash drop -q');
  expect(noticeOf(await box.unarchive(), "stash-dropped").message).toContain("second");
  expect(list()).toEqual(["On main: theirs", "On task: first"]);

  box.sh("clone_again; rm -rf $WS");
  expect(noticeOf(await box.unarchive(), "stash-restored")).toBeDefined();
  expect(list()).toEqual(["On task: second", "On task: first"]);
  expect(box.sh("git stash pop -q; ls *.new; tail -n 1 app.txt")).toBe("second.new\nsecond");
  box.expectSound();
});

test("a deleted branch returns with its settings and its reflog; the default one and a moved one stay", async () => {
  const box = setUp(`git branch -qu origin/main; echo 1 >one; save
    git update-ref -m elsewhere refs/heads/task "$(git commit-tree -m lost HEAD^{tree})"; git reset -q --hard task@{1}
    git reflog expire --expire=now HEAD; rm "$(git rev-parse --git-path ORIG_HEAD)"; git reflog --format=%H task`);
  expect(await box.archive({ deleteBranch: true })).toMatchObject({ status: "archived" });
  expect(box.sh("git branch --list task; stops git config branch.task.merge; sweep", box.repo)).toBe("");
  await box.unarchive();
  expect(box.sh("git rev-parse --abbrev-ref @{u}; git reflog --format=%H task | tail -n +2")).toBe(
    `origin/main\n${box.said}`,
  );
  box.expectSound();

  const [main, identity] = box
    .sh(
      'git rev-parse main; git branch moved; git checkout -q --detach; cd "$REPO"; git checkout -q --detach; stat -c %i:%.9W .git',
    )
    .split("\n");
  const shared = { repository: `${box.repo}/.git`, identity: identity.replace(".", "") };
  const outcome = (branch) =>
    deleteBranches([{ branch, shared: { ...shared, branches: [{ name: branch, tip: main, settings: [] }] } }], []);
  expect((await outcome("main")).notices[0].message).toContain("is a trunk");
  expect((await outcome("moved")).notices[0].message).toContain("has moved");
  box.sh("git checkout -qb busy main");
  expect((await outcome("busy")).notices[0].message).toContain("in use");
  box.sh("git rev-parse main moved busy");
});

test("stale locks of git are named and left out; a fresh one, and a Cargo.lock, come back", async () => {
  const box = setUp(`git init -q own; private=$(git rev-parse --git-dir); touch "$private/HEAD.lock"
    touch -d '2 days ago' "$private/index.lock" own/.git/refs/heads/main.lock Cargo.lock own/index.lock; echo "$private"`);
  const stale = [`${box.said}/index.lock`, `${box.ws}/own/.git/refs/heads/main.lock`];
  expect(noticeOf(await box.archive(), "stale-git-locks").paths).toEqual(stale);
  expect(noticeOf(await box.unarchive(), "stale-git-locks").paths).toEqual(stale);
  const kept = [`${box.said}/HEAD.lock`, `${box.ws}/Cargo.lock`, `${box.ws}/own/index.lock`];
  expect([...stale, ...kept].filter(existsSync)).toEqual(kept);
});

const OBJECT = `object() { echo "$REPO/.git/objects/$(git rev-parse "$1" | sed 's|..|&/|')"; }
  echo 1 >one; save first; seq 5000 >two; save second; echo 3 >three; git rm -q two; save third; mess`;

test.each([
  ["HEAD's commit is empty", 'o=$(object HEAD); git rev-parse HEAD; rm "$o"; : >"$o"'],
  ["a staged blob is empty", 'o=$(object :app.txt); git rev-parse :app.txt; rm "$o"; : >"$o"'],
  ["an older blob is corrupt", 'o=$(object HEAD~:two); git rev-parse HEAD~:two; chmod u+w "$o"; truncate -s 900 "$o"'],
])("where %s, removal is refused and a checkpoint holds all the rest", async (_, damage) => {
  const box = setUp(`${OBJECT}; git rev-parse HEAD~2 HEAD~; ${damage}`);
  const [first, second, lost] = box.said.split("\n");
  expect(await failureOf(box.archive())).toMatchObject({
    code: "GIT_STATE_UNSAVED",
    hint: expect.stringMatching(/--keep/),
  });
  expect(noticeOf(await box.archive({ keep: true }), "repository-damaged").message).toContain(lost.slice(0, 12));
  const packed = box.sh(`git init -q "$ROOT/look"; cd "$ROOT/look"
    age -d -i "$WS_ARCHIVE_IDENTITY" ${box.snapshots()[0]} | zstd -d | tar -x; cat files/plan.md
    git index-pack --stdin <git/0/pack.000000 >/dev/null; git cat-file -p ${first}:one; git cat-file -t ${second}`);
  expect(packed).toBe("a plan\n1\ncommit");
  expect((await failureOf(box.archiver.release({ workspaceId: "w" }))).code).toBe("GIT_STATE_UNSAVED");
});

test("a read-only repository allows a checkpoint that needs no ref, and no removal", () => {
  const box = setUp("echo 1 >one; save; mess");
  const run = asOrdinaryUser(box);
  box.sh('chmod -R a-w "$REPO/.git"');
  expect(run("ws-archive", [box.ws]).stderr).toMatch(/registration .* cannot be written to/);
  expect(run("ws-archive", [box.ws, "--keep", "--id", "w"]).stderr).toContain("holds the whole history");
  box.sh(
    `chmod -R u+w "$REPO"; chown -hR $(id -u) "$REMOTE"; clone_again; rm -rf "$WS"; chown -hR --reference="$ROOT" "$REPO"`,
  );
  expect(run("ws-unarchive", ["w"]).status).toBe(0);
  expect(box.sh('cat one; find "$REPO/.git/worktrees" -not -perm -u+w')).toBe("1");
});

test("a worktree whose git state cannot be found is refused; one that was pruned has none to lose", async () => {
  const box = setUp('mv "$REPO" "$ROOT/moved"');
  expect(await failureOf(box.archive())).toMatchObject({
    code: "GIT_STATE_UNSAVED",
    hint: expect.stringMatching(/worktree repair.*--plain/),
  });
  box.sh('mv "$ROOT/moved" "$REPO"; : >"$REPO/.git/worktrees/task/HEAD"');
  expect((await failureOf(box.archive())).code).toBe("GIT_STATE_UNSAVED");
  box.sh('rm -r "$REPO/.git/worktrees"');
  expect(noticeOf(await box.archive(), "git-link-not-followed")).toBeDefined();
});

test("a .git that is a link, and links in the private directory, come back and follow the worktree", async () => {
  const box = setUp(`private=$(git rev-parse --git-dir); git checkout -q --detach; echo 1 >one; save lonely; mess
    rm .git; ln -s ../../repo/.git/worktrees/task .git; ln -s ../../annex "$private/annex"; ln -s "$ROOT/out" "$private/objects"`);
  await box.archive({ fullHistory: true });
  box.sh("sweep task");
  const to = `${box.root}/deep/er/place`;
  await box.unarchive({ to });
  expect(box.sh("readlink .git .git/annex; git log -1 --format=%s; git status --short", to)).toBe(
    "../../../repo/.git/worktrees/task\n../../annex\nlonely\nMM app.txt\n?? plan.md",
  );
  box.sh('rm -rf deep "$REPO"; mkdir out');
  expect(noticeOf(await box.unarchive(), "made-standalone")).toBeDefined();
  expect(box.sh('readlink .git/annex; git log -1 --format=%s; ls "$ROOT/out"')).toBe("../../annex\nlonely");
});

test("hooks and settings that point into the workspace are named, and their values are not", async () => {
  const box = setUp(`hooks=$REPO/.git/hooks; mkdir -p "$hooks"; ln -s "$WS/lib/code.js" "$hooks/pre-commit"
    echo "exec $WS/.venv/bin/python" >"$hooks/pre-push"; echo "exec $WS-other/run" >"$hooks/post-merge"
    git config merge.mine.driver "$WS/merge --token swordfish"; git config commit.template ../trees/task/notes.txt`);
  const { message } = noticeOf(await box.archive(), "repository-points-inside");
  expect(message).toContain("by merge.mine.driver, commit.template, hooks/pre-commit, hooks/pre-push.");
});

test("a submodule of the main checkout whose files are in the workspace is named", async () => {
  const box = setUp(`mkdir -p "$REPO/.git/modules"; git init -q --bare "$REPO/.git/modules/lib"
    git config -f "$REPO/.git/modules/lib/config" core.worktree ../../../../trees/task/lib`);
  expect(noticeOf(await box.archive(), "repository-points-inside").message).toContain("core.worktree in modules/lib");
});

test("the ignore rules of GIT_CONFIG_GLOBAL count, and an exclude drops no file that the index spells otherwise", async () => {
  const box = setUp(`git config core.ignoreCase true; git config core.precomposeUnicode true; mkdir build
    for name in Keep.txt $'caf\\xc3\\xa9'; do echo 1 >build/$name; git add -f build/$name; done; git commit -qm keep
    rm build/*; for name in keep.txt $'cafe\\xcc\\x81' out; do echo edited >build/$name; done; echo 1 >a.mine
    echo '*.mine' >"$ROOT/rules"; git config -f "$ROOT/global" core.excludesFile "$ROOT/rules"`);
  vi.stubEnv("GIT_CONFIG_GLOBAL", `${box.root}/global`);
  onTestFinished(() => void vi.unstubAllEnvs());
  const result = await box.archive({ exclude: ["build/", "*.mine"] });
  expect(noticeOf(result, "excluded").paths.sort()).toEqual(["a.mine", "build/out"]);
  expect(result.counts.changed).toBe(2);
});

test.skipIf(!isRoot)("root leaves the repository to its owner and its group, under any umask", async () => {
  const box = setUp(`git config core.sharedRepository group; git branch -qu origin/main; echo 1 >>app.txt; git stash -q
    echo 1 >one; save; mess; chmod -R g+rwX "$REPO/.git"; chmod 755 "$ROOT"; chown -hR ${NOBODY}:${NOBODY} "$REPO" "$WS"`);
  const run = (command, rest) =>
    box.sh(`umask 277; "${process.execPath}" "${PROJECT}/bin/${command}.cjs" ${rest} 2>&1`, box.root);
  const strays = `find "$REPO" "$ROOT/trees/"* -not -user ${NOBODY}; find "$REPO/.git" -not -perm -ug+r -o -type d -not -perm -ug+wx`;
  run("ws-archive", '"$WS" --delete-branch');
  expect(box.sh(strays.replace('"$ROOT/trees/"*', ""))).toBe("");
  box.sh(
    `clone_again -c core.sharedRepository=group; chmod -R g+rwX "$REPO/.git"; chown -hR ${NOBODY}:${NOBODY} "$REPO"`,
  );
  expect(run("ws-unarchive", '"$WS"')).toContain("stash");
  expect(box.sh(strays)).toBe("");
});

test.skipIf(!works('mkdir r; GIT_REFERENCE_BACKEND="files://$PWD/r" git init -q x; test -f r/HEAD'))(
  "a worktree whose HEAD lies in a separate ref store is not removed, but its commits can be saved",
  async () => {
    const box = setUp(`mkdir "$ROOT/refs"; cd "$ROOT"; rm -rf "$REPO" "$WS"
      GIT_REFERENCE_BACKEND="files://$ROOT/refs" git clone -q "$REMOTE" "$REPO"
      git -C "$REPO" worktree add -q -b task "$WS"; cd "$WS"; echo 1 >one; save; git rev-parse HEAD`);
    expect(await failureOf(box.archive())).toMatchObject({
      code: "GIT_STATE_UNSAVED",
      message: expect.stringMatching(/refStorage/),
    });
    expect(noticeOf(await box.archive({ keep: true }), "refs-outside")).toBeDefined();
    expect(await box.archiver.fetch({ workspace: "w", repo: box.remote })).toMatchObject({
      branch: "task",
      tip: box.said,
    });
    expect((await failureOf(box.unarchive({ to: `${box.root}/back` }))).code).toBe("REPOSITORY_MISMATCH");
  },
);
