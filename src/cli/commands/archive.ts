// ws-archive PATH...
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import type { Command } from "commander";
import type { ArchiveResult, Counts } from "../../index.js";
import { nearest } from "../../report/near.js";
import { formatBytes, formatCount, plural, quote, shellWord } from "../../report/text.js";
import { asFailure, type Failure, reportError, reportNotices, say, sayJson, sayTable, usageError } from "../output.js";
import { openSession, withCommonOptions, withExamples } from "../session.js";

interface Flags {
  id?: string;
  keep?: boolean;
  plain?: boolean;
  dryRun?: boolean;
  exclude?: string[];
  fullHistory?: boolean;
  message?: string;
  store?: string;
  identity?: string;
}

type Outcome = ArchiveResult | { status: "failed"; path: string; error: Failure };

const MOST_FOLDERS = 20;

export function defineArchive(program: Command): void {
  program
    .description(
      "Save all of a git worktree in an encrypted snapshot, and remove the checkout.\nws-unarchive brings it back.",
    )
    .usage("PATH... [options]\n       ws-archive COMMAND [options]")
    .argument("[path...]", "the top folder of a checkout; write ./NAME for one named like a command")
    .option("--id <id>", "the workspace's id (default: the folder's name and a random part)")
    .option("--keep", "take a snapshot and leave the checkout")
    .option("--plain", "allow a folder that is no git checkout")
    .option("--dry-run", "make the checks and show sizes by folder; change nothing")
    .option("--exclude <pattern>", "leave out ignored files that match (gitignore syntax; repeatable)", collect)
    .option("--full-history", "pack all history, to restore with no repository at hand")
    .option("-m, --message <text>", "a note to find the snapshot by")
    .helpCommand(true)
    .action(run);
  withExamples(withCommonOptions(program), [
    ["ws-archive ../trees/login-fix", "archive one worktree"],
    ["ws-archive ../trees/* --dry-run", "see what each would take"],
    ["ws-archive . --keep -m 'before the rebase'", "a snapshot only"],
    ["ws-archive ../trees/api --exclude target/", "without its build output"],
  ]);
}

function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

async function run(given: string[], flags: Flags, program: Command): Promise<void> {
  requireSensiblePaths(given, flags, program);
  // All are made absolute first: the working folder may be inside one of them.
  const paths = given.map((path) => (path === "" ? path : resolve(path)));
  const session = await openSession(program);
  const { id: workspaceId, keep, plain, dryRun, exclude, fullHistory, message } = flags;
  const results: Outcome[] = [];
  for (const path of paths) {
    try {
      const choices = { path, workspaceId, keep, plain, dryRun, exclude, fullHistory, message };
      const result = await session.call((archiver, options) => archiver.archive({ ...options, ...choices }));
      results.push(result);
      if (!session.json) print(result, flags, paths.length > 1);
      reportNotices(result.notices);
    } catch (error) {
      results.push({ status: "failed", path, error: asFailure(error) });
      if (!session.json && paths.length > 1) say(["red", "Failed "], quote(path));
      reportError(error, false);
      if (session.signal.aborted) break;
    }
  }
  const done = results.filter((result) => result.status !== "failed");
  const netFreedBytes = done.reduce((sum, { freedBytes, storedBytes }) => sum + freedBytes - storedBytes, 0);
  if (session.json) sayJson({ results, netFreedBytes });
  else if (paths.length > 1)
    say(
      `${done.length} of ${paths.length} ${dryRun ? "can be archived" : "done"}; ${describeNet(netFreedBytes, dryRun)}`,
    );
}

function requireSensiblePaths(paths: string[], flags: Flags, program: Command): void {
  const [first] = paths;
  if (first === undefined) throw usageError("no path was given", "run ws-archive PATH, or ws-archive --help");
  if (flags.id !== undefined && paths.length > 1) throw usageError("--id names one workspace", "give one path with it");
  // A mistyped command must not archive the paths that follow it.
  if (first.includes("/") || first === "" || existsSync(first)) return;
  const [meant] = nearest(
    first,
    program.commands.map((command) => command.name()),
  );
  if (meant)
    throw usageError(
      `${quote(first)} is neither a command nor a folder`,
      `did you mean ws-archive ${meant}? For a path, write ./${shellWord(first)}`,
    );
}

function print(result: ArchiveResult, flags: Flags, isOneOfSeveral: boolean): void {
  const { status, workspaceId, counts, freedBytes, storedBytes } = result;
  if (status === "dry-run") {
    printDryRun(result);
    return;
  }
  const where = (["store", "identity"] as const).flatMap((name) =>
    flags[name] === undefined ? [] : [`--${name}`, flags[name]],
  );
  const words = workspaceId.startsWith("-") ? [...where, "--", workspaceId] : [workspaceId, ...where];
  const restore = `Restore with: ws-unarchive ${words.map(shellWord).join(" ")}`;
  if (status === "already-archived") {
    say("Already archived as ", ["bold", quote(workspaceId)], `. ${restore}`);
    return;
  }
  const verb = status === "archived" ? "Archived " : "Took a snapshot of ";
  const sizes = `${status === "archived" ? `${formatBytes(freedBytes)} freed` : "Checkout kept"}, ${formatBytes(storedBytes)} stored`;
  say(["green", verb], ["bold", quote(workspaceId)], `: ${describeCounts(counts)}`, isOneOfSeveral ? `. ${sizes}` : "");
  if (!isOneOfSeveral) say(`${sizes}. ${restore}`);
}

function printDryRun({ path, counts, bytes, folders = [] }: ArchiveResult): void {
  say("Would archive ", ["bold", quote(path)], `: ${describeCounts(counts)}; ${formatBytes(bytes)} before compression`);
  const rows = folders
    .slice(0, MOST_FOLDERS)
    .map((folder) => [
      formatBytes(folder.bytes),
      formatBytes(folder.ignoredBytes),
      formatCount(folder.files),
      quote(folder.path),
    ]);
  sayTable(["SIZE", "IGNORED", "FILES", "FOLDER"], rows, ["SIZE", "IGNORED", "FILES"]);
  if (folders.length > MOST_FOLDERS)
    say(`and ${plural(folders.length - MOST_FOLDERS, "smaller folder")}; --json has them all`);
}

export function describeCounts({ commits, changed, untracked, ignored, files }: Counts): string {
  if (commits + changed + untracked + ignored === 0) return plural(files, "file");
  return `${plural(commits, "commit")}, ${formatCount(changed)} changed, ${formatCount(untracked)} untracked, ${plural(ignored, "ignored file")}`;
}

function describeNet(bytes: number, dryRun = false): string {
  if (dryRun) return `${formatBytes(bytes)} would be freed, less what the snapshots take`;
  return bytes < 0 ? `${formatBytes(-bytes)} more in use, net` : `${formatBytes(bytes)} freed, net`;
}
