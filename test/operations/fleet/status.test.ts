import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { basename } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { createArchiver } from "../../../src/index.js";
import { DAY, fleet } from "../../support/fleet.js";
import { failureOf, noticeOf } from "../../support/library.js";
import { works } from "../../support/user.js";

async function byName({ archiver, dirs }) {
  const { worktrees } = await archiver.status({ dirs });
  return Object.fromEntries(worktrees.map((worktree) => [basename(worktree.path), worktree]));
}
const daysIdle = ({ lastActive }) => Math.round((Date.now() - Date.parse(lastActive)) / DAY);

test("it gives the work and the space that an archive then finds, and changes and runs nothing", async () => {
  const box = fleet(`
    mkdir build; echo source >build/tracked.sh; git add -f build; save; mess; rm notes.txt; echo output >build/made.o
    mkdir -p node_modules/wide $ROOT/cache; (cd node_modules/wide; seq 4100 | xargs touch)
    for name in own twice cached; do head -c 1000000 /dev/urandom >node_modules/$name; done
    ln node_modules/twice twice.log; ln node_modules/cached $ROOT/cache/; touch node_modules/.package-lock.json
    printf '#!/bin/sh\\ntouch $ROOT/ran; cat' >$ROOT/spy; chmod +x $ROOT/spy; echo '* filter=spy diff=spy' >$REPO/.git/info/attributes
    tree clean
    for key in core.fsmonitor filter.spy.clean diff.spy.textconv diff.external; do git config $key $ROOT/spy; done
    touch app.txt`);
  const look = () => box.sh("find $ROOT -printf '%p %T@ %s\\n' | sort | cksum");
  const before = look();
  const phases = new Set();
  const result = await box.archiver.status({ dirs: box.dirs, onProgress: ({ phase }) => phases.add(phase) });
  expect([look(), existsSync(box.store), existsSync(box.identity), [...phases]]).toEqual([
    before,
    false,
    false,
    ["measure"],
  ]);

  const [task, clean] = result.worktrees;
  const { counts, freedBytes } = await box.archiver.archive({ path: box.ws, dryRun: true });
  expect(task).toMatchObject({ path: box.ws, repository: box.repo, branch: "task", counts, ownIgnored: 4 });
  expect(counts).toMatchObject({ commits: 1, changed: 2, untracked: 1 });
  expect(Math.abs(task.bytes - freedBytes)).toBeLessThan(20_000);
  expect(Math.round(task.bytes / 1e6)).toBe(2);
  expect(clean).toMatchObject({ counts: { commits: 0, changed: 0, untracked: 0, ignored: 0 }, merged: false });
  expect(result.bytes).toBe(task.bytes + clean.bytes);
});

test("files, HEAD and a restore count as activity; packages, the index and a checkpoint do not", async () => {
  const box = fleet(`
    old quiet 40; mkdir node_modules; touch .DS_Store; age 40; touch node_modules/{new,.package-lock.json} .DS_Store; git status >/dev/null; git fetch -q
    old edited 40; touch -d '3 days ago' lib/code.js
    old removed 40; rm lib/code.js; old renamed 40; mv app.txt main.txt
    old ignored 40; touch .env; age 40; touch -d '5 days ago' .env
    old moved 40; git commit -q --allow-empty -m empty
    old restored 40
    old source 40; mkdir dist; echo a >dist/a; GIT_COMMITTER_DATE=$(date -R -d '40 days ago') save; age 40; touch -d '7 days ago' dist/a
    tree locked; git worktree lock .; tree busy; tree pinned`);
  await box.archiver.archive({ path: box.at("quiet"), keep: true });
  await box.archiver.unarchive({ workspace: (await box.archiver.archive({ path: box.at("restored") })).workspaceId });
  await box.archiver.pin({ workspace: box.at("pinned") });
  box.occupy("busy");
  const found = await byName(box);
  const idle = ["quiet", "edited", "ignored", "moved", "restored", "source", "removed", "renamed"].map((name) =>
    daysIdle(found[name]),
  );
  expect(idle).toEqual([40, 3, 5, 0, 0, 7, 0, 0]);
  const where = (key) => Object.keys(found).filter((name) => found[name][key]);
  expect(["inUse", "locked", "pinned"].map(where)).toEqual([["busy"], ["locked"], ["pinned"]]);
});

