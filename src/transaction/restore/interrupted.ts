// Settles a going back that was killed. Its journal is always dropped. A person's command then goes back afresh, if
// nobody has worked in the checkout since: nothing rests on what the killed run had staged or decided.
import type { Context } from "../../call/context.js";
import { withSnapshot } from "../../call/open.js";
import { toWsArchiveError } from "../../report/errors.js";
import { plural, quote } from "../../report/text.js";
import type { Entry } from "../../snapshot/entry.js";
import { folderIdOf } from "../../store/checkouts.js";
import { snapshotFile } from "../../store/layout.js";
import * as fs from "../../system/fs.js";
import { filterPaced } from "../../system/threads/pace.js";
import { byPath } from "../../tree/difference.js";
import { isRestorable } from "../../tree/unpack.js";
import { isRefreshed, type Present, presentOf } from "./compare.js";
import { lookAt, planFor, restoreInPlace } from "./in-place.js";
import { isLog, type Plan } from "./in-place-plan.js";
import { abandon, closeGoingBack, discard, hasBegun, type InPlaceJournal, undoHint } from "./replace.js";
import type { InPlaceChanges } from "./result.js";
import { readWanted, withDestination } from "./wanted.js";

export type Interruption = "finished" | "undid" | "gave up";

export async function settleInPlace(
  context: Context,
  journal: InPlaceJournal,
  mayRewrite: boolean,
): Promise<Interruption> {
  const path = journal.paths[0];
  if (!hasBegun(journal)) {
    await abandon(context, journal);
    context.notices.push({
      code: "recovered",
      message: `Undid an interrupted restore of ${quote(path)}.`,
      paths: [path],
    });
    return "undid";
  }
  await discard(journal);
  await closeGoingBack(context, journal, false);
  const mayFinish = mayRewrite && context.origin === "user" && journal.plan.inPlace.kind !== "paths";
  let outcome: InPlaceChanges | string = "Nothing more was changed";
  // A folder that has taken the checkout's place is none of our business.
  if (folderIdOf(path) !== journal.identity) outcome = "It has been moved or deleted since";
  else if (mayFinish) outcome = await finish(context, journal);
  const lead = `${quote(path)} was on its way back to snapshot ${journal.snapshotId}`;
  const state =
    typeof outcome === "string"
      ? `. ${outcome}, so it may be a mixture of both states.`
      : `, and is there now.${outcome.branches.map(({ name, commitsLost }) => ` The branch ${quote(name)} moved, and lost ${plural(commitsLost, "commit")}.`).join("")}`;
  const code = typeof outcome === "string" ? "went-back-partly" : "went-back";
  context.notices.push({ code, message: `${lead}${state} ${undoHint(journal)}`.trim(), paths: [path] });
  return typeof outcome === "string" ? "gave up" : "finished";
}

/** What changed, or why nothing did. */
async function finish(context: Context, journal: InPlaceJournal): Promise<InPlaceChanges | string> {
  const { workspaceId, snapshotId, paths } = journal;
  const { checkpoint = "", file, kind } = journal.plan.inPlace;
  const undoFile = snapshotFile(context.store, workspaceId, checkpoint);
  if (!fs.exists(undoFile) || !fs.exists(file)) return "One of the two snapshots is missing now";
  try {
    const undo = await withSnapshot(context, undoFile, readWanted);
    return await withDestination(context, { workspaceId, snapshotId, paths, file }, async (destination) => {
      const inspection = await lookAt(context, paths);
      const plan = await planFor(context, destination, inspection);
      const entries = await filterPaced(undo.entries, isRestorable);
      const before = await presentOf(inspection.roots, entries, undo.manifest, destination.wanted);
      if (await wasWorkedIn(plan, before)) return "It has been worked in since";
      return (await restoreInPlace(context, plan, inspection, {
        after: checkpoint,
        isUndo: kind === "undo",
      })) as InPlaceChanges;
    });
  } catch (cause) {
    const { kind, message } = toWsArchiveError(cause);
    if (kind !== "refused" && kind !== "damaged") throw cause;
    return `That cannot be finished (${message})`;
  }
}

/** Whether anything of the checkout's own is as neither snapshot has it. Times tell enough: all is saved again first. */
async function wasWorkedIn(
  { present, destination: { wanted }, own, shareOf }: Plan,
  before: Present,
): Promise<boolean> {
  const sides = [await byPath(before.entries), await byPath(await filterPaced(wanted.entries, isRestorable))];
  const onDisk = await byPath(present.entries);
  const counts = (entry: Entry): boolean =>
    shareOf(entry.path) === "own" &&
    entry.type !== "socket" &&
    !isLog(entry) &&
    !isRefreshed(own.inGit(entry.path)?.name ?? "");
  const isKnown = ({ path, type, mtime }: Entry): boolean =>
    sides.some((side) => side.get(path)?.type === type && (type === "folder" || side.get(path)?.mtime === mtime));
  const wasDeleted = ({ path, type }: Entry): boolean => !onDisk.has(path) && sides[1]?.get(path)?.type === type;
  if ((await filterPaced(present.entries, (entry) => !isKnown(entry) && counts(entry))).length > 0) return true;
  if ((await filterPaced(before.entries, (entry) => wasDeleted(entry) && counts(entry))).length > 0) return true;
  return present.repositories.some(({ prefix, gitDir, head }) => {
    const heads = [...before.repositories, ...wanted.manifest.repositories].filter((one) => one.prefix === prefix);
    const index = `${gitDir}/index`;
    const isSameIndex = [before.indexes[index], wanted.manifest.indexes?.[index], undefined].includes(
      present.indexes[index],
    );
    return (
      shareOf(prefix) === "own" && !(isSameIndex && (head === undefined || heads.some((one) => one.head === head)))
    );
  });
}
