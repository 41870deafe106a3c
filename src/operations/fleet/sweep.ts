// `sweep`: archives the worktrees that a person's rules pick.
import { beginPhase, type CallOptions, type Context, type WithNotices } from "../../call/context.js";
import { performPart } from "../../call/perform.js";
import { type Examined, examine, examineAll, readSurroundings, type WorktreeStatus } from "../../catalog/examine.js";
import { findWorktrees } from "../../catalog/worktrees.js";
import { goneHolders } from "../../git/worktree-lock.js";
import { type LinkedWorktree, linkedWorktreeAt, registeredWorktrees } from "../../git/worktrees.js";
import { codeOf, noteOnce, toWsArchiveError, WsArchiveError } from "../../report/errors.js";
import { formatBytes, quote } from "../../report/text.js";
import { interruptionNotices } from "../../store/removals.js";
import * as fs from "../../system/fs.js";
import { isWithin } from "../../system/names.js";
import { archiveWorkspace } from "../../transaction/archive/workspace.js";

/** Options of {@link Archiver.sweep}. At least one rule is needed, and every rule that is given must hold. */
export interface SweepOptions extends CallOptions {
  /** Repositories, single worktrees, or folders to search for both. The default is the current repository. */
  dirs?: string[] | undefined;
  /** A rule: it was last active at least this many milliseconds ago. */
  idleMs?: number | undefined;
  /** A rule: its branch is merged. */
  merged?: boolean | undefined;
  /** A rule: take the longest idle first, and stop once this many bytes are freed. */
  freeBytes?: number | undefined;
  /** Patterns, in gitignore syntax, of ignored files to leave out of the snapshots. */
  exclude?: string[] | undefined;
  /** Take a locked worktree too, if its lock names a process that is gone. */
  unlock?: boolean | undefined;
  /** Delete each one's branch too, if that has not moved. A restore brings it back. */
  deleteBranch?: boolean | undefined;
  /** Say what would go, and archive nothing. */
  dryRun?: boolean | undefined;
  /** The paths of a dry run that a person has confirmed. No other worktree is taken. */
  only?: string[] | undefined;
}

/** A worktree that was archived, or in a dry run would be. */
export interface SweptWorktree extends WorktreeStatus {
  /** The snapshot that holds it. Absent in a dry run. */
  snapshotId?: string | undefined;
  /** The branches that `deleteBranch` deleted. */
  deletedBranches?: string[] | undefined;
}

/** Why a worktree that the rules picked stays. `trunk`: it is on one, or named after one. `changed`: under its lock, the rules no longer held. */
export type SkipReason = "trunk" | "pinned" | "locked" | "in-use" | "holds-worktree" | "changed";

/** The result of {@link Archiver.sweep}. */
export interface SweepResult extends WithNotices {
  /** `incomplete` means that some worktree failed, or that the call was stopped. */
  status: "swept" | "dry-run" | "nothing-to-sweep" | "incomplete";
  /** In the order in which they go. */
  worktrees: SweptWorktree[];
  /** Those that the rules picked, and that were passed over. */
  skipped: { path: string; reason: SkipReason }[];
  /** Those that could not be archived. If the call was stopped, the last has the code `ABORTED`. */
  failed: { path: string; error: Pick<WsArchiveError, "code" | "kind" | "message" | "hint" | "paths" | "notices"> }[];
  /** The disk that their removal freed. */
  freedBytes: number;
  /** What their snapshots added to the store. In a dry run, the most that they would add. */
  storedBytes: number;
}

type Picked = Omit<Examined, "estimate">;

export async function sweep(context: Context, options: SweepOptions): Promise<SweepResult> {
  if (!options.merged && (options.idleMs ?? options.freeBytes) === undefined)
    throw new WsArchiveError("USAGE", "sweep needs a rule", "give --idle AGE, --merged or --free SIZE");
  const { dryRun, freeBytes = Number.POSITIVE_INFINITY } = options;
  const { notices } = context;
  const result: SweepResult = {
    status: "swept",
    worktrees: [],
    skipped: [],
    failed: [],
    freedBytes: 0,
    storedBytes: 0,
    notices,
  };
  const { worktrees: all } = await findWorktrees(context, options.dirs);
  for (const examined of await pick(context, all, options)) {
    if (result.freedBytes >= freeBytes || result.failed.at(-1)?.error.kind === "aborted") break;
    const { path } = examined.status;
    const gone = result.worktrees.map((worktree) => worktree.path);
    const reason = obstacleOf(examined, innerWorktrees(examined.worktree, all, gone), options);
    try {
      if (reason) result.skipped.push({ path, reason });
      else await take(context, examined, all, options, result);
    } catch (cause) {
      const { code, kind, message, hint, paths, notices: own } = toWsArchiveError(cause);
      result.failed.push({ path, error: { code, kind, message, hint, paths, notices: own } });
    }
  }
  if (options.freeBytes !== undefined && result.freedBytes < freeBytes) {
    const message = `Only ${formatBytes(result.freedBytes)} of the ${formatBytes(freeBytes)} asked for can be freed.`;
    notices.push({ code: "not-enough-freed", message });
  }
  notices.push(...(await interruptionNotices(context)));
  const done = result.worktrees.length > 0 ? "swept" : "nothing-to-sweep";
  return { ...result, status: dryRun ? "dry-run" : result.failed.length > 0 ? "incomplete" : done };
}

