// Brings a snapshot's pack into a repository. It waits in a folder of its own until the history is known to be whole.

import { randomBytes } from "node:crypto";
import { damaged } from "../../report/errors.js";
import { plural, quote } from "../../report/text.js";
import { oidLength, type SharedRecord } from "../../snapshot/git-record.js";
import { removeOurs } from "../../system/discard.js";
import { syncPath } from "../../system/durable.js";
import * as fs from "../../system/fs.js";
import { appended } from "../files/config.js";
import { namesIn, type Repository, readLines, readValue } from "../files/disk.js";
import { adopt, makeFolders, writeAdopted } from "../files/ownership.js";
import { presentObjects } from "../files/refs.js";
import { asInput, complaintOf, type GitCall, git, gitText } from "../run.js";
import { linkUnlessTaken } from "../worktree-lock.js";
import { type Delivery, temporaryName } from "./job.js";
import { historyIncomplete } from "./plan.js";
import { editShared } from "./shared-file.js";

/** Where the object ids start in a pack index of version 2. The count is just before. */
const IDS_AT = 8 + 256 * 4;
const IDS_AT_ONCE = 4096;
/** What refs hold is whole. Naming two of their trees spares git a look for each file that the worktree has not changed. */
export const HELD = ["--all", "HEAD^{tree}", "refs/remotes/origin/HEAD^{tree}"];
export const GAP =
  /missing|bad (tree )?object|could not read|unable to (read|parse)|failed to traverse|is (empty|corrupt)/i;
const NOT_A_PACK =
  /pack signature|pack version|early EOF|premature end|pack is corrupted|pack has bad object|unresolved delta/;

/** Where a pack goes, and what is known of the history in it. */
export interface PackTarget extends Pick<Delivery, "plan" | "token" | "repository" | "notices" | "signal"> {
  history: Pick<SharedRecord, "shallow" | "partial">;
  /** The commits that refs are going to name. */
  tips: string[];
}

/** An object directory that borrows from the repository's own, and whose objects that does not see. */
export interface Quarantine {
  folder: string;
  call: GitCall;
}

interface Incoming extends Quarantine {
  job: PackTarget;
  /** The pack's files there, without their extension. */
  stem: string;
}

/** The step that lets a repository see a pack which has been checked. Until then `releaseObjects` leaves no trace of it. */
export type Install = () => Promise<void>;

export function receiveObjects(job: Delivery): Promise<Install> {
  const { head, shared } = job.checkout;
  // Only the pack of a damaged repository can lack a tip.
  const tips = shared.damaged
    ? [head, ...shared.branches.map(({ tip }) => tip)].filter((oid) => oid !== undefined)
    : [];
  return receivePack({ ...job, history: shared, tips }, job.stream(`${shared.members}/pack`));
}

export async function receivePack(job: PackTarget, pack: AsyncIterable<Uint8Array>): Promise<Install> {
  const { repository, token, signal } = job;
  const quarantine = openQuarantine(repository, token, signal);
  const name = await indexPack(quarantine, pack);
  const incoming = { ...quarantine, job, stem: `${quarantine.folder}/pack/${name}` };
  const present = await presentObjects(quarantine.call, repository.partial, job.tips);
  const lost = job.tips.find((oid) => !present.includes(oid));
  if (lost)
    throw historyIncomplete(repository.commonDir, `it lacks the commit ${lost.slice(0, 12)}, as does the snapshot`);
  const isEmpty = packedIds(incoming).next().done;
  const boundaries = isEmpty ? [] : await requireComplete(incoming);
  return async () => {
    await addBoundaries(job, boundaries);
    if (!isEmpty) await install(incoming, `${repository.commonDir}/objects/pack`, name);
    await removeOurs(quarantine.folder);
  };
}

export function openQuarantine(repository: Repository, token: string, signal: AbortSignal | undefined): Quarantine {
  const folder = `${repository.commonDir}/objects/${temporaryName(token, `objects-${randomBytes(4).toString("hex")}`)}`;
  for (const part of ["pack", "info"]) makeFolders(repository, `${folder}/${part}`);
  writeAdopted(repository, `${folder}/info/alternates`, "..\n");
  return {
    folder,
    call: { gitDir: repository.commonDir, paths: { GIT_OBJECT_DIRECTORY: [folder] }, slow: true, signal },
  };
}

/** Returns the name of the pack's files, without their extension. */
export async function indexPack({ call }: Quarantine, input: AsyncIterable<Uint8Array>): Promise<string> {
  try {
    const said = await gitText(["index-pack", "--stdin", "--index-version=2"], { ...call, input, addsObjects: true });
    return `pack-${said.split(/\s/)[1]}`;
  } catch (error) {
    throw NOT_A_PACK.test(complaintOf(error) ?? "") ? damaged(`git rejects its pack (${complaintOf(error)})`) : error;
  }
}

/** Throws unless all that the pack's objects reach is there. Returns the shallow boundaries that this takes. */
async function requireComplete(incoming: Incoming): Promise<string[]> {
  const { job, stem } = incoming;
  let gap = await findGap(incoming, packedIds(incoming), []);
  const boundaries = gap === undefined ? [] : await neededBoundaries(incoming);
  if (boundaries.length > 0) gap = await findGap(incoming, packedIds(incoming), boundaries);
  if (gap !== undefined && job.history.partial && job.repository.partial) {
    // The objects that the original clone never fetched are again the remote's to give.
    writeAdopted(job.repository, `${stem}.promisor`, "");
    gap = await findGap(incoming, packedIds(incoming), boundaries);
  }
  if (gap !== undefined) throw historyIncomplete(job.repository.commonDir, gap);
  return boundaries;
}

