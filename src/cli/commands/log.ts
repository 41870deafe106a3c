// ws-archive log [WORKSPACE]
import type { Command } from "commander";
import type { LogEntry, LogResult, Origin } from "../../index.js";
import { quote } from "../../report/text.js";
import { say, sayTable } from "../output.js";
import { runCall, withCommonOptions, withExamples } from "../session.js";

export function addLog(program: Command): void {
  const command = withCommonOptions(program.command("log"))
    .description("show who did what and when, refusals included")
    .argument("[workspace]", "an id, a path, a folder's name or a branch")
    .option("--by <origin>", "only what a user, or an agent, asked for")
    .option("-n, --limit <count>", "only the newest so many", Number)
    .action(async (workspace: string | undefined, { by, limit }: { by?: Origin; limit?: number }) => {
      await runCall(command, (archiver, options) => archiver.log({ ...options, workspace, by, limit }), print);
    });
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
