// The refs under refs/ws-archive/ that keep a snapshot's base from being collected.

import { type GitRecord, neededBase, repositoriesOf, sharedCheckouts } from "../snapshot/git-record.js";
import { syncPath } from "../system/durable.js";
import * as fs from "../system/fs.js";
import { isRepository, namesIn, readBytes, readRepository } from "./files/disk.js";
import { presentObjects, updateRefs } from "./files/refs.js";
import { gitLines } from "./run.js";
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
    await updateRefs({ gitDir: repository, signal, config: ["core.logAllRefUpdates=false"] }, commands);
    // Git syncs no folder, and before 2.36 no ref.
    const written = own[0]?.refFormat === "reftable" ? ["reftable"] : [...refs, FOLDER, "refs"];
    for (const path of written) await syncIfPresent(`${repository}/${path}`);
  }
}

/** The file of a new ref may be gone already, if `git pack-refs` ran in between. */
async function syncIfPresent(path: string): Promise<void> {
  await syncPath(path).catch((error) => {
    if (!fs.isMissing(error)) throw error;
  });
}

/** Removes a snapshot's refs. Those that git has not packed go without a write, so even on a full disk. */
export async function dropBases(repositories: string[], snapshotId: string): Promise<void> {
  const isOurs = (name: string): boolean =>
    name.startsWith(snapshotId) && /^(-\d+)?(\.lock)?$/.test(name.slice(snapshotId.length));
  for (const gitDir of repositories.filter(isRepository)) {
    if (readRepository(gitDir).refFormat === "files") {
      for (const name of namesIn(`${gitDir}/${FOLDER}`).filter(isOurs)) {
        fs.ifPresent(() => fs.unlink(`${gitDir}/${FOLDER}/${name}`));
      }
      fs.rmdirIfEmpty(`${gitDir}/${FOLDER}`);
      if (!readBytes(`${gitDir}/packed-refs`, 2 ** 30)?.includes(baseRef(snapshotId))) continue;
    }
    const names = await gitLines(["for-each-ref", "--format=%(refname:lstrip=2)", FOLDER], { gitDir });
    const commands = names.filter(isOurs).map((name) => `delete ${FOLDER}/${name}`);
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
