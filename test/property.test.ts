// Random work, an archive, a random aftermath and a restore. TEST_SEED and TEST_RUNS choose other and more cases;
// a failure prints the shell lines that led to it.
import { existsSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { fingerprint } from "./support/fingerprint.js";
import { archiverOf, litter } from "./support/library.js";
import { sandbox } from "./support/sandbox.js";
import { seeded } from "./support/seed.js";

// The branch "rival" conflicts with the worktree's own commits.
const START = `
git switch -qc rival; echo rival >app.txt; save rival-1; echo rival >notes.txt; save rival-2; git switch -q task
echo mine >app.txt; save mine-1; echo mine >notes.txt; save mine-2; echo again >>app.txt; save mine-3`;

const NAMES = ["app.txt", "notes.txt", "lib/code.js", "lib", "new", "'a b/c'", "$'\\xff\\n'", "build/out", ".xum/a"];

/** A and B become names, and N a number. A step that does not apply to the state so far fails, and is passed over. */
const FILE_STEPS = [
  ...["echo N >A", "echo N >>A", "seq N000 >A", ": >A", "rm -rf A", "mkdir -p A", "mv A B", "ln A B", "ln -sfn B A"],
  ...["chmod +x A", "chmod go= A", "touch -h -d @N.00000N A", "truncate -s N00K A", "echo A >>.gitignore"],
];
const INDEX_STEPS = [
  ...["add A", "add -A", "add -f A", "add -N A", "rm -q --cached A", "mv A B", "reset -q", "checkout -m A"],
  ...["update-index --assume-unchanged A", "update-index --skip-worktree A", "update-index --index-version 4"],
  ...["update-index --split-index", "update-index --force-untracked-cache", "write-tree"],
  ...["sparse-checkout set lib", "sparse-checkout set --sparse-index none", "sparse-checkout set --no-cone A"],
].map((step) => `git ${step}`);
const HISTORY_STEPS = [
  ...["save N", "git commit --amend -am N", "git reset --hard HEAD~", "git reset --soft HEAD~"],
  ...["git switch --detach", "git switch -c topic/N", "git checkout --orphan orphan-N", "git branch -u origin/main"],
  ...["git stash; git stash pop", "git fetch $REPO rival", "git config rerere.enabled true"],
  ...["git merge --autostash rival", "git rebase --autostash rival", "git add -A; git rebase --continue"],
  "git update-ref refs/worktree/N $(git commit-tree -m N $(git write-tree))",
  "git config extensions.worktreeConfig true; git config --worktree some.value N",
];
/** These stop halfway. Git begins them only on a clean checkout. */
const UNFINISHED_STEPS = [
  ...["git merge rival", "git merge --squash rival", "git cherry-pick main..rival", "git revert HEAD~3 HEAD~2"],
  ...["git rebase rival", "git rebase --apply rival", "git bisect start HEAD main; git bisect skip"],
  "GIT_SEQUENCE_EDITOR='sed -i s/^pick/edit/' git rebase -i -r main",
  "git format-patch --stdout main..rival | git am -3",
].map((step) => `save N; ${step}`);
const SHAPE_STEPS = [
  // Git touches objects while it reads a sparse index, which would show through a hard link.
  "git clone --no-hardlinks $REMOTE inner && echo N >inner/app.txt",
  "git worktree add --detach nested && cd nested && echo N >app.txt && save N && echo N >new && git add new",
  "git submodule add $REMOTE sub && cd sub && echo N >app.txt && save N && echo N >new",
  "git submodule deinit -f sub",
];

const step = fc
  .tuple(
    fc.oneof(
      { weight: 5, arbitrary: fc.constantFrom(...FILE_STEPS) },
      { weight: 4, arbitrary: fc.constantFrom(...INDEX_STEPS) },
      { weight: 3, arbitrary: fc.constantFrom(...HISTORY_STEPS) },
      { weight: 1, arbitrary: fc.constantFrom(...UNFINISHED_STEPS) },
      { weight: 1, arbitrary: fc.constantFrom(...SHAPE_STEPS) },
    ),
    fc.record({ A: fc.constantFrom(...NAMES), B: fc.constantFrom(...NAMES), N: fc.integer({ min: 1, max: 9 }) }),
  )
  .map(([text, values]) => text.replace(/(?<![A-Z-])[ABN](?![A-Z]\w)|(?<=-)N$/g, (letter) => values[letter]));

const COLLECT = "git reflog expire --expire=now --all; git gc -q --prune=now";
const DROP_BRANCHES = "git for-each-ref --format='delete %(refname)' refs/heads refs/stash | grep -v /main$ |";
/** Each runs in the repository. */
const REPOSITORY_FATES = {
  untouched: ":",
  collected: COLLECT,
  "branches deleted": `${DROP_BRANCHES} git update-ref --stdin; ${COLLECT}`,
  "trunk rewritten": `${DROP_BRANCHES} git update-ref --stdin; git commit -q --amend -m other; git push -qf origin main
    ${COLLECT}`,
  "cloned again": "cd $ROOT; rm -rf $REPO; git clone -q $REMOTE $REPO",
  "cloned again, shallow": "cd $ROOT; rm -rf $REPO; git clone -q --depth 1 file://$REMOTE $REPO",
  moved: "mv $REPO $ROOT/moved",
  gone: "cd $ROOT; rm -rf $REPO",
};
const BRANCH_FATES = {
  untouched: undefined,
  moved: "git update-ref refs/heads/$BRANCH $(git commit-tree -m moved main^{tree})",
  "in use": "git branch $BRANCH 2>/dev/null || :; git worktree add -q $ROOT/user $BRANCH",
  blocked: "git update-ref -d refs/heads/$BRANCH; git branch $BRANCH/below",
};

const story = fc.record({
  steps: fc.array(step, { minLength: 4, maxLength: 24, size: "max" }),
  fullHistory: fc.constantFrom(false, false, false, true),
  removal: fc.constantFrom("archive", "archive", "archive", "by hand"),
  repository: fc.constantFrom(...Object.keys(REPOSITORY_FATES)),
  branch: fc.constantFrom("untouched", "untouched", ...Object.keys(BRANCH_FATES)),
  place: fc.constantFrom("same", "same", "elsewhere", "reused"),
});

async function play({ steps, fullHistory, removal, repository, branch, place }) {
  const box = sandbox();
  const archiver = archiverOf(box);
  const attempts = steps.map((each) => `(mkdir -p 'a b' build .xum; ${each}) >/dev/null 2>&1 </dev/null`);
  box.sh(`${START}\nset +e\n${attempts.join("\n")}\n:`);
  // Newer gits can find fault with a sparse index that they wrote themselves, until a first fsck has expanded it.
  const fsck = (repo) => box.sh('said=$(git fsck --no-dangling 2>&1) || grep -v ^hint: <<<"$said"', repo);
  const faultBefore = fsck(box.repo);
  const exact = fingerprint(box.ws);
  const [otherBranch, filesOnly] = [{ otherBranch: true }, { filesOnly: true }].map((how) => fingerprint(box.ws, how));
  const branchName = exact.checkouts["."].branch;

  const { workspaceId } = await archiver.archive({ path: box.ws, fullHistory, keep: removal === "by hand" });
  if (removal === "by hand") {
    expect(fingerprint(box.ws)).toEqual(exact);
    box.sh("rm -rf $WS; git worktree prune", box.repo);
  }
  expect(existsSync(box.ws)).toBe(false);
  expect(box.sh(`git worktree list | wc -l; ${REPOSITORY_FATES[repository]}`, box.repo)).toBe("1");

  const repo = repository === "moved" ? join(box.root, "moved") : box.repo;
  const to = place === "same" ? undefined : join(box.root, "some/where/else");
  const options = { workspace: workspaceId, to, repo: repo === box.repo ? undefined : repo };
  if (repository === "gone") {
    await archiver.unarchive({ ...options, filesOnly: true });
    expect(fingerprint(to ?? box.ws, { filesOnly: true })).toEqual(filesOnly);
    return;
  }

  const branchFate = branchName === null ? undefined : BRANCH_FATES[branch];
  if (branchFate) box.sh(`BRANCH=${branchName}; ${branchFate}`, repo);
  if (place === "reused") box.sh("git worktree add -q --detach $WS; echo newer >$WS/app.txt", repo);
  const neighbour = place === "reused" && fingerprint(box.ws);
  const branchesOf = () => box.sh("git for-each-ref refs/heads", repo).split("\n");
  const branches = branchesOf();

  const { path } = await archiver.unarchive(options);
  if (branchFate) expect(fingerprint(path, { otherBranch: true })).toEqual(otherBranch);
  else expect(fingerprint(path)).toEqual(exact);
  expect(branchesOf()).toEqual(expect.arrayContaining(branches));
  if (neighbour) expect(fingerprint(box.ws)).toEqual(neighbour);
  expect(litter(box)).toEqual([]);
  expect(["", faultBefore]).toContain(fsck(repo));
  box.sh("git gc -q; git fsck --no-dangling", repo);
}

const parameters = { ...seeded(12), endOnFailure: true, unbiased: true };

test("any work comes back the same after any aftermath", { timeout: 60_000 * parameters.numRuns }, () =>
  fc.assert(fc.asyncProperty(story, play), parameters),
);
