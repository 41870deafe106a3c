// ws-archive undo [PATH...]
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import type { Command } from "commander";
import type { InPlaceChanges, UndoOptions, UndoResult } from "../../index.js";
import { plural, quote, quoteSome, shellWord } from "../../report/text.js";
import { calls } from "../calls.js";
import { type Styled, say, sayWrapped } from "../output.js";
import { placeWords, withExamples } from "../session.js";
import { formatAgo, headline, numberOf } from "../units.js";
import { printNames } from "./salvage.js";

const MOST_NAMED = 8;

export function addUndo(program: Command): void {
  const command = program
    .command("undo")
    .description("go back to the last checkpoint that differs, or put back some paths")
    .argument("[path...]", "only these files and folders, and no git state")
    .option("--snapshot <id>", "this snapshot, by its number; -1 is the newest")
    .option("--dry-run", "say what would be done, and change nothing")
    .action(calls("undo", print));
  withExamples(command, [
    ["ws-archive undo", "one step back; again for another"],
    ["ws-archive undo src/app.ts .env", "only these files"],
    ["ws-archive undo --snapshot 4", "to a row of ws-archive list ."],
  ]);
}

function print(result: UndoResult, { paths = [], snapshot }: UndoOptions, command: Command): void {
  const { status, from, undoSnapshotId } = result;
  const sources = from.map(({ snapshotId, createdAt, message }) => {
    const note = message === undefined ? "" : `, "${headline(message)}"`;
    return `snapshot ${numberOf(snapshotId)} (${formatAgo(createdAt)}${note})`;
  });
  const [would, did] =
    paths.length > 0 ? ["Would put back from", "Put back from"] : ["Would go back to", "Went back to"];
  const what = paths.length > 0 ? quoteSome(paths) : "the checkout";
  if (status === "finished") say(`Finished going back to snapshot ${numberOf(result.snapshotId)}.`);
  else if (status !== "unchanged") sayWrapped(`${status === "dry-run" ? would : did} ${sources.join(" and ")}:`);
  else if (snapshot === undefined) sayWrapped(`Nothing to undo: no checkpoint has another state of ${what}.`);
  else sayWrapped(`Nothing to undo: that snapshot has no other state of ${what}.`);
  if (status === "undone" || status === "dry-run") printChanges(result, status === "dry-run");
  if (undoSnapshotId === undefined) return;
  const options = ["--snapshot", `${numberOf(undoSnapshotId)}`, ...placeWords(command)].map(shellWord);
  say("Take this back with: ", ["bold", [sameCommand(result.path, paths), ...options].join(" ")]);
}

/** The shell's own folder may be among what has just gone. */
function sameCommand(top: string, paths: string[]): string {
  // Node remembers the folder from when the paths were looked up.
  const isGone = !existsSync(process.cwd());
  const words = paths.map((path) => shellWord(isGone ? resolve(path) : path.replace(/^-/, "./-")));
  return [...(isGone ? [`cd ${shellWord(top)} &&`] : []), "ws-archive undo", ...words].join(" ");
}

function printChanges(changes: InPlaceChanges, isDry: boolean): void {
  const { added, replaced, removed, gitState } = changes;
  const lists: [Styled, string[]][] = [
    [["green", isDry ? "  restore  " : "  restored  "], added],
    [["yellow", isDry ? "  revert   " : "  reverted  "], replaced],
    [["red", isDry ? "  remove   " : "  removed   "], removed],
  ];
  for (const [label, names] of lists) {
    const more = isDry || names.length <= MOST_NAMED ? 0 : names.length - MOST_NAMED + 1;
    printNames(label, names.slice(0, names.length - more));
    if (more > 0) say(label, ["dim", `and ${plural(more, "other")}`]);
  }
  if (gitState) say(["yellow", isDry ? "  revert   " : "  reverted  "], ["dim", "git state"]);
  else if (lists.every(([, names]) => names.length === 0)) say("  only folders' modes and times");
  printRefs(changes, isDry);
}

/** Names each branch that moves, and what the repository gets back. */
export function printRefs({ branches, putBack }: InPlaceChanges, isDry: boolean): void {
  for (const { name, from, to, commitsLost } of branches) {
    const [before, after] = [from, to].map((oid) => oid?.slice(0, 8));
    const [would, did] = !after
      ? ["be deleted", `was deleted`]
      : before
        ? [`move from ${before} to ${after}`, `moved from ${before} to ${after}`]
        : [`be made at ${after}`, `was made at ${after}`];
    const loss = before ? `, losing ${commitsLost === 0 ? "no commit" : plural(commitsLost, "commit")}` : "";
    sayWrapped(`Branch ${quote(name)} ${isDry ? `would ${would}` : did}${loss}.`);
  }
  for (const [kind, one, many] of [
    ["branch", "branch", "branches"],
    ["tag", "tag", "tags"],
    ["stash", "stash entry", "stash entries"],
  ] as const) {
    const names = putBack.filter((item) => item.kind === kind).map(({ name }) => name);
    if (names.length > 0)
      sayWrapped(`${isDry ? "Would put" : "Put"} back ${plural(names.length, one, many)}: ${quoteSome(names, 5)}.`);
  }
}
