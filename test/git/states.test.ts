// Each state comes back after its branch was deleted and its objects collected, and can be carried on with.
import { describe, expect, test } from "vitest";
import { lacks } from "../support/programs.js";
import { codes, gitSandbox, hasOldGit } from "./support.js";

const DONOR = `(cd "$REPO"; git checkout -q -b donor; echo given >app.txt; save one; echo z >z; save two; git checkout -q main)`;

/** How to get into a state, and what must work after the restore. */
const STATES = {
  "detached HEAD": ["git checkout -q --detach; echo x >x; save; mess", "git cat-file -e HEAD:x"],
  "a branch with no commit": ["git checkout -q --orphan fresh; mess", "save; git rev-parse -q --verify fresh"],
  "a branch with no commit and no index": [
    "git checkout -q --orphan fresh; rm $(git rev-parse --git-path index)",
    "save",
  ],
  "flags in the index": [
    "echo n >n; git add -N n; git update-index --assume-unchanged app.txt; git update-index --skip-worktree notes.txt; echo x | tee -a app.txt notes.txt",
    "git add n",
  ],
  "a split index of version 4": [
    "mess; git update-index --index-version 4 --split-index; echo y >y; git add y",
    "save",
  ],
  "a sparse index with a staged folder": [
    "echo x >lib/x; mkdir in; echo y >in/y; save; git sparse-checkout set --cone --sparse-index in; git update-ref HEAD HEAD^; git reflog delete HEAD@{0} HEAD@{0}",
    "git sparse-checkout disable; test -f lib/x",
  ],
  "resolve-undo": [
    `${DONOR}; echo mine >app.txt; save; stops git cherry-pick -n donor^; settle`,
    "git checkout -m app.txt 2>&1; grep -q given app.txt",
  ],
  "a merge with an autostash": [
    "clash; echo kept >>lib/code.js; stops git merge --autostash main",
    "settle; git commit -qm merged; grep -q kept lib/code.js",
  ],
  "a rebase with an autostash": [
    "clash; echo kept >>lib/code.js; stops git rebase --autostash main",
    "settle; git rebase --continue; grep -q kept lib/code.js; grep -q later notes.txt",
  ],
  "a rebase by patches": [
    "clash; stops git rebase --apply main",
    "settle; git rebase --continue; grep -q later notes.txt",
  ],
  "a rebase that updates other branches": [
    "clash; git branch spare HEAD^; stops git rebase --update-refs main",
    "settle; git rebase --continue; test $(git rev-parse spare) = $(git rev-parse HEAD^)",
  ],
  "a rebase with merges": [
    "git checkout -q -b spare; echo s >s; save; git checkout -q task; echo t >t; save; git merge -q --no-edit spare; clash; stops git rebase -r main",
    "settle; git rebase --continue; test -f s",
  ],
  "a to-do list edited by hand": [
    `${DONOR}; echo x >x; save; GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi HEAD^ 2>&1
     echo "p $(git rev-parse --short donor)" >>$(git rev-parse --git-path rebase-merge/git-rebase-todo)`,
    "git rebase --continue; test -f z",
  ],
  "a cherry-pick sequence": [
    `${DONOR}; echo mine >app.txt; save; stops git cherry-pick main..donor`,
    "settle; git cherry-pick --continue; test -f z",
  ],
  "a revert sequence": [
    "echo z >z; save; echo 1 >app.txt; save; echo 2 >app.txt; save; stops git revert --no-edit HEAD^ HEAD^^",
    "settle; git revert --continue; test ! -e z",
  ],
  "am, with a patch whose preimage only another branch had": [
    `(cd "$REPO"; git checkout -q -b donor; seq 20 >n; save; echo given >app.txt; save; sed -i 4s/.*/four/ n; save; git checkout -q main)
     git format-patch --stdout donor~2..donor >"$ROOT/mail"; seq 20 | sed 2s/.*/two/ >n; echo mine >app.txt; save; stops git am -3 "$ROOT/mail"`,
    "settle; git am --continue; grep -q four n; grep -q two n",
  ],
  "a bisection": [
    "for n in 1 2 3 4 5 6; do echo $n >n; save; done; git bisect start HEAD main; git bisect good",
    "git bisect bad; git bisect reset; test $(git branch --show-current) = task",
  ],
  "commits that only the reflog knows, one as an old value alone": [
    "echo x >x; save; git rev-parse HEAD >$ROOT/old; git reset -q --hard HEAD^; echo y >y; save; git reset -q --hard HEAD^; git reflog delete 'HEAD@{3}'",
    "git cat-file -e 'HEAD@{1}:y'; git cat-file -e $(cat $ROOT/old):x",
  ],
  "FETCH_HEAD, and a tag in a ref of this worktree": [
    `${DONOR}; git fetch -q . donor; git tag -am note t donor^; git update-ref refs/worktree/mark t; git tag -d t`,
    "git cat-file -e FETCH_HEAD:z; git cat-file tag refs/worktree/mark",
  ],
  "trees that only the index knows": ["echo x >>lib/code.js; git add lib; git write-tree", "save"],
  "settings of this worktree": [
    "git config extensions.worktreeConfig true; git config --worktree user.name Other",
    'test "$(git config user.name)" = Other',
  ],
};

