// ws-archive checkpoint [PATH]
import type { Command } from "commander";
import type { ArchiveResult } from "../../index.js";
import { describeChanges } from "../../report/changes.js";
import { formatBytes, quote } from "../../report/text.js";
import { calls } from "../calls.js";
import { say } from "../output.js";
import { withExamples } from "../session.js";
import { numberOf } from "../units.js";
import { describeCounts } from "./archive.js";

export function addCheckpoint(program: Command): void {
  const command = program
    .command("checkpoint")
    .description("save the checkout that you are in, if it has changed")
    .argument("[path]", "any folder of a checkout (default: the current one)")
    .option("-m, --message <text>", "a note to find it by")
    .option("--id <id>", "the workspace's id (default: the folder's name and a random part)")
    .option("--agent", "act as an agent: no exclusions, nothing pinned")
    .action(calls("checkpoint", print));
  withExamples(command, [
    ["ws-archive checkpoint", "the checkout around this folder"],
    ["ws-archive checkpoint -m 'tests pass'", "with a note"],
  ]);
}

function print({ status, workspaceId, snapshotId, changes, counts, storedBytes }: ArchiveResult): void {
  const [name, number] = [["bold", quote(workspaceId)] as ["bold", string], numberOf(snapshotId)];
  if (status === "unchanged") say("No change in ", name, ` since snapshot ${number}.`);
  else {
    const what = changes ? describeChanges(changes) : describeCounts(counts, true);
    say(["green", `Checkpoint ${number} `], "of ", name, `: ${what} (${formatBytes(storedBytes)})`);
  }
}
