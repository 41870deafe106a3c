// Brings a snapshot's commits into a repository as a new branch. Its staged files and stash stay in the snapshot.
import { type Notice, WsArchiveError } from "../report/errors.js";
import { quote, shellWord } from "../report/text.js";
import type { Entry } from "../snapshot/entry.js";
import type { CheckoutRecord } from "../snapshot/git-record.js";
import { decodeName, parentOf } from "../system/names.js";
import { withFolderLock } from "../system/platform/lock.js";
import { filterPaced } from "../system/threads/pace.js";
import { type Repository, readLines, readRepository } from "./files/disk.js";
import { writeAdopted } from "./files/ownership.js";
import { HEADS, presentObjects, updateRefs } from "./files/refs.js";
import { blockerOf, branchesInUse, listBranches } from "./restore/branches.js";
import { addLfsObjects } from "./restore/extras.js";
import { releaseHistory } from "./restore/history.js";
import { GAP, HELD, indexPack, openQuarantine, type Quarantine, receivePack } from "./restore/objects.js";
import { historyIncomplete } from "./restore/plan.js";
import { addShared } from "./restore/shared-file.js";
import { complaintOf, gitStream } from "./run.js";
import { together } from "./together.js";

export interface FetchSource {
  checkout: CheckoutRecord;
  /** The snapshot's whole entry list. */
  entries: Entry[];
  /** The bytes of a member, with its numbered parts. */
  stream(name: string): AsyncIterable<Uint8Array>;
  /** What a ref held when the snapshot was taken. */
  ref(name: string): Promise<string | undefined>;
  notices: Notice[];
  signal: AbortSignal | undefined;
}

interface Fetch extends FetchSource {
  repository: Repository;
  tip: string;
  /** The entries of the repository that the snapshot holds as files, or else the worktree's members. */
  members: Entry[];
}

/** A fetch has no journal. Under the repository's lock, one name for all lets the next clear what a killed one left. */
export const FETCH_TOKEN = "fetch";

export async function fetchBranch(
  source: FetchSource,
  commonDir: string,
  name: string,
): Promise<{ tip: string; isNew: boolean }> {
  const { checkout, signal } = source;
  const repository = readRepository(commonDir);
  if (repository.objectFormat !== checkout.objectFormat) {
    const message = `${quote(commonDir)} names objects by ${repository.objectFormat}, and the snapshot by ${checkout.objectFormat}`;
    throw new WsArchiveError("REPOSITORY_MISMATCH", message, "name a clone of the same project with --repo DIR");
  }
  const top = `${homeOfObjects(checkout)}/`;
  const members = await filterPaced(
    source.entries,
    ({ path, type }) => type === "file" && path.startsWith(top),
    signal,
  );
  const tip = await chooseTip(source);
  return withFolderLock(commonDir, { signal }, async () => {
    await releaseHistory(repository, FETCH_TOKEN);
    if (await isThere({ ...source, repository, tip, members }, name)) return { tip, isNew: false };
    try {
      await addCommits({ ...source, repository, tip, members });
      const options = ["--create-reflog", "-m", "ws-archive: fetched"];
      await updateRefs({ gitDir: commonDir }, [`create ${HEADS}${name} ${tip}`], options).catch((error) => {
        throw /already exists|exists; cannot/.test(complaintOf(error) ?? "") ? taken(name, "exists") : error;
      });
    } finally {
      await releaseHistory(repository, FETCH_TOKEN);
    }
    return { tip, isNew: true };
  });
}

function homeOfObjects({ shared, kind, gitDir }: CheckoutRecord): string {
  return shared?.members ?? (kind === "linked" ? parentOf(parentOf(gitDir)) : gitDir);
}

/** During a rebase or a bisection the work is on the branch, and HEAD is somewhere on the way. */
async function chooseTip(source: FetchSource): Promise<string> {
  const { head, branch, detached, operation } = source.checkout;
  const tip = (branch !== undefined && detached ? await source.ref(HEADS + branch) : undefined) ?? head;
  if (tip === undefined) {
    throw new WsArchiveError(
      "NO_SUCH_COMMIT",
      "the snapshot's branch has no commit",
      "get its files with ws-archive extract",
    );
  }
  if (tip !== head) {
    const message = `A ${operation ?? "rebase"} was in progress. This is the branch as it was before; ws-unarchive brings back the rest.`;
    source.notices.push({ code: "operation-not-fetched", message });
  }
  return tip;
}

