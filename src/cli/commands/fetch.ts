// ws-archive fetch WORKSPACE [--repo DIR] [--branch NAME]

import type { Command } from "commander";
import type { FetchResult } from "../../index.js";
import { quote } from "../../report/text.js";
import { calls } from "../calls.js";
import { withSnapshotArgument } from "../content.js";
import { say } from "../output.js";
import { withExamples } from "../session.js";

export function addFetch(program: Command): void {
  const command = withSnapshotArgument(program.command("fetch"))
    .description("bring a snapshot's commits back as a branch, with no checkout")
    .option("--repo <dir>", "the repository (default: the one it came from, else the current one)")
    .option("--branch <name>", "the new branch (default: the archived one); no branch is ever moved")
    .action(calls("fetch", print));
  withExamples(command, [
    ["ws-archive fetch login-fix", "under its old name"],
    ["ws-archive fetch login-fix --branch rescued", "under another"],
  ]);
}

function print({ status, branch, tip, repository }: FetchResult): void {
  const lead = status === "fetched" ? "Fetched " : "Already there: ";
  say(["green", lead], ["bold", quote(branch)], ` at ${tip.slice(0, 12)} in ${quote(repository)}`);
}
