import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { EXIT_CODES } from "../../src/cli/output.js";
import { PROJECT } from "../support/sandbox.js";

const page = readFileSync(join(PROJECT, "docs/commands.md"), "utf8");
const sections = new Map(page.split(/^#+ /m).map((text) => [text.split("\n", 1)[0], text]));
const flagsIn = (text) => text.match(/(?<![\w-])--?[a-zA-Z][a-z-]*/g) ?? [];
/** The flags in the first column of a section's tables. */
const documented = (title) => flagsIn((sections.get(title)?.match(/^\| `-[^|]*/gm) ?? []).join());

/** A command and those beneath it, with the flags that their help lists. */
function* commandsOf(program, words = []) {
  const help = execFileSync(process.execPath, [join(PROJECT, `bin/${program}.cjs`), ...words, "--help"], {
    encoding: "utf8",
  });
  const termsUnder = (heading) =>
    help
      .split(`\n${heading}:\n`)[1]
      ?.split("\n\n")[0]
      .match(/(?<=^ {2})\S+( \S+)*/gm) ?? [];
  yield { title: words.join(" ") || program, flags: flagsIn(termsUnder("Options").join()) };
  for (const [name] of termsUnder("Commands").map((term) => term.split(" ")))
    if (name !== "help") yield* commandsOf(program, [...words, name]);
}

test("each command has a section with its own flags, and no others", () => {
  const common = documented("Common to all");
  const commands = [...commandsOf("ws-archive"), ...commandsOf("ws-unarchive")];
  expect(commands.map(({ title }) => title)).toEqual(expect.arrayContaining(["cat", "key rotate"]));
  for (const { title, flags } of commands) {
    expect.soft(sections.has(title), title).toBe(true);
    expect.soft(documented(title).sort(), title).toEqual(flags.filter((flag) => !common.includes(flag)).sort());
  }
});

test("each exit code is in the table", () => {
  for (const [kind, code] of Object.entries(EXIT_CODES))
    expect(sections.get("Exit codes")).toMatch(new RegExp(`\\| ${code} +\\| \`${kind}\``));
});
