// Submodules, nested repositories, unusual clones, and `.git` entries that lead nowhere.
import { join } from "node:path";
import { expect, test } from "vitest";
import { fingerprint } from "../support/fingerprint.js";
import { codes, gitSandbox, hasOldGit } from "./support.js";

const SUBMODULE = `git submodule -q add "$REMOTE" vendor/one; save; (cd vendor/one; echo x >x; save; mess)`;
const CLONE = `cd "$ROOT"; git -C "$REPO" worktree remove "$WS"; git clone -q "$REMOTE" "$WS"; cd "$WS"`;

const SHAPES = {
  "submodules two deep": `${SUBMODULE}; cd vendor/one; git submodule -q add "$REMOTE" two; cd two; echo y >y; save; mess`,
  "a worktree of a submodule": `${SUBMODULE}; git -C vendor/one worktree add -q -b side "$WS/build/side"; cd build/side; mess`,
  "a nested worktree with a submodule": `git worktree add -q -b inner build/inner; cd build/inner; ${SUBMODULE}`,
  "a nested clone with a worktree": `git clone -q "$REMOTE" build/a; git -C build/a worktree add -q ../b; cd build/b; mess`,
  "a nested bare repository with a worktree": `git clone -q --bare "$REMOTE" build/a.git; git -C build/a.git worktree add -q ../b`,
  "a nested clone that borrows from another": `git clone -q "$REMOTE" build/a; git clone -q --shared build/a build/b`,
  "a nested clone with its git directory beside it": `git clone -q --separate-git-dir "$WS/a.git" "$REMOTE" a; cd a; mess`,
  "a repository made in a tracked folder": "cd lib; git init -q; echo '*.js' >.gitignore",
  "a clone with a submodule and a worktree": `${CLONE}; ${SUBMODULE}; git worktree add -q build/w; git stash -q --keep-index; mess`,
  "a worktree of a repository that borrows": `start_with --reference "$REMOTE"; echo x >x; save; mess`,
};

test.for(Object.entries(SHAPES))("$0 comes back in another place", ([, script]) => {
  const box = gitSandbox();
  box.sh(script);
  const at = join(box.root, "far #1/away; é/copy");
  const before = fingerprint(box.ws);
  box.archive();
  box.sh("sweep task inner");
  box.unarchive("--to", at);
  const after = fingerprint(at);
  // Links that git keeps among the files are the one thing that must differ.
  for (const { files } of [before, after])
    for (const key of Object.keys(files)) if (/alternates$|gitdir$|\/modules\/.*config$/.test(key)) delete files[key];
  expect(after).toEqual(before);
  expect(box.sh(`grep -rlF "$WS" . "$REPO/.git/worktrees" | grep -vE '/(config|logs/.*)$' || true`, at)).toBe("");
  box.expectSound();
});

test("a deinitialised submodule keeps its commits", () => {
  const box = gitSandbox();
  box.sh(`${SUBMODULE}; git add vendor; git commit -qm local; git submodule -q deinit -f vendor/one`);
  box.roundTrip("sweep task");
  expect(box.sh("git submodule -q update --init; cat vendor/one/x")).toBe("x");
});

test("a nested worktree in a folder whose name is not UTF-8", () => {
  const box = gitSandbox();
  box.sh("git worktree add -q -b inner $'d\\xe9'; cd $'d\\xe9'; echo x >x; save; mess");
  box.archive();
  box.sh("sweep inner");
  box.unarchive("--to", join(box.root, "copy"));
  expect(box.sh("git -C $'copy/d\\xe9' show HEAD:x :app.txt")).toBe("x\napp\nstaged line");
});

test.for(["blob:none", "tree:0"])("a partial clone (%s) with unfetched objects, cloned again", (filter) => {
  const box = gitSandbox();
  box.sh(`git -C "$REMOTE" config uploadpack.allowFilter true
    echo old >lib/code.js; save; echo new >lib/code.js; save; git push -q origin task:review
    start_with --filter=${filter}; git merge -q origin/review; echo x >x; save; mess; mv "$REMOTE" "$ROOT/away"`);
  box.archive();
  box.sh(`mv "$ROOT/away" "$REMOTE"; clone_again --filter=${filter} --single-branch`);
  box.unarchive();
  box.expectSound();
  expect(box.sh("git show HEAD:x :app.txt HEAD~2:lib/code.js")).toBe("x\napp\nstaged line\nold");
});

