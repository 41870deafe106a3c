// What became of a snapshot's work in the next one on its line. A piece goes on while its file is still there, whatever
// the content. One that was deleted, emptied, reverted, reset away or dropped does not, and no later version supersedes
// it. Commits are no matter here: one that went on is still in the history or the reflog of what follows.
import type { Context } from "../call/context.js";
import { withView } from "../call/view.js";
import { isRepository, readRepository } from "../git/files/disk.js";
import { presentObjects } from "../git/files/refs.js";
import { asInput, gitLines } from "../git/run.js";
import { checkoutsOf, isGitInternal, savedCheckoutAround } from "../git/saved/checkouts.js";
import { readCommit } from "../git/saved/history.js";
import { GitObjects } from "../git/saved/objects.js";
import { versionsAddedBy } from "../git/saved/trees.js";
import { ignoringAll } from "../report/expected.js";
import { blobId } from "../snapshot/content.js";
import type { Entry } from "../snapshot/entry.js";
import { type CheckoutRecord, isDamaged } from "../snapshot/git-record.js";
import { eachPaced } from "../system/threads/pace.js";
import { commitsInLine } from "./git-facts.js";
import { isSameFile } from "./in-snapshot.js";
import { type Inventory, isOfOperation, type Pieces } from "./inventory.js";

/** Pieces are named by their slots, which outlast a change of content. */
export interface Step {
  /** Those that did not go on. */
  lost: Set<string>;
  /** Those that went into a commit, or whose operation was finished. No later step can lose them. */
  settled: Set<string>;
  /** The files that went on with other content: see `versionOf`. */
  rewritten: Map<string, string>;
  /** The files that never rested while the later snapshot read them, and so may be torn there. */
  restless: Set<string>;
}

const MAKES_COMMIT = /^commit( \((amend|initial)\))?:/;
/** These take changes from the checkout only if they had stopped. Otherwise those were put away before they began. */
const RESUMES = /^(commit|cherry-pick|revert|am|(rebase|pull)\b[^:]*\(continue\))/;
const ENDS_OPERATION = /^(commit|cherry-pick|revert|am:|(rebase|pull)\b[^:]*finish)/;

const SLOTS = {
  files: ({ path }: Entry): string => path,
  staged: ({ path }: Entry): string => `staged ${path}`,
  marks: ({ gitDir, mark }: Pieces["marks"][number]): string => `mark ${gitDir} ${mark.split("\0")[0]}`,
};

/** Names a file with its content. */
export function versionOf({ path, sha256, target }: Entry): string {
  return `${path}\0${sha256 ?? target}`;
}

export function slotsOf({ files, staged, marks }: Pieces): string[] {
  return [...files.map(SLOTS.files), ...staged.map(SLOTS.staged), ...marks.map(SLOTS.marks)];
}

/** The pieces that are in those slots, and the others. */
export function splitBySlots({ files, staged, marks, commits }: Pieces, slots: Set<string>): [Pieces, Pieces] {
  const half = (isIn: boolean): Pieces => ({
    files: files.filter((piece) => slots.has(SLOTS.files(piece)) === isIn),
    staged: staged.filter((piece) => slots.has(SLOTS.staged(piece)) === isIn),
    marks: marks.filter((piece) => slots.has(SLOTS.marks(piece)) === isIn),
    commits: isIn ? [] : commits,
  });
  return [half(true), half(false)];
}

export async function compareStep(context: Context, before: Inventory, after: Inventory): Promise<Step> {
  const step: Step = { lost: new Set(), settled: new Set(), rewritten: new Map(), restless: new Set() };
  const { lost, settled } = step;
  /** By slot, the paths that git now calls unchanged. That is a loss, unless a commit took them. */
  const vanished = new Map<string, string>();
  const stillWork = new Set<string>();
  await eachPaced(after.work.files, ({ path, restless }) => stillWork.add(path) && restless && step.restless.add(path));
  const hasFinished = movesSince(before, after, ENDS_OPERATION).length > 0;
  const isUnderWay = after.repositories.some(({ operation }) => operation);
  const noteGone = (slot: string, isState: boolean): unknown =>
    isState && hasFinished ? settled.add(slot) : !(isState && isUnderWay) && lost.add(slot);

  await eachPaced(before.work.files, (entry) => {
    const { path, type, size, git } = entry;
    const next = after.entries.get(path);
    // A deletion has no content to lose.
    if (type === "deleted") settled.add(path);
    else if (isSameFile(entry, next)) stillWork.has(path) || settled.add(path);
    else if (next?.type !== type || next.dropped || isEmptied(size, next))
      noteGone(path, git === undefined && isGitInternal(path) && isOfOperation(path));
    else if (next.git === "clean" && !next.staged) vanished.set(path, path);
    else if (versionOf(next) !== versionOf(entry)) step.rewritten.set(path, versionOf(next));
  });
  const tracked = [...step.rewritten.keys()]
    .map((path) => after.entries.get(path) as Entry)
    .filter(({ index, head }) => index ?? head);
  const reverted = await findGitReverts(context, before, after, tracked).catch(ignoringAll);
  for (const path of reverted ?? tracked.map(({ path }) => path)) lost.add(path);
  await eachPaced(before.work.staged, (entry) => {
    const next = after.entries.get(entry.path);
    if (isDamaged(after.repositories)) lost.add(SLOTS.staged(entry));
    else if (!next?.staged || !next.index) vanished.set(SLOTS.staged(entry), entry.path);
    // What is staged and the same on disk goes on as a file.
    else if (next.git === "clean") settled.add(SLOTS.staged(entry));
  });
  const marks = new Set(after.work.marks.map(SLOTS.marks));
  for (const slot of before.work.marks.map(SLOTS.marks))
    if (!marks.has(slot)) noteGone(slot, isOfOperation(`${slot}\0`));

  const committed = vanished.size > 0 ? await findCommitted(context, before, after).catch(ignoringAll) : undefined;
  for (const [slot, path] of vanished) (committed?.has(path) ? settled : lost).add(slot);
  return step;
}

