// ws-archive slim [WORKSPACE...]

import type { Command } from "commander";
import type { SlimResult } from "../../index.js";
import { formatBytes, formatCount, plural } from "../../report/text.js";
import { collect, optionsOf } from "../calls.js";
import { runConfirmed } from "../confirm.js";
import { askBefore, printSpared, withDeletionOptions } from "../deletion.js";
import { say, sayTable, sayWrapped, warn } from "../output.js";
import { withExamples } from "../session.js";
import { formatAge, parseAge } from "../units.js";

const REASONS: Record<SlimResult["spared"][number]["reason"], string> = {
  pinned: "pinned",
  busy: "an operation is unfinished",
  checkpoint: "the checkout is still on disk",
  offloaded: "offloaded",
  unreadable: "unreadable",
  "no-space": "no room for a copy",
};

export function addSlim(program: Command): void {
  const slim = program
    .command("slim")
    .description("drop installed packages and caches from snapshots, and keep all work")
    .argument("[workspace...]", "ids or paths (default: all)")
    .option("--older-than <age>", "only snapshots at least this old, such as 30d", parseAge)
    .option("--exclude <pattern>", "also drop ignored files that match (repeatable)", collect)
    .action(run);
  withExamples(withDeletionOptions(slim), [
    ["ws-archive slim --older-than 30d --dry-run", "see what would go"],
    ["ws-archive slim login-fix-3f9a1c", "one workspace, after asking"],
    ["ws-archive slim --exclude dist/", "build output too, on your word"],
  ]);
}

async function run(this: Command): Promise<void> {
  const rules = optionsOf<"slim">(this);
  await runConfirmed<SlimResult>(this, {
    use: (archiver, options, only) => archiver.slim({ ...rules, ...options, only }),
    async ask(plan, signal) {
      printList(plan, warn);
      if (plan.snapshots.length > 0) await askBefore(summarise(plan), signal);
    },
    print(result, wasShown) {
      if (!wasShown) printList(result, say);
      if (result.snapshots.length === 0) say("Nothing to slim.");
      else if (rules.dryRun) sayWrapped(`Would drop ${summarise(result)}`);
      else sayWrapped(`Dropped ${summarise(result)}; ${formatBytes(result.freedBytes)} freed`);
      printSpared(result.spared, REASONS);
    },
  });
}

function printList({ snapshots }: SlimResult, print: typeof say): void {
  const rows = snapshots.map(({ workspaceId, snapshotId, createdAt, folders, files, bytes }) => [
    workspaceId,
    snapshotId,
    formatAge(createdAt),
    formatCount(files),
    formatBytes(bytes),
    // A monorepo has hundreds of folders with a few names.
    (folders.length > 3 ? [...new Set(folders.map((folder) => folder.split("/").at(-1)))] : folders).join(", "),
  ]);
  const heading = ["WORKSPACE", "SNAPSHOT", "AGE", "FILES", "SIZE", "FOLDER"];
  if (rows.length > 0) sayTable(heading, rows, ["AGE", "FILES", "SIZE"], print);
}

function summarise({ snapshots }: SlimResult): string {
  const bytes = snapshots.reduce((sum, snapshot) => sum + snapshot.bytes, 0);
  const files = snapshots.reduce((sum, snapshot) => sum + snapshot.files, 0);
  return `${plural(files, "file")} (${formatBytes(bytes)} when unpacked) from ${plural(snapshots.length, "snapshot")}`;
}
