// ws-archive pull [WORKSPACE]

import type { Command } from "commander";
import type { PullResult } from "../../index.js";
import { formatBytes, plural, quote } from "../../report/text.js";
import { calls } from "../calls.js";
import { say } from "../output.js";
import { describeFiles, REMOTE_HELP } from "../remote.js";
import { withExamples } from "../session.js";

export function addPull(program: Command): void {
  const pull = program
    .command("pull")
    .description("copy snapshots from S3 storage or a folder into the store")
    .argument("[workspace]", "an id, or the path that it was archived from (default: all)")
    .option("--remote <url>", REMOTE_HELP)
    .action(calls("pull", print));
  withExamples(pull, [
    ["ws-archive pull --remote s3://team/archives", "all that the store lacks"],
    ["ws-archive pull login-fix-3f9a1c", "one workspace, from the config's remote"],
  ]);
}

function print({ remote, snapshots, downloadedLayers, downloadedBytes }: PullResult): void {
  const downloaded = snapshots.filter((snapshot) => snapshot.downloaded).length;
  if (downloadedBytes > 0)
    say(
      ["green", "Pulled "],
      `${describeFiles(downloaded, downloadedLayers)} from ${quote(remote)}: ${formatBytes(downloadedBytes)}`,
    );
  else if (snapshots.length > 0) say(`Up to date: ${plural(snapshots.length, "snapshot")} already in the store`);
  else say(`Nothing to pull: ${quote(remote)} holds no snapshot`);
}
