// A user's `npm audit` reads package.json, so that must name what the bundles hold.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { sources } from "./support/imports.js";
import { PROJECT } from "./support/sandbox.js";

const read = (file) => readFileSync(join(PROJECT, file), "utf8");
const { dependencies, peerDependencies } = JSON.parse(read("package.json"));
const bundled = [...read("dist/THIRD-PARTY-LICENSES.txt").matchAll(/^(\S+) (\d[\d.]*) \(/gm)].map(
  ([, name, version]) => ({ name, version }),
);

test("every package that the source imports is a dependency", () => {
  const imported = [...sources.values()].flatMap((text) =>
    [...text.matchAll(/(?:^import .*from |^\} from |import\()"((?:@[\w-]+\/)?[\w-]+)["/]/gm)].map(([, name]) => name),
  );
  expect(imported).toEqual(expect.arrayContaining(["age-encryption", "commander", "ignore", "tar-stream"]));
  expect(imported.filter((name) => !(name in { ...dependencies, ...peerDependencies }))).toEqual([]);
});

test("a dependency is pinned if and only if it is bundled, and at the bundled version", () => {
  for (const [name, range] of Object.entries(dependencies)) {
    const versions = bundled.filter((held) => held.name === name).map(({ version }) => version);
    if (range.startsWith("^")) expect(versions, name).toEqual([]);
    else expect(versions, name).toContain(range);
  }
});

test("all the cryptography that is bundled is a dependency", () => {
  const names = bundled.map(({ name }) => name).filter((name) => /^@(noble|scure)\/|^age-/.test(name));
  expect(names.length).toBeGreaterThan(3);
  expect(names.filter((name) => !(name in dependencies))).toEqual([]);
});
