// ws-unarchive WORKSPACE
import type { Command } from "commander";
import type { UnarchiveResult } from "../../index.js";
import { quote } from "../../report/text.js";
import { say, usageError } from "../output.js";
import { REMOTE_HELP, splitRemote } from "../remote.js";
import { runCall, withCommonOptions, withExamples } from "../session.js";
import { describeCounts } from "./archive.js";
import { printSalvage } from "./salvage.js";

interface Flags {
  snapshot?: string;
  to?: string;
  repo?: string;
  filesOnly?: boolean;
  partial?: boolean;
  remote?: string | true;
}

export function defineUnarchive(program: Command): void {
  program
    .description("Bring back an archived workspace as it was. Nothing is overwritten, and the snapshot stays.")
    .usage("WORKSPACE [options]")
    .argument(
      "[workspace]",
      "an id, the path that it was archived from, a snapshot file, or xum's archive-state folder",
    )
    .option("--snapshot <id>", "this snapshot, by its id or a prefix (default: the newest)")
    .option("--to <dir>", "restore to another place")
    .option("--repo <dir>", "the repository, if it has moved")
    .option("--files-only", "restore the files and leave git alone")
    .option("--remote [url]", `fetch it from ${REMOTE_HELP}`)
    .option("--partial", "save what is intact of a damaged snapshot, and list what is not")
    .action(run);
  withExamples(withCommonOptions(program), [
    ["ws-unarchive ../trees/login-fix", "by the path it had"],
    ["ws-unarchive login-fix-3f9a1c --to /tmp/look", "by id, to another place"],
    ["ws-unarchive login-fix-3f9a1c --snapshot 2", "an older snapshot"],
    ["ws-unarchive login-fix-3f9a1c --partial --to /tmp/rest", "from a damaged snapshot"],
    ["ws-unarchive api-07c2e1 --remote --repo ~/api", "on another machine, into its clone"],
    ["ws-unarchive ID/archive-state --to back", "a patch snapshot that xum took"],
  ]);
}

async function run(given: string | undefined, flags: Flags, command: Command): Promise<void> {
  const { snapshot, to, repo, filesOnly, partial } = flags;
  const { workspace, remote } = splitRemote(flags.remote, given);
  if (workspace === undefined)
    throw usageError("no workspace was given", "run ws-unarchive WORKSPACE, or ws-unarchive --help");
  if (partial) {
    if (repo !== undefined) throw usageError("--partial uses no repository", "leave out --repo");
    if (flags.remote)
      throw usageError("--partial reads only this store", "fetch the snapshot first with ws-archive pull");
    await runCall(
      command,
      (archiver, options) => archiver.salvage({ ...options, workspace, snapshot, to }),
      printSalvage,
    );
    return;
  }
  await runCall(
    command,
    (archiver, options) => archiver.unarchive({ ...options, workspace, snapshot, to, repo, filesOnly, remote }),
    print,
  );
}

function print({ status, workspaceId, paths, checkouts, counts }: UnarchiveResult): void {
  const places = paths.map(quote).join(", ");
  if (status === "already-restored") {
    say("Already restored: ", ["bold", quote(workspaceId)], ` is at ${places}`);
    return;
  }
  const branch = checkouts[0]?.branch;
  const on = branch === undefined ? "" : ` on branch ${quote(branch)}`;
  say(
    ["green", "Restored "],
    ["bold", quote(workspaceId)],
    ` to ${places}${on}`,
    counts ? `: ${describeCounts(counts)}` : "",
  );
}
