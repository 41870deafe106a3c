// The rules of the map in docs/development.md.
import { expect, test } from "vitest";
import { findCycle, imports, sources } from "./support/imports.js";

/** From top to bottom. Places on one line do not import each other. */
const LEVELS = [
  ["cli"],
  ["lifecycle", "worker.ts", "remover.ts"],
  ["index.ts"],
  ["archiver.ts"],
  ["operations"],
  ["retention"],
  ["transaction"],
  ["browse"],
  ["catalog"],
  ["work"],
  ["mirror"],
  ["git", "tree"],
  ["call"],
  ["store"],
  ["snapshot"],
  ["keys"],
  ["system"],
  ["report"],
];

const placeOf = (file) => file.split("/")[0];
const levelOf = (file) => LEVELS.findIndex((places) => places.includes(placeOf(file)));
const show = (edges) => edges.map(({ from, to }) => `${from} imports ${to}`);

test("every file has a place on the map, and every import is found", () => {
  expect([...sources.keys()].filter((file) => levelOf(file) < 0)).toEqual([]);
  expect(show(imports.filter(({ to }) => !sources.has(to)))).toEqual([]);
  const imported = new Set(imports.map(({ to }) => to));
  expect([...sources.keys()].filter((file) => !imported.has(file))).toEqual([
    "cli/main.ts",
    "lifecycle/index.ts",
    "lifecycle/xum/index.ts",
    "remover.ts",
    "worker.ts",
  ]);
});

test("imports point downward, those of types too", () => {
  const between = imports.filter(({ from, to }) => placeOf(from) !== placeOf(to));
  expect(show(between.filter(({ from, to }) => levelOf(to) <= levelOf(from)))).toEqual([]);
});

test("no import leads back to its file", () => {
  expect(findCycle(imports)).toBeUndefined();
  expect(findCycle([...imports, { from: "report/errors.ts", to: "index.ts" }])).toContain("report/errors.ts");
});

test("no operation imports another", () => {
  const operationOf = (file) => /^operations\/(doctor|key|[^/]+\/[^/]+)/.exec(file)?.[0];
  const among = imports.filter(({ from, to }) => operationOf(from) && operationOf(to));
  expect(show(among.filter(({ from, to }) => operationOf(from) !== operationOf(to)))).toEqual([]);
});

test("the agent tool, the MCP server and the xum adapter reach workspaces and the store by the public API alone", () => {
  const outward = imports.filter(({ from, to }) => placeOf(from) === "lifecycle" && placeOf(to) !== "lifecycle");
  const allowed = /^(index\.ts|report\/|system\/|snapshot\/xum-record\.ts)/;
  expect(show(outward.filter(({ to }) => !allowed.test(to)))).toEqual([]);
  expect(show(outward.filter(({ from, to }) => from === "lifecycle/xum/restore.ts" && to !== "index.ts"))).toEqual([]);
});

/** The calls that delete or replace people's data: checkouts, branches, bases, snapshots and layers. */
const DESTROYING = {
  "git/bases.ts": ["dropBases"],
  "git/delete-branch.ts": ["deleteBranches"],
  "git/restore/attach.ts": ["finishRestore", "undoRestore"],
  "git/restore/in-place.ts": ["moveRefs", "finishInPlace"],
  "snapshot/reencrypt.ts": ["reencrypt"],
  "snapshot/rewrite.ts": ["replaceFile"],
  "tree/remove.ts": ["removeAreas", "removeEntries"],
  "tree/replace.ts": ["replaceEntries"],
};

/** Whoever else unlinks removes only what this program made. A file that joins the list needs that checked. */
const TIDYING = [
  /^cli\/commands\/setup\.ts$/, // the plugin that it wrote
  /^git\/(worktree-lock|restore\/.*)\.ts$/, // what a restore staged, and our own lock
  /^keys\/write\.ts$/, // an unfinished write
  /^mirror\/(folder|objects)\.ts$/, // downloads, and unfinished uploads
  /^operations\/(recovery\/export|key\/file)\.ts$/, // temporary files, and its own failed output
  /^store\/(journal|markers|records|removals)\.ts$/, // notes, never a snapshot
  /^system\/(discard|durable|platform\/(finder|lock))\.ts$/, // what was never put in place, .DS_Store, a lock file
  /^tree\/(salvaged|unpack)\.ts$/, // a staged tree
];

const mayDestroy = (file) => ["transaction", "retention"].includes(placeOf(file));

test("only transaction/ and retention/ reach the calls that delete people's data", () => {
  for (const [file, names] of Object.entries(DESTROYING)) {
    for (const name of names) {
      expect(sources.get(file)).toMatch(new RegExp(`export (async )?function ${name}\\b`));
      const users = imports.filter((edge) => edge.names.includes(name) && edge.from !== "git/index.ts");
      expect(users).not.toEqual([]);
      expect(show(users.filter(({ from }) => !mayDestroy(from) && !(from in DESTROYING)))).toEqual([]);
    }
    expect(show(imports.filter(({ to, names }) => to === file && names.includes("*")))).toEqual([]);
  }
});

test("every other file that unlinks is known to remove only what this program made", () => {
  const unlinking = [...sources].filter(([, text]) => /\bfs\.unlink/.test(text)).map(([file]) => file);
  const others = unlinking.filter((file) => !mayDestroy(file) && !(file in DESTROYING));
  expect(others.filter((file) => !TIDYING.some((pattern) => pattern.test(file)))).toEqual([]);
  expect(TIDYING.filter((pattern) => !others.some((file) => pattern.test(file)))).toEqual([]);
});

test("nothing changes the disk past the seam in system/fs.ts", () => {
  const direct = [...sources].flatMap(([file, text]) =>
    [...text.matchAll(/^import (.*) from "(?:node:)?fs(?:\/promises)?";$/gm)].map(([, names]) => ({ file, names })),
  );
  const onlyReads = /^\{( (createReadStream|(exists|open|read\w+|realpath|l?stat)Sync),?)+ \}$/;
  expect(direct.filter(({ names }) => !onlyReads.test(names)).map(({ file }) => file)).toEqual(["system/fs.ts"]);
});
