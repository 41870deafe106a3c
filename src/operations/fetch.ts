import type { CallOptions, Context, WithNotices } from "../call/context.js";
import { WsArchiveError } from "../report/errors.js";

/** Options of {@link Archiver.fetch}. */
export interface FetchOptions extends CallOptions {
  dryRun?: boolean | undefined;
}

export interface FetchResult extends WithNotices {}

export async function fetch(_context: Context, _options: FetchOptions): Promise<FetchResult> {
  throw new WsArchiveError("INTERNAL", "fetch is not built yet", "use another command");
}
