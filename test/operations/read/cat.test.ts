import { spawnSync } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { withExclusiveStore } from "../../../src/store/locks.js";
import { browsing, COMMAND, damage, LAYERED, SHA256_WORKTREE, WITH_SUBMODULE } from "../../support/browse.js";
import { lacks } from "../../support/programs.js";

const failure = (code, message = "") => ({ code, message: expect.stringContaining(message) });

test("reads the disk, the index and commits with no repository, no git and no temporary file", async () => {
  const box = browsing();
  const first = box.sh(
    "echo v1 >x; save; git rev-parse HEAD; echo v2 >x; save; echo v3 >x; git add x; echo v4 >x; rm notes.txt",
  );
  await box.keep();
  box.sh('rm -rf "$REPO" "$REMOTE"');
  const cat = (...args) => box.alone("cat", "w", ...args).stdout;
  expect(cat("x")).toBe("v4\n");
  expect(cat("x", "--staged")).toBe("v3\n");
  for (const name of ["HEAD", "@", "task", "HEAD^0"]) expect(cat("x", "--commit", name)).toBe("v2\n");
  for (const name of [first, first.slice(0, 7), "HEAD~", "task^1"]) expect(cat("x", "--commit", name)).toBe("v1\n");
  expect(cat("notes.txt", "--staged")).toBe("notes\n");
  expect(cat("lib/code.js", "--staged")).toBe("code\n");
  expect(cat("lib/code.js", "--commit", first)).toBe("code\n");
  expect(readdirSync(box.temporary)).toEqual([]);
});

test("older content comes from the repository, and without it the error says what is missing", async () => {
  const box = browsing();
  box.sh("seq 50000 >>app.txt; save; git tag -a v1 -m tag; git push -q origin HEAD:main; echo new >app.txt; save");
  await box.keep();
  expect(await box.text("app.txt", { commit: "HEAD~2" })).toBe("app\n");
  expect(await box.text("app.txt", { commit: box.sh("git rev-parse --short main") })).toBe("app\n");
  expect((await box.text("app.txt", { commit: "v1" })).trim()).toBe(box.sh("git show v1:app.txt"));
  await expect(box.text("app.txt", { commit: "HEAD~3" })).rejects.toMatchObject(failure("NO_SUCH_COMMIT"));
  expect(box.alone("cat", "w", "app.txt", "--commit", "HEAD~2")).toMatchObject({
    status: 4,
    stderr: expect.stringContaining("git is not installed"),
  });
  box.sh('rm -rf "$REPO"');
  await expect(box.text("app.txt", { commit: "HEAD~2" })).rejects.toMatchObject(failure("OBJECT_MISSING", "is gone"));
});

test.each([
  ["sha1", "true"],
  ["sha1", "git gc -q --aggressive"],
  ["sha1", "git -c repack.useDeltaBaseOffset=false repack -qadf"],
  ["sha1", "git gc -q; cd .git/objects/pack; rm -f *.idx *.rev; git index-pack --index-version=2,100 *.pack"],
  ["sha256", "git gc -q"],
])("reads all history of a standalone %s clone after: %s", async (format, packing) => {
  const box = browsing();
  const path = `${box.root}/clone`;
  box.sh(`git init -q --object-format=${format} ${path}; cd ${path}; mkdir d
    for n in 1 2 3 4 5 6; do { seq 40000; seq $n; } | sed "\${n}000d" >d/f; save; done
    git tag -a old -m tag HEAD~4; git branch side HEAD~3; git symbolic-ref refs/heads/alias refs/heads/side
    echo staged >d/f; git add d; echo later >d/f; ${packing}`);
  await box.keep({ path });
  const short = box.sh("git rev-parse --short HEAD~2", path);
  const names = ["HEAD", "HEAD~1", short, "side", "alias", "old", "main~5"];
  const expected = names.map((name) => `${box.sh(`git show ${name}:d/f`, path)}\n`);
  box.sh(`rm -rf ${path}`);
  for (const [at, commit] of names.entries()) expect(await box.text("d/f", { commit })).toBe(expected[at]);
  expect(box.alone("cat", "w", "d/f", "--staged").stdout).toBe("staged\n");
});

test("follows a clone's alternates, and a worktree inside its own repository", async () => {
  const box = browsing();
  const path = `${box.root}/clone`;
  box.sh(`git clone -q --shared "$REPO" ${path}; cd ${path}; echo mine >app.txt
    git worktree add -q inner; cd inner; echo inner >notes.txt; git add .; echo later >notes.txt`);
  await box.keep({ path });
  expect(await box.text("app.txt", { staged: true })).toBe("app\n");
  expect(await box.text("inner/notes.txt", { staged: true })).toBe("inner\n");
});

test("reads a submodule's file from its own index and commits", async () => {
  const box = browsing();
  box.sh(`${WITH_SUBMODULE}; cd sub; echo two >s.txt; git add .; echo three >s.txt`);
  await box.keep();
  box.sh('rm -rf "$REPO" "$ROOT/sub"');
  expect(await box.text("sub/s.txt", { staged: true })).toBe("two\n");
  expect(await box.text("sub/s.txt", { commit: "main" })).toBe("one\n");
  await expect(box.text("sub", { commit: "HEAD" })).rejects.toMatchObject(failure("USAGE", "submodule"));
});

