// The checkpoint that is taken before a checkout's files are replaced.
import type { Context } from "../../call/context.js";
import { isDamaged } from "../../git/index.js";
import type { Captured, CaptureOptions } from "./capture.js";
import { newJournal, runArchiveSteps, type Steps } from "./steps.js";

export interface Checkpoint extends Captured {
  /** Whether it holds all that the checkout has: nothing changed meanwhile, and all git state could be read. */
  isComplete: boolean;
}

/**
 * It excludes nothing, and reads every file outside the dependency folders again. The caller holds the workspace's
 * locks, and writes its own journal afterwards: this writes and clears an archive's.
 */
export async function takeCheckpoint(
  context: Context,
  workspaceId: string,
  paths: string[],
  options: Pick<Steps, "message" | "alsoBranches"> & Pick<CaptureOptions, "goingBackTo">,
): Promise<Checkpoint> {
  const steps = { remove: false, keep: false, inPlace: true, exclude: [], fullHistory: false, ...options };
  const { captured } = await runArchiveSteps(context, newJournal(context, workspaceId, paths, steps), steps);
  const { changed = [], manifest } = captured;
  return { ...captured, isComplete: changed.length === 0 && !isDamaged(manifest.repositories) };
}
