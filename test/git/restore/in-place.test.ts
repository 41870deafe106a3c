// What going back does to a repository that others use too.
import { describe, expect, test } from "vitest";
import { fingerprint } from "../../support/fingerprint.js";
import { goingBack, when } from "../../support/going-back.js";
import { failureOf, noticeOf } from "../../support/library.js";
import { hasOldGit } from "../support.js";

const ON_OWN = "git switch -q -c own; echo 1 >one; save; mess";
/** All of the repository but the checkout's own branch. */
const SHARED = `git for-each-ref | grep -v -e /own$ -e refs/ws-archive/; git stash list; git worktree list --porcelain | grep -v ^HEAD
  cd "$REPO/.git"; cat config info/exclude; ls hooks`;

describe.each([
  ["a linked worktree", false],
  ["a main checkout", true],
])("in %s", (_, isMain) => {
  test("what others have done since stays, inside and outside, and the branch that moves is named", async () => {
    const inner = "git worktree add -q -b early .xum/trees/early main";
    const box = goingBack({ isMain, script: `${ON_OWN}; ${inner}; git worktree add -q -b out "$ROOT/out" main` });
    const [good, to] = [box.own(), box.sh("git rev-parse HEAD")];
    await box.keep();
    box.sh(`echo 2 >two; save; echo 3 >three; save; git clean -qfdx; git tag v2; git branch later
      git remote add fork nowhere; git config user.flavour mint; echo more >>"$REPO/.git/info/exclude"
      git worktree add -q -b late .xum/trees/late main; git worktree lock .xum/trees/late; touch "$REPO/.git/hooks/post-merge"
      for tree in .xum/trees/early .xum/trees/late "$ROOT/out"; do
        (cd "$tree"; echo theirs >theirs; save; echo stashed >>app.txt; git stash -q; mess)
      done; git pack-refs --all`);
    const trees = [`${box.path}/.xum/trees/early`, `${box.path}/.xum/trees/late`, `${box.root}/out`];
    const others = () => [box.sh(SHARED), trees.map((tree) => fingerprint(tree))];
    const [bad, theirs, from] = [box.own(), others(), box.sh("git rev-parse HEAD")];

    const branches = [{ name: "own", from, to, commitsLost: 2 }];
    expect((await box.back("1", { dryRun: true })).inPlace).toMatchObject({ branches, putBack: [] });
    const { inPlace } = await box.back("1");
    expect([inPlace.branches, box.own(), others()]).toEqual([branches, good, theirs]);
    expect((await box.back("1")).status).toBe("already-restored");
    await box.back(inPlace.undoSnapshotId);
    expect([box.own(), others()]).toEqual([bad, theirs]);
    box.sh("git worktree unlock .xum/trees/late");
    box.expectSound();
  });

  test("a stash entry that was dropped comes back below a later one, though its commit has gone", async () => {
    const box = goingBack({ isMain, script: "echo mine >>app.txt; git stash -q -m mine" });
    await box.keep();
    box.sh(`git stash drop -q; git worktree add -q -b out "$ROOT/out"; cd "$ROOT/out"; echo x >>app.txt
      git stash -q -m theirs; git gc -q --prune=now`);
    const { inPlace } = await box.back();
    expect(inPlace).toMatchObject({ putBack: [{ kind: "stash" }], gitState: true, replaced: [] });
    expect(box.sh("git stash list --format=%gs | cut -d: -f2 | xargs; git show stash@{1}:app.txt 2>&1")).toBe(
      "theirs mine\napp\nmine",
    );
    expect((await box.back()).status).toBe("already-restored");
    box.expectSound();
  });

  test("a renamed branch keeps its new name, and one that another worktree has taken is left to it", async () => {
    const box = goingBack({ isMain, script: ON_OWN });
    const tip = box.sh("git rev-parse HEAD");
    await box.keep();
    box.sh("git branch -m first; git branch -m fix/login; save");
    await box.back("1");
    const where = "git branch --show-current; git rev-parse HEAD; git branch --list own first";
    expect([box.sh(where), (await box.back("1")).status]).toEqual([`fix/login\n${tip}`, "already-restored"]);

    const theirs = box.sh(`git switch -qf --detach; git worktree add -q "$ROOT/out" fix/login; cd "$ROOT/out"
      echo x >x; save; git rev-parse HEAD`);
    expect(noticeOf(await box.back("1"), "branch-renamed")).toBeDefined();
    expect([box.sh(where), box.sh("git rev-parse fix/login")]).toEqual([`fix/login-restored\n${tip}`, theirs]);
    expect((await box.back("1")).status).toBe("already-restored");
  });

  test("taking it back moves or deletes the branch that it moved or made, unless others have gone on with that", async () => {
    const box = goingBack({ isMain, script: "git switch -q -c own; echo 1 >one; save; git branch -qu origin/main" });
    const there = async () => (await box.back("1")).inPlace.undoSnapshotId;
    await box.keep();
    const tip = box.sh("echo 2 >two; save; git switch -q -c other; git rev-parse own");
    await box.back(await there());
    expect(box.sh("git branch --show-current; git rev-parse own")).toBe(`other\n${tip}`);

    box.sh("git branch -qD own");
    const made = await there();
    expect(box.sh("git rev-parse --abbrev-ref @{u}")).toBe("origin/main");
    await box.back(made);
    expect(box.sh("git branch --show-current; git branch --list own")).toBe("other");

    box.sh(`git branch own ${tip}`);
    const moved = await there();
    const theirs = box.sh("echo 3 >three; save; git switch -q other; git rev-parse own");
    expect(noticeOf(await box.back(moved), "branch-kept")).toBeDefined();
    expect(box.sh("git rev-parse own")).toBe(theirs);
  });

  test("a branch that moves meanwhile stops it before anything is replaced", async () => {
    const box = goingBack({ isMain, script: ON_OWN });
    await box.keep();
    box.sh("save");
    const onProgress = when("restore", () => box.sh("git update-ref refs/heads/own origin/main"));
    expect((await failureOf(box.back("1", { onProgress }))).code).toBe("ACTIVE");
    expect(box.sh("git log --format=%s; git diff --name-only")).toBe("start");
    box.expectSound();
  });

  test("a commit that is made meanwhile stops it, though the branch was not going to move", async () => {
    const box = goingBack({ isMain, script: "git switch -q -c own" });
    await box.keep();
    box.sh("echo wreck >app.txt");
    const onProgress = when("restore", () => box.sh("git commit -qam late"));
    expect((await failureOf(box.back("1", { onProgress }))).code).toBe("ACTIVE");
    expect(box.sh("cat app.txt; git status --short")).toBe("wreck");
  });

  test.skipIf(hasOldGit)("with a reftable, HEAD and a bisection go back and the other refs stay", async () => {
    const box = goingBack({ isMain, script: "start_with --ref-format=reftable" });
    box.sh(`${ON_OWN}; git tag gone; git bisect start -q 2>/dev/null || git bisect start; git bisect bad`);
    const state = "git symbolic-ref HEAD; git rev-parse HEAD; git for-each-ref refs/bisect; git status -s";
    const good = box.sh(state);
    await box.keep();
    box.sh("git bisect reset; git tag -d gone; save; git switch -q -c later; git tag v2");
    await box.back("1");
    expect([box.sh(state), box.sh("git branch --list later; git tag | xargs")]).toEqual([
      good,
      isMain ? "later\ngone v2" : "later\nv2",
    ]);
    expect((await box.back("1")).status).toBe("already-restored");
    box.expectSound();
  });
});

