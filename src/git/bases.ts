// The refs under refs/ws-archive/ that keep a snapshot's base from being collected.
import { WsArchiveError } from "../report/errors.js";
import { ignoring, MISSING, UNWRITABLE, unless } from "../report/expected.js";
import { quote } from "../report/text.js";
import { basesOf, type GitRecord, neededBase, repositoriesOf, sharedCheckouts } from "../snapshot/git-record.js";
import { folderIdOf } from "../store/checkouts.js";
import { digestName } from "../store/layout.js";
import { readRecord, readWorkspace, recordsOf } from "../store/records.js";
import { syncPath } from "../system/durable.js";
import * as fs from "../system/fs.js";
import type { GitState } from "./capture/types.js";
import { isRepository, namesIn, readBytes, readRepository, readValue } from "./files/disk.js";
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

/** Whose refs they are. All snapshots of a workspace share one for each base. */
export interface Owner {
  store: string;
  workspaceId: string;
}

/**
 * A ref's name below the folder; with no `base`, what all of the owner's begin with. The store counts by its folder's
 * id, so that a copy of it, or another that pulled the workspace, has other refs.
 */
export function refOf({ store, workspaceId }: Owner, base = ""): string {
  return digestName(`${folderIdOf(fs.canonical(store))}`).slice(0, 8) + endOf(workspaceId, base);
}

function endOf(workspaceId: string, base: string): string {
  return `-${digestName(workspaceId).slice(0, 8)}-${base.slice(0, 12)}`;
}

/** Whether any store has held a snapshot's base here, which shows the repository to be its own or a copy of that. */
export async function wasHeldIn(
  gitDir: string,
  {
    workspaceId,
    snapshotId,
    signal,
  }: { workspaceId?: string | undefined; snapshotId: string; signal?: AbortSignal | undefined },
  base: string,
): Promise<boolean> {
  const refs = await heldRefs(gitDir, signal);
  const end = workspaceId === undefined ? `-${base.slice(0, 12)}` : endOf(workspaceId, base);
  return refs.some(([ref]) => ref.endsWith(end) || ref === `${FOLDER}/${snapshotId}`);
}

/** Makes the refs durably. */
export async function holdBases(record: GitRecord, owner: Owner, signal?: AbortSignal): Promise<void> {
  for (const repository of repositoriesOf(record)) {
    const own = sharedCheckouts(record).filter(({ shared }) => shared.repository === repository);
    const bases = basesOf(own);
    if (bases.length === 0) continue;
    const refs = bases.map((base) => `${FOLDER}/${refOf(owner, base)}`);
    const commands = refs.flatMap((ref, index) =>
      readValue(`${repository}/${ref}`) === bases[index] ? [] : `update ${ref} ${bases[index]}`,
    );
    if (commands.length > 0) {
      // Only the holder of the workspace's lock writes these refs, so a lock on one is left from a kill.
      for (const ref of refs) unless([...MISSING, ...UNWRITABLE], () => fs.unlink(`${repository}/${ref}.lock`));
      await updateRefs({ gitDir: repository, signal, config: ["core.logAllRefUpdates=false"] }, commands).catch(
        (error) => {
          if (!/nonexistent object/.test(complaintOf(error) ?? "")) throw error;
          const message = `${quote(repository)} no longer has the commit that the snapshot is based on`;
          throw new WsArchiveError("HISTORY_INCOMPLETE", message, "archive the workspace again", {
            paths: [repository],
          });
        },
      );
    }
    // Git syncs no folder, and before 2.36 no ref. The file of a ref is gone if `git pack-refs` ran in between.
    const written = own[0]?.refFormat === "reftable" ? ["reftable"] : [...refs, FOLDER, "refs"];
    for (const path of written) await syncPath(`${repository}/${path}`).catch(ignoring(MISSING));
  }
}

/** As `holdBases`. Where a repository is read-only, as in a sandbox, the pack takes the whole history instead. */
export async function holdBasesOrPackAll(state: GitState, owner: Owner, signal?: AbortSignal): Promise<void> {
  for (const repository of repositoriesOf(state.record)) {
    const own = sharedCheckouts(state.record).filter(({ shared }) => shared.repository === repository);
    await holdBases(own, owner, signal).catch((error) => {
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

/**
 * Removes the owner's refs that no snapshot needs, now that those in `gone` are deleted. Those that git has not packed
 * go without a write, so even on a full disk.
 */
export async function dropBases(owner: Owner, repositories: string[], gone: string[]): Promise<void> {
  const isSpare = spareTest(owner, gone);
  for (const gitDir of repositories.filter(isRepository)) {
    const { refFormat, refStore } = readRepository(gitDir);
    if (refFormat === "files" && refStore === undefined) {
      for (const name of namesIn(`${gitDir}/${FOLDER}`).filter((name) => isSpare(name.replace(/\.lock$/, "")))) {
        fs.ifPresent(() => fs.unlink(`${gitDir}/${FOLDER}/${name}`));
      }
      if (fs.exists(`${gitDir}/${FOLDER}`)) fs.rmdirIfEmpty(`${gitDir}/${FOLDER}`);
      if (!readBytes(`${gitDir}/packed-refs`, 2 ** 30)?.includes(`${FOLDER}/`)) continue;
    }
    const refs = (await heldRefs(gitDir)).filter(([ref]) => isSpare(ref.slice(FOLDER.length + 1)));
    const commands = refs.map(([ref]) => `delete ${ref}`);
    if (commands.length > 0) await updateRefs({ gitDir }, commands);
  }
}

/** Releases before 0.3.0 named a ref after its snapshot. That is this store's unless the snapshot came from elsewhere. */
function spareTest(owner: Owner, gone: string[]): (name: string) => boolean {
  const prefix = refOf(owner);
  const workspace = readWorkspace(owner.store, owner.workspaceId);
  const staying = recordsOf(workspace).filter(({ id }) => !gone.includes(id));
  const isKnown = workspace.unrecorded.length === 0 && staying.every(({ bases }) => bases);
  const needed = new Set(staying.flatMap(({ bases = [] }) => bases.map((base) => refOf(owner, base))));
  const foreign = readRecord(owner.store, owner.workspaceId).snapshots.filter(({ checkout }) => checkout === undefined);
  const taken = gone.filter((id) => !foreign.some((line) => line.id === id));
  return (name) =>
    name.startsWith(prefix) ? isKnown && !needed.has(name) : taken.includes(name.replace(/^(\d+-\w{8})-\d+$/, "$1"));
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