test("a SHA-256 worktree needs no git for changed files", async () => {
  const box = browsing();
  box.sh(`${SHA256_WORKTREE}; echo staged >app.txt; git add .; echo later >app.txt`);
  await box.keep();
  expect(await box.text("app.txt", { staged: true })).toBe("staged\n");
  expect(box.alone("cat", "w", "app.txt", "--staged")).toMatchObject({
    status: 0,
    stdout: "staged\n",
  });
  expect(box.alone("cat", "w", "notes.txt", "--staged")).toMatchObject({ stdout: "notes\n", stderr: "" });
});

test.each([
  ["a large file", "head -c 40M /dev/zero >big"],
  [
    "many bytes",
    "git config core.compression 0; git config core.bigFileThreshold 1m; for n in 1 2; do head -c 26M /dev/urandom >big$n; done",
  ],
])("a pack of %s is left to git", async (_, fill) => {
  const box = browsing();
  box.sh(`${fill}; echo staged >app.txt; git add .; echo later >app.txt`);
  await box.keep();
  expect(await box.text("app.txt", { staged: true })).toBe("staged\n");
  expect(box.alone("cat", "w", "app.txt", "--staged").stderr).toContain("too much to read in memory");
});

test("the staged version is git's, where line endings are converted", async () => {
  const box = browsing();
  box.sh(
    "echo '*.bat text eol=crlf' >.gitattributes; printf 'a\\r\\n' >r.bat; touch -d yesterday r.bat; save 2>/dev/null",
  );
  await box.keep();
  expect(await box.text("r.bat")).toBe("a\r\n");
  expect(await box.text("r.bat", { staged: true })).toBe("a\n");
});

test("gives both sides of a conflict by their commits", async () => {
  const box = browsing();
  box.sh('echo ours >app.txt; save; (cd "$REPO"; echo theirs >app.txt; save); git merge main || true');
  await box.keep();
  box.sh('rm -rf "$REPO"');
  await expect(box.text("app.txt", { staged: true })).rejects.toMatchObject(failure("NO_SUCH_FILE", "conflict"));
  expect(await box.text("app.txt", { commit: "HEAD" })).toBe("ours\n");
  expect(await box.text("app.txt", { commit: "MERGE_HEAD" })).toBe("theirs\n");
});

test("takes every spelling of a workspace and a file, and makes no store", async () => {
  const box = browsing();
  const second = `${box.root}/trees/second`;
  box.sh(
    `echo first >f; echo odd >$'caf\\xe9\\n'; ln -s f link; : >empty; git worktree add -q ${second}; echo two >${second}/f`,
  );
  await box.keep({ extraPaths: [second] });
  box.sh("echo second >f");
  await box.keep({ extraPaths: [second] });
  for (const file of ["f", "./f", "lib/../f", `${box.ws}/f`]) expect(await box.text(file)).toBe("second\n");
  expect(await box.text("f", { workspace: box.ws, snapshot: "1" })).toBe("first\n");
  expect(await box.text(`${second}/f`)).toBe("two\n");
  for (const file of ["caf\\xe9\\n", "caf\ufffd\n"]) expect(await box.text(file)).toBe("odd\n");
  expect(await box.text("empty")).toBe("");
  expect(box.json("ws-archive", ["cat", "w", "link"])).toMatchObject({
    type: "symlink",
    content: "f",
    encoding: "utf8",
  });
  const store = `${box.root}/none`;
  expect(box.alone("cat", box.snapshots()[0], "f", "--store", store).stdout).toBe("first\n");
  expect(existsSync(store)).toBe(false);
});

test("says why there is no such file", async () => {
  const box = browsing();
  box.sh("mess; git rm -q notes.txt; mkfifo pipe");
  await box.keep({ exclude: [".env"] });
  await box.keep({
    path: box.sh('mkdir "$ROOT/plain"; cd "$ROOT/plain"; touch f; pwd'),
    workspaceId: "plain",
    plain: true,
  });
  for (const [file, options, expected] of [
    ["code.js", {}, { code: "NO_SUCH_FILE", hint: "did you mean lib/code.js?" }],
    ["../../etc/passwd", {}, failure("NO_SUCH_FILE", "outside")],
    [".env", {}, failure("NO_SUCH_FILE", "excluded")],
    ["notes.txt", {}, { hint: expect.stringContaining("--commit HEAD") }],
    ["notes.txt", { staged: true }, failure("NO_SUCH_FILE", "index")],
    ["plan.md", { staged: true }, failure("NO_SUCH_FILE", "index")],
    ["plan.md/x", { commit: "HEAD" }, failure("NO_SUCH_FILE", "commit")],
    ["f", { workspace: "plain", staged: true }, failure("NO_SUCH_FILE", "no git checkout")],
    ["lib", {}, failure("USAGE", "folder")],
    ["lib", { staged: true }, failure("USAGE", "folder")],
    ["pipe", {}, failure("USAGE", "fifo")],
    ["", {}, failure("USAGE")],
    ["app.txt", { staged: true, commit: "HEAD" }, failure("USAGE")],
    ["app.txt", { commit: "--all" }, failure("NO_SUCH_COMMIT")],
    ["app.txt", { commit: "HEAD@{1}" }, failure("NO_SUCH_COMMIT")],
    ["app.txt", { origin: "agent" }, failure("NOT_ALLOWED")],
  ])
    await expect(box.text(file, options), file).rejects.toMatchObject(expected);
});

