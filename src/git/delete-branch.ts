// `--delete-branch`: takes an archived worktree's branch out of the repository. The snapshot holds its tip, reflog and
// settings, and a restore puts them back.
import type { Notice } from "../report/errors.js";
import { quote } from "../report/text.js";
import { type BranchRecord, type GitRecord, sharedCheckouts } from "../snapshot/git-record.js";
import { withFolderLock } from "../system/platform/lock.js";
import { sectionOf } from "./files/config.js";
import { isRepository, type Repository, readRepository, repositoryIdOf } from "./files/disk.js";
import { gitAsOwner, HEADS, resolveNames, updateRefs } from "./files/refs.js";
import { branchesInUse } from "./restore/branches.js";
import { ifDeclined } from "./run.js";
import { findTrunks } from "./trunks.js";

/** Call it once the worktrees are unregistered. Safe to repeat. */
export async function deleteBranches(
  record: GitRecord,
  trunkNames: string[],
): Promise<{ deleted: string[]; notices: Notice[] }> {
  const deleted: string[] = [];
  const notices: Notice[] = [];
  for (const { branch: name, shared } of sharedCheckouts(record)) {
    const branch = shared.branches.find((one) => one.name === name);
    const commonDir = shared.repository;
    if (branch?.tip === undefined || !isRepository(commonDir)) continue;
    // The lock keeps a restore from taking the branch between the check and the deletion.
    const reason = await withFolderLock(commonDir, {}, async () =>
      repositoryIdOf(commonDir) === shared.identity
        ? deleteBranch(readRepository(commonDir), branch, trunkNames).catch(
            ifDeclined((said) => `could not be deleted (${said})`),
          )
        : "is in another clone than the one that was archived from",
    );
    if (reason === undefined) deleted.push(branch.name);
    else notices.push({ code: "branch-kept", message: `The branch ${quote(branch.name)} ${reason}, so it stays.` });
  }
  if (!record.some(({ shared, branch }) => shared && branch !== undefined)) {
    notices.push({ code: "branch-kept", message: "No branch was deleted: this is no linked worktree on a branch." });
  }
  return { deleted, notices };
}

/** Says why it did not, if it did not. */
async function deleteBranch(
  repository: Repository,
  { name, tip, settings }: BranchRecord,
  trunkNames: string[],
): Promise<string | undefined> {
  const gitDir = repository.commonDir;
  const [current] = await resolveNames({ gitDir }, [HEADS + name]);
  if (current !== undefined && current !== tip) return "has moved since the snapshot";
  if ((await branchesInUse(repository, [])).has(name)) return "is in use in another worktree";
  if ((await findTrunks(repository, trunkNames)).isTrunk(name)) return "is a trunk";
  if (current !== undefined) await updateRefs({ gitDir }, [`delete ${HEADS}${name} ${tip}`]);
  // Settings that have changed since are in no snapshot.
  const isSaved = JSON.stringify(sectionOf(repository.settings, `branch.${name}`)) === JSON.stringify(settings);
  if (isSaved && settings.length > 0) await removeSettings(gitDir, name);
  return undefined;
}

function removeSettings(gitDir: string, name: string): Promise<unknown> {
  return gitAsOwner(["config", "--local", "--remove-section", `branch.${name}`], { gitDir }).catch(
    ifDeclined(() => {}),
  );
}
