// Gives a restored worktree its branches. One that has moved, is in use or cannot be made is left as it is.

import { dirname, join } from "node:path";
import { UNSEEN, unless } from "../../report/expected.js";
import { quote } from "../../report/text.js";
import type { WorktreePlan } from "../../snapshot/git-plans.js";
import type { BranchRecord } from "../../snapshot/git-record.js";
import * as fs from "../../system/fs.js";
import { linksTo, ownerOf, registrationsOf } from "../capture/obstacles.js";
import { appended, formatSection, sectionOf } from "../files/config.js";
import { isBare, namesIn, type Repository, readSettings, readText } from "../files/disk.js";
import { branchesHeld, HEADS, headRef, resolveNames, updateRefs } from "../files/refs.js";
import { complaintOf, git, gitLines, gitText, ifDeclined } from "../run.js";
import { mapTogether, together } from "../together.js";
import { addReflog } from "./history.js";
import type { AttachJob } from "./job.js";
import { editShared } from "./shared-file.js";
import { editStaged, plainStats, replaceStaged, withGitIn } from "./staged.js";

const CANNOT_EXIST =
  /File exists|exists; cannot|already exists|broken|non-empty directory|(Is|Not) a directory|too long/;
const LONGEST_STEM = 100;
const MOST_NAMES = 500;

interface Scene {
  tips: Map<string, string>;
  inUse: Set<string>;
}

/** Returns the new name of each branch that got one. Registrations in `ignored` hold no branch. */
export async function restoreBranches(job: AttachJob, ignored: string[]): Promise<Map<string, string>> {
  const renamed = new Map<string, string>();
  const { branches } = job.checkout.shared;
  if (branches.length === 0) return renamed;
  const [tips, inUse] = await together([
    listBranches(job),
    job.plan.repository === undefined ? new Set<string>() : branchesInUse(job.repository, ignored),
  ]);
  for (const branch of branches) {
    if (branch.idle && tips.get(branch.name) === branch.tip) continue;
    const reason = await take(job, { tips, inUse }, branch, branch.name);
    if (reason === undefined) continue;
    const name = await takeAnother(job, { tips, inUse }, branch);
    await renameInState(job, branch.name, name);
    renamed.set(branch.name, name);
    const message = `The branch ${quote(branch.name)} ${reason}, so it was left alone and the work is on the new branch ${quote(name)}.`;
    job.notices.push({ code: "branch-renamed", message });
  }
  if (job.plan.repository === undefined) await unlogOurStep(job);
  return renamed;
}

export async function listBranches({
  repository,
  signal,
}: Pick<AttachJob, "repository" | "signal">): Promise<Map<string, string>> {
  const args = ["for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", HEADS];
  const lines = await gitLines(args, { gitDir: repository.commonDir, signal });
  return new Map(lines.map((line) => line.split(" ") as [string, string]));
}

/** The branches that the repository's checkouts hold, but for those whose git directories are `ignored`. */
export async function branchesInUse(repository: Repository, ignored: string[]): Promise<Set<string>> {
  const { commonDir, refFormat } = repository;
  const all = [...(isBare(repository) ? [] : [commonDir]), ...registrationsOf([], commonDir)];
  const gitDirs = all.filter((path) => !ignored.includes(path));
  // A registration that git cannot open has no branch checked out.
  const held = await mapTogether(gitDirs, async (gitDir) =>
    branchesHeld(gitDir, await headRef(gitDir, refFormat).catch(ifDeclined(() => undefined))),
  );
  return new Set(held.flat());
}

/**
 * Whether a registration that has lost its checkout still has one, which was renamed with `mv`. Git cannot tell that
 * from one that was deleted. This looks only beside the old place: the rest of the disk is not ours to search.
 */
export function wasRenamed(privateDir: string): boolean {
  const owner = ownerOf([], privateDir);
  if (owner === undefined) return false;
  const folder = dirname(dirname(owner));
  // Our own hidden sibling has the snapshot's `.git` file.
  const names = (unless(UNSEEN, () => namesIn(folder)) ?? []).filter((name) => !name.startsWith(".ws-"));
  return names.some((name) => unless(UNSEEN, () => linksTo(join(folder, name), privateDir)));
}

