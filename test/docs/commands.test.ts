import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { defineProgram } from "../../src/cli/main.js";
import { EXIT_CODES } from "../../src/cli/output.js";
import { sources } from "../support/imports.js";
import { PROJECT } from "../support/sandbox.js";

const page = readFileSync(join(PROJECT, "docs/commands.md"), "utf8");
const sections = new Map(page.split(/^#+ /m).map((text) => [text.split("\n", 1)[0], text]));
const flagsIn = (text) => text.match(/(?<![\w-])--?[a-zA-Z][a-z-]*/g) ?? [];
/** The flags in the first column of a section's tables. */
const tabled = (title) => flagsIn((sections.get(title)?.match(/^\| `-[^|]*/gm) ?? []).join());

/** Those, and the flags of its usage line that its text or the shared table explains, with their short forms. */
function documented(title) {
  const text = sections.get(title) ?? "";
  const rows = `${sections.get("Shared flags")}\n${text}`.match(/^\| `-[^|]*|`--[a-z-]+`( \(`-\w`\))?/gm).map(flagsIn);
  const inUsage = flagsIn(text.match(/^ {4}ws-.*/m)?.[0] ?? "");
  return [...tabled(title), ...inUsage.flatMap((flag) => rows.find((row) => row.includes(flag)) ?? `${flag}?`)];
}

/** A command and those beneath it, with the flags that their help lists. */
function* commandsOf(command, words = []) {
  const options = command.createHelp().visibleOptions(command);
  yield { title: words.join(" ") || command.name(), flags: flagsIn(options.map(({ flags }) => flags).join()) };
  for (const subcommand of command.commands) yield* commandsOf(subcommand, [...words, subcommand.name()]);
}

test("each command has a section with its own flags, and no others", () => {
  const common = tabled("Common to all");
  const commands = ["ws-archive", "ws-unarchive"].flatMap((name) => [...commandsOf(defineProgram(name))]);
  expect(commands.map(({ title }) => title)).toEqual(expect.arrayContaining(["cat", "key rotate"]));
  for (const { title, flags } of commands) {
    expect.soft(sections.has(title), title).toBe(true);
    expect.soft(documented(title).sort(), title).toEqual(flags.filter((flag) => !common.includes(flag)).sort());
  }
});

test("each field of a result that a command prints is in a JSON shape", () => {
  const shapes = page.match(/```.*?```|`\{.*?\}`|JSON [^.]*adds `\w+/gs).join();
  const notPrinted =
    /Options$|^(Archiver|Progress|PruneRules|SearchScope|IdentifyResult|RecoverFilesResult|WorktreesResult)$/;
  const exported = new Set(sources.get("index.ts").match(/\b[A-Z]\w+(?=,| \})/g));
  const interfaces = [...[...sources.values()].join().matchAll(/^export interface (\w+)[^{]*\{\n(.*?)^\}/gms)];
  const fields = interfaces
    .filter(([, name]) => exported.has(name) && !notPrinted.test(name))
    .flatMap(([, name, body]) =>
      body
        .replace(/\/\*\*.*?\*\//gs, "")
        .match(/\w+(?=\??:)/g)
        .map((field) => [name, field]),
    );
  expect(fields).toContainEqual(["ListedSnapshot", "offloaded"]);
  expect(fields.filter(([, field]) => !new RegExp(`\\b${field}\\b`).test(shapes))).toEqual([]);
});

test("each exit code is in the table", () => {
  for (const [kind, code] of Object.entries(EXIT_CODES))
    expect(sections.get("Exit codes")).toMatch(new RegExp(`\\| ${code} +\\| \`${kind}\``));
});

const names = ["README.md", "CHANGELOG.md", ...readdirSync(join(PROJECT, "docs")).map((name) => `docs/${name}`)];
const texts = new Map(
  names.filter((name) => name.endsWith(".md")).map((name) => [name, readFileSync(join(PROJECT, name), "utf8")]),
);

test("each id in an example is a whole one, which every command takes", () => {
  const ids = [...texts.values(), ...sources.values()].join().match(/\b(login-fix|api)-\d[0-9a-f]*\b/g);
  expect(ids.filter((id) => !/-[0-9a-f]{6}$/.test(id))).toEqual([]);
});

test("each link leads to a page and a heading", () => {
  const anchorOf = (heading) =>
    heading
      .toLowerCase()
      .replace(/^#+ |[^\w -]/g, "")
      .replaceAll(" ", "-");
  for (const [name, text] of texts)
    for (const [link, file, anchor] of text.matchAll(/\]\(([\w./-]+\.md)?(?:#([\w-]+))?\)/g)) {
      const anchors = texts
        .get(file ? join(name, "..", file) : name)
        ?.match(/^#+ .*/gm)
        .map(anchorOf);
      expect.soft(anchors && (!anchor || anchors.includes(anchor)), `${name}: ${link}`).toBe(true);
    }
});
