// The refs under refs/ws-archive/ that keep a snapshot's base from being collected.
import { WsArchiveError } from "../report/errors.js";
import { ignoring, MISSING } from "../report/expected.js";
import { quote } from "../report/text.js";
import { type GitRecord, neededBase, repositoriesOf, sharedCheckouts } from "../snapshot/git-record.js";
import { syncPath } from "../system/durable.js";
import * as fs from "../system/fs.js";
import type { GitState } from "./capture/types.js";
import { isRepository, namesIn, readBytes, readRepository } from "./files/disk.js";
import { isForbidden, presentObjects, updateRefs } from "./files/refs.js";
import { complaintOf, gitLines } from "./run.js";
import { mapTogether } from "./together.js";

export interface BaseCheck {
  repository: string;
  /** Undefined if the snapshot holds the whole history. */
  base: string | undefined;
  status: "present" | "base-missing" | "repository-missing";
}

const FOLDER = "refs/ws-archive";

export function baseRef(snapshotId: string): string {
  return `${FOLDER}/${snapshotId}`;
}

/** Makes `refs/ws-archive/SNAPSHOT` durably, and `SNAPSHOT-2` and so on for further bases in one repository. */
export async function holdBases(record: GitRecord, snapshotId: string, signal?: AbortSignal): Promise<void> {
  for (const repository of repositoriesOf(record)) {
    const own = sharedCheckouts(record).filter(({ shared }) => shared.repository === repository);
    const bases = [...new Set(own.flatMap((checkout) => neededBase(checkout) ?? []))];
    if (bases.length === 0) continue;
    const refs = bases.map((_, index) => baseRef(snapshotId) + (index === 0 ? "" : `-${index + 1}`));
    const commands = refs.map((ref, index) => `update ${ref} ${bases[index]}`);
    await updateRefs({ gitDir: repository, signal, config: ["core.logAllRefUpdates=false"] }, commands).catch(
      (error) => {
        if (!/nonexistent object/.test(complaintOf(error) ?? "")) throw error;
        const message = `${quote(repository)} no longer has the commit that the snapshot is based on`;
        throw new WsArchiveError("HISTORY_INCOMPLETE", message, "archive the workspace again", { paths: [repository] });
      },
    );
    // Git syncs no folder, and before 2.36 no ref.
    const written = own[0]?.refFormat === "reftable" ? ["reftable"] : [...refs, FOLDER, "refs"];
    for (const path of written) await syncIfPresent(`${repository}/${path}`);
  }
}

/** As `holdBases`. Where a repository is read-only, as in a sandbox, the pack takes the whole history instead. */
export async function holdBasesOrPackAll(state: GitState, snapshotId: string, signal?: AbortSignal): Promise<void> {
  for (const repository of repositoriesOf(state.record)) {
    const own = sharedCheckouts(state.record).filter(({ shared }) => shared.repository === repository);
    await holdBases(own, snapshotId, signal).catch((error) => {
      if (!isForbidden(error)) throw error;
      for (const { shared } of own) shared.complete = true;
      const message = `The repository ${quote(repository)} cannot be written to, so the snapshot holds the whole history.`;
      state.notices.push({ code: "repository-read-only", message, paths: [repository] });
    });
  }
}

/** The refs that snapshots have in a repository. */
export async function heldRefs(gitDir: string, signal?: AbortSignal): Promise<[name: string, oid: string][]> {
  const lines = await gitLines(["for-each-ref", "--format=%(refname) %(objectname)", FOLDER], { gitDir, signal });
  return lines.map((line) => line.split(" ") as [string, string]);
}

/** The file of a new ref may be gone already, if `git pack-refs` ran in between. */
async function syncIfPresent(path: string): Promise<void> {
  await syncPath(path).catch(ignoring(MISSING));
}

/** Removes a snapshot's refs. Those that git has not packed go without a write, so even on a full disk. */
export async function dropBases(repositories: string[], snapshotId: string): Promise<void> {
  const isOurs = (name: string): boolean =>
    name.startsWith(snapshotId) && /^(-\d+)?(\.lock)?$/.test(name.slice(snapshotId.length));
  for (const gitDir of repositories.filter(isRepository)) {
    const { refFormat, refStore } = readRepository(gitDir);
    if (refFormat === "files" && refStore === undefined) {
      for (const name of namesIn(`${gitDir}/${FOLDER}`).filter(isOurs)) {
        fs.ifPresent(() => fs.unlink(`${gitDir}/${FOLDER}/${name}`));
      }
      if (fs.exists(`${gitDir}/${FOLDER}`)) fs.rmdirIfEmpty(`${gitDir}/${FOLDER}`);
      if (!readBytes(`${gitDir}/packed-refs`, 2 ** 30)?.includes(baseRef(snapshotId))) continue;
    }
    const refs = (await heldRefs(gitDir)).filter(([ref]) => isOurs(ref.slice(FOLDER.length + 1)));
    const commands = refs.map(([ref]) => `delete ${ref}`);
    if (commands.length > 0) await updateRefs({ gitDir }, commands);
  }
}

/** Whether each worktree's repository still has the base. */
export function checkBases(record: GitRecord, signal?: AbortSignal): Promise<BaseCheck[]> {
  return mapTogether(sharedCheckouts(record), async (checkout): Promise<BaseCheck> => {
    const { repository } = checkout.shared;
    const base = neededBase(checkout);
    if (!isRepository(repository)) return { repository, base, status: "repository-missing" };
    const { partial, objectFormat } = readRepository(repository);
    const wanted = base !== undefined && objectFormat === checkout.objectFormat ? [base] : [];
    const found = await presentObjects({ gitDir: repository, signal }, partial, wanted);
    return { repository, base, status: found[0] === base ? "present" : "base-missing" };
  });
}