/** `echo >FILE` leaves a newline. */
function isEmptied(size: number, next: Entry): boolean {
  return next.size <= 1 && next.size < size;
}

/** The commits that reflog entries of some kind have led to since `before`, and that `after` has not given up. */
function movesSince(before: Inventory, after: Inventory, kind: RegExp): { gitDir: string; oid: string }[] {
  return [...after.gitDirs].flatMap(([gitDir, facts]) => {
    const known = new Set(before.gitDirs.get(gitDir)?.moves.map(({ from, to, time }) => `${from} ${to} ${time}`));
    const fresh = facts.moves.filter(
      ({ from, to, time, message }) => kind.test(message) && !known.has(`${from} ${to} ${time}`),
    );
    const line = fresh.length > 0 ? commitsInLine(facts) : undefined;
    return [...new Set(fresh.map(({ to }) => to))].flatMap((oid) => (line?.has(oid) ? { gitDir, oid } : []));
  });
}

/** The entries that were committed in this checkout between the two. A pull or a checkout changes files too. */
async function findCommitted(context: Context, before: Inventory, after: Inventory): Promise<Set<string>> {
  const paths = new Set<string>();
  const made = movesSince(
    before,
    after,
    before.repositories.some(({ operation }) => operation) ? RESUMES : MAKES_COMMIT,
  );
  if (made.length === 0) return paths;
  return withView(context, after.snapshot, async (view) => {
    for (const checkout of checkoutsOf(after)) {
      const objects = new GitObjects(view, checkout);
      for (const { oid } of made.filter(({ gitDir }) => gitDir === checkout.gitDir)) {
        const commit = await readCommit(objects, oid);
        // Against a parent that is not to be had, every file would seem new.
        const [parent] = commit?.parents ?? [];
        if (!commit || (parent !== undefined && !(await readCommit(objects, parent)))) continue;
        const added = await versionsAddedBy(objects, { ...commit, parents: commit.parents.slice(0, 1) });
        for (const path of added.keys()) paths.add(`${checkout.prefix}/${path}`);
      }
    }
    return paths;
  });
}

interface Blob {
  path: string;
  oid: string;
}

/** Which of `files`, tracked in `after`, went back to a content that git had already, as by `git checkout HEAD~3 -- FILE`. */
async function findGitReverts(
  context: Context,
  before: Inventory,
  after: Inventory,
  files: Entry[],
): Promise<string[]> {
  let reverted: string[] = [];
  const checkouts = checkoutsOf(before);
  for (const checkout of checkouts) {
    const own = files.filter(({ path }) => savedCheckoutAround(checkouts, path) === checkout);
    if (own.length === 0) continue;
    const blobs = await withView(context, after.snapshot, async (view) => {
      const found: Blob[] = [];
      for (const file of own) {
        const staged = file.git === "clean" ? file.index?.oid : undefined;
        found.push({ path: file.path, oid: staged ?? (await blobId(view.content(file), checkout.objectFormat)) });
      }
      return found;
    });
    const known = await findKnown(context, before, checkout, blobs);
    const wasKnown = ({ path, oid }: Blob): boolean => known.has(oid) || before.entries.get(path)?.index?.oid === oid;
    reverted = reverted.concat(blobs.filter(wasKnown).map(({ path }) => path));
  }
  return reverted;
}

/** Ids that git had at the time of `before`. */
async function findKnown(
  context: Context,
  before: Inventory,
  checkout: CheckoutRecord,
  blobs: Blob[],
): Promise<Set<string>> {
  const gitDir = checkout.shared?.repository;
  if (gitDir === undefined || !isRepository(gitDir)) {
    return withView(context, before.snapshot, async (view) => {
      const [objects, known] = [new GitObjects(view, checkout), new Set<string>()];
      for (const { oid } of blobs) if (await objects.read(oid)) known.add(oid);
      return known;
    });
  }
  // A repository that stayed on disk also has what was staged or committed since, so only the history up to then counts.
  const call = { gitDir, signal: context.signal };
  const oids = blobs.map(({ oid }) => oid);
  const present = new Set(await presentObjects(call, readRepository(gitDir).partial, oids));
  const paths = blobs.flatMap(({ path, oid }) => (present.has(oid) ? path.slice(checkout.prefix.length + 1) : []));
  // Git reads one path a line.
  if (paths.length === 0 || paths.some((path) => path.includes("\n"))) return present;
  const args = ["rev-list", "--objects", "--no-object-names", "--ignore-missing", "--missing=allow-any", "--stdin"];
  const input = asInput([...[checkout.head ?? [], checkout.base ?? []].flat(), "--", ...paths]);
  return new Set(await gitLines(args, { ...call, input, env: { GIT_LITERAL_PATHSPECS: "1" }, slow: true }));
}