/** A file of the repository that the snapshot holds. */
async function savedLines({ checkout, stream }: FetchSource, file: string): Promise<string[]> {
  const chunks: Uint8Array[] = [];
  for await (const chunk of stream(`${homeOfObjects(checkout)}/${file}`)) chunks.push(chunk);
  return decodeName(Buffer.concat(chunks)).split("\n").filter(Boolean);
}

/** Whether the branch is at the tip already. It refuses a name that is taken in any other way. */
async function isThere({ repository, tip, signal }: Fetch, name: string): Promise<boolean> {
  const [tips, inUse] = await together([listBranches({ repository, signal }), branchesInUse(repository, [])]);
  if (tips.get(name) === tip) return true;
  if (tips.has(name)) throw taken(name, "exists and is at another commit");
  if (inUse.has(name)) throw taken(name, "is checked out, with no commit yet");
  const blocker = blockerOf(tips, name);
  if (blocker !== undefined) throw taken(name, `cannot exist beside the branch ${quote(blocker)}`);
  return false;
}

function taken(name: string, reason: string): WsArchiveError {
  const hint = `choose another name, as in --branch ${shellWord(`${name.replaceAll("/", "-")}-fetched`)}`;
  return new WsArchiveError("BRANCH_EXISTS", `the branch ${quote(name)} ${reason}`, hint);
}

/** All the snapshot's objects go where the repository does not see them. Only what the tip reaches is packed for it. */
async function addCommits(job: Fetch): Promise<void> {
  const { repository, checkout, tip, notices, signal } = job;
  const { commonDir } = repository;
  const quarantine = openQuarantine(repository, FETCH_TOKEN, signal);
  await unpackObjects(job, quarantine);
  const shallow = checkout.shared?.shallow ?? (await savedLines(job, "shallow"));
  const cuts = [...readLines(`${commonDir}/shallow`), ...shallow];
  writeAdopted(repository, `${quarantine.folder}/shallow`, cuts.map((oid) => `${oid}\n`).join(""));
  const { call } = quarantine;
  call.paths = { ...call.paths, GIT_SHALLOW_FILE: [quarantine.folder, "/shallow"] };
  const incomplete = (problem: string): WsArchiveError =>
    historyIncomplete(commonDir, problem, "or get the files with ws-archive extract");
  if ((await presentObjects(call, repository.partial, [tip])).length === 0) {
    throw incomplete(`it lacks the commit ${tip.slice(0, 12)}, as does the snapshot`);
  }
  const walk = [
    "rev-list",
    "--objects",
    "--missing=allow-any",
    "--single-worktree",
    tip,
    "--ignore-missing",
    "--not",
    ...HELD,
  ];
  const pack = gitStream(["pack-objects", "--stdout", "--quiet", "--delta-base-offset"], {
    ...call,
    input: gitStream(walk, call),
  });
  const delivery = { ...job, token: FETCH_TOKEN, plan: { repository: commonDir, isOriginal: false }, notices };
  const history = { shallow, partial: checkout.shared?.partial ?? false };
  const install = await receivePack({ ...delivery, history, tips: [tip] }, pack).catch((error) => {
    const complaint = complaintOf(error) ?? "";
    throw GAP.test(complaint) ? incomplete(`git says ${complaint}`) : error;
  });
  await install();
  const lfs = `${homeOfObjects(checkout)}/lfs/`;
  await addLfsObjects({ ...delivery, members: job.members.filter(({ path }) => path.startsWith(lfs)) });
}

async function unpackObjects({ checkout, members, stream, repository }: Fetch, quarantine: Quarantine): Promise<void> {
  const { folder } = quarantine;
  if (checkout.shared) return void (await indexPack(quarantine, stream(`${checkout.shared.members}/pack`)));
  const objects = `${homeOfObjects(checkout)}/objects/`;
  for (const { path } of members.filter((member) => member.path.startsWith(objects))) {
    const name = path.slice(objects.length);
    if (/^pack\/[^/]*\.pack$/.test(name)) await indexPack(quarantine, stream(path));
    else if (/^[0-9a-f]{2}\/[0-9a-f]{38,62}$/.test(name))
      await addShared(repository, folder, `${folder}/${name}`, FETCH_TOKEN, stream(path));
  }
}
