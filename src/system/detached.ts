// A script of this package that runs on after its caller has ended.
import { spawn } from "node:child_process";
import { dirname, join } from "node:path";
import { addonBase } from "./addons.js";
import * as fs from "./fs.js";

/**
 * Starts the bundle of that name beside this one, with `input` on its stdin and `descriptor` left open for it. False if
 * it could not be started, as when a host has copied the library into a bundle of its own.
 */
export function startDetached(name: string, input: string, descriptor: number): Promise<boolean> {
  const script = join(dirname(addonBase()), name);
  // An Electron app may be built to ignore ELECTRON_RUN_AS_NODE, and would then start a second time.
  const isApp = process.versions.electron !== undefined && !process.env.ELECTRON_RUN_AS_NODE;
  if (isApp || !fs.exists(script)) return Promise.resolve(false);
  return new Promise((resolve) => {
    const child = spawn(process.execPath, [script], {
      cwd: "/",
      detached: true,
      env: { ELECTRON_RUN_AS_NODE: "1" },
      stdio: ["pipe", "ignore", "ignore", descriptor],
    });
    child.on("error", () => resolve(false));
    child.stdin?.on("error", () => resolve(false));
    child.on("spawn", () => child.stdin?.end(input, (error?: Error | null) => resolve(!error)));
    child.unref();
  });
}
