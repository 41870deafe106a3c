import { defineConfig } from "vitest/config";
import { alias, define, generated } from "./esbuild.config.mjs";

const embed = {
  name: "embed",
  resolveId: (id) => alias[id] ?? (id in generated ? `\0${id}` : undefined),
  load: async (id) =>
    id.startsWith("\0embedded:") ? `export default ${JSON.stringify(await generated[id.slice(1)]())}` : undefined,
};

export default defineConfig({
  plugins: [embed],
  define,
  test: {
    include: ["test/**/*.test.ts"],
    globalSetup: ["test/support/compile-bundles.mjs"],
    setupFiles: ["test/support/environment.ts"],
    server: { deps: { inline: [/zstd-wasm/] } },
    maxWorkers: "100%",
    testTimeout: 180_000,
    hookTimeout: 180_000,
  },
});
