import * as fs from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { fingerprint } from "../../support/fingerprint.js";
import { lacks } from "../../support/programs.js";
import { MIB, noise, spoil, stockedStore } from "../../support/upkeep.js";

test.skipIf(lacks("age", "zstd"))(
  "an export stands alone, for this program and for tar, and only for its recipient",
  async () => {
    const box = stockedStore();
    await box.archive(box.worktree("one", "a"));
    const path = box.worktree("two", "a");
    fs.writeFileSync(join(path, "node_modules/large"), noise(1, 5 * MIB + 1));
    fs.writeFileSync(join(path, "large"), noise(2, 3 * MIB));
    box.sh(
      `echo new >new; git add new; git commit -qm new; rm notes.txt; mkfifo pipe; ln large hard; touch empty
    cd node_modules; echo patch >>p3/addon.node; ln p1/addon.node linked; ln -s p1 alias; echo x >$'not utf8 \\xff'`,
      path,
    );
    const work = fingerprint(path);
    await box.archive(path);
    expect(box.layers()).toHaveLength(2);

    const recipient = box.sh("age-keygen -o theirs.txt 2>/dev/null; age-keygen -y theirs.txt", box.root);
    const result = box.json("ws-archive", ["export", "two", "--to", "two.age", "--recipient", recipient]);
    expect(result).toMatchObject({ file: join(box.root, "two.age"), bases: [box.sh("git rev-parse main", box.repo)] });
    expect(fs.statSync(result.file)).toMatchObject({ size: result.bytes, mode: 0o100600, nlink: 1 });
    fs.rmSync(box.store, { recursive: true });
    expect(box.run("ws-unarchive", ["two.age"]).status).toBe(5);
    box.json("ws-unarchive", ["two.age", "--identity", "theirs.txt"]);
    expect(fingerprint(path)).toEqual(work);
    box.sh(
      `mkdir plain; age -d -i theirs.txt two.age | zstd -d | tar -xC plain; diff -r -x pipe -x .git plain/files "${path}"`,
      box.root,
    );
  },
);

test("it overwrites nothing, not even what appears while it writes", async () => {
  const box = stockedStore();
  await box.archive(box.worktree("one"));
  const folder = join(box.root, "out");
  box.sh("mkdir out; echo mine >out/taken; ln -s nowhere out/link", box.root);
  const attempt = (name, options) =>
    box.archiver.export({ workspace: "one", to: join(folder, name), ...options }).catch(({ code }) => code);
  for (const name of ["taken", "link", "."]) expect(await attempt(name)).toBe("PATH_TAKEN");
  expect(await attempt("no/folder")).toBe("NO_SUCH_PATH");
  expect(await attempt("../store/copy")).toBe("STORE_INSIDE");
  expect(await attempt("new", { recipients: ["age1nonsense"] })).toBe("USAGE");
  expect(await attempt("new", { to: undefined })).toBe("USAGE");
  expect(await attempt("late", { onProgress: () => fs.writeFileSync(join(folder, "late"), "mine\n") })).toBe(
    "PATH_TAKEN",
  );
  expect(box.sh("ls -A; cat late taken", folder).split("\n")).toEqual(["late", "link", "taken", "mine", "mine"]);
});

test("a damaged or missing layer is named, and leaves no file", async () => {
  const box = stockedStore();
  await box.archive(box.worktree("one", "a"));
  const folder = join(box.root, "out");
  fs.mkdirSync(folder);
  for (const harm of [(layer) => spoil(layer, 5 * MIB), fs.rmSync]) {
    harm(box.layers()[0]);
    await expect(box.archiver.export({ workspace: "one", to: join(folder, "x") })).rejects.toThrow(
      /shared layer .*node_modules/,
    );
    expect(fs.readdirSync(folder)).toEqual([]);
  }
});
