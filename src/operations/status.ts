import type { CallOptions, Context, WithNotices } from "../call/context.js";
import { WsArchiveError } from "../report/errors.js";

/** Options of {@link Archiver.status}. */
export interface StatusOptions extends CallOptions {
  dryRun?: boolean | undefined;
}

export interface StatusResult extends WithNotices {}

export async function status(_context: Context, _options: StatusOptions): Promise<StatusResult> {
  throw new WsArchiveError("INTERNAL", "status is not built yet", "use another command");
}
