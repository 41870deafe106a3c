// ws-archive show WORKSPACE

import type { Command } from "commander";
import type { ShownChange, ShownCheckout, ShownEntry, ShownGroup, ShowResult } from "../../index.js";
import { formatBytes, formatCount, plural, quote, quoteSome } from "../../report/text.js";
import { calls, withSnapshotArgument } from "../calls.js";
import { type Style, type Styled, say, sayTable } from "../output.js";
import { withExamples } from "../session.js";
import { describeWork } from "../work.js";

const MOST_LINES = 40;

export function addShow(program: Command): void {
  const command = withSnapshotArgument(program.command("show"))
    .description("show a snapshot's branch, unpushed commits and uncommitted files")
    .option("--all", "list every entry")
    .action(calls("show", print));
  withExamples(command, [
    ["ws-archive show login-fix-3f9a1c", "like git status and git log"],
    ["ws-archive show ../trees/login-fix --snapshot 1 --all", "every file of its first snapshot"],
  ]);
}

function print(result: ShowResult): void {
  const { workspaceId, snapshotId, createdAt, origin, message, paths, counts, bytes, dropped, entries } = result;
  const most = entries ? Number.POSITIVE_INFINITY : MOST_LINES;
  const by = origin === "user" ? "a person" : "an agent";
  say(["bold", quote(workspaceId)], `, snapshot ${snapshotId}, taken ${formatTime(createdAt)} UTC by ${by}`);
  say(`${paths.map(quote).join(", ")}: ${plural(counts.files, "file")}, ${formatBytes(bytes)}`);
  if (message) say(`Message: ${message}`);
  say(`Work: ${describeWork(result.work).join(", ") || "none"}`);
  for (const checkout of result.checkouts) printCheckout(checkout, most);
  const isConflict = ({ status }: ShownChange): boolean => status === "conflict";
  printSection("Conflicts", result.staged.filter(isConflict).map(changeLine("red")), most);
  printSection("Staged", result.staged.filter((change) => !isConflict(change)).map(changeLine("green")), most);
  printSection("Changed", result.changed.map(changeLine("red")), most);
  printSection("Untracked", result.untracked.map(plainLine), most);
  printSection("Ignored", result.ignored.map(groupLine), most);
  printSection(result.checkouts.length > 0 ? "Other files" : "Files", result.other.map(groupLine), most);
  const excluded = dropped ? [`${quoteSome(dropped.paths, 5)} (${plural(dropped.files, "file")})`] : [];
  printSection("Excluded, and not saved", excluded.map(plainLine), most);
  if (!entries) return;
  say();
  sayTable(["TYPE", "MODE", "SIZE", "MODIFIED", "GIT", "PATH"], entries.map(entryRow), ["SIZE"]);
}

function printCheckout(checkout: ShownCheckout, most: number): void {
  const { path, branch, head, subject, operation, unpushed, moreUnpushed } = checkout;
  const on = branch === undefined ? "Detached HEAD" : `On branch ${quote(branch)}`;
  const at = head === undefined ? ", with no commit yet" : ` at ${head.slice(0, 10)} ${subject ?? ""}`.trimEnd();
  say();
  say(["bold", path === "." ? "" : `${quote(path)}: `], on, at);
  if (operation) say(["yellow", `In the middle of git ${operation}`]);
  const lines = unpushed.map(({ oid, time, subject }) => commitLine(oid, time, subject));
  printSection(moreUnpushed ? "The newest unpushed commits" : "Unpushed commits", lines, most);
  const stashed = checkout.stash.map(({ oid, time, message }) => commitLine(oid, time, message));
  printSection("Stash", stashed, most);
}

function printSection(title: string, lines: Styled[][], most: number): void {
  if (lines.length === 0) return;
  say();
  say(["bold", `${title}:`]);
  for (const line of lines.slice(0, most)) say("  ", ...line);
  if (lines.length > most) say(`  and ${formatCount(lines.length - most)} more; --all lists them`);
}

const plainLine = (text: string): Styled[] => [text];

function commitLine(oid: string, time: string | undefined, subject: string): Styled[] {
  return [["yellow", oid.slice(0, 10)], ` ${time?.slice(0, 10) ?? "-"} ${subject}`];
}

function changeLine(style: Style): (change: ShownChange) => Styled[] {
  return ({ path, status }) => [[style, status.padEnd(10)], path];
}

function groupLine({ path, files, bytes, disposable }: ShownGroup): Styled[] {
  const kind = disposable === files ? "disposable" : `${formatCount(disposable)} disposable`;
  const facts = [path.endsWith("/") && plural(files, "file"), formatBytes(bytes), disposable > 0 && kind];
  return [path, ["dim", `  ${facts.filter(Boolean).join(", ")}`]];
}

function entryRow({ path, type, mode, size, mtime, target, git, excluded }: ShownEntry): string[] {
  const name = target === undefined ? path : `${path} -> ${target}`;
  const state = excluded ? "excluded" : (git ?? "-");
  const length = type === "file" ? formatBytes(size) : "-";
  return [type, mode.toString(8).padStart(4, "0"), length, formatTime(mtime), state, name];
}

function formatTime(time: string | undefined): string {
  return time?.replace(/T(\d\d:\d\d).*/, " $1") ?? "-";
}
