// `hook checkpoint`: saves the checkout that an agent works in. A client hands plain output to the model, so this
// prints only a `systemMessage`, which goes to the person, or the denial of a tool.
import { homedir } from "node:os";
import { basename, dirname, resolve } from "node:path";
import type { Command } from "commander";
import { readGitFile } from "../../git/files/disk.js";
import type { Notice } from "../../index.js";
import { quoted } from "../../lifecycle/wording.js";
import { ignoring, UNSEEN, unless } from "../../report/expected.js";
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

export async function checkpointOnEvent(_: unknown, command: Command): Promise<void> {
  const event = await readEvent(LARGEST_EVENT_MIB, HINT);
  const folders = foldersAround(event);
  const doomed = aboutToGo(event, folders);
  const path = doomed ?? folders.find(isCheckout);
  if (path === undefined) return;

  const mayDeny = doomed !== undefined && event.hook_event_name === "PreToolUse";
  const deadline = mayDeny ? [AbortSignal.timeout(DEADLINE_MS)] : [];
  let instead = "";
  try {
    const { archiver, signal } = await openSession(command, { unattended: true });
    const options = { path, origin: "agent", hook: {}, signal: AbortSignal.any([signal, ...deadline]) } as const;
    const whole = doomed && { whole: true, message: "before a client's removal" };
    const result = await archiver.checkpoint({ ...options, ...whole }).catch(async (error) => {
      // Nothing can stop this deletion, and the work may fit where all of the worktree does not.
      if (!doomed || mayDeny || asFailure(error).code !== "NO_SPACE") throw error;
      const slim = await archiver.checkpoint(options).catch(ignoring(["NO_ROOM", "NO_SPACE"]));
      if (slim)
        instead = ` An ordinary checkpoint was taken. Restore with: ws-unarchive ${shellWord(slim.workspaceId)}`;
      error.notices.push(...(slim?.notices ?? []));
      throw error;
    });
    // A worktree that has lost its `.git` is saved as a part of the checkout around it.
    const restore = result.path === path ? ` Restore with: ws-unarchive ${shellWord(result.workspaceId)}` : "";
    // A server's log is written at every turn, and is saved again at the next.
    const notices = result.notices.filter(({ code }) => doomed || code !== "restless");
    answer(notices, mayDeny ? `Saved all of ${quote(result.path)}.${restore}` : undefined);
  } catch (error) {
    const { code, message, hint, notices } = asFailure(error);
    if (!doomed && ["NOT_A_CHECKOUT", "NO_SUCH_PATH"].includes(code)) return;
    const failed = `${doomed ? "Not all was saved" : "No checkpoint was taken"} of ${quote(path)}: ${message}; ${hint}.${instead}`;
    const permissionDecisionReason = `The worktree could not be saved, so it must stay: ${code}: ${quoted(message)}. Tell the user.`;
    const denial = { hookEventName: "PreToolUse", permissionDecision: "deny", permissionDecisionReason };
    answer(notices, failed, mayDeny ? denial : undefined);
  }
}

function answer(notices: Notice[], outcome: string | undefined, hookSpecificOutput?: object): void {
  const lines = [outcome ?? [], notices.map(({ message }) => message)].flat();
  const systemMessage = lines.map((line) => `ws-archive: ${printable(line)}`).join("\n");
  if (lines.length > 0) sayJson({ systemMessage, hookSpecificOutput });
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
  const isLinked = (folder: string): boolean =>
    /\/worktrees\/[^/]+\/?$/.test(unless(UNSEEN, () => readGitFile(`${folder}/.git`)) ?? "");
  return (
    folders.find((folder) => dirname(folder).endsWith("/.claude/worktrees") && has(folder, ".")) ??
    folders.find(isLinked)
  );
}

function isCheckout(folder: string): boolean {
  return has(folder, ".git") || has(folder, ".jj");
}

function has(folder: string, name: string): boolean {
  return unless(UNSEEN, () => fs.lstat(`${folder}/${name}`)) !== undefined;
}
