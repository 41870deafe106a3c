// ws-archive list [WORKSPACE]
import type { Command } from "commander";
import type { ListedSnapshot, ListedWorkspace, ListResult } from "../../index.js";
import { formatBytes, plural, quote } from "../../report/text.js";
import { say, sayTable } from "../output.js";
import { REMOTE_HELP, splitRemote } from "../remote.js";
import { runCall, withCommonOptions, withExamples } from "../session.js";
import { formatAge, headline } from "../units.js";
import { printRemote, printRemoteHistory } from "./list-remote.js";

const NUMBERS = ["AGE", "OWN", "SHARED"];
const SHARED_COLUMNS = ["BRANCH", "AGE", "OWN", "SHARED", "ORIGIN"];
const FATES: Record<ListedSnapshot["fate"], string> = {
  kept: "kept",
  removed: "archived",
  restored: "restored",
  unknown: "unknown",
};

export function addList(program: Command): void {
  const list = program
    .command("list")
    .description("list the workspaces in the store, or the snapshots of one")
    .argument("[workspace]", "an id, a path, a folder's name or a branch")
    .option("--remote [url]", `list what is in ${REMOTE_HELP}`)
    .action(async (given: string | undefined, flags: { remote?: string | true }, command: Command) => {
      const { workspace, remote } = splitRemote(flags.remote, given);
      if (remote !== undefined) {
        const print = workspace === undefined ? printRemote : printRemoteHistory;
        await runCall(command, (archiver, options) => archiver.listRemote({ ...options, workspace, remote }), print);
        return;
      }
      await runCall(
        command,
        (archiver, options) => archiver.list({ ...options, workspace }),
        workspace === undefined ? printStore : printHistory,
      );
    });
  withExamples(withCommonOptions(list), [
    ["ws-archive list", "every workspace, the most recently archived first"],
    ["ws-archive list login-fix-3f9a1c", "the snapshots of one"],
    ["ws-archive list --remote", "what the config's remote holds"],
  ]);
}

function printStore({ workspaces, totals }: ListResult): void {
  if (workspaces.length === 0) {
    say("The store holds no workspace. Archive one with: ws-archive PATH");
    return;
  }
  const rows = workspaces.map((workspace) => {
    const { id, path, snapshots, ownBytes, sharedBytes } = workspace;
    const newest = snapshots.at(-1);
    return [
      id,
      stateOf(workspace),
      ...cells({ ...newest, ownBytes, sharedBytes }),
      path ?? "?",
      headline(newest?.message),
    ];
  });
  sayTable(["WORKSPACE", "STATE", ...SHARED_COLUMNS, "PATH", "MESSAGE"], rows, NUMBERS);
  say(`${plural(workspaces.length, "workspace")}, ${describeTotals(totals)}`);
}

function printHistory({ workspaces, totals }: ListResult): void {
  for (const workspace of workspaces) {
    say(["bold", quote(workspace.id)], `: ${stateOf(workspace)}`, workspace.path ? `, ${quote(workspace.path)}` : "");
    const rows = workspace.snapshots
      .toReversed()
      .map((snapshot) => [
        snapshot.id,
        FATES[snapshot.fate] + (snapshot.offloaded ? ", offloaded" : ""),
        ...cells(snapshot),
        headline(snapshot.message),
      ]);
    if (rows.length > 0) sayTable(["SNAPSHOT", "CHECKOUT", ...SHARED_COLUMNS, "MESSAGE"], rows, NUMBERS);
  }
  say(describeTotals(totals));
}

function stateOf({ state, pinned, snapshots }: ListedWorkspace): string {
  return state + (pinned ? ", pinned" : "") + (snapshots.at(-1)?.offloaded ? ", offloaded" : "");
}

function cells({ branch, createdAt, ownBytes = 0, sharedBytes, origin }: Partial<ListedSnapshot>): string[] {
  const shared = sharedBytes ? formatBytes(sharedBytes) : "-";
  return [branch ?? "-", formatAge(createdAt), formatBytes(ownBytes), shared, origin ?? "?"];
}

function describeTotals({ snapshots, bytes, ownBytes, sharedBytes, savedBytes }: ListResult["totals"]): string {
  const parts = sharedBytes > 0 ? ` (${formatBytes(ownBytes)} own, ${formatBytes(sharedBytes)} shared)` : "";
  const stored = `${formatBytes(bytes)} of files in ${formatBytes(ownBytes + sharedBytes)}${parts}`;
  return `${plural(snapshots, "snapshot")}: ${stored}; ${formatBytes(savedBytes)} saved`;
}
