// What a restore gives when the repository has changed meanwhile.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { fingerprint } from "../../support/fingerprint.js";
import { codes, gitSandbox, hasOldGit } from "../support.js";

const WORK = "echo x >x; save; mess";
const SUBMODULE = `git submodule -q add "$REMOTE" sub; save; (cd sub; ${WORK})`;

for (const format of ["files", "reftable"]) {
  const start = format === "reftable" ? "start_with --ref-format=reftable;" : "";

  describe.skipIf(format === "reftable" && hasOldGit)(`with refs as ${format}`, () => {
    test.for([
      ["has moved", "git branch -qf task main"],
      ["is in use", "git checkout -q task"],
      ["is being rebased", "git checkout -q task; GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi main"],
      ["is now a folder of branches", "git branch -qm task task/old"],
    ])("a branch that %s is left alone", ([, meanwhile]) => {
      const box = gitSandbox();
      box.sh(`${start} ${WORK}`);
      const before = fingerprint(box.ws, { otherBranch: true });
      box.archive();
      const refs = box.sh(`cd "$REPO"; (${meanwhile}) >/dev/null; git for-each-ref`);
      const result = box.unarchive();
      expect(result.checkouts[0]).toMatchObject({ branch: "task-restored", archivedBranch: "task" });
      expect(codes(result)).toEqual(["branch-renamed"]);
      expect(fingerprint(box.ws, { otherBranch: true })).toEqual(before);
      expect(box.sh("git for-each-ref | grep -v task-restored")).toBe(refs);
      box.expectSound();
    });

    test("--full-history needs nothing but the snapshot", () => {
      const box = gitSandbox();
      box.sh(`${start} ${SUBMODULE}; git branch -qu origin/main; clash; stops git rebase main; echo idea >idea`);
      const view = "git status --porcelain=v2 --ignored; git log --format=%H task; git reflog; git -C sub status -s";
      const before = box.sh(view);
      box.archive("--full-history");
      box.sh('rm -rf "$REPO" "$REMOTE"');
      const at = join(box.root, "alone");
      expect(codes(box.unarchive("--to", at))).toEqual(["made-standalone"]);
      expect(box.sh(view, at)).toBe(before);
      box.expectSound(at);
      box.sh("test -d .git; settle; git rebase --continue; test $(git config branch.task.remote) = origin", at);
    });
  });
}

test.for([
  ["a rebase", "clash; stops git rebase main", "git rebase --abort"],
  ["a rebase by patches", "clash; stops git rebase --apply main", "git rebase --abort"],
  ["a bisection", "clash; echo x >x; save; git bisect start HEAD HEAD~3", "git bisect reset"],
  [
    "a rebase that updates other branches",
    "clash; git branch spare HEAD^; stops git rebase --update-refs main",
    "settle; git rebase --continue; test $(git rev-parse spare-restored) = $(git rev-parse HEAD^)",
  ],
])("%s ends on the new branch when the old one has moved", ([, enter, end]) => {
  const box = gitSandbox();
  box.sh(enter);
  box.archive();
  box.sh('cd "$REPO"; git branch -qf task main; git branch -qf spare main');
  box.unarchive();
  box.sh(end);
  expect(box.sh("git branch --show-current; git rev-parse main task spare | uniq | wc -l")).toMatch(
    /^task-restored\s+1$/,
  );
});

test("a branch under a name that is now a branch itself", () => {
  const box = gitSandbox();
  box.sh(`git branch -qm fix/login; ${WORK}`);
  const result = box.roundTrip('cd "$REPO"; git branch -qD fix/login; git branch fix', { otherBranch: true });
  expect(result.checkouts[0].branch).toBe("fix-login-restored");
});

test("a branch with no commit whose name was taken", () => {
  const box = gitSandbox();
  box.sh("git checkout -q --orphan fresh");
  expect(box.roundTrip('git -C "$REPO" branch fresh', { otherBranch: true }).checkouts[0].branch).toBe(
    "fresh-restored",
  );
});

test("the trunk is rewritten and collected", () => {
  const box = gitSandbox();
  box.sh(WORK);
  const rewrite = `cd "$REPO"; git commit -q --amend -m other; git push -qf origin main; sweep task`;
  expect(codes(box.roundTrip(rewrite))).toEqual([]);
});

