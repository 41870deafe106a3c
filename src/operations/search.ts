import type { CallOptions, Context, WithNotices } from "../call/context.js";
import { WsArchiveError } from "../report/errors.js";

/** Options of {@link Archiver.search}. */
export interface SearchOptions extends CallOptions {
  dryRun?: boolean | undefined;
}

export interface SearchResult extends WithNotices {}

export async function search(_context: Context, _options: SearchOptions): Promise<SearchResult> {
  throw new WsArchiveError("INTERNAL", "search is not built yet", "use another command");
}
