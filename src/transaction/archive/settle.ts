// The recheck of a checkpoint. There is no fence, so the workspace may have changed while it was read: files are read
// again one by one, and any other change makes the whole attempt start again.
import { beginPhase, type Context } from "../../call/context.js";
import { branchMoved } from "../../git/index.js";
import type { Notice } from "../../report/errors.js";
import { quoteSome } from "../../report/text.js";
import { type Area, displayPath, type Entry } from "../../snapshot/entry.js";
import type { SnapshotWriter } from "../../snapshot/writer.js";
import { isWithin } from "../../system/names.js";
import { eachPaced, filterPaced } from "../../system/threads/pace.js";
import { findDifferences, hasTrueTimes } from "../../tree/compare.js";
import { packAfresh } from "../../tree/pack-afresh.js";
import { keepsChanging } from "../../tree/read-file.js";
import { gitPathTest, type Inspection } from "./inspect.js";

export interface Reading {
  /** The entries that were read from disk in this attempt, folders among them. */
  read: Entry[];
  /** Files that were left for the end, because they are likely to be changing. */
  postponed: Set<Entry>;
  /** With no attempt left, all but git's state is saved as it was read. */
  isLastAttempt: boolean;
}

export interface Settled {
  /** The inspection's entries, less the files that went before they could be read. */
  entries: Entry[];
  /** The paths that changed during the checkpoint. */
  changed: string[];
}

/** Beyond this many, the workspace is in the middle of something, and starting again gives a truer picture. */
const MOST_READ_AGAIN = 100;
/** In microseconds: a file that was written this shortly before the walk is likely to be written again. */
const RECENT = 5_000_000;
const JUST_NOW = 100_000;
/** Up to this, a file costs little to store again at each turn. */
const SMALL_BYTES = 32 << 10;
const LARGE_BYTES = 1 << 20;
const SHARED =
  /^($|\/(objects|worktrees|refs|logs\/refs|packed-refs|config|gc|lfs|rr-cache|reftable|info)\b(?!\/bisect|\.worktree))/;
/** If one goes before it is read, `git gc` has moved its content into a pack that the walk did not find. */
const OBJECT = /\/objects\/([0-9a-f]{2}\/[0-9a-f]+|pack\/pack-[0-9a-f]+\.(pack|idx))$/;

/**
 * The files to read once, with care, at the end: those that are open for writing, such as a log, and in the last
 * attempt large ones that were just written. Read in the usual way, they would have to be stored twice. They go into no
 * layer, so a `frequent` checkpoint reads in the usual way an open file that is at rest, such as a database.
 */
export async function filesToPostpone(
  inspection: Inspection,
  isLastAttempt: boolean,
  frequent: boolean,
): Promise<Set<Entry>> {
  const { entries, held, createdAt } = inspection;
  const [recently, justNow] = [RECENT, JUST_NOW].map((ago) => Date.parse(createdAt) * 1000 - ago) as [number, number];
  const files = await filterPaced(entries, ({ ino, size, ctime, layer }) => {
    if (layer !== undefined) return false;
    return held?.has(ino)
      ? !frequent || isLastAttempt || size <= SMALL_BYTES || ctime > justNow
      : isLastAttempt && size > LARGE_BYTES && ctime > recently;
  });
  return new Set(files.length === 0 ? [] : files.filter(await standaloneTest(inspection)));
}

