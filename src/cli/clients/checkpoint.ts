// `hook checkpoint`: saves the checkout that an agent works in. A client hands plain output to the model, so this
// prints only a `systemMessage`, which goes to the person, or the denial of a tool.
import { homedir } from "node:os";
import { basename, dirname, resolve } from "node:path";
import type { Command } from "commander";
import { readGitFile } from "../../git/files/disk.js";
import type { ArchiveResult, CheckpointOptions, Notice } from "../../index.js";
import { quoted } from "../../lifecycle/wording.js";
import { ignoring, NO_CHECKOUT, UNSEEN, unless } from "../../report/expected.js";
import { printable, quote, shellWord } from "../../report/text.js";
import * as fs from "../../system/fs.js";
import { isSamePlace, liesWithin } from "../../system/same-place.js";
import { asFailure, sayJson, usageError } from "../output.js";
import { openSession } from "../session.js";
import { type Event, readEvent } from "./event.js";
import { HOOK_SECONDS } from "./plugin.js";

const HINT = 'send one JSON object, such as {"hook_event_name": "Stop", "cwd": "/home/me/app"}';
/** An event holds the whole prompt, with all that was pasted into it. */
const LARGEST_EVENT_MIB = 64;
/** A client goes on with a deletion when its hook runs out of time, so the hook gives up first. */
const DEADLINE_MS = (HOOK_SECONDS - 30) * 1000;

/** What is said to the person, and why the tool is denied, if it is. */
interface Answer {
  lines: string[];
  denial?: string | undefined;
}

export async function checkpointOnEvent(_: unknown, command: Command): Promise<void> {
  const event = await readEvent(LARGEST_EVENT_MIB, HINT);
  const folders = foldersAround(event);
  const doomed = aboutToGo(event, folders);
  const answers: Answer[] = [];
  if (doomed) answers.push(await saveAll(command, doomed, event.hook_event_name === "PreToolUse"));
  else for (const path of atWork(folders)) answers.push(await saveTurn(command, path));

  const lines = answers.flatMap(({ lines }) => lines).map((line) => `ws-archive: ${printable(line)}`);
  const permissionDecisionReason = answers[0]?.denial;
  const denial = { hookEventName: "PreToolUse", permissionDecision: "deny", permissionDecisionReason };
  if (lines.length > 0)
    sayJson({ systemMessage: lines.join("\n"), hookSpecificOutput: permissionDecisionReason && denial });
}

async function saveTurn(command: Command, path: string): Promise<Answer> {
  try {
    const { notices } = await checkpoint(command, { path });
    // A server's log is written at every turn, and is saved again at the next.
    return { lines: linesOf(notices.filter(({ code }) => code !== "restless")) };
  } catch (error) {
    const { code, message, hint, notices } = asFailure(error);
    if (NO_CHECKOUT.includes(code)) return { lines: [] };
    return { lines: [`No checkpoint was taken of ${quote(path)}: ${message}; ${hint}.`, ...linesOf(notices)] };
  }
}

async function saveAll(command: Command, path: string, mayDeny: boolean): Promise<Answer> {
  const signal = mayDeny ? AbortSignal.timeout(DEADLINE_MS) : undefined;
  try {
    const result = await checkpoint(command, { path, whole: true, message: "before a client's removal", signal });
    // A worktree that has lost its `.git` is saved as a part of the checkout around it.
    const saved = `Saved all of ${quote(result.path)}.${result.path === path ? ` ${wayBack(result)}` : ""}`;
    return { lines: [...(mayDeny ? [saved] : []), ...linesOf(result.notices)] };
  } catch (error) {
    const { code, message, hint, notices } = asFailure(error);
    const lines = [`Not all was saved of ${quote(path)}: ${message}; ${hint}.`, ...linesOf(notices)];
    if (mayDeny)
      return {
        lines,
        denial: `The worktree could not be saved, so it must stay: ${code}: ${quoted(message)}. Tell the user.`,
      };
    // Nothing can stop this deletion, and the work may fit where all of the worktree does not.
    const slim = code === "NO_SPACE" && (await checkpoint(command, { path }).catch(ignoring(["NO_ROOM", "NO_SPACE"])));
    if (slim) lines.push(`An ordinary checkpoint was taken. ${wayBack(slim)}`, ...linesOf(slim.notices));
    return { lines };
  }
}

