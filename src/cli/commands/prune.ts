// ws-archive prune
import type { Command } from "commander";
import type { PruneResult, SparedSnapshot } from "../../index.js";
import { plural, quoteSome } from "../../report/text.js";
import { runDeletion, withDeletionOptions } from "../deletion.js";
import { say } from "../output.js";
import { withExamples } from "../session.js";
import { parseAge, parseCount, parseSize } from "../units.js";

interface Flags {
  olderThan?: number;
  keepLast?: number;
  maxSize?: number;
}

const REASONS: Record<SparedSnapshot["reason"], string> = {
  pinned: "pinned",
  busy: "an operation was interrupted",
  unreadable: "unreadable",
  "never-restored": "not known to have been restored",
  newest: "the newest, with no checkout on disk",
  "last-of-checkout": "the last of a checkout that has gone",
  "successor-unreadable": "a later snapshot does not read back",
};

export function addPrune(program: Command): void {
  const prune = program
    .command("prune")
    .description("delete old snapshots, but never the only copy of any work")
    .option("--older-than <age>", "take only snapshots at least this old, such as 30d", parseAge)
    .option("--keep-last <count>", "leave each workspace this many of its newest", parseCount)
    .option("--max-size <size>", "take the oldest first, until the store fits in this, such as 20GB", parseSize)
    .action(({ olderThan: olderThanMs, keepLast, maxSize: maxBytes }: Flags, command: Command) =>
      runDeletion(
        command,
        (archiver, options) => archiver.prune({ ...options, olderThanMs, keepLast, maxBytes }),
        printSpared,
      ),
    );
  withExamples(withDeletionOptions(prune), [
    ["ws-archive prune --older-than 30d --dry-run", "see what would go"],
    ["ws-archive prune --older-than 30d --keep-last 3", "a snapshot goes only if both rules let it"],
    ["ws-archive prune --max-size 20GB --yes", "in a script"],
  ]);
}

function printSpared({ spared }: PruneResult): void {
  for (const [reason, words] of Object.entries(REASONS)) {
    const ids = spared.filter((snapshot) => snapshot.reason === reason).map(({ workspaceId }) => workspaceId);
    if (ids.length > 0) say(`Kept ${plural(ids.length, "snapshot")} of ${quoteSome([...new Set(ids)])}: ${words}`);
  }
}
