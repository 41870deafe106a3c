// On a machine with much memory, V8 lets the heap grow to four times its live size before it collects. The commands
// own their process and can ask for less; the library cannot.
import type { Progress } from "../index.js";

/** Changing a flag voids the runtime's cache of compiled code, which a small job would feel. */
const MANY_FILES = 10_000;

let isEager = false;

export function collectEagerlyIfLarge({ files, totalFiles }: Progress): void {
  if (isEager || Math.max(files, totalFiles) < MANY_FILES || process.versions.bun) return;
  isEager = true;
  process.getBuiltinModule("node:v8").setFlagsFromString("--heap-growing-percent=25 --semi-space-growth-factor=1");
}
