import { rmSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { browsing } from "../../support/browse.js";
import { failureOf, noticeOf } from "../../support/library.js";

/** The tree that the patch makes of `start`, and the one that the worktree has. */
function trees({ sh, root }, patch, start) {
  writeFileSync(`${root}/all.patch`, patch);
  const withIndex = (script) => sh(`export GIT_INDEX_FILE="$ROOT/index"; ${script}; git write-tree; rm "$ROOT/index"`);
  return [
    withIndex(`git read-tree ${start}; git apply --cached "$ROOT/all.patch"`),
    withIndex("git read-tree HEAD; git add -A"),
  ];
}

test("the patch leads from the base to the disk, through commits and uncommitted changes", async () => {
  const box = browsing();
  const { sh, keep, archiver, repo, run } = box;
  const base = sh("git rev-parse HEAD");
  sh(`
    rm -r lib; echo file >lib; rm notes.txt; mkdir -p notes.txt/deep; echo x >notes.txt/deep/x
    echo changed >app.txt; echo gone >short-lived; echo one >twice; printf '\\0\\1' >$'bin\\xe9'; ln -s lib link; save
    chmod +x lib; save; echo app >app.txt; rm short-lived; echo two >>twice; echo new >untracked; echo KEY >.env
    cd "$REPO"; echo later >later.txt; save; git push -q origin main`);
  await keep();
  const { patch, files, notices } = await archiver.diff({ workspace: "w", base: true });
  const [patched, actual] = trees(box, patch, base);
  expect([patched, notices.map(({ code }) => code)]).toEqual([actual, ["ignored-left-out"]]);
  expect(files.map(({ path, status }) => `${status} ${path}`)).toEqual([
    "added bin\udce9",
    "added lib",
    "deleted lib/code.js",
    "added link",
    "deleted notes.txt",
    "added notes.txt/deep/x",
    "added twice",
    "added untracked",
  ]);
  expect(run("ws-archive", ["diff", "w", "--base", "--stat"]).stdout).toContain("8 files changed");
  expect((await failureOf(archiver.diff({ workspace: "w", base: true, against: "1" }))).code).toBe("USAGE");
  rmSync(repo, { recursive: true });
  expect((await failureOf(archiver.diff({ workspace: "w", base: true }))).code).toBe("OBJECT_MISSING");
});

test("with no remote it starts where the branch left main, and with no main from nothing", async () => {
  const box = browsing();
  const { sh, keep, archiver } = box;
  const fork = sh("git rev-parse HEAD");
  sh(`git remote remove origin; echo one >>app.txt; save; mess; cd "$REPO"; echo later >later.txt; save`);
  await keep();
  for (const [start, said] of [
    [fork, "where it left main"],
    ["--empty", "all its files are new"],
  ]) {
    const result = await archiver.diff({ workspace: "w", base: true });
    expect(noticeOf(result, "no-base").message).toContain(said);
    const [patched, actual] = trees(box, result.patch, start);
    expect(patched).toBe(actual);
    sh('git -C "$REPO" branch -m trunk');
  }
});