test("a branch is merged once it has had commits and a trunk has them all", async () => {
  const box = fleet(`
    seq 9 >$REPO/lines; land git add lines
    tree merge; work a; land git merge --no-ff merge
    tree forward; work b; land git merge --ff-only forward
    tree squash; work c; sed -i 's/^5/five/' lines; printf '\\0\\1' >binary; save
    sed -i 's/^3/three/' $REPO/lines; land git add lines; tree stacked squash; land git merge --squash squash
    tree rebase; work d; work e; echo >$REPO/other; land git add other; land git cherry-pick main..rebase
    tree caught-up; work f; land git merge --squash caught-up; git reset -q --hard origin/main
    tree half; work g; land git cherry-pick half; work h
    tree indented; work i; land git merge --squash indented; sed -i 's/^/ /' i; save
    tree given-up; work j; git reset -q --hard origin/main
    tree undone; work k; git revert --no-edit HEAD >/dev/null
    tree begun; tree pulled origin/main~2; git merge -q origin/main
    tree no-reflog; work l; land git merge --no-ff no-reflog; git branch old-start origin/main~3
    git worktree add -q ../old-start old-start; rm $REPO/.git/logs/refs/heads/{no-reflog,old-start}
    git -C $REPO switch -q --detach; git worktree add -q ../main main; cd ../main; work m; git push -q origin main`);
  const found = await byName(box);
  const merged = Object.keys(found).filter((name) => found[name].merged);
  expect(merged.sort()).toEqual(["caught-up", "forward", "merge", "no-reflog", "rebase", "squash"]);
  expect(Object.keys(found)).toHaveLength(16);
});

test("it knows every trunk, says which one has a branch, and counts the commits beyond them", async () => {
  const box = fleet(`
    cd $REPO; git clone -q --bare $REMOTE $ROOT/up.git; git -C $ROOT/up.git branch -m main core; git remote add up $ROOT/up.git
    git fetch -q up; git remote set-head up core; git push -q origin main:develop main:release/1; git branch stable
    theirs() { git switch -q --detach origin/main; work $1; git push -q origin HEAD:refs/heads/$1; git switch -q main; }
    tree upstream; work a; git push -q up HEAD:core
    tree flow origin/develop; work b; work b; git push -q origin HEAD:develop; tree fresh origin/develop; tree open origin/develop; work c
    tree hotfix; work d; work d; cd $REPO; git switch -q --detach; git merge -q --squash hotfix; save; git push -q origin HEAD:release/1
    tree parent; work e; work f; tree child parent; work e; work g; work g; tree grandchild child; work g
    git -C $REPO switch -q main; land git merge --squash parent; land git checkout child -- .
    cd $REPO; theirs typo; theirs wording; tree review origin/typo; tree pulled; git pull -q --ff-only origin wording
    land git merge --no-ff origin/typo; land git merge --no-ff origin/wording
    (export GIT_COMMITTER_DATE=$(date -R -d '1 minute'); tree after origin/typo)
    git worktree add -q ../develop develop; tree local; work h; git branch -f stable local`);
  const found = await byName(box);
  const into = Object.entries(found).flatMap(([name, { mergedInto }]) => (mergedInto ? [[name, mergedInto]] : []));
  expect(Object.fromEntries(into)).toEqual({
    upstream: "up/core",
    flow: "origin/develop",
    hotfix: "origin/release/1",
    ...{ parent: "origin/main", child: "origin/main", review: "origin/main", pulled: "origin/main" },
  });
  expect(["fresh", "open", "hotfix", "develop"].map((name) => found[name].counts.commits)).toEqual([0, 1, 2, 0]);
  expect(Object.keys(found).filter((name) => found[name].trunk)).toEqual(["develop"]);

  box.sh(`echo '{ "trunks": ["sta*"] }' >$ROOT/config.json`);
  const archiver = createArchiver({ store: box.store, identity: box.identity, config: `${box.root}/config.json` });
  const { local, flow, upstream } = await byName({ ...box, archiver });
  expect([local.mergedInto, flow.merged, upstream.merged]).toEqual(["stable", false, true]);
});

test.skipIf(!works("unshare -m true"))("a process that works through a bind mount is seen", async () => {
  const box = fleet("mkdir -p node_modules/a/deep $ROOT/mount; touch node_modules/a/deep/{1,2,3}; tree idle");
  const script = `mount --bind ${box.ws} ${box.root}/mount; cd ${box.root}/mount/node_modules/a/deep; echo; exec sleep 600`;
  const child = spawn("unshare", ["-m", "sh", "-c", script], { cwd: box.root });
  onTestFinished(() => void child.kill());
  await once(child.stdout, "data");
  const { task, idle } = await byName(box);
  expect([task.inUse, idle.inUse]).toEqual([true, false]);
});

test.skipIf(!works("git init -h 2>&1 | grep -q ref-format"))("it reads the reflogs of a reftable too", async () => {
  const box = fleet(`
    rm -rf $REPO $WS; cd $ROOT; git clone -q --ref-format=reftable $REMOTE $REPO
    old quiet 40; tree forward; work a; land git merge --ff-only forward; age 40`);
  const { quiet, forward } = await byName(box);
  expect([daysIdle(quiet), quiet.merged, daysIdle(forward), forward.merged]).toEqual([40, false, 0, true]);
});

