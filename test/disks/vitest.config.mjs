import base from "../../vitest.config.mjs";

/** `ALSO` adds test files of the usual suite, separated by spaces. */
const include = ["test/disks/*.disk.ts", ...(process.env.ALSO?.split(" ") ?? [])];

export default {
  ...base,
  test: { ...base.test, include, setupFiles: ["test/support/environment.ts", "test/disks/setup.ts"] },
};