/** Makes `name` the worktree's branch, or says why it cannot be. */
async function take(
  job: AttachJob,
  { tips, inUse }: Scene,
  branch: BranchRecord,
  name: string,
): Promise<string | undefined> {
  const current = tips.get(name);
  if (current !== undefined && current !== branch.tip) return "has moved";
  if (inUse.has(name)) return "is in use in another worktree";
  const blocker = blockerOf(tips, name);
  if (blocker !== undefined) return `cannot exist beside the branch ${quote(blocker)}`;

  const { commonDir } = job.repository;
  const hasSettings = sectionOf(readSettings(`${commonDir}/config`), `branch.${name}`).length > 0;
  const withSettings = !hasSettings && branch.settings.length > 0 && (current === undefined || !job.plan.isOriginal);
  if (current === undefined) {
    job.plan.created.push({ name, tip: branch.tip, withSettings });
    await job.save();
    if (branch.tip !== undefined && !(await create(job, name, branch.tip))) {
      job.plan.created.pop();
      await job.save();
      return "cannot be created";
    }
    if (name === branch.name) await addReflog(job, branch);
  }
  if (withSettings) {
    const section = formatSection("branch", name, branch.settings);
    await editShared(commonDir, "config", job.token, (text) => appended(text, section));
  }
  inUse.add(name);
  return undefined;
}

/** The branch that keeps `name` from existing, as `fix` does `fix/login`. */
export function blockerOf(tips: Map<string, string>, name: string): string | undefined {
  return [...tips.keys()].find((other) => other.startsWith(`${name}/`) || name.startsWith(`${other}/`));
}

async function takeAnother(job: AttachJob, scene: Scene, branch: BranchRecord): Promise<string> {
  const own = new Set(job.checkout.shared.branches.map((other) => other.name));
  for (const candidate of otherNames(branch.name)) {
    if (!own.has(candidate) && (await take(job, scene, branch, candidate)) === undefined) return candidate;
  }
  throw new Error(`no new name is free for the branch ${quote(branch.name)}`);
}

/** The names for a branch that cannot have its own, the best first. Without its slashes, one can be in nobody's way. */
export function otherNames(name: string): string[] {
  return [name, name.replaceAll("/", "-")].flatMap((stem) => {
    const short = [...stem.toWellFormed().replace(/-restored(-\d+)?$/, "")].slice(0, LONGEST_STEM).join("");
    const first = `${short.replace(/\/$/, "")}-restored`;
    return Array.from({ length: MOST_NAMES }, (_, index) => (index === 0 ? first : `${first}-${index + 1}`));
  });
}

/** The reflog's first entry carries the token, which is how the branch is known to be ours after a kill. */
function birthmark(token: string): string {
  return `ws-archive: restored ${token}`;
}

async function create({ repository, token }: AttachJob, name: string, tip: string): Promise<boolean> {
  try {
    const options = ["--create-reflog", "-m", birthmark(token)];
    await updateRefs({ gitDir: repository.commonDir }, [`create ${HEADS}${name} ${tip}`], options);
    return true;
  } catch (error) {
    const complaint = complaintOf(error) ?? "";
    if (!CANNOT_EXIST.test(complaint) || complaint.includes("tables.list")) throw error;
    return false;
  }
}

/** State files must name the new branch, or `git rebase --abort` would rewind the old one. */
export function renameInFiles(staged: string, from: string, to: string): void {
  const swap = (file: string, before: string): void =>
    editStaged(staged, file, (text) =>
      text
        .split("\n")
        .map((line) => (line.trimEnd() === before + from ? before + to : line))
        .join("\n"),
    );
  for (const file of ["rebase-merge/head-name", "rebase-apply/head-name", "rebase-merge/update-refs"])
    swap(file, HEADS);
  for (const file of ["git-rebase-todo", "git-rebase-todo.backup", "done"]) {
    for (const command of ["update-ref", "u"]) swap(`rebase-merge/${file}`, `${command} ${HEADS}`);
  }
  swap("BISECT_START", "");
  swap("HEAD", `ref: ${HEADS}`);
  // With core.preferSymlinkRefs, HEAD is a link to its branch.
  if (plainStats(staged, "HEAD")?.isSymbolicLink() && fs.readlink(`${staged}/HEAD`) === HEADS + from)
    replaceStaged(staged, "HEAD", `ref: ${HEADS}${to}\n`);
}

