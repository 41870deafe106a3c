// What forget, prune and slim share: show what goes, ask, and delete no more than was shown.
import type { Command } from "commander";
import type { Archiver, DeletedSnapshot, DeletionOptions, DeletionResult } from "../index.js";
import { formatBytes, plural, quoteSome } from "../report/text.js";
import { confirm, requireTerminal, runConfirmed } from "./confirm.js";
import { say, sayTable, sayWrapped, warn } from "./output.js";
import { describeFiles } from "./remote.js";
import { formatAge, headline } from "./units.js";
import { listWork } from "./work.js";

export function withDeletionOptions(command: Command): Command {
  return command.option("--dry-run", "show what would go; delete nothing").option("-y, --yes", "do not ask");
}

/** Prints the result, and then what `printMore` adds. */
export async function runDeletion<R extends DeletionResult>(
  command: Command,
  use: (archiver: Archiver, options: DeletionOptions) => Promise<R>,
  printMore?: (result: R) => void,
): Promise<void> {
  await runConfirmed<R>(command, {
    use: (archiver, options, only) => use(archiver, { ...options, only }),
    async ask(plan, signal) {
      printList(plan, warn);
      if (!isEmpty(plan)) await askBefore(summarise(plan), signal);
    },
    print(result, wasShown) {
      if (!wasShown) printList(result, say);
      if (isEmpty(result)) say("Nothing to delete.");
      else say(command.opts().dryRun ? "Would delete " : ["green", "Deleted "], summarise(result));
      printMore?.(result);
    },
  });
}

/** One line for each reason, in the order of `reasons`, which has the words for them. */
export function printSpared(spared: { workspaceId: string; reason: string }[], reasons: Record<string, string>): void {
  for (const [reason, words] of Object.entries(reasons)) {
    const ids = spared.filter((snapshot) => snapshot.reason === reason).map(({ workspaceId }) => workspaceId);
    if (ids.length > 0)
      sayWrapped(`Kept ${plural(ids.length, "snapshot")} of ${quoteSome([...new Set(ids)])}: ${words}`);
  }
}

/** Returns only if a person agrees to the deletion of `what`. */
export async function askBefore(what: string, signal: AbortSignal): Promise<void> {
  requireTerminal(`deleting ${what}`);
  await confirm(`Delete ${what} for good?`, "nothing was deleted", signal);
}

function printList({ snapshots }: DeletionResult, print: typeof say): void {
  if (snapshots.length === 0) return;
  const rows = snapshots.map((snapshot) => [
    snapshot.workspaceId,
    snapshot.snapshotId,
    snapshot.branch ?? "-",
    formatAge(snapshot.createdAt),
    formatBytes(snapshot.bytes),
    describeLoss(snapshot),
    headline(snapshot.message),
  ]);
  sayTable(["WORKSPACE", "SNAPSHOT", "BRANCH", "AGE", "SIZE", "GOES WITH IT", "MESSAGE"], rows, ["AGE", "SIZE"], print);
}

function describeLoss({ onlyCopy, holds, earlierVersions }: DeletedSnapshot): string {
  if (onlyCopy) return holds ? `THE ONLY COPY of ${listWork(holds)}` : "unknown: it does not open";
  return earlierVersions ? `earlier version of ${listWork(earlierVersions)}` : "nothing";
}

function summarise({ snapshots, layers, freedBytes }: DeletionResult): string {
  return `${describeFiles(snapshots.length, layers.length)} (${formatBytes(freedBytes)})`;
}

function isEmpty({ snapshots, layers }: DeletionResult): boolean {
  return snapshots.length + layers.length === 0;
}