/** Throws ACTIVE if the attempt must start again. */
export async function settle(
  context: Context,
  writer: SnapshotWriter,
  inspection: Inspection,
  { read, postponed, isLastAttempt }: Reading,
): Promise<Settled> {
  const { areas, entries, git, createdAt, ours, leftOut } = inspection;
  const trustsFolders = hasTrueTimes(areas);
  const baseline = { areas, settledBefore: Date.parse(createdAt) * 1000, ours, leftOut, trustsFolders };
  const [isGitPath, isOthers] = [gitPathTest(inspection), othersTest(inspection)];
  const isOwnState = ({ path }: Entry): boolean => isGitPath(path) && !isOthers(path);
  // Git's state was read after the walk, so it fits a file that was only remembered only if that has not changed since.
  const remembered = await filterPaced(entries, (entry) => entry.layer !== undefined && isOwnState(entry));
  const checked = read.concat(remembered);
  const differing = await findDifferences(beginPhase(context, "recheck", checked.length), baseline, entries, checked);
  // A file that could not be read at its turn has no hash, even if it looks unchanged by now.
  await eachPaced(read, (entry) => isUnread(entry) && differing.add(entry));
  const moved = await branchMoved(git.record, context.signal);
  if (moved) throw moved;
  if (differing.size + postponed.size === 0) return { entries, changed: [] };

  const isStandalone = await standaloneTest(inspection);
  for (const entry of differing) {
    // Whether a tracked file is clean was decided before it changed.
    const canReadAgain =
      isStandalone(entry) && entry.git !== "clean" && differing.size <= MOST_READ_AGAIN && !isOthers(entry.path);
    const canStay = isLastAttempt && !isOwnState(entry) && (isStandalone(entry) || !isUnread(entry));
    if (!canReadAgain && !canStay) throw keepsChanging(areas, entry.path);
  }
  const gone = new Set<Entry>();
  for (const entry of [...differing, ...postponed]) {
    // A newer version of another worktree's ref could name objects that the walk did not find.
    const isReadAgain = isStandalone(entry) && (isUnread(entry) || !isOthers(entry.path));
    const outcome = isReadAgain ? await packAfresh(writer, areas, entry) : "torn";
    if (outcome === "same") continue;
    if (outcome === "gone" && isUnread(entry) && isOthers(entry.path) && OBJECT.test(entry.path))
      throw keepsChanging(areas, entry.path);
    if (!isLastAttempt && (outcome === "gone" || entry.git === "clean")) throw keepsChanging(areas, entry.path);
    if (outcome === "gone" && isUnread(entry)) gone.add(entry);
    if (outcome !== "changed") entry.restless = true;
    if (entry.git === "clean") entry.git = "changed";
    differing.add(entry);
  }
  const changed = [...differing].map(({ path }) => path).filter((path) => !isOthers(path));
  return { entries: gone.size === 0 ? entries : await filterPaced(entries, (entry) => !gone.has(entry)), changed };
}

export function changedNotice(areas: Area[], changed: string[]): Notice {
  const paths = changed.slice(0, 100).map((path) => displayPath(areas, path));
  const message = `Changed while the checkpoint was taken, and saved as last read: ${quoteSome(paths)}.`;
  return { code: "restless", message, paths };
}

export function isUnread({ type, link, dropped, sha256 }: Entry): boolean {
  return type === "file" && link === undefined && !dropped && sha256 === undefined;
}

/** Makes a test of whether an entry is in a part of a clone's `.git` that its other worktrees write to as well. */
function othersTest({ git }: Inspection): (path: string) => boolean {
  const clones = git.record.filter(({ kind, gitDir }) => kind !== "linked" && !gitDir.startsWith("/"));
  const inner = git.record.filter(({ kind }) => kind === "linked");
  return (path) =>
    !inner.some(({ gitDir }) => isWithin(path, gitDir)) &&
    clones.some(({ gitDir, branch }) => {
      const name = isWithin(path, gitDir) ? path.slice(gitDir.length) : undefined;
      return name !== undefined && SHARED.test(name) && !name.endsWith(`/refs/heads/${branch}`);
    });
}

/** Whether an entry is a file that can be read again by itself: it has no other name here, and is not its git state. */
async function standaloneTest(inspection: Inspection): Promise<(entry: Entry) => boolean> {
  const [isGitPath, isOthers] = [gitPathTest(inspection), othersTest(inspection)];
  const linked = new Set<string>();
  await eachPaced(inspection.entries, ({ link }) => link !== undefined && linked.add(link));
  return ({ type, path, link, dropped }) =>
    type === "file" && !dropped && link === undefined && !linked.has(path) && (!isGitPath(path) || isOthers(path));
}