async function renameInState(job: AttachJob, from: string, to: string): Promise<void> {
  const { staged, checkout, repository } = job;
  renameInFiles(staged, from, to);
  if (checkout.detached || checkout.branch !== from) return;
  if (repository.refFormat === "files") return replaceStaged(staged, "HEAD", `ref: ${HEADS}${to}\n`);
  await withGitIn(job, async () => {
    // Git must find the repository from the staged directory, which lies directly in it and not yet in `worktrees`.
    replaceStaged(staged, "commondir", "..\n");
    await git(["symbolic-ref", "-m", birthmark(job.token), "HEAD", HEADS + to], { gitDir: staged, writes: true });
    await unlogOurStep(job);
    replaceStaged(staged, "commondir", "../..\n");
  });
}

/** Takes our own entry out of HEAD's reflog, so that `HEAD@{1}` means what it did. */
async function unlogOurStep({ staged: gitDir, token, repository }: AttachJob): Promise<void> {
  // With no reflog of its own, HEAD stands for its branch's.
  const hasLog =
    repository.refFormat === "files"
      ? fs.exists(`${gitDir}/logs/HEAD`)
      : (await gitLines(["reflog", "list"], { gitDir })).includes("HEAD");
  if (hasLog && (await isOurs(gitDir, "HEAD", token)))
    await git(["reflog", "delete", "HEAD@{0}"], { gitDir, writes: true });
}

/** Deletes the branches that this restore made, unless they have moved or been checked out since. */
export async function undoBranches(repository: Repository, { created }: WorktreePlan, token: string): Promise<void> {
  if (created.length === 0) return;
  const gitDir = repository.commonDir;
  const inUse = await branchesInUse(repository, []);
  for (const { name, tip, withSettings } of created.filter((branch) => !inUse.has(branch.name))) {
    const ref = HEADS + name;
    const [current] = await resolveNames({ gitDir }, [ref]);
    if (current !== undefined && (current !== tip || !(await isOurs(gitDir, ref, token)))) continue;
    if (repository.refFormat === "files") clearKilledUpdate(gitDir, ref, tip, token, current === undefined);
    if (current !== undefined) await updateRefs({ gitDir }, [`delete ${ref} ${tip}`]);
    if (withSettings) await editShared(gitDir, "config", token, (text) => withoutSection(text, name));
  }
}

async function isOurs(gitDir: string, ref: string, token: string): Promise<boolean> {
  const args = ["rev-list", "--walk-reflogs", `--grep-reflog=${birthmark(token)}`, "--stdin"];
  return (await gitText(args, { gitDir, input: `${ref}\n` })) !== "";
}

/** A killed `git update-ref` leaves its lock, and perhaps the reflog of a branch that never came to be. */
function clearKilledUpdate(
  gitDir: string,
  ref: string,
  tip: string | undefined,
  token: string,
  isAbsent: boolean,
): void {
  const lock = `${gitDir}/${ref}.lock`;
  if (["", `${tip}\n`, tip].includes(readText(lock) ?? "none")) fs.ifPresent(() => fs.unlink(lock));
  const log = `${gitDir}/logs/${ref}`;
  const lines = readText(log)?.split("\n").filter(Boolean);
  if (!isAbsent || !lines?.every((line) => line.endsWith(birthmark(token)))) return;
  fs.unlink(log);
  for (let folder = dirname(log); folder !== `${gitDir}/logs/refs/heads` && fs.rmdirIfEmpty(folder); )
    folder = dirname(folder);
}

function withoutSection(text: string, name: string): string {
  const header = formatSection("branch", name, []);
  const start = text.lastIndexOf(header);
  if (start < 0) return text;
  const body = /^(\t.*\n)*/.exec(text.slice(start + header.length))?.[0] ?? "";
  return text.slice(0, start) + text.slice(start + header.length + body.length);
}