describe("a clone", () => {
  test("gets back the branches and tags that it has lost, but none that was renamed, and no object twice", async () => {
    const script = `git switch -q -c lost; echo 1 >one; save; git tag -a -m v1 v1; git switch -q main; git branch old
      git branch -qu origin/main lost`;
    const box = goingBack({ isMain: true, script });
    const tips = box.sh("git rev-parse lost v1");
    await box.keep();
    box.sh("git tag -d v1; git remote remove origin; sweep lost; git branch -m old new");
    expect((await box.back()).inPlace.putBack).toEqual([
      { kind: "branch", name: "lost" },
      { kind: "tag", name: "v1" },
    ]);
    expect(box.sh("git rev-parse lost v1; git branch --list old; git remote")).toBe(tips);
    expect(box.sh("git count-objects -v")).toContain("prune-packable: 0");
    box.expectSound();
  });

  test.each([
    ["is gone", "rm -rf .git"],
    ["was made anew", "rm -rf .git; git init -q; save anew"],
    ["has an empty HEAD", ": >.git/HEAD"],
    ["has an empty ref for its branch", ": >.git/refs/heads/own"],
    ["has lost its HEAD and its objects", "rm -rf .git/HEAD .git/objects"],
  ])("whose .git %s gets it back", async (_, wreck) => {
    const box = goingBack({ isMain: true, script: `git worktree remove "$WS"; ${ON_OWN}` });
    const [good, shared] = [box.own(), box.sh(SHARED)];
    await box.save();
    box.sh(wreck);
    await box.undo();
    expect([box.own(), box.sh(SHARED)]).toEqual([good, shared]);
    box.expectSound();
  });

  test("leaves another branch whose ref is broken as it is", async () => {
    const box = goingBack({ isMain: true, script: "git branch other; echo 1 >.env" });
    await box.save();
    box.sh("rm .env; : >.git/refs/heads/other");
    expect(await box.undo()).toMatchObject({ added: [".env"], putBack: [] });
  });

  test("that is shallow gets back the boundary of a commit that comes back", async () => {
    const box = goingBack({ isMain: true, script: 'git worktree remove "$WS"; git branch -D task; echo 1 >one; save' });
    const cut = "git rev-parse HEAD >.git/shallow; git reflog expire --expire=now --all; git gc -q --prune=now";
    box.sh(`git remote remove origin; ${cut}`);
    await box.save();
    box.sh(`echo 2 >one; save; ${cut}`);
    await box.undo();
    expect(box.sh("git rev-list --count HEAD; cat one")).toBe("1\n1");
    box.expectSound();
  });

  test("that was made anew keeps the ref that an archived worktree of it needs", async () => {
    const box = goingBack({ isMain: true, script: 'git worktree remove "$WS"' });
    await box.save();
    box.sh(`rm -rf .git; git init -q; save anew; git remote add origin nowhere
      git update-ref refs/remotes/origin/main HEAD; git worktree add -q "$ROOT/later"`);
    await box.archiver.archive({ path: `${box.root}/later` });
    const held = box.sh("git for-each-ref refs/ws-archive refs/heads/later");
    await box.undo();
    expect([held.split("\n").length, box.sh("git for-each-ref refs/ws-archive refs/heads/later")]).toEqual([2, held]);
  });

  test("is refused where a later worktree stands in the place of its files", async () => {
    const box = goingBack({ isMain: true, script: "mkdir notes; echo idea >notes/idea" });
    await box.save();
    box.sh("rm -r notes; git worktree add -q notes");
    expect(await failureOf(box.undo())).toMatchObject({ code: "PATH_TAKEN", paths: [`${box.path}/notes`] });
    box.sh('git worktree move notes "$ROOT/notes"');
    expect((await box.undo()).added).toEqual(["notes/"]);
  });

  test("moves no branch of a bare repository inside it, and brings back one that was deleted", async () => {
    const box = goingBack({ isMain: true, script: "git clone -q --bare . build/hub.git" });
    await box.save();
    box.sh("echo 1 >one; save; git push -q build/hub.git main main:later");
    const refs = box.sh("git -C build/hub.git for-each-ref");
    await box.undo();
    expect(box.sh("git -C build/hub.git for-each-ref")).toBe(refs);
    await box.save();
    box.sh("rm -rf build/hub.git");
    await box.undo();
    expect(box.sh("git -C build/hub.git for-each-ref")).toBe(refs);
  });

  test("takes a tracked repository, and a folder that only looks like one, for files", async () => {
    const script = `git init -q --bare fixture.git; git push -q fixture.git main; save
      mkdir -p build/objects; echo 1 | tee build/HEAD build/objects/a >build/settings`;
    const box = goingBack({ isMain: true, script });
    await box.save();
    box.sh("git push -q fixture.git main; echo 2 | tee build/objects/a >build/settings");
    await box.undo();
    expect(box.sh("git status --short; cat build/objects/a build/settings")).toBe("1\n1");
  });

  test("does not bring back a worktree that was inside it, and says so", async () => {
    const box = goingBack({ isMain: true, script: "git worktree add -q .xum/trees/gone; echo 1 >.env" });
    await box.keep();
    box.sh("git worktree remove .xum/trees/gone; rm .env");
    expect(noticeOf(await box.back(), "worktree-not-restored").paths).toEqual([".xum/trees/gone"]);
    expect(box.sh("cat .env; ls .xum/trees .git/worktrees | xargs")).toBe("1\n.git/worktrees: task .xum/trees:");
  });
});
