import type { CallOptions, Context, WithNotices } from "../call/context.js";
import { WsArchiveError } from "../report/errors.js";

/** Options of {@link Archiver.slim}. */
export interface SlimOptions extends CallOptions {
  dryRun?: boolean | undefined;
}

export interface SlimResult extends WithNotices {}

export async function slim(_context: Context, _options: SlimOptions): Promise<SlimResult> {
  throw new WsArchiveError("INTERNAL", "slim is not built yet", "use another command");
}
