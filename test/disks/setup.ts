// Puts every sandbox on the disk that run.sh has mounted, and in the darwin pass makes every process take those branches.
import { createRequire } from "node:module";

if (!process.env.FOLDING_DISK) throw new Error("run these tests with npm run test:disks");
process.env.TMPDIR = process.env.FOLDING_DISK;
if (process.env.PASS === "darwin") {
  const require = createRequire(import.meta.url);
  require("./darwin.cjs");
  process.env.NODE_OPTIONS += ` --require ${JSON.stringify(require.resolve("./darwin.cjs"))}`;
}
