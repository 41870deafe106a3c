import { spawnSync } from "node:child_process";

/** For `test.skipIf`: whether one of the programs is missing. With REQUIRE_PROGRAMS set, that is a failure. */
export function lacks(...programs) {
  const missing = programs.filter((name) => spawnSync("sh", ["-c", 'command -v "$0"', name]).status !== 0);
  if (missing.length > 0 && process.env.REQUIRE_PROGRAMS) throw new Error(`not installed: ${missing.join(", ")}`);
  return missing.length > 0;
}

export const isRoot = process.geteuid() === 0;