test("a fresh clone gets back what the worktree relies on", () => {
  const box = gitSandbox();
  box.sh(`git config rerere.enabled true; git branch -qu origin/main; git config branch.task.description $'a "b"\\n\\tc # \\\\ '
    git sparse-checkout set lib; clash; stops git merge main; mkdir .xum; echo x >.xum/x`);
  const carryOn = 'settle; git commit -qm merged; grep -qx settled "$REPO"/.git/rr-cache/*/postimage';
  const result = box.roundTrip("clone_again", { carryOn });
  expect(codes(result)).toEqual(["repository-replaced", "excludes-added", "extension-enabled"]);
});

test("two files with the same conflict each get rerere's record back", () => {
  const box = gitSandbox();
  box.sh(`git config rerere.enabled true
    both() { printf '%s\\n' one "$1" >a.txt; printf '%s\\n' two "$1" >b.txt; save "$1"; }
    both mine; (cd "$REPO"; both yours); stops git merge main`);
  const show = 'cd "$REPO"/.git/rr-cache/*; tail -n 20 preimage preimage.1';
  const before = box.sh(show);
  box.archive();
  box.sh('rm -r "$REPO/.git/rr-cache"');
  box.unarchive();
  expect(box.sh(show)).toBe(before);
});

test("a fresh bare clone stays bare, and its worktree does not turn bare", () => {
  const box = gitSandbox();
  box.sh("git sparse-checkout set lib; mess");
  box.roundTrip("clone_again --bare");
  expect(box.sh('git rev-parse --is-bare-repository; git -C "$REPO" rev-parse --is-bare-repository')).toBe(
    "false\ntrue",
  );
});

test("a moved repository is known to be the same one", () => {
  const box = gitSandbox();
  box.sh(`${SUBMODULE}; echo '*.csv' >>"$REPO/.git/info/exclude"`);
  const repo = join(box.root, "moved");
  const move = `cp -a "$REPO" moved; rm -rf "$REPO"; sed -i /csv/d moved/.git/info/exclude`;
  const result = box.roundTrip(move, { repo, flags: ["--repo", repo] });
  expect(codes(result)).toEqual(["repository-moved"]);
  expect(result.checkouts[0]).toMatchObject({ repository: `${repo}/.git`, archivedRepository: `${box.repo}/.git` });
});

test.for([
  ["REPOSITORY_MISSING", 'rm -rf "$REPO"; mkdir "$REPO"'],
  ["REPOSITORY_MISMATCH", 'rm -rf "$REPO"; git init -q --object-format=sha256 "$REPO"'],
  ["HISTORY_INCOMPLETE", 'rm -rf "$REPO"; git init -q "$REPO"'],
  // It has the base, but not the older commit that the reflog names.
  ["HISTORY_INCOMPLETE", "clone_again --depth 1"],
])("%s changes nothing, and the files can still be had", ([code, meanwhile]) => {
  const box = gitSandbox();
  box.sh(`(cd "$REPO"; echo new >lib/code.js; save; git push -q origin main); git merge -q main; ${SUBMODULE}`);
  const before = fingerprint(box.ws, { filesOnly: true });
  box.archive();
  const listing = 'find "$REPO" "$ROOT/trees" | sort';
  const untouched = box.sh(`${meanwhile}; ${listing}`);
  expect(box.refused("ws-unarchive")).toMatch(new RegExp(`${code}.*--files-only`, "s"));
  expect(box.sh(listing)).toBe(untouched);
  expect(codes(box.unarchive("--files-only"))).toEqual(["files-only"]);
  expect(fingerprint(box.ws, { filesOnly: true })).toEqual(before);
  expect(box.sh("find . -name .git")).toBe("");
});

test.for([
  ["the history behind it is gone", "sweep task", "true"],
  ["a whole clone has the history", "clone_again", "false"],
])("a shallow boundary when %s", ([, meanwhile, isShallow]) => {
  const box = gitSandbox();
  box.sh(`echo 1 >p; save; echo 2 >p; save; git push -q origin task:review
    start_with --depth 1; git fetch -q --depth 1 origin review; git reset -q --hard FETCH_HEAD; ${WORK}`);
  box.roundTrip(meanwhile);
  expect(box.sh("git rev-parse --is-shallow-repository")).toBe(isShallow);
});

test("beside a live original, which is not disturbed", () => {
  const box = gitSandbox();
  box.sh(`${SUBMODULE}; git worktree add -q build/inner; mess`);
  const [original, expected] = [fingerprint(box.ws), fingerprint(box.ws, { otherBranch: true })];
  box.archive("--keep");
  const at = join(box.root, "copy");
  box.unarchive("--to", at);
  expect(fingerprint(at, { otherBranch: true }).checkouts["./sub"]).toEqual(expected.checkouts["./sub"]);
  box.sh("save; git -C sub commit -qam more; cd build/inner; mess; save", at);
  expect(fingerprint(box.ws)).toEqual(original);
  box.expectSound();
});

