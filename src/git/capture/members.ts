// What a snapshot holds from the shared repository: the pack, LFS objects and rerere's files.

import { codeOf } from "../../report/errors.js";
import { plural, quote } from "../../report/text.js";
import { neededBase, type SharedCheckout } from "../../snapshot/git-record.js";
import { chunksOf } from "../../system/chunks.js";
import { eachPaced, filterPaced } from "../../system/threads/pace.js";
import { readBytes } from "../files/disk.js";
import { FOLDER, GITLINK, type IndexEntry } from "../files/index-file.js";
import { presentObjects } from "../files/refs.js";
import { lfsMembers } from "../lfs.js";
import { asInput, complaintOf, type GitCall, gitStream, ifDeclined } from "../run.js";
import { damageNotice, findIntact, repositoryDamaged } from "./damage.js";
import { requireReadableObjects } from "./readable.js";
import { findTips } from "./tips.js";
import { readTracked } from "./tracked.js";
import type { CheckoutState, GitMember, GitState } from "./types.js";

/** What goes into one pack. */
interface Selection {
  call: GitCall;
  partial: boolean;
  base: string | undefined;
  /** Packed with all that they reach, less the base's history. */
  tips: string[];
  /** Packed even though the base may reach them. */
  trees: string[];
  /** In a damaged repository, the objects that could be read. They are packed instead. */
  intact?: string[];
}

const PACK_SETTINGS = ["pack.windowMemory=32m", "pack.deltaCacheSize=32m", "pack.threads=2", "pack.compression=1"];

/** A checkpoint met a damaged object while it packed. The record now says so, and the snapshot must be begun again. */
export class PackAgain extends Error {}

/** The members for each linked worktree. Each one's chunks must be read before the next is asked for. */
export async function* gitMembers(state: GitState, signal?: AbortSignal): AsyncGenerator<GitMember> {
  for (const checkout of state.checkouts) {
    const { shared } = checkout.record;
    if (!shared) continue;
    const selection = await select(state, checkout, signal);
    yield { name: `${shared.members}/pack`, chunks: pack(state, checkout, selection) };
    yield* lfsMembers(shared.members, checkout.repository, selection.call, () => listObjects(selection));
    for (const file of shared.rerere) {
      const bytes = readBytes(`${shared.repository}/rr-cache/${file}`);
      if (bytes) yield { name: `${shared.members}/rr-cache/${file}`, size: bytes.length, chunks: chunksOf(bytes) };
    }
  }
}

async function select(state: GitState, checkout: CheckoutState, signal: AbortSignal | undefined): Promise<Selection> {
  const record = checkout.record as SharedCheckout;
  const { partial } = checkout.repository;
  const call = { gitDir: checkout.gitDir, signal, slow: true };
  const { head } = await readTracked(checkout, signal);
  const trees = new Set(checkout.tree === undefined ? [] : [checkout.tree]);
  await eachPaced(head.values(), ({ mode, oid }) => mode === FOLDER && trees.add(oid), signal);
  const candidates = await findTips(checkout, signal);
  for (const oid of checkout.changedBlobs) candidates.add(oid);
  const certain = essentialTips(record);
  for (const oid of [...trees, ...certain]) candidates.delete(oid);
  const present = await presentObjects(call, partial, candidates).catch(
    ifDeclined((said) => (record.shared.damaged ? [...candidates] : giveUp(state, checkout, said))),
  );
  let lost: string[] = [];
  if (present.length < candidates.size) {
    await requireReadable(state, checkout, signal);
    for (const oid of present) candidates.delete(oid);
    lost = partial ? [] : await stagedAmong(checkout, candidates, signal);
  }
  const selection = { call, partial, base: neededBase(record), tips: [...certain, ...present], trees: [...trees] };
  if (!record.shared.damaged) {
    return lost.length === 0
      ? selection
      : giveUp(state, checkout, `the staged object ${lost[0]} is missing or corrupt`);
  }
  const found = await findIntact(call, record.objectFormat, [...selection.tips, ...lost], selection.base);
  state.notices.push(damageNotice(checkout.path, found.lost));
  return { ...selection, intact: found.intact };
}

