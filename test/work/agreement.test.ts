// What counts as work: every command gives the same answer for each state.
import { spawnSync } from "node:child_process";
import * as fs from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { stockedStore } from "../support/upkeep.js";

const hasReftable = spawnSync("git", ["refs", "-h"], { encoding: "utf8" }).stdout.includes("migrate");
const COMMIT = 'echo "needle $PWD" >new.txt; save';
const PUSH = "git push -q origin HEAD:refs/heads/$(basename $PWD)";
const SUBMODULE = `git -c protocol.file.allow=always submodule -q add "$REMOTE" sub; save; ${PUSH}`;
const FORGET_HISTORY = "git update-ref -d ORIG_HEAD; git reflog expire --expire=now HEAD $(git symbolic-ref HEAD)";

const PACKAGE = `mkdir -p node_modules/p; echo {} >node_modules/p/package.json; echo needle >node_modules/p/a.js
  echo {} >node_modules/.package-lock.json`;
/** Once refs are packed again or the reflog has gone, nothing shows that a tag came from the remote. */
const WITHOUT_TAGS = "git tag | xargs git tag -d";
const SQUASH =
  '(cd "$REPO"; git merge -q --squash squashed >/dev/null; git commit -qm squash; git push -q origin main)';

/** How each is made, the work that it is, and how a checkout loses that. */
const IN_A_WORKTREE = {
  clean: ["", {}],
  pushed: [`${COMMIT}; ${PUSH}`, {}],
  packages: [PACKAGE, {}],
  submodule: [SUBMODULE, {}],
  // Git lets the reflog's entry expire, so that does not keep what was a branch's tip.
  commit: [COMMIT, { commits: 1 }, "git reset -q --hard origin/main"],
  detached: [`git checkout -q --detach; ${COMMIT}`, { commits: 1 }, "git checkout -q -"],
  tracking: [`git checkout -q --detach; ${COMMIT}; ${PUSH}`, { commits: 1 }, "git checkout -q -"],
  reflog: [`${COMMIT}; git reset -q --hard origin/main`, { reflog: 1 }, FORGET_HISTORY],
  borrowed: [
    COMMIT,
    { commits: 1 },
    `git worktree add -q -b borrower ../borrower; git reset -q --hard origin/main; ${FORGET_HISTORY}`,
  ],
  stash: ["echo needle >>app.txt; git stash -q", { stash: 1 }, "git stash drop -q"],
  staged: ["echo needle >app.txt; git add app.txt; echo app >app.txt", { changed: 1 }, "git reset -q"],
  deleted: ["rm app.txt", { changed: 1 }, "git checkout -q app.txt"],
  mode: ["chmod +x app.txt", { changed: 1 }, "chmod -x app.txt"],
  hidden: ["git update-index --skip-worktree app.txt; echo needle >app.txt", { changed: 1 }, "echo other >app.txt"],
  jj: [`mkdir -p node_modules/p/.jj; ${PACKAGE}`, { ignored: 2 }, "rm node_modules/p/a.js"],
  ignored: ["echo needle >.env", { ignored: 1 }, "echo 2 >.env"],
  results: ["mkdir build; echo needle >build/model.bin", { ignored: 1 }, "rm -r build"],
  link: ["ln -s here link", { untracked: 1 }, "ln -sf there link"],
  bisection: ["git bisect start", { operation: "bisect" }, "git bisect reset"],
  rebase: ["GIT_SEQUENCE_EDITOR='echo break >' git rebase -qi HEAD", { operation: "rebase" }, "git rebase --abort"],
  nested: [`git init -q node_modules/p; cd node_modules/p; ${COMMIT}`, { commits: 1 }, "rm -rf node_modules/p/.git"],
  inner: [`${SUBMODULE}; cd sub; ${COMMIT}; git reset -q --hard HEAD~`, { reflog: 1 }, `cd sub; ${FORGET_HISTORY}`],
  // It moves the default branch, and so comes last.
  squashed: [`${COMMIT}; ${SQUASH}`, { commits: 1 }, "git reset -q --hard origin/main"],
};

