// ws-archive search TEXT, ws-archive find PATTERN

import type { Command } from "commander";
import type {
  FindOptions,
  FindResult,
  FoundFile,
  Searched,
  SearchMatch,
  SearchOptions,
  SearchResult,
} from "../../index.js";
import { formatBytes, formatCount, plural, quote } from "../../report/text.js";
import { addTo } from "../../system/lists.js";
import { calls } from "../calls.js";
import { EXIT_CODES, say, sayTable, warn } from "../output.js";
import { withExamples } from "../session.js";
import { formatAgo } from "../units.js";

const MOST_LINES = 20;

export function addSearch(program: Command): void {
  const command = program
    .command("search")
    .description("find text in the work of all snapshots: files, names, commits and notes")
    .argument("<text>", "plain text; case is ignored unless it has capitals")
    .option("--workspace <workspace>", "search only this one: an id, a path or a snapshot file")
    .option("--snapshot <id>", "search only snapshots with this id or number; -1 is each newest")
    .option("--all", `print every match, not ${MOST_LINES} a snapshot, and those that a later snapshot has too`)
    .action(calls("search", print, searchExitCode));
  withExamples(command, [
    ["ws-archive search webhook", "where did I try that?"],
    ["ws-archive search 'retry(' --workspace login-fix", "in one workspace's snapshots"],
  ]);
}

function print({ matches, searched }: SearchResult, { all }: SearchOptions & { all?: boolean }): void {
  if (matches.length === 0) {
    warn(`Not in the work of ${plural(searched, "snapshot")}.`);
    warn("ws-archive find '*' --grep TEXT reads pushed files and dependencies too.");
  }
  const bySnapshot = new Map<string, SearchMatch[]>();
  const seen = new Set<string>();
  let hidden = 0;
  for (const match of matches) {
    const { workspaceId, snapshotId, path, text } = match;
    const key = JSON.stringify([workspaceId, path, text, match.kind === "name"]);
    const place = `${snapshotId} ${workspaceId}`;
    if (!all && (seen.has(key) || bySnapshot.get(place)?.length === MOST_LINES)) hidden++;
    else addTo(bySnapshot, place, match);
    seen.add(key);
  }
  for (const [index, group] of [...bySnapshot.values()].entries()) {
    const { workspaceId, snapshotId, createdAt } = group[0] as SearchMatch;
    if (index > 0) say();
    say(["bold", quote(workspaceId)], `, snapshot ${snapshotId}, ${formatAgo(createdAt)}`);
    for (const match of group) say("  ", ["cyan", placeOf(match)], detailOf(match));
  }
  if (hidden > 0) warn(`${formatCount(hidden)} more, or the same in older snapshots; --all prints them.`);
}

function placeOf({ kind, path, commit, line }: SearchMatch): string {
  const id = commit?.slice(0, 10);
  if (path === undefined) return kind === "message" ? `commit ${id}` : kind;
  const where = kind === "staged" ? " (staged)" : id === undefined ? "" : ` (in ${id})`;
  return `${path}${kind === "name" ? "" : `:${line}`}${where}`;
}

function detailOf({ kind, text }: SearchMatch): string {
  return kind === "name" ? "" : `: ${text ?? "(binary)"}`;
}

export function addFind(program: Command): void {
  const command = program
    .command("find")
    .description("find files by name and content, in all snapshots")
    .argument("<pattern>", "which files, in gitignore syntax; quote it")
    .option("--grep <text>", "only files that hold this very text")
    .option("--workspace <workspace>", "search only this one: an id, a path or a snapshot file")
    .option("--snapshot <id>", "search only snapshots with this id or number; -1 is each newest")
    .action(calls("find", printFound, searchExitCode));
  withExamples(command, [
    ["ws-archive find '*migration*'", "by a part of its name, or of a folder's"],
    ["ws-archive find '*.sql' --grep 'ADD COLUMN'", "by what it says"],
  ]);
}

function printFound({ matches, searched }: FindResult, { pattern, grep }: FindOptions): void {
  const isWholeName = grep === undefined && !pattern.includes("*");
  const advice = isWholeName ? " A part of a name needs stars, as in '*part*'." : "";
  if (matches.length === 0) warn(`No file matches, in ${plural(searched, "snapshot")}.${advice}`);
  else sayTable(["WORKSPACE", "SNAPSHOT", "MODIFIED", "SIZE", "FILE"], matches.map(foundRow), ["SIZE"]);
}

function foundRow({ workspaceId, snapshotId, path, size, mtime, line, text }: FoundFile): string[] {
  const hit = line === undefined ? "" : text === undefined ? " (binary)" : `:${line}: ${text}`;
  return [workspaceId, snapshotId, mtime?.slice(0, 10) ?? "?", formatBytes(size), path + hit];
}

/** Nothing was found, perhaps because a snapshot could not be read. */
function searchExitCode({ matches, unreadable }: Searched<unknown>): number {
  return matches.length > 0 ? 0 : EXIT_CODES[unreadable.length > 0 ? "damaged" : "not-found"];
}