/** The longest idle first, and a worktree inside another before that one. */
async function pick(context: Context, all: LinkedWorktree[], options: SweepOptions): Promise<Picked[]> {
  const picked: Picked[] = [];
  async function consider({ estimate, ...examined }: Examined): Promise<void> {
    if (!fitsRules(examined.status, options)) return;
    if (options.dryRun) await estimate();
    picked.push(examined);
  }
  const exclude = options.dryRun ? [...context.settings.exclude, ...(options.exclude ?? [])] : [];
  await examineAll(context, beginPhase(context, "measure"), all, consider, exclude);
  const confirmed = picked.filter(({ status }) => options.only?.includes(status.path) ?? true);
  const keyOf = ({ status }: Picked): string => `${status.lastActive} ${status.path}`;
  const ordered = confirmed.sort((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1));
  const withInner = (one: Picked): Picked[] => [
    ...ordered.filter(({ status }) => one.inner.includes(status.path)).flatMap(withInner),
    one,
  ];
  return [...new Set(ordered.flatMap(withInner))];
}

function fitsRules({ lastActive, merged }: WorktreeStatus, rules: SweepOptions): boolean {
  const isIdle = rules.idleMs === undefined || Date.now() - Date.parse(lastActive) >= rules.idleMs;
  return isIdle && (merged || !rules.merged);
}

/** A worktree inside would be archived with it, whatever the rules say of that one. */
function obstacleOf({ status, worktree }: Picked, inner: string[], { unlock }: SweepOptions): SkipReason | undefined {
  if (status.trunk) return "trunk";
  if (status.pinned) return "pinned";
  if (status.locked && !(unlock && goneHolders(worktree.privateDir).length > 0)) return "locked";
  return status.inUse ? "in-use" : inner.length > 0 ? "holds-worktree" : undefined;
}

function innerWorktrees({ path, commonDir }: LinkedWorktree, all: LinkedWorktree[], gone: string[]): string[] {
  const known = [...all, ...registeredWorktrees(commonDir).worktrees].map((other) => other.path);
  return known.filter((other) => other !== path && isWithin(other, path) && !gone.includes(other) && fs.exists(other));
}

/** Archives one worktree, or passes it over after all, and adds that to the result. */
async function take(
  context: Context,
  examined: Picked,
  all: LinkedWorktree[],
  options: SweepOptions,
  result: SweepResult,
): Promise<void> {
  const { status } = examined;
  const { path } = status;
  if (options.dryRun) {
    result.storedBytes += status.storedBytes ?? 0;
    result.worktrees.push(status);
    result.freedBytes += status.bytes;
    return;
  }
  let reason: SkipReason | undefined;
  try {
    const archived = await performPart(context, "archive", (part) =>
      archiveWorkspace(
        part,
        { path, deleteBranch: options.deleteBranch, exclude: options.exclude, unlock: status.locked },
        {
          remove: true,
          async decide() {
            reason = await decideAgain(part, examined, all, options);
            if (reason) throw new WsArchiveError("ACTIVE", `${quote(path)} is no longer to be swept`, "leave it");
          },
        },
      ),
    );
    // Somebody else has archived it meanwhile.
    if (archived.status !== "archived") return;
    const { workspaceId, snapshotId, deletedBranches, counts, freedBytes, storedBytes } = archived;
    result.worktrees.push({
      ...status,
      workspaceId,
      snapshotId,
      deletedBranches,
      counts,
      bytes: freedBytes,
      storedBytes,
    });
    result.freedBytes += freedBytes;
    result.storedBytes += storedBytes;
    for (const notice of archived.notices) noteOnce(context.notices, notice);
  } catch (error) {
    if (codeOf(error) === "WORKTREE_LOCKED") reason ??= "locked";
    if (codeOf(error) === "OPEN_FOR_WRITING" || codeOf(error) === "IN_USE") reason ??= "in-use";
    if (codeOf(error) === "NO_SUCH_PATH") reason ??= "changed";
    if (!reason) throw error;
    result.skipped.push({ path, reason });
  }
}

async function decideAgain(
  context: Context,
  before: Picked,
  all: LinkedWorktree[],
  rules: SweepOptions,
): Promise<SkipReason | undefined> {
  const worktree = linkedWorktreeAt(before.status.path);
  if (worktree?.privateDir !== before.worktree.privateDir) return "changed";
  const gone = all.filter(({ path }) => !fs.exists(path));
  const now = await examine({ ...context, notices: [] }, context, worktree, await readSurroundings(context, gone));
  const { status } = now;
  // With `freeBytes`, it was picked for how long it had been idle.
  const hasWoken = rules.freeBytes !== undefined && status.lastActive > before.status.lastActive;
  const obstacle = obstacleOf(now, innerWorktrees(worktree, all, []), rules);
  return obstacle ?? (hasWoken || !fitsRules(status, rules) ? "changed" : undefined);
}