const IN_A_CLONE = {
  fresh: ["", {}],
  branch: [`git checkout -qb side; ${COMMIT}; git checkout -q main`, { commits: 1 }, "git branch -qD side"],
  // Its own branches go with it.
  pushed: [`${COMMIT}; ${PUSH}`, { commits: 1 }, "git reset -q --hard origin/main"],
  stash: ["echo needle >>app.txt; git stash -q; echo 2 >app.txt; git stash -q", { stash: 2 }, "git stash drop -q 1"],
  tag: [`${WITHOUT_TAGS}; git tag -a -m needle mine; git pack-refs --all`, { other: 1 }, "git tag -d mine"],
  tagged: [
    `${WITHOUT_TAGS}; ${COMMIT}; git tag mine; git reset -q --hard HEAD~; ${FORGET_HISTORY}`,
    { commits: 1, other: 1 },
    "git tag -d mine",
  ],
  note: ["git notes add -m why", { commits: 1, other: 1 }, "git update-ref -d refs/notes/commits"],
  hook: ["mkdir -p .git/hooks; echo '# needle' >.git/hooks/pre-push", { other: 1 }, "rm .git/hooks/pre-push"],
  setting: ["git config alias.st needle", { other: 1 }, "git config alias.st stash"],
  lfs: ["mkdir -p .git/lfs/objects/ab/cd; echo big >.git/lfs/objects/ab/cd/abcd", { other: 1 }, "rm -r .git/lfs"],
  merged: ["echo 1 >new.txt; save; echo 2 >>new.txt; save; git push -q origin HEAD:main", {}],
};

const withoutZeros = (work) => Object.fromEntries(Object.entries(work).filter(([, value]) => value));

async function requireWorkJudged(box, kinds, make) {
  const { archiver } = box;
  const pathOf = (name) => join(box.root, "trees", name);
  for (const [name, [script]] of Object.entries(kinds)) {
    box.sh(`${make(name, pathOf(name))}; cd "${pathOf(name)}"\n${script}`, box.repo);
    await box.archive(pathOf(name), { keep: true });
  }
  const idsOf = (snapshots) => [...new Set(snapshots.map(({ workspaceId }) => workspaceId))].sort();
  const names = Object.keys(kinds).sort();
  const withWork = names.filter((name) => kinds[name].length > 2);
  const withoutWork = names.filter((name) => !withWork.includes(name));
  async function requireListed(ids) {
    const { workspaces } = await archiver.list();
    const found = workspaces.map(({ id, noWork, snapshots }) => [id, [withoutZeros(snapshots[0].work), noWork]]);
    expect(Object.fromEntries(found)).toEqual(
      Object.fromEntries(ids.map((id) => [id, [kinds[id][1], withoutWork.includes(id)]])),
    );
  }

  await requireListed(names);
  const { worktrees } = await archiver.status({ dirs: [box.repo] });
  for (const name of names) {
    const { work, checkouts } = await archiver.show({ workspace: name });
    expect([name, withoutZeros(work)]).toEqual([name, kinds[name][1]]);
    expect([name, checkouts.flatMap(({ unpushed }) => unpushed).length]).toEqual([name, work.commits]);
    expect([name, checkouts.flatMap(({ stash }) => stash).length]).toEqual([name, work.stash]);
    if (fs.statSync(`${pathOf(name)}/.git`).isFile())
      expect([name, worktrees.find(({ workspaceId }) => workspaceId === name).work]).toEqual([name, work]);
  }
  // It also looks in what was pushed and never merged.
  const searched = names.filter((name) => kinds[name][0].includes("needle") && name !== "packages");
  expect(idsOf((await archiver.search({ text: "needle" })).matches)).toEqual(searched);
  expect(idsOf((await archiver.prune({ noWork: true })).snapshots)).toEqual(withoutWork);

  expect(idsOf((await archiver.prune({ keepLast: 0, dryRun: true })).snapshots)).toEqual(withWork);
  for (const name of withWork) box.sh(kinds[name][2], pathOf(name));
  expect(idsOf((await archiver.prune({ keepLast: 0 })).spared)).toEqual(withWork);
  const { snapshots } = await archiver.forget({ workspaces: withWork, dryRun: true });
  expect(idsOf(snapshots.filter(({ onlyCopy }) => onlyCopy))).toEqual(withWork);
  for (const name of withWork) fs.rmSync(pathOf(name), { recursive: true });
  await archiver.slim();
  await requireListed(withWork);
}

const addWorktree = (name, path) => `git worktree add -q -b ${name} "${path}"`;
const only = (kinds, names) => Object.fromEntries(names.split(" ").map((name) => [name, kinds[name]]));
const SLOW = { timeout: 300_000 };

test("in a worktree", SLOW, () => requireWorkJudged(stockedStore(), IN_A_WORKTREE, addWorktree));

test("in a clone, whose remote's tags are no work", SLOW, () => {
  const box = stockedStore();
  box.sh("git tag -a -m release v1; git push -q origin v1", box.repo);
  return requireWorkJudged(box, IN_A_CLONE, (_, path) => `git clone -q "$REMOTE" "${path}"`);
});

test.skipIf(!hasReftable)("in a clone with reftable", SLOW, () =>
  requireWorkJudged(
    stockedStore(),
    only(IN_A_CLONE, "fresh branch stash tag tagged merged"),
    (_, path) => `git clone -q --ref-format=reftable "$REMOTE" "${path}"`,
  ),
);

