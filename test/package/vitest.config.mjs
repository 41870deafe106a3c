// `npm run test:package`: slow, and it needs the npm registry.
import { defineConfig } from "vitest/config";

const { HOME, NODE_EXTRA_CA_CERTS } = process.env;

export default defineConfig({
  test: {
    include: ["test/package/*.check.ts"],
    setupFiles: ["test/support/environment.ts"],
    // The set-up file hides these from tests, and npm needs them to reach its registry.
    provide: { npmEnvironment: { HOME, NODE_EXTRA_CA_CERTS } },
    reporters: ["verbose"],
    testTimeout: 900_000,
    hookTimeout: 900_000,
  },
});
