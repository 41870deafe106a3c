// Puts a snapshot's entries back into the stash, which all worktrees share.
import type { StashEntry } from "../../snapshot/git-record.js";
import { type Repository, readLines } from "../files/disk.js";
import { endsOf, reflogText, STASH } from "../files/ref-history.js";
import { presentObjects, updateRefs } from "../files/refs.js";
import { ifDeclined } from "../run.js";
import { replaceShared, withGitLock } from "./shared-file.js";

/** Those of the entries that are not on the repository's list. */
export async function unlistedStash(
  repository: Repository,
  stash: StashEntry[],
  signal?: AbortSignal,
): Promise<StashEntry[]> {
  if (stash.length === 0) return [];
  const text = await reflogText(repository, STASH, signal).catch(ifDeclined(() => ""));
  const listed = new Set(text.split("\n").map(oidOf));
  return stash.filter(({ oid }) => !listed.has(oid));
}

/**
 * Each of `missing` goes below the entries that were made after it, so that another worktree's `git stash pop` still
 * takes its own. A reftable takes entries only on top. Returns those whose commits were there to put back.
 */
export async function putBackStash(
  repository: Repository,
  saved: StashEntry[],
  missing: StashEntry[],
  token: string,
): Promise<StashEntry[]> {
  const { commonDir: gitDir, partial, refFormat } = repository;
  const there = await presentObjects(
    { gitDir },
    partial,
    missing.map(({ oid }) => oid),
  );
  const entries = missing.filter(({ oid }) => there.includes(oid));
  for (const entry of entries.toReversed()) {
    const insert = async (): Promise<boolean> => insertBelow(repository, saved, entry, token);
    if (refFormat === "files" && (await withGitLock(gitDir, STASH, token, insert))) continue;
    const call = { gitDir, env: { GIT_COMMITTER_DATE: `@${entry.time} +0000` } };
    await updateRefs(call, [`update ${STASH} ${entry.oid}`], ["--create-reflog", "-m", entry.message.toWellFormed()]);
  }
  return entries;
}

/** False if the entry belongs on top. */
function insertBelow(repository: Repository, saved: StashEntry[], entry: StashEntry, token: string): boolean {
  const log = `${repository.commonDir}/logs/${STASH}`;
  const lines = readLines(log);
  function isOlder(line: string): boolean {
    const place = saved.findIndex(({ oid }) => oid === oidOf(line));
    return place < 0 ? Number(/> (\d+) /.exec(line)?.[1]) < entry.time : place > saved.indexOf(entry);
  }
  const at = lines.findLastIndex(isOlder) + 1;
  const above = lines[at];
  if (above === undefined) return false;
  // Each line begins with the commit of the line before it.
  const { length } = entry.oid;
  const who = above.slice(2 * length + 2, above.indexOf("> ") + 1);
  const line = `${above.slice(0, length)} ${entry.oid} ${who} ${entry.time} +0000\t${entry.message}`;
  lines.splice(at, 1, line, entry.oid + above.slice(length));
  replaceShared(repository, log, token, `${lines.join("\n")}\n`);
  return true;
}

function oidOf(line: string): string | undefined {
  return endsOf(line).at(-1);
}