test("a mirror gets no ref, and its snapshot needs none", () => {
  const box = gitSandbox();
  box.sh("git config remote.origin.mirror true; echo x >x; save; mess");
  box.roundTrip(`test -z "$(git -C "$REPO" for-each-ref refs/ws-archive)"; rm -rf "$REPO"; git init -q "$REPO"`);
});

test("two worktrees with different bases each keep theirs", () => {
  const box = gitSandbox();
  box.sh(`(cd "$REPO"; echo y >y; save; git push -q origin main); git worktree add -q -b inner build/inner main`);
  box.roundTrip(`cd "$REPO"; test $(git for-each-ref refs/ws-archive | wc -l) = 2`);
});

test.for([
  ["garbage", "mkdir a; echo garbage >a/.git"],
  ["dangling", "mkdir a; echo 'gitdir: /nowhere' >a/.git"],
  ["an empty folder", "mkdir -p a/.git"],
  ["a loop", "mkdir a; ln -s .git a/.git"],
  ["another checkout's", `git worktree add -q "$ROOT/other"; cp -r "$ROOT/other" a`],
])("a nested .git that is %s is saved as it is", ([, script]) => {
  const box = gitSandbox();
  box.sh(script);
  const before = fingerprint(box.ws);
  expect(codes(box.archive())).toContain("git-link-not-followed");
  box.unarchive();
  expect(fingerprint(box.ws)).toEqual(before);
});

test("archiving a copy of a worktree leaves the original registered", () => {
  const box = gitSandbox();
  box.sh(`mess; cp -a "$WS" "$ROOT/copy"`);
  const before = fingerprint(box.ws);
  expect(codes(box.json("ws-archive", [join(box.root, "copy")]))).toContain("git-link-not-followed");
  expect(fingerprint(box.ws)).toEqual(before);
});

test("a nested repository that git cannot read is saved all the same", () => {
  const box = gitSandbox();
  box.sh(`git clone -q "$REMOTE" build/a; echo '[broken' >>build/a/.git/config`);
  const before = fingerprint(box.ws);
  expect(codes(box.archive())).toContain("git-unreadable");
  box.unarchive();
  expect(fingerprint(box.ws)).toEqual(before);
});

test.for([
  ["HAS_WORKTREES", `${SUBMODULE}; git -C vendor/one worktree add -q "$ROOT/outside"`],
  [
    "HAS_WORKTREES",
    `git clone -q --bare "$REMOTE" a.git; git -C a.git worktree add -q --lock "$ROOT/usb"; rm -r "$ROOT/usb"`,
  ],
  ["WORKTREE_LOCKED", "git worktree add -q --lock build/inner"],
  ["WORKTREE_MOVED", `git worktree add -q "$ROOT/inner"; mv "$ROOT/inner" .`],
])("%s stops the removal, and not a snapshot", ([code, script]) => {
  const box = gitSandbox();
  box.sh(script);
  const before = fingerprint(box.ws);
  expect(box.refused("ws-archive")).toContain(code);
  box.archive("--keep");
  expect(fingerprint(box.ws)).toEqual(before);
});

test("a git directory outside the workspace is never shared by two checkouts", () => {
  const box = gitSandbox();
  box.sh(`${CLONE}; git init -q --separate-git-dir "$ROOT/apart.git"; mess`);
  expect(codes(box.archive("--keep"))).toContain("git-directory-outside");
  expect(codes(box.unarchive("--to", join(box.root, "copy")))).toContain("files-only");
  box.sh('test ! -e "$ROOT/copy/.git"');
  box.roundTrip();
});

test.skipIf(hasOldGit)("relative paths stay relative in another place and a fresh clone", () => {
  const box = gitSandbox();
  box.sh("git worktree repair --relative-paths 2>&1; mess");
  box.roundTrip("clone_again", { at: join(box.root, "a/b/c") });
  expect(box.sh('cat a/b/c/.git "$REPO/.git/worktrees/task/gitdir"')).toBe(
    "gitdir: ../../../repo/.git/worktrees/task\n../../../../a/b/c/.git",
  );
});
