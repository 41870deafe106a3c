// Optional native packages. They are looked up at run time, so that a bundler does not try to follow them.
import { createRequire } from "node:module";
import { isMainThread, workerData } from "node:worker_threads";

/** The file that packages are resolved from. A worker has no file, so its pool passes this on. */
export function addonBase(): string {
  const inherited: unknown = isMainThread ? undefined : workerData?.wsArchiveAddonBase;
  if (typeof inherited === "string") return inherited;
  return typeof __filename === "string" ? __filename : process.execPath;
}

/** A function that gives the package, or undefined where it is not installed or does not load. */
export function optionalAddon<T>(name: string): () => T | undefined {
  let loaded: { addon: T | undefined } | undefined;
  return () => {
    loaded ??= { addon: load<T>(name) };
    return loaded.addon;
  };
}

function load<T>(name: string): T | undefined {
  try {
    const require = createRequire(addonBase());
    // Bun would download a package that is not installed; it does not when given a path.
    const folders = require.resolve.paths(name) ?? [];
    const folder = folders.find((candidate) => require("node:fs").existsSync(`${candidate}/${name}/package.json`));
    return folder === undefined ? undefined : require(`${folder}/${name}`);
  } catch {
    return undefined;
  }
}
