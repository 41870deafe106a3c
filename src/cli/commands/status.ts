import type { Command } from "commander";
import type { StatusResult } from "../../index.js";
import { formatBytes, formatCount, plural, shellWord } from "../../report/text.js";
import { sayWrapped } from "../output.js";
import { runCall, withExamples } from "../session.js";
import { chosenDirs, DIRS_HELP, describeCost, describePlace, printWorktrees } from "../worktrees.js";

export function addStatus(program: Command): void {
  const command = program
    .command("status")
    .description("show each worktree's size, work and state")
    .argument("[dir...]", DIRS_HELP)
    .action(async (dirs: string[]) => {
      await runCall(
        command,
        (archiver, options) => archiver.status({ ...options, dirs: chosenDirs(dirs) }),
        (result) => print(result, dirs),
      );
    });
  withExamples(command, [
    ["ws-archive status", "this repository's worktrees"],
    ["ws-archive status ~/code", "those of every repository there"],
  ]);
}

function print({ worktrees, bytes }: StatusResult, dirs: string[]): void {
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