/** Those of the objects that hold a staged version. */
async function stagedAmong(checkout: CheckoutState, oids: Set<string>, signal?: AbortSignal): Promise<string[]> {
  const { index, head } = await readTracked(checkout, signal);
  const isStaged = ({ path, mode, oid, intentToAdd }: IndexEntry): boolean =>
    oids.has(oid) && mode !== GITLINK && !intentToAdd && head.get(path)?.oid !== oid;
  return (await filterPaced(index?.entries ?? [], isStaged, signal)).map(({ oid }) => oid);
}

/** A checkpoint takes objects that it may not open for damaged ones, and so saves the rest. */
async function requireReadable(state: GitState, checkout: CheckoutState, signal?: AbortSignal): Promise<void> {
  if (checkout.record.shared?.damaged) return;
  await requireReadableObjects(checkout.repository.commonDir, signal).catch((error) => {
    throw state.keep && codeOf(error) === "UNREADABLE" ? giveUp(state, checkout, error.message) : error;
  });
}

function giveUp({ keep }: GitState, { record, repository }: CheckoutState, problem: string): never {
  const { shared } = record as SharedCheckout;
  if (!keep || shared.damaged) throw repositoryDamaged(repository.commonDir, problem);
  shared.damaged = true;
  throw new PackAgain(problem);
}

function essentialTips({ head, shared }: SharedCheckout): string[] {
  return [head, ...shared.branches.map(({ tip }) => tip)].filter((oid) => oid !== undefined);
}

/** Every tip is itself in the pack, so a restore can check the history by checking each object of the pack. */
async function* listObjects(selection: Selection): AsyncGenerator<Buffer> {
  if (selection.intact) return yield* asInput(selection.intact);
  yield* walk(selection, selection.tips, []);
  yield* asInput([...selection.tips, ...selection.trees]);
}

function walk({ call, partial, base }: Selection, tips: string[], options: string[]): AsyncGenerator<Buffer> {
  const missing = partial ? ["--missing=allow-promisor"] : [];
  const input = asInput(base === undefined ? tips : [...tips, `^${base}`, `^${base}^{tree}`]);
  return gitStream(["rev-list", "--objects", ...missing, ...options, "--stdin"], { ...call, input });
}

async function* pack(state: GitState, checkout: CheckoutState, selection: Selection): AsyncGenerator<Buffer> {
  const args = ["pack-objects", "--stdout", "--quiet", "--delta-base-offset"];
  const call = { ...selection.call, config: PACK_SETTINGS, input: listObjects(selection) };
  let hasBegun = false;
  try {
    for await (const chunk of gitStream(args, call)) {
      hasBegun = true;
      yield chunk;
    }
  } catch (error) {
    const complaint = complaintOf(error);
    if (complaint === undefined) throw error;
    await requireReadable(state, checkout, selection.call.signal);
    // A file such as ORIG_HEAD may name a commit whose history an earlier gc has already taken.
    const broken = new Set(hasBegun || selection.intact ? [] : await findBroken(selection, selection.tips));
    const isEssential =
      essentialTips(checkout.record as SharedCheckout).some((oid) => broken.has(oid)) ||
      (await stagedAmong(checkout, broken, selection.call.signal)).length > 0;
    if (broken.size === 0 || isEssential) giveUp(state, checkout, complaint);
    selection.tips = selection.tips.filter((oid) => !broken.has(oid));
    const message = `The snapshot of ${quote(checkout.path)} leaves out ${plural(broken.size, "old git object")} whose history the repository had already lost.`;
    state.notices.push({ code: "history-already-lost", message });
    yield* pack(state, checkout, selection);
  }
}

async function findBroken(selection: Selection, tips: string[]): Promise<string[]> {
  try {
    for await (const _ of walk(selection, tips, ["--quiet"]));
    return [];
  } catch (error) {
    if (complaintOf(error) === undefined) throw error;
    if (tips.length <= 1) return tips;
    const half = tips.length >> 1;
    return [...(await findBroken(selection, tips.slice(0, half))), ...(await findBroken(selection, tips.slice(half)))];
  }
}
