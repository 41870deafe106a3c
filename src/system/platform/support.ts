// The systems on which a checkout can be removed safely.
import { WsArchiveError } from "../../report/errors.js";

/** False on Windows, where every call that would capture, remove or restore fails with `UNSUPPORTED_PLATFORM`. */
export function isPlatformSupported(): boolean {
  return process.platform !== "win32";
}

/** Safe removal rests on how links behave, and on renaming a folder that is in use. Windows differs in both. */
export function requireSupportedPlatform(): void {
  if (isPlatformSupported()) return;
  const hint = "use WSL, and keep the worktrees on its Linux disk";
  throw new WsArchiveError("UNSUPPORTED_PLATFORM", "ws-archive does not run on Windows itself, only in WSL", hint);
}
