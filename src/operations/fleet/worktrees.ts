// `worktrees`: which checkouts some repositories have. It reads only git's registrations, so it is quick.
import type { CallOptions, Context, WithNotices } from "../../call/context.js";
import { givenFolders, repositoryAround } from "../../catalog/worktrees.js";
import { readRepository } from "../../git/files/disk.js";
import { branchLeft, branchOf, headRef } from "../../git/files/refs.js";
import { enclosingCheckout, findRepository } from "../../git/index.js";
import { linkedWorktreeAt, registeredWorktrees, repositoryName } from "../../git/worktrees.js";
import { WsArchiveError } from "../../report/errors.js";
import { quote } from "../../report/text.js";
import { ownersOf } from "../../store/checkouts.js";
import { readWorkspaces } from "../../store/records.js";
import * as fs from "../../system/fs.js";

/** Options of {@link Archiver.worktrees}. */
export interface WorktreesOptions extends CallOptions {
  /** Any folder of each repository, or of one of its worktrees. The default is the current folder. */
  repositories?: string[] | undefined;
}

/** The result of {@link Archiver.worktrees}. */
export interface WorktreesResult extends WithNotices {
  /** The main checkout of each repository, or its git directory if it is bare. */
  repositories: string[];
  /** Their linked worktrees. */
  worktrees: FoundCheckout[];
  /** Their main checkouts. One that has its git directory elsewhere is found only from a folder inside it. */
  mainCheckouts: FoundCheckout[];
}

/** It has a `workspaceId` if it was ever captured, restored or pinned. */
type FoundCheckout = {
  path: string;
  repository: string;
  branch?: string | undefined;
  workspaceId?: string | undefined;
};

export async function worktrees(context: Context, options: WorktreesOptions): Promise<WorktreesResult> {
  const folders = givenFolders(options.repositories);
  const commonDirs = [...new Set(folders.map(requireRepository))];
  const workspaces = await readWorkspaces(context.store);
  const around = folders.flatMap((folder) =>
    fs.exists(`${folder}/.git`) ? folder : (enclosingCheckout(folder) ?? []),
  );
  const result: WorktreesResult = { repositories: [], worktrees: [], mainCheckouts: [], notices: context.notices };
  for (const commonDir of commonDirs) {
    const { refFormat } = readRepository(commonDir);
    const repository = repositoryName(commonDir);
    async function describe(path: string, gitDir: string): Promise<FoundCheckout> {
      const branch = branchOf(await headRef(gitDir, refFormat, context.signal)) ?? branchLeft(gitDir);
      return { path, repository, branch, workspaceId: ownersOf(workspaces, path)[0]?.id };
    }
    result.repositories.push(repository);
    for (const { path, privateDir } of registeredWorktrees(commonDir).worktrees) {
      result.worktrees.push(await describe(path, privateDir));
    }
    const isMain = (path: string): boolean => findRepository(path) === commonDir && !linkedWorktreeAt(path);
    const main = repository === commonDir ? around.find(isMain) : repository;
    if (main !== undefined) result.mainCheckouts.push(await describe(main, commonDir));
  }
  return result;
}

function requireRepository(folder: string): string {
  const commonDir = repositoryAround(folder);
  if (commonDir !== undefined) return commonDir;
  const message = `${quote(folder)} is in no git repository`;
  throw new WsArchiveError("NOT_A_CHECKOUT", message, "name a folder of a repository", { paths: [folder] });
}
