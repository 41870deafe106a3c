// The scripts in the docs, taken from their pages and run as they stand.
import * as fs from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { fingerprint } from "../support/fingerprint.js";
import { lacks } from "../support/programs.js";
import { PROJECT } from "../support/sandbox.js";
import { cut, stockedStore } from "../support/upkeep.js";

function scriptUnder(page, heading) {
  const text = fs.readFileSync(join(PROJECT, "docs", page), "utf8");
  return /```bash\n(.*?)```/s.exec(text.split(`# ${heading}\n`)[1])[1];
}

const contentOf = (folder) =>
  Object.entries(fingerprint(folder, { filesOnly: true }).files).map(([name, { mode, sha1, target }]) => [
    name,
    mode,
    sha1,
    target,
  ]);

test.skipIf(lacks("age", "zstd", "jq"))("the format's script recovers files from several layers", async () => {
  const box = stockedStore();
  await box.archive(box.worktree("one", "a"));
  const path = box.worktree("two", "a");
  box.sh(
    `cd node_modules; echo edit >>p1/addon.node; chmod 755 p2/addon.node; ln p3/addon.node hard; ln -s p3 soft; touch empty
    for name in 'a b' '-rf' $'line\\n' $'\\xff' '$(false)' 'é\\'; do echo "$name" >"./$name"; done`,
    path,
  );
  const work = contentOf(path);
  const { file } = await box.archive(path);
  expect(box.layers()).toHaveLength(2);
  fs.writeFileSync(join(box.root, "recover.sh"), scriptUnder("format.md", "Layers"));
  box.sh(`mkdir out; cd out; bash ../recover.sh "${box.identity}" "${file}" "${box.store}"`, box.root);
  expect(contentOf(join(box.root, "out/files"))).toEqual(work);
});

test.skipIf(lacks("age", "zstd"))(
  "the guide's steps bring back commits and the index without this program",
  async () => {
    const box = stockedStore();
    const path = box.worktree("one");
    box.sh("save 'not pushed'; mess", path);
    const state = "git log --format=%H; git status --porcelain -uno; git diff --cached; cat .env";
    const before = box.sh(state, path);
    const { file } = await box.archive(path);
    fs.rmSync(box.repo, { recursive: true });
    const variables = `KEY="${box.identity}" SNAPSHOT="${file}" URL="${box.remote}"; mkdir out; cd out\n`;
    box.sh(
      variables +
        scriptUnder("recovery.md", "With age, zstd and tar alone") +
        scriptUnder("recovery.md", "Git state by hand"),
      box.root,
    );
    expect(box.sh(state, join(box.root, "out/files"))).toBe(before);
  },
);

test("the guide's steps make a checkout of a salvage", async () => {
  const box = stockedStore();
  const path = box.worktree("one");
  box.sh("save 'not pushed'; mess", path);
  const state = "git log --format=%H; git status --porcelain -uno; git diff --cached";
  const before = box.sh(state, path);
  cut((await box.archive(path)).file, 20);
  await box.archiver.salvage({ workspace: "one", filesOnly: true });
  box.sh(`URL="${box.remote}"\n${scriptUnder("recovery.md", "Commits from a salvage")}`, path);
  expect(box.sh(state, path)).toBe(before);
});
