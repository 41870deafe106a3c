import type { CallOptions, Context, WithNotices } from "../call/context.js";
import { WsArchiveError } from "../report/errors.js";

/** Options of {@link Archiver.selfTest}. */
export interface SelfTestOptions extends CallOptions {
  dryRun?: boolean | undefined;
}

export interface SelfTestResult extends WithNotices {}

export async function selfTest(_context: Context, _options: SelfTestOptions): Promise<SelfTestResult> {
  throw new WsArchiveError("INTERNAL", "selfTest is not built yet", "use another command");
}
