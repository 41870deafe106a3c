import { mkdirSync, writeFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { browsing, COMMAND, LAYERED, SHA256_WORKTREE, WITH_SUBMODULE } from "../../support/browse.js";
import { lacks } from "../../support/programs.js";

const FRESH = 'rm -rf "$ROOT/fresh"; git clone -q . "$ROOT/fresh"';
/** The id of the tree that a checkout would commit, with the index left alone. */
const TREE =
  'tree() { (cd "$1"; export GIT_INDEX_FILE=$ROOT/index; rm -f "$GIT_INDEX_FILE"; git add -A 2>/dev/null; git write-tree); }';

/** Applies a patch to a fresh clone, which must then hold the checkout's files; and takes it back. */
function expectToApply(box, patch, folder = box.ws) {
  writeFileSync(`${box.root}/patch`, patch);
  const [wanted, applied, head, reverted] = box
    .sh(
      `${TREE}; ${FRESH}; tree .; cd "$ROOT/fresh"; git apply --whitespace=nowarn ../patch; tree .
      git rev-parse HEAD^{tree}; git apply --whitespace=nowarn -R ../patch; tree .`,
      folder,
    )
    .split("\n");
  expect(applied).toBe(wanted);
  expect(applied).not.toBe(head);
  return reverted === head;
}

const patchOf = async (box, options = {}) => (await box.archiver.diff({ workspace: "w", ...options })).patch;
const pathsOf = async (box, options) =>
  (await box.archiver.diff({ workspace: "w", stat: true, ...options })).files.map(
    ({ status, path }) => `${status} ${path}`,
  );

const NAMES = `('a b' 'tab\there' $'new\\nline' 'q"uote' 'back\\slash' 'ünï' $'caf\\xe9' ' lead' 'trail ' -dash $'esc\\e[2J' 'x b/y')`;

test.each([
  ["text", "seq 100 >n", "sed -i '5d;50s/$/x/' n; echo end >>n; mess"],
  [
    "final newlines",
    "printf a >1; echo a >2; printf 'a\\nb' >3; printf a >4",
    "echo a >1; printf a >2; printf 'c\\nb' >3; rm 4; printf z >5",
  ],
  ["line endings and encodings", "printf 'a\\r\\nb\\rc\\r\\n\\xe9\\n' >f", "printf 'a\\r\\nb\\rd\\n\\xe8\\x85\\n' >f"],
  [
    "lines that look like a patch",
    "printf -- '-- a\\n\\\\ No\\n' >f",
    "printf -- '++ b\\n@@ -1 +1 @@\\n\\\\ No\\n\\n' >f",
  ],
  [
    "binary files",
    "for f in 1 2 3; do head -c 9999 /dev/urandom >$f; done",
    "echo x >>1; rm 2; echo text >3; printf '\\0' >4; printf '\\0' >>app.txt",
  ],
  ["a large text", "seq 1500000 >f", "echo more >>f"],
  ["very many lines", "seq 200000 >f", "sed -i 7d f"],
  [
    "modes",
    "touch e; echo x >x; chmod +x x; printf '\\0' >b",
    "chmod +x e b app.txt notes.txt; echo y >>app.txt; chmod -x x; cp -p e new",
  ],
  [
    "links",
    "ln -s a 1; ln -s a 2; ln -s a 3",
    "ln -sfn b 1; rm 2 3 app.txt; echo file >3; ln -s lib app.txt; ln -s $'x\\ny' 4",
  ],
  ["empty files", "touch 1 2", "rm 1; echo x >2; : >app.txt; touch 3 'a b'"],
  ["files and folders that swap", "true", "rm -r lib app.txt; echo file >lib; mkdir app.txt; echo in >app.txt/f"],
  [
    "the index's states",
    "echo x >x",
    "git mv x y; git rm -q --cached app.txt; echo z >>app.txt; echo n >n; git add -N n; echo g >g; git add g; rm g",
  ],
  [
    "odd names",
    `mkdir 'x b'; for n in ${NAMES.slice(1, -1)}; do echo a >"./$n"; done`,
    `for n in ${NAMES.slice(1, -1)}; do echo b >>"./$n"; touch "./$n.new"; done`,
  ],
])("git applies, and reverts, a patch of %s", async (_, before, after) => {
  const box = browsing();
  box.sh(`${before}; git add -A; git commit -q --allow-empty -m before; ${after}`);
  await box.keep();
  box.sh('mv "$REPO" "$REPO.away"');
  const patch = await patchOf(box);
  box.sh('mv "$REPO.away" "$REPO"');
  expect(expectToApply(box, patch)).toBe(true);
});

test("git applies a patch of random edits", async () => {
  const box = browsing();
  const text = fc.string({
    unit: fc.constantFrom("a\n", "b\n", "\n", "\r", "\r\n", "-", "\\", " ", "é"),
    maxLength: 60,
    size: "max",
  });
  const pairs = fc.sample(fc.tuple(text, text), { numRuns: 300, seed: 1 });
  mkdirSync(`${box.ws}/r`);
  const fill = (side) => pairs.map((pair, at) => writeFileSync(`${box.ws}/r/${at}`, pair[side]));
  fill(0);
  box.sh("save");
  fill(1);
  await box.keep();
  expectToApply(box, await patchOf(box));
});

test("prints what git diff prints, with no git, and counts as it does", async () => {
  const box = browsing();
  box.sh(
    "seq 30 >n; save; sed -i '3d;20s/$/x/' n; mess; rm notes.txt; chmod +x lib/code.js; echo x >.gitignore.orig; git add .gitignore.orig",
  );
  await box.keep();
  const { stdout, stderr } = box.alone("diff", "w");
  expect(stdout.trim()).toBe(box.sh("git add -N .; git diff --full-index HEAD"));
  expect(stderr).toMatch(/^note: The patch leaves out 2 ignored files \(40 kB\), such as \.env\..*\n$/);
  const { files, patch } = box.json("ws-archive", ["diff", "w"]);
  expect(patch).toBe(stdout);
  expect(files.map(({ added, removed, path }) => `${added}\t${removed}\t${path}`).join("\n")).toBe(
    box.sh("git diff --numstat HEAD"),
  );
  expect(box.alone("diff", "w", "--stat").stdout).toMatch(
    /modified +2 +0 +app.txt\n.*6 files changed, 5 lines added, 3 removed\n$/s,
  );
});

test("a clean checkout, and work that was staged and undone, give no patch", async () => {
  const box = browsing();
  box.sh("echo x >app.txt; git add .; echo app >app.txt; echo ignored >x.log");
  await box.keep();
  expect(box.alone("diff", "w")).toMatchObject({
    status: 0,
    stdout: "",
    stderr: expect.stringContaining("1 ignored file"),
  });
});

test("applies in the middle of a conflict, and in a standalone clone", async () => {
  const box = browsing();
  const path = `${box.root}/clone`;
  box.sh(`git clone -q "$REPO" ${path}; cd ${path}; git switch -qc other; echo theirs >app.txt; echo t >t; save
    git switch -q main; echo ours >app.txt; save; git gc -q; git merge other || true`);
  await box.keep({ path });
  expectToApply(box, box.alone("diff", "w").stdout, path);
});

test("with SHA-256 it needs no git either", async () => {
  const box = browsing();
  box.sh(`${SHA256_WORKTREE}; echo more >>app.txt; printf '\\0' >binary`);
  await box.keep();
  expectToApply(box, await patchOf(box));
  expectToApply(box, box.alone("diff", "w").stdout);
});

test("each checkout has a patch of its own, and the first names the others", async () => {
  const box = browsing();
  const second = `${box.root}/trees/second`;
  box.sh(`${WITH_SUBMODULE}; echo top >>app.txt; git worktree add -q ${second}; echo two >${second}/f
    (cd sub; echo two >s.txt; save; echo three >s.txt); git init -q nested; echo n >nested/n`);
  await box.keep({ extraPaths: [second] });
  const { patch, notices } = await box.archiver.diff({ workspace: "w" });
  expect(notices).toMatchObject([{ code: "other-checkouts", paths: ["nested", "sub", second] }]);
  expect(String(patch)).toContain(`+Subproject commit ${box.sh("git -C sub rev-parse HEAD")}\n`);
  writeFileSync(`${box.root}/patch`, patch);
  expect(box.sh(`${FRESH}; cd "$ROOT/fresh"; git apply ../patch; tail -n1 app.txt`)).toBe("top");
  expectToApply(box, await patchOf(box, { checkout: "sub" }), `${box.ws}/sub`);
  expectToApply(box, await patchOf(box, { checkout: second }), second);
  expect(await pathsOf(box, { checkout: "nested/" })).toEqual(["added n"]);
  await expect(patchOf(box, { checkout: "lib" })).rejects.toMatchObject({ code: "NO_SUCH_FILE" });
  expect(await box.archiver.diff({ workspace: "w", against: "1" })).toMatchObject({
    files: [],
    notices: [{ paths: [second] }],
  });
});

test("all of a plain folder is new, and a checkout that git could not read says so", async () => {
  const box = browsing();
  const path = box.sh(
    'mkdir -p "$ROOT/plain/d"; cd "$ROOT/plain"; echo a >d/a; git clone -q "$REPO" inner; echo bad >inner/.git/index; pwd',
  );
  await box.keep({ path, plain: true });
  expect(await box.archiver.diff({ workspace: "w" })).toMatchObject({
    files: [{ path: "d/a", status: "added" }],
    notices: [{ code: "no-checkout" }, { paths: ["inner"] }],
  });
  expect((await box.archiver.diff({ workspace: "w", checkout: "inner" })).notices[0].code).toBe("not-classified");
});

test("against another snapshot or a folder, the patch turns that into this one", async () => {
  const box = browsing();
  box.sh(`${LAYERED}; mess; ln -s a link; cp -a . "$ROOT/copy"`);
  await box.keep();
  box.sh("rm plan.md; echo x >>app.txt; save; chmod +x notes.txt; printf '\\0' >bin; ln -sfn b link; echo other >.env");
  await box.keep();
  box.sh(
    `cd "$ROOT/copy"; echo x >stray.log; mkdir -p own/.next; touch own/.next/o; echo "*" >own/.gitignore; mkfifo pipe`,
  );
  const expected = [
    "modified .env",
    "modified app.txt",
    "added bin",
    "modified link",
    "modified notes.txt",
    "deleted plan.md",
  ];
  for (const against of ["1", "0001-", "-2", box.snapshots()[0]])
    expect(await pathsOf(box, { against })).toEqual(expected);
  for (const against of [box.ws, "w"]) expect(await pathsOf(box, { against })).toEqual([]);
  expect((await pathsOf(box, { against: `${box.root}/copy` })).sort()).toEqual(
    [...expected, "deleted own/.gitignore", "deleted stray.log"].sort(),
  );
  expect((await box.archiver.diff({ workspace: "w" })).notices).toMatchObject([
    { code: "ignored-left-out", paths: expect.arrayContaining([".env"]) },
  ]);
  box.sh(`cd "$ROOT/copy"; rm -r .git own/.next; node ${COMMAND} diff w --against . | git apply`);
  expect(await pathsOf(box, { against: `${box.root}/copy` })).toEqual([]);
  await expect(patchOf(box, { against: "9" })).rejects.toMatchObject({ code: "NO_SUCH_SNAPSHOT" });
  for (const against of ["nothing", `${box.ws}/app.txt`])
    await expect(patchOf(box, { against })).rejects.toMatchObject({
      code: "NO_SUCH_WORKSPACE",
      hint: expect.stringContaining("--against"),
    });
});

test("what one side left out is named, and does not pass for unchanged", async () => {
  const box = browsing();
  box.sh("mess; mkdir build; truncate -s 3G build/model");
  await box.archiver.checkpoint({ path: box.ws, workspaceId: "w" });
  box.sh("rm -r build");
  expect(await box.archiver.diff({ workspace: "w", against: box.ws })).toMatchObject({
    files: [],
    notices: [{ code: "left-out", paths: ["build"] }],
  });
});

test("streams a patch that is too large to hold, from a loose object too", async () => {
  const box = browsing();
  const path = `${box.root}/clone`;
  box.sh(`git clone -q "$REPO" ${path}; cd ${path}; head -c 40M /dev/zero >big; save; head -c 34M /dev/urandom >big`);
  await box.keep({ path });
  await expect(patchOf(box)).rejects.toMatchObject({ code: "LIMIT" });
  box.sh(`${FRESH}; cd "$ROOT/fresh"; node ${COMMAND} diff w | git apply; cmp big ${path}/big`, path);
  expect(box.sh(`node ${COMMAND} diff w 2>"$ROOT/said" | head -c 100000 >/dev/null; cat "$ROOT/said"`)).toBe("");
});

test.skipIf(lacks("script") || process.platform !== "linux")(
  "on a terminal it is escaped, with no binary data",
  async () => {
    const box = browsing();
    box.sh("printf '\\e[2Jx\\n' >$'n\\e[2J'; printf '\\0' >bin");
    await box.keep();
    const shown = box.onTerminal(["diff", "w"]);
    expect(shown).toContain("+\\x1b[2Jx\n");
    expect(shown).toContain("Binary files /dev/null and b/bin differ\n");
    expect(shown).not.toContain("\x1b");
    expect(box.onTerminal(["diff", "w"], { TERM: "xterm" })).toContain("\x1b[32m+\\x1b[2Jx\x1b[0m\n");
  },
);
