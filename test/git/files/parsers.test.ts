// The formats that are read without git, held against git.
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Malformed } from "../../../src/git/files/bytes.js";
import { formatSection, parseGitConfig, withSetting } from "../../../src/git/files/config.js";
import { readIndex } from "../../../src/git/files/index-file.js";
import { reflogOids } from "../../../src/git/files/reftable.js";
import { isMirror, remotesOf } from "../../../src/git/files/remotes.js";
import { scratch } from "../../support/sandbox.js";
import { hasOldGit } from "../support.js";

const seed = 2039;
const run = (cwd, args, input) => execFileSync("git", args, { cwd, input, encoding: "utf8", stdio: "pipe" });
const bash = (cwd, script) => execFileSync("bash", ["-ec", script], { cwd, encoding: "utf8" });
const textOf = (...units) => fc.string({ unit: fc.constantFrom(...units), maxLength: 12 });
const damage = fc.record({ at: fc.nat(), byte: fc.nat(255), cut: fc.boolean() });

function damaged(bytes, { at, byte, cut }) {
  const copy = Buffer.from(bytes);
  copy[at % copy.length] = byte;
  return cut ? copy.subarray(0, at % copy.length) : copy;
}

test.for(["sha1", "sha256"])("an index of any version, split or not, reads as git lists it (%s)", async (format) => {
  const dir = scratch();
  run(dir, ["init", "-q", `--object-format=${format}`]);
  run(dir, ["config", "splitIndex.maxPercentChange", "100"]);
  const oids = ["a", "b"].map((text) => run(dir, ["hash-object", "-w", "--stdin"], text).trim());
  // Long runs of neighbours fill whole words of a split index's bitmaps.
  const change = fc.record({
    from: fc.nat(300),
    count: fc.nat(200),
    mode: fc.constantFrom("0", "100644", "100755", "120000"),
    oid: fc.constantFrom(...oids),
    stage: fc.constantFrom(0, 0, 0, 2),
  });
  const lines = ({ from, count, mode, oid, stage }) =>
    Array.from(
      { length: count },
      (_, n) => `${mode} ${oid} ${stage}\té/${1000 + from + n}${"x".repeat((from + n) % 150)}\0`,
    );
  const apply = (changes) => run(dir, ["update-index", "-z", "--index-info"], changes.flatMap(lines).join(""));
  const changes = fc.array(change, { minLength: 1, maxLength: 3 });
  const property = fc.asyncProperty(
    changes,
    changes,
    fc.constantFrom("2", "3", "4"),
    fc.boolean(),
    async (first, then, version, split) => {
      rmSync(`${dir}/.git/index`, { force: true });
      apply(first);
      run(dir, ["update-index", "--index-version", version, split ? "--split-index" : "--no-split-index"]);
      apply(then);
      const { entries } = await readIndex(`${dir}/.git`, format);
      const listed = run(dir, ["ls-files", "--stage", "-z"]).split("\0").slice(0, -1);
      expect(entries.map(({ mode, oid, stage, path }) => `${mode} ${oid} ${stage}\t${path}`).sort()).toEqual(
        listed.sort(),
      );
    },
  );
  await fc.assert(property, { seed, numRuns: 25 });
});

test("a damaged index is read or called malformed, and nothing else", async () => {
  const dir = scratch();
  bash(
    dir,
    "git init -q; mkdir d; touch a b d/c; git add .; git update-index --split-index; git rm -q --cached a; git write-tree",
  );
  const index = readFileSync(`${dir}/.git/index`).fill(0, readFileSync(`${dir}/.git/index`).length - 20);
  let refused = 0;
  const property = fc.asyncProperty(damage, async (how) => {
    writeFileSync(`${dir}/.git/index`, damaged(index, how));
    await readIndex(`${dir}/.git`, "sha1").catch((error) => {
      expect(error).toBeInstanceOf(Malformed);
      refused++;
    });
  });
  await fc.assert(property, { seed, numRuns: 400 });
  expect(refused).toBeGreaterThan(100);
});

