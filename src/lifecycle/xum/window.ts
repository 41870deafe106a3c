// What a person at one of xum's windows is told. Our commands and their flags are of no use there.
import { type ErrorCode, type Notice, WsArchiveError } from "../../index.js";

const KEY_BACKUP = "import a backup of the archive's key";
const RETRY = "try again once that is settled";

const HINTS: Partial<Record<ErrorCode, string>> = {
  OPEN_FOR_WRITING: "stop that process, then try again",
  ACTIVE: "stop what is writing in the workspace, then try again",
  PATH_CHANGED: "restore it at its new path, or give it back its old name",
  PINNED: "lift its pin first",
  WORKTREE_LOCKED: "if nothing is using it, unlock it with git worktree unlock",
  REPOSITORY_MISSING: "put the project's repository back where it was",
  HISTORY_INCOMPLETE: "fetch the project's history, then try again",
  NO_ROOM: "free some disk space, then try again",
  NO_SUCH_WORKSPACE: "check that the folder of the archive's snapshots is in place",
  KEY_MISSING: `${KEY_BACKUP}; if there is none, a new key lets archiving go on`,
  KEY_INVALID: KEY_BACKUP,
  KEY_MISMATCH: KEY_BACKUP,
  KEY_LOCKED: "enter the passphrase of the archive's key",
  DAMAGED: "put that file back from a copy if there is one, and delete nothing: what is intact can be recovered",
  INTERNAL: "report this as a bug",
};

/** Renaming the archived workspace in xum would move the checkout that is at its path, whoever's that is. */
const FOR_A_TAKEN_PATH =
  "if a live workspace is there, rename that one, never the archived one; else move the folder away";

const FOR_A_SHELL = /(^|[\s(])(--[a-z]|ws-(un)?archive [^\s]|WS_ARCHIVE_)/;
/** A quoted name is kept whole, whatever it holds. */
const NAME = /"(?:[^"\\]|\\.)*"/g;
const BREAK = /(?=[;:.] |, (?:or|and|but) )/;

export function errorForWindow(error: WsArchiveError, isOfWorkspace = true): WsArchiveError {
  const { code, message, hint, paths } = error;
  const own = code === "PATH_TAKEN" && isOfWorkspace ? FOR_A_TAKEN_PATH : HINTS[code];
  const advice = own ?? (withoutCommands(hint) || RETRY);
  return new WsArchiveError(code, withoutCommands(message) || message, advice, { paths, cause: error });
}

export function noticeForWindow(notice: Notice): Notice {
  const kept = withoutCommands(notice.message).replace(/\.?$/, ".");
  if (kept === "." || kept === notice.message) return notice;
  const isAboutKey = ["key-created", "key-not-backed-up"].includes(notice.code);
  return { ...notice, message: isAboutKey ? `${kept} Export the key, and keep the copy somewhere safe.` : kept };
}

/** Drops each clause that names one of our commands or flags, and what an "and" joins to it. */
function withoutCommands(text: string): string {
  const masked = text.replace(NAME, (name) => "_".repeat(name.length));
  let [kept, at, isDropped] = ["", 0, false];
  for (const clause of masked.split(BREAK)) {
    isDropped = FOR_A_SHELL.test(clause) || (isDropped && clause.startsWith(", and "));
    if (!isDropped) kept += text.slice(at, at + clause.length);
    at += clause.length;
  }
  return kept.replace(/^([;:.]|, \w+) /, "");
}
