// ws-archive PATH...

import { resolve } from "node:path";
import type { Command } from "commander";
import type { ArchiveResult, Counts } from "../../index.js";
import { formatBytes, formatCount, plural, quote, quoteSome } from "../../report/text.js";
import { collect, flagsOf } from "../calls.js";
import { asFailure, type Failure, reportError, reportNotices, say, sayJson, sayTable, usageError } from "../output.js";
import { openSession, unarchiveWords, withExamples } from "../session.js";
import { numberOf } from "../units.js";

type Flags = { id?: string };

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
    .option("--if-changed", "with --keep: take none if nothing has changed since the last")
    .option("--plain", "allow a folder that is no git checkout")
    .option("--dry-run", "make the checks and show sizes by folder; change nothing")
    .option("--exclude <pattern>", "leave out ignored files that match (gitignore syntax; repeatable)", collect)
    .option("--full-history", "pack all history, to restore with no repository at hand")
    .option("-m, --message <text>", "a note to find the snapshot by")
    .option("--unlock", "archive a locked worktree; the lock is saved and comes back")
    .option("--delete-branch", "delete its branch too; a restore brings that back")
    .option("--background", "return once it is saved and the path is free; delete the files afterwards")
    .option("--agent", "act as an agent: no exclusions, nothing pinned, locked or in use")
    .action(run);
  withExamples(program, [
    ["ws-archive ../trees/login-fix", "archive one worktree"],
    ["ws-archive ../trees/* --dry-run", "see what each would take"],
    ["ws-archive . --keep -m 'before the rebase'", "a snapshot only"],
    ["ws-archive ../trees/api --exclude target/", "without its build output"],
  ]);
}

async function run(given: string[], flags: Flags, program: Command): Promise<void> {
  requireSensiblePaths(given, flags);
  // All are made absolute first: the working folder may be inside one of them.
  const paths = given.map((path) => (path === "" ? path : resolve(path)));
  const session = await openSession(program);
  const choices = flagsOf<"archive">(program);
  const results: Outcome[] = [];
  for (const path of paths) {
    try {
      const result = await session.call((archiver, options) => archiver.archive({ ...options, ...choices, path }));
      results.push(result);
      if (!session.json) print(result, program, paths.length > 1);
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
      `${done.length} of ${paths.length} ${choices.dryRun ? "can be archived" : "done"}; ${describeNet(netFreedBytes, choices.dryRun)}`,
    );
}

function requireSensiblePaths(paths: string[], flags: Flags): void {
  if (paths.length === 0) throw usageError("no path was given", "run ws-archive PATH, or ws-archive --help");
  if (flags.id !== undefined && paths.length > 1) throw usageError("--id names one workspace", "give one path with it");
}

function print(result: ArchiveResult, program: Command, isOneOfSeveral: boolean): void {
  const { status, workspaceId, snapshotId, counts, deletedBranches = [] } = result;
  const name: ["bold", string] = ["bold", quote(workspaceId)];
  if (status === "dry-run") printDryRun(result);
  else if (status === "already-archived") say(`${alreadyGone(result)} as `, name, `. ${wayBack(result, program)}`);
  else if (status === "unchanged") say("No change in ", name, ` since snapshot ${numberOf(snapshotId)}.`);
  else {
    const verb = status === "archived" ? "Archived " : "Took a snapshot of ";
    const work = describeCounts(counts, result.branch !== undefined);
    say(["green", verb], name, `: ${work}`, isOneOfSeveral ? `. ${describeSizes(result)}` : "");
    if (deletedBranches.length > 0) say(`Deleted the branch ${quoteSome(deletedBranches)}; a restore brings it back.`);
    if (!isOneOfSeveral) say(`${describeSizes(result)}. ${wayBack(result, program)}`);
  }
}

/** It says "Already archived" only where no later checkout can have been at the path. */
function alreadyGone({ notices }: ArchiveResult): string {
  const isUnknown = notices.some(({ code }) => code === "state-unknown");
  return isUnknown ? "Nothing is there now. An earlier checkout was archived" : "Already archived";
}

function describeSizes({ status, freedBytes, storedBytes, removing }: ArchiveResult): string {
  const freed = `${formatBytes(freedBytes)} ${removing ? "being freed" : "freed"}`;
  return `${status === "archived" ? freed : "Checkout kept"}, ${formatBytes(storedBytes)} stored`;
}

function wayBack({ status, workspaceId, snapshotId }: ArchiveResult, program: Command): string {
  if (status !== "captured") return `Restore with: ${unarchiveWords(program, workspaceId)}`;
  return `Go back with: ${unarchiveWords(program, workspaceId, "--snapshot", `${numberOf(snapshotId)}`, "--in-place")}`;
}

function printDryRun({ path, branch, counts, bytes, folders = [] }: ArchiveResult): void {
  const work = describeCounts(counts, branch !== undefined);
  say("Would archive ", ["bold", quote(path)], `: ${work}; ${formatBytes(bytes)} before compression`);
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

export function describeCounts({ commits, changed, untracked, ignored, files }: Counts, isCheckout = false): string {
  if (commits + changed + untracked + ignored === 0 && !isCheckout) return plural(files, "file");
  const work = [
    commits > 0 && plural(commits, "commit"),
    changed > 0 && `${formatCount(changed)} changed`,
    untracked > 0 && `${formatCount(untracked)} untracked`,
  ].filter(Boolean);
  return [work.join(", ") || "no changes", ignored > 0 && plural(ignored, "ignored file")].filter(Boolean).join(", ");
}

function describeNet(bytes: number, dryRun = false): string {
  if (dryRun) return `${formatBytes(bytes)} would be freed, less what the snapshots take`;
  return bytes < 0 ? `${formatBytes(-bytes)} more in use, net` : `${formatBytes(bytes)} freed, net`;
}
