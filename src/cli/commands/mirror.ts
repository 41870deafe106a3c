// ws-archive push [WORKSPACE], ws-archive pull [WORKSPACE]
import type { Command } from "commander";
import type { PullResult, PushResult } from "../../index.js";
import { formatBytes, plural, quote } from "../../report/text.js";
import { calls } from "../calls.js";
import { say } from "../output.js";
import { describeFiles, REMOTE_HELP } from "../remote.js";
import { withExamples } from "../session.js";

export function addPush(program: Command): void {
  const push = program
    .command("push")
    .description("copy snapshots to S3 storage or a folder")
    .argument("[workspace]", "an id or a path (default: all)")
    .option("--remote <url>", REMOTE_HELP)
    .option("--verify", "read every remote copy back, and send again those that differ")
    .option("--offload", "verify, then delete the local copies; ws-unarchive fetches them")
    .action(calls("push", printPushed));
  withExamples(push, [
    ["ws-archive push --remote s3://team/archives", "all that the remote lacks"],
    ["ws-archive push --remote /media/usb/archives", "to a USB disk or a synced folder"],
    ["ws-archive push login-fix-3f9a1c --offload", "to the config's remote, and free the disk"],
  ]);
}

function printPushed({
  remote,
  snapshots,
  uploadedLayers,
  uploadedBytes,
  freedBytes,
  verifiedOffloaded,
}: PushResult): void {
  const uploaded = snapshots.filter((snapshot) => snapshot.uploaded).length;
  const offloaded = snapshots.filter((snapshot) => snapshot.offloaded).length;
  if (uploadedBytes > 0)
    say(
      ["green", "Pushed "],
      `${describeFiles(uploaded, uploadedLayers)} to ${quote(remote)}: ${formatBytes(uploadedBytes)}`,
    );
  else if (snapshots.length > 0) say(`Up to date: ${plural(snapshots.length, "snapshot")} already in ${quote(remote)}`);
  else say("Nothing to push: no snapshot is on this disk");
  if (verifiedOffloaded > 0) say(["green", "Verified "], plural(verifiedOffloaded, "offloaded snapshot"));
  if (offloaded > 0) say(["green", "Offloaded "], `${plural(offloaded, "snapshot")}: ${formatBytes(freedBytes)} freed`);
}

export function addPull(program: Command): void {
  const pull = program
    .command("pull")
    .description("copy snapshots from S3 storage or a folder into the store")
    .argument("[workspace]", "an id, or the path that it was archived from (default: all)")
    .option("--remote <url>", REMOTE_HELP)
    .action(calls("pull", printPulled));
  withExamples(pull, [
    ["ws-archive pull --remote s3://team/archives", "all that the store lacks"],
    ["ws-archive pull login-fix-3f9a1c", "one workspace, from the config's remote"],
  ]);
}

function printPulled({ remote, snapshots, downloadedLayers, downloadedBytes }: PullResult): void {
  const downloaded = snapshots.filter((snapshot) => snapshot.downloaded).length;
  if (downloadedBytes > 0)
    say(
      ["green", "Pulled "],
      `${describeFiles(downloaded, downloadedLayers)} from ${quote(remote)}: ${formatBytes(downloadedBytes)}`,
    );
  else if (snapshots.length > 0) say(`Up to date: ${plural(snapshots.length, "snapshot")} already in the store`);
  else say(`Nothing to pull: ${quote(remote)} holds no snapshot`);
}
