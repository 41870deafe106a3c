// ws-archive search TEXT

import type { Command } from "commander";
import type { SearchOptions, SearchResult } from "../../index.js";
import { formatCount, plural, quote } from "../../report/text.js";
import { calls } from "../calls.js";
import { say, searchExitCode, warn } from "../output.js";
import { withExamples } from "../session.js";
import { formatAgo } from "../units.js";

type Match = SearchResult["matches"][number];

const MOST_LINES = 20;

export function addSearch(program: Command): void {
  const command = program
    .command("search")
    .description("find text in the work of all snapshots: files, names, commits and notes")
    .argument("<text>", "plain text; case is ignored unless it has capitals")
    .option("--workspace <workspace>", "search only this one: an id, a path or a snapshot file")
    .option("--snapshot <id>", "search only snapshots with this id or prefix")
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
  const bySnapshot = new Map<string, Match[]>();
  const seen = new Set<string>();
  let hidden = 0;
  for (const match of matches) {
    const { workspaceId, snapshotId, path, text } = match;
    const [key, place] = [
      JSON.stringify([workspaceId, path, text, match.kind === "name"]),
      `${snapshotId} ${workspaceId}`,
    ];
    const group = bySnapshot.get(place) ?? [];
    if (!all && (seen.has(key) || group.length === MOST_LINES)) hidden++;
    else if (group.push(match) === 1) bySnapshot.set(place, group);
    seen.add(key);
  }
  for (const [index, group] of [...bySnapshot.values()].entries()) {
    const { workspaceId, snapshotId, createdAt } = group[0] as Match;
    if (index > 0) say();
    say(["bold", quote(workspaceId)], `, snapshot ${snapshotId}, ${formatAgo(createdAt)}`);
    for (const match of group) say("  ", ["cyan", placeOf(match)], detailOf(match));
  }
  if (hidden > 0) warn(`${formatCount(hidden)} more, or the same in older snapshots; --all prints them.`);
}

function placeOf({ kind, path, commit, line }: Match): string {
  const id = commit?.slice(0, 10);
  if (path === undefined) return kind === "message" ? `commit ${id}` : kind;
  const where = kind === "staged" ? " (staged)" : id === undefined ? "" : ` (in ${id})`;
  return `${path}${kind === "name" ? "" : `:${line}`}${where}`;
}

function detailOf({ kind, text }: Match): string {
  return kind === "name" ? "" : `: ${text ?? "(binary)"}`;
}
