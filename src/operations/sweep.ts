import type { CallOptions, Context, WithNotices } from "../call/context.js";
import { WsArchiveError } from "../report/errors.js";

/** Options of {@link Archiver.sweep}. */
export interface SweepOptions extends CallOptions {
  dryRun?: boolean | undefined;
}

export interface SweepResult extends WithNotices {}

export async function sweep(_context: Context, _options: SweepOptions): Promise<SweepResult> {
  throw new WsArchiveError("INTERNAL", "sweep is not built yet", "use another command");
}
