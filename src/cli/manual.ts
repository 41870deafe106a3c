// The manual page, in roff, made from the help. The build writes it with `--manual`.
import type { Command } from "commander";
import { EXIT_CODES } from "./output.js";
import { examplesOf } from "./session.js";

const EXITS: Record<keyof typeof EXIT_CODES, string> = {
  failed: "Something went wrong, such as a full disk.",
  usage: "A bad argument, flag or config file.",
  refused: "A check said no, and nothing was changed.",
  "not-found": "No such workspace, snapshot, file or commit.",
  key: "The key is missing, locked, invalid or the wrong one.",
  damaged: "A snapshot or layer is damaged, or of a newer format.",
  aborted: "Stopped by a signal, or the answer to a question was no.",
};

const VARIABLES: [string, string][] = [
  ["WS_ARCHIVE_STORE", "The store's folder. The default is ~/.local/share/ws-archive."],
  ["WS_ARCHIVE_IDENTITY", "The key file. The default is ~/.config/ws-archive/identity.txt."],
  ["WS_ARCHIVE_PASSPHRASE_FILE", "A file that holds the passphrase of a protected key."],
  ["NO_COLOR", "Turns colour off."],
];

/** Every command takes these, so they are listed once. */
const COMMON = ["--json", "--quiet", "--store", "--identity", "--help"];

export function manualOf(program: Command): string {
  const name = program.name();
  const [summary = ""] = program.description().split(/\.\s/);
  const usages = `${name} ${program.usage()}`.split("\n").flatMap((usage) => [".br", text(usage.trim())]);
  const commands = program.commands.flatMap((command) => describeCommand(command, name));
  const exits = Object.entries(EXIT_CODES).flatMap(([kind, code]) => item(`${code}`, EXITS[kind as "usage"]));
  const lines = [
    `.TH ${name.toUpperCase()} 1 "" "ws-archive ${PACKAGE_VERSION}" "User Commands"`,
    ".nh\n.ad l",
    ...[".SH NAME", `${text(name)} \\- ${text(summary.replace(/^./, (first) => first.toLowerCase()))}`],
    ...[".SH SYNOPSIS", ...usages.slice(1)],
    ...[".SH DESCRIPTION", text(program.description())],
    ...[".SH OPTIONS", ...describeParts(program, [])],
    ...(commands.length > 0 ? [".SH COMMANDS", text(`Each also takes ${COMMON.join(", ")}.`), ...commands] : []),
    ...['.SH "EXIT STATUS"', ...item("0", "Done, or already in the state asked for."), ...exits],
    ...[".SH ENVIRONMENT", ...VARIABLES.flatMap(([variable, meaning]) => item(variable, meaning))],
    ...['.SH "SEE ALSO"', `.BR ${text(name === "ws-archive" ? "ws-unarchive" : "ws-archive")} (1),`],
    ...[".BR git\\-worktree (1),", "and the folder docs in the package."],
  ];
  return `${lines.join("\n")}\n`;
}

function describeCommand(command: Command, parents: string): string[] {
  const name = `${parents} ${command.name()}`;
  const sentence = command.description().replace(/^./, (first) => first.toUpperCase());
  return [
    `.SS "${text(`${name} ${command.usage()}`)}"`,
    text(`${sentence}.`),
    ...describeParts(command, COMMON),
    ...command.commands.flatMap((subcommand) => describeCommand(subcommand, name)),
  ];
}

function describeParts(command: Command, leftOut: string[]): string[] {
  const help = command.createHelp();
  const options = help.visibleOptions(command).filter(({ long }) => !leftOut.includes(long ?? ""));
  const examples = examplesOf(command).flatMap(([line, meaning]) => [text(`# ${meaning}`), text(line)]);
  return [
    ...help.visibleArguments(command).flatMap((one) => item(one.name(), help.argumentDescription(one))),
    ...options.flatMap((option) => item(option.flags, help.optionDescription(option))),
    ...(examples.length > 0 ? [".PP", "Examples:", ".RS 4", ".nf", ...examples, ".fi", ".RE"] : []),
  ];
}

function item(term: string, meaning: string): string[] {
  return [".TP", `\\fB${text(term)}\\fR`, text(meaning)];
}

/** Roff would typeset hyphens, quotes and tildes as other characters, which cannot be pasted into a shell. */
function text(plain: string): string {
  const escapes: Record<string, string> = {
    "\\": "\\e",
    "-": "\\-",
    "'": "\\(aq",
    '"': "\\(dq",
    "~": "\\(ti",
    "`": "\\(ga",
  };
  return plain.replace(/[\\'"~`-]/g, (character) => escapes[character] as string).replace(/^\./gm, "\\&.");
}
