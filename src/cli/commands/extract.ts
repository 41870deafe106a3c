// ws-archive extract WORKSPACE PATTERN... --to DIR

import type { Command } from "commander";
import type { ExtractResult } from "../../index.js";
import { formatBytes, formatCount, plural, quote } from "../../report/text.js";
import { calls } from "../calls.js";
import { withSnapshotArgument } from "../content.js";
import { say } from "../output.js";
import { withExamples } from "../session.js";

export function addExtract(program: Command): void {
  const command = withSnapshotArgument(program.command("extract"))
    .description("copy files out of a snapshot; nothing is overwritten")
    .argument("<pattern...>", "which files, in gitignore syntax")
    .requiredOption("--to <dir>", "the folder to put them in, under the paths that they had")
    .action(calls("extract", print));
  withExamples(command, [
    ["ws-archive extract login-fix-3f9a1c db/migrations/ --to .", "a folder, into this checkout"],
    ["ws-archive extract login-fix-3f9a1c '*.png' --to shots", "by name, wherever they were"],
  ]);
}

function print({ to, files, bytes, existing }: ExtractResult): void {
  const same = existing > 0 ? `; ${formatCount(existing)} already there` : "";
  say(["green", "Extracted "], `${plural(files, "file")} (${formatBytes(bytes)}) to ${quote(to)}${same}`);
}
