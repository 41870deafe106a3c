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
  const operationOf = (file) => /^operations\/[^/]+/.exec(file)?.[0];
  const among = imports.filter(({ from, to }) => operationOf(from) && operationOf(to));
  expect(show(among.filter(({ from, to }) => operationOf(from) !== operationOf(to)))).toEqual([]);
});

test("the agent tool, the MCP server and the xum adapter reach workspaces and the store by the public API alone", () => {
  const outward = imports.filter(({ from, to }) => placeOf(from) === "lifecycle" && placeOf(to) !== "lifecycle");
  const allowed = /^(index\.ts|report\/|system\/|snapshot\/xum-record\.ts)/;
  expect(show(outward.filter(({ to }) => !allowed.test(to)))).toEqual([]);
  expect(show(outward.filter(({ from, to }) => from === "lifecycle/xum/restore.ts" && to !== "index.ts"))).toEqual([]);
});
