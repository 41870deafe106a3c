// The tests that need a real S3 server: npm run test:s3.
import base from "../../vitest.config.mjs";

export default {
  ...base,
  test: {
    ...base.test,
    include: ["test/mirror/*.s3.ts"],
    globalSetup: ["test/mirror/setup.mjs"],
    testTimeout: 600_000,
  },
};
