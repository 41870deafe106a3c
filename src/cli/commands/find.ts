// ws-archive find PATTERN

import type { Command } from "commander";
import type { FindOptions, FindResult, FoundFile } from "../../index.js";
import { formatBytes, plural } from "../../report/text.js";
import { calls } from "../calls.js";
import { sayTable, searchExitCode, warn } from "../output.js";
import { withExamples } from "../session.js";

export function addFind(program: Command): void {
  const command = program
    .command("find")
    .description("find files by name and content, in all snapshots")
    .argument("<pattern>", "which files, in gitignore syntax; quote it")
    .option("--grep <text>", "only files that hold this very text")
    .option("--workspace <workspace>", "search only this one: an id, a path or a snapshot file")
    .option("--snapshot <id>", "search only snapshots with this id or prefix")
    .action(calls("find", print, searchExitCode));
  withExamples(command, [
    ["ws-archive find '*migration*'", "by a part of its name, or of a folder's"],
    ["ws-archive find '*.sql' --grep 'ADD COLUMN'", "by what it says"],
  ]);
}

function print({ matches, searched }: FindResult, { pattern, grep }: FindOptions): void {
  const isWholeName = grep === undefined && !pattern.includes("*");
  const advice = isWholeName ? " A part of a name needs stars, as in '*part*'." : "";
  if (matches.length === 0) warn(`No file matches, in ${plural(searched, "snapshot")}.${advice}`);
  else sayTable(["WORKSPACE", "SNAPSHOT", "MODIFIED", "SIZE", "FILE"], matches.map(row), ["SIZE"]);
}

function row({ workspaceId, snapshotId, path, size, mtime, line, text }: FoundFile): string[] {
  const hit = line === undefined ? "" : text === undefined ? " (binary)" : `:${line}: ${text}`;
  return [workspaceId, snapshotId, mtime?.slice(0, 10) ?? "?", formatBytes(size), path + hit];
}
