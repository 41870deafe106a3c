import { existsSync, writeFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Search } from "../../../src/browse/grep.js";
import { encrypt, manifestFor, write } from "../../snapshot/reference.js";
import { browsing, damage, LAYERED } from "../../support/browse.js";

async function found(box, pattern, options = {}) {
  const { matches } = await box.archiver.find({ pattern, ...options });
  return matches.map(
    ({ workspaceId, snapshotId, path }) => `${workspaceId}@${Number.parseInt(snapshotId, 10)} ${path}`,
  );
}

test("searches every snapshot, newest first, or those that are named", async () => {
  const box = browsing();
  box.sh("echo a >a.sql");
  await box.keep();
  box.sh("mv a.sql b.sql");
  await box.keep();
  await box.keep({
    workspaceId: "other",
    path: box.sh('mkdir "$ROOT/p"; cd "$ROOT/p"; touch c.sql; pwd'),
    plain: true,
  });
  expect(await found(box, "*.sql")).toEqual(["other@1 c.sql", "w@2 b.sql", "w@1 a.sql"]);
  for (const workspace of ["w", box.ws])
    expect(await found(box, "*.sql", { workspace })).toEqual(["w@2 b.sql", "w@1 a.sql"]);
  expect(await found(box, "*.sql", { workspace: "w", snapshot: "1" })).toEqual(["w@1 a.sql"]);
  expect(await found(box, "*.sql", { snapshot: "2" })).toEqual(["w@2 b.sql"]);
  await expect(found(box, "*", { snapshot: "7" })).rejects.toMatchObject({ code: "NO_SUCH_SNAPSHOT" });
  for (const workspace of [box.snapshots()[1], box.sh(`cp ${box.snapshots()[1]} "$ROOT/file"; echo "$ROOT/file"`)])
    expect(await found(box, "*.sql", { workspace })).toEqual(["w@1 a.sql"]);
  expect(box.alone("find", "b.sql").stdout).toMatch(/\nw +0002-\w{8} .* 2 B {2}b.sql\n$/);
  expect(box.alone("find", "sql")).toMatchObject({
    status: 4,
    stdout: "",
    stderr: expect.stringContaining("needs stars"),
  });
  expect(box.alone("find", "x", "--store", `${box.root}/none`).status).toBe(4);
  expect(existsSync(`${box.root}/none`)).toBe(false);
});

test("patterns are gitignore's, and a name also matches itself", async () => {
  const box = browsing();
  box.sh(
    `mkdir -p db/migrations 'app/[id]'; touch db/migrations/1.sql 'app/[id]/page.tsx' '#draft' lib/app.txt $'odd\\n\\xe9.md'; rm notes.txt`,
  );
  await box.keep();
  for (const [pattern, paths] of [
    ["*migration*", ["db/migrations/1.sql"]],
    ["db/**/[0-9].sql", ["db/migrations/1.sql"]],
    ["app.txt", ["app.txt", "lib/app.txt"]],
    ["./app.txt", ["app.txt"]],
    [`${box.ws}/lib`, ["lib/app.txt", "lib/code.js"]],
    ["app/[id]/page.tsx", ["app/[id]/page.tsx"]],
    ["#draft", ["#draft"]],
    ["*.md", ["odd\n\udce9.md"]],
    ["APP.txt", []],
    ["notes.txt", []],
    [".g*", [".gitignore"]],
    [".git", [".git"]],
  ])
    expect(await found(box, pattern), pattern).toEqual(paths.map((path) => `w@1 ${path}`));
});

test("--grep gives the first line, in small, large, binary and layered files", async () => {
  const box = browsing();
  box.sh(
    `${LAYERED}; printf 'a\\n  the needle\\e[2J \\nneedle\\n' >text; printf '\\0needle' >bin; { seq 5000000; echo needle; } >large`,
  );
  await box.keep();
  expect((await box.archiver.find({ pattern: "*", grep: "needle" })).matches).toMatchObject([
    { path: "bin", line: 1, text: undefined },
    { path: "large", line: 5000001, text: "needle" },
    { path: "node_modules/dep.js", line: 1 },
    { path: "text", line: 2, text: "the needle\x1b[2J" },
  ]);
  expect(box.alone("find", "text", "--grep", "needle").stdout).toContain("text:2: the needle\\x1b[2J\n");
  expect(await found(box, "*.txt", { grep: "n.tes" })).toEqual([]);
});

test("a hit is found wherever the content is cut", () => {
  const piece = fc.string({ unit: fc.constantFrom("a", "b", "\n", "c".repeat(70)) });
  fc.assert(
    fc.property(fc.array(piece), (pieces) => {
      const search = new Search({ bytes: Buffer.from("aba") });
      for (const piece of pieces) search.add(Buffer.from(piece));
      const line =
        pieces
          .join("")
          .split("\n")
          .findIndex((line) => line.includes("aba")) + 1;
      expect(search.hit?.line ?? 0).toBe(line);
    }),
    { numRuns: 1000 },
  );
});

test("goes on past a damaged snapshot, frame or layer, and says so", async () => {
  const box = browsing();
  box.sh(`${LAYERED}; echo needle | tee a z; head -c 9M /dev/urandom >middle`);
  for (let n = 0; n < 3; n++) await box.keep();
  damage(box.snapshots()[2], 0.99999);
  damage(box.snapshots()[1]);
  const first = await box.archiver.find({ pattern: "z" });
  expect(first).toMatchObject({
    searched: 3,
    matches: [{}, {}],
    unreadable: [{ snapshotId: expect.stringMatching(/^0003/) }],
  });
  expect(box.alone("find", "z")).toMatchObject({
    status: 0,
    stderr: expect.stringMatching(/0003.* could not be searched/),
  });
  expect(box.alone("find", "nothing").status).toBe(6);
  box.sh('rm -rf "$WS_ARCHIVE_STORE/shared"');
  expect(await found(box, "*", { grep: "needle" })).toEqual(["w@2 a", "w@2 z", "w@1 a", "w@1 z"]);
  expect((await box.archiver.find({ pattern: "*", grep: "needle" })).unreadable).toHaveLength(3);
  box.sh('rm "$WS_ARCHIVE_IDENTITY"');
  await expect(found(box, "z")).rejects.toMatchObject({ code: "KEY_MISSING" });
});

test("stops at 100,000 files, and says so", async () => {
  const box = browsing();
  await box.keep();
  const workspace = `${box.root}/made.age`;
  const links = Array.from({ length: 100_001 }, (_, at) => ({ path: `files/${at}`, type: "symlink", target: "x" }));
  const plain = write({ manifest: manifestFor(box.ws), entries: [{ path: "files", type: "folder" }, ...links] });
  writeFileSync(workspace, await encrypt(plain, box.identity));
  const { matches, truncated, notices } = await box.archiver.find({ pattern: "*", workspace });
  expect([matches.length, truncated, notices[0].code]).toEqual([100_000, true, "too-many-matches"]);
});
