// `hook worktree-remove`: archives the worktree that a harness is about to delete.
import { readdirSync, realpathSync } from "node:fs";
import { resolve } from "node:path";
import type { Command } from "commander";
import type { ArchiveOptions, ArchiveResult, Notice } from "../../index.js";
import { WsArchiveError } from "../../report/errors.js";
import { NO_CHECKOUT } from "../../report/expected.js";
import { quote, shellWord } from "../../report/text.js";
import { asFailure, reportNotices, say, sayJson, usageError } from "../output.js";
import { openSession, type Session } from "../session.js";
import { type Event, readEvent } from "./event.js";

type Gone = { status: "gone"; path: string; notices: Notice[] };

const HINT = 'send one JSON object, such as {"worktree_path": "/home/me/trees/login-fix"}';
const NOTHING_THERE = [...NO_CHECKOUT, "INSIDE_CHECKOUT"];
/** Claude Code locks the worktrees of its agents, with a reason that begins so. */
const AS_HOOK = { origin: "agent", hook: { lockPrefix: "claude " } } as const;

export async function removeWorktree(_: unknown, command: Command): Promise<void> {
  const path = pathIn(await readEvent(1, HINT));
  const session = await openSession(command, { unattended: true });
  const result = holdsAnything(path) ? await archiveOrCheckpoint(session, path) : await lookUp(session, path);
  if (session.json) sayJson(result);
  else if (result.status !== "gone") {
    const verb = result.status === "archived" ? "Archived" : "Already archived";
    say(`${verb} ${quote(path)}. Restore with: ws-unarchive ${shellWord(result.workspaceId)}`);
  }
  reportNotices(result.notices);
}

/** An interrupted harness can leave an empty folder. A refusal for that would keep its session from ever ending. */
function holdsAnything(path: string): boolean {
  try {
    return readdirSync(path).some((name) => name !== ".DS_Store");
  } catch (error) {
    return (error as NodeJS.ErrnoException).code !== "ENOENT";
  }
}

/** A harness may remove the worktree whatever the answer is, so a refusal saves it first. */
async function archiveOrCheckpoint(session: Session, path: string): Promise<ArchiveResult> {
  try {
    await requireLinkedWorktree(session, path);
    return await archive(session, { path, background: true });
  } catch (error) {
    const failure = asFailure(error);
    if (failure.kind !== "aborted") failure.notices.push(...(await checkpoint(session, path)));
    throw failure;
  }
}

async function requireLinkedWorktree({ archiver }: Session, path: string): Promise<void> {
  const { worktrees } = await archiver.worktrees({ repositories: [path] });
  if (worktrees.some((worktree) => worktree.path === realpathSync.native(path))) return;
  const hint = `a person can archive it with ws-archive ${shellWord(path)}`;
  throw new WsArchiveError("NOT_ALLOWED", `${quote(path)} is not a linked worktree`, hint, { paths: [path] });
}

async function checkpoint(session: Session, path: string): Promise<Notice[]> {
  try {
    const { workspaceId, snapshotId, notices } = await archive(session, { path, keep: true }).catch((error) => {
      const { code } = asFailure(error);
      // The work may fit where all of the worktree does not.
      if (code === "NO_SPACE")
        return session.call((archiver, options) => archiver.checkpoint({ ...options, ...AS_HOOK, path }));
      if (code !== "NOT_A_CHECKOUT") throw error;
      // Its `.git` is lost, and the files can still be saved.
      return archive(session, { path, keep: true, plain: true });
    });
    const restore = `ws-unarchive ${shellWord(workspaceId)} --snapshot ${snapshotId}`;
    const message = `A checkpoint was taken. If the worktree is removed all the same, restore it with: ${restore}`;
    return [...notices, { code: "checkpoint-taken", message, paths: [path] }];
  } catch (error) {
    const message = `Nothing was saved: a checkpoint failed too, because ${asFailure(error).message}.`;
    return [{ code: "nothing-saved", message, paths: [path] }];
  }
}

/** Archiving a path where nothing is finishes an interrupted removal, and tells whether an archive took it. */
async function lookUp(session: Session, path: string): Promise<ArchiveResult | Gone> {
  try {
    const result = await archive(session, { path, background: true });
    const { workspaceId, notices } = result;
    if (!notices.some(({ code }) => code === "state-unknown")) return result;
    // A later worktree may have been there, and have gone unsaved.
    return gone(path, earlier(workspaceId), notices);
  } catch (error) {
    const { code, kind, message: cause, hint, notices } = asFailure(error);
    if (kind === "aborted") throw error;
    // Undoing an interrupted archive has brought it back.
    if (holdsAnything(path)) return archiveOrCheckpoint(session, path);
    const more = NOTHING_THERE.includes(code) ? earlier((error as WsArchiveError).olderIn) : ` now (${cause}; ${hint})`;
    return gone(path, more, notices);
  }
}

function earlier(workspaceId: string | undefined): string {
  return workspaceId === undefined
    ? ""
    : ` (an earlier snapshot comes back with ws-unarchive ${shellWord(workspaceId)})`;
}

function gone(path: string, more: string, notices: Notice[]): Gone {
  const message = `${quote(path)} is already gone, and nothing was saved${more}.`;
  return { status: "gone", path, notices: [...notices, { code: "nothing-saved", message, paths: [path] }] };
}

function archive(session: Session, choices: ArchiveOptions): Promise<ArchiveResult> {
  return session.call((archiver, options) => archiver.archive({ ...options, ...AS_HOOK, ...choices }));
}

/** Another event may carry a worktree's path too, and must not remove it. */
function pathIn({ worktree_path: path, cwd, hook_event_name: name }: Event): string {
  if (typeof name === "string" && name !== "WorktreeRemove") {
    throw usageError(`the event is ${quote(name)}, not WorktreeRemove`, "register this hook for WorktreeRemove only");
  }
  if (typeof path !== "string" || path === "" || path.includes("\0")) {
    throw usageError("the event has no worktree_path", HINT);
  }
  return resolve(typeof cwd === "string" ? cwd : "", path);
}
