// Puts a worktree's history back into a repository: objects, LFS content, stash entries and a branch's reflog.
import type { Notice } from "../../report/errors.js";
import { plural, quote, quoteSome } from "../../report/text.js";
import type { RestorePlan, WorktreePlan } from "../../snapshot/git-plans.js";
import { type BranchRecord, type GitRecord, sharedCheckouts } from "../../snapshot/git-record.js";
import * as fs from "../../system/fs.js";
import { type Repository, readRepository, readText } from "../files/disk.js";
import { endsOf } from "../files/ref-history.js";
import { HEADS, presentObjects } from "../files/refs.js";
import { lfsStorage } from "../lfs.js";
import { addLfsObjects } from "./extras.js";
import { type Delivery, temporaryName } from "./job.js";
import { type Install, receiveObjects, releaseObjects } from "./objects.js";
import { releaseShared, replaceShared } from "./shared-file.js";
import { putBackStash, unlistedStash } from "./stash.js";

export interface ReceivedPacks {
  /** One for each private area; none for a worktree that becomes a repository of its own. */
  installs: (Install | undefined)[];
  notices: Notice[];
}

/**
 * Checks each pack against its repository, which does not see it yet. This needs no unpacked file, so it can run while
 * those are written. The plan must be in the journal: `undoRestore` takes the packs away again.
 */
export async function receivePacks(
  { worktrees, token, filesOnly }: RestorePlan,
  record: GitRecord,
  { stream, signal }: { stream: Delivery["stream"]; signal?: AbortSignal | undefined },
): Promise<ReceivedPacks> {
  const received: ReceivedPacks = { installs: [], notices: [] };
  for (const [index, checkout] of sharedCheckouts(filesOnly ? [] : record).entries()) {
    const plan = worktrees[index] as WorktreePlan;
    if (plan.repository === undefined) continue;
    const repository = readRepository(plan.repository);
    const { notices } = received;
    received.installs[index] = await receiveObjects({
      checkout,
      plan,
      token,
      repository,
      members: [],
      stream,
      notices,
      signal,
    });
  }
  return received;
}

/** It only adds, and is safe to repeat after `releaseHistory`. */
export async function addHistory(job: Delivery, received?: Install): Promise<void> {
  const stash = job.checkout.shared.stash?.map(({ oid }) => oid) ?? [];
  // An entry that is off the original's list, though its commit is there, was popped or dropped on purpose.
  const dropped = job.plan.isOriginal ? await present(job, stash) : [];
  await (received ?? (await receiveObjects(job)))();
  if (stash.length > 0) await addStash(job, dropped);
  const lfs = `${job.checkout.shared.members}/lfs/`;
  await addLfsObjects({ ...job, members: job.members.filter(({ path }) => path.startsWith(lfs)) });
}

/** Removes what adding history left in a repository, wherever that stopped. */
export async function releaseHistory(repository: Repository, token: string): Promise<void> {
  const { commonDir } = repository;
  for (const folder of [commonDir, lfsStorage(repository)]) {
    fs.ifPresent(() => fs.unlink(`${folder}/${temporaryName(token, "file")}`));
  }
  releaseShared(commonDir, token);
  await releaseObjects(commonDir, token);
}

function present({ repository, signal }: Delivery, oids: Iterable<string>): Promise<string[]> {
  return presentObjects({ gitDir: repository.commonDir, signal }, repository.partial, oids);
}

async function addStash(job: Delivery, dropped: string[]): Promise<void> {
  const { repository, checkout, notices, token, signal } = job;
  const saved = checkout.shared.stash ?? [];
  const missing = await unlistedStash(repository, saved, signal);
  const lost = missing.filter(({ oid }) => !dropped.includes(oid));
  const back = await putBackStash(repository, saved, lost, token);
  if (back.length > 0) {
    const message = `Put ${plural(back.length, "entry", "entries")} back into the stash: ${quoteSome(back.map((entry) => entry.message))}.`;
    notices.push({ code: "stash-restored", message });
  }
  for (const entry of missing.filter(({ oid }) => dropped.includes(oid))) {
    const message = `The stash entry ${quote(entry.message)} has been dropped since, and stays so. To get it: git stash apply ${entry.oid.slice(0, 12)}`;
    notices.push({ code: "stash-dropped", message });
  }
}

/** Puts the saved entries before that of a branch which has just been created. A reftable cannot take older entries. */
export async function addReflog(job: Delivery, branch: BranchRecord): Promise<void> {
  const { repository, token } = job;
  const file = `${repository.commonDir}/logs/${HEADS}${branch.name}`;
  if (repository.refFormat !== "files" || !fs.exists(file)) return;
  const lines = branch.reflog ?? [];
  // git fsck faults an entry whose commit is gone.
  const known = new Set(await present(job, lines.flatMap(endsOf)));
  const sound = lines.filter((line) => endsOf(line).length > 0 && endsOf(line).every((oid) => known.has(oid)));
  if (sound.length === 0) return;
  replaceShared(repository, file, token, `${sound.join("\n")}\n${readText(file) ?? ""}`);
}
