// On a machine with much memory, V8 lets the heap grow to four times its live size before it collects, and gives the
// young generation 32 MB. The commands own their process and can ask for less; the library cannot.
import type { Progress } from "../index.js";

/** Changing a flag voids the runtime's cache of compiled code, which a small job would feel. */
const MANY_FILES = 8000;

/** Call it again and again: each new thread resets the second flag. */
export function collectEagerlyIfLarge({ files, totalFiles }: Progress): void {
  if (Math.max(files, totalFiles) < MANY_FILES || process.versions.bun) return;
  process.getBuiltinModule("node:v8").setFlagsFromString("--heap-growing-percent=35 --semi-space-growth-factor=1");
}
