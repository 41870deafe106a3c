// The built library, set up so that each run makes the same calls and makes them all on this thread.
import fs from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { runWorkersInline } from "../inline-workers.js";

export function loadLibrary(folder) {
  const require = createRequire(join(folder, "library.cjs"));
  runWorkersInline(require);
  runClockAhead();
  hideOtherProcesses();
  return require("./library.cjs");
}

/** A file that was written just before its capture is hashed again. Here none is, however fast the machine. */
function runClockAhead() {
  const RealDate = Date;
  globalThis.Date = class extends RealDate {
    constructor(...args) {
      super(...(args.length > 0 ? args : [Date.now()]));
    }

    static now() {
      return RealDate.now() + 10_000;
    }
  };
}

/** The search for writers makes the same kinds of call for each process, and takes long on a busy machine. */
export function hideOtherProcesses() {
  const { readdirSync } = fs;
  fs.readdirSync = (path, ...options) => (path === "/proc" ? [`${process.pid}`] : readdirSync(path, ...options));
}
