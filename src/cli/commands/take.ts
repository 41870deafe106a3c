// The commands that take something out of one snapshot: cat, diff, extract, fetch and export.
import type { Command } from "commander";
import type { DiffFile, DiffResult, ExportResult, ExtractResult, FetchResult } from "../../index.js";
import { formatBytes, formatCount, plural, quote } from "../../report/text.js";
import { calls, collect, withSnapshotArgument } from "../calls.js";
import { printContent } from "../content.js";
import { say, sayTable } from "../output.js";
import { withExamples } from "../session.js";

export function addCat(program: Command): void {
  const command: Command = withSnapshotArgument(program.command("cat"))
    .description("print one file of a snapshot")
    .argument("<file>", "a path from the workspace's top folder")
    .option("--staged", "the version in git's index")
    .option("--commit <rev>", "the version in a commit, such as HEAD~2 or an id from show")
    .action(() => printContent(command, "cat"));
  withExamples(command, [
    ["ws-archive cat login-fix-3f9a1c .env", "as it was on disk"],
    ["ws-archive cat login-fix-3f9a1c src/app.ts --commit HEAD~1", "as it was a commit earlier"],
  ]);
}

export function addDiff(program: Command): void {
  const command: Command = withSnapshotArgument(program.command("diff"))
    .description("print a snapshot's uncommitted work as a patch that git apply takes")
    .option("--base", "all the work, committed or not: start from the merge base with the remote's default branch")
    .option("--against <other>", "start from another snapshot, workspace or folder, and not from HEAD")
    .option("--checkout <dir>", "the patch of this submodule, nested checkout or further root")
    .option("--stat", "only count the lines in each file")
    .action(() => (command.opts().stat ? calls("diff", printStat).call(command) : printContent(command, "diff")));
  withExamples(command, [
    ["ws-archive diff login-fix-3f9a1c | git apply", "bring the work into this checkout"],
    ["ws-archive diff login-fix-3f9a1c --base", "its commits too, as one patch"],
    ["ws-archive diff login-fix-3f9a1c --against 1 --stat", "what changed since its first snapshot"],
  ]);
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

export function addExtract(program: Command): void {
  const command = withSnapshotArgument(program.command("extract"))
    .description("copy files out of a snapshot; nothing is overwritten")
    .argument("<pattern...>", "which files, in gitignore syntax")
    .requiredOption("--to <dir>", "the folder to put them in, under the paths that they had")
    .action(calls("extract", printExtracted));
  withExamples(command, [
    ["ws-archive extract login-fix-3f9a1c db/migrations/ --to .", "a folder, into this checkout"],
    ["ws-archive extract login-fix-3f9a1c '*.png' --to shots", "by name, wherever they were"],
  ]);
}

function printExtracted({ to, files, bytes, existing }: ExtractResult): void {
  const same = existing > 0 ? `; ${formatCount(existing)} already there` : "";
  say(["green", "Extracted "], `${plural(files, "file")} (${formatBytes(bytes)}) to ${quote(to)}${same}`);
}

export function addFetch(program: Command): void {
  const command = withSnapshotArgument(program.command("fetch"))
    .description("bring a snapshot's commits back as a branch, with no checkout")
    .option("--repo <dir>", "the repository (default: the one it came from, else the current one)")
    .option("--branch <name>", "the new branch (default: the archived one); no branch is ever moved")
    .action(calls("fetch", printFetched));
  withExamples(command, [
    ["ws-archive fetch login-fix", "under its old name"],
    ["ws-archive fetch login-fix --branch rescued", "under another"],
  ]);
}

function printFetched({ status, branch, tip, repository }: FetchResult): void {
  const lead = status === "fetched" ? "Fetched " : "Already there: ";
  say(["green", lead], ["bold", quote(branch)], ` at ${tip.slice(0, 12)} in ${quote(repository)}`);
}

export function addExport(program: Command): void {
  const command = withSnapshotArgument(program.command("export"))
    .description("write one snapshot file that needs nothing else from the store")
    .requiredOption("--to <file>", "the file to make; nothing is overwritten")
    .option("--recipient <key>", "encrypt to this public key instead of yours (repeatable)", collect)
    .action(calls("export", printExported));
  withExamples(command, [
    ["ws-archive export login-fix-3f9a1c --to fix.tar.zst.age", "for your own key"],
    ["ws-archive export login-fix-3f9a1c --to fix.tar.zst.age --recipient age1...", "for a colleague's"],
  ]);
}

function printExported({ workspaceId, snapshotId, file, bytes, bases }: ExportResult): void {
  say(["green", "Exported "], ["bold", quote(workspaceId)], ` ${snapshotId} to ${quote(file)} (${formatBytes(bytes)})`);
  if (bases.length === 0) return;
  const commits = [...new Set(bases)].map((base) => base.slice(0, 12)).join(", ");
  say(`Its files need only the key. Its git state needs a clone that has ${commits}.`);
}