/** What git misses on the way from `roots` to the history that refs already hold. */
async function findGap(
  { job, folder, call }: Incoming,
  roots: Iterable<string>,
  boundaries: string[],
): Promise<string | undefined> {
  const { commonDir, partial } = job.repository;
  const paths = { ...call.paths };
  if (boundaries.length > 0) {
    writeAdopted(job.repository, `${folder}/shallow`, asLines([...readLines(`${commonDir}/shallow`), ...boundaries]));
    paths.GIT_SHALLOW_FILE = [folder, "/shallow"];
  }
  const missing = partial ? ["--missing=allow-promisor"] : [];
  // The roots are in the pack, so --ignore-missing passes over broken refs alone.
  const args = ["--objects", "--quiet", ...missing, "--ignore-missing", "--single-worktree"];
  try {
    await git(["rev-list", ...args, "--stdin", "--not", ...HELD], { ...call, paths, input: asInput(roots) });
    return undefined;
  } catch (error) {
    const complaint = complaintOf(error) ?? "";
    if (!GAP.test(complaint)) throw error;
    return `git says ${complaint}`;
  }
}

/** A recorded boundary comes back only where the history behind it is not here: a whole clone stays whole. */
async function neededBoundaries(incoming: Incoming): Promise<string[]> {
  const recorded = new Set(incoming.job.history.shallow);
  const needed: string[] = [];
  if (recorded.size === 0) return needed;
  for (const oid of packedIds(incoming)) {
    if (recorded.has(oid) && (await findGap(incoming, [oid], [])) !== undefined) needed.push(oid);
  }
  return needed;
}

async function addBoundaries(
  { repository: { commonDir }, plan, token, notices }: PackTarget,
  boundaries: string[],
): Promise<void> {
  if (boundaries.length === 0) return;
  await editShared(commonDir, "shallow", token, (text) => {
    const missing = boundaries.filter((oid) => !text.includes(oid));
    return appended(text, asLines(missing));
  });
  if (plan.isOriginal || plan.repository === undefined) return;
  const message = `The archived history was shallow, so ${quote(commonDir)} now has ${plural(boundaries.length, "more shallow boundary", "more shallow boundaries")}.`;
  notices.push({ code: "shallow-added", message, paths: [commonDir] });
}

function asLines(lines: string[]): string {
  return lines.map((line) => `${line}\n`).join("");
}

function* packedIds({ stem, job }: Incoming): Generator<string> {
  const size = oidLength(job.repository.objectFormat) / 2;
  const read = (position: number, length: number): Buffer => {
    const bytes = Buffer.alloc(length);
    fs.withFile(`${stem}.idx`, "r", (fd) => fs.readAt(fd, bytes, position));
    return bytes;
  };
  const count = read(IDS_AT - 4, 4).readUInt32BE();
  for (let done = 0; done < count; done += IDS_AT_ONCE) {
    const ids = read(IDS_AT + done * size, Math.min(IDS_AT_ONCE, count - done) * size);
    for (let at = 0; at < ids.length; at += size) yield ids.toString("hex", at, at + size);
  }
}

/** A `.keep` file holds off `git gc` until the worktree is registered. The index goes last: it makes the pack visible. */
async function install({ job, stem }: Incoming, packs: string, name: string): Promise<void> {
  makeFolders(job.repository, packs);
  if (job.plan.repository !== undefined) {
    writeAdopted(job.repository, `${stem}.keep`, `${temporaryName(job.token, "keep")}\n`);
    linkUnlessTaken(`${stem}.keep`, `${packs}/${name}.keep`);
  }
  for (const extension of ["promisor", "pack", "rev", "idx"]) {
    const target = `${packs}/${name}.${extension}`;
    if (!fs.exists(`${stem}.${extension}`) || fs.exists(target)) continue;
    adopt(job.repository, `${stem}.${extension}`);
    fs.rename(`${stem}.${extension}`, target);
  }
  await syncPath(packs);
}

/**
 * Hands our packs over to `git gc`, and removes one that was never finished. A finished one stays even if the restore
 * is undone: another git command may have found an object there, and not written its own.
 */
export async function releaseObjects(commonDir: string, token: string): Promise<void> {
  for (const name of namesIn(`${commonDir}/objects`)) {
    if (name.startsWith(temporaryName(token, "objects"))) await removeOurs(`${commonDir}/objects/${name}`);
  }
  const packs = `${commonDir}/objects/pack`;
  for (const name of namesIn(packs).filter((file) => file.endsWith(".keep"))) {
    if (readValue(`${packs}/${name}`) !== temporaryName(token, "keep")) continue;
    const stem = `${packs}/${name.slice(0, -".keep".length)}`;
    const unfinished = fs.exists(`${stem}.idx`) ? [] : ["rev", "pack", "promisor"];
    for (const extension of [...unfinished, "keep"]) fs.ifPresent(() => fs.unlink(`${stem}.${extension}`));
  }
}
