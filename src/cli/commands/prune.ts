// ws-archive prune, ws-archive forget WORKSPACE...
import type { Command } from "commander";
import type { PruneResult, SparedSnapshot } from "../../index.js";
import { formatBytes, plural, quote } from "../../report/text.js";
import { optionsOf } from "../calls.js";
import { printSpared, runDeletion, withDeletionOptions } from "../deletion.js";
import { sayWrapped } from "../output.js";
import { withExamples } from "../session.js";
import { parseAge, parseCount, parseSize } from "../units.js";
import { listWork } from "../work.js";

const REASONS: Record<SparedSnapshot["reason"], string> = {
  pinned: "pinned",
  busy: "an operation is unfinished",
  unreadable: "unreadable",
  "never-restored": "not known to have been restored",
  newest: "the newest, with no checkout on disk",
  "last-of-checkout": "the last of a checkout that has gone",
  "unique-work": "some of the work is nowhere else",
  successor: "it takes the place of an older one",
  "others-stay": "the last, which never goes before the older ones",
  "successor-unreadable": "a later snapshot does not read back",
};

export function addPrune(program: Command): void {
  const prune: Command = program
    .command("prune")
    .description("delete old snapshots; earlier versions of a file may go, but never the last of what was deleted")
    .argument("[workspace...]", "ids or paths (default: all)")
    .option("--thin", "leave all checkpoints of the last day, one an hour for a week, then one a day")
    .option("--older-than <age>", "take only snapshots at least this old, such as 30d", parseAge)
    .option("--keep-last <count>", "leave each workspace this many of its newest", parseCount)
    .option("--max-size <size>", "take the oldest first, until the store fits in this, such as 20GB", parseSize)
    .option("--no-work", "take snapshots that hold no work; a workspace's last only if all its others go too")
    .action(() => {
      const { work, ...rules } = { work: true, ...optionsOf<"prune">(prune) };
      return runDeletion(
        prune,
        (archiver, options) => archiver.prune({ ...rules, noWork: !work, ...options }),
        printRest,
      );
    });
  withExamples(withDeletionOptions(prune), [
    ["ws-archive prune --thin --dry-run", "see which checkpoints would go"],
    ["ws-archive prune --older-than 30d --keep-last 3", "only what both rules let go"],
    ["ws-archive prune . --keep-last 20 --yes", "this checkout's checkpoints"],
    ["ws-archive prune --no-work", "all that was clean and merged"],
  ]);
}

function printRest({ status, spared, repacked }: PruneResult): void {
  const [layers, bytes] = [plural(repacked.layers, "shared layer"), formatBytes(repacked.freedBytes)];
  const line =
    status === "dry-run" ? `Would repack ${layers}, and free about ${bytes}` : `Repacked ${layers} (${bytes} freed)`;
  if (repacked.layers > 0) sayWrapped(line);
  const isHolder = ({ reason, holds }: SparedSnapshot): boolean =>
    !!holds && /^(unique-work|last-of-checkout)$/.test(reason);
  printSpared(
    spared.filter((snapshot) => !isHolder(snapshot)),
    REASONS,
  );
  for (const { workspaceId, snapshotId, holds } of spared.filter(isHolder))
    if (holds) sayWrapped(`Kept ${snapshotId} of ${quote(workspaceId)}: the last to hold ${listWork(holds)}`);
}

export function addForget(program: Command): void {
  const forget: Command = program
    .command("forget")
    .description("delete a workspace's snapshots for good, even the only copy")
    .argument("<workspace...>", "ids or paths")
    .option("--snapshot <id>", "only this snapshot: its id, its number, or -1 for the newest")
    .action(() =>
      runDeletion(forget, (archiver, options) => archiver.forget({ ...optionsOf<"forget">(forget), ...options })),
    );
  withExamples(withDeletionOptions(forget), [
    ["ws-archive forget login-fix-3f9a1c", "all of its snapshots, after asking"],
    ["ws-archive forget login-fix-3f9a1c api-77d0e2", "a bad name deletes nothing"],
    ["ws-archive forget login-fix-3f9a1c --snapshot 2", "only one snapshot"],
  ]);
}
