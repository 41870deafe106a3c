// ws-archive diff WORKSPACE

import type { Command } from "commander";
import type { DiffFile, DiffResult } from "../../index.js";
import { formatCount, plural } from "../../report/text.js";
import { calls, optionsOf } from "../calls.js";
import { runContentCall, withSnapshotArgument } from "../content.js";
import { say, sayTable } from "../output.js";
import { withExamples } from "../session.js";

const COLOURS: Record<string, number> = { "diff ": 1, "--- ": 1, "+++ ": 1, "@@": 36, "+": 32, "-": 31 };

export function addDiff(program: Command): void {
  const command = withSnapshotArgument(program.command("diff"))
    .description("print a snapshot's uncommitted work as a patch that git apply takes")
    .option("--base", "all the work, committed or not: start from the merge base with the remote's default branch")
    .option("--against <other>", "start from another snapshot, workspace or folder, and not from HEAD")
    .option("--checkout <dir>", "the patch of this submodule, nested checkout or further root")
    .option("--stat", "only count the lines in each file")
    .action(run);
  withExamples(command, [
    ["ws-archive diff login-fix-3f9a1c | git apply", "bring the work into this checkout"],
    ["ws-archive diff login-fix-3f9a1c --base", "its commits too, as one patch"],
    ["ws-archive diff login-fix-3f9a1c --against 1 --stat", "what changed since its first snapshot"],
  ]);
}

async function run(this: Command): Promise<void> {
  const choices = optionsOf<"diff">(this);
  if (choices.stat) return calls("diff", printStat).call(this);
  await runContentCall<DiffResult>(this, {
    use: (archiver, options) =>
      archiver.diff({ ...options, ...choices, binary: !(options.write && process.stdout.isTTY) }),
    field: "patch",
    paint: (text) =>
      text.replace(/^(diff |--- |\+\+\+ |@@|\+|-).*/gm, (line, start) => `\x1b[${COLOURS[start]}m${line}\x1b[0m`),
  });
}

function printStat({ files }: DiffResult): void {
  const row = ({ path, status, added, removed, binary }: DiffFile): string[] =>
    binary ? [status, "binary", "", path] : [status, formatCount(added), formatCount(removed), path];
  const total = (key: "added" | "removed"): number => files.reduce((sum, file) => sum + file[key], 0);
  if (files.length > 0) sayTable(["STATUS", "ADDED", "REMOVED", "FILE"], files.map(row), ["ADDED", "REMOVED"]);
  say(
    `${plural(files.length, "file")} changed, ${plural(total("added"), "line")} added, ${formatCount(total("removed"))} removed`,
  );
}
