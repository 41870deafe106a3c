// ws-unarchive WORKSPACE, and ws-unarchive --all

import { type Command, Option } from "commander";
import { expandHome } from "../../call/settings.js";
import type { Archiver, CallOptions, UnarchiveAllResult, UnarchiveResult } from "../../index.js";
import { formatCount, plural, quote } from "../../report/text.js";
import { addTo } from "../../system/lists.js";
import { collect } from "../calls.js";
import { asFailure, EXIT_CODES, reportNotices, say, usageError, warn } from "../output.js";
import { REMOTE_HELP, splitRemote } from "../remote.js";
import { runCall, unarchiveWords, withExamples } from "../session.js";
import { describeCounts } from "./archive.js";
import { printNames, printSalvage } from "./salvage.js";
import { printRefs } from "./undo.js";

interface Flags {
  snapshot?: string;
  to?: string;
  repo?: string;
  map?: string[];
  filesOnly?: boolean;
  partial?: boolean;
  inPlace?: boolean;
  all?: boolean;
  dryRun?: boolean;
  agent?: boolean;
  remote?: string | true;
}

export function defineUnarchive(program: Command): void {
  const all = new Option("--all", "every workspace that has no checkout on disk");
  const partial = new Option("--partial", "restore what is intact, and list what is not");
  program
    .description("Bring back an archived workspace as it was. Nothing is lost, and the snapshot stays.")
    .usage("WORKSPACE [options]")
    .argument("[workspace]", "an id, its path, folder name or branch, a snapshot file, or xum's archive-state folder")
    .option("--snapshot <id>", "its id, its number, or -1 for the newest (default: the last state)")
    .option("--in-place", "take a checkpoint of the checkout, then make it equal to the snapshot")
    .option("--to <dir>", "restore to another place")
    .option("--repo <dir>", "the repository, if it has moved")
    .option("--map <old=new>", "checkouts and repositories under OLD are now under NEW (repeatable)", collect)
    .addOption(all.conflicts(["snapshot", "to", "repo", "inPlace", "partial", "remote"]))
    .option("--files-only", "restore the files and leave git alone")
    .option("--remote [url]", `fetch it from ${REMOTE_HELP}`)
    .addOption(partial.conflicts(["inPlace", "dryRun"]))
    .option("--dry-run", "say what would be done, and change nothing")
    .option("--agent", "act as an agent, which chooses no snapshot and no place")
    .action(run);
  withExamples(program, [
    ["ws-unarchive login-fix", "by its folder's name"],
    ["ws-unarchive login-fix --to /tmp/look", "to another place"],
    ["ws-unarchive login-fix --snapshot 2 --in-place", "back to a checkpoint"],
    ["ws-unarchive login-fix --partial", "from a damaged snapshot"],
    ["ws-unarchive api --remote --repo ~/api", "from a remote, into a clone"],
    ["ws-unarchive --all --map /home/me=/Users/me", "all, on a new machine"],
  ]);
}

async function run(given: string | undefined, flags: Flags, command: Command): Promise<void> {
  const { snapshot, to, repo, filesOnly, inPlace, dryRun } = flags;
  const common = { map: parseMap(flags.map), filesOnly, origin: flags.agent ? ("agent" as const) : undefined };
  if (flags.all) {
    if (given !== undefined) throw usageError("--all takes no workspace", "leave out one of the two");
    const { failed } = await runCall(
      command,
      (archiver, call) => archiver.unarchiveAll({ ...call, ...common, dryRun }),
      printAll,
    );
    if (failed[0]) process.exitCode = EXIT_CODES[failed[0].kind];
    return;
  }
  const { workspace, remote } = splitRemote(flags.remote, given);
  if (workspace === undefined)
    throw usageError("no workspace was given", "run ws-unarchive WORKSPACE, or ws-unarchive --help");
  const options = { ...common, workspace, snapshot, to, repo };
  if (flags.partial && flags.remote)
    throw usageError("--partial reads only this store", "fetch the snapshot first with ws-archive pull");
  async function unarchive(archiver: Archiver, call: CallOptions): Promise<UnarchiveResult> {
    const id = flags.agent ? await idOf(archiver, options.workspace) : options.workspace;
    return archiver.unarchive({ ...call, ...options, workspace: id, inPlace, dryRun, remote });
  }
  if (flags.partial)
    await runCall(command, (archiver, call) => archiver.salvage({ ...call, ...options }), printSalvage);
  else
    await runCall(command, unarchive, (result) =>
      result.inPlace ? printInPlace(result, result.inPlace, command) : print(result),
    );
}

