import type { Command } from "commander";
import type { ListedSnapshot, ListedWorkspace, ListResult } from "../../index.js";
import { formatBytes, plural, quote } from "../../report/text.js";
import { sayTable, sayWrapped, usageError } from "../output.js";
import { REMOTE_HELP, splitRemote } from "../remote.js";
import { runCall, withExamples } from "../session.js";
import { formatAgo, headline } from "../units.js";
import { describeChanges, shortPath } from "../worktrees.js";
import { printRemote, printRemoteHistory } from "./list-remote.js";

interface Flags {
  remote?: string | true;
  here?: boolean;
}

const FATES: Record<ListedSnapshot["fate"], string> = {
  kept: "checkpoint",
  removed: "archived",
  restored: "restored",
  unknown: "unknown",
};

export function addList(program: Command): void {
  const list = program
    .command("list")
    .description("list the workspaces in the store, or the snapshots of one")
    .argument("[workspace]", "an id, a path, a folder's name or a branch")
    .option("--here", "only those of this repository")
    .option("--remote [url]", `list what is in ${REMOTE_HELP}`)
    .action(async (given: string | undefined, flags: Flags, command: Command) => {
      const { workspace, remote } = splitRemote(flags.remote, given);
      if (remote !== undefined) {
        if (flags.here) throw usageError("--here lists the store, not a remote", "leave out --here or --remote");
        const print = workspace === undefined ? printRemote : printRemoteHistory;
        await runCall(command, (archiver, options) => archiver.listRemote({ ...options, workspace, remote }), print);
        return;
      }
      const choices = { workspace, repository: flags.here ? "." : undefined, onlyCopies: workspace !== undefined };
      await runCall(
        command,
        (archiver, options) => archiver.list({ ...options, ...choices }),
        (result) =>
          workspace === undefined || result.workspaces.length === 0 ? printStore(result, flags) : printHistory(result),
      );
    });
  withExamples(list, [
    ["ws-archive list", "every workspace, the newest first"],
    ["ws-archive list --here", "those of this repository"],
    ["ws-archive list login-fix", "the snapshots of one"],
    ["ws-archive list --remote", "what the config's remote holds"],
  ]);
}

function printStore({ workspaces, totals }: ListResult, { here }: Flags): void {
  if (workspaces.length === 0) {
    sayWrapped(`The store holds no workspace${here ? " of this repository" : ""}. Archive one with: ws-archive PATH`);
    return;
  }
  const rows = workspaces.map((workspace) => {
    const { id, path, snapshots, freesBytes, noWork } = workspace;
    const newest = snapshots.at(-1);
    return [
      id,
      [stateOf(workspace), ...(noWork ? ["no work"] : [])].join(", "),
      newest?.branch ?? "-",
      newest ? formatAgo(newest.createdAt) : "never",
      formatBytes(freesBytes),
      workOf(workspace, newest),
      path ?? "?",
      headline(newest?.message),
    ];
  });
  sayTable(["WORKSPACE", "STATE", "BRANCH", "SAVED", "FREES", "CHANGES", "PATH", "MESSAGE"], rows, ["FREES"]);
  sayWrapped(`${plural(workspaces.length, "workspace")}, ${describeTotals(totals)}`);
  if (!totals.isWorthShrinking) return;
  const ways = [
    totals.slimBytes > 0 && `ws-archive slim would free about ${formatBytes(totals.slimBytes)}`,
    totals.noWorkBytes > 0 && `ws-archive prune --no-work would free ${formatBytes(totals.noWorkBytes)}`,
  ].filter(Boolean);
  sayWrapped(ways.join("; "));
}

function printHistory({ workspaces, totals }: ListResult): void {
  for (const workspace of workspaces) {
    const { id, path, snapshots, missing } = workspace;
    sayWrapped(`${quote(id)}: ${stateOf(workspace)}${path ? `, ${shortPath(path)}` : ""}`);
    const rows = snapshots
      .toReversed()
      .map((snapshot) => [
        snapshot.id,
        fateOf(snapshot),
        snapshot.branch ?? "-",
        formatAgo(snapshot.createdAt),
        snapshot.origin ?? "?",
        formatBytes(snapshot.ownBytes),
        snapshot.onlyCopy === undefined ? "?" : snapshot.onlyCopy ? "yes" : "no",
        workOf(workspace, snapshot),
        headline(snapshot.message),
      ]);
    const heading = ["SNAPSHOT", "STATE", "BRANCH", "SAVED", "BY", "SIZE", "ONLY COPY", "CHANGES", "MESSAGE"];
    if (rows.length > 0) sayTable(heading, rows, ["SIZE"]);
    if (missing.length > 0) sayWrapped(`Missing from the store: ${missing.join(", ")}`);
  }
  sayWrapped(describeTotals(totals));
}

function stateOf({ state, pinned, snapshots, missing }: ListedWorkspace): string {
  const marks = [
    state,
    pinned && "pinned",
    snapshots.at(-1)?.offloaded && "offloaded",
    missing.length > 0 && "missing",
  ];
  return marks.filter(Boolean).join(", ");
}

function fateOf({ fate, offloaded, slimmed, noWork }: ListedSnapshot): string {
  return [FATES[fate], offloaded && "offloaded", slimmed && "slimmed", noWork && "no work"].filter(Boolean).join(", ");
}

/** A folder that is no checkout has nothing to be clean against. */
function workOf({ repository }: ListedWorkspace, snapshot: ListedSnapshot | undefined): string {
  if (!snapshot?.counts) return "-";
  const isCheckout = (snapshot.branch ?? repository) !== undefined;
  return describeChanges(snapshot.counts).join(", ") || (isCheckout ? "clean" : plural(snapshot.counts.files, "file"));
}

function describeTotals({ snapshots, bytes, ownBytes, sharedBytes }: ListResult["totals"]): string {
  const packages = sharedBytes > 0 ? `, of which ${formatBytes(sharedBytes)} is shared among them` : "";
  return `${plural(snapshots, "snapshot")}: ${formatBytes(bytes)} of files in ${formatBytes(ownBytes + sharedBytes)}${packages}`;
}
