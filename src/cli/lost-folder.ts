// After `ws-archive .` the shell is in a folder that is gone, and Node cannot make any path absolute.
import { existsSync } from "node:fs";
import { isAbsolute } from "node:path";
import { shellWord } from "../report/text.js";
import { warn } from "./output.js";

/** Nothing can be at this path, or be made there. */
const NOWHERE = "/dev/null/a-removed-folder";

/**
 * Lets relative paths count from where the shell was, so that `ws-unarchive .` works. If a folder is at that path,
 * it is not the one that the shell is in and must not be taken for it: then only names and absolute paths work.
 */
export function standInForLostFolder(): void {
  try {
    process.cwd();
  } catch {
    const { PWD = "" } = process.env;
    const folder = isAbsolute(PWD) && !existsSync(PWD) ? PWD : NOWHERE;
    process.cwd = () => folder;
    process.once("exit", () => {
      if (existsSync(PWD)) warn(["yellow", "note: "], `This shell is still in the old folder: cd ${shellWord(PWD)}`);
    });
  }
}
