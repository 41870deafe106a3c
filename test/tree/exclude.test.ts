import { expect, test } from "vitest";
import { fingerprint } from "../support/fingerprint.js";
import { archiverOf, noticeOf, plainBox, roundTrip } from "../support/library.js";
import { sandbox } from "../support/sandbox.js";
import { plant } from "../support/trees.js";

const TREE = {
  "a.log": "ignored",
  "lib/b.log": "ignored",
  "lib/\udcff.log": "ignored",
  "build/out": "ignored",
  "build/tracked": "added by force",
  "node_modules/a/index.js": "ignored",
  "plan.md": "untracked",
  "z-linked": { hardLink: "a.log" },
};
const LOGS = ["a.log", "lib/b.log", "lib/\xff.log\0(bytes)"];
const MODULES = ["node_modules", "node_modules/a", "node_modules/a/index.js"];

test.each([
  [["*"], [...LOGS, ...MODULES, "build/out"]],
  [
    ["*.log", "!b.log"],
    [LOGS[0], LOGS[2]],
  ],
  [
    ["/*.log", "node_modules/", "build/out/"],
    ["a.log", ...MODULES],
  ],
  [["*.LOG", "", "# *.log", "./a.log", ".git", "plan.md"], []],
])("%j drops only what git ignores, and all else comes back the same", async (exclude, gone) => {
  const box = sandbox();
  plant(box.ws, TREE);
  box.sh("git add -f build/tracked");
  const { files } = fingerprint(box.ws, { filesOnly: true });
  await archiverOf(box).archive({ path: box.ws, exclude });
  await archiverOf(box).unarchive({ workspace: box.ws });
  for (const path of gone) delete files[`./${path}`];
  if (gone.includes("a.log")) delete files["./z-linked"].sameFileAs;
  expect(fingerprint(box.ws, { filesOnly: true }).files).toEqual(files);
});

test("work in a repository that lies in an excluded folder is kept", async () => {
  const box = sandbox();
  box.sh("git clone -q $REMOTE build/inner; cd build/inner; echo work >app.txt; save; echo more >new");
  const { archived } = await roundTrip(box, { exclude: ["build/"] });
  expect(archived.dropped).toBeUndefined();
});

test("a plain folder has nothing that is ignored", async () => {
  const { archived } = await roundTrip(plainBox({ ".gitignore": "*", a: "1" }), { plain: true, exclude: ["a"] });
  expect(noticeOf(archived, "not-excluded").paths).toEqual(["a"]);
});

test("a file that git tracks in another spelling is never dropped, since the disk may fold names", async () => {
  const box = sandbox();
  box.sh(`mkdir build; echo edited >build/keep.txt; echo output >build/out
    git update-index --add --cacheinfo "100644,$(echo first | git hash-object -w --stdin),Build/Keep.txt"`);
  const { dropped } = await archiverOf(box).archive({ path: box.ws, exclude: ["build/"], dryRun: true });
  expect(dropped.paths).toEqual(["build/out"]);
});
