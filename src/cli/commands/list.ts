import type { Command } from "commander";
import type {
  ListedRemoteSnapshot,
  ListedSnapshot,
  ListedWorkspace,
  ListRemoteResult,
  ListResult,
} from "../../index.js";
import { describeChanges } from "../../report/changes.js";
import { formatBytes, plural, quote } from "../../report/text.js";
import { say, sayTable, sayWrapped, usageError } from "../output.js";
import { REMOTE_HELP, splitRemote } from "../remote.js";
import { runCall, withExamples } from "../session.js";
import { formatAge, formatAgo, headline } from "../units.js";
import { describeWork } from "../work.js";
import { shortPath } from "../worktrees.js";

interface Flags {
  remote?: string | true;
  here?: boolean;
  all?: boolean;
}

/** Telling an only copy takes a comparison with its neighbours, and a line of checkpoints can be long. */
const JUDGED = 20;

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
    .option("--all", `check every snapshot for being an only copy (default: the newest ${JUDGED})`)
    .option("--remote [url]", `list what is in ${REMOTE_HELP}`)
    .action(async (given: string | undefined, flags: Flags, command: Command) => {
      const { workspace, remote } = splitRemote(flags.remote, given);
      if (remote !== undefined) {
        if (flags.here) throw usageError("--here lists the store, not a remote", "leave out --here or --remote");
        const print = workspace === undefined ? printRemote : printRemoteHistory;
        await runCall(command, (archiver, options) => archiver.listRemote({ ...options, workspace, remote }), print);
        return;
      }
      const isOne = workspace !== undefined;
      const judgeLast = !isOne || flags.all || command.optsWithGlobals().json ? undefined : JUDGED;
      const choices = {
        workspace,
        repository: flags.here ? "." : undefined,
        onlyCopies: isOne,
        timeline: isOne,
        judgeLast,
      };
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
    const newest = snapshots.find((snapshot) => snapshot.id === workspace.last);
    return [
      id,
      [stateOf(workspace), ...(noWork ? ["no work"] : [])].join(", "),
      newest?.branch ?? "-",
      newest ? formatAgo(newest.createdAt) : "never",
      formatBytes(freesBytes),
      workOf(newest),
      path ?? "?",
      headline(newest?.message),
    ];
  });
  sayTable(["WORKSPACE", "STATE", "BRANCH", "SAVED", "STORED", "WORK", "PATH", "MESSAGE"], rows, ["STORED"]);
  sayWrapped(`${plural(workspaces.length, "workspace")}, ${describeTotals(totals)}`);
  printWaysToShrink(totals);
}

function printWaysToShrink(totals: ListResult["totals"]): void {
  if (!totals.isWorthShrinking) return;
  const ways = [
    totals.slimBytes > 0 && `ws-archive slim would free up to ${formatBytes(totals.slimBytes)}`,
    totals.noWorkBytes > 0 && `ws-archive prune --no-work would free ${formatBytes(totals.noWorkBytes)}`,
    totals.thinBytes > 0 && `ws-archive prune --thin would free about ${formatBytes(totals.thinBytes)}`,
  ].filter(Boolean);
  sayWrapped(ways.join("; "));
}

function printHistory({ workspaces, totals }: ListResult): void {
  // There is no room for a column of messages beside the changes.
  const isNarrow = process.stdout.isTTY && process.stdout.columns < 120;
  for (const workspace of workspaces) {
    const { id, path, snapshots, missing } = workspace;
    sayWrapped(`${quote(id)}: ${stateOf(workspace)}${path ? `, ${shortPath(path)}` : ""}`);
    const rows = snapshots.toReversed().map((snapshot) => {
      const changes = snapshot.changes ? describeChanges(snapshot.changes) : workOf(snapshot);
      const message = headline(snapshot.message);
      return [
        snapshot.id,
        fateOf(snapshot),
        snapshot.branch ?? "-",
        formatAgo(snapshot.createdAt),
        snapshot.origin ?? "?",
        formatBytes(snapshot.ownBytes),
        snapshot.onlyCopy === undefined ? "?" : snapshot.onlyCopy ? "yes" : "no",
        ...(isNarrow && message ? [`${changes} (${message})`] : [changes, message]),
      ];
    });
    const heading = ["SNAPSHOT", "STATE", "BRANCH", "SAVED", "BY", "SIZE", "ONLY COPY", "CHANGES", "MESSAGE"];
    if (rows.length > 0) sayTable(heading, rows, ["SIZE"]);
    const last = snapshots.find((snapshot) => snapshot.id === workspace.last);
    if (last?.changes) sayWrapped(`Work in ${last.id}: ${workOf(last)}`);
    if (missing.length > 0) sayWrapped(`Missing from the store: ${missing.join(", ")}`);
  }
  sayWrapped(describeTotals(totals));
  printWaysToShrink(totals);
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

function fateOf({ fate, offloaded, slimmed, noWork, undo }: ListedSnapshot): string {
  return [
    undo && fate === "kept" ? "before undo" : FATES[fate],
    offloaded && "offloaded",
    slimmed && fate !== "kept" && "slimmed",
    noWork && "no work",
  ]
    .filter(Boolean)
    .join(", ");
}

/** Without the key, the record's counts are all that is known, and they cannot show that there is no work. */
function workOf(snapshot: ListedSnapshot | undefined): string {
  const { work, counts } = snapshot ?? {};
  if (work) return describeWork(work).join(", ") || "clean";
  return describeWork({ ...counts, ignored: 0 }).join(", ") || (counts ? "?" : "-");
}

function describeTotals({ snapshots, bytes, ownBytes, sharedBytes }: ListResult["totals"]): string {
  const packages = sharedBytes > 0 ? `, of which ${formatBytes(sharedBytes)} is shared among them` : "";
  return `${plural(snapshots, "snapshot")}: ${formatBytes(bytes)} of files in ${formatBytes(ownBytes + sharedBytes)}${packages}`;
}

// What ws-archive list --remote prints.
const COLUMNS = ["BRANCH", "AGE", "SIZE", "IN STORE"];
const NUMBERS = ["AGE", "SIZE"];

function printRemote({ remote, workspaces }: ListRemoteResult): void {
  const rows = workspaces.map(({ id, path, snapshots }) => {
    const newest = snapshots.at(-1) as ListedRemoteSnapshot;
    return [id, newest.id, ...cells(newest), path ?? "?", headline(newest.message)];
  });
  if (rows.length > 0) sayTable(["WORKSPACE", "NEWEST", ...COLUMNS, "PATH", "MESSAGE"], rows, NUMBERS);
  const count = workspaces.reduce((sum, { snapshots }) => sum + snapshots.length, 0);
  say(`${plural(workspaces.length, "workspace")}, ${plural(count, "snapshot")} in ${quote(remote)}`);
}

function printRemoteHistory({ remote, workspaces }: ListRemoteResult): void {
  for (const { id, path, snapshots } of workspaces) {
    say(["bold", quote(id)], ` in ${quote(remote)}`, path ? `, from ${quote(path)}` : "");
    const rows = snapshots
      .toReversed()
      .map((snapshot) => [snapshot.id, ...cells(snapshot), headline(snapshot.message)]);
    sayTable(["SNAPSHOT", ...COLUMNS, "MESSAGE"], rows, NUMBERS);
  }
}

function cells({ branch, createdAt, ownBytes, local }: ListedRemoteSnapshot): string[] {
  return [branch ?? "-", formatAge(createdAt), formatBytes(ownBytes), local ? "yes" : "no"];
}
