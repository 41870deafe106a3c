// ws-archive status [DIR...], ws-archive sweep [DIR...]

import type { Command } from "commander";
import type { SkipReason, StatusResult, SweepResult } from "../../index.js";
import { formatBytes, formatCount, plural, quote, shellWord } from "../../report/text.js";
import { collect, optionsOf } from "../calls.js";
import { confirm, requireTerminal, runConfirmed } from "../confirm.js";
import { reportError, say, sayWrapped, warn } from "../output.js";
import { runCall, unarchiveWords, withExamples } from "../session.js";
import { parseAge, parseSize } from "../units.js";
import { chosenDirs, DIRS_HELP, describeCost, describePlace, printWorktrees, shortPath } from "../worktrees.js";

type Flags = { deleteBranch?: boolean };

const REASONS: Record<SkipReason, string> = {
  trunk: "it is on a trunk, or named after one",
  pinned: "it is pinned",
  locked: "it is locked",
  "in-use": "it is in use",
  "holds-worktree": "another worktree is inside it",
  changed: "it has changed meanwhile",
};

export function addStatus(program: Command): void {
  const command = program
    .command("status")
    .description("show each worktree's size, work and state")
    .argument("[dir...]", DIRS_HELP)
    .action(async (dirs: string[]) => {
      await runCall(
        command,
        (archiver, options) => archiver.status({ ...options, dirs: chosenDirs(dirs) }),
        (result) => printStatus(result, dirs),
      );
    });
  withExamples(command, [
    ["ws-archive status", "this repository's worktrees"],
    ["ws-archive status ~/code", "those of every repository there"],
  ]);
}

function printStatus({ worktrees, bytes }: StatusResult, dirs: string[]): void {
  if (worktrees.length === 0) {
    sayWrapped("No linked worktree was found. Name a repository, or a folder that holds some: ws-archive status DIR");
    return;
  }
  printWorktrees(worktrees);
  sayWrapped(`${plural(worktrees.length, "worktree")}${describePlace(worktrees)}, ${formatBytes(bytes)} in all`);
  const done = worktrees.filter((one) => one.merged && !(one.trunk || one.inUse || one.locked || one.pinned));
  const sweep = ["ws-archive sweep", ...dirs.map(shellWord), "--merged"].join(" ");
  if (done.length > 0) sayWrapped(`${sweep} would take ${formatCount(done.length)}, ${describeCost(done)}`);
}

export function addSweep(program: Command): void {
  const command = program
    .command("sweep")
    .description("archive the worktrees that every given rule picks")
    .argument("[dir...]", DIRS_HELP)
    .option("--idle <age>", "those not active for this long: 12h, 30d, 2w, 6mo", parseAge)
    .option("--merged", "those whose commits a trunk has, such as main or develop")
    .option("--free <size>", "the longest idle first, until this much is freed: 20GB", parseSize)
    .option("--exclude <pattern>", "leave out ignored files that match (repeatable)", collect)
    .option("--unlock", "take one whose lock names a process that is gone")
    .option("--delete-branch", "delete each one's branch too; a restore brings it back")
    .option("--dry-run", "show what would go; archive nothing")
    .option("-y, --yes", "do not ask")
    .action(run);
  withExamples(command, [
    ["ws-archive sweep --merged", "what has landed"],
    ["ws-archive sweep --free 20GB", "make room, the stalest first"],
    ["ws-archive sweep ~/code --idle 30d -y -q", "from cron"],
  ]);
}

async function run(dirs: string[], flags: Flags, command: Command): Promise<void> {
  const rules = { ...optionsOf<"sweep">(command), dirs: chosenDirs(dirs) };
  const result = await runConfirmed<SweepResult>(command, {
    async use(archiver, options, plan) {
      if (plan?.worktrees.length === 0) return { ...plan, status: "nothing-to-sweep" };
      return archiver.sweep({ ...rules, ...options, only: plan?.worktrees.map(({ path }) => path) });
    },
    ask: (plan, signal) => askFor(plan, flags, signal),
    print: (swept, wasShown) => printSwept(swept, command, wasShown),
  });
  for (const { path, error } of result.failed) {
    reportError({ ...error, message: `${shortPath(path)} was not archived: ${error.message}` }, false);
  }
}

async function askFor(plan: SweepResult, { deleteBranch }: Flags, signal: AbortSignal): Promise<void> {
  if (plan.worktrees.length === 0) return;
  printWorktrees(plan.worktrees, warn, true);
  printSkipped(plan, warn);
  sayWrapped(`That would ${describeCost(plan.worktrees)}.`, warn);
  const what = summarise(plan);
  requireTerminal(`archiving ${what}`);
  await confirm(`Archive ${what}${deleteBranch ? ", and delete their branches" : ""}?`, "nothing was archived", signal);
}

function printSwept(result: SweepResult, command: Command, wasShown: boolean): void {
  const { worktrees, failed, freedBytes, storedBytes } = result;
  if (worktrees.length > 0 && !wasShown) printWorktrees(worktrees, say, true);
  printSkipped(result, say);
  if (worktrees.length === 0) {
    if (failed.length === 0) say("Nothing to sweep.");
  } else if (command.opts().dryRun) {
    sayWrapped(`Would archive ${summarise(result)}, ${describeCost(worktrees)}`);
  } else {
    const sizes = `${formatBytes(freedBytes)} freed, ${formatBytes(storedBytes)} stored`;
    say(["green", "Archived "], `${plural(worktrees.length, "worktree")}: ${sizes}`);
    const branches = worktrees.flatMap(({ deletedBranches = [] }) => deletedBranches);
    if (branches.length > 0)
      sayWrapped(`Deleted ${plural(branches.length, "branch", "branches")}: ${branches.map(quote).join(", ")}`);
    say(`Get one back by its name or branch: ${unarchiveWords(command, "NAME")}`);
  }
}

function printSkipped({ skipped }: SweepResult, write: typeof say): void {
  for (const { path, reason } of skipped) sayWrapped(`Passed over ${shortPath(path)}: ${REASONS[reason]}`, write);
}

function summarise({ worktrees }: SweepResult): string {
  return `${plural(worktrees.length, "worktree")}${describePlace(worktrees)}`;
}
