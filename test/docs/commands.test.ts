import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { defineProgram } from "../../src/cli/main.js";
import { EXIT_CODES } from "../../src/cli/output.js";
import { sources } from "../support/imports.js";
import { PROJECT } from "../support/sandbox.js";

const names = ["README.md", "CHANGELOG.md", ...readdirSync(join(PROJECT, "docs")).map((name) => `docs/${name}`)];
const texts = new Map(
  names.filter((name) => name.endsWith(".md")).map((name) => [name, readFileSync(join(PROJECT, name), "utf8")]),
);

const page = texts.get("docs/commands.md");
const sections = new Map(page.split(/^#+ /m).map((text) => [text.split("\n", 1)[0], text]));
const flagsIn = (text) => text.match(/(?<![\w-])--?[a-zA-Z][a-z-]*/g) ?? [];

/** A command and those beneath it, with the flags that their help lists. */
function* commandsOf(command, words = []) {
  const options = command.createHelp().visibleOptions(command);
  yield { title: words.join(" ") || command.name(), flags: flagsIn(options.map(({ flags }) => flags).join()) };
  for (const subcommand of command.commands) yield* commandsOf(subcommand, [...words, subcommand.name()]);
}

const commands = new Map(
  ["ws-archive", "ws-unarchive"]
    .flatMap((name) => [...commandsOf(defineProgram(name))])
    .map(({ title, flags }) => [title, flags]),
);
const COMMON = ["--json", "--quiet", "--store", "--identity", "--help"];

test("each command has a section, or is named in its parent's", () => {
  expect([...commands.keys()]).toEqual(expect.arrayContaining(["cat", "key rotate"]));
  for (const title of commands.keys()) {
    const [parent, child] = title.split(" ");
    expect.soft(sections.get(parent), title).toContain(child ? `\`${title}\`` : parent);
  }
});

test("each flag in a command's section exists", () => {
  const all = [...commands.values()].flat();
  for (const title of commands.keys())
    for (const [flag] of sections.get(title)?.matchAll(/(?<![\w-])--[a-z][a-z-]*/g) ?? [])
      expect.soft(all, title).toContain(flag);
});

test("each command line in the manual has only flags of that command", () => {
  const lines = [...texts].flatMap(([name, text]) =>
    name === "CHANGELOG.md" ? [] : (text.match(/(?<=^|[ `"])ws-(un)?archive [^`#|$\n]*/gm) ?? []),
  );
  expect(lines).toContain("ws-archive sweep --merged --yes");
  for (const line of lines) {
    const [program, first, second] = line.split(" ");
    const title = [`${first} ${second}`, first].find((name) => program === "ws-archive" && commands.has(name));
    for (const flag of flagsIn(line)) expect.soft([...COMMON, ...commands.get(title ?? program)], line).toContain(flag);
  }
});

test("each command's JSON has an exported type, or its shape on the page", () => {
  const exported = sources.get("index.ts").match(/\b[A-Z]\w+(?=,| \})/g);
  for (const title of [...commands.keys()].filter((name) => !name.includes(" "))) {
    const text = sections.get(title);
    const named = text.match(/(?<=`)([A-Z]\w+Result|KeyInfo)(?=`)/g) ?? [];
    expect.soft(exported, title).toEqual(expect.arrayContaining(named));
    const usual = `${title[0].toUpperCase()}${title.slice(1)}Result`;
    expect.soft(named.length > 0 || text.includes("`{ ") || exported.includes(usual), title).toBe(true);
  }
});

test("each exit code is in the table", () => {
  for (const [kind, code] of Object.entries(EXIT_CODES))
    expect(sections.get("Exit codes")).toMatch(new RegExp(`\\| ${code} +\\| \`${kind}\``));
});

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

test("each page that the source names is there", () => {
  const named = [...sources.values()].join().match(/\bdocs\/\w+\.md/g);
  expect(named.filter((name) => !texts.has(name))).toEqual([]);
});
