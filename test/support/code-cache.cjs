// The tests start the commands thousands of times, and each start would compile the same bundles again.
// Run as a program, this compiles them. Preloaded, it hands V8 that code. The package's tests and the benchmark do without.
const { readFileSync, writeFileSync } = require("node:fs");
const Module = require("node:module");
const { basename, dirname, join } = require("node:path");
const { Script } = require("node:vm");

const BUNDLES = ["cli.cjs", "library.cjs"].map((name) => join(__dirname, "../../dist", name));
const cacheOf = (file) => join(process.env.TEST_CODE_CACHE, basename(file));
const scriptOf = (filename, cachedData) =>
  new Script(Module.wrap(readFileSync(filename, "utf8")), { filename, cachedData });

const load = Module._extensions[".js"];
Module._extensions[".js"] = (module, file) => {
  if (!BUNDLES.includes(file)) return load(module, file);
  const run = scriptOf(file, readFileSync(cacheOf(file))).runInThisContext();
  run.call(module.exports, module.exports, Module.createRequire(file), module, file, dirname(file));
};

if (require.main === module) {
  const { setFlagsFromString } = require("node:v8");
  for (const file of BUNDLES) {
    setFlagsFromString("--no-lazy");
    const script = scriptOf(file);
    setFlagsFromString("--lazy");
    writeFileSync(cacheOf(file), script.createCachedData());
  }
}
