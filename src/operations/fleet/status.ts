// `status`: the linked worktrees of some repositories, what each holds and what it costs.
import { beginPhase, type CallOptions, type Context, type WithNotices } from "../../call/context.js";
import { examineAll, type WorktreeStatus } from "../../catalog/examine.js";
import { findWorktrees } from "../../catalog/worktrees.js";
import { ignoringAll } from "../../report/expected.js";
import { quoteSome } from "../../report/text.js";
import { interruptionNotices } from "../../store/removals.js";
import { sum } from "../../store/sizes.js";

/** Options of {@link Archiver.status}. */
export interface StatusOptions extends CallOptions {
  /** Repositories, single worktrees, or folders to search for both. The default is the current repository. */
  dirs?: string[] | undefined;
}

/** The result of {@link Archiver.status}. */
export interface StatusResult extends WithNotices {
  /** The largest first. */
  worktrees: WorktreeStatus[];
  /** The sum of their `bytes`. */
  bytes: number;
}

export async function status(context: Context, { dirs }: StatusOptions): Promise<StatusResult> {
  const work = beginPhase(context, "measure");
  const worktrees: WorktreeStatus[] = [];
  const { worktrees: found, missing: absent } = await findWorktrees(context, dirs);
  const interrupted = await interruptionNotices(context);
  context.notices.push(...interrupted);
  const missing = absent.filter((path) => !interrupted.some(({ paths }) => paths?.includes(path)));
  if (missing.length > 0) {
    const message = `Git has worktrees registered that are not there: ${quoteSome(missing)}. If one was moved, run git worktree repair in it.`;
    context.notices.push({ code: "worktrees-missing", message, paths: missing });
  }
  await examineAll(context, work, found, async (examined) => {
    if (examined.status.merged) await examined.estimate().catch(ignoringAll);
    worktrees.push(examined.status);
  });
  worktrees.sort((a, b) => b.bytes - a.bytes || (a.path < b.path ? -1 : 1));
  return { worktrees, bytes: sum(worktrees.map(({ bytes }) => bytes)), notices: context.notices };
}
