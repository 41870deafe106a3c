// ws-archive find PATTERN
import type { Command } from "commander";
import type { FindOptions, FindResult, FoundFile } from "../../index.js";
import { formatBytes, plural } from "../../report/text.js";
import { EXIT_CODES, sayTable, warn } from "../output.js";
import { runCall, withCommonOptions, withExamples } from "../session.js";

export function addFind(program: Command): void {
  const command = program
    .command("find")
    .description("find files by name and content, in all snapshots")
    .argument("<pattern>", "which files, in gitignore syntax; quote it")
    .option("--grep <text>", "only files that hold this very text")
    .option("--workspace <workspace>", "search only this one: an id, a path or a snapshot file")
    .option("--snapshot <id>", "search only snapshots with this id or prefix")
    .action(run);
  withExamples(withCommonOptions(command), [
    ["ws-archive find '*migration*'", "by a part of its name, or of a folder's"],
    ["ws-archive find '*.sql' --grep 'ADD COLUMN'", "by what it says"],
  ]);
}

async function run(
  pattern: string,
  { grep, workspace, snapshot }: Partial<FindOptions>,
  command: Command,
): Promise<void> {
  const { matches, unreadable } = await runCall(
    command,
    (archiver, options) => archiver.find({ ...options, pattern, grep, workspace, snapshot }),
    (result) => print(result, grep === undefined && !pattern.includes("*")),
  );
  if (matches.length === 0) process.exitCode = EXIT_CODES[unreadable.length > 0 ? "damaged" : "not-found"];
}

function print({ matches, searched }: FindResult, isWholeName: boolean): void {
  const advice = isWholeName ? " A part of a name needs stars, as in '*part*'." : "";
  if (matches.length === 0) warn(`No file matches, in ${plural(searched, "snapshot")}.${advice}`);
  else sayTable(["WORKSPACE", "SNAPSHOT", "MODIFIED", "SIZE", "FILE"], matches.map(row), ["SIZE"]);
}

function row({ workspaceId, snapshotId, path, size, mtime, line, text }: FoundFile): string[] {
  const hit = line === undefined ? "" : text === undefined ? " (binary)" : `:${line}: ${text}`;
  return [workspaceId, snapshotId, mtime?.slice(0, 10) ?? "?", formatBytes(size), path + hit];
}
