// The checkpoints that going back takes: before it replaces a checkout's files, and after it has put back some.
import type { Context } from "../../call/context.js";
import { requireNoneWithheld } from "../../git/capture/readable.js";
import type { Roots } from "../../system/lists.js";
import type { Captured, CaptureOptions } from "./capture.js";
import { stepsFor } from "./options.js";
import { newJournal, runArchiveSteps, type Steps } from "./steps.js";

/**
 * The undo snapshot. It reads every file that is not `trusted`, and leaves out only what it is told to. The caller
 * holds the workspace's locks, and writes its own journal afterwards: this writes and clears an archive's.
 */
export async function takeCheckpoint(
  context: Context,
  workspaceId: string,
  paths: Roots,
  options: Pick<Steps, "message" | "alsoBranches" | "leftOut" | "slimmed" | "earlier"> &
    Pick<CaptureOptions, "goingBackTo">,
): Promise<Captured> {
  const steps = { remove: false, keep: true, inPlace: true, exclude: [], fullHistory: false, ...options };
  const captured = await take(context, workspaceId, paths, steps);
  await requireNoneWithheld(captured.manifest.repositories, context.signal);
  return captured;
}

/** What `checkpoint` does, for a caller that holds the workspace's locks. */
export async function takeTurnCheckpoint(
  context: Context,
  workspaceId: string,
  paths: Roots,
  { message }: Pick<Steps, "message">,
): Promise<Captured> {
  const steps = { ...(await stepsFor(context, { keep: true, ifChanged: true, message }, false)), slim: true };
  return take(context, workspaceId, paths, steps);
}

/** What is news of a checkpoint that a person asked for is noise in the account of going back. */
async function take(context: Context, workspaceId: string, paths: Roots, steps: Steps): Promise<Captured> {
  const { notices } = context;
  const known = notices.length;
  const { captured } = await runArchiveSteps(context, newJournal(context, workspaceId, paths, steps), steps);
  notices.push(...notices.splice(known).filter(({ code }) => code !== "restless"));
  return captured;
}