test("streams what is too large to hold, stops on request, and ends quietly in a closed pipe", async () => {
  const box = browsing();
  box.sh("head -c 40M /dev/urandom >big; head -c 100 big >small; printf '\\xff' >>small");
  await box.keep();
  box.sh(`node ${COMMAND} cat w big | cmp - big`);
  expect(box.sh(`node ${COMMAND} cat w big 2>"$ROOT/said" | head -c 1 >/dev/null; cat "$ROOT/said"`)).toBe("");
  await expect(box.text("big")).rejects.toMatchObject(failure("LIMIT"));
  const stop = new AbortController();
  await expect(box.text("big", { signal: stop.signal, write: () => stop.abort() })).rejects.toMatchObject(
    failure("ABORTED"),
  );
  expect(box.json("ws-archive", ["cat", "w", "small"])).toMatchObject({
    encoding: "base64",
    content: box.sh("base64 -w0 small"),
  });
  damage(box.snapshots()[0]);
  expect(spawnSync("node", [COMMAND, "cat", "w", "big"], { env: box.env, stdio: "ignore" }).status).toBe(6);
});

test("reads a layer, and holds the store's lock meanwhile", async () => {
  const box = browsing();
  box.sh(LAYERED);
  await box.keep();
  const tryLock = () => withExclusiveStore({ store: box.store, signal: AbortSignal.timeout(300) }, async () => "free");
  const seen = [];
  await box.text("node_modules/dep.js", {
    write: async (chunk) => seen.push(String(chunk), await tryLock().catch(() => "held")),
  });
  expect(seen).toEqual(["needle\n", "held"]);
  box.sh('rm -rf "$WS_ARCHIVE_STORE/shared"');
  await expect(box.text("node_modules/dep.js")).rejects.toMatchObject(failure("DAMAGED", "layer"));
  expect(await box.text("app.txt")).toBe("app\n");
});

test.skipIf(lacks("script") || process.platform !== "linux")("content cannot drive a terminal", async () => {
  const box = browsing();
  box.sh("printf 'a\\tb\\r\\n\\e]0;title\\a\\rc\\xc2\\x9b\\x9b' >f");
  await box.keep();
  expect(box.onTerminal(["cat", "w", "f"])).toBe("a\tb\n\\x1b]0;title\\x07\\x0dc\\u{9b}\ufffd\n");
});

test("a prefix of two commits is refused, and git objects that were corrupt are reported as damage", async () => {
  const box = browsing();
  const path = `${box.root}/clone`;
  const prefix = box.sh(`git clone -q --no-local "$REPO" ${path}; cd ${path}
    for n in $(seq 1000); do printf 'commit refs/heads/many\\ncommitter T <t@example.com> %d +0000\\ndata 0\\n' $n; done |
      git fast-import --quiet
    echo staged >app.txt; git add .; echo later >app.txt
    rm -f "\${object:=.git/objects/$(git rev-parse :app.txt | sed 's|..|&/|')}"; echo rubbish >"$object"
    git rev-list many | cut -c1-4 | sort | uniq -d | sed -n 1p`);
  await box.keep({ path });
  await expect(box.text("app.txt", { commit: prefix })).rejects.toMatchObject(failure("AMBIGUOUS"));
  await expect(box.text("app.txt", { staged: true })).rejects.toMatchObject(failure("DAMAGED", "git objects"));
  await expect(box.archiver.cat({ workspace: "w", file: "app.txt" })).resolves.toMatchObject({ size: 6 });
});

test("a reader that has to wait for the store says for whom", async () => {
  const box = browsing();
  await box.keep();
  const readings = [];
  const waitToRead = (tell) => readings.push(box.text("app.txt", { onProgress: (at) => at.waitingFor && tell(at) }));
  const { waitingFor } = await withExclusiveStore(box, () => new Promise(waitToRead));
  expect(waitingFor).toMatch(/to finish with the store$/);
  await Promise.all(readings);
});

test("with the repository gone, an unchanged file that git stores otherwise is given from the disk, and said to be", async () => {
  const box = browsing();
  box.sh(`echo '*.bat eol=crlf' >.gitattributes; printf 'run\\r\\n' >a.bat; touch -d '1 hour ago' a.bat
    save 2>/dev/null; git push -q origin HEAD:main`);
  await box.keep();
  box.sh('rm -rf "$REPO"');
  expect(box.alone("cat", "w", "a.bat", "--staged")).toMatchObject({
    stdout: "run\r\n",
    stderr: expect.stringContaining("on disk"),
  });
});
