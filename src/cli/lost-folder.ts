// After `ws-archive .` the shell is in a folder that is gone, and Node cannot make any path absolute.
import { existsSync } from "node:fs";
import { isAbsolute } from "node:path";
import { shellWord } from "../report/text.js";
import { warn } from "./output.js";

/**
 * Lets relative paths count from where the shell was, so that `ws-unarchive .` works. If something is at that path
 * again, the shell's name for it may be stale, and a relative path stays an error.
 */
export function standInForLostFolder(): void {
  try {
    process.cwd();
  } catch {
    const { PWD = "" } = process.env;
    if (!isAbsolute(PWD) || existsSync(PWD)) return;
    process.cwd = () => PWD;
    process.once("exit", () => {
      if (existsSync(PWD)) warn(["yellow", "note: "], `This shell is still in the old folder: cd ${shellWord(PWD)}`);
    });
  }
}
