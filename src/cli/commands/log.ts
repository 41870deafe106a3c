// ws-archive log [WORKSPACE]

import type { Command } from "commander";
import type { LogEntry, LogResult } from "../../index.js";
import { quote } from "../../report/text.js";
import { calls } from "../calls.js";
import { say, sayTable } from "../output.js";
import { withExamples } from "../session.js";

export function addLog(program: Command): void {
  const command = program
    .command("log")
    .description("show who did what and when, refusals included")
    .argument("[workspace]", "an id, a path, a folder's name or a branch")
    .option("--by <origin>", "only what a user, or an agent, asked for")
    .option("-n, --limit <count>", "only the newest so many", Number)
    .action(calls("log", print));
  withExamples(command, [
    ["ws-archive log --by agent -n 20", "what agents did lately"],
    ["ws-archive log ../trees/login-fix", "all that happened at one path"],
  ]);
}

function print({ entries }: LogResult): void {
  if (entries.length === 0) say("The log has no such entry.");
  else sayTable(["TIME (UTC)", "BY", "ACTION", "OUTCOME", "WORKSPACE", "SNAPSHOT", "PATH"], entries.map(row));
}

function row({ time, origin, action, outcome, code, workspaceId, snapshotId, path }: LogEntry): string[] {
  return [
    time.slice(0, 19).replace("T", " "),
    origin,
    action,
    code === undefined ? outcome : `${outcome} (${code})`,
    ...[workspaceId, snapshotId, path].map((name) => (name === undefined ? "-" : quote(name))),
  ];
}
