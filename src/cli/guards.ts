// Slips in a command line that would change what was meant to stay. Each is a hook that runs before an action.
import { realpathSync, statSync } from "node:fs";
import { resolve } from "node:path";
import type { Command, Option } from "commander";
import { UNSEEN, unless } from "../report/expected.js";
import { nearest } from "../report/near.js";
import { quote, shellWord } from "../report/text.js";
import { usageError } from "./output.js";
import type { CommonFlags } from "./session.js";

/** Words that people try as commands, and what does that job. A word in capitals stands for the word that follows. */
const GUESSES: [words: string, job: string, command: string][] = [
  ["restore unarchive resume recover unpack open get", "bring a workspace back", "ws-unarchive NAME"],
  ["archive create new add pack stash", "archive a checkout", "ws-archive PATH"],
  ["save snapshot snap backup capture commit keep", "save a checkout and leave it", "ws-archive checkpoint [PATH]"],
  ["revert rollback rewind reset back", "go back to a checkpoint", "ws-archive undo"],
  ["ls history snapshots checkpoints timeline", "see workspaces and snapshots", "ws-archive list [NAME]"],
  ["worktrees du", "see each worktree's size and work", "ws-archive status [PATH]"],
  ["info inspect view describe", "see what a snapshot holds", "ws-archive show NAME"],
  ["rm remove delete del drop", "delete a workspace's snapshots", "ws-archive forget NAME"],
  ["gc clean cleanup purge", "delete old snapshots", "ws-archive prune --dry-run"],
  ["grep", "find text in snapshots", "ws-archive search TEXT"],
  ["check fsck", "read every snapshot back", "ws-archive verify"],
  ["repair fix", "finish what was interrupted", "ws-archive doctor --fix"],
  ["init install", "connect an agent (archiving itself needs no setup)", "ws-archive setup CLIENT"],
  ["sync upload", "copy snapshots to a remote", "ws-archive push"],
  ["download", "copy snapshots from a remote", "ws-archive pull"],
  ["version", "see the version", "ws-archive --version"],
];

/** What was meant by a first word that is neither a command nor a folder, if that can be guessed. */
export function hintForGuess(program: Command): string | undefined {
  const [word, next] = program.args.slice(program.args[0] === "help" ? 1 : 0);
  if (!isUnknownWord(program, word) || word.startsWith("-")) return undefined;
  const [, job, command] = GUESSES.find(([words]) => words.split(" ").includes(word.toLowerCase())) ?? [];
  const [near] = nearest(word, namesOf(program));
  if (command === undefined) return near && `did you mean ws-archive ${near}?`;
  const name = next && !next.startsWith("-") ? ` ${shellWord(next)}` : undefined;
  return `to ${job}, run ${command.replace(/ \[?[A-Z]+\]?$/, (stand) => name ?? (stand.includes("[") ? "" : stand))}`;
}

/** In `-m $NOTE --keep` with no note, the message would be "--keep" and the checkout would go. */
export function rejectSwallowedOptions(_: Command, action: Command): void {
  const optionOf = (word?: string): Option | undefined =>
    action.options.find(({ long, short }) => word !== undefined && (word === long || word === short));
  const words = process.argv.slice(2);
  for (const [index, word] of words.entries()) {
    if (word === "--") return;
    const [option, next] = [optionOf(word), words[index + 1]];
    if (!option?.required || !optionOf(next)) continue;
    const hint = `give it one; if that is its value, write ${option.long}=${next}`;
    throw usageError(`${word} needs a value, and is followed by the option ${next}`, hint);
  }
}

/**
 * The parser gives an option that stands before a command to the program, where it would be ignored in silence:
 * `ws-archive --dry-run undo` would go back. So the command gets it, or refuses it.
 */
export function handOptionsDown(program: Command, action: Command): void {
  if (action === program) return;
  for (const option of program.options) {
    const name = option.attributeName();
    if (program.getOptionValueSource(name) !== "cli") continue;
    if (!action.options.some(({ long }) => long === option.long)) {
      const hint = `to archive a folder of that name, write ./${action.name()}`;
      throw usageError(`${option.long} is not an option of the command ${action.name()}`, hint);
    }
    const [before, after] = [program.getOptionValue(name), action.getOptionValue(name)];
    action.setOptionValue(name, Array.isArray(before) ? before.concat(after ?? []) : (after ?? before));
  }
}

export function rejectPlacesOfAgent(_: Command, action: Command): void {
  const { agent, store, identity } = action.optsWithGlobals();
  if (agent && (store ?? identity) !== undefined)
    throw usageError("an agent may not choose the store or the key", "leave out --store and --identity");
}

/**
 * In `ws-archive inspect ./wt` the first word would be taken for a path that is missing, and ./wt would go. Alone,
 * such a word can harm nothing, and is a path that is not found unless it looks like a command.
 */
export async function rejectUnknownCommand(program: Command, action: Command): Promise<void> {
  const [first, ...rest] = program.args;
  if (action !== program || !isUnknownWord(program, first)) return;
  const guess = hintForGuess(program);
  if ((!guess && rest.length === 0) || (await isKnownWorkspace(first, program.opts()))) return;
  const hint = `${guess ?? "ws-archive --help lists the commands"} (for a path, write ${shellWord(`./${first}`)})`;
  throw usageError(`${quote(first)} is neither a command nor a folder`, hint);
}

function isUnknownWord(program: Command, word: string | undefined): word is string {
  if (!word || word.includes("/") || program.commands.length === 0 || namesOf(program).includes(word)) return false;
  return !unless(UNSEEN, () => statSync(word).isDirectory());
}

function namesOf({ commands }: Command): string[] {
  return commands.map((command) => command.name());
}

/** So that `ws-archive a b` can be run again. A prefix or a branch does not count: `rm` may well be one. */
async function isKnownWorkspace(word: string, { store, identity }: CommonFlags): Promise<boolean> {
  const { createArchiver } = await import("../index.js");
  const { workspaces } = await createArchiver({ store, identity }).list();
  const path = resolve(realpathSync("."), word);
  return workspaces.some(({ id, snapshots }) => id === word || snapshots.some(({ paths }) => paths?.includes(path)));
}
