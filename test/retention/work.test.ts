// What counts as work: each kind keeps a snapshot from `prune --no-work`, and from `prune` once the checkout loses it.
import { spawnSync } from "node:child_process";
import * as fs from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { stockedStore } from "../support/upkeep.js";

const hasReftable = spawnSync("git", ["refs", "-h"], { encoding: "utf8" }).stdout.includes("migrate");
const COMMIT = 'echo "$PWD" >new.txt; save';
const PUSH = "git push -q origin HEAD:refs/heads/$(basename $PWD)";
const SUBMODULE = `git -c protocol.file.allow=always submodule -q add "$REMOTE" sub; save; ${PUSH}`;
const FORGET_HISTORY =
  "rm -f $(git rev-parse --git-path ORIG_HEAD); git reflog expire --expire=now HEAD $(git symbolic-ref HEAD)";

/** How each is made, and how a checkout loses it. Those with no second script are no work. */
const IN_A_WORKTREE = {
  clean: [""],
  pushed: [`${COMMIT}; ${PUSH}`],
  packages: ["mkdir -p node_modules/p lib/build; echo 1 >node_modules/p/a.js; echo 2 >lib/build/b.o"],
  submodule: [SUBMODULE],
  // Git lets the reflog's entry expire, so that does not keep what was a branch's tip.
  commit: [COMMIT, "git reset -q --hard origin/main"],
  detached: [`git checkout -q --detach; ${COMMIT}`, "git checkout -q -"],
  reflog: [`${COMMIT}; git reset -q --hard origin/main`, FORGET_HISTORY],
  borrowed: [COMMIT, `git worktree add -q -b borrower ../borrower; git reset -q --hard origin/main; ${FORGET_HISTORY}`],
  stash: ["echo more >>app.txt; git stash -q", "git stash drop -q"],
  staged: ["echo one >app.txt; git add app.txt; echo app >app.txt", "git reset -q"],
  deleted: ["rm app.txt", "git checkout -q app.txt"],
  mode: ["chmod +x app.txt", "chmod -x app.txt"],
  hidden: ["git update-index --skip-worktree app.txt; echo mine >app.txt", "echo other >app.txt"],
  jj: ["mkdir -p node_modules/p/.jj; echo 1 >node_modules/p/a.js", "rm node_modules/p/a.js"],
  ignored: ["echo 1 >.env", "echo 2 >.env"],
  link: ["ln -s here link", "ln -sf there link"],
  bisection: ["git bisect start", "git bisect reset"],
  source: [`mkdir build; echo 1 >build/make.js; git add -f build; save; ${PUSH}; echo 1 >build/.env`, "rm build/.env"],
  nested: [`git init -q node_modules/p; cd node_modules/p; ${COMMIT}`, "rm -rf node_modules/p/.git"],
  inner: [`${SUBMODULE}; cd sub; ${COMMIT}; git reset -q --hard HEAD~`, `cd sub; ${FORGET_HISTORY}`],
};

const IN_A_CLONE = {
  fresh: [""],
  pulled: [`${COMMIT}; echo 2 >>new.txt; save; git push -q origin HEAD:main`],
  branch: [`git checkout -qb side; ${COMMIT}; git checkout -q main`, "git branch -qD side"],
  tag: ["git tag mine; git pack-refs --all", "git tag -d mine"],
  note: ["git notes add -m why", "git update-ref -d refs/notes/commits"],
  hook: ["mkdir -p .git/hooks; echo 'exit 1' >.git/hooks/pre-push", "rm .git/hooks/pre-push"],
  setting: ["git config alias.st status", "git config alias.st stash"],
  lfs: ["mkdir -p .git/lfs/objects/ab/cd; echo big >.git/lfs/objects/ab/cd/abcd", "rm -r .git/lfs"],
};

async function requireWorkJudged(box, kinds, make) {
  const pathOf = (name) => join(box.root, "trees", name);
  for (const [name, [script]] of Object.entries(kinds)) {
    box.sh(`${make(name, pathOf(name))}; cd "${pathOf(name)}"\n${script}`, box.repo);
    await box.archive(pathOf(name), { keep: true });
  }
  const idsOf = (snapshots) => snapshots.map(({ workspaceId }) => workspaceId).sort();
  const names = Object.keys(kinds).sort();
  const withoutWork = names.filter((name) => kinds[name].length === 1);
  const { workspaces } = await box.archiver.list();
  expect(workspaces.flatMap(({ id, noWork }) => (noWork ? id : [])).sort()).toEqual(withoutWork);
  expect(idsOf((await box.archiver.prune({ noWork: true })).snapshots)).toEqual(withoutWork);

  const withWork = names.filter((name) => !withoutWork.includes(name));
  expect(idsOf((await box.archiver.prune({ keepLast: 0, dryRun: true })).snapshots)).toEqual(withWork);
  for (const name of withWork) box.sh(kinds[name][1], pathOf(name));
  expect(idsOf((await box.archiver.prune({ keepLast: 0 })).spared)).toEqual(withWork);
}

test("in a worktree", () =>
  requireWorkJudged(stockedStore(), IN_A_WORKTREE, (name, path) => `git worktree add -q -b ${name} "${path}"`));

test("in a clone, whose remote's tags are no work", () => {
  const box = stockedStore();
  box.sh("git tag -a -m release v1; git push -q origin v1", box.repo);
  return requireWorkJudged(box, IN_A_CLONE, (_, path) => `git clone -q "$REMOTE" "${path}"`);
});

test.skipIf(!hasReftable)("in a clone with reftable", () => {
  const { fresh, pulled, branch, tag } = IN_A_CLONE;
  return requireWorkJudged(
    stockedStore(),
    { fresh, pulled, branch, tag },
    (_, path) => `git clone -q --ref-format=reftable "$REMOTE" "${path}"`,
  );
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
