// What a program written against release 0.2.0 relies on. That release's docs show all of it.
import { execFileSync, spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { answersOf, flagsOf, namesOf } from "../../fixtures/release-0.2.0/interface.mjs";
import { PROJECT, scratch } from "../support/sandbox.js";

const FIXTURE = join(PROJECT, "fixtures/release-0.2.0");
const released = JSON.parse(readFileSync(join(FIXTURE, "interface.json")));

/** What has been broken on purpose, each with words from its upgrade step in CHANGELOG.md. */
const BROKEN = {};
const changelog = readFileSync(join(PROJECT, "CHANGELOG.md"), "utf8");
const isExcused = (fact) => fact in BROKEN && changelog.includes(BROKEN[fact]);

test.each([
  ["export and method", released.names, namesOf],
  ["command and flag", released.flags, flagsOf],
  ["exit code and JSON field", released.answers, answersOf],
])("every %s is still there", (_, before, survey) => {
  const now = survey(PROJECT);
  const lost = Object.entries(before).flatMap(([subject, facts]) =>
    facts.filter((fact) => !now[subject].includes(fact)).map((fact) => `${subject}: ${fact}`),
  );
  expect(lost.filter((fact) => !isExcused(fact))).toEqual([]);
});

/** `Lost` is the union of the places where `New` lacks a field or a value of `Old`, or no longer promises a field. */
const LOST = `
type Field<T, K> = T extends unknown ? (K extends keyof T ? T[K] : never) : never;
type Lost<Old, New, At extends string, Sure> = unknown extends Old ? never
  : Old extends undefined | null | string | number | boolean | Uint8Array | AbortSignal ? (Old extends New ? never : At)
  : Old extends Function ? ([Extract<New, Function>] extends [never] ? At : never)
  : Old extends readonly (infer Item)[] ? Lost<Item, Field<New, number>, At, Sure>
  : { [K in keyof Old & string]-?: Lost<Old[K], Field<New, K>, \`\${At}.\${K}\`, Sure>
      | ([Sure, undefined] extends [true, Exclude<Field<New, K>, Old[K]>] ? \`\${At}.\${K}\` : never) }[keyof Old & string];
declare function none<_ extends never>(): void;
declare function accepts<New, _Old extends New>(): void;`;

const SOURCES = { index: "index", lifecycle: "lifecycle/index", xum: "lifecycle/xum/index" };

test("every exported type keeps its fields, and every input that was valid still is", () => {
  const folder = scratch();
  execFileSync("tar", ["-xzf", join(FIXTURE, "types.tar.gz"), "-C", folder]);
  const lines = [LOST];
  for (const [entry, source] of Object.entries(SOURCES)) {
    lines.push(`import type * as ${entry}Old from "./types/${source}.js";`);
    lines.push(`import type * as ${entry} from "${PROJECT}/src/${source}.js";`);
    const declared = readFileSync(join(folder, `types/${source}.d.ts`), "utf8");
    const listed = [...declared.matchAll(/^export type \{([^}]*)\}|[{,] type (\w+)/gm)];
    const names = listed.flatMap(([, many, one]) => one ?? many.replace(/\w+ as /g, "").match(/\w+/g));
    for (const name of names.filter((each) => !isExcused(each))) {
      const generic = ["XumResult", "Searched"].includes(name) ? "<string>" : "";
      const [before, now] = [`${entry}Old`, entry].map((side) => `${side}.${name}${generic}`);
      const isInput = /(Options|Rules|Input|Call|Target)$/.test(name);
      lines.push(`none<Lost<${before}, ${now}, "${name}", ${!isInput}>>();`);
      // These two hold an archiver or an error, which come from the library itself.
      if (isInput && !/^(LifecycleTool|XumAdapter)Options$/.test(name)) lines.push(`accepts<${now}, ${before}>();`);
    }
  }
  expect(lines.length).toBeGreaterThan(100);
  writeFileSync(join(folder, "check.mts"), lines.join("\n"));
  const compilerOptions = { noEmit: true, rootDir: "/", typeRoots: [join(PROJECT, "node_modules/@types")] };
  const include = ["check.mts", join(PROJECT, "src/embedded.d.ts")];
  const config = { extends: join(PROJECT, "tsconfig.json"), compilerOptions, include };
  writeFileSync(join(folder, "tsconfig.json"), JSON.stringify(config));
  const { status, stdout } = spawnSync(join(PROJECT, "node_modules/.bin/tsc"), ["-p", folder], { encoding: "utf8" });
  expect({ status, stdout }).toEqual({ status: 0, stdout: "" });
});
