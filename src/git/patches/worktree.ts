// Describes a checkout that is built from patches as a manifest would, so that it is attached like any other.
import { basename } from "node:path";
import { WsArchiveError } from "../../report/errors.js";
import { quote } from "../../report/text.js";
import { rootName } from "../../snapshot/entry.js";
import { oidLength, type SharedCheckout } from "../../snapshot/git-record.js";
import * as fs from "../../system/fs.js";
import { findRepository, isFolder, type Repository, readRepository, repositoryIdOf } from "../files/disk.js";
import { presentObjects } from "../files/refs.js";
import { git, ifDeclined } from "../run.js";
import type { Patches } from "./read.js";

/** What the links hold until `attach` writes their real targets. */
const UNLINKED = "/";

export function requireRepository(folder: string): Repository {
  const commonDir = isFolder(folder) ? findRepository(folder) : undefined;
  if (commonDir !== undefined) return readRepository(commonDir);
  const message = `a patch snapshot needs its repository, and there is none at ${quote(folder)}`;
  const hint = "name a clone of the project with --repo DIR";
  throw new WsArchiveError("REPOSITORY_MISSING", message, hint, { paths: [folder] });
}

/** The head if the repository has all of it; otherwise the base, which the mailbox leads on from. */
export async function findStart(patches: Patches, repository: Repository, signal?: AbortSignal): Promise<string> {
  const { headSha, baseSha } = patches.project;
  const choices = patches.committed === undefined ? [headSha] : [headSha, baseSha];
  for (const commit of choices) if (await hasWhole(repository, commit, signal)) return commit;
  const { commonDir } = repository;
  const message = `${quote(commonDir)} lacks the commit ${choices.at(-1)?.slice(0, 12)} that the patches apply to`;
  const hint = "fetch it (with --unshallow in a shallow clone), or name another clone with --repo DIR";
  throw new WsArchiveError("HISTORY_INCOMPLETE", message, hint, { paths: [commonDir] });
}

async function hasWhole(repository: Repository, commit: string, signal: AbortSignal | undefined): Promise<boolean> {
  const { commonDir, objectFormat, partial } = repository;
  const call = { gitDir: commonDir, signal, slow: true };
  if (commit.length !== oidLength(objectFormat)) return false;
  if ((await presentObjects(call, partial, [commit])).length === 0) return false;
  const missing = partial ? ["--missing=allow-promisor"] : [];
  const args = ["rev-list", "--objects", "--quiet", ...missing, "--ignore-missing", commit, "--not", "--all"];
  return (await git(args, call).catch(ifDeclined(() => undefined))) !== undefined;
}

/** The record of root number `index`, which belongs at `path` and is at the commit `head`. */
export function describeWorktree(
  { project }: Patches,
  { commonDir, objectFormat }: Repository,
  { index, path, head }: { index: number; path: string; head: string },
): SharedCheckout {
  const [prefix, gitDir] = [rootName(index), `git/${index}/private`];
  const branch = project.branchName === "HEAD" ? undefined : project.branchName;
  return {
    ...{ prefix, gitDir, objectFormat, head, branch },
    kind: "linked",
    refFormat: "files",
    detached: branch === undefined,
    links: [
      { file: `${prefix}/.git`, kind: "gitfile", text: UNLINKED, target: gitDir },
      { file: `${gitDir}/gitdir`, kind: "gitdir", text: UNLINKED, target: `${prefix}/.git` },
      { file: `${gitDir}/commondir`, kind: "commondir", text: "../..", target: commonDir },
    ],
    shared: {
      members: `git/${index}`,
      repository: commonDir,
      // The name is also a part of a ref's: worktrees/NAME/HEAD.
      privateDir: `${commonDir}/worktrees/${basename(path).replace(/[^\w-]+/g, "-")}`,
      identity: repositoryIdOf(commonDir),
      branches: branch === undefined ? [] : [{ name: branch, tip: head, settings: [] }],
      ...{ complete: true, partial: false, shallow: [], extensions: [], exclude: [], rerere: [] },
    },
  };
}

/** Writes the files that make `tree` and `privateDir` a worktree. */
export function writeWorktree({ head, branch }: SharedCheckout, tree: string, privateDir: string): void {
  fs.writeFile(`${tree}/.git`, `gitdir: ${UNLINKED}\n`, "wx");
  fs.writeFile(`${privateDir}/gitdir`, `${UNLINKED}\n`);
  fs.writeFile(`${privateDir}/commondir`, "../..\n");
  fs.writeFile(`${privateDir}/HEAD`, branch === undefined ? `${head}\n` : `ref: refs/heads/${branch}\n`);
}
