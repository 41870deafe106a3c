// Refs, and the state files that name branches.

import { codeOf } from "../../report/errors.js";
import { isBranchName, type Operation, type RefFormat } from "../../snapshot/git-record.js";
import * as fs from "../../system/fs.js";
import { asInput, complaintOf, type GitCall, git, gitLines, gitText } from "../run.js";
import { readLines, readValue } from "./disk.js";
import { otherOwner } from "./ownership.js";

export const HEADS = "refs/heads/";

/** The object that each name stands for, or undefined where there is none. */
export async function resolveNames(call: GitCall, names: string[]): Promise<(string | undefined)[]> {
  if (names.length === 0) return [];
  const lines = await gitLines(["cat-file", "--batch-check=%(objectname)", "--buffer"], {
    ...call,
    input: asInput(names),
  });
  return lines.map((line) => (/^[0-9a-f]+$/.test(line) ? line : undefined));
}

/** Those of the objects that the repository has. */
export async function presentObjects(call: GitCall, partial: boolean, oids: Iterable<string>): Promise<string[]> {
  const wanted = new Set(oids);
  if (wanted.size === 0) return [];
  if (!partial) return (await resolveNames(call, [...wanted])).filter((oid) => oid !== undefined);
  // Here cat-file would try to fetch what is missing, and some versions stop when they cannot.
  const args = ["--objects", "--no-object-names", "--no-walk", "--filter=tree:0", "--missing=allow-any"];
  const found = await gitLines(["rev-list", ...args, "--ignore-missing", "--stdin"], {
    ...call,
    input: asInput(wanted),
  });
  return found.filter((oid) => wanted.has(oid));
}

/** Applies commands of `git update-ref --stdin`, all or none. It is never stopped halfway. */
export async function updateRefs(call: GitCall, commands: string[], options: string[] = []): Promise<void> {
  const input = `${commands.join("\n")}\n`;
  await gitAsOwner(["update-ref", "--no-deref", ...options, "--stdin"], { ...call, signal: undefined, input });
}

/** Runs a command that writes. Root runs it as the repository's owner, whom root's files would lock out. */
export async function gitAsOwner(args: string[], call: GitCall): Promise<void> {
  const run = (user?: GitCall["user"]): Promise<Buffer> => git(args, { ...call, writes: true, user });
  const owner = otherOwner(call.gitDir as string);
  await run(owner).catch((error) => {
    // The owner may be shut out already, by a folder of root's above the repository or in it.
    if (!owner || !(isForbidden(error) || /not a git repository/.test(complaintOf(error) ?? ""))) throw error;
    return run();
  });
}

/** Whether git failed because it may not write to the repository. */
export function isForbidden(error: unknown): boolean {
  const words = /Permission denied|Read-only file system|Operation not permitted|unable to create directory/;
  return codeOf(error) === "EACCES" || words.test(complaintOf(error) ?? "");
}

/** The object that each branch is at. A ref file of its own is read without starting git. */
export async function branchTips(call: GitCall & { gitDir: string }, names: string[]): Promise<(string | undefined)[]> {
  const refs = names.map((name) => HEADS + name);
  const loose = refs.map((ref) => readValue(`${call.gitDir}/${ref}`));
  return loose.every((text) => /^[0-9a-f]{40,64}$/.test(text ?? "")) ? loose : resolveNames(call, refs);
}

/** The ref that HEAD names, or undefined if it is detached. */
export async function headRef(gitDir: string, format: RefFormat, signal?: AbortSignal): Promise<string | undefined> {
  const named = /^ref:\s*(\S+)/.exec(readValue(`${gitDir}/HEAD`) ?? "")?.[1];
  // Git leaves this name in the file when the true HEAD is kept elsewhere.
  if (format === "reftable" || named === `${HEADS}.invalid`) {
    return (
      (await gitText(["symbolic-ref", "-q", "--no-recurse", "HEAD"], { gitDir, signal, accept: [1] })) || undefined
    );
  }
  if (fs.ifPresent(() => fs.lstat(`${gitDir}/HEAD`))?.isSymbolicLink()) return fs.readlink(`${gitDir}/HEAD`);
  return named;
}

/** The short name of a ref under `refs/heads/`. */
export function branchOf(ref: string | undefined): string | undefined {
  const name = ref?.startsWith(HEADS) ? ref.slice(HEADS.length) : undefined;
  return name !== undefined && isBranchName(name) ? name : undefined;
}

/** The branch that a rebase or a bisection will return to. */
export function branchLeft(gitDir: string): string | undefined {
  const bisected = readValue(`${gitDir}/BISECT_START`);
  return (
    branchOf(readValue(`${gitDir}/rebase-merge/head-name`) ?? readValue(`${gitDir}/rebase-apply/head-name`)) ??
    (bisected === undefined || /^[0-9a-f]{40,64}$/.test(bisected) ? undefined : branchOf(HEADS + bisected))
  );
}

/** Every branch that a worktree holds: at HEAD, to return to, or to update when its rebase ends. */
export function branchesHeld(gitDir: string, head: string | undefined): string[] {
  const updated = readLines(`${gitDir}/rebase-merge/update-refs`).map(branchOf);
  return [...new Set([branchOf(head), branchLeft(gitDir), ...updated])].filter((name) => name !== undefined);
}

export async function operationIn(
  gitDir: string,
  format: RefFormat,
  signal?: AbortSignal,
): Promise<Operation | undefined> {
  const has = (name: string): boolean => fs.exists(`${gitDir}/${name}`);
  if (has("rebase-apply/applying")) return "am";
  if (has("rebase-merge") || has("rebase-apply")) return "rebase";
  if (has("MERGE_HEAD")) return "merge";
  const heads = ["CHERRY_PICK_HEAD", "REVERT_HEAD"];
  const [picking, reverting] = format === "files" ? heads.map(has) : await resolveNames({ gitDir, signal }, heads);
  const next = readLines(`${gitDir}/sequencer/todo`)[0];
  if (reverting || next?.startsWith("revert ")) return "revert";
  if (picking || next !== undefined) return "cherry-pick";
  return has("BISECT_LOG") ? "bisect" : undefined;
}
