// A bare clone has no tracking refs, and people commit to its own default branch. A base must be a commit that any
// other clone can have, so that branch counts only as far as it is known to have come from the remote.
import * as fs from "../../system/fs.js";
import { settingOf } from "../files/config.js";
import { namesIn, type Repository, readLines } from "../files/disk.js";
import { branchOf, headRef } from "../files/refs.js";
import type { GitRemote } from "../files/remotes.js";
import { type GitCall, gitText, ifDeclined } from "../run.js";

/** Seconds since 1970 that are before any reflog. Git takes a smaller number for a count of entries. */
const LONG_AGO = 100_000_000;

/** The remote's default branch, as it was last fetched or else as it was cloned. */
export async function remoteTipOfBare(
  repository: Repository,
  remote: GitRemote,
  signal: AbortSignal | undefined,
): Promise<string | undefined> {
  const call = { gitDir: repository.commonDir, signal };
  const ref = await headRef(repository.commonDir, repository.refFormat, signal);
  const branch = branchOf(ref);
  if (ref === undefined || branch === undefined) return undefined;
  const fetched = lastFetched(repository, remote, branch);
  if (fetched && (await commitTime(call, fetched)) !== undefined) return fetched;
  return asCloned(call, repository, remote, ref);
}

/** Each worktree has a FETCH_HEAD of its own. Git writes the address there without a user name or `.git`. */
function lastFetched({ commonDir }: Repository, { url }: GitRemote, branch: string): string | undefined {
  const bare = (address: string): string => address.replace(/(^|(?<=\/\/))[^/]*@|(\.git)?\/*$/g, "");
  const folders = [commonDir, ...namesIn(`${commonDir}/worktrees`).map((name) => `${commonDir}/worktrees/${name}`)];
  const files = folders.map((folder) => `${folder}/FETCH_HEAD`).sort((a, b) => writtenAt(b) - writtenAt(a));
  return files.flatMap(readLines).flatMap((line) => {
    const [, oid, name = branch, from = ""] = /^([0-9a-f]+)\t[^\t]*\t(?:branch '(.*)' of )?(.*)$/.exec(line) ?? [];
    return oid && name === branch && bare(from) === bare(url) ? oid : [];
  })[0];
}

async function asCloned(
  call: GitCall,
  repository: Repository,
  remote: GitRemote,
  ref: string,
): Promise<string | undefined> {
  const { commonDir, settings } = repository;
  // `git clone --bare` sets no refspec, and `git remote add` does.
  if (settingOf(settings, `remote.${remote.name}.fetch`) !== undefined) return undefined;
  const packed = readLines(`${commonDir}/packed-refs`)
    .find((line) => line.endsWith(` ${ref}`))
    ?.split(" ")[0];
  const clonedAt = Math.min(writtenAt(`${commonDir}/HEAD`), writtenAt(`${commonDir}/config`));
  // A clone writes its refs just before HEAD. Once gc has packed them again, they may be anybody's.
  const lead = writtenAt(`${commonDir}/HEAD`) - writtenAt(`${commonDir}/packed-refs`);
  if (packed && lead >= 0 && lead < 1000) return packed;
  const resolve = async (name: string): Promise<string | undefined> =>
    (await gitText(["rev-parse", "-q", "--verify", name], { ...call, accept: [1] }).catch(ifDeclined(() => ""))) ||
    undefined;
  const oldest = (await resolve(`${ref}@{${LONG_AGO}}`)) ?? packed ?? (await resolve(ref));
  const made = oldest === undefined ? undefined : await commitTime(call, oldest);
  return made !== undefined && made + 1000 <= clonedAt ? oldest : undefined;
}

async function commitTime(call: GitCall, commit: string): Promise<number | undefined> {
  const line = await gitText(["rev-list", "-1", "--timestamp", commit, "--"], call).catch(ifDeclined(() => ""));
  return line === "" ? undefined : Number.parseInt(line, 10) * 1000;
}

function writtenAt(file: string): number {
  return fs.ifPresent(() => fs.lstatQuickly(file).mtimeMs) ?? 0;
}
