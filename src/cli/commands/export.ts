// ws-archive export WORKSPACE --to FILE

import type { Command } from "commander";
import type { ExportResult } from "../../index.js";
import { formatBytes, quote } from "../../report/text.js";
import { calls, collect } from "../calls.js";
import { say } from "../output.js";
import { withExamples } from "../session.js";

export function addExport(program: Command): void {
  const command = program
    .command("export")
    .description("write one snapshot file that needs nothing else from the store")
    .argument("<workspace>", "an id, a path or a snapshot file")
    .requiredOption("--to <file>", "the file to make; nothing is overwritten")
    .option("--snapshot <id>", "this snapshot: its id, its number, or -1 for the newest (default: the last)")
    .option("--recipient <key>", "encrypt to this public key instead of yours (repeatable)", collect)
    .action(calls("export", print));
  withExamples(command, [
    ["ws-archive export login-fix-3f9a1c --to fix.tar.zst.age", "for your own key"],
    ["ws-archive export login-fix-3f9a1c --to fix.tar.zst.age --recipient age1...", "for a colleague's"],
  ]);
}

function print({ workspaceId, snapshotId, file, bytes, bases }: ExportResult): void {
  say(["green", "Exported "], ["bold", quote(workspaceId)], ` ${snapshotId} to ${quote(file)} (${formatBytes(bytes)})`);
  if (bases.length === 0) return;
  const commits = [...new Set(bases)].map((base) => base.slice(0, 12)).join(", ");
  say(`Its files need only the key. Its git state needs a clone that has ${commits}.`);
}
