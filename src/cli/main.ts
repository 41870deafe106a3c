// Both commands. The library is loaded only when an action needs it, so that --help is quick.

import { existsSync } from "node:fs";
import { isAbsolute } from "node:path";
import { Command, CommanderError, Help, Option } from "commander";
import { shellWord } from "../report/text.js";
import { addHook, addMcp } from "./commands/agents.js";
import { defineArchive } from "./commands/archive.js";
import { addCheckpoint } from "./commands/checkpoint.js";
import { addCompletion } from "./commands/completion.js";
import { addDoctor } from "./commands/doctor.js";
import { addStatus, addSweep } from "./commands/fleet.js";
import { addKey } from "./commands/key.js";
import { addList } from "./commands/list.js";
import { addLog } from "./commands/log.js";
import { addPull, addPush } from "./commands/mirror.js";
import { addPin } from "./commands/pin.js";
import { addForget, addPrune } from "./commands/prune.js";
import { addFind, addSearch } from "./commands/search.js";
import { addSetup } from "./commands/setup.js";
import { addShow } from "./commands/show.js";
import { addSlim } from "./commands/slim.js";
import { addCat, addDiff, addExport, addExtract, addFetch } from "./commands/take.js";
import { defineUnarchive } from "./commands/unarchive.js";
import { addUndo } from "./commands/undo.js";
import { addVerify } from "./commands/verify.js";
import {
  handOptionsDown,
  hintForGuess,
  rejectPlacesOfAgent,
  rejectSwallowedOptions,
  rejectUnknownCommand,
} from "./guards.js";
import { manualOf } from "./manual.js";
import { EXIT_CODES, endQuietlyOnClosedPipe, holdResults, reportError, usageError, warn } from "./output.js";

/** The commands by job, in the order of --help. */
const GROUPS: Record<string, ((program: Command) => void)[]> = {
  "Every day:": [addCheckpoint, addUndo, addList, addShow, addStatus, addSweep, addSetup],
  "Look inside snapshots:": [addSearch, addFind, addDiff, addCat, addExtract, addFetch],
  "Keep the store small:": [addPrune, addSlim, addForget, addPin],
  "Back up and check:": [addKey, addPush, addPull, addExport, addVerify, addDoctor, addLog],
  "For agents and shells:": [addMcp, addHook, (program) => addCompletion(program, () => defineProgram("ws-unarchive"))],
};

/** What these print is all that they are run for, so --quiet only hides their progress. */
const ANSWERING = ["status", "list", "show", "find", "search", "diff", "cat", "log"];

export async function main(name: "ws-archive" | "ws-unarchive"): Promise<void> {
  endQuietlyOnClosedPipe();
  // It speaks of future versions of the AWS SDK, on every run.
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= "true";
  standInForLostFolder();
  const program = defineProgram(name);
  try {
    await program.parseAsync();
  } catch (error) {
    const json = process.argv.includes("--json");
    if (!(error instanceof CommanderError)) return reportError(error, json);
    const guessed = hintForGuess(program);
    if (error.code.startsWith("commander.help")) {
      if (guessed) warn(["cyan", "hint: "], guessed);
      if (error.exitCode !== 0) process.exitCode = EXIT_CODES.usage;
    } else if (error.exitCode !== 0) {
      const message = error.message.replace(/^error: /, "").replaceAll("\n", " ");
      reportError(usageError(message, guessed ?? `run ${name} --help, or ${name} COMMAND --help`), json);
    }
  }
}

export function defineProgram(name: "ws-archive" | "ws-unarchive"): Command {
  const program = new Command(name)
    .version(PACKAGE_VERSION)
    .exitOverride()
    .configureOutput({ outputError: () => undefined })
    .configureHelp({ subcommandTerm: (command) => command.name(), formatHelp })
    .enablePositionalOptions()
    .addOption(new Option("--manual").hideHelp())
    .hook("preAction", rejectSwallowedOptions)
    .hook("preAction", rejectPlacesOfAgent)
    .hook("preAction", (_, action) => {
      const { quiet, dryRun } = action.optsWithGlobals();
      if (quiet && !dryRun && !ANSWERING.includes(action.name())) holdResults();
    });
  program.on("option:manual", () => {
    process.stdout.write(manualOf(program));
    throw new CommanderError(0, "manual", "");
  });
  if (name === "ws-unarchive") {
    defineUnarchive(program);
    return addCommonOptions(program);
  }
  defineArchive(program);
  for (const [heading, commands] of Object.entries(GROUPS)) {
    program.commandsGroup(heading);
    for (const add of commands) add(program);
  }
  return addCommonOptions(program.helpCommand(true))
    .hook("preAction", handOptionsDown)
    .hook("preAction", rejectUnknownCommand);
}

function addCommonOptions(command: Command): Command {
  for (const below of command.commands) addCommonOptions(below);
  return command
    .option("--json", "print the result as JSON")
    .option("-q, --quiet", "no progress, and no report of a change that went well")
    .option("--store <dir>", "the store (default: $WS_ARCHIVE_STORE, then the config file)")
    .option("--identity <file>", "the key file (default: $WS_ARCHIVE_IDENTITY, then the config file)");
}

/** The commands come before the long list of options. */
function formatHelp(command: Command, helper: Help): string {
  const parts = Help.prototype.formatHelp.call(helper, command, helper).trimEnd().split("\n\n");
  const isLate = (part: string): number => Number(command.commands.length > 0 && /^(Arguments|Options):/.test(part));
  return `${parts.sort((a, b) => isLate(a) - isLate(b)).join("\n\n")}\n`;
}

// After `ws-archive .` the shell is in a folder that is gone, and Node cannot make any path absolute.
/** Nothing can be at this path, or be made there. */
const NOWHERE = "/dev/null/a-removed-folder";

/**
 * Lets relative paths count from where the shell was, so that `ws-unarchive .` works. If a folder is at that path,
 * it is not the one that the shell is in and must not be taken for it: then only names and absolute paths work.
 */
function standInForLostFolder(): void {
  try {
    process.cwd();
  } catch {
    const { PWD = "" } = process.env;
    const folder = isAbsolute(PWD) && !existsSync(PWD) ? PWD : NOWHERE;
    process.cwd = () => folder;
    process.once("exit", () => {
      if (existsSync(PWD)) warn(["yellow", "note: "], `This shell is still in the old folder: cd ${shellWord(PWD)}`);
    });
  }
}
