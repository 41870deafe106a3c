// `worktrees`: which linked worktrees some repositories have. It reads only git's registrations, so it is quick.
import type { CallOptions, Context, WithNotices } from "../../call/context.js";
import { givenFolders, repositoryAround } from "../../catalog/worktrees.js";
import { readRepository } from "../../git/files/disk.js";
import { branchLeft, branchOf, headRef } from "../../git/files/refs.js";
import { registeredWorktrees, repositoryName } from "../../git/worktrees.js";
import { WsArchiveError } from "../../report/errors.js";
import { quote } from "../../report/text.js";
import { ownersOf } from "../../store/checkouts.js";
import { readWorkspaces } from "../../store/records.js";

/** Options of {@link Archiver.worktrees}. */
export interface WorktreesOptions extends CallOptions {
  /** Any folder of each repository, or of one of its worktrees. The default is the current folder. */
  repositories?: string[] | undefined;
}

/** The result of {@link Archiver.worktrees}. */
export interface WorktreesResult extends WithNotices {
  /** The main checkout of each repository, or its git directory if it is bare. */
  repositories: string[];
  /** Their linked worktrees. One has a `workspaceId` if it was ever captured, restored or pinned. */
  worktrees: { path: string; repository: string; branch?: string | undefined; workspaceId?: string | undefined }[];
}

export async function worktrees(context: Context, options: WorktreesOptions): Promise<WorktreesResult> {
  const commonDirs = [...new Set(givenFolders(options.repositories).map(requireRepository))];
  const workspaces = await readWorkspaces(context.store);
  const found: WorktreesResult["worktrees"] = [];
  for (const commonDir of commonDirs) {
    const { refFormat } = readRepository(commonDir);
    for (const { path, privateDir } of registeredWorktrees(commonDir).worktrees) {
      const branch = branchOf(await headRef(privateDir, refFormat, context.signal)) ?? branchLeft(privateDir);
      found.push({
        path,
        repository: repositoryName(commonDir),
        branch,
        workspaceId: ownersOf(workspaces, path)[0]?.id,
      });
    }
  }
  return { repositories: commonDirs.map(repositoryName), worktrees: found, notices: context.notices };
}

function requireRepository(folder: string): string {
  const commonDir = repositoryAround(folder);
  if (commonDir !== undefined) return commonDir;
  const message = `${quote(folder)} is in no git repository`;
  throw new WsArchiveError("NOT_A_CHECKOUT", message, "name a folder of a repository", { paths: [folder] });
}
