import type { CallOptions, Context, WithNotices } from "../call/context.js";
import { WsArchiveError } from "../report/errors.js";

/** Options of {@link Archiver.unarchiveAll}. */
export interface UnarchiveAllOptions extends CallOptions {
  dryRun?: boolean | undefined;
}

export interface UnarchiveAllResult extends WithNotices {}

export async function unarchiveAll(_context: Context, _options: UnarchiveAllOptions): Promise<UnarchiveAllResult> {
  throw new WsArchiveError("INTERNAL", "unarchiveAll is not built yet", "use another command");
}
