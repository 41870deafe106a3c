// `fetch`: a snapshot's commits as a branch, with no checkout.
import { browse, type SnapshotOptions, type SnapshotResult } from "../../browse/view.js";
import type { Context } from "../../call/context.js";
import { givenPath } from "../../call/given.js";
import { repositoryAround } from "../../catalog/worktrees.js";
import { fetchBranch, findRepository, requireGit } from "../../git/index.js";
import { GitObjects } from "../../git/saved/objects.js";
import { WsArchiveError } from "../../report/errors.js";
import { quote } from "../../report/text.js";
import { isBranchName } from "../../snapshot/git-record.js";

/** Options of {@link Archiver.fetch}. */
export interface FetchOptions extends SnapshotOptions {
  /** A folder of the repository. The default is the one it was archived from, or else the one around the current folder. */
  repo?: string | undefined;
  /** The name of the new branch. The default is the archived branch's, or else the workspace's id. */
  branch?: string | undefined;
}

/** The result of {@link Archiver.fetch}. */
export interface FetchResult extends SnapshotResult {
  /** `already-fetched`: the branch was there, at that commit. */
  status: "fetched" | "already-fetched";
  /** The repository's git directory. */
  repository: string;
  /** The branch's name. */
  branch: string;
  /** The commit that it is at. */
  tip: string;
}

export async function fetch(context: Context, options: FetchOptions): Promise<FetchResult> {
  const { notices, signal } = context;
  if (options.branch !== undefined && !isNewBranchName(options.branch)) {
    throw new WsArchiveError("USAGE", `git allows no branch named ${quote(options.branch)}`, "choose another --branch");
  }
  await requireGit(signal);
  return browse(context, options, async (view) => {
    const { repositories, workspace, counts } = view.manifest;
    const checkout = repositories.find(({ prefix }) => prefix === "files" || /^roots\/\d+$/.test(prefix));
    if (!checkout) {
      const message = "the snapshot is of a folder that is no git checkout, so it has no commits";
      throw new WsArchiveError("NO_SUCH_COMMIT", message, "get its files with ws-archive extract");
    }
    const repository = chooseRepository(options.repo, checkout.shared?.repository);
    const branch = options.branch ?? checkout.branch ?? (isNewBranchName(workspace) ? workspace : "fetched");
    const entries = await view.entries();
    const stream = (name: string): AsyncIterable<Uint8Array> => view.reader.readJoined(entries, name);
    const ref = (name: string): Promise<string | undefined> => new GitObjects(view, checkout).ref(name);
    const { tip, isNew } = await fetchBranch({ checkout, entries, stream, ref, notices, signal }, repository, branch);
    if (counts.changed + counts.untracked > 0) {
      const message = "The snapshot also holds work that was never committed; ws-archive diff shows it.";
      notices.push({ code: "uncommitted-not-fetched", message });
    }
    return { status: isNew ? ("fetched" as const) : ("already-fetched" as const), repository, branch, tip };
  });
}

/** `git branch` is stricter than the rules for a ref. */
function isNewBranchName(name: string): boolean {
  return isBranchName(name) && !/^(-|HEAD$|@$)/.test(name);
}

function chooseRepository(given: string | undefined, recorded: string | undefined): string {
  const chosen =
    given === undefined
      ? ((recorded && findRepository(recorded)) ?? repositoryAround(givenPath(".")))
      : findRepository(givenPath(given));
  if (chosen) return chosen;
  const gone =
    recorded === undefined ? "the workspace was a repository of its own" : `the repository ${quote(recorded)} is gone`;
  const message =
    given === undefined ? `${gone}, and the current folder is in none` : `${quote(given)} is not a git repository`;
  throw new WsArchiveError("REPOSITORY_MISSING", message, "give the top folder of a clone with --repo DIR");
}
