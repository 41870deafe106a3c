// Builds dist/: a bundle each for the library, the commands, the MCP server and the removal in the background;
// the entry points that re-export the library; the manual pages; the licence notices.
import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, join, relative } from "node:path";
import { build } from "esbuild";

const root = import.meta.dirname;
const { version, dependencies } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
const installed = (path) => join(root, "node_modules", path);

/** Files of pinned packages that their `exports` hide. src/embedded.d.ts has their types. */
export const alias = {
  "embedded:tar-headers": installed("tar-stream/headers.js"),
  "embedded:zstd-module": installed("@bokuweb/zstd-wasm/dist/web/module.js"),
};
export const define = { PACKAGE_VERSION: JSON.stringify(version) };

/** Modules whose default export is a string made at build time. */
export const generated = {
  "embedded:zstd-wasm": () => readFileSync(installed("@bokuweb/zstd-wasm/dist/web/zstd.wasm"), "base64"),
  "embedded:worker": () => bundle({ entryPoints: ["src/worker.ts"], minify: true, external: [] }),
};

const embed = {
  name: "embed",
  setup(hooks) {
    hooks.onResolve({ filter: /^embedded:/ }, ({ path }) =>
      path in alias ? { path: alias[path] } : { path, namespace: "generated" },
    );
    hooks.onLoad({ filter: /./, namespace: "generated" }, async ({ path }) => ({
      contents: await generated[path](),
      loader: "text",
    }));
  },
};

/** The commands load these on demand, each from a bundle of its own. */
const APART = { "src/index.js": "./library.cjs", "src/lifecycle/mcp/index.js": "./mcp.cjs" };

const bundlesBeside = {
  name: "bundles-beside",
  setup(hooks) {
    hooks.onResolve({ filter: /^\..*\/index\.js$/ }, ({ path, resolveDir }) => {
      const beside = APART[relative(root, join(resolveDir, path))];
      return beside && { path: beside, external: true };
    });
  },
};

/** A dependency with a range stays outside the bundles, so users get its fixes. One that is bundled is pinned. */
const external = Object.keys(dependencies).filter((name) => dependencies[name].startsWith("^"));

const bundledPackages = new Set();

async function bundle({ plugins = [], ...options }) {
  const { outputFiles, metafile } = await build({
    absWorkingDir: root,
    bundle: true,
    platform: "node",
    format: "cjs",
    target: "node20.19",
    supported: { "dynamic-import": false },
    external,
    // Its main file is UMD, whose `require` calls a bundler cannot follow.
    alias: { "jsonc-parser": "jsonc-parser/lib/esm/main.js" },
    // Less to parse at each start, in one byte for each character. Names stay, for stack traces.
    minifyWhitespace: true,
    lineLimit: 500,
    write: false,
    metafile: true,
    define,
    plugins: [embed, ...plugins],
    ...options,
  });
  for (const input of Object.keys(metafile.inputs)) {
    const folder = input.match(/^.*node_modules\/(@[^/]+\/)?[^/]+/)?.[0];
    if (folder) bundledPackages.add(folder);
  }
  return outputFiles[0].text;
}

function emit(name, text) {
  const path = join(root, "dist", name);
  writeFileSync(`${path}.${process.pid}`, text);
  renameSync(`${path}.${process.pid}`, path);
}

/** A bundled package that brings no notice needs one in docs/licenses/, or the build fails. */
function licences() {
  return [...bundledPackages].sort().map((folder) => {
    const { name, version, license } = JSON.parse(readFileSync(join(root, folder, "package.json"), "utf8"));
    const own = readdirSync(join(root, folder)).filter((entry) => /^(licen[cs]e|notice)/i.test(entry));
    const files = own.length > 0 ? own.map((entry) => join(folder, entry)) : [`docs/licenses/${basename(name)}.txt`];
    const texts = files.map((file) => readFileSync(join(root, file), "utf8"));
    return [`${name} ${version} (${license})`, ...texts].join("\n\n");
  });
}

// All entry points share one bundle, so that `import` and `require` see the same classes.
const ENTRY_POINTS = {
  index: "./src/index.ts",
  lifecycle: "./src/lifecycle/index.ts",
  xum: "./src/lifecycle/xum/index.ts",
};

async function main() {
  mkdirSync(join(root, "dist/types"), { recursive: true });
  const contents = Object.entries(ENTRY_POINTS)
    .map(([name, source]) => `export * as ${name}Entry from "${source}";`)
    .concat('export * from "./src/index.ts";')
    .join("\n");
  emit("library.cjs", await bundle({ stdin: { contents, resolveDir: root } }));
  emit("cli.cjs", await bundle({ entryPoints: ["src/cli/main.ts"], plugins: [bundlesBeside] }));
  emit("mcp.cjs", await bundle({ entryPoints: ["src/lifecycle/mcp/index.ts"], plugins: [bundlesBeside] }));
  emit("remover.cjs", await bundle({ entryPoints: ["src/remover.ts"] }));
  const library = createRequire(import.meta.url)("./dist/library.cjs");
  for (const [name, source] of Object.entries(ENTRY_POINTS)) {
    const names = Object.keys(library[`${name}Entry`]).join(", ");
    emit(
      `${name}.cjs`,
      `const { ${names} } = require("./library.cjs").${name}Entry;\nmodule.exports = { ${names} };\n`,
    );
    emit(`${name}.mjs`, `export { ${names} } from "./${name}.cjs";\n`);
    const types = source.replace("./src/", "./types/").replace(/ts$/, "js");
    for (const extension of ["d.cts", "d.mts"]) emit(`${name}.${extension}`, `export * from "${types}";\n`);
  }
  for (const command of ["ws-archive", "ws-unarchive"]) {
    emit(`${command}.1`, execFileSync(process.execPath, [join(root, `bin/${command}.cjs`), "--manual"]));
  }
  // tsc writes the declarations here. They describe the one bundle, which is CommonJS.
  emit("types/package.json", '{ "type": "commonjs" }\n');
  emit("THIRD-PARTY-LICENSES.txt", licences().join(`\n${"-".repeat(72)}\n`));
}

if (process.argv[1] === import.meta.filename) await main();
