// Both commands. The library is loaded only when an action needs it, so that --help is quick.
import { Command, CommanderError, type Option } from "commander";
import { defineArchive } from "./commands/archive.js";
import { addCat } from "./commands/cat.js";
import { addDiff } from "./commands/diff.js";
import { addDoctor } from "./commands/doctor.js";
import { addExport } from "./commands/export.js";
import { addExtract } from "./commands/extract.js";
import { addFind } from "./commands/find.js";
import { addForget } from "./commands/forget.js";
import { addKey } from "./commands/key.js";
import { addList } from "./commands/list.js";
import { addLog } from "./commands/log.js";
import { addPin } from "./commands/pin.js";
import { addPrune } from "./commands/prune.js";
import { addPull } from "./commands/pull.js";
import { addPush } from "./commands/push.js";
import { addShow } from "./commands/show.js";
import { defineUnarchive } from "./commands/unarchive.js";
import { addVerify } from "./commands/verify.js";
import { EXIT_CODES, endQuietlyOnClosedPipe, holdResults, reportError, usageError } from "./output.js";

const SUBCOMMANDS: ((program: Command) => void)[] = [
  addList,
  addShow,
  addFind,
  addDiff,
  addCat,
  addExtract,
  addLog,
  addPin,
  addPrune,
  addForget,
  addVerify,
  addExport,
  addKey,
  addDoctor,
  addPush,
  addPull,
];

/** What these print is all that they are run for, so --quiet only hides their progress. */
const ANSWERING = ["status", "list", "show", "find", "search", "diff", "cat", "log"];

export async function main(name: "ws-archive" | "ws-unarchive"): Promise<void> {
  endQuietlyOnClosedPipe();
  // It speaks of future versions of the AWS SDK, on every run.
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= "true";
  const program = new Command(name)
    .version(PACKAGE_VERSION)
    .exitOverride()
    .configureOutput({ outputError: () => undefined })
    .enablePositionalOptions();
  program.hook("preAction", rejectSwallowedOptions);
  program.hook("preAction", (_, action) => {
    const { quiet, dryRun } = action.optsWithGlobals();
    if (quiet && !dryRun && !ANSWERING.includes(action.name())) holdResults();
  });
  if (name === "ws-unarchive") {
    defineUnarchive(program);
  } else {
    defineArchive(program);
    for (const add of SUBCOMMANDS) add(program);
    program.hook("preAction", rejectStrayOptions);
  }
  try {
    await program.parseAsync();
  } catch (error) {
    const json = process.argv.includes("--json");
    if (!(error instanceof CommanderError)) reportError(error, json);
    else if (error.code === "commander.help") process.exitCode = error.exitCode === 0 ? 0 : EXIT_CODES.usage;
    else if (error.exitCode !== 0) {
      const message = error.message.replace(/^error: /, "").replaceAll("\n", " ");
      reportError(usageError(message, `run ${name} --help, or ${name} COMMAND --help`), json);
    }
  }
}

/** In `-m $NOTE --keep` with no note, the message would be "--keep" and the checkout would go. */
function rejectSwallowedOptions(_: Command, action: Command): void {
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

/** An option of archiving that stands before a subcommand would be ignored in silence. */
function rejectStrayOptions(program: Command, action: Command): void {
  const given = program.options.filter((option) => program.getOptionValueSource(option.attributeName()) === "cli");
  const stray = given.find(({ long }) => !action.options.some((option) => option.long === long));
  if (!stray) return;
  const hint = `to archive a folder of that name, write ./${action.name()}`;
  throw usageError(`${stray.long} is not an option of the command ${action.name()}`, hint);
}