test("deleted by hand after --keep: it comes back under a registration of its own", () => {
  const box = gitSandbox();
  box.sh(`${SUBMODULE}; mess`);
  const before = fingerprint(box.ws);
  box.archive("--keep");
  box.sh('touch notes.txt; git status; rm -rf "$WS"');
  expect(codes(box.unarchive())).toEqual(["registration-set-aside"]);
  expect(box.sh('git worktree prune; ls "$REPO/.git/worktrees"')).toMatch(/^task-[0-9a-f]{8}$/);
  expect(fingerprint(box.ws)).toEqual(before);
});

test("moved by hand after --keep and worked in: that state is kept too", () => {
  const box = gitSandbox();
  box.sh("mess");
  const before = fingerprint(box.ws);
  box.archive("--keep");
  box.sh('echo newer >newer; git add newer; mv "$WS" "$ROOT/moved"');
  expect(codes(box.unarchive())).toEqual(["registration-set-aside"]);
  expect(box.sh('git -C "$ROOT/moved" show :newer')).toBe("newer");
  box.sh("git worktree prune");
  expect(fingerprint(box.ws)).toEqual(before);
});

test.each([
  ["is still registered", ""],
  ["has been pruned", 'git -C "$REPO" worktree prune'],
])("moved by hand after --keep, and %s: the two checkouts do not share an index", (_, then) => {
  const box = gitSandbox();
  box.sh("mess");
  const before = fingerprint(box.ws);
  box.archive("--keep");
  box.sh(`mv "$WS" "$ROOT/far-away"; cd "$ROOT"; ${then}`);
  box.unarchive();
  box.sh(`git -C "$ROOT/far-away" add plan.md ${then && "|| true"}; git worktree prune`);
  expect(fingerprint(box.ws)).toEqual(before);
});

test("renamed by hand: it keeps its branch, also when the restore goes back", () => {
  const box = gitSandbox();
  box.archive("--keep");
  box.sh('mv "$WS" "$WS-2"');
  expect(box.unarchive().checkouts[0]).toMatchObject({ branch: "task-restored", archivedBranch: "task" });
  const tip = box.sh('git switch -qc side; cd "$WS-2"; echo x >x; save; git rev-parse HEAD');
  box.unarchive("--in-place");
  expect(box.sh("git branch --show-current; git rev-parse task")).toBe(`task-restored\n${tip}`);
});

test("a lock that a person set comes back", () => {
  const box = gitSandbox();
  box.sh('git worktree lock --reason mine "$WS"');
  box.archive("--keep");
  box.sh('cd "$REPO"; rm -rf "$WS"; echo theirs >.git/worktrees/task/locked');
  expect(box.refused("ws-unarchive")).toContain("locked worktree");
  box.sh('echo mine >"$REPO/.git/worktrees/task/locked"', box.root);
  box.unarchive();
  expect(box.sh("cat $(git rev-parse --git-path locked)")).toBe("mine");
});

test("a failure after the branch was made takes it back", () => {
  const box = gitSandbox();
  box.sh(`git sparse-checkout set lib; ${WORK}`);
  box.archive();
  box.sh('clone_again; touch "$REPO/.git/config.lock"');
  expect(box.refused("ws-unarchive")).toContain("config.lock");
  expect(existsSync(box.ws)).toBe(false);
  expect(box.sh('cd "$REPO"; rm .git/config.lock; git branch --list task; git worktree list | wc -l')).toBe("1");
  box.expectSound();
  expect(box.unarchive().checkouts[0].branch).toBe("task");
});

test.skipIf(hasOldGit).for([
  ["files", "reftable"],
  ["reftable", "files"],
])("refs are converted from %s to %s", ([from, to]) => {
  const box = gitSandbox();
  box.sh(`start_with --ref-format=${from}; echo x >x; save; git update-ref refs/worktree/mark HEAD; git reset -q --hard HEAD^
    clash; git bisect start --no-checkout HEAD HEAD~2; stops git cherry-pick main`);
  const carryOn = "settle; git cherry-pick --continue; git bisect reset; git cat-file -e refs/worktree/mark:x";
  expect(codes(box.roundTrip(`clone_again --ref-format=${to}`, { carryOn }))).toContain("refs-converted");
});