/** In the library an agent names only ids. In a shell it may know only the path that it archived. */
async function idOf(archiver: Archiver, workspace: string): Promise<string> {
  const found = await archiver.list({ workspace }).catch((error) => {
    if (asFailure(error).kind !== "not-found") throw error;
  });
  return found?.workspaces[0]?.id ?? workspace;
}

function parseMap(rules: string[] | undefined): Record<string, string> | undefined {
  const pairs = rules?.map((rule) => {
    // A path may hold an equals sign too, so one before an absolute path comes first.
    const [, old, to] = /^(.+?)=([/~].*)$/s.exec(rule) ?? /^(.+?)=(.+)$/s.exec(rule) ?? [];
    if (!old || !to)
      throw usageError(`--map ${quote(rule)} is not OLD=NEW`, "give two folders, as in --map /home/me=/Users/me");
    return [old, to].map(expandHome);
  });
  return pairs && Object.fromEntries(pairs);
}

function print(result: UnarchiveResult): void {
  const { status, workspaceId, paths, checkouts, counts } = result;
  const [id, places] = [quote(workspaceId), paths.map(quote).join(", ")];
  const branch = checkouts[0]?.branch;
  const on = branch === undefined ? "" : ` on branch ${quote(branch)}`;
  if (status === "already-restored") say("Already restored: ", ["bold", id], ` is at ${places}`);
  else if (status === "dry-run") say("Would restore ", ["bold", id], ` to ${places}`);
  else say(["green", "Restored "], ["bold", id], ` to ${places}${on}`, counts ? `: ${describeCounts(counts)}` : "");
}

function printInPlace(
  { workspaceId, snapshotId, path }: UnarchiveResult,
  changes: NonNullable<UnarchiveResult["inPlace"]>,
  command: Command,
): void {
  const { added, replaced, removed, gitState, undoSnapshotId } = changes;
  const counts = Object.entries({ added, replaced, removed }).filter(([, { length }]) => length > 0);
  const parts = counts
    .map(([what, { length }]) => `${formatCount(length)} ${what}`)
    .concat(gitState ? "git state" : []);
  const summary = `back to snapshot ${snapshotId}: ${parts.join(", ") || "only folders' modes and times"}`;
  if (undoSnapshotId === undefined) {
    printNames(["green", "add      "], added);
    printNames(["yellow", "replace  "], replaced);
    printNames(["red", "remove   "], removed);
    say(`Would take ${quote(path)} ${summary}`);
  } else say(["green", "Took "], ["bold", quote(workspaceId)], ` ${summary}`);
  printRefs(changes, undoSnapshotId === undefined);
  if (undoSnapshotId !== undefined)
    say(`Undo with: ${unarchiveWords(command, workspaceId, "--snapshot", undoSnapshotId, "--in-place")}`);
}

function printAll({ restored, failed, present }: UnarchiveAllResult): void {
  for (const result of restored) {
    print(result);
    reportNotices(result.notices);
  }
  // A missing repository stops all of its worktrees, and is reported once.
  const byCause = new Map<string, typeof failed>();
  for (const failure of failed) addTo(byCause, `${failure.message} ${failure.hint}`, failure);
  for (const alike of byCause.values()) {
    const { message, hint } = alike[0] as (typeof failed)[0];
    warn(["red", "error: "], `${alike.map(({ workspaceId }) => quote(workspaceId)).join(", ")}: ${message}`);
    warn(["cyan", "hint: "], hint);
  }
  const verb = restored[0]?.status === "dry-run" ? "to restore" : "restored";
  say(
    `${plural(restored.length, "workspace")} ${verb}, ${formatCount(failed.length)} failed, ${formatCount(present.length)} already on disk`,
  );
}
