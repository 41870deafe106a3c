// The recheck of a checkpoint. There is no fence, so the workspace may have changed while it was read: files are read
// again one by one, and any other change makes the whole attempt start again.
import { beginPhase, type Context } from "../../call/context.js";
import { sharedStateUnchanged } from "../../git/index.js";
import { type Notice, WsArchiveError } from "../../report/errors.js";
import { quoteSome } from "../../report/text.js";
import { type Area, displayPath, type Entry } from "../../snapshot/entry.js";
import type { SnapshotWriter } from "../../snapshot/writer.js";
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

/**
 * The files to read once, with care, at the end: those that are open for writing, such as a log, and in the last
 * attempt large ones that were just written. Read in the usual way, they would have to be stored twice.
 */
export async function filesToPostpone(inspection: Inspection, isLastAttempt: boolean): Promise<Set<Entry>> {
  const { entries, held, createdAt } = inspection;
  const recently = Date.parse(createdAt) * 1000 - RECENT;
  const files = await filterPaced(
    entries,
    ({ ino, size, ctime }) => held?.has(ino) || (isLastAttempt && size > 1 << 20 && ctime > recently),
  );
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
  const differing = await findDifferences(beginPhase(context, "recheck", read.length), baseline, entries, read);
  // A file that could not be read at its turn has no hash, even if it looks unchanged by now.
  await eachPaced(read, (entry) => isUnread(entry) && differing.add(entry));
  if (!(await sharedStateUnchanged(git.record, context.signal))) {
    const message = "the workspace is active: its branch keeps moving";
    throw new WsArchiveError("ACTIVE", message, "let git finish, and run it again");
  }
  if (differing.size + postponed.size === 0) return { entries, changed: [] };

  const isGitPath = gitPathTest(inspection);
  const isStandalone = await standaloneTest(inspection);
  for (const entry of differing) {
    // Whether a tracked file is clean was decided before it changed.
    const canReadAgain = isStandalone(entry) && entry.git !== "clean" && differing.size <= MOST_READ_AGAIN;
    const canStay = isLastAttempt && !isGitPath(entry.path) && (isStandalone(entry) || !isUnread(entry));
    if (!canReadAgain && !canStay) throw keepsChanging(areas, entry.path);
  }
  const gone = new Set<Entry>();
  for (const entry of [...differing, ...postponed]) {
    const outcome = isStandalone(entry) ? await packAfresh(writer, areas, entry) : "torn";
    if (outcome === "same") continue;
    if (!isLastAttempt && (outcome === "gone" || entry.git === "clean")) throw keepsChanging(areas, entry.path);
    if (outcome === "gone" && isUnread(entry)) gone.add(entry);
    if (outcome !== "changed") entry.restless = true;
    if (entry.git === "clean") entry.git = "changed";
    differing.add(entry);
  }
  const changed = [...differing].map(({ path }) => path);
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

/** Whether an entry is a file that can be read again by itself: it has no other name here, and is not git's. */
async function standaloneTest(inspection: Inspection): Promise<(entry: Entry) => boolean> {
  const isGitPath = gitPathTest(inspection);
  const linked = new Set<string>();
  await eachPaced(inspection.entries, ({ link }) => link !== undefined && linked.add(link));
  return ({ type, path, link, dropped }) =>
    type === "file" && !dropped && link === undefined && !linked.has(path) && !isGitPath(path);
}