test("a config file reads as git reads it", () => {
  const dir = scratch();
  const value = textOf("a", " ", "é", '"x # y"', '" "', "\\n", "\\t", "\\\\", '\\"', "\\\n", "=", "[");
  const line = fc.oneof(
    fc.constantFrom("[Core]", '[branch "A.b\\"c"]', "[a.B] ", "# note", "; [x]", "flag", ""),
    fc
      .tuple(fc.constantFrom("key=", "\tWork-Tree = "), value, fc.constantFrom("", " ;c", "\r"))
      .map((parts) => parts.join("")),
  );
  const property = fc.property(fc.array(line, { maxLength: 12 }), (lines) => {
    const text = `[first]\n${lines.join("\n")}\n`;
    writeFileSync(`${dir}/config`, text);
    const listed = run(dir, ["config", "--file", "config", "-z", "--list"]).split("\0").slice(0, -1);
    const expected = listed.map((item) => (item.includes("\n") ? item : `${item}\ntrue`));
    expect(parseGitConfig(text).map(({ name, value }) => `${name}\n${value}`)).toEqual(expected);
  });
  fc.assert(property, { seed, numRuns: 80 });
});

test("git reads back any setting that is written, and no other", () => {
  const dir = scratch();
  const value = textOf("a", " ", "\t", "\n", "\r", '"', "\\", "#", ";", "[core]", "é");
  const property = fc.property(value, value, (first, second) => {
    const text = `[core] worktree = old # note\n${formatSection("branch", 'a"b', [{ key: "k", value: first }])}`;
    writeFileSync(`${dir}/config`, withSetting(text, "core", "worktree", second));
    expect(run(dir, ["config", "--file", "config", "-z", "--list"])).toBe(
      `core.worktree\n${second}\0branch.a"b.k\n${first}\0`,
    );
  });
  fc.assert(property, { seed, numRuns: 60 });
});

test.skipIf(hasOldGit)("a reftable gives every reflog entry, and damage is called malformed", () => {
  const dir = scratch();
  bash(
    dir,
    "git init -q --ref-format=reftable; for n in $(seq 40); do git commit -q --allow-empty -m $n$(printf %0200d 0); done; git pack-refs",
  );
  const [name] = readdirSync(`${dir}/.git/reftable`).filter((file) => file.endsWith(".ref"));
  const table = readFileSync(`${dir}/.git/reftable/${name}`);
  const commits = run(dir, ["rev-list", "HEAD"]).trim().split("\n");
  expect(new Set(reflogOids(table, 20))).toEqual(new Set([...commits, "0".repeat(40)]));
  const property = fc.property(damage, (how) => {
    try {
      return [...reflogOids(damaged(table, how), 20)].length <= 160;
    } catch (error) {
      return error instanceof Malformed;
    }
  });
  fc.assert(property, { seed, numRuns: 400 });
});

test.for([
  ["https://me:secret@example.com/a.git?token=secret", "https://example.com/a.git"],
  ["https://secret@example.com/a.git", "https://example.com/a.git"],
  ["ssh://git:secret@example.com/a.git", "ssh://git@example.com/a.git"],
  ["git@example.com:a.git", "git@example.com:a.git"],
])("the URL %s is recorded without credentials", ([url, recorded]) => {
  expect(remotesOf(parseGitConfig(`[remote "origin"]\nurl = ${url}`))).toEqual([{ name: "origin", url: recorded }]);
});

test.for([
  ["+refs/*:refs/*", true],
  ["+refs/heads/*:refs/heads/*", false],
])("fetching %s could prune our ref: %s", ([refspec, expected]) => {
  expect(isMirror(parseGitConfig(`[remote "origin"]\nfetch = ${refspec}`))).toBe(expected);
});
