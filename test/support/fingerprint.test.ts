import { expect, test } from "vitest";
import { fingerprint } from "./fingerprint.js";
import { isRoot, lacks } from "./programs.js";
import { sandbox, scratch } from "./sandbox.js";

const FREEZE = "find . -exec touch -h -d @1000000000 {} +";

/** Makes each change in turn and then resets all times, so that only the change itself can show. */
function expectEachNoticed(box, changes, part) {
  box.sh(FREEZE);
  let before = fingerprint(box.ws, { filesOnly: part === "files" })[part];
  for (const change of changes) {
    box.sh(`${change}; ${FREEZE}`);
    const after = fingerprint(box.ws, { filesOnly: part === "files" })[part];
    expect(after, change).not.toEqual(before);
    before = after;
  }
}

test("looking changes nothing, and neither does moving the checkout", () => {
  const box = sandbox();
  box.sh("mess; git init -q inner; git -C inner commit -q --allow-empty -m one");
  const before = fingerprint(box.ws);
  expect(Object.keys(before.checkouts)).toEqual([".", "./inner"]);
  expect(before.checkouts["."]).toMatchObject({ branch: "task", detached: false });
  expect(fingerprint(box.ws)).toEqual(before);
  box.sh('git worktree move . "$ROOT/moved"');
  expect(fingerprint(`${box.root}/moved`)).toEqual(before);
});

test("notices each difference in files", () => {
  const changes = ["echo APP >app.txt", "chmod u+s app.txt", "chmod 700 .", "mkdir empty", "rmdir empty; mkfifo empty"];
  changes.push("ln -s $'\\xfe' link", "ln -sfn $'\\xff' link", "touch $'\\xfe'", "mv $'\\xfe' $'\\xff'");
  changes.push("cp -p app.txt copy", "ln -f app.txt copy", ...(isRoot ? ["chown -h 7 link", "chgrp 7 lib"] : []));
  expectEachNoticed(sandbox(), changes, "files");
});

test("notices a microsecond, and nothing finer", () => {
  const [box, folder] = [sandbox(), scratch()];
  const [first, finer, next] = ["5.000001", "5.0000019", "5.000002"].map((time) => {
    box.sh(`touch -d @${time} .`, folder);
    return fingerprint(folder);
  });
  expect(finer).toEqual(first);
  expect(next).not.toEqual(first);
});

test.skipIf(lacks("getfattr", "setfacl"))("notices extended attributes and ACLs", () => {
  const changes = ["setfattr -n user.a -v 1 .", "setfattr -n user.a -v 2 .", "setfacl -d -m u:7:r lib"];
  changes.push("touch $'a\\n\\xff\\\\'", "setfattr -n user.a $'a\\n\\xff\\\\'");
  expectEachNoticed(sandbox(), changes, "files");
});

test("notices each difference in git's state", () => {
  const own = '"$(git rev-parse --git-dir)"';
  const drop = (name) => `rm -f "$REPO/.git/objects/$(git rev-parse ${name} | sed 's|..|&/|')"`;
  const changes = [
    "git branch -m other",
    "git config branch.other.description text",
    "git update-index --assume-unchanged app.txt",
    "git update-index --skip-worktree notes.txt",
    "touch new",
    "git add -N new",
    "git update-ref refs/worktree/mark HEAD",
    "git update-ref -d ORIG_HEAD",
    `echo message >${own}/MERGE_MSG`,
    "git worktree lock .",
    "echo old >lib/code.js; save; echo new >lib/code.js; save",
    "git reflog delete HEAD@{1}",
    drop("HEAD~:lib/code.js"),
    "echo staged >new; git add new",
    drop(":new"),
    "git rm -qf new; git checkout -q --detach",
    "for n in 1 2; do echo 100644 $(git rev-parse :app.txt) $n$'\\t'new; done | git update-index --index-info",
    "git update-index --force-remove new",
    "git update-index --clear-resolve-undo",
  ];
  expectEachNoticed(sandbox(), changes, "checkouts");
});

test("leaves out the branch, or all of git, when asked", () => {
  const { ws, sh } = sandbox();
  sh("git bisect start; git checkout -q --detach; touch -d @1 .");
  const [full, otherBranch, filesOnly] = [{}, { otherBranch: true }, { filesOnly: true }].map((o) =>
    fingerprint(ws, o),
  );
  sh('git branch other; echo other >"$(git rev-parse --git-dir)/BISECT_START"');
  expect(fingerprint(ws)).not.toEqual(full);
  expect(fingerprint(ws, { otherBranch: true })).toEqual(otherBranch);
  sh("rm .git; touch -d @1 .");
  expect(fingerprint(ws, { filesOnly: true })).toEqual(filesOnly);
});