async function checkpoint(command: Command, options: CheckpointOptions): Promise<ArchiveResult> {
  const session = await openSession(command, { unattended: true });
  const signal = AbortSignal.any([session.signal, options.signal ?? []].flat());
  return session.archiver.checkpoint({ ...options, origin: "agent", hook: {}, signal });
}

function linesOf(notices: Notice[]): string[] {
  return notices.map(({ message }) => message);
}

function wayBack({ workspaceId }: ArchiveResult): string {
  return `Restore with: ws-unarchive ${shellWord(workspaceId)}`;
}

/**
 * The checkout around the event's folder. That follows the agent's `cd`, so from a repository that is nested in the
 * session's checkout, the session's too. A linked worktree is a workspace of its own.
 */
function atWork(folders: string[]): string[] {
  const checkouts = folders.filter(isCheckout);
  const session = process.env.CLAUDE_PROJECT_DIR;
  const outer = session && checkouts.find((folder) => liesWithin(session, folder) || isLinked(folder));
  return checkouts.filter((folder, at) => at === 0 || folder === outer);
}

/** The worktree that the client may delete after this event. */
function aboutToGo({ hook_event_name: name, tool_name, tool_input }: Event, folders: string[]): string | undefined {
  const worktree = clientsWorktree(folders);
  // That event names the folder itself, and the hook that made it may have made a clone.
  if (name === "WorktreeRemove") return folders.slice(0, 1).find(isCheckout) ?? worktree;
  if (worktree === undefined) return undefined;
  if (name === "SubagentStop") {
    // Claude Code deletes a subagent's own worktree, unless git sees a change there. The session's stays.
    const session = process.env.CLAUDE_PROJECT_DIR;
    return session && liesWithin(session, worktree) && !basename(worktree).startsWith("agent-") ? undefined : worktree;
  }
  const isExit = name === "PreToolUse" && tool_name === "ExitWorktree";
  return isExit && (tool_input as Event | undefined)?.action !== "keep" ? worktree : undefined;
}

/**
 * The event's folder and those above it, the innermost first; the turn may have deleted some. A repository of
 * dotfiles does not make the home folder a checkout to save.
 */
function foldersAround(event: Event): string[] {
  const cwd = event.hook_event_name === "WorktreeRemove" ? event.worktree_path : event.cwd;
  if (typeof cwd !== "string" || cwd === "" || cwd.includes("\0")) throw usageError("the event has no cwd", HINT);
  const folders: string[] = [];
  let folder = unless(UNSEEN, () => fs.canonical(resolve(cwd))) ?? "/";
  for (; folder !== dirname(folder) && !isSamePlace(folder, homedir()); folder = dirname(folder)) folders.push(folder);
  return folders;
}

/** The agent may have gone into a repository inside the worktree, or have deleted the worktree's `.git`. */
function clientsWorktree(folders: string[]): string | undefined {
  return (
    folders.find((folder) => dirname(folder).endsWith("/.claude/worktrees") && has(folder, ".")) ??
    folders.find(isLinked)
  );
}

function isLinked(folder: string): boolean {
  return /\/worktrees\/[^/]+\/?$/.test(unless(UNSEEN, () => readGitFile(`${folder}/.git`)) ?? "");
}

function isCheckout(folder: string): boolean {
  return has(folder, ".git") || has(folder, ".jj");
}

function has(folder: string, name: string): boolean {
  return unless(UNSEEN, () => fs.lstat(`${folder}/${name}`)) !== undefined;
}
