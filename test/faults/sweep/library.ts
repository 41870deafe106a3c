// The built library, set up so that each run makes the same calls and makes them all on this thread.
import fs from "node:fs";
import { createRequire, wrap } from "node:module";
import { join } from "node:path";
import { Script } from "node:vm";
import { runWorkersInline } from "../inline-workers.js";

let script = null;

export function loadLibrary(folder) {
  const require = createRequire(join(folder, "library.cjs"));
  runWorkersInline(require);
  runClockAhead();
  hideOtherProcesses();
  const [file, module] = [join(folder, "library.cjs"), { exports: {} }];
  const cachedData = fs.existsSync(`${file}.code`) ? fs.readFileSync(`${file}.code`) : undefined;
  script = new Script(wrap(fs.readFileSync(file, "utf8")), { filename: file, cachedData });
  script.runInThisContext()(module.exports, require, module, file, folder);
  return module.exports;
}

/** Leaves what has been compiled so far to the thousands of processes that are started to be killed. */
export function shareCompiledCode(folder) {
  fs.writeFileSync(join(folder, `code-${process.pid}`), script.createCachedData());
  fs.renameSync(join(folder, `code-${process.pid}`), join(folder, "library.cjs.code"));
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