for (const format of ["files", "reftable"]) {
  describe.skipIf(format === "reftable" && hasOldGit)(`with refs as ${format}`, () => {
    test.for(Object.entries(STATES))("$0", ([, [enter, carryOn]]) => {
      const box = gitSandbox();
      box.sh(`${format === "reftable" ? "start_with --ref-format=reftable;" : ""} ${enter}`);
      box.roundTrip("sweep task donor spare", { carryOn });
    });
  });
}

test.skipIf(lacks("git-lfs"))("LFS content that was committed or only staged", () => {
  const box = gitSandbox();
  box.sh(
    `git lfs install --skip-repo; git lfs track '*.bin'; echo one >a.bin; save; echo two >a.bin; git add a.bin; echo three >a.bin`,
  );
  box.roundTrip('sweep task; rm -r "$REPO/.git/lfs"');
  expect(box.sh("git checkout -q a.bin; cat a.bin; git checkout -q HEAD a.bin; cat a.bin")).toBe("two\none");
});

test("a branch whose name is not UTF-8", () => {
  const box = gitSandbox();
  box.sh("git checkout -q -b $'caf\\xe9'; git branch -qu origin/main; echo x >x; save");
  box.roundTrip("git -C $REPO branch -qD $'caf\\xe9'; sweep");
  expect(box.sh("git config $'branch.caf\\xe9.remote'")).toBe("origin");
});

test("a corrupt index is saved as it is", () => {
  const box = gitSandbox();
  box.sh("echo x >x; save; mess; echo garbage >$(git rev-parse --git-path index)");
  expect(codes(box.archive())).toContain("git-unreadable");
  box.sh("sweep task");
  box.unarchive();
  expect(box.sh("cat $(git rev-parse --git-path index) plan.md; git show HEAD:x")).toBe("garbage\na plan\nx");
});

test("a state file that names a commit whose history is already lost", () => {
  const box = gitSandbox();
  box.sh(`tree=$(git write-tree); lost=$(git commit-tree -m a $tree); git commit-tree -m b -p $lost $tree >$(git rev-parse --git-path ORIG_HEAD)
    rm -f "$REPO/.git/objects/\${lost:0:2}/\${lost:2}"; echo x >x; save`);
  expect(codes(box.archive())).toContain("history-already-lost");
  box.sh("sweep task");
  box.unarchive();
  expect(box.sh("git show HEAD:x")).toBe("x");
});

test("grafts and replacements hide no commit from the pack", () => {
  const box = gitSandbox();
  box.sh(`echo x >x; save; git rm -q x; save; git reflog expire --expire=now --all
    git replace --graft HEAD main; git rev-parse HEAD main | xargs >"$REPO/.git/info/grafts"`);
  box.archive();
  box.sh("clone_again");
  box.unarchive();
  expect(box.sh("git show HEAD^:x")).toBe("x");
});

test("no hook, filter or monitor is run, whether a file or a setting defines it", () => {
  const box = gitSandbox();
  box.sh(`echo x >x; save; mess; touch notes.txt; echo '* filter=spy' >.gitattributes
    printf '#!/bin/sh\\ntouch %s\\n' "$ROOT/ran" >"$ROOT/spy"; chmod +x "$ROOT/spy"; cp "$ROOT/spy" "$REPO/.git/hooks/reference-transaction"
    for key in filter.spy.clean filter.spy.smudge core.fsmonitor hook.a=b.command; do git config $key "$ROOT/spy"; done
    git config hook.a=b.event reference-transaction`);
  box.archive();
  box.sh('rm "$REPO/.git/refs/heads/task"');
  box.unarchive();
  expect(box.sh("ls $ROOT")).not.toContain("ran");
});
