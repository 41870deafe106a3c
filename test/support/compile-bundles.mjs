// Once for each run of the suite: compiles the bundles, and has every Node that a test starts load code-cache.cjs.
import { execFileSync } from "node:child_process";
import { chmodSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

export function setup() {
  const preload = join(import.meta.dirname, "code-cache.cjs");
  const folder = mkdtempSync(join(tmpdir(), "ws-code-"));
  // Some tests run the commands as another user.
  chmodSync(folder, 0o755);
  process.env.TEST_CODE_CACHE = folder;
  execFileSync(process.execPath, [preload]);
  process.env.NODE_OPTIONS = `--require ${JSON.stringify(preload)}`;
  return () => rmSync(folder, { recursive: true });
}