test("a repository stands for its worktrees, a worktree for itself, and a folder for what is below it", async () => {
  const box = fleet(`
    git worktree add -q $REPO/.claude/worktrees/inner; git worktree add -q ../moved; mv ../moved $ROOT/elsewhere
    git worktree add -q ../forged; echo $REPO/.git >$REPO/.git/worktrees/forged/gitdir; rm -r ../forged
    mkdir -p $ROOT/more/deep; git clone -q --bare $REMOTE $ROOT/more/deep/bare.git
    git -C $ROOT/more/deep/bare.git worktree add -q $ROOT/far; git clone -q $REMOTE $ROOT/more/clone`);
  const namesIn = async (...dirs) => Object.keys(await byName({ ...box, dirs })).sort();
  expect(await namesIn(box.repo, box.ws)).toEqual(["inner", "task"]);
  expect(await namesIn(box.ws)).toEqual(["task"]);
  expect(await namesIn(`${box.repo}/.claude`)).toEqual(["inner"]);
  expect(await namesIn(`${box.repo}/lib`)).toEqual([]);
  expect(await namesIn(`${box.root}/more`)).toEqual(["far"]);
  expect(noticeOf(await box.archiver.status(box), "worktrees-missing").paths).toContain(box.at("moved"));
  const fromSubfolder = JSON.parse(box.run("ws-archive", ["status", "--json"], { cwd: `${box.ws}/lib` }).stdout);
  expect(fromSubfolder.worktrees).toHaveLength(2);
  for (const [dirs, code] of [
    [[`${box.root}/none`], "NO_SUCH_PATH"],
    [[`${box.ws}/app.txt`], "NOT_A_FOLDER"],
    [box.repo, "USAGE"],
  ])
    expect((await failureOf(box.archiver.status({ dirs }))).code).toBe(code);
});

test("only a worktree with no work is called clean", () => {
  const box = fleet(`
    echo more >>app.txt; git stash -q; echo out/ >>$REPO/.git/info/exclude; tree results; mkdir out; echo 1 >out/model.pt
    tree nested; git clone -q $REMOTE build; cd build; work a; tree pushed; work b; git push -q origin pushed
    tree stopped; work c; GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -q -i HEAD~ 2>/dev/null`);
  const { stdout } = box.run("ws-archive", ["status", box.repo]);
  const rows = stdout.split("\n").map((line) => line.split(/ {2,}/));
  expect(Object.fromEntries(rows.slice(1, 6).map(([name, ...rest]) => [name, rest.slice(3).join("; ")]))).toEqual({
    task: "1 stashed",
    results: "1 ignored",
    nested: "1 commit",
    pushed: "clean; 1 ahead",
    stopped: "in rebase, 1 commit",
  });
});

test("a worktree that git cannot read is listed, and is not called clean", async () => {
  const box = fleet(`
    mess; echo junk >$REPO/.git/worktrees/task/index
    tree headless; echo junk >$REPO/.git/worktrees/headless/HEAD; tree closed; touch app.txt notes.txt; chmod 0 app.txt`);
  const { task, headless, closed } = await byName(box);
  expect([task.unreadable, headless.unreadable, closed.unreadable]).toEqual([true, true, false]);
  expect(closed.counts.changed).toBe(process.getuid() === 0 ? 0 : 1);
});

test("a branch is merged too after a rebase with a conflict, or if it was named after its commits", async () => {
  const box = fleet(`
    tree conflict; work a; echo theirs >$REPO/a; land git add a; git rebase -q -X theirs origin/main
    land git merge --no-ff conflict
    tree skipped; work b; echo theirs >$REPO/b; land git add b; git rebase -q -X ours origin/main 2>/dev/null
    git worktree add -q --detach ../late; cd ../late; work c; git switch -qc late; land git merge --ff-only late
    tree next; work d; land git merge --ff-only next; git switch -qc begun`);
  const found = await byName(box);
  expect(
    Object.keys(found)
      .filter((name) => found[name].merged)
      .sort(),
  ).toEqual(["conflict", "late"]);
});

test("a worktree that came from a salvage is not called clean", async () => {
  const box = fleet("head -c 3000000 /dev/urandom >zz.bin");
  const { file, workspaceId } = await box.archiver.archive({ path: box.ws });
  box.sh(`printf XXXX | dd of=${file} bs=1 seek=2000000 conv=notrunc status=none`, box.root);
  expect((await box.archiver.salvage({ workspace: workspaceId })).lost).toEqual(["zz.bin"]);
  expect((await byName(box)).task.partial).toBe(true);
  expect(box.run("ws-archive", ["status", box.repo]).stdout).toMatch(/just now +salvaged$/m);
});