test.skipIf(!hasReftable)("in a worktree with reftable", SLOW, () => {
  const box = stockedStore();
  box.sh('rm -rf "$REPO" "$WS"; git clone -q --ref-format=reftable "$REMOTE" "$REPO"', box.root);
  return requireWorkJudged(box, only(IN_A_WORKTREE, "clean pushed detached reflog stash bisection"), addWorktree);
});

test("a bare clone's default branch counts as pushed, and that of a repository with no remote does not", async () => {
  const box = stockedStore();
  box.sh(
    'git clone -q --bare "$REMOTE" ../bare; git -C ../bare worktree add -q "$ROOT/fresh"; git remote remove origin',
    box.repo,
  );
  const workIn = async (path) => {
    const { workspaceId } = await box.archive(path);
    return withoutZeros((await box.archiver.show({ workspace: workspaceId })).work);
  };
  expect(await workIn(`${box.root}/fresh`)).toEqual({});
  expect(await workIn(box.ws)).toEqual({ unpushedHistory: true });
});

test.each([".gitattributes", "$(git rev-parse --git-path info/attributes)", "$ROOT/dotfile"])(
  "what a filter in %s keeps out of a commit is work",
  async (attributes) => {
    const box = stockedStore();
    box.sh(`git config filter.strip.clean 'grep -v OUTPUT'; mkdir -p "$(git rev-parse --git-path info)"
      ln -s dotfile $ROOT/attributes; git config core.attributesFile $ROOT/attributes
      echo '*.nb filter=strip' >"${attributes}"; printf 'code\\nOUTPUT\\n' >run.nb; touch -d 2020-01-01 run.nb; save; ${PUSH}`);
    await box.archive(box.ws, { keep: true });
    const goes = async (rules) => (await box.archiver.prune({ ...rules, dryRun: true })).snapshots.length === 1;
    expect([await goes({ noWork: true }), await goes({ keepLast: 0 })]).toEqual([false, true]);
    box.sh("rm run.nb; git checkout -q run.nb");
    expect(await goes({ keepLast: 0 })).toBe(false);
  },
);

test("the commit that going back left behind is not kept by a reflog, on disk or in a later snapshot", async () => {
  const box = stockedStore();
  const { workspaceId, snapshotId } = await box.archive(box.ws, { keep: true });
  box.sh(COMMIT);
  const { inPlace } = await box.archiver.unarchive({ workspace: workspaceId, snapshot: snapshotId, inPlace: true });
  const spared = async () => (await box.archiver.prune({ keepLast: 0 })).spared.map((one) => one.snapshotId);
  expect(await spared()).toContain(inPlace.undoSnapshotId);
  await box.archive(box.ws);
  expect(await spared()).toContain(inPlace.undoSnapshotId);
});

test("it is judged now: a push frees a last snapshot, and a remote that loses the branch protects it", async () => {
  const box = stockedStore();
  box.sh(COMMIT);
  await box.archive(box.ws);
  const goes = async (rules) => {
    const { snapshots } = await box.archiver.prune({ ...rules, noWork: true, dryRun: true });
    expect((await box.archiver.list()).workspaces[0].noWork).toBe(snapshots.length === 1);
    return snapshots.length === 1;
  };
  expect([await goes(), await goes({ keepLast: 0 })]).toEqual([false, false]);
  box.sh("git push -q origin task", box.repo);
  expect([await goes(), await goes({ keepLast: 0 })]).toEqual([true, true]);
  expect((await box.archiver.prune({ keepLast: 0 })).spared).toHaveLength(1);
  fs.renameSync(box.repo, `${box.repo}-away`);
  expect(await goes()).toBe(false);
  fs.renameSync(`${box.repo}-away`, box.repo);
  box.sh("git push -q origin :task", box.repo);
  expect(await goes()).toBe(false);
});

test("with no parents, a snapshot goes only if another has all its work", async () => {
  const box = stockedStore();
  const path = box.worktree("one");
  for (const script of ["echo only >thesis.md", "rm thesis.md", "git commit -qm staged; echo more >more.md"]) {
    box.sh(script, path);
    await box.archive(path, { keep: true });
    box.editRecord("one", (record) => Object.assign(record, { checkouts: [] }));
    if (script === "rm thesis.md") box.sh("git add app.txt", path);
  }
  box.sh("echo only >thesis.md", path);
  const { snapshots } = await box.archiver.forget({ workspace: "one", dryRun: true });
  // The second has a staged version that was never committed.
  expect(snapshots.map(({ onlyCopy }) => onlyCopy)).toEqual([true, true, true]);
  await box.archive(path);
  const { spared } = await box.archiver.prune({ keepLast: 0 });
  expect(spared.map(({ snapshotId }) => Number.parseInt(snapshotId, 10))).toEqual([2, 4]);
});
